"""A crawl's batches of the search index. Change them only while the index is held."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from keepnet.errors import BusyError
from keepnet.store.db import schema
from keepnet.store.db.database import Database, id_list, in_batches, overwriting
from keepnet.store.db.sqlite import Sqlite
from keepnet.store.index import postings
from keepnet.store.index.postings import BODY, MOST_SHARDS, Bodies, Entry, Positions
from keepnet.store.storage import Storage

_TOPIC = "search"
_BATCH_WORDS, _BATCH_BODIES = 1_000_000, 20_000  # which bound the memory of indexing
_MOST_SMALL = 16  # batches, before they are merged


class Batch(NamedTuple):
    id: int
    crawl_id: int
    shards: int
    bodies: Bodies

    @property
    def is_small(self) -> bool:
        return bool(self.bodies["lengths"].sum() < _BATCH_WORDS / 4) and len(self.bodies) < _BATCH_BODIES / 4


@contextmanager
def index_held(storage: Storage) -> Iterator[None]:
    """Waits for the sole right to the index, since another process may be building just what this one needs."""
    while (release := storage.locks.take(_TOPIC, 1.0)) is None:
        pass
    try:
        yield
    finally:
        release()


@contextmanager
def index_if_free(storage: Storage) -> Iterator[bool]:
    """Holds the index unless another process does, and says whether."""
    release = storage.locks.take(_TOPIC, 0) if storage.is_writable else None
    try:
        yield release is not None
    finally:
        if release:
            release()


@contextmanager
def temporary_index() -> Iterator["Index"]:
    with closing(Sqlite(None)) as db:
        schema.migrate(db)
        yield Index(db)


class Index:
    def __init__(self, db: Database) -> None:
        self._db = db

    def batches(self, crawl_id: int) -> list[Batch]:
        rows = self._db.rows("SELECT id, shards, bodies FROM search_batch WHERE crawl_id = ? ORDER BY id", [crawl_id])
        return [Batch(row[0], crawl_id, row[1], np.frombuffer(row[2], BODY)) for row in rows]

    def positions(self, batch: Batch, words: Collection[int]) -> dict[int, Positions]:
        numbers = batch.id * MOST_SHARDS + postings.shard_of(np.array([*words], np.uint64), batch.shards)
        sql = f"SELECT number, postings FROM search_shard WHERE number IN ({id_list(numbers)})"
        shards: dict[int, bytes] = dict(self._db.rows(sql))
        if not shards.keys() >= {*numbers.tolist()}:  # only for one who reads without holding the index
            raise BusyError("The search index is being rewritten. Search again in a moment.")
        return {
            word: postings.positions_in(shards[number], word)
            for word, number in zip(words, numbers.tolist(), strict=True)
        }

    def texts(self, content_ids: Collection[tuple[int, int]]) -> dict[tuple[int, int], bytes]:
        """Gives the packed texts that it has, by the IDs of crawl and content."""
        sql = "SELECT crawl_id, content_id, text FROM search_text WHERE crawl_id = ? AND content_id IN"
        return {
            (crawl_id, content_id): text
            for crawl_id in {crawl_id for crawl_id, _ in content_ids}
            for _, content_id, text in self._db.rows_for(
                sql, [one for own, one in content_ids if own == crawl_id], [crawl_id]
            )
        }

    def runs_done(self, crawl_id: int, signature: str) -> dict[str, int]:
        """Gives the newest capture of each run that is indexed whole. What was made another way is dropped."""
        if (runs := self.runs_noted(crawl_id, signature)) is None:
            self.drop(crawl_id)
            self.set_runs_done(crawl_id, signature, {})
        return runs or {}

    def runs_noted(self, crawl_id: int, signature: str) -> dict[str, int] | None:
        row = self._db.row("SELECT signature, runs FROM search_crawl WHERE crawl_id = ?", [crawl_id])
        return dict(json.loads(row[1])) if row and row[0] == signature else None

    def set_runs_done(self, crawl_id: int, signature: str, runs: dict[str, int]) -> None:
        row = (crawl_id, signature, json.dumps(runs))
        self._db.put("search_crawl", "crawl_id, signature, runs", [row], overwriting("crawl_id", "signature, runs"))

    def add(self, crawl_id: int, entries: Iterable[Entry]) -> None:
        """Saves a batch at a time, so that a kill loses little."""
        for group in _grouped(entries):
            self._db.check_room()
            self._replace(crawl_id, [], group)
        small = [batch for batch in self.batches(crawl_id) if batch.is_small]
        while len(small) > _MOST_SMALL:
            merged, small = small[:_MOST_SMALL], small[_MOST_SMALL:]
            self._replace(crawl_id, merged, [entry for batch in merged for entry in self._entries(batch)])

    def drop(self, crawl_id: int) -> None:
        self._db.execute("DELETE FROM search_crawl WHERE crawl_id = ?", [crawl_id])
        for batch in self.batches(crawl_id):
            self._replace(crawl_id, [batch], [])
        self.forget_texts(crawl_id)

    def forget_texts(self, crawl_id: int) -> None:
        """Deletes the texts of the bodies that no batch has."""
        kept = {one for batch in self.batches(crawl_id) for one in batch.bodies["content_id"].tolist()}
        known = self._db.column("SELECT content_id FROM search_text WHERE crawl_id = ?", [crawl_id])
        for some in in_batches(one for one in known if one not in kept):
            self._db.execute(
                f"DELETE FROM search_text WHERE crawl_id = ? AND content_id IN ({id_list(some)})", [crawl_id]
            )

    def remove(self, batch: Batch, pairs: Collection[tuple[int, int]]) -> None:
        """Rewrites a batch without the bodies that have these IDs of URL and content."""
        self._replace(batch.crawl_id, [batch], [entry for entry in self._entries(batch) if entry[:2] not in pairs])

    def _entries(self, batch: Batch) -> Iterator[Entry]:
        shards = self._db.column("SELECT postings FROM search_shard WHERE number BETWEEN ? AND ?", _span(batch))
        return postings.entries_in(batch.bodies, shards)

    def _replace(self, crawl_id: int, old: Sequence[Batch], entries: Sequence[Entry]) -> None:
        db = self._db
        bodies, shards = postings.pack(entries) if entries else (b"", [])
        with db.transaction(_TOPIC):
            for batch in old:
                db.execute("DELETE FROM search_shard WHERE number BETWEEN ? AND ?", _span(batch))
                db.execute("DELETE FROM search_batch WHERE id = ?", [batch.id])
            if entries:
                (new_id,) = db.add("search_batch", "crawl_id, shards, bodies", [(crawl_id, len(shards), bodies)])
                db.put("search_shard", "number, postings", list(enumerate(shards, new_id * MOST_SHARDS)))
                texts = {entry.content_id: (crawl_id, entry.content_id, entry.text) for entry in entries if entry.text}
                key = "crawl_id, content_id"
                db.put("search_text", f"{key}, text", [*texts.values()], overwriting(key, "text"))


def drop_stale(storage: Storage) -> None:
    """Takes out the words of the bodies that were pruned, and of the crawls that were deleted."""
    db, index = storage.db, Index(storage.db)
    with index_held(storage):
        indexed = " UNION ".join(f"SELECT crawl_id FROM search_{table}" for table in ("crawl", "batch", "text"))
        for crawl_id in db.column(indexed):
            if not db.value("SELECT 1 FROM crawl WHERE id = ?", [crawl_id]):
                index.drop(crawl_id)
            for batch in index.batches(crawl_id):
                pairs = {(url_id, content_id) for url_id, content_id, *_ in batch.bodies.tolist()}
                sql = "SELECT DISTINCT url_id, content_id FROM capture WHERE crawl_id = ? AND url_id IN"
                for url_ids in in_batches({url_id for url_id, _ in pairs}):
                    pairs -= {*db.rows_for(sql, url_ids, [crawl_id])}
                if pairs:
                    index.remove(batch, pairs)
            index.forget_texts(crawl_id)


def _span(batch: Batch) -> list[int]:
    return [batch.id * MOST_SHARDS, (batch.id + 1) * MOST_SHARDS - 1]


def _grouped(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    group, size = list[Entry](), 0
    for entry in entries:
        group.append(entry)
        if (size := size + len(entry.words)) >= _BATCH_WORDS or len(group) >= _BATCH_BODIES:
            yield group
            group, size = [], 0
    if group:
        yield group
