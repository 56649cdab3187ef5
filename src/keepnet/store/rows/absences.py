"""Marks the URLs that a complete run no longer reached. What lies behind a page that gave trouble is not among them."""

from keepnet.model import Standing
from keepnet.page.links import unpack_links
from keepnet.store.db.database import Database
from keepnet.store.rows.captures import Capture, add_captures, previous_capture
from keepnet.store.rows.urls import UrlIds
from keepnet.store.rows.visits import Visits


def mark_absences(db: Database, crawl_id: int, run_id: int, at: int) -> None:
    newest = (
        "SELECT standing FROM capture n WHERE n.crawl_id = :crawl AND n.url_id = known.url_id AND standing != :aside "
        "ORDER BY at DESC LIMIT 1"
    )
    reached = (
        "SELECT standing FROM visit JOIN capture ON capture.id = capture_id "
        "WHERE visit.run_id = :run AND visit.url_id = known.url_id"
    )
    missing = set(
        db.column(
            "SELECT url_id FROM (SELECT DISTINCT url_id FROM capture WHERE crawl_id = :crawl) known "
            f"WHERE coalesce(({reached}), :aside) = :aside AND ({newest}) != :gone",
            {"crawl": crawl_id, "run": run_id, "aside": Standing.ASIDE, "gone": Standing.GONE},
        )
    )
    visits = Visits(db, run_id)
    hidden = [visit.url_id for visit in visits.troubled()] if missing else []
    walked = set(hidden)
    missing -= walked
    while hidden and missing:
        led_to = set(UrlIds(db, _led_to(db, crawl_id, run_id, hidden.pop())).found.values()) - walked
        unvisited = led_to - visits.get_all(led_to).keys()
        walked |= unvisited
        missing -= unvisited
        hidden += unvisited
    add_captures(db, crawl_id, run_id, ((url_id, Capture(at, at, Standing.GONE, None)) for url_id in sorted(missing)))


def _led_to(db: Database, crawl_id: int, run_id: int, url_id: int) -> list[str]:
    """Gives where a URL led before this run."""
    previous = previous_capture(db, crawl_id, url_id, db.value("SELECT started_at - 1 FROM run WHERE id = ?", [run_id]))
    if previous is None:
        return []
    if previous.capture.redirect:
        return [previous.capture.redirect]
    return unpack_links(previous.packed_links).urls() if previous.packed_links else []
