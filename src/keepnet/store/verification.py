"""Checks the database against the archive."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from keepnet.errors import StoreError
from keepnet.records import Problem
from keepnet.store.archive import Location, Record
from keepnet.store.folder import Folder
from keepnet.store.segments import path_of, recover
from keepnet.store.warc import digest_text

_REFERENCES = (
    ("capture", "record_id", "record"),
    ("capture", "body_id", "record"),
    ("capture", "rendered_id", "record"),
    ("capture", "content_id", "content"),
    ("capture", "links_id", "links"),
    ("capture", "run_id", "run"),
    ("capture", "url_id", "url"),
    ("visit", "capture_id", "capture"),
    ("record", "segment_id", "segment"),
)


class Verification(Struct, frozen=True):
    segments: int
    records: int
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(folder: Folder) -> Verification:
    recover(folder)
    db = folder.db
    problems = [Problem("database", line) for (line,) in db.rows("PRAGMA quick_check(20)") if line != "ok"]
    for table, column, target in _REFERENCES:
        if count := db.value(f"SELECT count(*) FROM {table} WHERE {column} NOT IN (SELECT id FROM {target})"):
            problems.append(Problem("database", f"{count} rows of {table} name a {target} that is missing"))
    segments = db.rows("SELECT id, place, name, length, state FROM segment WHERE state != 'dead' AND length > 0")
    damaged: dict[int, str] = {}
    for segment_id, place, name, length, state in segments:
        path = Path(path_of(folder, place, name))
        if not path.is_file():
            problems.append(Problem(str(path), "the segment is missing"))
        elif (size := path.stat().st_size) < length or (size > length and state == "sealed"):
            problems.append(Problem(str(path), f"the segment has {size:,} bytes, and should have {length:,}"))
        damaged.update(_damaged_records(folder, segment_id, str(path)))
    if damaged or db.value("SELECT 1 FROM record WHERE is_lost LIMIT 1"):
        with db.transaction():  # so that the next run asks for these pages whole, and refers to none of these records
            db.execute("UPDATE record SET is_lost = 0 WHERE is_lost")
            db.execute_many("UPDATE record SET is_lost = 1 WHERE id = ?", ([record_id] for record_id in damaged))
    problems += _pages_of(folder, damaged)
    return Verification(len(segments), db.value("SELECT count(*) FROM record"), problems)


def _damaged_records(folder: Folder, segment_id: int, path: str) -> Iterator[tuple[int, str]]:
    sql = "SELECT start, length, id, warc_id FROM record WHERE segment_id = :id AND start > :after ORDER BY start"
    for start, length, record_id, warc_id in folder.db.scan(sql, {"id": segment_id}):
        try:
            record = Record(Location(path, start, length))
            digest = hashlib.sha256(record.head)
            for piece in record.payload():
                digest.update(piece)
        except StoreError:
            yield record_id, f"its record in {Path(path).name} can't be read"
            continue
        if (record.fields.get("warc-record-id"), record.fields.get("warc-block-digest")) != (
            warc_id,
            digest_text(digest),
        ):
            yield record_id, f"its record in {Path(path).name} is not the one that was written"


def _pages_of(folder: Folder, damaged: dict[int, str]) -> Iterator[Problem]:
    if not damaged:
        return
    sql = """SELECT c.id, record_id, body_id, rendered_id, text, name, number FROM capture c JOIN url ON url.id = url_id
        JOIN run ON run.id = run_id JOIN crawl ON crawl.id = c.crawl_id WHERE c.id > :after ORDER BY c.id"""
    for _, *record_ids, url, name, number in folder.db.scan(sql, {}):
        if cause := next((damaged[record_id] for record_id in record_ids if record_id in damaged), None):
            yield Problem(url, f"{cause} (run {number} of {name})")
