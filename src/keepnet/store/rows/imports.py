"""The look-ups by which an import finds what it has stored already."""

from collections.abc import Mapping

from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.urls import find_url

_LONGEST = 500  # more is no digest, and would overflow PostgreSQL's index


def note_bodies(db: Database, crawl_id: int, capture_ids: Mapping[str, int]) -> None:
    """Saves which capture holds each of another tool's payload digests."""
    rows = [(crawl_id, digest, capture_id) for digest, capture_id in capture_ids.items() if len(digest) < _LONGEST]
    db.put("imported_body", "crawl_id, digest, capture_id", rows, overwriting("crawl_id, digest", "capture_id"))


def find_original(db: Database, crawl_id: int, digest: str | None, url_id: int, date: int | None) -> int | None:
    """Finds the capture that a revisit names, by its payload digest or by its URL and second."""
    by_digest = "SELECT capture_id FROM imported_body WHERE crawl_id = ? AND digest = ?"
    by_time = "SELECT max(id) FROM capture WHERE crawl_id = ? AND url_id = ? AND at / 1000 = CAST(? AS BIGINT) / 1000"
    found: int | None = db.value(by_digest, [crawl_id, digest]) or db.value(by_time, [crawl_id, url_id, date])
    return found


def has_capture(db: Database, crawl_id: int, url: str, at: int, digest: bytes | None) -> bool:
    return bool(_matches(db, crawl_id, url, at, digest))


def has_revisit(db: Database, crawl_id: int, url: str, at: int, digest: bytes | None) -> bool:
    return any(
        record_id != body_id or record_id is None for record_id, body_id in _matches(db, crawl_id, url, at, digest)
    )


def date_run_by_captures(db: Database, run_id: int) -> int:
    """Starts the run at its first capture, and gives the time of its last."""
    first, last = db.rows("SELECT min(at), max(at) FROM capture WHERE run_id = ?", [run_id])[0]
    db.execute("UPDATE run SET started_at = ? WHERE id = ?", [first, run_id])
    return int(last)


def _matches(
    db: Database, crawl_id: int, url: str, at: int, digest: bytes | None
) -> list[tuple[int | None, int | None]]:
    sql = (
        "SELECT record_id, body_id FROM capture JOIN content ON content.id = content_id "
        "WHERE crawl_id = ? AND url_id = ? AND at = ? AND digest = ?"
    )
    return db.rows(sql, [crawl_id, find_url(db, url), at, digest])
