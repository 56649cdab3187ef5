"""What the store keeps for a check: its newest report, and each link's history."""

from collections.abc import Iterable, Mapping

from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.urls import digest_of

_COLUMNS = "crawl_id, digest, broken_since, last_ok"


class LinkHistory:
    """Knows since when each link has been broken, and when it last worked."""

    def __init__(self, db: Database, crawl_id: int) -> None:
        self._db, self._crawl_id = db, crawl_id

    def note_working(self, urls: Mapping[str, int]) -> None:
        rows = [(self._crawl_id, digest_of(url), None, at) for url, at in urls.items()]
        self._db.put("link_history", _COLUMNS, rows, overwriting("crawl_id, digest", "broken_since, last_ok"))

    def note_broken(self, urls: Mapping[str, int]) -> None:
        self._db.put(
            "link_history",
            _COLUMNS,
            [(self._crawl_id, digest_of(url), at, None) for url, at in urls.items()],
            "ON CONFLICT (crawl_id, digest) DO UPDATE "
            "SET broken_since = coalesce(link_history.broken_since, excluded.broken_since)",
        )

    def of(self, url: str) -> tuple[int | None, int | None]:
        sql = "SELECT broken_since, last_ok FROM link_history WHERE crawl_id = ? AND digest = ?"
        broken_since, last_ok = self._db.row(sql, [self._crawl_id, digest_of(url)]) or (None, None)
        return broken_since, last_ok


def replace_report(db: Database, crawl_id: int, head: bytes, links: Iterable[tuple[str, bytes]]) -> None:
    """Saves a report. Each link comes with its verdict."""
    rows = [(crawl_id, number, *link) for number, link in enumerate(links, 1)]
    with db.transaction(f"crawl-{crawl_id}"):
        db.execute("DELETE FROM reported_link WHERE crawl_id = ?", [crawl_id])
        db.put("reported_link", "crawl_id, number, verdict, link", rows)
        db.execute("UPDATE crawl SET report = ? WHERE id = ?", [head, crawl_id])


def get_report_head(db: Database, crawl_id: int) -> bytes | None:
    head: bytes | None = db.value("SELECT report FROM crawl WHERE id = ?", [crawl_id])
    return head


def get_reported_links(
    db: Database, crawl_id: int, verdict: str | None, after: int, limit: int
) -> list[tuple[int, bytes]]:
    sql = (
        "SELECT number, link FROM reported_link WHERE crawl_id = ? AND verdict = coalesce(?, verdict) "
        "AND number > ? ORDER BY number LIMIT ?"
    )
    return db.rows(sql, [crawl_id, verdict, after, limit])
