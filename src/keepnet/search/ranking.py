"""Finds the bodies that a query matches, and scores them by BM25."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepnet.search.query import Phrase, Query
from keepnet.search.words import hash_of
from keepnet.store.index.batches import Batch, Index
from keepnet.store.index.postings import ZONES, Bodies, Positions, edges_of

_ZONE_WEIGHTS = np.array([4, 1, 0.1], np.float32)  # of the title, the main content and the rest
_K1, _B = 1.2, 0.75  # BM25's usual constants


class Ranked(NamedTuple):
    """Bodies, the best first."""

    crawl_ids: Positions
    bodies: Bodies
    scores: NDArray[np.float64]


def rank(index: Index, batches: Sequence[Batch], query: Query) -> Ranked:
    phrases = query.phrases
    words = [*{hash_of(word) for phrase in (*phrases, *query.excluded) for word in phrase}]
    having, matches, counts = np.zeros(len(phrases)), [], []
    for batch in batches:
        positions, edges = index.positions(batch, words), edges_of(batch.bodies)
        found = {phrase: _weighted_counts(phrase, positions, edges) for phrase in (*phrases, *query.excluded)}
        is_match = np.ones(len(batch.bodies), bool)
        for choices in query.wanted:
            is_match &= np.any([found[phrase] for phrase in choices], 0)
        for phrase in query.excluded:
            is_match &= found[phrase] == 0
        having += [np.count_nonzero(found[phrase]) for phrase in phrases]
        matches.append(batch.bodies[is_match])
        counts.append(np.array([found[phrase][is_match] for phrase in phrases]).T)
    total = sum(len(batch.bodies) for batch in batches)
    mean_length = sum(int(batch.bodies["lengths"][:, 1].sum()) for batch in batches) / total
    bodies, frequencies = np.concatenate(matches), np.concatenate(counts)
    damping = _K1 * (1 - _B + _B * bodies["lengths"][:, 1:2] / mean_length)
    rarity = np.log(1 + (total - having + 0.5) / (having + 0.5))
    scores = (frequencies * (_K1 + 1) / (frequencies + damping) * rarity).sum(1)
    order = np.lexsort((-bodies["content_id"], bodies["order"], -scores))
    crawl_ids = np.repeat([batch.crawl_id for batch in batches], [*map(len, matches)])
    return Ranked(crawl_ids[order], bodies[order], scores[order])


def _weighted_counts(phrase: Phrase, positions: dict[int, Positions], edges: Positions) -> NDArray[np.float32]:
    """Counts a phrase in each body of a batch, by the weights of its zones."""
    starts, *others = sorted((positions[hash_of(word)] - offset for offset, word in enumerate(phrase)), key=len)
    for other in others:
        if len(starts):
            starts = starts[other[np.searchsorted(other, starts, "right") - 1] == starts]
    counts = np.diff(np.searchsorted(starts, edges)).reshape(-1, ZONES)
    return np.asarray((counts * _ZONE_WEIGHTS).sum(1), np.float32)
