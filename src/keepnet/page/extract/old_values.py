"""How markup says that a value, such as a price, is an old one."""

import re
from itertools import chain, islice

from turbohtml import Element, Node

from keepnet.page.auto.shop_words import OLD_NAME
from keepnet.page.extract.text import STRUCK_OUT

IDENTIFIER = re.compile(r"[^\W\d][\w-]{0,60}")  # a name that a selector can have without escapes


def outdating(node: Node) -> Element | None:
    """Gives the element that marks a value as an old one: it is struck out, or named so."""
    for element in islice((one for one in chain([node], node.ancestors) if isinstance(one, Element)), 3):
        is_struck = element.tag in STRUCK_OUT or "line-through" in (element.attr("style") or "")
        if is_struck or (len(element.text) < 80 and old_class(element)):
            return element
    return None


def has_old_name(text: str) -> bool:
    return OLD_NAME.search(spaced(text)) is not None


def old_class(element: Element) -> str | None:
    names = (element.attr("class") or "").split()
    return next((name for name in names if IDENTIFIER.fullmatch(name) and has_old_name(name)), None)


def spaced(name: str) -> str:
    """Parts the words of a name such as `oldPrice_2`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
