"""Pages that wait for the scrape workers. A batch is taken for a while, and is gone only when its work is saved."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from keepnet.store.db.database import BATCH, NO_LIMIT, Database

_TERM = 20_000


class Batch(NamedTuple):
    id: int
    rule_id: int
    run_id: int | None  # set where these pages count towards the rule's progress through a run
    capture_ids: list[int]
    retry_failed: bool


def add_to_backlog(
    db: Database, rule_ids: Iterable[int], run_id: int | None, capture_ids: Sequence[int], *, retry_failed: bool = False
) -> None:
    parts = [capture_ids[start : start + BATCH] for start in range(0, len(capture_ids), BATCH)]
    rows = [(rule_id, run_id, json.dumps(part), len(part), retry_failed) for rule_id in rule_ids for part in parts]
    db.put("backlog", "rule_id, run_id, capture_ids, pages, retry_failed", rows)


def count_free_batches(db: Database, most: int) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM backlog WHERE taken_until < ? LIMIT ?) free"
    return int(db.value(sql, [db.now(), most]))


def pages_waiting(db: Database, rule_id: int | None = None, through_batch: int = NO_LIMIT) -> int:
    sql = "SELECT coalesce(sum(pages), 0) FROM backlog WHERE rule_id = coalesce(?, rule_id) AND id <= ?"
    return int(db.value(sql, [rule_id, through_batch]))


def newest_batch_id(db: Database, rule_id: int) -> int:
    return db.value("SELECT max(id) FROM backlog WHERE rule_id = ?", [rule_id]) or 0


def take_batch(db: Database) -> Batch | None:
    now = db.now()
    row = db.row(
        "UPDATE backlog SET taken_until = ? WHERE id = "
        "(SELECT id FROM backlog WHERE taken_until < ? ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) "
        f"RETURNING {', '.join(Batch._fields)}",
        [now + _TERM, now],
    )
    return Batch._make((*row[:3], json.loads(row[3]), *row[4:])) if row else None


def keep_batch(db: Database, batch: Batch) -> None:
    db.execute("UPDATE backlog SET taken_until = ? WHERE id = ?", [db.now() + _TERM, batch.id])


def return_batch(db: Database, batch: Batch) -> None:
    db.execute("UPDATE backlog SET taken_until = 0 WHERE id = ?", [batch.id])


def finish_batch(db: Database, batch: Batch) -> bool:
    """Removes a batch, and gives False if another worker was first."""
    return bool(db.execute("DELETE FROM backlog WHERE id = ?", [batch.id]))


def drop_backlog(db: Database, rule_id: int) -> None:
    db.execute("DELETE FROM backlog WHERE rule_id = ?", [rule_id])
