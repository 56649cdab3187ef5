"""How far each saved rule has come through each run, and how well it filled its fields there."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.rows.rules import SavedRule
from keepnet.store.rows.runs import last_run
from keepnet.store.rows.tallies import tally_of

_COUNTS = "pages, matches, filled"


class Fill(NamedTuple):
    crawl: str
    run: int
    started_at: int
    matches: int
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
    rows = db.rows(
        "SELECT name, number, started_at, matches, filled FROM rule_progress JOIN run ON run.id = run_id "
        "JOIN crawl ON crawl.id = crawl_id WHERE rule_id = ? ORDER BY started_at",
        [rule_id],
    )
    return [Fill._make((*row[:4], json.loads(row[4]))) for row in rows]


def failures_of(db: Database, rule_id: int, limit: int) -> list[tuple[str, str]]:
    sql = (
        "SELECT text, error FROM extraction JOIN url ON url.id = url_id WHERE rule_id = ? AND error IS NOT NULL LIMIT ?"
    )
    return [(url, error) for url, error in db.rows(sql, [rule_id, limit])]
