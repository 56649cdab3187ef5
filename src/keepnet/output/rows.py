"""The rows that `scrape`, `sql` and `export` give."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any

from keepnet.errors import UsageError
from keepnet.output.mapped import Mapped
from keepnet.output.producers import Producer
from keepnet.output.writers import cell_of, write_rows
from keepnet.settings.files import Pathish
from keepnet.wording import one_line, plural

if TYPE_CHECKING:
    import pandas
    import polars

_ROWS_SHOWN, _WIDEST_CELL = 20, 200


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

    def map(self, function: Callable[[dict[str, Any]], Mapping[str, Any] | None]) -> "Rows":
        """Gives the rows that a function makes of these. It gives a dict, or None to drop the row."""
        return Rows(Mapped(self, function))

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

    def _repr_html_(self) -> str:
        """Shows the first rows in a notebook."""
        rows = list(islice(self._producer.tuples(), _ROWS_SHOWN + 1))

        def line(tag: str, values: Iterable[object]) -> str:
            cells = (escape(one_line("" if value is None else cell_of(value), _WIDEST_CELL)) for value in values)
            return "<tr>" + "".join(f'<{tag} style="text-align: left">{cell}</{tag}>' for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in rows[:_ROWS_SHOWN])
        count = f"The first {_ROWS_SHOWN} rows" if len(rows) > _ROWS_SHOWN else plural(len(rows), "row")
        table = f"<thead>{line('th', self.columns)}</thead><tbody>{body}</tbody>"
        # The classes keep a notebook from typesetting what lies between two prices in dollars.
        return f'<table class="tex2jax_ignore mathjax_ignore">{table}</table><p>{count}</p>'


def _need(package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise UsageError(f"This needs {package}. Install it with: pip install {package}")
