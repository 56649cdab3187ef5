"""Selectors that lead from a label, such as `ISBN:`, to the value beside it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from turbohtml import Element, Node, Text

from keepnet.page.learning.labels import STEM, cell_of, heading_above, looks_like_label, may_be_label, words_in
from keepnet.page.learning.names import lineage, literal
from keepnet.page.learning.paths import xpath_down
from keepnet.page.learning.values import normal

_NEAREST, _FARTHEST = 2, 14  # texts that may be labels; those that may if they look it
NOT_BLANK = "text()[normalize-space()]"


def label_paths(target: Node, item: Element | None, hint: str, *, many: bool) -> Iterator[tuple[str, float]]:
    """Yields XPaths to an element or a text, each with its cost."""
    yield from _by_position_of_label(target) if item is None else ()
    for label, cost, direction in _labels_near(target, item):
        cost -= 0.4 * (normal(hint)[:5] in normal(label.data))
        top = _whole_label(label, target)
        for test, test_cost in _tests(top, label):
            for route, route_cost in _routes(top, target, direction, item):
                yield f"{'.' if item else ''}//{test}{route}", cost + test_cost + route_cost
            if many and direction == "following" and isinstance(top, Element) and target in top.next_siblings:
                step = target.tag if isinstance(target, Element) else NOT_BLANK  # all of them, up to the next label
                own = f"preceding-sibling::{top.tag}[1]{test.removeprefix(top.tag)}"
                yield f"{'.' if item else ''}//{test}/following-sibling::{step}[{own}]", cost + test_cost + 0.5


def own_label_paths(node: Element | Text, before: str, item: Element | None) -> Iterator[tuple[str, float]]:
    """Yields XPaths to a node that has a label and then its value, as `Author: Ann Lee` does."""
    if found := re.search(r"([^\W\d]{2,})\s*([:：–-])?\s*$", before):
        word = found[1].removesuffix("s") if len(found[1]) > 4 else found[1]
        own = any(word in one.data for one in node.children if isinstance(one, Text))
        tests = [f"text()[contains(., {literal(word)})]"] * isinstance(node, Text)
        tests += (
            [f"{node.tag}[text()[contains(., {literal(word)})]]"]
            if isinstance(node, Element) and own and node.tag != "title"
            else []
        )
        yield from ((f"{'.' if item else ''}//{test}", 0.7 if found[2] else 1.8) for test in tests)


def _by_position_of_label(target: Node) -> Iterator[tuple[str, float]]:
    """Yields XPaths that find a value as far along as its label is: under a heading, or in a cell of lines."""
    cell = cell_of(target)
    if cell is None:
        return
    if (heading := heading_above(target)) and (top := cell_of(heading)) and may_be_label(heading):
        rows = list(islice((one for one in top.following if isinstance(one, Element) and one.tag == "tr"), 20))
        down = lineage(target, cell)
        for test, cost in _tests(top, heading) if cell.parent in rows else ():
            row = f"//{test}/following::tr[{rows.index(cell.parent) + 1}]"  # type: ignore[arg-type]
            below = xpath_down(down, numbered=False) + (f"/{text_step(target)}" if isinstance(target, Text) else "")
            yield f"{row}/*[count((//{test})[1]/preceding-sibling::*) + 1]{below}", 1.3 + cost
    before = next((one for one in cell.previous_siblings if isinstance(one, Element)), None)
    if isinstance(target, Text) and target.parent == cell and before:
        for label in (
            one for one in words_in(before.children) if _line_of(one) == _line_of(target) and may_be_label(one)
        ):
            for test, cost in _tests(label, label):
                line = f"count(preceding-sibling::br) = count((//{test})[1]/preceding-sibling::br)"
                yield f"//{test}/../following-sibling::td[1]/text()[{line}]", 1.3 + cost


def _line_of(text: Text) -> int:
    return sum(isinstance(one, Element) and one.tag == "br" for one in text.previous_siblings)


def _labels_near(target: Node, item: Element | None) -> Iterator[tuple[Text, float, str]]:
    def usable(text: Text) -> bool:
        return may_be_label(text) and _is_in(text, item)

    farther = 0
    for distance, text in enumerate(islice(words_in(target.preceding), _FARTHEST)):
        if usable(text) and (distance < _NEAREST or (looks_like_label(text) and (farther := farther + 1) <= 2)):
            yield (
                text,
                (0.6 if looks_like_label(text) else 1.2 + 0.4 * min(4, len(text.data.split())))
                + min(3.0, 1.4 * distance),
                "following",
            )
    if (above := heading_above(target)) and usable(above) and looks_like_label(above):
        yield above, 1.0, "following"
    for text in filter(usable, islice(words_in(target.following), 1)):
        yield text, 3.0, "preceding"


def _is_in(node: Node, item: Element | None) -> bool:
    return item is None or item in node.ancestors


def _whole_label(label: Text, target: Node) -> Node:
    """Gives the outermost node that has the label's words and no others."""
    top: Node = label
    words, around = label.data.strip(" \t\r\n\xa0:"), set(target.ancestors)
    while (parent := top.parent) and parent not in around and parent.text.strip(" \t\r\n\xa0:") == words:
        top = parent
    return top


def _tests(top: Node, label: Text) -> Iterator[tuple[str, float]]:
    name = top.tag if isinstance(top, Element) else "text()"
    whole = re.sub(r"[ \t\r\n]+", " ", top.text).strip(" ")
    stem = " ".join(next(STEM.finditer(label.data))[0].split())
    if not re.search(r"\d", whole):
        yield f"{name}[normalize-space()={literal(whole)}]", 0.3 * (not whole.isprintable())
    singular = stem[:-1] if len(stem) > 4 and stem.endswith("s") else stem
    if whole.startswith(f"{stem}:") and whole != f"{stem}:":
        yield f"{name}[starts-with(normalize-space(), {literal(stem + ':')})]", 0.1
    if whole.startswith(stem):
        yield f"{name}[starts-with(normalize-space(), {literal(singular)})]", 0.2
    else:
        yield f"{name}[contains(., {literal(singular)}) and string-length(normalize-space()) < {len(whole) + 9}]", 0.5


def _routes(label: Node, target: Node, direction: str, item: Element | None) -> Iterator[tuple[str, float]]:
    """Yields the ways from a label to its value: up, along, and down; or to whatever comes next."""
    above = [label, *label.ancestors]
    below = [target, *target.ancestors]
    fork = next(one for one in above if one in set(below[1:]))
    ups, downs = above[: above.index(fork)], below[: below.index(fork)][::-1]
    if not ups or len(ups) > 6:
        return
    siblings = ups[-1].next_siblings if direction == "following" else ups[-1].previous_siblings
    along = f"{'/..' * (len(ups) - 1)}/{direction}-sibling::{_nth(downs[0], siblings)}"
    cost = 0.4 * (len(ups) - 1) + 0.3 * (len(downs) - 1) + 1.0 * (not along.endswith("[1]"))
    line = [one for one in downs[1:] if isinstance(one, Element)]
    last = (
        f"/{_nth(target, target.parent.children)}" if isinstance(target, Text) and target.parent and downs[1:] else ""
    )
    for down in {xpath_down(line, numbered=False), xpath_down(line, numbered=True)}:
        yield along + down + last, cost + 0.8 * down.count("[")
    if isinstance(target, Text) and next(iter(ups[-1].next_siblings), None) == target:  # and none if it is blank
        yield f"{'/..' * (len(ups) - 1)}/following-sibling::node()[1]/self::text()", cost + 0.1
    onward = list(islice(label.following, 200)) if direction == "following" and item is None else []
    if target in onward:
        yield f"/following::{_nth(target, onward)}", 1.6
        if isinstance(target, Element) and len(texts := list(words_in(target.descendants))) == 1:
            yield f"/following::{_nth(texts[0], [*onward, *target.descendants])}", 1.7


def _nth(node: Node, among: Iterable[Node]) -> str:
    count = 1
    for one in among:
        if one == node:
            break
        if isinstance(node, Element):
            count += isinstance(one, Element) and one.tag == node.tag
        else:
            count += isinstance(one, Text) and bool(one.data.strip(" \t\r\n"))
    return f"{node.tag if isinstance(node, Element) else NOT_BLANK}[{count}]"


def text_step(text: Text) -> str:
    return _nth(text, text.parent.children if text.parent else ())
