"""Chooses the pages from which a site's template is learnt.

They are those of the run that first caught the page's body, so that its main content is the same in every later run.
Within that run they are the host's pages that were found at about the same time, picked by a digest of the URL, so
that each run picks much the same ones.
"""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from keepnet.model import PAGE_KINDS, Kind, Standing
from keepnet.store.archive.reader import Location
from keepnet.store.archive.segments import path_of
from keepnet.store.db.database import Database
from keepnet.store.reading.bodies import Body
from keepnet.store.storage import Storage
from keepnet.urls.keys import without_fragment
from keepnet.urls.normal import authority_of

_SAMPLE, _SPAN = 24, 2048  # pages; URL IDs that share a sample
_LARGEST = 2 * 1024**2
_KEPT_SPANS, _KEPT_SECONDS = 64, 60  # a compaction moves records, and a run that is under way adds some
_FIRST_RUN = """SELECT min(run_id) FROM capture WHERE crawl_id = (SELECT crawl_id FROM run WHERE id = ?)
    AND url_id = ? AND content_id = ?"""
_NEIGHBOURS = f"""SELECT url.text, content.kind, content.encoding, content.size, s.place, s.name, r.start, r.length,
    url.digest
    FROM capture c JOIN url ON url.id = c.url_id JOIN content ON content.id = c.content_id
    JOIN record r ON r.id = coalesce(c.rendered_id, c.body_id) JOIN segment s ON s.id = r.segment_id
    WHERE c.crawl_id = (SELECT crawl_id FROM run WHERE id = :run) AND c.url_id BETWEEN :low AND :high
    AND c.run_id + 0 = :run AND c.standing = '{Standing.ANSWER}' AND c.status BETWEEN 200 AND 299
    AND content.kind IN ('{"', '".join(PAGE_KINDS)}') AND content.size <= {_LARGEST} AND NOT r.is_lost"""


class Samples:
    """Pages hold this, so it works after their store is closed, on another thread and in another process."""

    def __init__(self, place: str, storage: Storage | None = None) -> None:
        self._place, self._thread = place, threading.get_ident()
        self._storage = weakref.ref(storage) if storage else lambda: None
        self._spans: dict[tuple[int, int], dict[str, tuple[Body, ...]]] = {}
        self._kept_until = 0.0

    @classmethod
    def of(cls, storage: Storage) -> "Samples":
        return _of_storages.get(storage) or _of_storages.setdefault(storage, cls(storage.place, storage))

    def for_page(self, run_id: int, url_id: int, content_id: int, url: str) -> tuple[Body, ...]:
        if len(self._spans) > _KEPT_SPANS or time.monotonic() > self._kept_until:
            self._spans, self._kept_until = {}, time.monotonic() + _KEPT_SECONDS
        with self._database() as db:
            key = (db.value(_FIRST_RUN, [run_id, url_id, content_id]) or run_id, url_id // _SPAN)
            if (hosts := self._spans.get(key)) is None:
                hosts = self._spans[key] = self._by_host(db, *key)
        return hosts.get(authority_of(url), ())

    def __reduce__(self) -> tuple[Any, ...]:
        return Samples, (self._place,)

    def _by_host(self, db: Database, run_id: int, span: int) -> dict[str, tuple[Body, ...]]:
        rows = db.rows(_NEIGHBOURS, {"run": run_id, "low": (span - 1) * _SPAN, "high": (span + 2) * _SPAN})
        hosts: dict[str, list[Body]] = {}
        for url, kind, encoding, size, place, segment, start, length, _ in sorted(rows, key=lambda row: row[-1]):
            if len(bodies := hosts.setdefault(authority_of(url), [])) < _SAMPLE:
                location = Location(path_of(self._place, place, segment), start, length)
                bodies.append(Body(without_fragment(url), Kind(kind), encoding, size, location))
        return {host: tuple(bodies) for host, bodies in hosts.items() if len(bodies) > 2}

    @contextmanager
    def _database(self) -> Iterator[Database]:
        storage = self._storage()
        if storage and not storage.is_closed and threading.get_ident() == self._thread:
            yield storage.db
        else:
            with Storage(self._place) as opened:
                yield opened.db


_of_storages = weakref.WeakKeyDictionary[Storage, Samples]()
