"""Rows that a user's function has made. Any row may bring a new column, so all are made before the first is given."""

import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keepnet.errors import UsageError
from keepnet.output.producers import Generated

if TYPE_CHECKING:
    from keepnet.output.duck import Columns, Row, Session

_KINDS = ((bool, "boolean"), (int, "integer"), (float | Decimal, "number"), (datetime, "time"), (date, "date"))


class Mapped:
    """The function is called once for each row. What it gave waits in a temporary file."""

    def __init__(self, rows: Iterable[dict[str, Any]], function: Callable[[dict[str, Any]], object]) -> None:
        if not callable(function):
            raise UsageError(f"map takes a function of a row, and this is {function!r:.80}.")
        self._rows, self._function = rows, function

    def names(self) -> list[str]:
        return [name for name, _ in self._made[1]]

    def tuples(self) -> Iterator["Row"]:
        names = self.names()
        with self._made[0].open("rb") as file:
            while file.peek(1):
                yield tuple(map(pickle.load(file).get, names))

    def in_duckdb(self) -> AbstractContextManager[tuple["Session", str]]:
        columns = self._made[1]
        if not columns:
            raise UsageError("The function kept no row, so there are no columns to make a table of.")
        kinds = [kind for _, kind in columns]
        return Generated(lambda: columns, lambda: (tuple(map(_typed, row, kinds)) for row in self.tuples())).in_duckdb()

    @cached_property
    def _made(self) -> tuple[Path, "Columns"]:
        kinds: dict[str, set[str | None]] = defaultdict(set)
        with tempfile.NamedTemporaryFile(prefix="keepnet-", delete=False) as file:
            weakref.finalize(self, Path(file.name).unlink, missing_ok=True)
            for row in self._rows:
                if (made := self._function(row)) is None:
                    continue
                if not isinstance(made, Mapping):
                    raise UsageError(f"map's function gives a dict, or None to drop the row, and it gave {made!r:.80}.")
                pickle.dump(made := {str(name): value for name, value in made.items()}, file)
                for name, value in made.items():
                    kinds[name].add(_kind_of(value))
        return Path(file.name), [(name, _common(found)) for name, found in kinds.items()]


def _kind_of(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, list | tuple):
        inner = set(map(_kind_of, value))
        return (
            "[]"
            if not inner
            else "json"
            if None in inner or (kind := _common(inner)).endswith(("]", "json"))
            else kind + "[]"
        )
    if isinstance(value, Mapping):
        return "json"
    kind = next((kind for kinds, kind in _KINDS if isinstance(value, kinds)), "text")
    return "text" if isinstance(value, int) and abs(value) >= 2**63 else kind


def _common(found: set[str | None]) -> str:
    """Gives the type that holds values of all these."""
    kinds = {kind for kind in found if kind}
    if any(kind.endswith(("]", "json")) for kind in kinds):
        is_list = None not in found and all(kind.endswith("]") for kind in kinds)
        return _common({kind[:-2] for kind in kinds}) + "[]" if is_list else "json"
    return "number" if kinds == {"integer", "number"} else kinds.pop() if len(kinds) == 1 else "text"


def _typed(value: Any, kind: str) -> Any:
    if value is None:
        return None
    if kind.endswith("[]"):
        return [_typed(one, kind[:-2]) for one in value]
    if kind == "time":
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    return float(value) if kind == "number" else str(value) if kind == "text" else value
