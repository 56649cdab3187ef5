"""Runs: one pass over a crawl."""

import json
from typing import Any, NamedTuple

import msgspec

from keepnet import clock
from keepnet.errors import NotFoundError
from keepnet.model import LIMITS, QuarantineCause, Standing, StopReason
from keepnet.store.db.database import NO_LIMIT, Database
from keepnet.store.rows.crawls import HIDDEN, SavedCrawl
from keepnet.store.rows.start_lists import StartList, select_with_starts

# Their rows matter only while a run is unfinished.
WORKING_TABLES = ("trap_budget", "run_host", "suspect", "robots")
UNJUDGED = -1  # the frontier is being judged under new settings, and is not whole until that ends
# Whether the capture `n` counts for the view. Marks of what is gone are written ahead of their run's end.
BELIEVED = f"(SELECT NOT is_withheld AND (is_complete OR n.standing != '{Standing.GONE}') FROM run WHERE id = n.run_id)"


class Quarantine(NamedTuple):
    cause: QuarantineCause
    reason: str
    is_withheld: bool  # from the view. Only a run that has no earlier page to replace is not


class SavedRun(msgspec.Struct, frozen=True):
    id: int
    crawl_id: int
    number: int
    starts: StartList
    starts_queued: int  # how many of them are in the frontier, or UNJUDGED
    settings: dict[str, Any]
    crawl_settings: dict[str, Any]  # as they were when it last started, which tells its own flags from later edits
    adopted: list[str]  # where start URLs redirected to
    started_at: int
    finished_at: int | None
    stopped_by: StopReason | None
    is_complete: bool  # it reached all that it could, whether or not it is believed
    is_pruned: bool
    is_partial: bool  # narrower than the saved crawl, so what it misses is not gone
    earlier_limit: StopReason | None  # what had ended it, or begun to, before it was taken up again
    queue: str | None  # set while the workers have it
    handed_at: int | None
    timed_from: int | None  # when a worker first took it up, which is where --max-time counts from
    waiting_for: str
    quarantined_by: QuarantineCause | None
    quarantine: str | None  # the reason
    is_withheld: bool
    is_accepted: bool


def runs_of(db: Database, crawl_id: int, limit: int = NO_LIMIT) -> list[SavedRun]:
    """Gives a crawl's runs, the newest first. A pruned one is left out: it only holds answers that still stand."""
    return _select(db, "crawl_id = ? AND NOT is_pruned ORDER BY number DESC LIMIT ?", [crawl_id, limit])


def runs_with_captures(db: Database, crawl_id: int) -> list[SavedRun]:
    """Gives a crawl's runs, pruned ones too, the oldest first."""
    return _select(db, "crawl_id = ? ORDER BY started_at, number", [crawl_id])


def run_with_id(db: Database, run_id: int) -> SavedRun:
    for run in _select(db, "id = ?", [run_id]):
        return run
    raise NotFoundError("The store no longer has this run. Its crawl may have been deleted.")


def _select(db: Database, condition: str, values: list[Any]) -> list[SavedRun]:
    rows = select_with_starts(db, "run", SavedRun.__struct_fields__, condition, values)
    for row in rows:
        row |= {name: json.loads(row[name]) for name in ("settings", "crawl_settings", "adopted")}
    return msgspec.convert(rows, list[SavedRun], strict=False)


def last_run(db: Database, crawl_id: int) -> SavedRun | None:
    return next(iter(runs_of(db, crawl_id, 1)), None)


def run_numbered(db: Database, crawl: SavedCrawl, number: int) -> SavedRun:
    runs = runs_of(db, crawl.id)
    for run in runs:
        if run.number == number:
            return run
    span = f"Its runs are {runs[-1].number} to {runs[0].number}." if runs else "It has not run yet."
    raise NotFoundError(f"{crawl.name} has no run {number}. {span}")


def begin_run(db: Database, crawl_id: int, start_list_id: int, settings: dict[str, Any], at: int) -> SavedRun:
    db.execute(
        "INSERT INTO run (crawl_id, number, start_list_id, settings, started_at) "
        "SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ? FROM run WHERE crawl_id = ?",
        [crawl_id, start_list_id, json.dumps(settings), at, crawl_id],
    )
    return runs_of(db, crawl_id, 1)[0]


def reopen_run(db: Database, run: SavedRun, settings: dict[str, Any], earlier_limit: StopReason | None) -> None:
    db.execute(
        "UPDATE run SET settings = ?, finished_at = NULL, stopped_by = NULL, is_complete = FALSE, "
        "stop_requested = FALSE, earlier_limit = ? WHERE id = ?",
        [json.dumps(settings), earlier_limit, run.id],
    )


def forget_budgets_and_robots(db: Database, run_id: int) -> None:
    """Empties, in short transactions, those of a run's working tables that can be large."""
    for table, key, first in (("trap_budget", "digest", b""), ("robots", "origin", "")):
        db.delete_in_turns(table, f"run_id = {run_id:d}", key, topic_of(run_id), first)


def end_run(
    db: Database, run_id: int, stopped_by: StopReason | None, *, is_complete: bool, at: int | None = None
) -> None:
    for table in WORKING_TABLES:
        db.execute(f"DELETE FROM {table} WHERE run_id = ?", [run_id])
    db.execute(
        "UPDATE run SET finished_at = ?, stopped_by = ?, is_complete = ?, queue = NULL, waiting_for = '' WHERE id = ?",
        [at or clock.now(), stopped_by, is_complete, run_id],
    )


def set_quarantine(db: Database, run_id: int, quarantine: Quarantine | None) -> None:
    sql = "UPDATE run SET quarantined_by = ?, quarantine = ?, is_withheld = ? WHERE id = ?"
    db.execute(sql, [*(quarantine or (None, None, False)), run_id])


def accept_run(db: Database, run_id: int) -> None:
    with db.transaction(topic_of(run_id)):
        set_quarantine(db, run_id, None)
        db.execute("UPDATE run SET is_accepted = TRUE WHERE id = ?", [run_id])


def note_limit(db: Database, run_id: int, limit: StopReason) -> None:
    db.execute("UPDATE run SET earlier_limit = ? WHERE id = ?", [limit, run_id])


def note_interruption(db: Database, run_id: int, stopped_by: StopReason) -> None:
    """Notes why a run was left. One that was asked to stop counts as stopped, whichever signal reached it first."""
    if stopped_by != StopReason.TROUBLE and is_stop_requested(db, run_id):  # a worker in trouble stops the others so
        stopped_by = StopReason.STOP
    db.execute("UPDATE run SET stopped_by = ?, queue = NULL WHERE id = ? AND finished_at IS NULL", [stopped_by, run_id])
    if stopped_by == StopReason.STOP:
        _pass_due_times(db, run_id)


def _pass_due_times(db: Database, run_id: int) -> None:
    """Keeps a time that came due while a run went on from starting it again once it is stopped."""
    crawl_id = "SELECT crawl_id FROM run WHERE id = ?"
    sql = f"UPDATE crawl SET due_at = greatest(coalesce(due_at, 0), ?) WHERE id = ({crawl_id})"
    db.execute(sql, [clock.now(), run_id])


def note_start(db: Database, run_id: int, start_list_id: int, *, is_partial: bool) -> None:
    saved = "SELECT settings FROM crawl WHERE id = crawl_id"
    db.execute(
        f"UPDATE run SET start_list_id = ?, is_partial = ?, crawl_settings = ({saved}) WHERE id = ?",
        [start_list_id, is_partial, run_id],
    )


def note_starts_queued(db: Database, run_id: int, count: int) -> None:
    db.execute("UPDATE run SET starts_queued = ? WHERE id = ?", [count, run_id])


def adopted_by(db: Database, run_id: int) -> list[str]:
    return list(json.loads(db.value("SELECT adopted FROM run WHERE id = ?", [run_id])))


def note_adopted(db: Database, run_id: int, urls: list[str]) -> None:
    db.execute("UPDATE run SET adopted = ? WHERE id = ?", [json.dumps(urls), run_id])


def note_waiting(db: Database, run_id: int, cause: str) -> None:
    db.execute("UPDATE run SET waiting_for = ? WHERE id = ?", [cause, run_id])


def request_stop(db: Database, crawl_id: int) -> None:
    """Asks a run to stop. Its process or its workers then save their work and leave it."""
    sql = "UPDATE run SET stop_requested = TRUE WHERE crawl_id = ? AND finished_at IS NULL RETURNING id, queue"
    for run_id, queue in db.rows(sql, [crawl_id]):
        _pass_due_times(db, run_id)
        if queue is not None:
            note_interruption(db, run_id, StopReason.STOP)


def is_stop_requested(db: Database, run_id: int) -> bool:
    return bool(db.value("SELECT stop_requested FROM run WHERE id = ?", [run_id]))


def topic_of(run_id: int) -> str:
    """Names a run's transactions.

    Changes to one run take turns, so its captures' IDs rise in the order of their commits.
    """
    return f"run-{run_id}"


def unfinished_runs(db: Database) -> list[SavedRun]:
    return _select(db, "finished_at IS NULL AND (SELECT kind FROM crawl WHERE id = crawl_id) != ?", [HIDDEN])


def last_successes(db: Database) -> dict[int, int]:
    """Gives, by crawl ID, when a run that is believed last ended with nothing left to visit or at a limit."""
    limits = ", ".join(f"'{limit}'" for limit in LIMITS)
    ended_well = f"finished_at IS NOT NULL AND quarantine IS NULL AND (stopped_by IS NULL OR stopped_by IN ({limits}))"
    return dict(db.rows(f"SELECT crawl_id, max(finished_at) FROM run WHERE {ended_well} GROUP BY 1"))


def half_begun_schedules(db: Database) -> set[int]:
    """Gives the IDs of scheduled crawls whose process died while it filled the frontier."""
    sql = """SELECT crawl_id FROM run JOIN crawl ON crawl.id = crawl_id JOIN start_list s ON s.id = run.start_list_id
        WHERE finished_at IS NULL AND stopped_by IS NULL AND schedule IS NOT NULL
        AND kind != ? AND starts_queued != 0 AND starts_queued < size"""
    return set(db.column(sql, [HIDDEN]))


def newest_endings(db: Database) -> dict[int, tuple[int, int, bool]]:
    """Gives, by crawl ID, the ID of its newest finished run, when that ended, and whether it is quarantined."""
    newest = "SELECT id FROM run WHERE crawl_id = crawl.id AND finished_at IS NOT NULL ORDER BY number DESC LIMIT 1"
    sql = f"SELECT crawl_id, run.id, finished_at, quarantine IS NOT NULL FROM crawl JOIN run ON run.id = ({newest})"
    return {crawl_id: (run_id, at, bool(is_quarantined)) for crawl_id, run_id, at, is_quarantined in db.rows(sql)}
