"""A saved check's newest report, kept a link to a row so that any part of it can be shown at once."""

from datetime import datetime

import msgspec

from keepnet import clock
from keepnet.checking.results import CheckResult, Link
from keepnet.store import Database
from keepnet.store.rows import checks

_PLACES_KEPT = 20


class SavedLink(msgspec.Struct):
    link: Link
    places: int  # of which the link has the first few


class SavedHead(CheckResult, kw_only=True):
    """A report without its links. One of format 1 names no run."""

    run: int | None = None
    made_at: datetime | None = None


def save_report(db: Database, crawl_id: int, run: int, report: CheckResult) -> None:
    def packed(link: Link) -> bytes:
        return msgspec.json.encode(
            SavedLink(msgspec.structs.replace(link, places=link.places[:_PLACES_KEPT]), len(link.places))
        )

    facts = {"summary": report.summary, "links": [], "mended": report.mended, "notes": report.notes}
    head = msgspec.json.encode(facts | {"run": run, "made_at": clock.to_datetime(clock.now())})
    checks.replace_report(db, crawl_id, head, ((link.verdict, packed(link)) for link in report.links))


def report_head(db: Database, crawl_id: int) -> SavedHead | None:
    saved = checks.get_report_head(db, crawl_id)
    return msgspec.json.decode(saved, type=SavedHead) if saved else None


def reported_links(
    db: Database, crawl_id: int, verdict: str | None, after: int, limit: int
) -> list[tuple[int, SavedLink]]:
    return [
        (number, msgspec.json.decode(link, type=SavedLink))
        for number, link in checks.get_reported_links(db, crawl_id, verdict, after, limit)
    ]
