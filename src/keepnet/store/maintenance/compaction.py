"""Merging and moving segments. Each record is in its new place, durably, before its old one is given up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from keepnet.errors import StoreError
from keepnet.store.archive.reader import Location
from keepnet.store.archive.segments import check_archive, path_of, recover
from keepnet.store.archive.writer import SEGMENT_SIZE, SegmentWriter
from keepnet.store.db.database import Row, id_list, overwriting
from keepnet.store.places import is_s3
from keepnet.store.reading.view import END_OF_TIME
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.storage import Storage

_SMALL_SEGMENT = SEGMENT_SIZE // 8
_LONGEST_WARCINFO = 400
_MOST_MOVES = 200_000  # held in memory until they are committed
_RECORD = "id, segment_id, start, length, warc_id, date"


class MaintenanceReport(Struct):
    """What `delete`, `prune` or `compact` did."""

    runs_removed: int = 0
    captures_removed: int = 0
    segments_removed: int = 0
    segments_written: int = 0
    bytes_freed: int = 0


@contextmanager
def maintaining(storage: Storage, crawls: list[SavedCrawl]) -> Iterator[MaintenanceReport]:
    if (release := storage.locks.take("housekeeping", 1.0)) is None:
        raise StoreError("Another prune, compact, delete or repair is at work on this store. Wait for it to end.")
    with ExitStack() as stack:
        stack.callback(release)
        for crawl in crawls:
            stack.enter_context(storage.holding(crawl.id, crawl.name))
        recover(storage)
        report, size = MaintenanceReport(), "SELECT coalesce(sum(length), 0) FROM segment"
        before = storage.db.value(size)
        yield report
        report.bytes_freed = max(0, before - storage.db.value(size))


def compact(storage: Storage, before: int | None, to: str | None) -> MaintenanceReport:
    """Merges small segments; with `to`, moves segments there. `before` spares those that hold newer records."""
    with maintaining(storage, []) as report:
        rows = storage.db.rows(
            "SELECT id, place, length FROM segment s WHERE state = 'sealed' AND NOT EXISTS "
            "(SELECT 1 FROM record WHERE segment_id = s.id AND (date >= ? OR is_lost)) ORDER BY id",
            [END_OF_TIME if before is None else before],
        )
        if to is not None:
            check_archive(to if is_s3(to) else None)
            _rewrite(storage, [segment_id for segment_id, place, _ in rows if place != to], to, report)
            return report
        for place, small in _by_place(row for row in rows if row[2] < _SMALL_SEGMENT).items():
            _rewrite(storage, small if len(small) > 1 else [], place, report)
        rewrite_wasteful(storage, report)
    return report


def rewrite_wasteful(storage: Storage, report: MaintenanceReport, torn: Iterable[int] = ()) -> None:
    """Rewrites segments that hold bytes which no row names, so that what was deleted is gone from the disk too.

    One with a record that can't be read stays as it is.
    """
    wasteful = storage.db.rows(
        "SELECT s.id, place FROM segment s LEFT JOIN record ON segment_id = s.id WHERE state = 'sealed' GROUP BY s.id "
        "HAVING count(nullif(is_lost, FALSE)) = 0 AND (count(start) = 0 OR min(start) + sum(record.length) < s.length "
        f"OR min(start) > {_LONGEST_WARCINFO} OR s.id IN ({id_list(torn)})) ORDER BY s.id"
    )
    for place, segment_ids in _by_place(wasteful).items():
        _rewrite(storage, segment_ids, place, report)


def _by_place(rows: Iterable[Row]) -> dict[str | None, list[int]]:
    segment_ids = defaultdict(list)
    for segment_id, place, *_ in rows:
        segment_ids[place].append(segment_id)
    return segment_ids


def _rewrite(storage: Storage, segment_ids: list[int], to: str | None, report: MaintenanceReport) -> None:
    db = storage.db
    moves: list[Row] = []
    emptied: list[int] = []
    written = set()
    with SegmentWriter(storage, to) as writer:
        for segment_id in segment_ids:
            path = path_of(storage.place, *db.rows("SELECT place, name FROM segment WHERE id = ?", [segment_id])[0])
            for row in db.rows(f"SELECT {_RECORD} FROM record WHERE segment_id = ? ORDER BY start", [segment_id]):
                moves.append((row[0], *writer.append(Location(path, *row[2:4]).raw()), *row[4:]))
            emptied.append(segment_id)
            if writer.size < SEGMENT_SIZE and len(moves) < _MOST_MOVES and segment_id != segment_ids[-1]:
                continue
            writer.make_durable(point := writer.checkpoint())
            with writer.committing([point], "housekeeping"):
                db.put("record", _RECORD, moves, overwriting("id", "segment_id, start, length"))
                db.execute(f"UPDATE segment SET state = 'dead' WHERE id IN ({id_list(emptied)})")
            written |= {move[1] for move in moves}
            moves, emptied = [], []
            recover(storage)
    report.segments_removed += len(segment_ids)
    report.segments_written += len(written)
