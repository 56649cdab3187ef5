"""A saved check's newest report, kept a link to a row so that any part of it can be shown at once."""

import msgspec

from keepnet.checking.results import CheckResult, Link
from keepnet.store.db.database import Database

_PLACES_KEPT = 20


class SavedLink(msgspec.Struct):
    link: Link
    places: int  # of which the link has the first few


def save_report(db: Database, crawl_id: int, report: CheckResult) -> None:
    def packed(link: Link) -> bytes:
        return msgspec.json.encode(
            SavedLink(msgspec.structs.replace(link, places=link.places[:_PLACES_KEPT]), len(link.places))
        )

    with db.transaction(f"crawl-{crawl_id}"):
        db.execute("DELETE FROM reported_link WHERE crawl_id = ?", [crawl_id])
        rows = [(crawl_id, number, link.verdict, packed(link)) for number, link in enumerate(report.links, 1)]
        db.put("reported_link", "crawl_id, number, verdict, link", rows)
        db.execute(
            "UPDATE crawl SET report = ? WHERE id = ?",
            [msgspec.json.encode(msgspec.structs.replace(report, links=[])), crawl_id],
        )


def report_head(db: Database, crawl_id: int) -> CheckResult | None:
    """Without its links."""
    saved = db.value("SELECT report FROM crawl WHERE id = ?", [crawl_id])
    return msgspec.json.decode(saved, type=CheckResult) if saved else None


def reported_links(
    db: Database, crawl_id: int, verdict: str | None, after: int, limit: int
) -> list[tuple[int, SavedLink]]:
    sql = (
        "SELECT number, link FROM reported_link WHERE crawl_id = ? AND verdict = coalesce(?, verdict) "
        "AND number > ? ORDER BY number LIMIT ?"
    )
    return [
        (number, msgspec.json.decode(link, type=SavedLink))
        for number, link in db.rows(sql, [crawl_id, verdict, after, limit])
    ]
