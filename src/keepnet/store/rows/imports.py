"""The look-ups by which an import finds what it has stored already."""

from collections.abc import Mapping
from typing import NamedTuple

from keepnet.model import Standing
from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.urls import find_url

_LONGEST = 500  # more is no digest, and would overflow PostgreSQL's index


class Known(NamedTuple):
    """What tells a capture from another of the same URL and time."""

    digest: bytes | None  # of its content
    is_revisit: bool
    is_aside: bool


def note_bodies(db: Database, crawl_id: int, capture_ids: Mapping[str, int]) -> None:
    """Saves which capture holds each of another tool's payload digests."""
    rows = [(crawl_id, digest, capture_id) for digest, capture_id in capture_ids.items() if len(digest) < _LONGEST]
    db.put("imported_body", "crawl_id, digest, capture_id", rows, overwriting("crawl_id, digest", "capture_id"))


def find_original(db: Database, crawl_id: int, digest: str | None, url_id: int, date: int | None) -> int | None:
    """Finds the capture that a revisit names: by its URL and very time, by its payload digest, or by its second."""
    of_url = "SELECT id FROM capture WHERE crawl_id = ? AND url_id = ? AND body_id IS NOT NULL AND at BETWEEN ? AND ?"
    if date is not None and len(exact := db.column(of_url, [crawl_id, url_id, date, date])) == 1:
        return int(exact[0])
    by_digest = "SELECT capture_id FROM imported_body WHERE crawl_id = ? AND digest = ?"
    found: int | None = db.value(by_digest, [crawl_id, digest])
    if found or date is None:
        return found
    near = db.column(of_url, [crawl_id, url_id, date - date % 1000, date - date % 1000 + 999])
    return max(near, default=None) or find_repeat(db, crawl_id, url_id, date)


def find_repeat(db: Database, crawl_id: int, url_id: int | None, date: int) -> int | None:
    """Finds a capture that has the body from this time. The one that first had it may have been pruned."""
    sql = """SELECT capture.id FROM capture JOIN record ON record.id = body_id
        WHERE crawl_id = ? AND url_id = ? AND at >= ? AND date = ? ORDER BY at LIMIT 1"""
    found: int | None = db.value(sql, [crawl_id, url_id, date, date])
    return found


def find_fetch(db: Database, crawl_id: int, url_id: int, fetched_at: int) -> int | None:
    """Finds the capture that a cached page repeats."""
    sql = "SELECT max(id) FROM capture WHERE crawl_id = ? AND url_id = ? AND at >= ? AND fetched_at = ?"
    found: int | None = db.value(sql, [crawl_id, url_id, fetched_at, fetched_at])
    return found


def captures_at(db: Database, crawl_id: int, key: str, at: int) -> list[Known]:
    sql = f"""SELECT digest, coalesce(record_id != body_id, body_id IS NOT NULL), standing = '{Standing.ASIDE}'
        FROM capture LEFT JOIN content ON content.id = content_id WHERE crawl_id = ? AND url_id = ? AND at = ?"""
    return list(map(Known._make, db.rows(sql, [crawl_id, find_url(db, key), at])))


def number_run(db: Database, run_id: int, number: int) -> None:
    """Gives a new run the number that it had elsewhere, unless the crawl is past that."""
    db.execute("UPDATE run SET number = greatest(number, ?) WHERE id = ?", [number, run_id])


def mark_pruned(db: Database, run_id: int) -> None:
    db.execute("UPDATE run SET is_pruned = TRUE WHERE id = ?", [run_id])


def date_run_by_captures(db: Database, run_id: int) -> int:
    """Starts the run at its first capture, and gives the time of its last."""
    db.execute("UPDATE run SET started_at = (SELECT min(at) FROM capture WHERE run_id = ?) WHERE id = ?", [run_id] * 2)
    return last_capture_time(db, run_id)


def last_capture_time(db: Database, run_id: int) -> int:
    return int(db.value("SELECT max(at) FROM capture WHERE run_id = ?", [run_id]))


def newest_time(db: Database, crawl_id: int) -> int:
    return int(db.value("SELECT coalesce(max(at), 0) FROM capture WHERE crawl_id = ?", [crawl_id]))
