"""Keeps jobs that move, remove or judge records out of one another's way."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from keepnet.errors import StoreError
from keepnet.store.archive.segments import recover
from keepnet.store.reserve import release_reserve
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.tallies import recount_archive_bytes
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")

TOPIC = "housekeeping"


class MaintenanceReport(Struct):
    """What `delete`, `prune` or `compact` did."""

    runs_removed: int = 0
    captures_removed: int = 0
    segments_removed: int = 0
    segments_written: int = 0
    bytes_freed: int = 0
    bytes_written: int = 0


@contextmanager
def records_held(storage: Storage) -> Iterator[None]:
    """Waits until no other job is moving or checking records, and keeps it so."""
    if not storage.is_writable:
        yield
        return
    if (release := storage.locks.take("records", 1.0)) is None:
        log.warning("Waiting for a verify, copy, prune, compact, delete or repair of %s to end.", storage.db.name)
    while release is None:
        release = storage.locks.take("records", 1.0)
    try:
        yield
    finally:
        release()


@contextmanager
def maintaining(storage: Storage, crawls: list[SavedCrawl]) -> Iterator[MaintenanceReport]:
    if storage.folder:
        release_reserve(storage.folder)
    if (release := storage.locks.take(TOPIC, 1.0)) is None:
        raise StoreError("Another prune, compact, delete or repair is at work on this store. Wait for it to end.")
    with ExitStack() as stack:
        stack.callback(release)
        stack.callback(storage.keep_reserve)
        stack.enter_context(records_held(storage))
        for crawl in crawls:
            stack.enter_context(storage.holding(crawl.id, crawl.name))
        recover(storage)
        report, size = MaintenanceReport(), "SELECT coalesce(sum(length), 0) FROM segment"
        before = storage.db.value(size)
        yield report
        recount_archive_bytes(storage.db)
        report.bytes_freed = max(0, before - storage.db.value(size))
