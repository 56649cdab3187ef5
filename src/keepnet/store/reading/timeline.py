"""All that some crawls know of one URL over time, what was fetched along the way included."""

from collections.abc import Iterable
from typing import NamedTuple

from keepnet.model import PAGE_KINDS, Standing
from keepnet.store.db.database import Database
from keepnet.store.rows.runs import BELIEVED
from keepnet.store.rows.urls import find_url


class TimelineEntry(NamedTuple):
    at: int
    capture_id: int
    standing: str
    status: int | None
    redirect: str | None
    content_id: int | None
    kind: str | None
    run_id: int
    run_started_at: int
    run_finished_at: int | None

    @property
    def is_gone(self) -> bool:
        return self.standing == Standing.GONE

    @property
    def is_page(self) -> bool:
        return self.kind in PAGE_KINDS


def timeline_of(db: Database, crawl_ids: Iterable[int], key: str) -> list[TimelineEntry]:
    """Gives the answers that are believed and the marks of being gone, the oldest first."""
    sql = f"""SELECT at, n.id, standing, status, redirect, content_id, kind, run_id, r.started_at, r.finished_at
        FROM capture n JOIN run r ON r.id = run_id LEFT JOIN content ON content.id = content_id
        WHERE n.crawl_id = ? AND url_id = ? AND {BELIEVED}
        AND (standing = '{Standing.GONE}' OR body_id IS NOT NULL AND status IS NOT NULL)"""
    if (url_id := find_url(db, key)) is None:
        return []
    return sorted(TimelineEntry._make(row) for crawl_id in crawl_ids for row in db.rows(sql, [crawl_id, url_id]))
