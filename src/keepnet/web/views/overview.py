"""A crawl at a glance, as the dashboard and the lists show it."""

from datetime import datetime
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.run.schedule import next_due
from keepnet.model import StopReason
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun, last_run
from keepnet.store.rows.tallies import Progress, tally_of
from keepnet.store.storage import Storage
from keepnet.web.supervisor import the_supervisor


class Overview(NamedTuple):
    crawl: SavedCrawl
    run: SavedRun | None
    state: str  # new, starting, running, stopped, failed or finished
    progress: Progress | None
    started_at: datetime | None
    next_due: datetime | None

    @property
    def is_active(self) -> bool:
        return self.state in ("starting", "running")

    @property
    def total(self) -> int:
        return self.progress.done + self.progress.queued if self.progress else 0


def overview_of(storage: Storage, crawl: SavedCrawl) -> Overview:
    # Asked first: a child that ends after this has by then written all that is read below.
    is_busy = the_supervisor().is_busy(("crawl", crawl.id))
    run = last_run(storage.db, crawl.id)
    if run is not None and run.finished_at is None and (is_busy or storage.is_running(crawl.id)):
        state = "running"
    elif is_busy:
        state = "starting" if run is None or clock.now() - (run.finished_at or 0) > 2000 else "running"
    elif crawl.trouble or (run and run.stopped_by == StopReason.START_FAILED):
        state = "failed"
    else:
        state = "new" if run is None else "stopped" if run.finished_at is None else "finished"
    due = next_due(crawl.schedule, crawl.timezone, max(clock.now(), crawl.due_at or 0)) if crawl.schedule else None
    if run is None:
        return Overview(crawl, None, state, None, None, due)
    return Overview(crawl, run, state, tally_of(storage.db, run.id).progress, clock.to_datetime(run.started_at), due)
