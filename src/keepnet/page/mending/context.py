"""Tells which place in a redesigned page a value has moved to, by what stands around it."""

from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from turbohtml import Node, Text

from keepnet.page.extract.old_values import has_old_name, outdating
from keepnet.page.learning.labels import words_in
from keepnet.page.learning.names import lasting_classes, lineage
from keepnet.page.learning.places import is_in_frame
from keepnet.page.learning.values import normal

_NEIGHBOURS = 6
_LONGEST_LABEL = 24


class _Context(NamedTuple):
    neighbours: dict[str, float]  # texts, each weighed by how near it is
    names: dict[str, float]  # the tags and classes of the node and its ancestors, weighed likewise
    region: tuple[bool, bool]


def resemblance(node: Node, other: Node) -> float:
    """Says from 0 to 1 how much two nodes' surroundings are alike."""
    ours, theirs = _context(node), _context(other)
    alike = 0.6 * _overlap(ours.neighbours, theirs.neighbours) + 0.4 * _overlap(ours.names, theirs.names)
    return alike * (1 if ours.region == theirs.region else 0.4)


def signature(node: Node) -> object:
    """Gives what a field's node has in common from page to page."""
    return [(one.tag, lasting_classes(one)) for one in lineage(node)[-2:]]


def is_marked_old(node: Node) -> bool:
    """Says whether a value is struck out, or has a name or a label such as "Was"."""
    before = next(words_in(node.preceding), None)
    label = before.data.strip() if before and not any(map(str.isdigit, before.data)) else ""
    return outdating(node) is not None or any(
        len(text) < _LONGEST_LABEL and has_old_name(text) for text in (node.text.strip(), label)
    )


@lru_cache(maxsize=1024)
def _context(node: Node) -> _Context:
    def weighed(texts: list[Text]) -> dict[str, float]:
        return {normal(text.data)[:60]: 1 / (2 + at) for at, text in reversed(list(enumerate(texts)))}

    before, after = (list(islice(words_in(side), _NEIGHBOURS)) for side in (node.preceding, node.following))
    line = lineage(node)
    names = {
        name: 1 / (1 + height)
        for height, one in reversed(list(enumerate(line[:-7:-1])))
        for name in (one.tag, *(f".{name}" for name in lasting_classes(one)))
    }
    region = (is_in_frame(line[-1]), line[-1].closest("head") is not None)
    return _Context(weighed(before) | weighed(after), names, region)


def _overlap(ours: dict[str, float], theirs: dict[str, float]) -> float:
    pairs = [(ours.get(key, 0), theirs.get(key, 0)) for key in {*ours, *theirs}]
    return sum(map(min, pairs)) / (sum(map(max, pairs)) or 1)
