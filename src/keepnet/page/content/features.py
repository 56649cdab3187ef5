"""What the model is told of a page's blocks and boxes. A change here needs new weights: scripts/fit_content.py."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from keepnet.page.content.blocks import Blocks

Array = Any  # NumPy's, or PyTorch's while the weights are fitted

_NAME_WORDS = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_HIDDEN = "[hidden], [aria-hidden=true], [style*='display:none'], [style*='display: none']"
_FIRST_WORDS, _LONGEST_NAMES = 12, 200
_MARKS = (".!?。！？", ",;、，", "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", " ", "$€£¥", "|»›>©·•", "(){}=_")
_MARK_OF = np.zeros(0x10000, np.intp)
for _number, _marks in enumerate(_MARKS, 1):
    _MARK_OF[[ord(mark) for mark in _marks]] = _number
# A character of Chinese or Japanese says as much as three letters.
_WIDE = len(_MARKS) + 1
_MARK_OF[0x3040:0xA000] = _WIDE


class Features(NamedTuple):
    """Boxes that hold the very same blocks count as one here, and those with none are left out."""

    blocks: Array  # a row of numbers for each
    boxes: Array
    sizes: Array  # of blocks
    starts: Array  # of boxes, in blocks
    ends: Array
    owners: Array  # for each block, the innermost box
    parents: Array
    opened: Array  # for each block, how many boxes have begun, and how many have ended
    closed: Array
    closing_order: Array


class Words(NamedTuple):
    """Lists of words, laid end to end."""

    words: list[str]
    edges: list[int]


def features_of(page: Blocks, summary: str) -> tuple[Features, Words, Words]:
    """Gives the numbers, the boxes' names and the blocks' first words. `summary` is the title and the description."""
    every_start, every_end = np.array(page.starts), np.array(page.ends)
    every_parent = np.array(page.parents)
    has_text = every_start < every_end
    is_new = has_text & ((every_start != every_start[every_parent]) | (every_end != every_end[every_parent]))
    is_new[0] = True
    number = np.cumsum(is_new) - 1  # no new box comes between a box and the one that it is merged with
    starts, ends = every_start[is_new], every_end[is_new]
    parents = np.zeros(len(starts), np.intp)
    merged = np.flatnonzero(has_text)
    parents[1:] = number[every_parent[is_new][1:]]
    names, is_first = Words([], []), is_new.tolist()
    hidden = set(page.boxes[0].select(_HIDDEN))
    for box in merged.tolist():
        if is_first[box]:
            names.edges.append(len(names.words))
        attr = (element := page.boxes[box]).attr
        names.words.extend(_names(element.tag, attr("class"), attr("id"), attr("role") or attr("itemprop")))
        if element in hidden:
            names.words.append("[hidden]")
    names.edges.append(len(names.words))
    owners = number[[block.box for block in page.blocks]]
    blocks, amounts, words = _block_features(page, summary)
    tags = [page.boxes[block.box].tag for block in page.blocks]
    boxes = _box_features(amounts, np.array(tags), np.array(page.images), starts, ends, parents)
    positions = np.arange(len(tags))
    closing_order = np.argsort(ends, kind="stable")
    opened, closed = (np.searchsorted(edges, positions, "right") for edges in (starts, ends[closing_order]))
    sizes = amounts[:, 0].astype(np.float32)
    return Features(blocks, boxes, sizes, starts, ends, owners, parents, opened, closed, closing_order), names, words


@lru_cache(maxsize=4096)
def _names(tag: str, classes: str | None, name: str | None, role: str | None) -> tuple[str, ...]:
    words = " ".join(_NAME_WORDS.findall(f"{name or ''} {classes or ''}"[:_LONGEST_NAMES])).lower().split()
    return (f"<{tag}>", *[f"[{role}]"] * bool(role), *dict.fromkeys(words))


def _block_features(page: Blocks, summary: str) -> tuple[Array, Array, Words]:
    """Gives the blocks' rows, the amounts that boxes add up, and the blocks' first words."""
    texts, _, _, *linked_and_on_controls = zip(*page.blocks, strict=True)
    count, lengths = len(texts), np.array([*map(len, texts)])
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    kinds = _MARK_OF[np.minimum(codes, 0xFFFF)]
    rows = np.repeat(np.arange(count) * (_WIDE + 1), lengths)
    marks = np.bincount(rows + kinds, minlength=count * (_WIDE + 1)).reshape(count, -1)
    size = lengths + 2.0 * marks[:, _WIDE]
    linked, on_controls = np.minimum(np.array(linked_and_on_controls) / lengths, 1)
    topic = {word for word in summary.lower().split() if len(word) > 3}
    words, on_topic, seen, copies, is_repeat = Words([], [0]), [], set(), Counter(texts), []
    for text in texts:
        own = text[:200].lower().split()
        words.words.extend(own[:_FIRST_WORDS])
        words.edges.append(len(words.words))
        on_topic.append(len(topic.intersection(own)))
        is_repeat.append(text in seen)
        seen.add(text)
    repeats, topical = np.array(is_repeat), np.array(on_topic)
    prose = size * (1 - linked) * (size > 60) * ~repeats
    ends_sentence = kinds[np.cumsum(lengths) - 1] == 1
    columns = [
        np.log1p(size) / 3,
        np.minimum(size / 300, 2),
        linked,
        on_controls,
        ends_sentence,
        repeats,
        np.log([copies[text] for text in texts]) / 2,
        np.log1p(topical),
        topical / (len(topic) + 1),
        [text in summary for text in texts],
        [text.endswith(("...", "…", "…]")) for text in texts],
        np.arange(count) / count,
        np.cumsum(prose) / (prose.sum() + 1),
        *(np.log1p(marks[:, 1:_WIDE]) / 2).T,
        *(marks[:, 3:6].T / lengths),
    ]
    amounts = [size, prose, size * linked, size * repeats, size * ends_sentence, topical, marks[:, 6] > 0, linked > 0.8]
    return np.array(columns, np.float32).T, np.array(amounts).T, words


def _box_features(amounts: Array, tags: Array, images: Array, starts: Array, ends: Array, parents: Array) -> Array:
    is_h1, is_heading = tags == "h1", (tags == "h2") | (tags == "h3") | (tags == "h4")
    amounts = np.column_stack([amounts, amounts[:, 0] * (tags == "p"), is_h1, is_heading, tags == "pre"])
    before = np.vstack([np.zeros(amounts.shape[1]), np.cumsum(amounts, 0)])
    size, prose, linked, repeated, sentences, topical, prices, links, paragraphs, h1s, headings, code = (
        before[ends] - before[starts]
    ).T
    count, pictures = ends - starts, np.searchsorted(images, ends) - np.searchsorted(images, starts)
    children = np.bincount(parents[1:], minlength=len(starts))
    # Siblings with as many blocks are cards, posts or the entries of a menu.
    _, shape, alike = np.unique(parents * 64 + np.minimum(count, 63), return_inverse=True, return_counts=True)
    first_h1 = np.argmax(is_h1) if is_h1.any() else 0
    columns = [
        np.log1p(size) / 4,
        np.log1p(prose) / 4,
        np.log(count) / 2,
        np.log1p(size / count) / 3,
        *(part / size for part in (prose, linked, repeated, sentences, paragraphs)),
        *(part / count for part in (links, prices, headings)),
        *(part / (part[0] + 1) for part in (size, prose, topical, paragraphs)),
        size / size[parents],
        prose / (prose[parents] + 1),
        np.minimum(topical / size * 30, 2),
        np.minimum(pictures / count, 2),
        h1s > 0,
        code > 0,
        np.log1p(children) / 2,
        np.log(alike[shape]) / 2,
        before[starts, 1] / (prose[0] + 1),
        1 - before[ends, 1] / (prose[0] + 1),
        ends <= first_h1,
        np.log1p(np.abs(before[starts, 0] - before[first_h1, 0])) / 5,
        starts == starts[parents],
        ends == ends[parents],
    ]
    return np.array(columns, np.float32).T
