"""How far each saved rule has come through each run, and how well it filled its fields there."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from keepnet.store.crawls import crawls_covered
from keepnet.store.database import Database
from keepnet.store.rules import SavedRule
from keepnet.store.runs import last_run
from keepnet.store.selection import LISTED


class Fill(NamedTuple):
    crawl: str
    run: int
    started_at: int
    matches: int
    filled: dict[str, int]


def note_progress(
    db: Database, rule_id: int, run_id: int, capture_id: int, matches: int, filled: Mapping[str, int]
) -> None:
    db.execute(
        "INSERT OR REPLACE INTO rule_progress VALUES (?, ?, ?, ?, ?)",
        [rule_id, run_id, capture_id, matches, json.dumps(filled)],
    )


def backlog_of(db: Database, saved: SavedRule) -> int:
    """Pages of each crawl's newest run that the rule has not been through."""
    crawls = crawls_covered(db, saved.rule.crawl or None)
    backlog = 0
    for run in filter(None, (last_run(db, crawl.id) for crawl in crawls)):
        through = db.value("SELECT capture_id FROM rule_progress WHERE rule_id = ? AND run_id = ?", [saved.id, run.id])
        if through is None:
            backlog += db.value("SELECT done FROM run WHERE id = ?", [run.id])
        else:
            backlog += db.value(
                f"SELECT count(*) FROM capture c WHERE run_id = ? AND id > ? AND {LISTED}", [run.id, through]
            )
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
