"""Recognises the label of a value, such as `ISBN:` before it or a heading above it."""

import re
from collections.abc import Iterable, Iterator

from turbohtml import Element, Node, Text

from keepnet.page.content.markup import HEADINGS
from keepnet.page.extract.matches import Match, text_of
from keepnet.page.learning.names import lineage
from keepnet.page.learning.values import normal

_LONGEST = 60  # characters
_LABEL_TAGS = frozenset({"th", "dt", "label", "b", "strong", *HEADINGS[1:]})
_NOT_SHOWN = frozenset({"script", "style", "title", "option", "noscript", "template"})
STEM = re.compile(r"[^\W\d](?:[^\d\xa0:：(]*[^\W\d])?")


def label_before(match: Match) -> str | None:
    node = node_behind(match)
    text = next(words_in(node.preceding), None) if node else None
    stem = STEM.search(text.data) if text and looks_like_label(text) else None
    return normal(stem[0]) if stem else None


def label_within(match: Match, value: str) -> str | None:
    """Gives the label in a line such as `Our price: $5`. In a longer text, only its last word is sure to be its own."""
    lines = (text_of(one) for one in words_in(match.children)) if isinstance(match, Element) else ()
    before = next((one for one in lines if value in one), text_of(match)).partition(value)[0] if value else ""
    found = re.fullmatch(r"([^\d:：]{2,30})[:：]\W*", before) or re.search(r"([^\W\d]+)\s*[:：]\W*$", before[-40:])
    return normal(found[1]) if found else None


def text_above(match: Match) -> str | None:
    node = node_behind(match)
    return normal(heading.data) if node and (heading := heading_above(node)) else None


def text_beside(match: Match) -> str | None:
    """Gives the text just before a value, if that is as near as a label would be."""
    node = node_behind(match)
    text = next(words_in(node.preceding), None) if node else None
    return normal(text.data) if node and text and not set(lineage(text)[-3:]).isdisjoint(node.ancestors) else None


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


def heading_above(target: Node) -> Text | None:
    cell = cell_of(target)
    if cell is None or (table := cell.closest("table")) is None or (row := table.select_one("tr")) == cell.parent:
        return None
    position = sum(isinstance(one, Element) for one in cell.previous_siblings)
    heading = row.select_one(f":scope > :nth-child({position + 1})") if row else None
    # In a table of labels and values, what is above a value is another value.
    has_columns = row is not None and (len(row.select(":scope > *")) > 2 or not row.select(":scope > td"))
    return next(words_in(heading.descendants), None) if heading and has_columns else None


def cell_of(node: Node) -> Element | None:
    return next((one for one in reversed(lineage(node)) if one.tag in ("td", "th")), None)


def may_be_label(text: Text) -> bool:
    return len(text.data.strip()) <= _LONGEST and bool(STEM.search(text.data))


def words_in(nodes: Iterable[Node]) -> Iterator[Text]:
    """Yields the texts that a reader sees, and that are more than punctuation."""
    return (
        one
        for one in nodes
        if isinstance(one, Text) and re.search(r"\w", one.data) and getattr(one.parent, "tag", "") not in _NOT_SHOWN
    )


def node_behind(match: Match) -> Node | None:
    """Gives the node that a match is, if it is an element, or a text that XPath found."""
    if isinstance(match, Node):
        return match
    parent = match.getparent() if hasattr(match, "getparent") else None
    return (
        next((one for one in parent.children if isinstance(one, Text) and one.data == match), None) if parent else None
    )
