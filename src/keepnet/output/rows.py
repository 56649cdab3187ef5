"""The rows that `scrape`, `sql` and `export` give."""

import importlib.util
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from keepnet.errors import UsageError
from keepnet.output.producers import Producer
from keepnet.output.writers import write_rows
from keepnet.settings.files import Pathish

if TYPE_CHECKING:
    import pandas
    import polars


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
        """Writes the rows to a file, which is replaced in one step, or to standard output. Gives their number."""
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
