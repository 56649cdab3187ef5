"""Opens a folder's database, also on a disk that is full or read-only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from keepnet.errors import FullDiskError, UnwritableError
from keepnet.store.db import schema
from keepnet.store.db.database import Database
from keepnet.store.db.sqlite import Sqlite


def open_database(path: Path, before_upgrade: Callable[[Database], None]) -> Sqlite:
    """Gives the database in this release's format. If it can only be read, its `refusal` says why."""
    try:
        return _for_writing(Sqlite(path), before_upgrade)
    except FullDiskError as error:
        refusal: UnwritableError = error
        try:
            return _for_writing(_exclusive(Sqlite(path)), before_upgrade)
        except UnwritableError:
            pass
    except UnwritableError as error:
        refusal = error
    # With nothing in the log, the file alone is the database, and no index of the log need be made.
    has_log = (log := Path(f"{path}-wal")).exists() and log.stat().st_size > 0
    try:
        db = _for_reading(Sqlite(path, "mode=ro&readonly_shm=1" if has_log else "immutable=1"))
    except UnwritableError:
        raise refusal from None
    db.refusal = refusal
    return db


@contextmanager
def closing_on_error(db: Database) -> Iterator[None]:
    try:
        yield
    except BaseException:
        db.close()
        raise


def _exclusive(db: Sqlite) -> Sqlite:
    """Keeps the log's index in memory and not in a file, which bars other processes for as long as it is open."""
    db.rows("PRAGMA locking_mode = EXCLUSIVE")
    return db


def _for_writing(db: Sqlite, before_upgrade: Callable[[Database], None]) -> Sqlite:
    with closing_on_error(db):
        if not (found := schema.format_of(db)):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.use_write_ahead_log("NORMAL")
        if 0 < found < schema.FORMAT:
            before_upgrade(db)
        if found < schema.FORMAT:
            schema.migrate(db)
    return db


def _for_reading(db: Sqlite) -> Sqlite:
    with closing_on_error(db):
        if schema.format_of(db) == schema.FORMAT:
            return db
        with closing_on_error(copy := db.private_copy()):
            schema.migrate(copy)
            copy.execute("PRAGMA query_only = ON")
    db.close()
    return copy
