"""Sources of rows: a query, or Python code."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from keepnet.output.duck import Columns, Row, Session


class Producer(Protocol):
    def names(self) -> list[str]: ...

    def tuples(self) -> Iterator["Row"]: ...

    def in_duckdb(self) -> AbstractContextManager[tuple["Session", str]]:
        """Gives a session, and the query that gives the rows in it."""


class Generated:
    """Rows that Python code makes. DuckDB is loaded only if they are wanted in a typed form."""

    def __init__(self, columns: Callable[[], "Columns"], tuples: Callable[[], Iterator["Row"]]) -> None:
        self._columns, self._tuples = columns, tuples

    def names(self) -> list[str]:
        return [name for name, _ in self._columns()]

    def tuples(self) -> Iterator["Row"]:
        return self._tuples()

    @contextmanager
    def in_duckdb(self) -> Iterator[tuple["Session", str]]:
        from keepnet.output.duck import Session

        with Session() as session:
            session.register("generated", self._columns(), self._tuples)
            yield session, "SELECT * FROM generated"
