"""The archive's files. Bytes come before rows: a record is on disk before the transaction that names it.

A segment is registered before its file exists, and marked dead before its file goes, so no file is ever unknown.
"""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from keepnet import clock
from keepnet.errors import disk_error
from keepnet.store.folder import Folder
from keepnet.store.warc import Member, warcinfo

SEGMENT_SIZE = 1024**3


class Placed(NamedTuple):
    segment_id: int
    start: int
    length: int


def path_of(folder: Folder, place: str | None, name: str) -> str:
    return f"{place or folder.archive}{os.sep}{name}"


class SegmentWriter:
    """Use: `append` records, `sync`, then in one transaction `register` each and call `commit`."""

    def __init__(self, folder: Folder, place: str | None = None) -> None:
        self._folder, self._place = folder, place
        self._open: _OpenSegment | None = None

    def append(self, pieces: Iterable[bytes]) -> Placed:
        try:
            segment = self._open = self._open or _OpenSegment(self._folder, self._place)
            start = segment.length
            for piece in pieces:
                segment.length += segment.file.write(piece)
        except OSError as error:
            raise disk_error(error, self._place or self._folder.path) from error
        return Placed(segment.id, start, segment.length - start)

    def sync(self) -> None:
        if (segment := self._open) is not None and segment.synced < segment.length:
            try:
                segment.file.flush()
                os.fsync(segment.file.fileno())
            except OSError as error:
                raise disk_error(error, self._place or self._folder.path) from error
            segment.synced = segment.length

    def register(self, member: Member, placed: Placed) -> int:
        return self._folder.db.insert(
            "INSERT INTO record (segment_id, start, length, warc_id, date, payload_digest) VALUES (?, ?, ?, ?, ?, ?)",
            (*placed, member.warc_id, member.date, member.payload_digest),
        )

    def commit(self) -> None:
        if self._open is not None:
            self._folder.db.execute("UPDATE segment SET length = ? WHERE id = ?", [self._open.synced, self._open.id])

    def roll_if_full(self) -> None:
        """Between transactions."""
        if self._open is not None and self._open.length >= SEGMENT_SIZE:
            self.close()

    def close(self) -> None:
        if (segment := self._open) is None:
            return
        self._open = None
        with suppress(OSError):  # only bytes that were never committed can be left to write
            segment.file.close()
        try:
            _settle(self._folder, segment.id)
        finally:
            segment.lock.release()
        _forget_lock(self._folder, segment.id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _OpenSegment:
    def __init__(self, folder: Folder, place: str | None) -> None:
        stamp = clock.to_datetime(clock.now())
        name = f"{stamp:%Y-%m}/{stamp:%Y%m%d%H%M%S}-{uuid.uuid4().hex[:12]}.warc.gz"
        with folder.db.transaction():  # locked before others can see it
            self.id = folder.db.insert("INSERT INTO segment VALUES (NULL, ?, ?, 0, 'open')", [place, name])
            lock = folder.lock(f"segment-{self.id}", 5)
        assert lock is not None
        self.lock = lock
        # Were a power cut to undo that row, the file would be unknown.
        folder.db.rows("PRAGMA wal_checkpoint(PASSIVE)")
        path = Path(path_of(folder, place, name))
        path.parent.mkdir(parents=True, exist_ok=True)
        self.file = path.open("xb", buffering=1024**2)
        for parent in (path.parent, path.parent.parent):
            _sync_folder(parent)
        self.length, self.synced = self.file.write(warcinfo(path.name).data), 0


def recover(folder: Folder) -> None:
    """Cuts back what killed writers left, and removes the files of dead segments."""
    for (segment_id,) in folder.db.rows("SELECT id FROM segment WHERE state != 'sealed'"):
        if lock := folder.lock(f"segment-{segment_id}"):
            try:
                _settle(folder, segment_id)
            finally:
                lock.release()
            _forget_lock(folder, segment_id)


def _settle(folder: Folder, segment_id: int) -> None:
    row = folder.db.row("SELECT place, name, length, state FROM segment WHERE id = ?", [segment_id])
    if row is None:
        return
    place, name, length, state = row
    path = Path(path_of(folder, place, name))
    try:
        if state == "dead" or not length:
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
            folder.db.execute("DELETE FROM segment WHERE id = ?", [segment_id])
            return
        if path.exists() and path.stat().st_size > length:
            os.truncate(path, length)
    except OSError as error:
        raise disk_error(error, path) from error
    folder.db.execute("UPDATE segment SET state = 'sealed' WHERE id = ? AND state = 'open'", [segment_id])


def _forget_lock(folder: Folder, segment_id: int) -> None:
    with suppress(OSError):
        (folder.path / "locks" / f"segment-{segment_id}").unlink()


def _sync_folder(path: Path) -> None:
    if os.name != "nt":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
