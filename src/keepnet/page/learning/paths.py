"""Selectors that lead to an element by names and positions."""

from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Element

from keepnet.page.learning.names import BARE, Step, bare, lineage, names_of
from keepnet.page.learning.scopes import Family

_ANCHORS = 5  # named ancestors that a path may start from


class Path(NamedTuple):
    css: str
    xpath: str
    cost: float
    family: Family = Family.NAME

    def then(self, step: Step, *, is_child: bool, cost: float, family: Family | None = None) -> "Path":
        css = f"{self.css}{' > ' if is_child else ' '}{step.css}".lstrip()
        return Path(
            css, f"{self.xpath}{'/' if is_child else '//'}{step.xpath}", self.cost + cost, family or self.family
        )


def paths_to(element: Element, item: Element | None, hint: str = "") -> Iterator[Path]:
    """Yields paths from an item, or from the page's root. Some will find other elements first."""
    start = Path("", "." if item else "", 0)
    if element == item:
        yield Path(":scope", ".", 0.5)
        return
    line, own = lineage(element, item), names_of(element, hint)
    for name in own:
        yield start.then(name, is_child=False, cost=name.cost, family=Family.POSITION if name.cost == BARE else None)
    named = [(index, names) for index, one in enumerate(line[:-1]) if (names := _anchors(one, hint))]
    for distance, (index, names) in enumerate(reversed(named[-_ANCHORS:])):
        for name in names:
            anchor = start.then(name, is_child=False, cost=0.2 + 0.6 * name.cost + 0.25 * distance)
            for last in {*own[:3], bare(element)}:
                yield anchor.then(last, is_child=False, cost=0.5 * last.cost)
            yield from _by_steps(anchor, line[index + 1 :])
    if item:
        yield from _by_steps(start._replace(cost=1.5), line)
    for length in {2, 3, 4, 6, 9, len(line) - 1}:
        if 1 < length <= len(line):
            for top in {bare(line[-length]), _numbered(line[-length])}:
                anchor = start.then(top, is_child=False, cost=BARE, family=Family.POSITION)
                yield from _by_steps(anchor, line[1 - length :])
    yield from _after_named_sibling(start, line, hint)


def _anchors(element: Element, hint: str) -> list[Step]:
    return [name for name in names_of(element, hint) if name.cost != BARE][:2] if element.tag != "html" else []


def _by_steps(anchor: Path, line: list[Element]) -> Iterator[Path]:
    """Yields paths from child to child: with no positions, with all, and with only the last few."""
    numbered = [index for index, one in enumerate(line) if _numbered(one) != bare(one)]
    choices = {(), tuple(numbered), tuple(numbered[-1:]), tuple(numbered[-2:]), tuple(numbered[:-1])}
    for chosen, from_end in [*((one, False) for one in choices), *[(tuple(numbered[-2:]), True)] * bool(numbered)]:
        path = anchor
        for index, element in enumerate(line):
            if index in chosen:
                step = _numbered(element, from_end=from_end and index == chosen[0])
                path = path.then(step, is_child=True, cost=1.5 + 0.3 * from_end, family=Family.POSITION)
            else:
                path = path.then(bare(element), is_child=True, cost=0.4)
        yield path._replace(cost=path.cost + 0.8)


def _numbered(element: Element, *, from_end: bool = False) -> Step:
    """Gives a step with the element's position, if it has siblings of its tag."""
    step = bare(element)
    before, after = (
        sum(isinstance(one, Element) and one.tag == element.tag for one in side)
        for side in (element.previous_siblings, element.next_siblings)
    )
    if not before and not after:
        return step
    if from_end:
        return Step(f"{step.css}:nth-last-of-type({after + 1})", f"{step.xpath}[last() - {after}]", step.cost)
    return Step(f"{step.css}:nth-of-type({before + 1})", f"{step.xpath}[{before + 1}]", step.cost)


def xpath_down(line: list[Element], *, numbered: bool) -> str:
    return "".join(f"/{(_numbered(one) if numbered else bare(one)).xpath}" for one in line)


def _after_named_sibling(start: Path, line: list[Element], hint: str) -> Iterator[Path]:
    """Yields paths such as `h1 + p`."""
    for index in range(max(0, len(line) - 3), len(line)):
        before = next((one for one in line[index].previous_siblings if isinstance(one, Element)), None)
        for name in _anchors(before, hint)[:1] if before else ():
            anchor, step = start.then(name, is_child=False, cost=name.cost + 0.8), bare(line[index])
            anchor = anchor._replace(
                css=f"{anchor.css} + {step.css}", xpath=f"{anchor.xpath}/following-sibling::*[1]/self::{step.xpath}"
            )
            yield from _by_steps(anchor, line[index + 1 :])
