"""Compares the paths of sources with those of built pages, whatever the generator."""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

Steps = tuple[str, ...]

_PAGE_SUFFIX = re.compile(r"\.(?:mdx?|markdown|rst|html?|ipynb)$")
_LANGUAGE = re.compile(r"(?i)(.*)\.(?!js|py|rs|ts|sh|rb|go)([a-z]{2}(?:-[a-z]{2,4})?)\.md")
_ORDERING = re.compile(r"^(?:\d{4}-\d\d-\d\d-|\d+[-_.] ?(?=\D))")


def steps_of(path: str) -> Steps:
    """Gives what `guide/01-Setup.md`, `../guide/setup/` and `guide/setup/index.html` have in common."""
    steps = [
        step for step in _PAGE_SUFFIX.sub("", unquote(path).lower()).split("/") if step not in ("", ".", "..", "@")
    ]
    steps = steps[:-1] if steps and steps[-1] in ("index", "_index", "readme") else steps
    return tuple(_ORDERING.sub("", step).replace(" ", "-") for step in steps)


def steps_of_source(path: str) -> Steps:
    """Does the same for a source, where `about.de.md` is the page at `de/about/`."""
    translated = _LANGUAGE.fullmatch(path)
    return steps_of(f"{translated[2]}/{translated[1]}.md" if translated else path)


def shared_ending(one: Steps, other: Steps) -> int:
    pairs = list(zip(reversed(one), reversed(other), strict=False))
    return next((count for count, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))


class PageSources:
    def __init__(self, sources: Iterable[tuple[Steps, str]]) -> None:
        self._by_name: dict[Steps, list[tuple[Steps, str]]] = defaultdict(list)
        for steps, path in sources:
            self._by_name[steps[-1:]].append((steps, path))

    def sources_of(self, page: Steps) -> list[str]:
        """Gives the files whose paths end most like the page's. Translations and versions may tie."""
        scored = defaultdict(set)
        for steps, path in self._by_name.get(page[-1:], ()):
            scored[shared_ending(page, steps), steps == page].add(path)
        return sorted(scored[max(scored)]) if scored else []
