"""A run with its counts, as programs and people see it."""

from collections import Counter
from datetime import datetime

import msgspec

from keepnet import clock
from keepnet.model import Skip, is_success
from keepnet.store.db.database import Database
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun
from keepnet.store.rows.tallies import ARCHIVE_BYTES, NEW_BYTES, UNLINKED, tally_of
from keepnet.store.storage import Storage
from keepnet.urls.keys import url_of


class Trap(msgspec.Struct, frozen=True):
    """A pattern of URLs that a run cut off."""

    pattern: str
    example: str
    urls: int


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """A run and its counts. `state` is running, interrupted or finished."""

    visited: int
    pages: int  # answered with a 2xx status
    queued: int
    size: int
    outcomes: dict[str, int]
    statuses: dict[int, int]
    errors: dict[str, int]
    skipped: dict[str, int]
    traps: list[Trap]
    only_in_sitemap: int
    crawl: str
    number: int
    state: str
    stopped_by: str | None
    complete: bool
    quarantined: str | None = None  # the reason
    started_at: datetime
    finished_at: datetime | None
    moved_to: list[str]
    archive_bytes: int = 0  # the room that its own records take


def describe_run(storage: Storage, crawl: SavedCrawl, run: SavedRun) -> Run:
    tally, finished = tally_of(storage.db, run.id), run.finished_at
    progress = tally.progress
    statuses: Counter[int] = Counter()
    errors: Counter[str] = Counter()
    for ending, count in tally.endings():
        if ending.status is not None:
            statuses[ending.status] += count
        if ending.error is not None:
            errors[ending.error] += count
    return Run(
        crawl=crawl.name,
        number=run.number,
        state="finished" if finished is not None else "running" if storage.is_running(crawl.id) else "interrupted",
        stopped_by=run.stopped_by and run.stopped_by.value,
        complete=run.is_complete and run.quarantine is None,
        quarantined=run.quarantine,
        started_at=clock.to_datetime(run.started_at),
        finished_at=None if finished is None else clock.to_datetime(finished),
        moved_to=run.adopted,
        visited=progress.done,
        pages=sum(count for status, count in statuses.items() if is_success(status)),
        queued=progress.queued,
        size=tally[NEW_BYTES],
        archive_bytes=tally[ARCHIVE_BYTES],
        outcomes=dict(tally.outcomes.most_common()),
        statuses=dict(sorted(statuses.items())),
        errors=dict(errors.most_common()),
        skipped=tally.skipped,
        traps=_traps(storage.db, run.id) if Skip.TRAP in tally.skipped else [],
        only_in_sitemap=tally[UNLINKED],
    )


def _traps(db: Database, run_id: int) -> list[Trap]:
    rows = db.rows(
        "SELECT detail, text, urls FROM (SELECT detail, min(url_id) AS first, count(*) AS urls FROM visit "
        f"INDEXED BY visit_trap WHERE run_id = ? AND reason = '{Skip.TRAP}' GROUP BY 1) traps "
        "JOIN url ON url.id = first ORDER BY urls DESC, detail LIMIT 100",
        [run_id],
    )
    return [Trap(pattern, url_of(example), count) for pattern, example, count in rows]
