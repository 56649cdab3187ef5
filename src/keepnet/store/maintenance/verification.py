"""Checks the database against the archive."""

import hashlib
from collections import deque
from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec import Struct

from keepnet.errors import DamageError, UnwritableError
from keepnet.model import Problem, digest_text
from keepnet.store.archive import s3
from keepnet.store.archive.reader import Location, RecordReader, forget_reads
from keepnet.store.archive.segments import archive_places, path_of, recover, size_of
from keepnet.store.db.database import Database
from keepnet.store.maintenance.locking import TOPIC, records_held
from keepnet.store.places import is_s3
from keepnet.store.storage import Storage

_REFERENCES = (
    ("capture", "record_id", "record"),
    ("capture", "body_id", "record"),
    ("capture", "rendered_id", "record"),
    ("capture", "content_id", "content"),
    ("capture", "links_id", "links"),
    ("capture", "run_id", "run"),
    ("capture", "url_id", "url"),
    ("visit", "capture_id", "capture"),
    ("crawl", "start_list_id", "start_list"),
    ("run", "start_list_id", "start_list"),
    ("record", "segment_id", "segment"),
)


class Verification(Struct, frozen=True):
    segments: int
    records: int
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(storage: Storage) -> Verification:
    """Marks the records that it can't read, so that the next run asks for their pages whole and refers to none."""
    with records_held(storage):
        return _verify(storage)


def _verify(storage: Storage) -> Verification:
    db = storage.db
    forget_reads()
    for place in filter(is_s3, archive_places(storage)):
        s3.check_bucket(place)
    with suppress(UnwritableError):
        recover(storage)
    problems = [Problem("database", line) for line in db.faults()]
    for table, column, target in _REFERENCES:
        is_there = f"EXISTS (SELECT 1 FROM {target} WHERE id = {table}.{column})"
        if count := db.value(f"SELECT count(*) FROM {table} WHERE {column} IS NOT NULL AND NOT {is_there}"):
            problems.append(Problem("database", f"{count} rows of {table} name a {target} that is missing"))
    segments = db.rows("SELECT id, place, name, length, state FROM segment WHERE state != 'dead' AND length > 0")
    damaged: dict[int, str] = {}
    for segment_id, place, name, length, state in segments:
        path = path_of(storage.place, place, name)
        if (size := size_of(path)) is None:
            problems.append(Problem(path, "the segment is missing"))
        elif size < length or (size > length and state == "sealed"):
            problems.append(Problem(path, f"the segment has {size:,} bytes, and should have {length:,}"))
        damaged.update(_damaged_records(storage, segment_id, path, length, size or 0))
    with suppress(UnwritableError):
        _mark_lost(db, damaged.keys())
    problems += _pages_of(storage, damaged)
    return Verification(len(segments), db.value("SELECT count(*) FROM record"), problems)


def _mark_lost(db: Database, lost: Set[int]) -> None:
    changed = lost ^ set(db.column("SELECT id FROM record WHERE is_lost"))
    sql = "UPDATE record SET is_lost = ? WHERE id = ?"
    db.write_in_turns(changed, lambda record_id: db.execute(sql, [record_id in lost, record_id]), TOPIC)


def _damaged_records(
    storage: Storage, segment_id: int, path: str, committed: int, size: int
) -> Iterator[tuple[int, str]]:
    """Reads as far as the segment had been committed before its size was taken, since a crawl may be adding to it."""
    sql = """SELECT start, length, id, warc_id FROM record WHERE segment_id = :id AND start > :after AND start < :end
        ORDER BY start"""
    for start, length, record_id, warc_id in storage.db.scan(sql, {"id": segment_id, "end": committed}):
        try:
            location = Location(path, start, length)
            if start + length > size:
                raise location.damage("the segment ends early")
            record = RecordReader(location)
            # A record with a body may have only that body's digest. Its member's checksum covers its head.
            block_digest = record.fields.get("warc-block-digest")
            digest = hashlib.sha256(record.stored_head if block_digest else b"")
            for piece in record.payload():
                digest.update(piece)
            if "warc-concurrent-to" in record.fields:  # its request follows it
                deque(chain.from_iterable(location.records()), 0)
        except DamageError:
            yield record_id, f"its record in {Path(path).name} can't be read"
            continue
        expected = block_digest or record.fields.get("warc-payload-digest")
        if record.fields.get("warc-record-id") != warc_id or digest_text(digest) != expected:
            yield record_id, f"its record in {Path(path).name} is not the one that was written"


def _pages_of(storage: Storage, damaged: dict[int, str]) -> Iterator[Problem]:
    if not damaged:
        return
    sql = """SELECT c.id, record_id, body_id, rendered_id, text, name, number FROM capture c JOIN url ON url.id = url_id
        JOIN run ON run.id = run_id JOIN crawl ON crawl.id = c.crawl_id WHERE c.id > :after ORDER BY c.id"""
    for _, *record_ids, url, name, number in storage.db.scan(sql, {}):
        if cause := next((damaged[record_id] for record_id in record_ids if record_id in damaged), None):
            yield Problem(url, f"{cause} (run {number} of {name})")
