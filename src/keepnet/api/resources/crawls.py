"""Saved crawls and checks: their runs, reports and schedules, and saving and stopping them."""

from collections.abc import Container
from datetime import datetime
from typing import NamedTuple

from keepnet import clock
from keepnet.api.stores import Store, storage_of
from keepnet.checking import saved
from keepnet.checking.policy import CheckPolicy
from keepnet.checking.results import CheckResult
from keepnet.crawling.run import schedule
from keepnet.crawling.run.plan import Plan, prepare
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.model import StopReason
from keepnet.settings.check import CheckSettings
from keepnet.settings.crawl import CrawlSettings
from keepnet.store import NO_LIMIT
from keepnet.store.maintenance.pruning import delete_crawls
from keepnet.store.reading.summaries import Run, describe_run
from keepnet.store.rows import crawls, runs, start_lists
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.tallies import Progress, archive_bytes_of, tally_of

_JUST_FINISHED = 2000  # ms in which a job that is still there is taken to be the one that ran the last run


class Overview(NamedTuple):
    """A crawl at a glance."""

    crawl: SavedCrawl
    run: runs.SavedRun | None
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


def list_crawls(store: Store, pattern: str | None = None) -> list[SavedCrawl]:
    """Gives crawls and checks. A pattern that matches none is an error."""
    db = storage_of(store).db
    return crawls.all_crawls(db, None) if pattern is None else crawls.crawls_matching(db, pattern, None)


def get(store: Store, crawl_id: int) -> SavedCrawl:
    return crawls.crawl_with_id(storage_of(store).db, crawl_id)


def find(store: Store, name: str, kind: str) -> SavedCrawl | None:
    return crawls.find_crawl(storage_of(store).db, name, kind)


def start_urls(store: Store, crawl: SavedCrawl) -> list[str]:
    return start_lists.start_urls(storage_of(store).db, crawl.starts)


def archive_bytes(store: Store, crawl: SavedCrawl) -> int:
    return archive_bytes_of(storage_of(store).db, crawl.id)


def is_running(store: Store, crawl: SavedCrawl) -> bool:
    return storage_of(store).is_running(crawl.id)


def described_runs(store: Store, crawl: SavedCrawl, newest: int = NO_LIMIT) -> list[Run]:
    """Gives a crawl's runs with their counts, the newest last."""
    storage = storage_of(store)
    return [describe_run(storage, crawl, run) for run in reversed(runs.runs_of(storage.db, crawl.id, newest))]


def recent_runs(store: Store, crawl: SavedCrawl, limit: int) -> list[tuple[runs.SavedRun, datetime, Progress]]:
    """Gives runs with their start and their progress, the newest first."""
    db = storage_of(store).db
    found = runs.runs_of(db, crawl.id, limit)
    return [(run, clock.to_datetime(run.started_at), tally_of(db, run.id).progress) for run in found]


def last_finished_run(store: Store, crawl: SavedCrawl) -> Run | None:
    storage = storage_of(store)
    finished = (run for run in runs.runs_of(storage.db, crawl.id, 2) if run.finished_at)  # only one can be unfinished
    return next((describe_run(storage, crawl, run) for run in finished), None)


def overview(store: Store, crawl: SavedCrawl, *, has_job: bool) -> Overview:
    """Sums a crawl up.

    `has_job` is whether the caller has a process at work on it, which may not have begun its run yet.
    """
    storage = storage_of(store)
    run = runs.last_run(storage.db, crawl.id)
    if run is not None and run.finished_at is None and (has_job or storage.is_running(crawl.id)):
        state = "running"
    elif has_job:
        state = "starting" if run is None or clock.now() - (run.finished_at or 0) > _JUST_FINISHED else "running"
    elif crawl.trouble or (run and run.stopped_by is StopReason.START_FAILED):
        state = "failed"
    else:
        state = "new" if run is None else "stopped" if run.finished_at is None else "finished"
    after = max(clock.now(), crawl.due_at or 0)
    due = schedule.next_due(crawl.schedule, crawl.timezone, after) if crawl.schedule else None
    if run is None:
        return Overview(crawl, None, state, None, None, due)
    return Overview(crawl, run, state, tally_of(storage.db, run.id).progress, clock.to_datetime(run.started_at), due)


def report_head(store: Store, check: SavedCrawl) -> CheckResult | None:
    return saved.report_head(storage_of(store).db, check.id)


def reported_links(
    store: Store, check: SavedCrawl, verdict: str | None, after: int, limit: int
) -> list[tuple[int, saved.SavedLink]]:
    return saved.reported_links(storage_of(store).db, check.id, verdict, after, limit)


def checked_plan(store: Store, name: str, urls: list[str], settings: CrawlSettings | CheckSettings) -> Plan:
    """Raises for what would keep a run from starting. What workers must have is theirs to look up."""
    if isinstance(settings, CrawlSettings):
        plan = Plan(crawls.CRAWL, name, urls, CrawlPolicy(settings, urls))
    else:
        plan = Plan(crawls.CHECK, name, urls, CheckPolicy(settings, urls))
    if plan.kind != crawls.CRAWL or storage_of(store).broker is None:
        prepare(plan)
    return plan


def save(store: Store, plan: Plan, cron: str | None, timezone: str | None) -> SavedCrawl:
    db = storage_of(store).db
    with db.transaction():
        crawl = crawls.save_crawl(db, plan.kind, plan.name, plan.starts, plan.crawl_settings)
        crawls.set_schedule(db, crawl.id, cron, timezone)
    return crawl


def delete(store: Store, crawl: SavedCrawl) -> None:
    delete_crawls(storage_of(store), [crawl])


def request_stop(store: Store, crawl: SavedCrawl) -> None:
    runs.request_stop(storage_of(store).db, crawl.id)


def note_stopped(store: Store, crawl_id: int) -> None:
    """Saves that a person stopped the crawl, so that it is not resumed unasked."""
    if run := runs.last_run(db := storage_of(store).db, crawl_id):
        runs.note_interruption(db, run.id, StopReason.STOP)


def note_trouble(store: Store, crawl_id: int, message: str) -> None:
    crawls.note_trouble(storage_of(store).db, crawl_id, message)


def unfinished(store: Store) -> dict[int, StopReason | None]:
    """Gives, by crawl ID, what interrupted each run that is unfinished and that no workers have."""
    return {run.crawl_id: run.stopped_by for run in runs.unfinished_runs(storage_of(store).db) if run.queue is None}


def waiting(store: Store, to_resume: Container[int]) -> list[schedule.Waiting]:
    return schedule.waiting_crawls(storage_of(store), clock.now(), to_resume)
