"""Deleting, pruning and compacting. Rows go first, in one transaction; files follow, so a kill loses nothing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from keepnet.errors import StoreError
from keepnet.records import Standing
from keepnet.store.archive import Location
from keepnet.store.crawls import SavedCrawl
from keepnet.store.database import Database, id_list
from keepnet.store.folder import Folder
from keepnet.store.segments import SEGMENT_SIZE, SegmentWriter, path_of, recover
from keepnet.store.selection import END_OF_TIME, NEWEST

_SMALL_SEGMENT = SEGMENT_SIZE // 8


class Housekeeping(Struct):
    """What `delete`, `prune` or `compact` did."""

    runs_removed: int = 0
    captures_removed: int = 0
    segments_removed: int = 0
    segments_written: int = 0
    bytes_freed: int = 0


class _RehearsalError(Exception):
    """Rolls a dry run back."""


def delete_crawls(folder: Folder, crawls: list[SavedCrawl]) -> Housekeeping:
    db, ids = folder.db, id_list(crawl.id for crawl in crawls)
    with _keeping_house(folder, crawls) as report:
        with db.transaction():
            report.captures_removed = db.execute(f"DELETE FROM capture WHERE crawl_id IN ({ids})")
            for table in ("visit", "trap_budget"):
                db.execute(f"DELETE FROM {table} WHERE run_id IN (SELECT id FROM run WHERE crawl_id IN ({ids}))")
            report.runs_removed = db.execute(f"DELETE FROM run WHERE crawl_id IN ({ids})")
            for table in ("link_history", "reported_link"):
                db.execute(f"DELETE FROM {table} WHERE crawl_id IN ({ids})")
            db.execute(f"DELETE FROM crawl WHERE id IN ({ids})")
            _drop_unused_rows(db)
        _rewrite_wasteful(folder, report)
    return report


def prune(folder: Folder, crawls: list[SavedCrawl], before: int, *, dry_run: bool) -> Housekeeping:
    """Drops runs that ended before a time. The view at that time, and every later one, stays as it was."""
    with _keeping_house(folder, crawls) as report:
        try:
            with folder.db.transaction():
                for crawl in crawls:
                    _prune_crawl(folder.db, crawl.id, before, report)
                _drop_unused_rows(folder.db)
                if dry_run:
                    raise _RehearsalError
        except _RehearsalError:
            return report
        _rewrite_wasteful(folder, report)
    return report


def compact(folder: Folder, before: int | None, to: str | None) -> Housekeeping:
    """Merges small segments; with `to`, moves segments there. `before` spares those that hold newer records."""
    with _keeping_house(folder, []) as report:
        rows = folder.db.rows(
            "SELECT id, place, length FROM segment s WHERE state = 'sealed' AND NOT EXISTS "
            "(SELECT 1 FROM record WHERE segment_id = s.id AND date >= ?) ORDER BY id",
            [END_OF_TIME if before is None else before],
        )
        if to is not None:
            _rewrite(folder, [row[0] for row in rows if row[1] != to], to, report)
            return report
        for place in {row[1] for row in rows}:
            small = [row[0] for row in rows if row[1] == place and row[2] < _SMALL_SEGMENT]
            _rewrite(folder, small if len(small) > 1 else [], place, report)
        _rewrite_wasteful(folder, report)
    return report


@contextmanager
def _keeping_house(folder: Folder, crawls: list[SavedCrawl]) -> Iterator[Housekeeping]:
    if (lock := folder.lock("housekeeping")) is None:
        raise StoreError("Another prune, compact or delete is at work on this store. Wait for it to end.")
    with ExitStack() as stack:
        stack.callback(lock.release)
        for crawl in crawls:
            stack.enter_context(folder.holding(crawl.id, crawl.name))
        # A file is removed only after the transaction that gave it up, which must therefore outlast a power cut.
        folder.db.execute("PRAGMA synchronous = FULL")
        stack.callback(folder.db.execute, "PRAGMA synchronous = NORMAL")
        recover(folder)
        report, size = Housekeeping(), "SELECT total(length) FROM segment"
        before = folder.db.value(size)
        yield report
        report.bytes_freed = max(0, int(before - folder.db.value(size)))


def _prune_crawl(db: Database, crawl_id: int, before: int, report: Housekeeping) -> None:
    old = (
        "SELECT id FROM run WHERE crawl_id = :crawl AND finished_at < :at "
        "AND id < (SELECT max(id) FROM run WHERE crawl_id = :crawl)"
    )
    given = {"crawl": crawl_id, "at": before, "run": END_OF_TIME}
    in_view = f"SELECT coalesce(({NEWEST}), 0) FROM (SELECT DISTINCT url_id FROM capture WHERE crawl_id = :crawl) known"
    count_runs = "SELECT count(*) FROM run WHERE crawl_id = ? AND NOT is_pruned"
    report.runs_removed += db.value(count_runs, [crawl_id])
    # A page that later runs confirmed is held by them: its body stays for as long as any capture names it.
    report.captures_removed += db.execute(
        f"DELETE FROM capture WHERE run_id IN ({old}) AND id NOT IN ({in_view})", given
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
    db.execute(f"UPDATE run SET is_pruned = 1 WHERE id IN ({old}) AND id < ({last_old})", given)
    report.runs_removed -= db.value(count_runs, [crawl_id])


def _drop_unused_rows(db: Database) -> None:
    def unused(table: str, *columns: str, key: str = "id") -> None:
        used = " UNION ALL ".join(f"SELECT {column} FROM capture WHERE {column} IS NOT NULL" for column in columns)
        db.execute(f"DELETE FROM {table} WHERE {key} NOT IN ({used})")

    unused("record", "record_id", "body_id", "rendered_id")
    for table in ("host_activity", "rule_progress"):
        db.execute(f"DELETE FROM {table} WHERE run_id NOT IN (SELECT id FROM run)")
    unused("imported_body", "id", key="capture_id")
    unused("links", "links_id")
    unused("content", "content_id")
    unused("extraction", "content_id", key="content_id")
    db.execute(
        "DELETE FROM url WHERE id NOT IN (SELECT url_id FROM capture UNION ALL SELECT url_id FROM visit "
        "UNION ALL SELECT parent_id FROM visit WHERE parent_id IS NOT NULL)"
    )


def _rewrite_wasteful(folder: Folder, report: Housekeeping) -> None:
    """Those that hold bytes which no row names, so that what was deleted is gone from the disk too."""
    wasteful = folder.db.rows(
        "SELECT s.id, place FROM segment s LEFT JOIN record ON segment_id = s.id WHERE state = 'sealed' GROUP BY s.id "
        "HAVING count(start) = 0 OR min(start) + total(record.length) < s.length OR min(start) > 400 ORDER BY s.id"
    )
    for place in {row[1] for row in wasteful}:
        _rewrite(folder, [row[0] for row in wasteful if row[1] == place], place, report)


def _rewrite(folder: Folder, segment_ids: list[int], to: str | None, report: Housekeeping) -> None:
    db = folder.db
    written = set()
    with SegmentWriter(folder, to) as writer:
        for segment_id in segment_ids:
            path = path_of(folder, *db.rows("SELECT place, name FROM segment WHERE id = ?", [segment_id])[0])
            records = db.rows("SELECT id, start, length FROM record WHERE segment_id = ? ORDER BY start", [segment_id])
            moves = [(*writer.append(Location(path, start, size).raw()), record) for record, start, size in records]
            writer.sync()
            with db.transaction():
                db.execute_many("UPDATE record SET segment_id = ?, start = ?, length = ? WHERE id = ?", moves)
                db.execute("UPDATE segment SET state = 'dead' WHERE id = ?", [segment_id])
                writer.commit()
            written |= {move[0] for move in moves}
            recover(folder)
            writer.roll_if_full()
    report.segments_removed += len(segment_ids)
    report.segments_written += len(written)
