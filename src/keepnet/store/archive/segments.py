"""The archive's files and objects, and what becomes of those that a writer has left.

A segment is registered before it exists, and marked dead before it goes, so none is ever unknown.
"""

import os
from contextlib import suppress
from pathlib import Path

from keepnet.errors import StoreError, disk_error
from keepnet.store.archive import s3
from keepnet.store.db.locks import FileLocks, Locks
from keepnet.store.places import is_s3
from keepnet.store.storage import Storage


def path_of(store_place: str, place: str | None, name: str) -> str:
    return f"{place}/{name}" if place else f"{store_place}{os.sep}archive{os.sep}{name}"


def size_of(path: str) -> int | None:
    """Gives a segment's size, or None if it is missing."""
    if is_s3(path):
        return s3.size_of(path)
    return Path(path).stat().st_size if Path(path).is_file() else None


def archive_places(storage: Storage) -> list[str]:
    """Gives each folder and bucket that holds segments, other than the store's own folder."""
    return storage.db.column("SELECT DISTINCT place FROM segment WHERE place IS NOT NULL")


def check_archive(place: str | None) -> None:
    """Raises for a wrong bucket or a disk that is not mounted, before anything is fetched or given up."""
    if place is not None and is_s3(place):
        s3.check_bucket(place)
    elif place is not None and not Path(place).is_dir():
        raise StoreError(f"The archive's folder {place} is missing. Mount it at that path on every machine.")


def locks_at(storage: Storage, place: str | None) -> Locks:
    """Gives the locks of a place's segments.

    A file is guarded by the OS, so that a frozen writer keeps it even when the database has given up on it.
    """
    return storage.locks if storage.folder or place is None or is_s3(place) else FileLocks(Path(place, "locks"))


def lock_name(name: str) -> str:
    return "segment-" + name.rpartition("/")[2]


def recover(storage: Storage) -> None:
    """Cuts back what killed writers left, and removes dead segments."""
    for place, name in storage.db.rows("SELECT place, name FROM segment WHERE state != 'sealed'"):
        settle(storage, place, name)


def settle(storage: Storage, place: str | None, name: str) -> None:
    """Seals a segment at its committed length, or removes it. One that a writer holds is left alone."""
    db, locks, path = storage.db, locks_at(storage, place), path_of(storage.place, place, name)
    if (release := locks.take(lock_name(name))) is None:
        return
    try:
        # A write, so that it waits for a commit that a writer sent just before it died, and bars any later one.
        length, state = (
            db.row(
                "UPDATE segment SET state = CASE WHEN state = 'dead' OR length = 0 THEN 'dead' ELSE 'closing' END "
                "WHERE name = ? AND state != 'sealed' RETURNING length, state",
                [name],
            )
            or db.row("SELECT length, state FROM segment WHERE name = ?", [name])
            or (0, "dead")
        )
        if state == "dead":
            db.make_durable()  # or a power cut could bring back rows that name it
            _remove(path)
            db.execute("DELETE FROM segment WHERE name = ?", [name])
        elif state == "closing":
            if not is_s3(place) and (size_of(path) or 0) > length:
                os.truncate(path, length)
            db.execute("UPDATE segment SET state = 'sealed' WHERE name = ? AND state = 'closing'", [name])
    except OSError as error:
        raise disk_error(error, path) from error
    finally:
        release()
    locks.forget(lock_name(name))


def _remove(path: str) -> None:
    if is_s3(path):
        s3.delete(path)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            Path(path).unlink()
