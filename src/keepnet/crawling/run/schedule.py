"""Which saved crawls should run now."""

from collections.abc import Container, Iterator
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from keepnet import clock
from keepnet.store import Database
from keepnet.store.rows.crawls import SavedCrawl, all_crawls
from keepnet.store.rows.runs import last_run
from keepnet.store.storage import Storage


class NotDueError(Exception):
    """Another process has started the run for this due time."""


def due_time(db: Database, crawl: SavedCrawl, now: int) -> int | None:
    """Gives the latest time of its schedule that has started no run; so missed times collapse into one.

    A crawl that has never run is due as soon as it has a schedule.
    """
    if crawl.schedule is None:
        return None
    moment = clock.to_datetime(now + 1000).astimezone(ZoneInfo(crawl.timezone or "UTC"))
    times = (clock.from_datetime(time) for time in CronSim(crawl.schedule, moment, reverse=True))
    latest = next((time for time in times if time <= now), 0)
    if latest > (crawl.due_at or 0):
        return latest
    return (crawl.due_at or 0) + 1 if last_run(db, crawl.id) is None else None


class Waiting(NamedTuple):
    """A crawl or a check that should run now."""

    crawl: SavedCrawl
    due_at: int  # 0 if it is only to be resumed


def waiting_crawls(storage: Storage, now: int, to_resume: Container[int] = ()) -> list[Waiting]:
    """Gives those that are due or whose IDs are in `to_resume`, can run unattended, and are not running."""
    waiting = []
    for crawl in all_crawls(storage.db, None):
        if crawl.starts and not crawl.has_files:
            due = due_time(storage.db, crawl, now)
            if (due or crawl.id in to_resume) and not storage.is_running(crawl.id):
                waiting.append(Waiting(crawl, due or 0))
    return waiting


def next_due(schedule: str, timezone: str | None, after: int) -> datetime | None:
    return next(times_after(schedule, timezone, after), None)


def times_after(schedule: str, timezone: str | None, after: int) -> Iterator[datetime]:
    return CronSim(schedule, clock.to_datetime(after).astimezone(ZoneInfo(timezone or "UTC")))
