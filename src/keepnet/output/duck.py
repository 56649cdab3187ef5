"""DuckDB, and streams of our rows for it to scan."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from datetime import date
from itertools import islice
from typing import Any, Self

import duckdb
from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema, list_array

from keepnet import clock
from keepnet.errors import KeepnetError, UsageError

Row = tuple[Any, ...]
Columns = list[tuple[str, str]]  # names and types. A type is one of _TYPES, or a list such as text[]

_TYPES = {
    "text": DataType.large_string(),
    "integer": DataType.int64(),
    "number": DataType.float64(),
    "boolean": DataType.bool(),
    "json": DataType.large_string(),
    "date": DataType.date32(),
    "time": DataType.timestamp("ms", tz="UTC"),
}
_MARKS = {"json": {"ARROW:extension:name": "arrow.json"}}
_EPOCH = date(1970, 1, 1).toordinal()
# Small at first, so that LIMIT stops a scan early.
_FIRST_BATCH, _LARGEST_BATCH = 16, 1024
_BATCH_BYTES = 1024**2
_SIZED = (str, list)


class Scan:
    """Each reader gets a new pass over the rows, as a self-join needs."""

    def __init__(self, columns: Columns, rows: Callable[[], Iterator[Row]]) -> None:
        self._columns, self._rows = columns, rows
        self._schema = Schema([Field(name, _arrow_type(kind), metadata=_MARKS.get(kind)) for name, kind in columns])
        self._passes: list[Iterator[Row]] = []
        self.failure: BaseException | None = None

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()

    def close(self) -> None:
        for rows in self._passes:
            getattr(rows, "close", lambda: None)()

    def _batches(self) -> Iterator[RecordBatch]:
        try:
            rows, size = self._rows(), _FIRST_BATCH
            self._passes.append(rows)
            while batch := _up_to_bytes(islice(rows, size)):
                arrays = [
                    _array(list(values), kind)
                    for values, (_, kind) in zip(zip(*batch, strict=True), self._columns, strict=True)
                ]
                yield RecordBatch.from_arrays(arrays, schema=self._schema)
                size = min(2 * size, _LARGEST_BATCH)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.failure = error  # only its text would survive the trip through Arrow
            raise


class Session:
    def __init__(self, memory: int | None = None) -> None:
        """With `memory`, in MB, it is for queries from the web: it can reach no file, and can't be set otherwise."""
        self._scratch = tempfile.TemporaryDirectory(prefix="keepnet-")
        # One thread: the work is in the scans, which have their own helpers, and their order is kept.
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "threads": 1,
            "preserve_insertion_order": False,  # which Parquet's limit by bytes asks for; one thread keeps the order
            "temp_directory": self._scratch.name,
        }
        self.connection = duckdb.connect(config=config)
        # Its caching would gather our batches into 2,048 rows, however large those are.
        self.connection.execute(
            "SET TimeZone = 'UTC'; SET streaming_buffer_size = '64KB'; SET enable_caching_operators = false"
        )
        # In a notebook without ipywidgets it is off, and even turning it off is an error.
        if self.connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            self.connection.execute("SET enable_progress_bar = false")
        if memory is not None:
            self.connection.execute(
                f"SET memory_limit = '{memory}MB'; SET temp_directory = ''; SET enable_external_access = false; "
                "SET lock_configuration = true"
            )
            self._scratch.cleanup()  # such a process may well be killed
        self._scans: list[Scan] = []
        self.failure: BaseException | None = None

    def register(self, name: str, columns: Columns, rows: Callable[[], Iterator[Row]]) -> None:
        self._scans.append(Scan(columns, rows))
        self.connection.register(name, self._scans[-1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.connection.close()
        for scan in self._scans:
            scan.close()
        self._scratch.cleanup()
        if error is None or isinstance(error, KeepnetError | GeneratorExit):
            return
        if failure := self.failure or next((scan.failure for scan in self._scans if scan.failure), None):
            raise failure from None
        if isinstance(error, duckdb.InterruptException) or "Query interrupted" in str(error):
            raise KeyboardInterrupt from None
        if isinstance(error, duckdb.Error):
            raise UsageError(re.sub(r"^[\w ]+ Error: ", "", str(error)).rstrip()) from error


def _up_to_bytes(rows: Iterator[Row]) -> list[Row]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum([len(value) if type(value) is str else 64 * len(value) for value in row if type(value) in _SIZED])
        if size > _BATCH_BYTES:
            break
    return batch


def _arrow_type(kind: str) -> DataType:
    return DataType.list(Field("item", _TYPES[kind[:-2]])) if kind.endswith("[]") else _TYPES[kind]


def _array(values: list[Any], kind: str) -> Array:
    if kind.endswith("[]"):
        offsets = [0]
        for value in values:
            offsets.append(offsets[-1] + len(value))
        flat = _array([one for value in values for one in value], kind[:-2])
        return list_array(Array(offsets, DataType.int32()), flat, type=_arrow_type(kind))
    if kind == "json":
        return Array([None if one is None else json.dumps(one, default=str) for one in values], _TYPES[kind])
    if kind == "time":
        return Array([value and clock.from_datetime(value) for value in values], DataType.int64()).cast(_TYPES[kind])
    if kind == "date":
        return Array([value and value.toordinal() - _EPOCH for value in values], DataType.int32()).cast(_TYPES[kind])
    return Array(values, _TYPES[kind])
