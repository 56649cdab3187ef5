"""A small neural network that says how likely each block is to be main content.

The weights were fitted by scripts/fit_content.py to the Web Content Extraction Benchmark (WCXB), which is
copyright 2026 Murrough Foley and licensed under CC BY 4.0.
"""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from keepnet.page.content.blocks import Blocks
from keepnet.page.content.features import Array, Features, Words, features_of


class Tokens(NamedTuple):
    """Words as rows of an embedding, laid end to end."""

    rows: Array
    edges: Array


class Model(NamedTuple):
    names: dict[str, int]
    words: dict[str, int]
    weights: dict[str, Array]


def chances(page: Blocks, summary: str) -> Array:
    model = _model()
    features, names, words = features_of(page, summary)
    scores = logits(np, model.weights, features, tokens_of(names, model.names), tokens_of(words, model.words))
    return (np.tanh(scores / 2) + 1) / 2


def tokens_of(words: Words, vocabulary: Mapping[str, int]) -> Tokens:
    rows = np.fromiter(map(vocabulary.get, words.words, repeat(-1)), np.intp, len(words.words))
    is_known = rows >= 0
    return Tokens(rows[is_known], np.concatenate([[0], np.cumsum(is_known)])[words.edges])


def logits(
    xp: Any,
    weights: Mapping[str, Array],
    page: Features,
    names: Tokens,
    words: Tokens,
    noise: Callable[[Array], Array] = lambda values: values,
) -> Array:
    """Runs the network with NumPy or PyTorch.

    Each block learns of the boxes around it, each box then of the blocks within it, and each block of those boxes
    again and of its neighbours. Every such sum is a difference of running totals, so the time is linear.
    """

    def layer(name: str, *inputs: Array) -> Array:
        return noise((xp.concatenate(inputs, 1) @ weights[name] + weights[f"{name}_bias"]).clip(0))

    def totals(values: Array) -> Array:
        return xp.concatenate([xp.zeros((1, values.shape[1]), dtype=xp.float32), values]).cumsum(0)

    def embedded(name: str, tokens: Tokens) -> Array:
        ends, counts = totals(weights[name][tokens.rows])[tokens.edges], tokens.edges[1:] - tokens.edges[:-1]
        return noise((ends[1:] - ends[:-1]) / xp.asarray(counts[:, None] + 1, dtype=xp.float32) ** 0.5)

    def from_above(boxes: Array) -> Array:
        return (totals(boxes)[page.opened] - totals(boxes[page.closing_order])[page.closed]) / 4

    def shifted(values: Array) -> tuple[Array, Array]:
        edge = xp.zeros_like(values[:1])
        return xp.concatenate([edge, values[:-1]]), xp.concatenate([values[1:], edge])

    boxes = layer("boxes", page.boxes, embedded("names", names))
    around = from_above(layer("down", boxes))
    blocks = layer("blocks", page.blocks, embedded("words", words), boxes[page.owners], around)
    share = page.sizes[:, None] ** 0.5
    summaries = layer("up", blocks)
    sums, shares = totals(summaries * share), totals(share)
    within = (sums[page.ends] - sums[page.starts]) / (shares[page.ends] - shares[page.starts] + 1)
    whole = within[page.parents * 0]
    around = from_above(layer("down_again", boxes, within, within[page.parents], summaries[page.starts], whole))
    last = layer("last", blocks, around, *shifted(summaries), whole[page.owners])
    return (last @ weights["out"] + weights["out_bias"])[:, 0]


@cache
def _model() -> Model:
    with files("keepnet.page.content").joinpath("weights.npz").open("rb") as file, np.load(file) as saved:
        arrays = dict(saved)
    names, words = (
        {word: row for row, word in enumerate(arrays.pop(key).tolist())} for key in ("name_list", "word_list")
    )
    return Model(names, words, {name: array.astype(np.float32) for name, array in arrays.items()})
