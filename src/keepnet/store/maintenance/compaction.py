"""Merging, packing and moving segments. Each record is in its new place, durably, before its old one is given up."""

import logging
import random
import shutil
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from keepnet.page.http.decoding import Decoded
from keepnet.store.archive.packing import SUFFIX, Packer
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
_SMALL_PACKED_SEGMENT = SEGMENT_SIZE // 64  # about as many pages as the above
_MOST_SAMPLES, _LONGEST_SAMPLE, _SAMPLED_BYTES = 5000, 128 * 1024, 6 * 1024**2  # the last as they lie, compressed
_LONGEST_WARCINFO = 400
_MOST_MOVES = 200_000  # held in memory until they are committed
_SPARE_ROOM = 128 * 1024
_RECORD = "id, segment_id, start, length, warc_id, date"


class _Segment(NamedTuple):
    id: int
    place: str | None
    name: str
    length: int

    @property
    def is_packed(self) -> bool:
        return self.name.endswith(SUFFIX)


def compact(storage: Storage, before: int | None, to: str | None, *, pack: bool = False) -> MaintenanceReport:
    """Merges small segments, or packs them; with `to`, moves them there. `before` spares those with newer records."""
    with maintaining(storage, []) as report:
        drop_hidden_crawls(storage.db)
        rows = storage.db.rows(
            "SELECT id, place, name, length FROM segment s WHERE state = 'sealed' AND NOT EXISTS "
            "(SELECT 1 FROM record WHERE segment_id = s.id AND (date >= ? OR is_lost)) ORDER BY id",
            [END_OF_TIME if before is None else before],
        )
        segments = list(map(_Segment._make, rows))
        if to is not None:
            check_archive(to if is_s3(to) else None)
            moved = [one for one in segments if one.place != to or (pack and not one.is_packed)]
            _rewrite(storage, moved, to, report, pack=pack)
            return report
        for place, there in _by_place(segments).items():
            if pack:
                wanted = [one for one in there if not one.is_packed or one.length < _SMALL_PACKED_SEGMENT]
                for own in _by_crawl(storage, wanted):
                    if len(own) > 1 or not own[0].is_packed:
                        _pack(storage, own, place, report)
            else:
                small = [one for one in there if not one.is_packed and one.length < _SMALL_SEGMENT]
                _rewrite(storage, small if len(small) > 1 else [], place, report)
        rewrite_wasteful(storage, report)
        shrink_database(storage)
    return report


def rewrite_wasteful(storage: Storage, report: MaintenanceReport, torn: Iterable[int] = ()) -> None:
    """Rewrites segments that hold bytes which no row names, so that what was deleted is gone from the disk too.

    One with a record that can't be read stays as it is. The emptiest go first, and make room for the others.
    """
    wasteful = storage.db.rows(
        "SELECT s.id, place, name, s.length FROM segment s LEFT JOIN record ON segment_id = s.id "
        "WHERE state = 'sealed' GROUP BY s.id HAVING count(nullif(is_lost, FALSE)) = 0 "
        "AND (count(start) = 0 OR min(start) + sum(record.length) < s.length "
        f"OR min(start) > {_LONGEST_WARCINFO} + dictionary_size OR s.id IN ({id_list(torn)})) "
        "ORDER BY coalesce(sum(record.length), 0), s.id"
    )
    for place, segments in _by_place(map(_Segment._make, wasteful)).items():
        _rewrite(storage, segments, place, report)


def _by_place(segments: Iterable[_Segment]) -> dict[str | None, list[_Segment]]:
    groups = defaultdict(list)
    for segment in segments:
        groups[segment.place].append(segment)
    return groups


def _by_crawl(storage: Storage, segments: list[_Segment]) -> Iterable[list[_Segment]]:
    """Groups segments by the crawl that their records are from, since a dictionary fits one site."""
    sql = "SELECT (SELECT segment_id FROM record WHERE record.id = body_id), min(crawl_id) FROM capture GROUP BY 1"
    own = sql.replace("body_id", "record_id")
    crawl_ids = {row[0]: row[1] for one in (sql, own) for row in storage.db.rows(one)} if segments else {}
    groups = defaultdict(list)
    for segment in segments:
        groups[crawl_ids.get(segment.id)].append(segment)
    return groups.values()


def _rewrite(
    storage: Storage, segments: list[_Segment], to: str | None, report: MaintenanceReport, *, pack: bool = False
) -> None:
    """Rewrites segments. What was packed is packed anew: its old dictionary may quote pages that were deleted."""
    _move(storage, [one for one in segments if not (pack or one.is_packed)], to, None, report)
    for own in _by_crawl(storage, [one for one in segments if pack or one.is_packed]):
        _pack(storage, own, to, report)


def _pack(storage: Storage, segments: list[_Segment], to: str | None, report: MaintenanceReport) -> None:
    """Packs segments, with a dictionary for each gigabyte or so of gzip."""
    batches, size = defaultdict(list), 0
    for segment in segments:
        batches[size // SEGMENT_SIZE].append(segment)
        size += segment.length
    for batch in batches.values():
        _move(storage, batch, to, Packer(_samples_of(storage, batch)), report)


def _samples_of(storage: Storage, segments: list[_Segment]) -> list[bytes]:
    """Reads the start of records from all over these segments."""
    paths = {one.id: path_of(storage.place, one.place, one.name) for one in segments}
    among = f"FROM record WHERE segment_id IN ({id_list(paths)})"
    count, size = storage.db.rows(f"SELECT count(*), sum(least(length, ?)) {among}", [_LONGEST_SAMPLE // 4])[0]
    share, chance = min(_MOST_SAMPLES / (count or 1), _SAMPLED_BYTES / int(size or 1)), random.Random(0)
    return [
        Decoded(next(Location(path, *span).records()), None).up_to(_LONGEST_SAMPLE)[0]
        for segment_id, path in paths.items()
        for span in storage.db.rows("SELECT start, length FROM record WHERE segment_id = ? ORDER BY 1", [segment_id])
        if chance.random() < share
    ]


def _move(
    storage: Storage, segments: list[_Segment], to: str | None, packer: Packer | None, report: MaintenanceReport
) -> None:
    """Copies segments' records to new ones. Those that the disk has no room to copy are left, with a warning."""
    left = []
    with SegmentWriter(storage, to, packer) as writer:
        mover = _Mover(storage, writer, packer)
        for segment in segments:
            live = storage.db.value("SELECT coalesce(sum(length), 0) FROM record WHERE segment_id = ?", [segment.id])
            if mover.is_full or 2 * live + _SPARE_ROOM > _room_at(storage, to) or (live and not mover.moves):
                mover.commit()
            if live and live + _SPARE_ROOM > _room_at(storage, to):
                left.append(live)
            else:
                mover.take(segment)
        mover.commit()
    report.segments_removed += len(segments) - len(left)
    report.segments_written += len(mover.written)
    report.bytes_written += mover.size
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

    def __init__(self, storage: Storage, writer: SegmentWriter, packer: Packer | None) -> None:
        self._storage, self._writer, self._packer = storage, writer, packer
        self.moves: list[Row] = []
        self._emptied: list[int] = []
        self.written: set[int] = set()
        self.size = 0

    @property
    def is_full(self) -> bool:
        return self._writer.size >= SEGMENT_SIZE or len(self.moves) >= _MOST_MOVES

    def take(self, segment: _Segment) -> None:
        db, packer, path = self._storage.db, self._packer, path_of(self._storage.place, segment.place, segment.name)
        for row in db.rows(f"SELECT {_RECORD} FROM record WHERE segment_id = ? ORDER BY start", [segment.id]):
            old = Location(path, *row[2:4])
            pieces = chain.from_iterable(map(packer.frame, old.records())) if packer else old.raw()
            self.moves.append((row[0], *self._writer.append(pieces), *row[4:]))
        self._emptied.append(segment.id)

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
        self.size += sum(row[3] for row in self.moves)
        self.moves, self._emptied = [], []
        recover(self._storage)
