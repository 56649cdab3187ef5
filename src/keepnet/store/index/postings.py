"""The index's format.

A batch lays its bodies' words end to end, each as a 64-bit hash. A shard has some of the batch's distinct hashes, and
every position of each. Counts, phrases and ranks all follow from positions.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepnet.page.http.decoding import zstd

Hashes = NDArray[np.uint64]
Positions = NDArray[np.int64]
Bodies = NDArray[Any]  # of BODY

ZONES = 3  # a body's title, main content and other text, each followed by one GAP so that no phrase spans two
GAP = 0
BODY = np.dtype(
    [("url_id", "<i8"), ("content_id", "<i8"), ("order", "<u4"), ("state", "u1"), ("lengths", "<u4", ZONES)]
)
MOST_SHARDS = 256
_WORDS_IN_A_SHARD = 8192


class State(IntEnum):
    WHOLE = 0
    CUT = 1
    UNREADABLE = 2
    LOST = 3  # it is read again if a later run catches it


class Entry(NamedTuple):
    """One body at one URL."""

    url_id: int
    content_id: int
    order: int  # a digest of the URL, which breaks ties alike in any store
    state: int
    lengths: Sequence[int]
    words: Hashes
    text: bytes = b""  # for snippets, from `pack_text`. It is saved once, and is not read back with the rest


def pack_text(zones: Sequence[str]) -> bytes:
    return zstd.compress("\n".join(" ".join(zone.split()) for zone in zones).encode("utf-8", "replace"))


def unpack_text(packed: bytes) -> list[str]:
    return zstd.decompress(packed).decode().split("\n")


def edges_of(bodies: Bodies) -> Positions:
    """Gives where each zone of each body begins, and where the last ends."""
    return np.concatenate([[0], np.cumsum(bodies["lengths"].ravel(), dtype=np.int64)])


def pack(entries: Sequence[Entry]) -> tuple[bytes, list[bytes]]:
    """Gives a batch's table of bodies, and its shards."""
    words = np.concatenate([entry.words for entry in entries])
    positions = np.argsort(words, kind="stable")
    hashes, firsts, counts = np.unique(words[positions], return_index=True, return_counts=True)
    steps = np.diff(positions, prepend=0)
    steps[firsts] = positions[firsts]
    count = min(MOST_SHARDS, len(words) // _WORDS_IN_A_SHARD + 1)
    cuts = np.searchsorted(shard_of(hashes, count), np.arange(count + 1))
    starts = np.append(firsts, len(words))[cuts]
    shards = [
        _pack_shard(
            hashes[cuts[at] : cuts[at + 1]], counts[cuts[at] : cuts[at + 1]], steps[starts[at] : starts[at + 1]]
        )
        for at in range(count)
    ]
    return np.array([entry[:5] for entry in entries], BODY).tobytes(), shards


def shard_of(hashes: Hashes, count: int) -> Positions:
    return (hashes >> np.uint64(32)).astype(np.int64) * count >> 32


def positions_in(shard: bytes, word: int) -> Positions:
    hashes = _hashes_in(shard)
    if (at := int(np.searchsorted(hashes, np.uint64(word)))) == len(hashes) or int(hashes[at]) != word:
        return np.zeros(0, np.int64)
    _, counts, steps = _unpack_shard(shard)
    start = int(counts[:at].sum())
    return np.cumsum(steps[start : start + int(counts[at])], dtype=np.int64)


def entries_in(bodies: Bodies, shards: Iterable[bytes]) -> Iterator[Entry]:
    """Undoes `pack`, so that batches can be merged or thinned without the archive."""
    edges = edges_of(bodies)[::ZONES]
    words = np.zeros(edges[-1], np.uint64)
    for shard in shards:
        hashes, counts, steps = _unpack_shard(shard)
        totals = np.concatenate([[0], np.cumsum(steps, dtype=np.int64)])
        words[totals[1:] - np.repeat(totals[np.cumsum(counts) - counts], counts)] = np.repeat(hashes, counts)
    for body, start, end in zip(bodies.tolist(), edges, edges[1:], strict=False):
        yield Entry(body[0], body[1], body[2], body[3], body[4], words[start:end])


def _pack_shard(hashes: Hashes, counts: Positions, steps: Positions) -> bytes:
    # The numbers' first bytes come before all their second ones, and so on, which compresses far better.
    numbers = np.concatenate([counts, steps]).astype("<u4").view(np.uint8).reshape(-1, 4).T.tobytes()
    return len(hashes).to_bytes(4) + hashes.astype("<u8").tobytes() + zstd.compress(numbers)


def _hashes_in(shard: bytes) -> Hashes:
    return np.frombuffer(shard, "<u8", int.from_bytes(shard[:4]), 4)


def _unpack_shard(shard: bytes) -> tuple[Hashes, Positions, NDArray[np.uint32]]:
    size = len(hashes := _hashes_in(shard))
    planes = np.frombuffer(zstd.decompress(shard[4 + 8 * size :]), np.uint8).reshape(4, -1)
    numbers = np.stack(list(planes), 1).view("<u4")[:, 0]
    return hashes, numbers[:size].astype(np.int64), numbers[size:]
