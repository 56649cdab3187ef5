"""A page as a list of blocks of text, and the tree of boxes that hold them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turbohtml import Element, Node, Text

from keepnet.page.content.markup import BLOCK_TAGS, INLINE_TAGS

_BLOCK = ",".join(sorted(BLOCK_TAGS))
_CONTROLS = ("a", "button", "label", "img")
_TAKEN_WHOLE = frozenset({"pre", "ul", "nav", "footer"})
_FRAMES = "[role=navigation], [role=contentinfo], [role=menu], body > header, body > * > header"
_LONGEST_FRAME = 600  # characters that are not links


class Block(NamedTuple):
    """A run of text and inline elements, with no box between them."""

    text: str
    box: int
    nodes: list[Node]
    linked: int  # characters within links
    on_controls: int  # characters on buttons and labels


class Blocks:
    """Boxes are in the page's order, and box `i` holds the blocks from `starts[i]` up to `ends[i]`."""

    def __init__(self, root: Element) -> None:
        self.blocks: list[Block] = []
        self.boxes: list[Element] = []
        self.parents: list[int] = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.images: list[int] = []  # for each, the number of blocks before it
        self._textless: list[tuple[int, Block]] = []
        self._frames = set(root.select(_FRAMES))
        self._walk(root)

    def span(self, box: int) -> slice:
        return slice(self.starts[box], self.ends[box])

    def keep_only(self, kept: Sequence[bool]) -> None:
        """Removes the other blocks from the tree. What has no text, such as an image, stays between kept blocks."""
        before = [0]
        for is_kept in kept:
            before.append(before[-1] + is_kept)
        counts = [before[end] - before[start] for start, end in zip(self.starts, self.ends, strict=True)]
        is_mixed = [0 < count < end - start for count, start, end in zip(counts, self.starts, self.ends, strict=True)]

        def is_among_kept(position: int) -> bool:
            return 0 < position < len(kept) and kept[position - 1] and kept[position]

        for box, parent in enumerate(self.parents):
            is_textless = self.starts[box] == self.ends[box]
            if box and is_mixed[parent] and not counts[box] and not (is_textless and is_among_kept(self.starts[box])):
                _remove(self.boxes[box])
        dropped = [block for block, is_kept in zip(self.blocks, kept, strict=True) if not is_kept]
        dropped += [block for position, block in self._textless if not is_among_kept(position)]
        for block in dropped:
            if is_mixed[block.box]:
                for node in block.nodes:
                    node.extract()

    def _walk(self, root: Element) -> None:
        """Walks with a stack and few calls, since this loop is a fifth of the time that a page takes."""
        blocks, ends = self.blocks, self.ends
        box, children, control = 0, self._open(root, 0), None
        stack: list[tuple[int, Iterator[Node], str | None]] = []
        nodes: list[Node] = []
        text, linked, on_controls = "", 0, 0
        while True:
            node = next(children, None)
            if type(node) is Text:
                text += node.data
                nodes.append(node)
                continue
            if node is not None:
                if type(node) is not Element:
                    continue
                if (tag := node.tag) not in BLOCK_TAGS and _is_within_sentence(node, tag, text):
                    text += " " if tag == "br" else node.text
                    nodes.append(node)
                    for one in node.iter_elements(_CONTROLS, True):
                        if (name := one.tag) == "img":
                            self.images.append(len(blocks))
                        elif name != "a":
                            on_controls += len(one.text.strip())
                        elif one.attr("href") is not None:
                            linked += len(one.text.strip())
                    continue
            if nodes:
                if text := " ".join(text.split()):
                    if control:
                        linked, on_controls = (len(text), 0) if control == "a" else (0, len(text))
                    blocks.append(Block(text, box, nodes, linked, on_controls))
                elif len(nodes) > 1 or type(nodes[0]) is Element:
                    self._textless.append((len(blocks), Block("", box, nodes, 0, 0)))
                nodes, text, linked, on_controls = [], "", 0, 0
            if node is not None:
                stack.append((box, children, control))
                box, children, control = len(ends), self._open(node, box), tag if tag in _CONTROLS else control
                continue
            ends[box] = len(blocks)
            if not stack:
                return
            box, children, control = stack.pop()

    def _open(self, element: Element, parent: int) -> Iterator[Node]:
        """Adds a box, and gives the children that are left to walk."""
        self.boxes.append(element)
        self.parents.append(parent)
        self.starts.append(len(self.blocks))
        self.ends.append(0)
        if next(element.stripped_strings, None) is None:
            self.images += [len(self.blocks) for _ in element.iter_elements("img")]
        elif (element.tag in _TAKEN_WHOLE or element in self._frames) and (
            whole := _as_one_block(element, len(self.ends) - 1)
        ):
            self.blocks += [whole] * bool(whole.text)
        else:
            return iter(element)
        return iter(())


def _as_one_block(element: Element, box: int) -> Block | None:
    """Reads code, a menu or a footer as one block, or gives None. Menus are most of a page's elements."""
    if element.tag == "pre":
        return Block(" ".join(element.text.split()), box, [], 0, 0)
    is_list = element.tag == "ul"
    if element.select_one("h2, h3, p" if is_list else "h1, main, article, [role=main]"):
        return None
    text = " ".join(" ".join(element.stripped_strings).split())
    linked = len(" ".join(" ".join([link.text for link in element.iter_elements("a")]).split()))
    # A menu whose end tag is missing holds the rest of the page.
    is_whole = linked >= 0.85 * len(text) if is_list else len(text) - linked < max(_LONGEST_FRAME, linked)
    return Block(text, box, [], linked, 0) if is_whole else None


def _is_within_sentence(element: Element, tag: str, text_before: str) -> bool:
    """Says whether an element is part of the text around it. A link around a card is not, and a custom one may be."""
    return (tag in INLINE_TAGS or bool(text_before.strip())) and element.select_one(_BLOCK) is None


def _remove(box: Element) -> None:
    """Removes a box, and keeps the text on its two sides apart, and the cells of its row in their columns."""
    if box.tag in ("td", "th"):
        box.clear()
    elif box.tag in ("li", "tr", "dt", "dd", "thead", "tbody", "tfoot", "caption"):
        box.extract()
    else:
        box.replace_with(Element("div"))
