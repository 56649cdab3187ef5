"""Compares the paths of sources with those of built pages, whatever the generator."""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

PathParts = tuple[str, ...]

_PAGE_SUFFIX = re.compile(r"\.(?:mdx?|markdown|rst|html?|ipynb)$")
_LANGUAGE = re.compile(r"(?i)(.*)\.(?!js|py|rs|ts|sh|rb|go)([a-z]{2}(?:-[a-z]{2,4})?)\.md")
_ORDERING = re.compile(r"^(?:\d{4}-\d\d-\d\d-|\d+[-_.] ?(?=\D))")


def path_parts(path: str) -> PathParts:
    """Gives what `guide/01-Setup.md`, `../guide/setup/` and `guide/setup/index.html` have in common."""
    parts = [
        part for part in _PAGE_SUFFIX.sub("", unquote(path).lower()).split("/") if part not in ("", ".", "..", "@")
    ]
    parts = parts[:-1] if parts and parts[-1] in ("index", "_index", "readme") else parts
    return tuple(_ORDERING.sub("", part).replace(" ", "-") for part in parts)


def source_parts(path: str) -> PathParts:
    """Does the same for a source, where `about.de.md` is the page at `de/about/`."""
    translated = _LANGUAGE.fullmatch(path)
    return path_parts(f"{translated[2]}/{translated[1]}.md" if translated else path)


def shared_ending(one: PathParts, other: PathParts) -> int:
    pairs = list(zip(reversed(one), reversed(other), strict=False))
    return next((count for count, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))


class PageSources:
    def __init__(self, sources: Iterable[tuple[PathParts, str]]) -> None:
        self._by_name: dict[PathParts, list[tuple[PathParts, str]]] = defaultdict(list)
        for parts, path in sources:
            self._by_name[parts[-1:]].append((parts, path))

    def sources_of(self, page: PathParts) -> list[str]:
        """Gives the files whose paths end most like the page's. Translations and versions may tie."""
        scored = defaultdict(set)
        for parts, path in self._by_name.get(page[-1:], ()):
            scored[shared_ending(page, parts), parts == page].add(path)
        return sorted(scored[max(scored)]) if scored else []
