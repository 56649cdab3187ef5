"""The rows that `scrape`, `sql` and `export` give."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from keepnet.errors import UsageError
from keepnet.settings.files import Pathish

if TYPE_CHECKING:
    import pandas
    import polars

    from keepnet.output.duck import Columns, Row, Session


class Producer(Protocol):
    def names(self) -> list[str]: ...

    def tuples(self) -> Iterator["Row"]: ...

    def in_duckdb(self) -> AbstractContextManager[tuple["Session", str]]:
        """A session, and the query that gives the rows in it."""


class Generated:
    """Rows that Python code makes. DuckDB is loaded only if they are wanted in a typed form."""

    def __init__(self, columns: "Columns", tuples: Callable[[], Iterator["Row"]]) -> None:
        self._columns, self._tuples = columns, tuples

    def names(self) -> list[str]:
        return [name for name, _ in self._columns]

    def tuples(self) -> Iterator["Row"]:
        return self._tuples()

    @contextmanager
    def in_duckdb(self) -> Iterator[tuple["Session", str]]:
        from keepnet.output.duck import Session

        with Session() as session:
            session.register("generated", self._columns, self._tuples)
            yield session, "SELECT * FROM generated"


class Rows:
    """Iterate for dicts. Nothing is held in memory: each pass reads the store again."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer

    @property
    def columns(self) -> list[str]:
        return self._producer.names()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        names = self.columns
        return (dict(zip(names, row, strict=True)) for row in self._producer.tuples())

    def write(self, path: Pathish | None = None, format: str | None = None) -> int:
        """To a file, which is replaced in one step, or to standard output. Gives the number of rows."""
        from keepnet.output.writers import write_rows

        return write_rows(self._producer, path, format)

    def to_pandas(self) -> "pandas.DataFrame":
        _need("pandas")
        with self._producer.in_duckdb() as (session, query):
            return session.connection.execute(query).df().set_axis(self.columns, axis="columns")

    def to_polars(self) -> "polars.DataFrame":
        _need("polars")
        import polars

        with self._producer.in_duckdb() as (session, query):
            # Whole first: Polars would otherwise pull our scans from its own threads.
            session.connection.execute(f"CREATE TEMP TABLE keepnet_result AS {query}")
            frame = polars.DataFrame(session.connection.table("keepnet_result"))
        return frame.rename(dict(zip(frame.columns, self.columns, strict=True)))


def _need(package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise UsageError(f"This needs {package}. Install it with: pip install {package}")
