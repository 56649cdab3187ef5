"""Between local paths and `file:` URLs."""

import os
from pathlib import Path
from urllib.parse import unquote
from urllib.request import url2pathname

from keepnet.urls.normal import normalize


def url_of(path: Path) -> str:
    url = path.as_uri()
    return normalize(url) or url


def path_in(url: str) -> str:
    path = url.removeprefix("file://").partition("#")[0].partition("?")[0]
    return url2pathname(path) if os.name == "nt" else unquote(path, errors="surrogateescape")


def shown(url: str) -> str:
    """Gives a URL as reports name it: a local file by its path from the working folder."""
    if not url.startswith("file:///"):
        return url
    _, mark, fragment = url.partition("#")
    try:
        return Path(os.path.relpath(path_in(url))).as_posix() + mark + fragment
    except ValueError:  # on another drive
        return path_in(url) + mark + fragment
