"""Pages in a fixed order, so that a list can be left at any of them and taken up again."""

from collections.abc import Iterator
from dataclasses import replace

from keepnet.errors import ConflictError
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl, select_pages
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.rows.runs import runs_with_captures
from keepnet.store.storage import Storage

Position = tuple[int, int, int]  # IDs: of the crawl; and then 0 and the URL's in a view, or the run's and the capture's
START: Position = (0, 0, 0)


def pinned(storage: Storage, selection: Selection) -> Selection:
    """Gives a view that later commits don't change."""
    return replace(selection, through_capture_id=storage.db.value("SELECT max(id) FROM capture") or 0)


def pages_from(
    storage: Storage, pattern: str | None, selection: Selection, start: Position
) -> Iterator[tuple[Position, Page]]:
    """Yields the pages at a position and after it. It raises at once for a crawl or a run that the store lacks."""
    select_pages(storage, pattern, selection)
    crawl_id, run_id, own_id = start
    if run_id and run_id not in [run.id for run in runs_with_captures(storage.db, crawl_id)]:
        raise ConflictError("A run of this list has been removed meanwhile. Begin again, without the cursor.")
    resumed = replace(selection, after_url_id=max(0, own_id - 1), after_capture=(run_id, own_id - 1))
    crawls = sorted(crawls_matching(storage.db, pattern), key=lambda crawl: crawl.id)
    return (
        ((crawl.id, 0, where.url_id) if selection.is_view else (crawl.id, where.run_id, where.capture_id), page)
        for crawl in crawls
        if crawl.id >= crawl_id
        for page in pages_of_crawl(storage, crawl, resumed if crawl.id == crawl_id else selection)
        for where in [stored(page)]
    )
