"""Runs: one pass over a crawl, and its counts."""

import json
from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from keepnet import clock
from keepnet.errors import NotFoundError
from keepnet.records import Outcome, Skip, Standing, is_success
from keepnet.store.crawls import SavedCrawl
from keepnet.store.database import Database
from keepnet.store.folder import Folder
from keepnet.store.visits import State, Via


class SavedRun(NamedTuple):
    id: int
    crawl_id: int
    number: int
    urls: list[str]
    settings: dict[str, Any]
    crawl_settings: dict[str, Any]  # as they were when it last started, which tells its own flags from later edits
    adopted: list[str]  # where start URLs redirected to
    started_at: int
    finished_at: int | None
    stopped_by: str | None
    is_complete: bool
    tally: str | None


class Trap(msgspec.Struct, frozen=True):
    """A pattern of URLs that a run cut off."""

    pattern: str
    example: str
    urls: int


class _Tally(msgspec.Struct, frozen=True, kw_only=True):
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


class Run(_Tally, frozen=True, kw_only=True):
    """A run and its counts. `state` is running, interrupted or finished."""

    crawl: str
    number: int
    state: str
    stopped_by: str | None
    complete: bool
    started_at: datetime
    finished_at: datetime | None
    moved_to: list[str]


def runs_of(db: Database, crawl_id: int, limit: int = -1) -> list[SavedRun]:
    """The newest first. A pruned run lives on only to hold answers that no later run has replaced."""
    sql = f"SELECT {', '.join(SavedRun._fields)} FROM run WHERE crawl_id = ? AND NOT is_pruned"
    sql += " ORDER BY number DESC LIMIT ?"
    return [SavedRun(*row[:3], *map(json.loads, row[3:7]), *row[7:]) for row in db.rows(sql, [crawl_id, limit])]


def last_run(db: Database, crawl_id: int) -> SavedRun | None:
    return next(iter(runs_of(db, crawl_id, 1)), None)


def run_numbered(db: Database, crawl: SavedCrawl, number: int) -> SavedRun:
    runs = runs_of(db, crawl.id)
    for run in runs:
        if run.number == number:
            return run
    span = f"Its runs are {runs[-1].number} to {runs[0].number}." if runs else "It has not run yet."
    raise NotFoundError(f"{crawl.name} has no run {number}. {span}")


def begin_run(db: Database, crawl_id: int, urls: list[str], settings: dict[str, Any], at: int) -> SavedRun:
    db.execute(
        "INSERT INTO run (crawl_id, number, urls, settings, started_at) "
        "SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ? FROM run WHERE crawl_id = ?",
        [crawl_id, json.dumps(urls), json.dumps(settings), at, crawl_id],
    )
    return runs_of(db, crawl_id, 1)[0]


def reopen_run(db: Database, run: SavedRun, settings: dict[str, Any]) -> SavedRun:
    db.execute(
        "UPDATE run SET settings = ?, finished_at = NULL, stopped_by = NULL, is_complete = 0, stop_requested = 0, "
        "tally = NULL WHERE id = ?",
        [json.dumps(settings), run.id],
    )
    db.execute("DELETE FROM capture WHERE run_id = ? AND standing = ?", [run.id, Standing.GONE])
    return runs_of(db, run.crawl_id, 1)[0]


def end_run(db: Database, run_id: int, stopped_by: str | None, *, is_complete: bool, at: int | None = None) -> None:
    db.execute("DELETE FROM trap_budget WHERE run_id = ?", [run_id])
    tally = _count(db, run_id)
    db.execute(
        "UPDATE run SET finished_at = ?, stopped_by = ?, is_complete = ?, tally = ?, done = ?, queued = 0 WHERE id = ?",
        [at or clock.now(), stopped_by, is_complete, msgspec.json.encode(tally).decode(), tally.visited, run_id],
    )


def note_interruption(db: Database, run_id: int, stopped_by: str) -> None:
    db.execute("UPDATE run SET stopped_by = ? WHERE id = ? AND finished_at IS NULL", [stopped_by, run_id])
    if stopped_by == "stop":  # or a time that came due while it ran would start it again at once
        sql = "UPDATE crawl SET due_at = max(due_at, ?) WHERE id = (SELECT crawl_id FROM run WHERE id = ?)"
        db.execute(sql, [clock.now(), run_id])


def note_crawl_settings(db: Database, run_id: int) -> None:
    db.execute(
        "UPDATE run SET crawl_settings = (SELECT settings FROM crawl WHERE id = crawl_id) WHERE id = ?", [run_id]
    )


def note_adopted(db: Database, run_id: int, urls: list[str]) -> None:
    db.execute("UPDATE run SET adopted = ? WHERE id = ?", [json.dumps(urls), run_id])


def request_stop(db: Database, crawl_id: int) -> None:
    db.execute("UPDATE run SET stop_requested = 1 WHERE crawl_id = ? AND finished_at IS NULL", [crawl_id])


def is_stop_requested(db: Database, run_id: int) -> bool:
    return bool(db.value("SELECT stop_requested FROM run WHERE id = ?", [run_id]))


def describe_run(folder: Folder, crawl: SavedCrawl, run: SavedRun) -> Run:
    tally = msgspec.json.decode(run.tally, type=_Tally) if run.tally else _count(folder.db, run.id)
    finished = run.finished_at
    return Run(
        crawl=crawl.name,
        number=run.number,
        state="finished" if finished is not None else "running" if folder.is_running(crawl.id) else "interrupted",
        stopped_by=run.stopped_by,
        complete=bool(run.is_complete),
        started_at=clock.to_datetime(run.started_at),
        finished_at=None if finished is None else clock.to_datetime(finished),
        moved_to=run.adopted,
        **msgspec.structs.asdict(tally),
    )


def _count(db: Database, run_id: int) -> _Tally:
    outcomes: Counter[str] = Counter()
    statuses: Counter[int] = Counter()
    errors: Counter[str] = Counter()
    size = 0
    for outcome, status, error, count, total in db.rows(
        "SELECT outcome, status, error, count(*), total(size) FROM capture LEFT JOIN content "
        "ON content.id = content_id WHERE run_id = ? AND standing IN (?, ?) GROUP BY 1, 2, 3",
        [run_id, Standing.ANSWER, Standing.TROUBLE],
    ):
        outcomes[outcome] += count
        size += int(total) if outcome == Outcome.FETCHED else 0
        if status is not None:
            statuses[status] += count
        if error is not None:
            errors[error] += count
    skipped: Counter[str] = Counter()
    queued = unlinked = 0
    for state, reason, count, in_sitemap in db.rows(
        "SELECT state, reason, count(*), total(via = ? AND NOT is_linked) FROM visit WHERE run_id = ? GROUP BY 1, 2",
        [Via.ENTRY, run_id],
    ):
        if state == State.SKIPPED:
            skipped[reason] += count
        queued += count * (state == State.QUEUED)
        unlinked += int(in_sitemap) * (state == State.DONE)
    return _Tally(
        visited=outcomes.total(),
        pages=sum(count for status, count in statuses.items() if is_success(status)),
        queued=queued,
        size=size,
        outcomes=dict(outcomes.most_common()),
        statuses=dict(sorted(statuses.items())),
        errors=dict(errors.most_common()),
        skipped=dict(skipped.most_common()),
        traps=_traps(db, run_id) if Skip.TRAP in skipped else [],
        only_in_sitemap=unlinked,
    )


def _traps(db: Database, run_id: int) -> list[Trap]:
    rows = db.rows(
        "SELECT detail, text, urls FROM (SELECT detail, min(url_id) AS first, count(*) AS urls FROM visit "
        "WHERE run_id = ? AND reason = ? GROUP BY 1) JOIN url ON url.id = first ORDER BY urls DESC, detail LIMIT 100",
        [run_id, Skip.TRAP],
    )
    return [Trap(*row) for row in rows]
