"""A saved check's newest report, kept a link to a row so that any part of it can be shown at once."""

import msgspec

from keepnet.checking.results import CheckResult, Link
from keepnet.store import Database
from keepnet.store.rows import checks

_PLACES_KEPT = 20


class SavedLink(msgspec.Struct):
    link: Link
    places: int  # of which the link has the first few


def save_report(db: Database, crawl_id: int, report: CheckResult) -> None:
    def packed(link: Link) -> bytes:
        return msgspec.json.encode(
            SavedLink(msgspec.structs.replace(link, places=link.places[:_PLACES_KEPT]), len(link.places))
        )

    head = msgspec.json.encode(msgspec.structs.replace(report, links=[]))
    checks.replace_report(db, crawl_id, head, ((link.verdict, packed(link)) for link in report.links))


def report_head(db: Database, crawl_id: int) -> CheckResult | None:
    """Gives a check's newest report, without its links."""
    saved = checks.get_report_head(db, crawl_id)
    return msgspec.json.decode(saved, type=CheckResult) if saved else None


def reported_links(
    db: Database, crawl_id: int, verdict: str | None, after: int, limit: int
) -> list[tuple[int, SavedLink]]:
    return [
        (number, msgspec.json.decode(link, type=SavedLink))
        for number, link in checks.get_reported_links(db, crawl_id, verdict, after, limit)
    ]
