"""Which saved crawls should run now."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from keepnet import clock
from keepnet.store.crawls import all_crawls
from keepnet.store.folder import Folder
from keepnet.store.runs import last_run


def unfinished_or_due(folder: Folder, now: int) -> list[str]:
    """Missed times collapse into one run. A crawl that is running is left alone."""
    names = []
    for crawl in all_crawls(folder.db):
        run = last_run(folder.db, crawl.id)
        is_unfinished = run is not None and run.finished_at is None
        due = crawl.schedule and run and next_due(crawl.schedule, crawl.timezone, run.started_at)
        is_due = crawl.schedule is not None and (
            run is None or (isinstance(due, datetime) and clock.from_datetime(due) <= now)
        )
        if crawl.urls and (is_unfinished or is_due) and not folder.is_running(crawl.id):
            names.append(crawl.name)
    return names


def next_due(schedule: str, timezone: str | None, after: int) -> datetime | None:
    return next(CronSim(schedule, clock.to_datetime(after).astimezone(ZoneInfo(timezone or "UTC"))), None)
