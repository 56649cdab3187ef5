"""CSS selectors as people write them: from a browser's inspector, or with Scrapy's `::text` and `::attr()`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import turbohtml
from turbohtml import Element, Node

from keepnet.errors import UsageError
from keepnet.page.extract.text import folded_text

_AT_ATTRIBUTE = re.compile(r"(.*?)(?<!\\)@([\w:.-]+)\s*", re.DOTALL)
_PSEUDO = re.compile(r"(.*?)::(?:text|attr\(\s*['\"]?([\w:.-]+)['\"]?\s*\))\s*", re.DOTALL)
_TOKEN = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.""", re.DOTALL)
# The prefixes that feeds and sitemaps use. Any other needs its colon escaped.
_PREFIXES = (
    "atom content dc dcterms g geo georss googleplay image itunes media news podcast rdf slash sy wfw wp xhtml yt"
)
_PSEUDO_CLASS = r"(?:first|last|nth|only)-|(?:not|has|is|where)\(|empty\b"
_PREFIX = re.compile(rf"(?:^|(?<=[\s>+~,(]))({'|'.join(_PREFIXES.split())})[:|](?!{_PSEUDO_CLASS})(?=[A-Za-z])")
_EMPTY = turbohtml.parse("")


class Attribute(str):
    """An attribute's value, which knows the attribute's name."""

    __slots__ = ("name",)
    name: str

    @classmethod
    def named(cls, name: str, value: str) -> "Attribute":
        attribute = cls(value)
        attribute.name = name
        return attribute


class _Part(NamedTuple):
    """One selector of a list in Scrapy's form."""

    css: str
    gives: str | None  # an attribute's name, `::text`, or None for the element
    is_deep: bool  # it is about the elements within too, as `div ::text` is

    def elements(self, scope: Node) -> list[Element]:
        own = _own_element(scope)
        found = own if self.css in ("", ":scope") else scope.select(self.css)
        if isinstance(scope, Element) and self.css not in ("", ":scope") and scope.matches(self.css):
            found.insert(0, scope)
        return [one for top in outermost(found) for one in (top, *top.select("*"))] if self.is_deep else found


class Selector:
    """`a.more` finds elements; `a.more@href` finds their attributes; `@href` is the scope's own.

    With `::text` or `::attr()` it means what it does in Scrapy: each text node is a match, and the scope can match.
    """

    def __init__(self, text: str) -> None:
        listed = _split_list(text)
        self._parts = [_read_part(one) for one in listed] if any(map(_PSEUDO.fullmatch, listed)) else []
        at = _AT_ATTRIBUTE.fullmatch(text)
        self._attribute = at[2] if at else None
        self._css = "" if self._parts else _checked(at[1] if at else text)
        if not (self._css or at or self._parts):
            raise UsageError("the selector is empty; write one such as span.price")

    def elements(self, scope: Node) -> list[Element]:
        if self._parts:
            return [element for part in self._parts for element in part.elements(scope)]
        return _own_element(scope) if self._css in ("", ":scope") else scope.select(self._css)

    def matches(self, scope: Node) -> Iterator[Element | str]:
        """Yields elements, attributes and text, in the page's order."""
        if self._parts:
            yield from self._in_order(scope)
            return
        for element in self._first_then_rest(scope):
            if self._attribute is None:
                yield element
            elif (value := element.attr(self._attribute)) is not None:
                yield Attribute.named(self._attribute, value)

    def values(self, scope: Node) -> list[str]:
        return [
            folded_text(one) if isinstance(one, Element) else str(one) if isinstance(one, Attribute) else _folded(one)
            for one in self.matches(scope)
        ]

    def _first_then_rest(self, scope: Node) -> Iterator[Element]:
        # The first match is nearly always the one wanted, and finding it need not walk the whole page.
        if self._css in ("", ":scope"):
            yield from _own_element(scope)
        elif (first := scope.select_one(self._css)) is not None:
            yield first
            yield from scope.select(self._css)[1:]

    def _in_order(self, scope: Node) -> Iterator[Element | str]:
        wanted: dict[Node | None, dict[str | None, None]] = {}
        for part in self._parts:
            for element in part.elements(scope):
                wanted.setdefault(element, {})[part.gives] = None
        roots: list[Node] = [scope] if len(self._parts) > 1 else [*outermost(self._parts[0].elements(scope))]
        for node in (node for root in roots for group in ([root], root.descendants) for node in group):
            if isinstance(node, turbohtml.Text | turbohtml.CData):
                if "::text" in wanted.get(node.parent, ()) and node.data.strip():
                    yield node.data
            elif isinstance(node, Element) and (gives := wanted.get(node)):
                yield from [node] * (None in gives)
                for name in node.attrs:
                    if name in gives:
                        yield Attribute.named(name, node.attr(name) or "")


def outermost(elements: list[Element]) -> list[Element]:
    chosen = set(elements)
    return [element for element in elements if chosen.isdisjoint(element.ancestors)]


def _own_element(scope: Node) -> list[Element]:
    own = scope.root if isinstance(scope, turbohtml.Document) else scope
    return [own] if isinstance(own, Element) else []


def _folded(text: str) -> str:
    return " ".join(text.split())


def _split_list(text: str) -> list[str]:
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def _read_part(text: str) -> _Part:
    found = _PSEUDO.fullmatch(text)
    if found is None:
        return _Part(_checked(text if text.strip() else ","), None, False)
    css = re.sub(r"(^|\s)\*$", r"\1", found[1])
    if css.rstrip().endswith((">", "+", "~")):
        css += "*"
    return _Part(_checked(css), found[2] or "::text", not css or css[-1].isspace())


def _checked(css: str) -> str:
    css = _PREFIX.sub(r"\1\\:", css.strip())
    css = ":scope " + css if css.startswith(">") else css
    try:
        if css:
            _EMPTY.select(css)
    except ValueError as error:
        raise UsageError(_explain(css, str(error))) from error
    return css


def _explain(css: str, message: str) -> str:
    found = re.search(r'": (.*) at position (\d+)', message)
    cause, position = (found[1], int(found[2])) if found else (message, 0)
    hint = " That looks like XPath: write { xpath = '…' } in a rule." if css.startswith(("/", "./")) else ""
    if re.fullmatch(r"[\w >]+:[A-Za-z]+", css):
        hint = " If that is an XML prefix, escape its colon: \\:"
    return f"not a CSS selector: {cause}.{hint}\n    {css}\n    {' ' * position}^"
