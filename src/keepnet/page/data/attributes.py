"""Reads microdata, RDFa and OpenGraph into the shape of JSON-LD.

turbohtml has readers too, but they pass over `content` on a <span>, where shops put the price, and over OpenGraph's
`product:` and `article:`.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from turbohtml import Element, Node

from keepnet.page.extract.text import STRUCK_OUT, folded_text, number_text
from keepnet.urls.normal import resolve

Thing = dict[str, Any]

_LINKS = {"a": "href", "link": "href", "area": "href", "object": "data"} | dict.fromkeys(
    ("img", "audio", "video", "source", "embed", "iframe"), "src"
)
_VALUES = {"time": "datetime", "data": "value", "meter": "value", "input": "value"}
_WORDED = frozenset({"name", "brand", "author", "category", "headline", "title", "manufacturer"})
_OPEN_GRAPH = re.compile(r"(?:og:|(?=(?:product|article|book|profile|music|video):))(.+)")
_MOST_CHARACTERS = 20_000_000  # of a page's values, which nesting or `itemref` can repeat


class Shown(str):
    """Text as the page shows it, so that a number in it is written in the page's language."""

    __slots__ = ()


class Syntax(NamedTuple):
    name: str
    scope: str
    type: str
    id: str
    property: str


MICRODATA = Syntax("microdata", "itemscope", "itemtype", "itemid", "itemprop")
RDFA = Syntax("rdfa", "typeof", "typeof", "resource", "property")


def short_name(name: str) -> str:
    """Gives `Product` for `https://schema.org/Product` or `schema:Product`."""
    return re.split("[/#:]", name.strip().rstrip("/"))[-1]


def items_in(root: Node, base: str, syntax: Syntax) -> Iterator[tuple[Element, Thing]]:
    """Yields each item that is no other's property, with its element."""
    reader = _Reader(root, base, syntax)
    own = [root] if isinstance(root, Element) and syntax.scope in root.attrs else []
    for element in (*own, *root.select(f"[{syntax.scope}]")):
        if element not in reader.seen:
            yield element, reader.item(element)


def open_graph_in(root: Node, base: str) -> Thing:
    """Gives OpenGraph's properties without their `og:`, and with `_` for any other colon."""
    values: dict[str, list[Any]] = {}
    for meta in root.select("meta[content]"):
        found = _OPEN_GRAPH.fullmatch((meta.attr("property") or meta.attr("name") or "").strip().lower())
        if found and (content := (meta.attr("content") or "").strip()):
            name = found[1].replace(":", "_")
            values.setdefault(name, []).append(
                resolve(base, content) or content if name in ("url", "image") else content
            )
    return {"@type": "OpenGraph", **_singly(values)} if values else {}


def _singly(values: dict[str, list[Any]]) -> Thing:
    return {name: found[0] if all(one == found[0] for one in found) else found for name, found in values.items()}


class _Reader:
    def __init__(self, root: Node, base: str, syntax: Syntax) -> None:
        self._root, self._base, self._syntax = root, base, syntax
        self.seen: set[Element] = set()
        self._room = _MOST_CHARACTERS
        self._by_id: dict[str | None, Element] = {}

    def item(self, element: Element, depth: int = 0) -> Thing:
        syntax = self._syntax
        self.seen.add(element)
        values: dict[str, list[Any]] = {}
        if types := (element.attr(syntax.type) or "").split():
            values["@type"] = [short_name(name) for name in types]
        if name := element.attr(syntax.id):
            values["@id"] = [name]
        stack = [*self._referred_to(element), *reversed(element.children)]
        while stack:
            if not isinstance(node := stack.pop(), Element):
                continue
            self._spend(20)
            names = [
                short_name(name) for name in (node.attr(syntax.property) or "").split() if not name.startswith("og:")
            ]
            if syntax.scope not in node.attrs:
                stack += reversed(node.children)
                found: list[Any] = [self._value(node, name) for name in names]
            else:
                found = (
                    [self.item(node, depth + 1)] * len(names) if names and node not in self.seen and depth < 30 else []
                )
            for name, value in zip(names, found, strict=False):
                if value:
                    values.setdefault(name, []).append(value)
        return _singly(values)

    def _referred_to(self, element: Element) -> list[Node]:
        if not (names := (element.attr("itemref") or "").split()):
            return []
        self._by_id = self._by_id or {one.attr("id"): one for one in reversed(self._root.select("[id]"))}
        return [self._by_id[name] for name in reversed(names) if name in self._by_id]

    def _value(self, element: Element, name: str) -> str | None:
        is_price = name.lower().endswith("price")
        if is_price and element.closest(",".join(STRUCK_OUT)):
            return None
        given = element.attr("content") or element.attr(_VALUES.get(element.tag, "content"))
        reference = element.attr(_LINKS.get(element.tag, "resource")) or (
            name == "availability" and element.attr("href")
        )
        if given:
            value = given.strip()
        elif reference and not (name in _WORDED and element.text.strip()):
            value = resolve(self._base, reference) or reference
        else:
            value = Shown(number_text(element) if is_price else folded_text(element))
        self._spend(len(value))
        return value

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise ValueError(f"its {self._syntax.name} comes to more than {_MOST_CHARACTERS:,} characters")
