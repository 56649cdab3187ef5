"""How far each saved rule has come through each run, and how well it filled its fields there."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from keepnet.model import FAILURES, StopReason
from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.rows.rules import SavedRule
from keepnet.store.rows.runs import last_run, runs_of
from keepnet.store.rows.tallies import DONE, tally_of

_COUNTS = "pages, matches, filled"


class Fill(NamedTuple):
    crawl: str
    run: int
    started_at: int
    matches: int
    pages: int
    is_complete: bool  # the run
    is_settled: bool  # the run has ended well and is believed, and the rule has been through it
    filled: dict[str, int]


def add_progress(db: Database, rule_id: int, run_id: int, pages: int, matches: int, filled: Mapping[str, int]) -> None:
    with db.transaction(f"rule-{rule_id}"):
        before = db.row(f"SELECT {_COUNTS} FROM rule_progress WHERE rule_id = ? AND run_id = ?", [rule_id, run_id])
        if before:
            earlier = json.loads(before[2])
            pages, matches = pages + before[0], matches + before[1]
            filled = {name: count + earlier.get(name, 0) for name, count in filled.items()}
        row = (rule_id, run_id, pages, matches, json.dumps(filled))
        db.put("rule_progress", f"rule_id, run_id, {_COUNTS}", [row], overwriting("rule_id, run_id", _COUNTS))


def forget_progress(db: Database, rule_id: int, run_id: int) -> None:
    """Resets a rule's progress, before a pass that starts from the run's first page."""
    for table in ("rule_progress", "backlog"):
        db.execute(f"DELETE FROM {table} WHERE rule_id = ? AND run_id = ?", [rule_id, run_id])


def backlog_of(db: Database, saved: SavedRule) -> int:
    """Counts the pages of each crawl's newest run that the rule has not been through."""
    backlog = 0
    for run in filter(None, (last_run(db, crawl.id) for crawl in crawls_covered(db, saved.rule.crawl or None))):
        through = db.value("SELECT pages FROM rule_progress WHERE rule_id = ? AND run_id = ?", [saved.id, run.id])
        backlog += max(0, tally_of(db, run.id).progress.done - (through or 0))
    return backlog


def fills_of(db: Database, rule_id: int) -> list[Fill]:
    failures = ", ".join(f"'{one}'" for one in (*FAILURES, StopReason.RESTART))
    is_settled = f"""finished_at IS NOT NULL AND quarantine IS NULL AND coalesce(stopped_by, '') NOT IN ({failures})
        AND 10 * pages >= 9 * coalesce((SELECT value FROM tally WHERE run_id = run.id AND name = '{DONE}'), 0)"""
    rows = db.rows(
        f"SELECT name, number, started_at, matches, pages, is_complete, {is_settled}, filled FROM rule_progress "
        "JOIN run ON run.id = run_id JOIN crawl ON crawl.id = crawl_id WHERE rule_id = ? ORDER BY started_at",
        [rule_id],
    )
    return [Fill._make((*row[:-1], json.loads(row[-1]))) for row in rows]


def runs_missed(db: Database, saved: SavedRule, newest: int) -> list[int]:
    """Gives the IDs of recent runs that a rule has not been through. A lone run has none to be compared with."""
    missed = []
    for crawl in crawls_covered(db, saved.rule.crawl or None):
        if len(finished := [run.id for run in runs_of(db, crawl.id, newest) if run.finished_at]) > 1:
            sql = "SELECT run_id FROM rule_progress WHERE rule_id = ? AND run_id IN"
            missed += sorted({*finished} - {row[0] for row in db.rows_for(sql, finished, [saved.id])}, reverse=True)
    return missed


def urls_with_most(db: Database, rule_id: int, limit: int) -> list[str]:
    """Gives pages on which a rule has found much, from among the newest that it has read."""
    sql = """SELECT (SELECT text FROM url WHERE id = url_id) FROM (
            SELECT url_id, length(result) AS size FROM extraction WHERE rule_id = ? ORDER BY content_id DESC LIMIT 5000
        ) newest ORDER BY coalesce(size, 0) DESC LIMIT ?"""
    return db.column(sql, [rule_id, limit])


def failures_of(db: Database, rule_id: int, limit: int) -> list[tuple[str, str]]:
    sql = (
        "SELECT text, error FROM extraction JOIN url ON url.id = url_id WHERE rule_id = ? AND error IS NOT NULL LIMIT ?"
    )
    return [(url, error) for url, error in db.rows(sql, [rule_id, limit])]
