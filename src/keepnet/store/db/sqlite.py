"""The database of a store that is a folder."""

import shutil
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from keepnet import clock
from keepnet.errors import CorruptDatabaseError, StoreError, UnwritableError, full_disk
from keepnet.model import Role, Skip, State, Via
from keepnet.store.db.database import BATCH, NO_LIMIT, Database, Row, Values

TIMEOUT = 30.0
_OLDEST = (3, 35)  # for RETURNING and DROP COLUMN
_ROWS_AT_ONCE = 32
_PAGES_AT_ONCE = 100  # that a step of shrinking moves
_LEAST_ROOM = 1024**2
_TIGHT_ROOM = 128 * 1024**2  # with less, the log must not grow to its usual 32 MB and more
_WRITERS_GAP = 0.03  # SQLite has no queue of writers, so others need a moment in which the lock is free

# For a value that is not exactly an int, a float or a str, sqlite3 first tries two look-ups that fail slowly. These
# adapters change no value, and halve the cost of a row.
_ADAPTERS: dict[type, Any] = {type(None): {}.get, bool: int, bytes: bytes}
_ADAPTERS |= {Role: int, State: int} | dict.fromkeys((Skip, Via), str.__str__)
for _kind, _adapter in _ADAPTERS.items():
    if (_kind, sqlite3.PrepareProtocol) not in sqlite3.adapters:
        sqlite3.register_adapter(_kind, _adapter)


class Sqlite(Database):
    refusal: UnwritableError | None = None  # why it was opened for reading only

    def __init__(self, path: Path | None, options: str = "") -> None:
        """With no path it is private: in memory while it is small, and gone when it is closed."""
        if sqlite3.sqlite_version_info < _OLDEST:
            raise StoreError(
                f"Keepnet needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}. "
                "Use a Python that brings its own, such as uv's or conda's."
            )
        self._path = path or Path("the folder for temporary files", "scratch")
        self.name = str(self._path.parent)
        self._is_closed = False
        try:
            address = f"{path.as_uri()}?{options}" if path and options else path or ""
            self._connection = sqlite3.connect(
                address, timeout=TIMEOUT, isolation_level=None, check_same_thread=False, uri=bool(options)
            )
        except sqlite3.Error as error:
            raise self._explain(error) from error
        self._connection.create_function("greatest", 2, max, deterministic=True)
        self._connection.create_function("least", 2, min, deterministic=True)

    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def rows_for(self, sql: str, keys: Collection[object], values: Sequence[object] = ()) -> list[Row]:
        listed = list(keys)
        parts = (listed[start : start + BATCH] for start in range(0, len(listed), BATCH))
        return [row for part in parts for row in self.rows(f"{sql} ({_marks(len(part))})", [*values, *part])]

    def execute(self, sql: str, values: Values = ()) -> int:
        try:
            return self._connection.execute(sql, values).rowcount
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def put(self, table: str, columns: str, rows: Sequence[Sequence[object]], conflict: str = "") -> int:
        if not rows:
            return 0
        # Many rows to a statement cost half as much. With OR FAIL it keeps no journal of its own: a failure ends
        # the whole transaction anyway.
        insert, marks = f"INSERT OR FAIL INTO {table} ({columns}) VALUES", f"({_marks(len(rows[0]))})"
        whole = len(rows) - len(rows) % _ROWS_AT_ONCE
        parts = [
            list(chain.from_iterable(rows[start : start + _ROWS_AT_ONCE])) for start in range(0, whole, _ROWS_AT_ONCE)
        ]
        try:
            with self.transaction():
                return sum(
                    self._connection.executemany(f"{insert} {', '.join([marks] * size)} {conflict}", values).rowcount
                    for size, values in ((_ROWS_AT_ONCE, parts), (1, rows[whole:]))
                    if values
                )
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def new_ids(self, table: str, count: int) -> Sequence[int]:
        last = self.value("SELECT seq FROM sqlite_sequence WHERE name = ?", [table]) or 0
        return range(last + 1, last + 1 + count)

    @contextmanager
    def transaction(self, topic: str | None = None) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise

    def let_others_write(self) -> None:
        if self._connection.in_transaction:
            return
        if self._room() < _TIGHT_ROOM:
            self.rows("PRAGMA wal_checkpoint(PASSIVE)")  # the next transaction then writes over the log
        else:
            time.sleep(_WRITERS_GAP)

    def check_room(self) -> None:
        # The database may have to grow by all that the log holds, before the log can be reused.
        with suppress(OSError):
            if self._room() < Path(f"{self._path}-wal").stat().st_size + _LEAST_ROOM:
                raise full_disk(self._path.parent)

    def shrink(self) -> None:
        if self.can_shrink():
            steps = range(0, self.value("PRAGMA freelist_count"), _PAGES_AT_ONCE)
            self.write_in_turns(steps, self._free_pages)
        self._empty_log()

    def can_shrink(self) -> bool:
        return bool(self.value("PRAGMA auto_vacuum"))

    def rebuild_to_shrink(self) -> None:
        """Rewrites a database of format 1, if there is room, so that it can shrink from then on. Others must wait."""
        live = (self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")) * self.value("PRAGMA page_size")
        if self._room() > 3 * live + _LEAST_ROOM:
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self.execute("VACUUM")

    def private_copy(self) -> "Sqlite":
        copy = Sqlite(None)
        try:
            self._connection.backup(copy._connection)
        except sqlite3.Error as error:
            raise copy._explain(error) from error
        copy._path, copy.name = self._path, self.name
        return copy

    def tables(self) -> set[str]:
        return set(self.column("SELECT name FROM sqlite_master WHERE type = 'table'"))

    def columns_of(self, table: str) -> list[str]:
        return self.column("SELECT name FROM pragma_table_info(?)", [table])

    def run_script(self, script: str) -> None:
        statement = ""  # one by one, since `executescript` would end the transaction
        for line in script.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                self.execute(statement)
                statement = ""

    def make_durable(self) -> None:
        """Syncs one commit, which covers those before it. They are not synced one by one."""
        self.execute("PRAGMA synchronous = FULL")
        try:
            self.execute("PRAGMA user_version = 0")
        finally:
            self.execute("PRAGMA synchronous = NORMAL")

    def faults(self) -> list[str]:
        return [line for line in self.column("PRAGMA quick_check(20)") if line != "ok"]

    def now(self) -> int:
        return clock.now()

    def reconnect(self) -> None:
        """Does nothing, since a file has no connection to lose."""

    def close(self) -> None:
        self._is_closed = True
        self._connection.close()

    def use_write_ahead_log(self, synchronous: str) -> None:
        # Changing the journal mode does not wait for other processes, so two that start together must retry.
        deadline = time.monotonic() + TIMEOUT
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                break
            except sqlite3.Error as error:
                if not _is_busy(error) or time.monotonic() > deadline:
                    raise self._explain(error) from error
                time.sleep(0.02)
        self.execute(f"PRAGMA synchronous = {synchronous}")
        self.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync leaves the bytes in the drive's cache
        self.execute("PRAGMA cache_size = -32000")
        self.execute("PRAGMA wal_autocheckpoint = 8000")  # pages. An index page that many commits change is copied once

    def _free_pages(self, _step: int) -> None:
        for _ in range(_PAGES_AT_ONCE):  # one by one, since sqlite3 stops a statement that gives no rows at its first
            self.rows("PRAGMA incremental_vacuum(1)")

    def _empty_log(self) -> None:
        """Empties the log's file, unless that means waiting for a reader."""
        self.execute("PRAGMA busy_timeout = 0")
        try:
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.execute(f"PRAGMA busy_timeout = {TIMEOUT * 1000:.0f}")

    def _room(self) -> int:
        try:
            return shutil.disk_usage(self._path.parent).free
        except OSError:
            return NO_LIMIT

    def _longest_turn(self) -> float:
        return 0 if self._room() < _TIGHT_ROOM else super()._longest_turn()

    def _in_insertion_order(self, rows: list[Row]) -> list[Row]:
        """Leaves rows in the order of their IDs, which is the table's own. No two transactions write at once."""
        return rows

    def _explain(self, error: sqlite3.Error) -> Exception:
        name, place = getattr(error, "sqlite_errorname", ""), self._path.parent
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            return full_disk(place)
        if _is_busy(error):
            return StoreError(f"The store {place} is locked by another program. Close that program and run it again.")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "no such " in str(error):
            return CorruptDatabaseError(
                f"{self._path} is damaged ({error}). Restore it from a backup, or take the pages into a new store "
                f"with: keepnet import {place / 'archive'} --name NAME --store NEW"
            )
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_IOERR")):
            return self.refusal or UnwritableError(f"Can't use {self._path}: {error}. Check its rights and its disk.")
        if self._is_closed:
            return StoreError("The store is closed. Read its pages and rows within the `with` block.")
        return error


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def _marks(count: int) -> str:
    return ", ".join("?" * count)
