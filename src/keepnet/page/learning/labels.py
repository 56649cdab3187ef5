"""Selectors that lead from a label, such as `ISBN:`, to the value beside it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from turbohtml import Element, Node, Text

from keepnet.page.content.markup import HEADINGS
from keepnet.page.extract.matches import Match
from keepnet.page.learning.names import lineage, literal
from keepnet.page.learning.paths import xpath_down
from keepnet.page.learning.values import normal

_LONGEST, _NEAREST, _FARTHEST = 60, 2, 14  # characters; texts that may be labels; those that may if they look it
_LABEL_TAGS = frozenset({"th", "dt", "label", "b", "strong", *HEADINGS[1:]})
_NOT_SHOWN = frozenset({"script", "style", "title", "option", "noscript", "template"})
_STEM = re.compile(r"[^\W\d](?:[^\d\xa0:：(]*[^\W\d])?")
NOT_BLANK = "text()[normalize-space()]"


def label_paths(target: Node, item: Element | None, hint: str) -> Iterator[tuple[str, float]]:
    """Yields XPaths to an element or a text, each with its cost."""
    for label, cost, direction in _labels_near(target, item):
        cost -= 0.4 * (normal(hint)[:5] in normal(label.data))
        top = _whole_label(label, target)
        for test, test_cost in _tests(top, label):
            for route, route_cost in _routes(top, target, direction, item):
                yield f"{'.' if item else ''}//{test}{route}", cost + test_cost + route_cost


def _labels_near(target: Node, item: Element | None) -> Iterator[tuple[Text, float, str]]:
    def usable(text: Text) -> bool:
        return len(text.data.strip()) <= _LONGEST and bool(_STEM.search(text.data)) and _is_in(text, item)

    farther = 0
    for distance, text in enumerate(islice(words_in(target.preceding), _FARTHEST)):
        if usable(text) and (distance < _NEAREST or (looks_like_label(text) and (farther := farther + 1) <= 2)):
            yield text, (0.6 if looks_like_label(text) else 1.6) + min(3.0, 1.4 * distance), "following"
    if (above := _heading_above(target)) and usable(above):
        yield above, 1.0, "following"
    for text in filter(usable, islice(words_in(target.following), 1)):
        yield text, 3.0, "preceding"


def _heading_above(target: Node) -> Text | None:
    cell = next((one for one in reversed(lineage(target)) if one.tag in ("td", "th")), None)
    if cell is None or (table := cell.closest("table")) is None or (row := table.select_one("tr")) == cell.parent:
        return None
    position = sum(isinstance(one, Element) for one in cell.previous_siblings)
    heading = row.select_one(f":scope > :nth-child({position + 1})") if row else None
    text = next(words_in(heading.descendants), None) if heading else None
    return text if text and looks_like_label(text) and position else None


def words_in(nodes: Iterable[Node]) -> Iterator[Text]:
    """Yields the texts that a reader sees, and that are more than punctuation."""
    return (
        one
        for one in nodes
        if isinstance(one, Text) and re.search(r"\w", one.data) and getattr(one.parent, "tag", "") not in _NOT_SHOWN
    )


def looks_like_label(text: Text) -> bool:
    if len(words := text.data.strip()) > _LONGEST:
        return False
    holders = [one for one in lineage(text)[-3:] if one.text.strip(" \t\r\n\xa0:") == words.rstrip(":")]
    return words.endswith((":", "：")) or any(
        one.tag in _LABEL_TAGS or "label" in (one.attr("class") or "").lower() or _is_first_of_two_cells(one)
        for one in holders
    )


def _is_first_of_two_cells(element: Element) -> bool:
    return element.tag == "td" and element.matches(":first-child:nth-last-child(2)")


def node_behind(match: Match) -> Node | None:
    """Gives the node that a match is, if it is an element, or a text that XPath found."""
    if isinstance(match, Node):
        return match
    parent = match.getparent() if hasattr(match, "getparent") else None
    return (
        next((one for one in parent.children if isinstance(one, Text) and one.data == match), None) if parent else None
    )


def label_before(match: Match) -> str | None:
    node = node_behind(match)
    text = next(words_in(node.preceding), None) if node else None
    stem = _STEM.search(text.data) if text and looks_like_label(text) else None
    return normal(stem[0]) if stem else None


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
    stem = " ".join(next(_STEM.finditer(label.data))[0].split())
    if not re.search(r"\d", whole):
        yield f"{name}[normalize-space()={literal(whole)}]", 0.3 * (not whole.isprintable())
    singular = stem[:-1] if len(stem) > 4 and stem.endswith("s") else stem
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
