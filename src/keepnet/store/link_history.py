"""For each check and link: since when it has been broken, and when it last worked."""

from keepnet.store.database import Database
from keepnet.store.urls import digest_of


class LinkHistory:
    def __init__(self, db: Database, crawl_id: int) -> None:
        self._db, self._crawl_id = db, crawl_id

    def note_working(self, urls: list[tuple[str, int]]) -> None:
        rows = ((self._crawl_id, digest_of(url), at) for url, at in urls)
        self._db.execute_many("INSERT OR REPLACE INTO link_history VALUES (?, ?, NULL, ?)", rows)

    def note_broken(self, url: str, at: int) -> None:
        self._db.execute(
            "INSERT INTO link_history VALUES (?, ?, ?, NULL) "
            "ON CONFLICT DO UPDATE SET broken_since = coalesce(broken_since, excluded.broken_since)",
            [self._crawl_id, digest_of(url), at],
        )

    def of(self, url: str) -> tuple[int | None, int | None]:
        sql = "SELECT broken_since, last_ok FROM link_history WHERE crawl_id = ? AND digest = ?"
        broken_since, last_ok = self._db.row(sql, [self._crawl_id, digest_of(url)]) or (None, None)
        return broken_since, last_ok
