"""What SQLite and PostgreSQL have in common. Queries are plain SQL that both take, with `?` or `:name` for values."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain, islice
from operator import itemgetter
from typing import Any, TypeVar

Values = Sequence[object] | Mapping[str, object]
Row = tuple[Any, ...]
BATCH = 500
NO_LIMIT = 2**62
IF_NEW = "ON CONFLICT DO NOTHING"
_SHORT_TRANSACTION = 0.25  # seconds

T = TypeVar("T")


class Database(ABC):
    """One connection. A result is read whole, since an open cursor would keep a stale snapshot across a write."""

    name: str  # for messages, so it holds no password

    @abstractmethod
    def rows(self, sql: str, values: Values = ()) -> list[Row]: ...

    @abstractmethod
    def rows_for(self, sql: str, keys: Collection[object], values: Sequence[object] = ()) -> list[Row]:
        """Runs a query that ends in `IN`, with any number of keys."""

    @abstractmethod
    def execute(self, sql: str, values: Values = ()) -> int:
        """Runs a statement, and gives the number of rows changed."""

    @abstractmethod
    def put(self, table: str, columns: str, rows: Sequence[Sequence[object]], conflict: str = "") -> int:
        """Inserts rows, no two with one key, and gives the number written. `conflict` is an ON CONFLICT clause."""

    @abstractmethod
    def new_ids(self, table: str, count: int) -> Sequence[int]:
        """Gives rising IDs, for rows that this transaction inserts next."""

    @abstractmethod
    def transaction(self, topic: str | None = None) -> AbstractContextManager[None]:
        """Opens a transaction that no other runs beside. With a topic, those on other topics may, on PostgreSQL."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def columns_of(self, table: str) -> list[str]: ...

    @abstractmethod
    def run_script(self, script: str) -> None:
        """Statements that change the schema, in SQLite's words."""

    @abstractmethod
    def make_durable(self) -> None:
        """Makes what has been committed outlast a power cut."""

    @abstractmethod
    def faults(self) -> list[str]:
        """Lists what the database's own check of its files finds."""

    @abstractmethod
    def now(self) -> int:
        """Gives the time by the one clock that all who use the database can agree on."""

    @abstractmethod
    def reconnect(self) -> None:
        """Connects again if the connection was lost. Its locks went with it."""

    @abstractmethod
    def close(self) -> None: ...

    def row(self, sql: str, values: Values = ()) -> Row | None:
        rows = self.rows(sql, values)
        return rows[0] if rows else None

    def value(self, sql: str, values: Values = ()) -> Any:
        rows = self.rows(sql, values)
        return rows[0][0] if rows else None

    def column(self, sql: str, values: Values = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, values)]

    def insert(self, sql: str, values: Values = ()) -> int:
        """Inserts a row, and gives its ID."""
        return int(self.value(sql + " RETURNING id", values))

    def add(self, table: str, columns: str, rows: Sequence[Sequence[object]]) -> Sequence[int]:
        """Inserts rows within a transaction, and gives their IDs."""
        ids = self.new_ids(table, len(rows)) if rows else ()
        self.put(table, f"id, {columns}", [(row_id, *row) for row_id, row in zip(ids, rows, strict=True)])
        return ids

    def add_by_digest(self, table: str, columns: str, rows: Sequence[Row]) -> dict[bytes, int]:
        """Inserts rows that begin with a unique digest, which others may be adding too, and gives their IDs."""
        new_ids, digests = self.new_ids(table, len(rows)) if rows else (), list(map(itemgetter(0), rows))
        ids = dict(zip(digests, new_ids, strict=True))
        numbered = self._in_insertion_order([(row_id, *row) for row_id, row in zip(new_ids, rows, strict=True)])
        if self.put(table, f"id, {columns}", numbered, IF_NEW) < len(rows):
            return dict(self.rows_for(f"SELECT digest, id FROM {table} WHERE digest IN", ids))
        return ids

    def write_in_turns(self, items: Iterable[T], write: Callable[[T], object], topic: str | None = None) -> None:
        """Writes any number of items in short transactions, between which other writers get their turn.

        No item is split between two. Getting the next item must be quick, since that may be within a transaction.
        """
        rest = iter(items)
        for first in rest:
            with self.transaction(topic):
                deadline = time.monotonic() + self._longest_turn()
                for item in chain([first], rest):
                    write(item)
                    if time.monotonic() >= deadline:
                        break
                else:
                    return
            self.let_others_write()

    def delete_in_turns(self, table: str, condition: str, key: str, topic: str | None = None, after: Any = -1) -> None:
        """Deletes any number of rows, in the order of an indexed key that starts past `after`."""

        def delete(rows: list[Row]) -> None:
            sql = f"DELETE FROM {table} WHERE {condition} AND {key} BETWEEN ? AND ?"
            self.execute(sql, [rows[0][0], rows[-1][0]])

        keys = f"SELECT {key} FROM {table} WHERE {condition} AND {key} > :after ORDER BY {key}"
        self.write_in_turns(self.batches(keys, {}, after), delete, topic)

    @abstractmethod
    def check_room(self) -> None:
        """Raises if the disk is so nearly full that a further commit might leave no way to free it."""

    @abstractmethod
    def shrink(self) -> None:
        """Gives the space of deleted rows back to the file system."""

    @abstractmethod
    def let_others_write(self) -> None:
        """Gives writers that are waiting their turn. Call it between two transactions of a long job."""

    def _longest_turn(self) -> float:
        return _SHORT_TRANSACTION

    def _in_insertion_order(self, rows: list[Row]) -> list[Row]:
        """Sorts rows by digest, so that two transactions can't each wait for a row of the other's."""
        return sorted(rows, key=itemgetter(1))

    def scan(self, sql: str, values: Mapping[str, object], after: int = 0, size: int | None = None) -> Iterator[Row]:
        """Yields any number of rows, in batches.

        The query orders by its first column, and takes those past `:after`.
        """
        for rows in self.batches(sql, values, after, size):
            yield from rows

    def batches(
        self, sql: str, values: Mapping[str, object], after: Any = 0, size: int | None = None
    ) -> Iterator[list[Row]]:
        while rows := self.rows(f"{sql} LIMIT {size or BATCH:d}", {**values, "after": after}):
            yield rows
            after = rows[-1][0]


def in_batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, BATCH)):
        yield batch


def overwriting(key: str, columns: str) -> str:
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns.split(", "))
    return f"ON CONFLICT ({key}) DO UPDATE SET {changes}"


def adding_up(table: str, key: str, columns: str) -> str:
    changes = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in columns.split(", "))
    return f"ON CONFLICT ({key}) DO UPDATE SET {changes}"


def id_list(ids: Iterable[int]) -> str:
    return ", ".join(str(int(number)) for number in ids) or "NULL"
