"""Resolves one page's links. Most are plain paths, which need no URL parser, and recur from page to page."""

import re
from functools import lru_cache

from keepnet.urls.normal import WEB_SCHEMES, origin_of, resolve

# Letters that no parser would escape or take for something else, in segments that are neither empty, `.` nor `..`.
_SEGMENT = r"[\w~+,=@-][\w.~+,=@-]*+"
_PLAIN = re.compile(rf"(?=[^?])(/|(?:\.\./)*+)((?:{_SEGMENT}/)*+(?:{_SEGMENT})?(?:\?[\w.~+,=@&/-]++)?)", re.ASCII)
_LONGEST_KEPT = 300


class _Folders(dict[str, str]):
    """For each way that a plain link can begin (`/`, `../../` or with nothing), the folder that it leads to."""

    def __missing__(self, steps: str) -> str:
        below = self[steps[3:]]
        self[steps] = below[: below.rindex("/", 0, -1) + 1] if len(below) > len(self["/"]) else below
        return self[steps]


class Resolver:
    def __init__(self, base: str, encoding: str | None) -> None:
        """`base` is in normal form."""
        self._base, self._encoding = base, encoding
        self._has_folders = base.startswith(WEB_SCHEMES) or (base.startswith("file:///") and ":" not in base[5:])
        self._folders = _Folders({"/": origin_of(base) + "/", "": base.partition("?")[0].rpartition("/")[0] + "/"})

    def __call__(self, reference: str) -> str | None:
        """For a link without its fragment."""
        if not reference:
            return self._base
        if self._has_folders and len(reference) < _LONGEST_KEPT:
            is_own = reference.startswith(root := self._folders["/"])
            if plain := _split(reference[len(root) - 1 :] if is_own else reference):
                return self._folders[plain[0]] + plain[1]
            if reference.startswith(("http://", "https://")):
                return _absolute(reference, self._encoding)
        return resolve(self._base, reference, self._encoding)

    def plain(self, references: list[str]) -> tuple[list[str], list[str], list[str]]:
        """Resolves many links. Gives the URLs of the plain ones from the root, those of the relative, and the rest."""
        if not self._has_folders:
            return [], [], references
        folders, root = self._folders, self._folders["/"]
        from_root, relative, others = [], [], []
        for reference in references:
            if len(reference) >= _LONGEST_KEPT or not (parts := _split(reference)):
                others.append(reference)
            elif parts[0] == "/":
                from_root.append(root + parts[1])
            else:
                relative.append(folders[parts[0]] + parts[1])
        return from_root, relative, others


@lru_cache(maxsize=50_000)
def _split(reference: str) -> tuple[str, ...] | None:
    plain = _PLAIN.fullmatch(reference)
    return plain.groups() if plain else None


@lru_cache(maxsize=10_000)
def _absolute(reference: str, encoding: str | None) -> str | None:
    return resolve("about:blank", reference, encoding)
