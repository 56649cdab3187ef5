"""Saved crawls and checks: their runs, reports and schedules, and saving and stopping them."""

from collections.abc import Container, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from keepnet import clock
from keepnet.api import upkeep
from keepnet.api.stores import Store, storage_of
from keepnet.checking import saved
from keepnet.checking.policy import CheckPolicy
from keepnet.crawling.run import schedule
from keepnet.crawling.run.explanations import why_nothing_started
from keepnet.crawling.run.plan import Plan, prepare
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.errors import ConflictError, NotFoundError, blaming, did_you_mean
from keepnet.model import FAILURES, StopReason
from keepnet.settings.check import CheckSettings
from keepnet.settings.crawl import CrawlSettings
from keepnet.store import NO_LIMIT
from keepnet.store.maintenance.pruning import delete_crawls
from keepnet.store.reading.summaries import Run, describe_run
from keepnet.store.rows import crawls, runs, start_lists
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.tallies import Progress, archive_bytes_of, tally_of
from keepnet.store.rows.visits import Visits

_JUST_FINISHED = 2000  # ms in which a job that is still there is taken to be the one that ran the last run


class Overview(NamedTuple):
    """A crawl at a glance."""

    crawl: SavedCrawl
    run: runs.SavedRun | None
    state: str  # new, starting, running, stopped, failed or finished
    progress: Progress | None
    started_at: datetime | None
    next_due: datetime | None
    finished: runs.SavedRun | None  # the newest run that has ended
    report: saved.SavedHead | None
    failure: str | None  # why its state is failed

    @property
    def broken_links(self) -> int:
        return self.report.summary.get("broken", 0) if self.report else 0

    @property
    def is_quarantined(self) -> bool:
        return bool(self.finished and self.finished.quarantine)

    @property
    def needs_attention(self) -> bool:
        return self.state == "failed" or self.is_quarantined or self.broken_links > 0

    @property
    def runs_on_old_settings(self) -> bool:
        """Says whether the crawl was edited after the run that is going on had started."""
        run, crawl = self.run, self.crawl
        return bool(
            run and self.state == "running" and (run.crawl_settings, run.starts) != (crawl.settings, crawl.starts)
        )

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


def named(store: Store, name: str, kind: str) -> SavedCrawl:
    if (crawl := find(store, name, kind)) is None:
        names = [one.name for one in crawls.all_crawls(storage_of(store).db, kind)]
        raise NotFoundError(f"The store has no {kind} named {name}.{did_you_mean(name, names)}")
    return crawl


def only_crawl(store: Store) -> SavedCrawl:
    first, *others = every = crawls.crawls_matching(storage_of(store).db, None)
    if others:
        raise NotFoundError(f"Name one of the crawls: {', '.join(one.name for one in every[:50])}.")
    return first


def settings_type(kind: str) -> type[CrawlSettings | CheckSettings]:
    return CrawlSettings if kind == crawls.CRAWL else CheckSettings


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


def runs_after(store: Store, crawl: SavedCrawl, number: int) -> Iterator[Run]:
    storage = storage_of(store)
    later = [run for run in runs.runs_of(storage.db, crawl.id) if run.number > number]
    return (describe_run(storage, crawl, run) for run in reversed(later))


def described_run(store: Store, crawl: SavedCrawl, number: int) -> Run:
    return describe_run(storage := storage_of(store), crawl, runs.run_numbered(storage.db, crawl, number))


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
    storage, db = storage_of(store), storage_of(store).db
    newest = runs.runs_of(db, crawl.id, 2)
    run, failure = next(iter(newest), None), None
    if run is not None and run.finished_at is None and (has_job or storage.is_running(crawl.id)):
        state = "running"
    elif has_job:
        state = "starting" if run is None or clock.now() - (run.finished_at or 0) > _JUST_FINISHED else "running"
    elif crawl.trouble or (run and run.stopped_by in FAILURES):
        state = "failed"
        failure = crawl.trouble or (
            run and (why_nothing_started(db, Visits(db, run.id)) or f"It ended with {run.stopped_by}.")
        )
    else:
        state = "new" if run is None else "stopped" if run.finished_at is None else "finished"
    after = max(clock.now(), crawl.due_at or 0)
    return Overview(
        crawl,
        run,
        state,
        tally_of(db, run.id).progress if run else None,
        clock.to_datetime(run.started_at) if run else None,
        schedule.next_due(crawl.schedule, crawl.timezone, after) if crawl.schedule else None,
        next((one for one in newest if one.finished_at), None),
        saved.report_head(db, crawl.id) if crawl.kind == crawls.CHECK else None,
        failure or None,
    )


def next_times(cron: str, timezone: str | None, count: int) -> list[datetime]:
    return list(islice(schedule.times_after(cron, timezone, clock.now()), count))


def accept(store: Store, crawl: SavedCrawl) -> Run:
    """Believes a crawl's newest finished run, and leaves its alerts to the server or the workers."""
    return upkeep.accept(storage_of(store), crawl.name, sends_alerts=False)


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


class Definition(NamedTuple):
    """A crawl or a check, as it is to be saved."""

    kind: str
    name: str
    urls: list[str]
    settings: dict[str, Any]
    schedule: str | None
    timezone: str | None


def definition_of(store: Store, crawl: SavedCrawl) -> Definition:
    return Definition(crawl.kind, crawl.name, start_urls(store, crawl), crawl.settings, crawl.schedule, crawl.timezone)


def save(store: Store, new: Definition, over: SavedCrawl | None) -> SavedCrawl:
    """Saves a crawl over the one that was read, and refuses if another has taken its place. The same twice is once."""
    db, starts, settings = storage_of(store).db, start_lists.PackedStarts(new.urls), crawls.as_saved(new.settings)

    def parts(one: SavedCrawl) -> tuple[object, ...]:
        return one.starts.fingerprint, one.settings, one.schedule, one.timezone

    with db.transaction("crawls"):
        there = crawls.find_crawl(db, new.name, new.kind)
        if there and parts(there) != (starts.fingerprint, settings, new.schedule, new.timezone):
            if over is None:
                with blaming("name"):
                    raise ConflictError(f"There is already a {new.kind} named {new.name}. Choose another name.")
            if parts(there) != parts(over):
                raise ConflictError(f"{new.name} was changed just now. Save again to put your changes on top.")
        crawl = crawls.save_crawl(db, new.kind, new.name, starts, settings)
        crawls.set_schedule(db, crawl.id, new.schedule, new.timezone)
    return crawls.crawl_with_id(db, crawl.id)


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
