"""The pages that a search finds, the best first."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime

import msgspec

from keepnet.api.lists.parts import Cursor, Entry, Listing
from keepnet.api.stores import Store, selection_in, storage_of
from keepnet.store.reading.selection import WhichPages

_POLL = 0.2


class Hit(msgspec.Struct):
    url: str
    title: str | None
    snippet: str | None
    score: float
    crawl: str
    fetched_at: datetime


def hits(
    store: Store,
    query: str,
    crawl: str | None,
    which: WhichPages,
    start: Cursor,
    wanted: int,
    index: Callable[[bool], object],
    patience: float,
) -> Listing:
    """Searches what is indexed, after waiting a while for runs that have ended.

    `index` has the index brought up to date in the background, and is told whether anyone waits for that.
    """
    from keepnet.search.results import Search

    search = Search(storage_of(store), query, crawl, selection_in(store, crawl, which), 1)
    deadline, backlog = time.monotonic() + patience, search.index_if_few()
    while backlog.has_ended_runs and time.monotonic() < deadline:
        index(True)
        time.sleep(_POLL)
        backlog = search.index_if_few()
    if backlog.crawls:
        index(False)

    def entries() -> Iterator[Entry]:
        skip = start.skip
        while True:
            found, has_more = search.indexed(skip, wanted + 1)  # one more tells whether the list goes on
            for page, title, snippet, score in found:
                hit = Hit(page.url, title, snippet, score, page.crawl, page.fetched_at)
                yield msgspec.structs.asdict(hit), Cursor(skip=(skip := skip + 1))
            if not has_more:
                return

    lag = f"The newest pages of {', '.join(backlog.crawls)} are still being indexed, so some may be missing."
    return Listing(lambda: Hit.__struct_fields__, entries(), {}, lambda: [lag] * bool(backlog.crawls))
