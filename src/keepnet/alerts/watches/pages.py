"""Pages that came, went, or changed in their main content."""

from collections.abc import Iterator

from msgspec.structs import replace

from keepnet.alerts.messages import Event, Values, trouble
from keepnet.alerts.watches.base import Baseline, Findings, Tick
from keepnet.history.changes import Comparison, PagePair, changed_pages
from keepnet.history.item_changes import ADDED
from keepnet.store.reading.pages import Page
from keepnet.store.reading.view import END_OF_TIME, View, count_pages
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun
from keepnet.store.storage import Storage

_SMALL, _RUNS_DOUBTED = 10, 2
PAGE_COLUMNS = (("title", "text"), ("lines", "text[]"), ("text", "text"))


class PageWatch:
    def __init__(self, storage: Storage, crawl: SavedCrawl, tick: Tick, *, needs_text: bool) -> None:
        self._storage, self._crawl, self._tick, self._needs_text = storage, crawl, tick, needs_text

    def start(self, run: SavedRun, now: Baseline) -> Baseline:
        return now

    def compare(self, before: Baseline, run: SavedRun, now: Baseline) -> Findings:
        views, comparison = [one.view(self._tick) for one in (before, now)], Comparison(views=["main_text"])
        changes = changed_pages(self._storage, self._crawl, views[0], views[1], comparison)
        # A site of under ten pages is never quarantined for what it loses.
        had, has = (
            count_pages(self._storage.db, View(self._crawl.id, END_OF_TIME, one.run_id, one.capture_id))
            for one in (before, now)
        )
        if 1 < (removed := had - has) < _SMALL and removed > has and len(before.empty) < _RUNS_DOUBTED:
            said = (
                f"{removed} pages, which is most of them, were no longer reached. If that lasts, they count as removed."
            )
            return Findings(replace(before, empty=[*before.empty, str(run.number)]), troubles=[trouble(said)])
        return Findings(now, self._events(changes), columns=PAGE_COLUMNS, hidden=frozenset({"text"}))

    def _events(self, changes: Iterator[PagePair]) -> Iterator[Event]:
        for change, page, earlier, lines in changes:
            diff = [line for line in lines() if not line.startswith(("-Title: ", "+Title: "))]
            old = None if change == ADDED else self._values(earlier or page, diff, "-")
            new = self._values(page, diff, "+") if earlier or change == ADDED else None
            yield Event(change, page.url, page.url, old, new)

    def _values(self, page: Page, diff: list[str], mark: str) -> Values:
        lines = [line[1:] for line in diff if line.startswith(mark)]
        return {"title": page.title, "lines": lines, "text": page.main_text if self._needs_text else None}
