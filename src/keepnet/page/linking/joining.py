"""Resolves one page's links. Most are plain paths, which need no URL parser, and recur from page to page."""

import re
from functools import lru_cache

from keepnet.urls.normal import WEB_SCHEMES, origin_of, resolve

# Letters that no parser would escape or take for something else, in segments that are neither empty, `.` nor `..`.
_SEGMENT = r"[\w~+,=@-][\w.~+,=@-]*+"
_PATH = rf"(?:{_SEGMENT}/)*+(?:{_SEGMENT})?(?:\?[\w.~+,=@&/:-]++)?"
_PLAIN = re.compile(rf"(?=[^?])(/|(?:\.\./)*+)({_PATH})", re.ASCII)
# A host in lower case whose last label is no number, with no label in Punycode, which a parser would check.
_PLAIN_ABSOLUTE = re.compile(
    rf"https?://(?=[^/]{{,250}}/)(?:(?!xn--)[a-z0-9-]{{1,63}}+\.)++(?!xn--)[a-z]{{1,63}}+/{_PATH}", re.ASCII
)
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
        """Resolves a link that has no fragment."""
        if not reference:
            return self._base
        if self._has_folders and len(reference) < _LONGEST_KEPT:
            is_own = reference.startswith(root := self._folders["/"])
            if plain := _split(reference[len(root) - 1 :] if is_own else reference):
                return reference if plain[0] == "//" else self._folders[plain[0]] + plain[1]
            if reference.startswith(("http://", "https://")):
                return _absolute(reference, self._encoding)
        return resolve(self._base, reference, self._encoding)

    def plain(self, references: list[str]) -> tuple[list[str], list[str], list[str]]:
        """Resolves many links. Gives the plain ones' URLs, apart by whether they are relative, and the other links."""
        if not self._has_folders:
            return [], [], references
        folders, root = self._folders, self._folders["/"]
        not_relative, relative, others = [], [], []
        for reference in references:
            if len(reference) >= _LONGEST_KEPT or not (parts := _split(reference)):
                others.append(reference)
            elif parts[0] == "//":
                not_relative.append(reference)
            elif parts[0] == "/":
                not_relative.append(root + parts[1])
            else:
                relative.append(folders[parts[0]] + parts[1])
        return not_relative, relative, others


@lru_cache(maxsize=20_000)
def _split(reference: str) -> tuple[str, ...] | None:
    """Splits a plain link into how it begins and the rest. One that is a whole URL begins with `//`."""
    if plain := _PLAIN.fullmatch(reference):
        return plain.groups()
    return ("//", reference) if _PLAIN_ABSOLUTE.fullmatch(reference) else None


@lru_cache(maxsize=10_000)
def _absolute(reference: str, encoding: str | None) -> str | None:
    return resolve("about:blank", reference, encoding)
