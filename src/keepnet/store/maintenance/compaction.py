"""Merging and moving segments. Each record is in its new place, durably, before its old one is given up."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from keepnet.store.archive.reader import Location
from keepnet.store.archive.segments import check_archive, path_of, recover
from keepnet.store.archive.writer import SEGMENT_SIZE, SegmentWriter
from keepnet.store.db.database import NO_LIMIT, Row, id_list, in_batches, overwriting
from keepnet.store.maintenance.locking import TOPIC, MaintenanceReport, maintaining
from keepnet.store.maintenance.unused_rows import drop_hidden_crawls, shrink_database
from keepnet.store.places import is_s3
from keepnet.store.reading.view import END_OF_TIME
from keepnet.store.storage import Storage
from keepnet.wording import bytes_text, plural

log = logging.getLogger("keepnet")

_SMALL_SEGMENT = SEGMENT_SIZE // 8
_LONGEST_WARCINFO = 400
_MOST_MOVES = 200_000  # held in memory until they are committed
_SPARE_ROOM = 128 * 1024
_RECORD = "id, segment_id, start, length, warc_id, date"


def compact(storage: Storage, before: int | None, to: str | None) -> MaintenanceReport:
    """Merges small segments; with `to`, moves segments there. `before` spares those that hold newer records."""
    with maintaining(storage, []) as report:
        drop_hidden_crawls(storage.db)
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
        shrink_database(storage)
    return report


def rewrite_wasteful(storage: Storage, report: MaintenanceReport, torn: Iterable[int] = ()) -> None:
    """Rewrites segments that hold bytes which no row names, so that what was deleted is gone from the disk too.

    One with a record that can't be read stays as it is. The emptiest go first, and make room for the others.
    """
    wasteful = storage.db.rows(
        "SELECT s.id, place FROM segment s LEFT JOIN record ON segment_id = s.id WHERE state = 'sealed' GROUP BY s.id "
        "HAVING count(nullif(is_lost, FALSE)) = 0 AND (count(start) = 0 OR min(start) + sum(record.length) < s.length "
        f"OR min(start) > {_LONGEST_WARCINFO} OR s.id IN ({id_list(torn)})) "
        "ORDER BY coalesce(sum(record.length), 0), s.id"
    )
    for place, segment_ids in _by_place(wasteful).items():
        _rewrite(storage, segment_ids, place, report)


def _by_place(rows: Iterable[Row]) -> dict[str | None, list[int]]:
    segment_ids = defaultdict(list)
    for segment_id, place, *_ in rows:
        segment_ids[place].append(segment_id)
    return segment_ids


def _rewrite(storage: Storage, segment_ids: list[int], to: str | None, report: MaintenanceReport) -> None:
    """Copies segments' records to new ones. Those that the disk has no room to copy are left, with a warning."""
    left = []
    with SegmentWriter(storage, to) as writer:
        mover = _Mover(storage, writer)
        for segment_id in segment_ids:
            live = storage.db.value("SELECT coalesce(sum(length), 0) FROM record WHERE segment_id = ?", [segment_id])
            if mover.is_full or 2 * live + _SPARE_ROOM > _room_at(storage, to) or (live and not mover.moves):
                mover.commit()
            if live and live + _SPARE_ROOM > _room_at(storage, to):
                left.append(live)
            else:
                mover.take(segment_id)
        mover.commit()
    report.segments_removed += len(segment_ids) - len(left)
    report.segments_written += len(mover.written)
    if left:
        log.warning(
            "There is no room to rewrite %s. Free %s and run `keepnet compact`, or move them with `compact --to`.",
            plural(len(left), "segment"),
            bytes_text(min(left) + _SPARE_ROOM),
        )


def _room_at(storage: Storage, place: str | None) -> int:
    folder = storage.folder if place is None else None if is_s3(place) else Path(place)
    return shutil.disk_usage(folder).free if folder and folder.is_dir() else NO_LIMIT


class _Mover:
    """Copies segments' records to a new segment, and then points their rows there."""

    def __init__(self, storage: Storage, writer: SegmentWriter) -> None:
        self._storage, self._writer = storage, writer
        self.moves: list[Row] = []
        self._emptied: list[int] = []
        self.written: set[int] = set()

    @property
    def is_full(self) -> bool:
        return self._writer.size >= SEGMENT_SIZE or len(self.moves) >= _MOST_MOVES

    def take(self, segment_id: int) -> None:
        db = self._storage.db
        path = path_of(self._storage.place, *db.rows("SELECT place, name FROM segment WHERE id = ?", [segment_id])[0])
        for row in db.rows(f"SELECT {_RECORD} FROM record WHERE segment_id = ? ORDER BY start", [segment_id]):
            self.moves.append((row[0], *self._writer.append(Location(path, *row[2:4]).raw()), *row[4:]))
        self._emptied.append(segment_id)

    def commit(self) -> None:
        """Points the rows at the copies, and removes the old segments. Until then, either place serves."""
        db, writer = self._storage.db, self._writer
        if not self._emptied:
            return
        writer.make_durable(point := writer.checkpoint())
        writer.commit_bytes([point])
        move = partial(db.put, "record", _RECORD, conflict=overwriting("id", "segment_id, start, length"))
        db.write_in_turns(in_batches(self.moves), move, TOPIC)
        db.execute(f"UPDATE segment SET state = 'dead' WHERE id IN ({id_list(self._emptied)})")
        self.written |= {row[1] for row in self.moves}
        self.moves, self._emptied = [], []
        recover(self._storage)
