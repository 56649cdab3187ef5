"""For each check and link: since when it has been broken, and when it last worked."""

from collections.abc import Mapping

from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.urls import digest_of

_COLUMNS = "crawl_id, digest, broken_since, last_ok"


class LinkHistory:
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
