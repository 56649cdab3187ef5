"""Pages in a fixed order, so that a list can be left at any of them and taken up again."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from keepnet.errors import ConflictError
from keepnet.store.db.database import id_list
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl, select_pages
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.storage import Storage

Position = tuple[int, int, int]  # IDs: of the crawl; and then 0 and the URL's in a view, or the run's and the capture's
START: Position = (0, 0, 0)


class Snapshot(NamedTuple):
    """The store as it stood at a moment, which later runs don't change."""

    capture_id: int  # these three are the greatest that there were
    run_id: int
    finished_at: int
    checksum: int  # of those runs


def snapshot_of(storage: Storage, pattern: str | None, earlier: Snapshot | None) -> Snapshot:
    """Takes a snapshot, or makes sure that an earlier one can still be read."""
    db = storage.db
    runs = f"run WHERE crawl_id IN ({id_list(crawl.id for crawl in crawls_matching(db, pattern))})"
    greatest = earlier or db.rows(f"SELECT (SELECT max(id) FROM capture), max(id), max(finished_at) FROM {runs}")[0]
    capture_id, run_id, finished_at = (one or 0 for one in greatest[:3])
    sql = f"""SELECT id, is_withheld, is_accepted, is_pruned, CASE WHEN finished_at <= ? THEN finished_at END
        FROM {runs} AND id <= ? ORDER BY id"""
    checksum = zlib.crc32(ascii(db.rows(sql, [finished_at, run_id])).encode())
    snapshot = Snapshot(capture_id, run_id, finished_at, checksum)
    if earlier not in (None, snapshot):
        raise ConflictError(
            "A run of this list has been retried, quarantined, accepted or pruned meanwhile. "
            "Begin again, without the cursor."
        )
    return snapshot


def pages_from(
    storage: Storage, pattern: str | None, selection: Selection, start: Position
) -> Iterator[tuple[Position, Page]]:
    """Yields the pages at a position and after it. It raises at once for a crawl or a run that the store lacks."""
    select_pages(storage, pattern, selection)
    crawl_id, run_id, own_id = start
    resumed = replace(selection, after_url_id=max(0, own_id - 1), after_capture=(run_id, own_id - 1))
    crawls = sorted(crawls_matching(storage.db, pattern), key=lambda crawl: crawl.id)
    return (
        ((crawl.id, 0, where.url_id) if selection.is_view else (crawl.id, where.run_id, where.capture_id), page)
        for crawl in crawls
        if crawl.id >= crawl_id
        for page in pages_of_crawl(storage, crawl, resumed if crawl.id == crawl_id else selection)
        for where in [stored(page)]
    )
