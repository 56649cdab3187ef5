"""Adds records to the archive. Bytes come before rows: a record is durable before the transaction that names it.

A file grows from commit to commit. An object on S3 can't, so it is filled on the local disk and committed whole.
"""

import logging
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

from keepnet import clock
from keepnet.errors import StoreError, UnreachableError, disk_error
from keepnet.store.archive import s3
from keepnet.store.archive.members import gzip_member
from keepnet.store.archive.packing import SUFFIX, Packer
from keepnet.store.archive.segments import lock_name, locks_at, path_of, settle
from keepnet.store.archive.warc import warcinfo
from keepnet.store.db.database import Database
from keepnet.store.places import is_s3
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")

SEGMENT_SIZE = 1024**3
OBJECT_SIZE = 64 * 1024**2  # what a crawl gathers for S3, and would have to fetch again after a kill
UPLOAD_TIMEOUT = 300.0


class Placed(NamedTuple):
    segment_id: int
    start: int
    length: int


class _Segment:
    def __init__(self, storage: Storage, place: str | None, suffix: str) -> None:
        stamp = clock.to_datetime(clock.now())
        self.name = f"{stamp:%Y-%m}/{stamp:%Y%m%d%H%M%S}-{uuid.uuid4().hex[:12]}{suffix}"
        self.path = path_of(storage.place, place, self.name)
        self.release = locks_at(storage, place).take(lock_name(self.name))
        self.file: IO[bytes] | None = None
        self.id = self.length = 0

    def create(self) -> IO[bytes]:
        if is_s3(self.path):
            return tempfile.TemporaryFile(buffering=1024**2)
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb", buffering=1024**2)
        for parent in (path.parent, path.parent.parent):
            _sync_folder(parent)
        return file


class Checkpoint(NamedTuple):
    """A segment as far as it had been written."""

    segment_id: int
    length: int


def commit_checkpoints(db: Database, points: Iterable[Checkpoint]) -> None:
    """Saves how far segments reach. Call it within the transaction that names their records."""
    for segment_id, length in points:
        if not db.execute("UPDATE segment SET length = ? WHERE id = ? AND state = 'open'", [length, segment_id]):
            raise StoreError("A segment in use was taken for abandoned. What was saved is safe: run it again.")


class SegmentWriter:
    """Use: `append` records, take a `checkpoint`, `make_durable`, and add their rows within `committing`."""

    def __init__(self, storage: Storage, place: str | None, packer: Packer | None = None) -> None:
        """With a packer, the records that are appended must be its frames."""
        self._storage, self._place, self._packer = storage, place, packer
        self.commits_whole = is_s3(place)
        self._open: _Segment | None = None
        self._unsettled: list[_Segment] = []

    @property
    def size(self) -> int:
        return self._open.length if self._open else 0

    def append(self, pieces: Iterable[bytes]) -> Placed:
        try:
            segment = self._open or self._begin()
            assert segment.file is not None
            start = segment.length
            for piece in pieces:
                segment.length += segment.file.write(piece)
        except OSError as error:
            raise self._disk_error(error) from error
        return Placed(segment.id, start, segment.length - start)

    def checkpoint(self) -> Checkpoint | None:
        if (segment := self._open) is None or segment.file is None:
            return None
        try:
            segment.file.flush()
        except OSError as error:
            raise self._disk_error(error) from error
        if self.commits_whole or segment.length >= SEGMENT_SIZE:
            self._open = None
        return Checkpoint(segment.id, segment.length)

    def make_durable(self, point: Checkpoint | None, may_wait: Callable[[], bool] = lambda: True) -> None:
        """Syncs or uploads a segment.

        Safe on another thread, while records are appended. `may_wait` is asked while S3 is down.
        """
        segment = next((one for one in list(self._unsettled) if point and one.id == point.segment_id), None)
        if segment is None or (file := segment.file) is None:
            return
        try:
            _upload(segment.path, file, may_wait) if self.commits_whole else _sync(file.fileno())
        except OSError as error:
            raise self._disk_error(error) from error

    @contextmanager
    def committing(self, points: Iterable[Checkpoint | None], topic: str | None = None) -> Iterator[None]:
        """Opens the transaction that names the records before these checkpoints."""
        reached = list(filter(None, points))
        with self._storage.db.transaction(topic):
            yield
            commit_checkpoints(self._storage.db, reached)
        self.seal(reached)

    def commit_bytes(self, points: Iterable[Checkpoint | None]) -> None:
        """Commits records whose rows take several transactions. Compaction drops those that no row comes to name."""
        with self.committing(points, "segments"):
            pass

    def seal(self, committed: Collection[Checkpoint]) -> None:
        """Seals the full segments that these checkpoints have committed to their end."""
        for segment in list(self._unsettled):
            if segment is not self._open and (segment.id, segment.length) in committed:
                self._settle(segment)

    def close(self) -> None:
        """Drops what was not committed. If the store can't be reached, the next writer does that."""
        self._open = None
        for segment in list(self._unsettled):
            with suppress(UnreachableError):
                self._settle(segment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self) -> _Segment:
        db, packer = self._storage.db, self._packer
        segment = _Segment(self._storage, self._place, SUFFIX if packer else ".warc.gz")  # locked before it is seen
        dictionary, info = packer.dictionary_frame if packer else b"", warcinfo(Path(segment.name).name)
        self._unsettled.append(segment)
        segment.id = db.insert(
            "INSERT INTO segment (place, name, length, state, dictionary_size) VALUES (?, ?, 0, 'open', ?)",
            [self._place, segment.name, len(dictionary)],
        )
        db.make_durable()  # were a power cut to undo that row, the file would be unknown
        segment.file = segment.create()
        segment.length = segment.file.write(dictionary + b"".join((packer.frame if packer else gzip_member)([info])))
        self._open = segment
        return segment

    def _settle(self, segment: _Segment) -> None:
        if segment.file is not None:
            with suppress(OSError):  # only bytes that were never committed can be left to write
                segment.file.close()
        if segment.release is not None:
            segment.release()
        segment.file = segment.release = None
        settle(self._storage, self._place, segment.name)
        self._unsettled.remove(segment)

    def _disk_error(self, error: OSError) -> StoreError:
        return disk_error(error, tempfile.gettempdir() if self.commits_whole else self._place or self._storage.db.name)


def _upload(url: str, file: IO[bytes], may_wait: Callable[[], bool]) -> None:
    deadline, has_warned = time.monotonic() + UPLOAD_TIMEOUT, False
    while True:
        try:
            file.seek(0)
            return s3.upload(url, file)
        except UnreachableError as error:
            if time.monotonic() > deadline or not may_wait():
                raise
            if not has_warned:
                log.warning("%s Waiting for it.", error)
            has_warned = True
            time.sleep(0.5)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync leaves the bytes in the drive's cache
        import fcntl

        with suppress(OSError):  # some network file systems lack it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(path: Path) -> None:
    if os.name != "nt":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
