"""CSS selectors as people write them: from a browser's inspector, or with Scrapy's `::text` and `::attr()`."""

import re

import turbohtml
from turbohtml import Element, Node

from keepnet.errors import UsageError

_ATTRIBUTE = re.compile(r"(.*?)(?:(?<!\\)@([\w:.-]+)|::attr\(\s*([\w:.-]+)\s*\)|::text)\s*", re.DOTALL)
_EMPTY = turbohtml.parse("")


class Selector:
    """`a.more` finds elements; `a.more@href` finds their attributes; `@href` is the scope's own."""

    def __init__(self, text: str) -> None:
        parts = _ATTRIBUTE.fullmatch(text)
        self.attribute = (parts[2] or parts[3]) if parts else None
        self._css = (parts[1] if parts else text).strip()
        if self._css.startswith(">"):
            self._css = ":scope " + self._css
        if not self._css and not parts:
            raise UsageError("the selector is empty; write one such as span.price")
        try:
            if self._css:
                _EMPTY.select(self._css)
        except ValueError as error:
            raise UsageError(_explain(self._css, str(error))) from error

    def elements(self, scope: Node, *, first: bool = False) -> list[Element]:
        if self._css in ("", ":scope"):
            own = scope.root if isinstance(scope, turbohtml.Document) else scope
            return [own] if isinstance(own, Element) else []
        if first:
            element = scope.select_one(self._css)
            return [] if element is None else [element]
        return scope.select(self._css)

    def values(self, scope: Node) -> list[str]:
        if self.attribute is None:
            return [folded_text(element) for element in self.elements(scope)]
        return [value for element in self.elements(scope) if (value := element.attr(self.attribute)) is not None]


def compile_xpath(expression: str) -> turbohtml.XPath:
    try:
        compiled = turbohtml.XPath(expression)
        compiled(_EMPTY)
    except (ValueError, TypeError) as error:
        raise UsageError(f"not an XPath expression: {error}.\n    {expression}") from error
    return compiled


def xpath_values(expression: str, scope: Node) -> list[str]:
    found = compile_xpath(expression)(scope)
    if isinstance(found, list):
        return [match if isinstance(match, str) else folded_text(match) for match in found]
    return [found if isinstance(found, str) else str(found).lower() if isinstance(found, bool) else f"{found:.15g}"]


def folded_text(node: Node) -> str:
    """Gives a node's text on one line. A line break or a block parts words; scripts and styles are not text."""
    is_layered = isinstance(node, Element) and node.select_one(_BREAKS_OR_CODE) is not None
    return " ".join(("".join(_words(node)) if is_layered else node.text).split())


_BREAKS = frozenset("br p div li tr td th dt dd h1 h2 h3 h4 h5 h6 section article blockquote pre option".split())  # noqa: SIM905
_CODE = frozenset({"script", "style", "template"})
_BREAKS_OR_CODE = ",".join(sorted(_BREAKS | _CODE))


def _words(root: Node) -> list[str]:
    words: list[str] = []
    stack: list[Node | str] = list(reversed(root.children))
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            words.append(node)
        elif isinstance(node, turbohtml.Text | turbohtml.CData):
            words.append(node.data)
        elif isinstance(node, Element) and node.tag not in _CODE:
            gap = " " if node.tag in _BREAKS else ""
            stack += [gap, *reversed(node.children), gap]
    return words


def _explain(css: str, message: str) -> str:
    found = re.search(r'": (.*) at position (\d+)', message)
    cause, position = (found[1], int(found[2])) if found else (message, 0)
    hint = " That looks like XPath: write { xpath = '…' } in a rule." if css.startswith(("/", "./")) else ""
    return f"not a CSS selector: {cause}.{hint}\n    {css}\n    {' ' * position}^"
