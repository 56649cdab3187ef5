"""Marks the URLs that a complete run no longer reached. What lies behind a page that gave trouble is not among them."""

from keepnet.page.links import unpack_links
from keepnet.records import Standing
from keepnet.store.captures import Capture, add_capture, previous_capture
from keepnet.store.database import Database
from keepnet.store.visits import Visits


def mark_absences(db: Database, crawl_id: int, run_id: int, at: int) -> None:
    missing = {
        url_id
        for (url_id,) in db.rows(
            """
            SELECT url_id FROM (SELECT url_id, standing, max(at) AS at FROM capture
                WHERE crawl_id = :crawl AND standing != :aside GROUP BY url_id) last
            WHERE standing != :gone AND NOT EXISTS (
                SELECT 1 FROM visit JOIN capture ON capture.id = capture_id
                WHERE visit.run_id = :run AND visit.url_id = last.url_id AND capture.standing != :aside)""",
            {"crawl": crawl_id, "run": run_id, "aside": Standing.ASIDE, "gone": Standing.GONE},
        )
    }
    visits = Visits(db, run_id)
    hidden = [visit.url_id for visit in visits.troubled()] if missing else []
    walked = set(hidden)
    missing -= walked
    while hidden and missing:
        for url in _led_to(db, crawl_id, run_id, hidden.pop()):
            url_id, visit = visits.find(url)
            if url_id is not None and url_id not in walked and visit is None:
                walked.add(url_id)
                missing.discard(url_id)
                hidden.append(url_id)
    for url_id in sorted(missing):
        add_capture(db, crawl_id, run_id, url_id, Capture(at, at, Standing.GONE, None))


def _led_to(db: Database, crawl_id: int, run_id: int, url_id: int) -> list[str]:
    """Where a URL led before this run."""
    previous = previous_capture(db, crawl_id, url_id, db.value("SELECT started_at - 1 FROM run WHERE id = ?", [run_id]))
    if previous is None:
        return []
    if previous.capture.redirect:
        return [previous.capture.redirect]
    return unpack_links(previous.packed_links).urls() if previous.packed_links else []
