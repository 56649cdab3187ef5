"""What a run's end writes among its captures: marks for what is gone, and refusals that have come to be believed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from keepnet.model import REFUSALS, Standing
from keepnet.store.db.database import Database, id_list, in_batches
from keepnet.store.rows.captures import Capture, add_captures
from keepnet.store.rows.runs import SavedRun, topic_of


class Refusal(NamedTuple):
    """A 401 or a 403 on a page that used to answer."""

    capture_id: int
    times: int  # in a row
    first_at: int


def mark_gone(db: Database, run: SavedRun, url_ids: Iterable[int], at: int) -> None:
    """Sets a run's marks, and keeps those that still hold. They count for nothing until it has ended as complete."""
    unmarked = set(url_ids)

    def drop(rows: list[tuple[int, int]]) -> None:
        db.execute(
            f"DELETE FROM capture WHERE id IN ({id_list(key for key, url_id in rows if url_id not in unmarked)})"
        )
        unmarked.difference_update(url_id for _, url_id in rows)

    def add(batch: list[int]) -> None:
        add_captures(db, run.crawl_id, run.id, ((url_id, Capture(at, at, Standing.GONE, None)) for url_id in batch))

    own = (
        f"SELECT id, url_id, standing = '{Standing.GONE}' FROM capture WHERE run_id = :run AND id > :after ORDER BY id"
    )
    if db.value("SELECT 1 FROM capture WHERE run_id = ? AND standing = ? LIMIT 1", [run.id, Standing.GONE]):
        marks = ([row[:2] for row in rows if row[2]] for rows in db.batches(own, {"run": run.id}))
        db.write_in_turns(marks, drop, topic_of(run.id))
    db.write_in_turns(in_batches(sorted(unmarked)), add, topic_of(run.id))


def refusals_in(db: Database, run_id: int) -> Iterator[Refusal]:
    same_url = "FROM capture n WHERE n.crawl_id = c.crawl_id AND n.url_id = c.url_id"
    other = f"SELECT coalesce(max(at), 0) {same_url} AND coalesce(n.status, 0) NOT IN ({id_list(REFUSALS)})"
    sql = f"""SELECT id, (SELECT count(*) {same_url} AND at > ({other})), (SELECT min(at) {same_url} AND at > ({other}))
        FROM capture c WHERE run_id = :run AND id > :after AND standing = '{Standing.TROUBLE}'
        AND status IN ({id_list(REFUSALS)}) AND NOT is_challenge ORDER BY id"""
    return map(Refusal._make, db.scan(sql, {"run": run_id}))


def believe_refusals(db: Database, run_id: int, refusals: Iterable[Refusal]) -> None:
    def believe(batch: list[Refusal]) -> None:
        ids = id_list(refusal.capture_id for refusal in batch)
        db.execute(f"UPDATE capture SET standing = '{Standing.ANSWER}' WHERE id IN ({ids})")

    db.write_in_turns(in_batches(refusals), believe, topic_of(run_id))
