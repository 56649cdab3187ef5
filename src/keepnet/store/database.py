"""SQLite, in plain SQL, with numbered migrations."""

import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from keepnet.errors import StoreError, full_disk

Values = Sequence[object] | Mapping[str, object]
Row = tuple[Any, ...]

FORMAT = 1
BATCH = 500
PATIENCE = 30.0


class Database:
    """One connection. A result is read whole, since an open cursor would keep a stale snapshot across a write."""

    def __init__(self, path: Path, *, file: str | None = None) -> None:
        self.path, self._patience = path, PATIENCE
        try:
            self._connection = sqlite3.connect(
                path if file is None else file, timeout=PATIENCE, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def row(self, sql: str, values: Values = ()) -> Row | None:
        rows = self.rows(sql, values)
        return rows[0] if rows else None

    def value(self, sql: str, values: Values = ()) -> Any:
        rows = self.rows(sql, values)
        return rows[0][0] if rows else None

    def execute(self, sql: str, values: Values = ()) -> int:
        """The number of rows changed."""
        try:
            return self._connection.execute(sql, values).rowcount
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def insert(self, sql: str, values: Values = ()) -> int:
        """The new row's ID."""
        try:
            return self._connection.execute(sql, values).lastrowid or 0
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def execute_many(self, sql: str, rows: Iterable[Values]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def scan(self, sql: str, values: Mapping[str, object], after: int = 0) -> Iterator[Row]:
        """Any number of rows, in batches. The query orders by its first column, and takes those past `:after`."""
        while rows := self.rows(f"{sql} LIMIT {BATCH}", {**values, "after": after}):
            yield from rows
            after = rows[-1][0]

    @contextmanager
    def transaction(self) -> Iterator[None]:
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

    def use_write_ahead_log(self, synchronous: str) -> None:
        # Changing the journal mode does not wait for other processes, so two that start together must retry.
        deadline = time.monotonic() + self._patience
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                break
            except sqlite3.Error as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise self._explain(error) from error
                time.sleep(0.02)
        self.execute(f"PRAGMA synchronous = {synchronous}")

    def scratch(self) -> "Database":
        """A private database, in memory while it is small, that goes when it is closed."""
        return Database(self.path, file="")

    def close(self) -> None:
        self._connection.close()

    def _explain(self, error: sqlite3.Error) -> Exception:
        name, place = getattr(error, "sqlite_errorname", ""), self.path.parent
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            return full_disk(place)
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return StoreError(f"The store {place} is locked by another program. Close that program and run it again.")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "no such " in str(error):
            return StoreError(
                f"{self.path} is damaged ({error}). Restore it from a backup, or take the pages into a new store "
                f"with: keepnet import {place / 'archive'} --name NAME --store NEW"
            )
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "SQLITE_IOERR")):
            return StoreError(f"Can't use {self.path}: {error}. Check its rights and its disk.")
        if "closed database" in str(error):
            return StoreError("The store is closed. Read its pages and rows within the `with` block.")
        return error


def open_database(path: Path) -> Database:
    database = Database(path)
    try:
        # Look before any write: a newer store must be left as it is.
        found = _format_of(database)
        database.use_write_ahead_log("NORMAL")
        database.execute("PRAGMA cache_size = -32000")
        if found < FORMAT:
            _migrate(database)
    except BaseException:
        database.close()
        raise
    return database


def marks(count: int) -> str:
    return ", ".join("?" * count)


def id_list(ids: Iterable[int]) -> str:
    return ", ".join(str(int(number)) for number in ids) or "NULL"


def _format_of(database: Database) -> int:
    tables = {name for (name,) in database.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if not tables:
        return 0
    found = str(database.value("SELECT value FROM meta WHERE key = 'format'")) if "meta" in tables else ""
    if not found.isdigit():
        raise StoreError(f"{database.path} is not a Keepnet database. Name another folder with --store.")
    if int(found) > FORMAT:
        raise StoreError(
            f"The store {database.path.parent} has format {found}, from a newer Keepnet; this one reads up to "
            f"format {FORMAT}. Upgrade Keepnet. The store was not changed."
        )
    return int(found)


def _migrate(database: Database) -> None:
    scripts = sorted(files("keepnet.store").joinpath("migrations").iterdir(), key=lambda script: script.name)
    with database.transaction():
        for script in scripts[_format_of(database) :]:  # asked again: another process may have come first
            statement = ""
            for line in script.read_text("utf-8").splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    database.execute(statement)
                    statement = ""
        database.execute("INSERT OR REPLACE INTO meta VALUES ('format', ?)", [str(FORMAT)])
        database.execute("INSERT OR IGNORE INTO meta VALUES ('id', ?)", [uuid.uuid4().hex])
