"""Finds the file for a `file:` URL as a static server would, and says why there is none."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from keepnet.checking import verdicts
from keepnet.checking.suggestions import nearest
from keepnet.checking.verdicts import Finding
from keepnet.urls.local import path_in, url_of

_INDEXES = ("index.html", "index.htm", "index.xhtml")


class Disk:
    def __init__(self, pages: Iterable[str]) -> None:
        """`pages` are the paths in which one that has moved is sought."""
        self._listing = lru_cache(maxsize=2000)(_listing)
        self._by_name = defaultdict(list)
        for path in pages:
            self._by_name[path.rpartition(os.sep)[2]].append(path)

    def locate(self, url: str) -> str | None:
        if "%2F" in url or "\0" in unquote(url):
            return None
        bare = os.path.normpath(path_in(url))
        candidates = [] if url.endswith("/") else [bare, bare + ".html"]
        for candidate in (*candidates, *(f"{bare}{os.sep}{index}" for index in _INDEXES)):
            folder, name = os.path.split(candidate)
            # By the listing, so that letter case counts here as it will on the server.
            if self._listing(folder).get(name) is False:
                return candidate
        return None

    def why_missing(self, url: str) -> Finding:
        path, missing = Path(path_in(url)), verdicts.MISSING_FILE
        names = self._listing(str(path.parent))
        if names.get(path.name):
            return missing._replace(message="It is a folder, and has no index.html.")
        if url.endswith("/") and (file := self.locate(url.rstrip("/"))):
            return missing._replace(message="It is a file, so no / may follow its name.", suggestion=url_of(Path(file)))
        if (name := nearest(path.name, list(names))) and name != path.name:
            if name.casefold() == path.name.casefold():
                missing = missing._replace(message="Its name is in another letter case, which counts on most servers.")
            return missing._replace(suggestion=url_of(path.with_name(name)))
        namesakes = self._by_name.get(path.name, [])
        return missing._replace(suggestion=url_of(Path(namesakes[0])) if len(namesakes) == 1 else None)


def _listing(folder: str) -> dict[str, bool]:
    """Lists a folder's names, and whether each is a folder. A dangling symbolic link is neither."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir() for entry in entries if entry.is_dir() or entry.is_file()}
    except (OSError, ValueError):
        return {}
