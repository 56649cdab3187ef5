"""Deleting and pruning. Rows go first, in short transactions that each leave the store sound; files follow."""

from keepnet.model import Standing
from keepnet.store.db.database import Database, Row, id_list
from keepnet.store.maintenance.compaction import rewrite_wasteful
from keepnet.store.maintenance.locking import TOPIC, MaintenanceReport, maintaining
from keepnet.store.maintenance.unused_rows import drop_hidden_crawls, drop_run, drop_unused_rows, shrink_database
from keepnet.store.reading.view import NEWEST, View
from keepnet.store.rows.crawls import HIDDEN, SavedCrawl
from keepnet.store.rows.runs import SavedRun, runs_with_captures
from keepnet.store.storage import Storage

_CAPTURES = f"""SELECT id, url_id, id = coalesce({NEWEST}, 0), standing = '{Standing.GONE}' FROM capture known
    WHERE run_id = :own AND id > :after ORDER BY id"""
_HAS_OLDER = """EXISTS (SELECT 1 FROM capture older
    WHERE older.crawl_id = capture.crawl_id AND older.url_id = capture.url_id AND older.at < capture.at)"""


def delete_crawls(storage: Storage, crawls: list[SavedCrawl]) -> MaintenanceReport:
    db, ids = storage.db, id_list(crawl.id for crawl in crawls)
    with maintaining(storage, crawls) as report:
        report.captures_removed = db.value(f"SELECT count(*) FROM capture WHERE crawl_id IN ({ids})")
        report.runs_removed = db.value(f"SELECT count(*) FROM run WHERE crawl_id IN ({ids})")
        db.execute(f"UPDATE crawl SET kind = ?, name = CAST(id AS TEXT) WHERE id IN ({ids})", [HIDDEN])
        drop_hidden_crawls(db)
        _free_space(storage, [], report)
    return report


def prune(storage: Storage, crawls: list[SavedCrawl], before: int, *, dry_run: bool) -> MaintenanceReport:
    """Drops runs that ended before a time. The view at that time, and every later one, stays as it was."""
    with maintaining(storage, crawls) as report:
        for crawl in crawls:
            _Pruning(storage.db, View(crawl.id, before), report, dry_run=dry_run).run()
        if not dry_run:
            drop_hidden_crawls(storage.db)
            drop_unused_rows(storage.db)
            _free_space(storage, crawls, report)
    return report


def _free_space(storage: Storage, held: list[SavedCrawl], report: MaintenanceReport) -> None:
    from keepnet.store.index.batches import drop_stale  # it loads NumPy

    drop_stale(storage)
    storage.db.shrink()  # first too, since rewriting may need the room
    rewrite_wasteful(storage, report)
    shrink_database(storage, held)


class _Pruning:
    """Prunes one crawl. A page that later runs confirmed is held by them: its body stays while a capture names it."""

    def __init__(self, db: Database, view: View, report: MaintenanceReport, *, dry_run: bool) -> None:
        self._db, self._view, self._report, self._is_dry = db, view, report, dry_run

    def run(self) -> None:
        runs = runs_with_captures(self._db, self._view.crawl_id)
        ended = [run for run in runs if run.finished_at is not None and run.finished_at < self._view.at]
        # The last run that is believed stays whole, and so do the quarantined ones after it, which may be accepted.
        newest = max((run.id for run in runs if not run.is_withheld), default=0)
        standing = max((run.id for run in ended if not run.is_withheld), default=0)
        old = [run for run in ended if run.id < newest]
        if not self._is_dry:  # first, since what is left of a run would give false answers if it were taken for one
            marked = id_list(run.id for run in old if run.id != standing)
            self._db.execute(f"UPDATE run SET is_pruned = TRUE WHERE id IN ({marked})")
        for run in old:
            is_empty = not self._prune_run(run)
            self._report.runs_removed += not run.is_pruned and (is_empty or run.id != standing)
            if is_empty and not self._is_dry:
                drop_run(self._db, run.id)

    def _prune_run(self, run: SavedRun) -> int:
        """Drops what a run has outside the view, and gives the number of its captures that stay."""
        db, kept = self._db, []

        def count(rows: list[Row]) -> None:
            kept.append(sum(bool(is_in_view) for _, _, is_in_view, _ in rows))
            self._report.captures_removed += len(rows) - kept[-1]

        def drop(rows: list[Row]) -> None:
            count(rows)
            doomed = id_list(capture_id for capture_id, _, is_in_view, _ in rows if not is_in_view)
            marks = id_list(capture_id for capture_id, _, is_in_view, is_mark in rows if is_in_view and is_mark)
            urls = id_list(url_id for _, url_id, is_in_view, _ in rows if not is_in_view)
            db.execute(f"DELETE FROM visit WHERE run_id = {run.id} AND url_id IN ({urls}) AND capture_id IN ({doomed})")
            db.execute(f"DELETE FROM capture WHERE id IN ({doomed})")
            kept[-1] -= db.execute(f"DELETE FROM capture WHERE id IN ({marks}) AND NOT {_HAS_OLDER}")

        batches = db.batches(_CAPTURES, self._view.values | {"own": run.id})
        if self._is_dry:
            for rows in batches:
                count(rows)
        else:
            db.write_in_turns(batches, drop, TOPIC)
            self._drop_bare_visits(run)
        return sum(kept)

    def _drop_bare_visits(self, run: SavedRun) -> None:
        def drop(rows: list[Row]) -> None:
            sql = "DELETE FROM visit WHERE run_id = ? AND url_id BETWEEN ? AND ? AND capture_id IS NULL"
            self._db.execute(sql, [run.id, rows[0][0], rows[-1][0]])

        visits = "SELECT url_id FROM visit WHERE run_id = :own AND url_id > :after ORDER BY url_id"
        self._db.write_in_turns(self._db.batches(visits, {"own": run.id}), drop, TOPIC)
