"""Resolves one page's links. Most are plain paths, which need no URL parser."""

import re
from functools import lru_cache

from keepnet.urls.normal import WEB_SCHEMES, origin_of, resolve

# Letters that no parser would escape or take for something else, in segments that are neither empty, `.` nor `..`.
_SEGMENT = r"[\w~+,=@-][\w.~+,=@-]*+"
_PLAIN = re.compile(rf"(/|(?:\.\./)*+)((?:{_SEGMENT}/)*+(?:{_SEGMENT})?(?:\?[\w.~+,=@&/-]++)?)", re.ASCII).fullmatch


class Resolver:
    def __init__(self, base: str, encoding: str | None) -> None:
        """`base` is in normal form."""
        self._base, self._encoding = base, encoding
        has_folders = base.startswith(WEB_SCHEMES) or (base.startswith("file:///") and ":" not in base[5:])  # no drive
        self._folder = base.partition("?")[0].rpartition("/")[0] + "/" if has_folders else None
        self._root = origin_of(base) + "/"
        self._starts = {"/": self._root}  # for each way of beginning, the folder that it leads to

    def __call__(self, reference: str) -> str | None:
        if not reference:
            return self._base
        if self._folder is not None and reference[0] != "?":
            is_own = reference.startswith(self._root)
            if plain := _PLAIN(reference, (len(self._root) - 1) * is_own):
                return (self._starts.get(plain[1]) or self._climb(self._folder, plain[1])) + plain[2]
            if reference.startswith(("http://", "https://")) and len(reference) < 500:
                return _absolute(reference, self._encoding)
        return resolve(self._base, reference, self._encoding)

    def _climb(self, folder: str, steps: str) -> str:
        for _ in range(len(steps) // 3):
            if len(folder) > len(self._root):
                folder = folder[: folder.rindex("/", 0, -1) + 1]
        self._starts[steps] = folder
        return folder


@lru_cache(maxsize=2000)
def _absolute(reference: str, encoding: str | None) -> str | None:
    """Every page of a site links to the same few others."""
    return resolve("about:blank", reference, encoding)
