"""Deleting and pruning. Rows go first, in one transaction; files follow, so a kill loses nothing."""

from keepnet.model import Standing
from keepnet.store.db.database import Database, id_list
from keepnet.store.maintenance.compaction import MaintenanceReport, maintaining, rewrite_wasteful
from keepnet.store.reading.view import END_OF_TIME, NEWEST
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import WORKING_TABLES
from keepnet.store.storage import Storage


class _DryRunError(Exception):
    """Rolls a dry run back."""


def delete_crawls(storage: Storage, crawls: list[SavedCrawl]) -> MaintenanceReport:
    db, ids = storage.db, id_list(crawl.id for crawl in crawls)
    with maintaining(storage, crawls) as report:
        with db.transaction():
            report.captures_removed = db.execute(f"DELETE FROM capture WHERE crawl_id IN ({ids})")
            for table in ("visit", *WORKING_TABLES):
                db.execute(f"DELETE FROM {table} WHERE run_id IN (SELECT id FROM run WHERE crawl_id IN ({ids}))")
            report.runs_removed = db.execute(f"DELETE FROM run WHERE crawl_id IN ({ids})")
            for table in ("link_history", "reported_link"):
                db.execute(f"DELETE FROM {table} WHERE crawl_id IN ({ids})")
            db.execute(f"DELETE FROM crawl WHERE id IN ({ids})")
            drop_unused_rows(db)
        rewrite_wasteful(storage, report)
    return report


def prune(storage: Storage, crawls: list[SavedCrawl], before: int, *, dry_run: bool) -> MaintenanceReport:
    """Drops runs that ended before a time. The view at that time, and every later one, stays as it was."""
    with maintaining(storage, crawls) as report:
        try:
            with storage.db.transaction():
                for crawl in crawls:
                    _prune_crawl(storage.db, crawl.id, before, report)
                drop_unused_rows(storage.db)
                if dry_run:
                    raise _DryRunError
        except _DryRunError:
            return report
        rewrite_wasteful(storage, report)
    return report


def _prune_crawl(db: Database, crawl_id: int, before: int, report: MaintenanceReport) -> None:
    old = (
        "SELECT id FROM run WHERE crawl_id = :crawl AND finished_at < :at "
        "AND id < (SELECT max(id) FROM run WHERE crawl_id = :crawl)"
    )
    given = {"crawl": crawl_id, "at": before, "run": END_OF_TIME}
    in_view = f"SELECT ({NEWEST}) FROM (SELECT DISTINCT url_id FROM capture WHERE crawl_id = :crawl) known"
    count_runs = "SELECT count(*) FROM run WHERE crawl_id = ? AND NOT is_pruned"
    report.runs_removed += db.value(count_runs, [crawl_id])
    # A page that later runs confirmed is held by them: its body stays for as long as any capture names it.
    report.captures_removed += db.execute(
        f"DELETE FROM capture WHERE id IN (SELECT id FROM capture WHERE run_id IN ({old}) EXCEPT {in_view})", given
    )
    db.execute(
        f"DELETE FROM capture WHERE run_id IN ({old}) AND standing = '{Standing.GONE}' AND NOT EXISTS (SELECT 1 FROM "
        "capture older WHERE older.crawl_id = :crawl AND older.url_id = capture.url_id AND older.at < capture.at)",
        given,
    )
    db.execute(
        f"DELETE FROM visit WHERE run_id IN ({old}) AND NOT EXISTS (SELECT 1 FROM capture WHERE id = capture_id)", given
    )
    db.execute(
        f"DELETE FROM run WHERE id IN ({old}) AND NOT EXISTS (SELECT 1 FROM capture WHERE run_id = run.id)", given
    )
    # What is left of the others would give false answers if it were taken for a run.
    last_old = "SELECT max(id) FROM run WHERE crawl_id = :crawl AND finished_at < :at"
    db.execute(f"UPDATE run SET is_pruned = TRUE WHERE id IN ({old}) AND id < ({last_old})", given)
    report.runs_removed -= db.value(count_runs, [crawl_id])


def drop_unused_rows(db: Database) -> None:
    def drop(table: str, key: str, *uses: str) -> None:
        # EXCEPT, since PostgreSQL takes quadratic time over a large NOT IN.
        others = "".join(f" EXCEPT SELECT {column} FROM {user}" for user, column in (use.split(".") for use in uses))
        db.execute(f"DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table}{others})")

    drop("record", "id", "capture.record_id", "capture.body_id", "capture.rendered_id")
    drop("start_list", "id", "crawl.start_list_id", "run.start_list_id")
    drop("links", "id", "capture.links_id")
    drop("content", "id", "capture.content_id")
    drop("url", "id", "capture.url_id", "visit.url_id", "visit.parent_id")
    for table, key, use in (("imported_body", "capture_id", "capture"), ("extraction", "content_id", "content")):
        db.execute(f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM {use} WHERE id = {key})")
    for table in ("tally", "host_activity", "rule_progress"):
        db.execute(f"DELETE FROM {table} WHERE run_id NOT IN (SELECT id FROM run)")
