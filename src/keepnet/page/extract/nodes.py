"""An element of a page, as programs see it."""

import turbohtml

from keepnet.page.extract.selectors import Selector
from keepnet.page.extract.text import folded_text
from keepnet.page.extract.xpath import xpath_values


class Node:
    """What `select` finds. Its own `css`, `xpath` and `select` look within it."""

    def __init__(self, element: turbohtml.Element) -> None:
        self._element = element

    @property
    def text(self) -> str:
        return folded_text(self._element)

    def attr(self, name: str, default: str | None = None) -> str | None:
        return default if (value := self._element.attr(name)) is None else value

    def css(self, selector: str) -> list[str]:
        return Selector(selector).values(self._element)

    def xpath(self, expression: str) -> list[str]:
        return xpath_values(expression, self._element)

    def select(self, selector: str) -> list["Node"]:
        return nodes_in(self._element, selector)

    def __repr__(self) -> str:
        return f"<Node {self._element.tag} {self.text[:40]!r}>"


def nodes_in(scope: turbohtml.Node, selector: str) -> list[Node]:
    return list(map(Node, Selector(selector).elements(scope)))
