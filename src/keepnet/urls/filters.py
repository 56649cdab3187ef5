"""GNU Wget's tests on a URL's file name, folder and domain."""

import mimetypes
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import unquote

from keepnet.urls.normal import hostname_of, path_of

_WILDCARD = re.compile(r"[*?\[\]]")
_LOGOUT = re.compile(r"(?<![a-z])(?<!to-)(?:log[-_ ]?o(?:ut|ff)|sign[-_ ]?out|sign ?off)(?![a-z])")
# Python's own table lacks these, and the system's table differs from machine to machine.
_MORE_FILE_SUFFIXES = "7z apk bz2 deb dmg docx epub flac iso jar mkv msi odt ogg pptx rar rpm ttf webp woff woff2 xlsx"


def file_name(url: str) -> str:
    return unquote(path_of(url).rpartition("/")[2]) or "index.html"


def name_matches(url: str, patterns: Iterable[str]) -> bool:
    name = file_name(url)
    return any(fnmatchcase(name, each) if _WILDCARD.search(each) else name.endswith(each) for each in patterns)


def may_be_page(url: str) -> bool:
    """Says whether a URL may have links. One with the extension of a well-known type that has none does not."""
    return file_name(url).rpartition(".")[2].lower() not in _file_suffixes() or "." not in file_name(url)


def in_directories(url: str, directories: Iterable[str]) -> bool:
    segments = unquote(path_of(url)).split("/")[1:-1]
    for directory in directories:
        wanted = [segment for segment in directory.split("/") if segment]
        if len(wanted) <= len(segments) and all(map(fnmatchcase, segments, wanted)):
            return True
    return False


def in_domains(url: str, domains: Iterable[str]) -> bool:
    name = "." + hostname_of(url).rstrip(".")
    return any(name.endswith("." + domain) for domain in domains)


def folder_of(url: str) -> str:
    return path_of(url).rpartition("/")[0] + "/"


def is_logout(url: str) -> bool:
    return _LOGOUT.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", url.split("/", 3)[-1]).lower()) is not None


def without_params(url: str, names: Iterable[str]) -> str:
    """Gives the URL less the query parameters whose names match, where `*` is a wildcard."""
    address, mark, fragment = url.partition("#")
    path, _, query = address.partition("?")
    if not query:
        return url
    kept = [
        pair
        for pair in query.split("&")
        if not any(fnmatchcase(unquote(pair.partition("=")[0]).lower(), name.lower()) for name in names)
    ]
    return (f"{path}?{'&'.join(kept)}" if kept else path) + mark + fragment


@cache
def _file_suffixes() -> frozenset[str]:
    known = mimetypes.MimeTypes().types_map[True]
    suffixes = {suffix[1:] for suffix, media in known.items() if "html" not in media and "xml" not in media}
    # A .pl or .py address is more often a script that writes a page than its source.
    return frozenset((suffixes - {"pl", "py"}) | {"gz", "tgz", "xz", "zst", "svg", *_MORE_FILE_SUFFIXES.split()})
