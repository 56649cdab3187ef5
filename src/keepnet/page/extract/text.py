"""An element's text on one line."""

import re

import turbohtml
from turbohtml import Element, Node

_BREAKS = frozenset("br p div li tr td th dt dd h1 h2 h3 h4 h5 h6 section article blockquote pre option".split())  # noqa: SIM905
_CODE = frozenset({"script", "style", "template"})
STRUCK_OUT = frozenset({"del", "s", "strike"})
_BREAKS_OR_CODE = ",".join(sorted(_BREAKS | _CODE))
_LONGEST_PRICE = 200
_TWO_DIGITS = re.compile(r"\d\d(?![.,]?\d)\D*")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def folded_text(node: Node) -> str:
    """Gives a node's text on one line. A line break or a block parts words; scripts and styles are not text."""
    text = node.text
    if isinstance(node, Element):
        may_have_cents = len(text) < _LONGEST_PRICE and re.search(r"\d ?\d", text)
        if node.select_one("*" if may_have_cents else _BREAKS_OR_CODE):
            text = "".join(_pieces(node, _CODE, " ", ""))
    return " ".join(text.split())


def number_text(node: Node) -> str:
    """Gives the text to read a number from. It lacks what is struck out, and has a line feed between blocks."""
    text = "".join(_pieces(node, _CODE | STRUCK_OUT, "\0", " ")) if isinstance(node, Element) else node.text
    if not text.strip("\0 \n\t"):  # all of it is struck out, so the old price is what was asked for
        return folded_text(node)
    return re.sub("[ \0]*\0[ \0]*", "\n", " ".join(text.split())).strip()


def _pieces(root: Element, left_out: frozenset[str], block_gap: str, label_gap: str) -> list[str]:
    """Gives the pieces of an element's text. Digits of two elements stay apart: `14<small>99</small>` is not 1499."""
    pieces: list[str] = []
    last = ""  # the last piece that is not white space
    stack: list[Node | str] = list(reversed(root.children))
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif isinstance(node, turbohtml.Text | turbohtml.CData) and (piece := node.data):
            parent = node.parent
            if last[-1:].isdigit() and isinstance(parent, Element) and parent.tag == "sup" and piece.strip().isdigit():
                piece = piece.strip().translate(_SUPERSCRIPTS)
            elif last[-1:].isdigit() and _TWO_DIGITS.fullmatch(piece):
                pieces.append(" ")
            elif last[-1:].isalpha() and piece[0].isdigit():
                pieces.append(label_gap)
            pieces.append(piece)
            last = piece.rstrip() or last
        elif isinstance(node, Element) and node.tag not in left_out:
            gap = block_gap if node.tag in _BREAKS else ""
            stack += [gap, *reversed(node.children), gap]
    return pieces
