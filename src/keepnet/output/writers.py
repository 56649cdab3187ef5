"""Rows as a table, JSON lines, JSON, CSV or Parquet. All but the table stream."""

import csv
import io
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from keepnet import clock
from keepnet.errors import UsageError
from keepnet.output.producers import Producer
from keepnet.settings.files import Pathish, format_of, replacing, writing
from keepnet.wording import no_formula, one_line

if TYPE_CHECKING:
    from keepnet.output.duck import Row

FORMATS = ("table", "jsonl", "json", "csv", "parquet")
_TABLE_BLOCK = 1000
_WIDEST_CELL = 80
_ROW_GROUPS = "ROW_GROUP_SIZE 8192, ROW_GROUP_SIZE_BYTES '8MB'"
_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def write_rows(producer: Producer, path: Pathish | None, format: str | None) -> int:
    is_terminal = path in (None, "-") and sys.stdout.isatty()
    format = format_of(path, format, FORMATS, "table" if is_terminal else "jsonl")
    if format == "parquet":
        if is_terminal:
            raise UsageError("Parquet is not text. Name a file with -o.")
        return _parquet(producer, path)
    names, count = producer.names(), 0

    def counted() -> Iterator["Row"]:
        nonlocal count
        for row in producer.tuples():
            count += 1
            yield row

    with writing(path) as file:
        if format == "table":
            _table(file, names, counted(), shutil.get_terminal_size().columns if is_terminal else 10_000)
        elif format == "csv":
            write_csv(file, names, counted())
        else:
            _json(file, names, counted(), as_array=format == "json")
    return count


def plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return clock.iso(value) if value.tzinfo else value.isoformat()
    return str(value) if isinstance(value, timedelta) else value


def json_of(value: object) -> bytes:
    return _encoder.encode(value)


def cell_of(value: Any) -> str:
    if isinstance(value, bool | list | tuple | dict):
        return "" if value == {} else _encoder.encode(value).decode()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(plain(value))


def _json(file: BinaryIO, names: list[str], rows: Iterator["Row"], *, as_array: bool) -> None:
    lead = b"[\n"
    for row in rows:
        line = json_of(dict(zip(names, map(plain, row), strict=True)))
        file.write(lead + line if as_array else line + b"\n")
        lead = b",\n"
    if as_array:
        file.write(b"[]\n" if lead == b"[\n" else b"\n]\n")


def write_csv(file: BinaryIO, names: list[str], rows: Iterator["Row"]) -> None:
    for line in csv_lines(names, rows):
        file.write(line)


def csv_lines(names: list[str], rows: Iterable["Row"]) -> Iterator[bytes]:
    line = io.StringIO()
    writer = csv.writer(line)
    for cells in chain([tuple(names)], rows):
        writer.writerow([no_formula(cell) if isinstance(cell, str) else cell_of(cell) for cell in cells])
        yield line.getvalue().encode()
        line.seek(0)
        line.truncate()


def _table(file: BinaryIO, names: list[str], rows: Iterator["Row"], room: int) -> None:
    from rich.cells import cell_len, set_cell_size

    # The first rows set the widths.
    block = [tuple(one[:1000] if isinstance(one, str) else one for one in row) for row in islice(rows, _TABLE_BLOCK)]
    heading = [one_line(name) for name in names]
    columns = list(zip(*block, strict=True)) or [()] * len(names)
    is_number = [
        any(isinstance(value, int | float) and not isinstance(value, bool) for value in column) for column in columns
    ]
    widths = [
        max(cell_len(name), min(_WIDEST_CELL, max((cell_len(_shown(value)) for value in column), default=0)), 1)
        for name, column in zip(heading, columns, strict=True)
    ]
    # A number is never cut; the widest column of text gives way first.
    texts = [index for index in range(len(names)) if not is_number[index]]
    while (
        texts
        and sum(widths) + 2 * (len(widths) - 1) > room
        and widths[widest := max(texts, key=widths.__getitem__)] > 8
    ):
        widths[widest] -= 1

    def write(cells: list[str]) -> None:
        fitted = [
            cell.rjust(width)
            if number
            else set_cell_size(cell, width)
            if cell_len(cell) <= width
            else set_cell_size(cell, width - 1) + "…"
            for cell, width, number in zip(cells, widths, is_number, strict=True)
        ]
        file.write(("  ".join(fitted).rstrip() + "\n").encode())

    write(heading)
    write(["─" * width for width in widths])
    for part in (block, rows):
        for row in part:
            write([_shown(value) for value in row])


def _shown(value: Any) -> str:
    return clock.readable(value) if isinstance(value, datetime) else one_line(cell_of(value)[:1000])


def _parquet(producer: Producer, path: Pathish | None) -> int:
    def copy_to(target: Path) -> int:
        with producer.in_duckdb() as (session, query):
            # Into a table first would hold every row; COPY streams in row groups.
            quoted = str(target).replace("'", "''")
            options = f"FORMAT parquet, COMPRESSION zstd, {_ROW_GROUPS}, USE_TMP_FILE false"
            return int(session.connection.execute(f"COPY ({query}\n) TO '{quoted}' ({options})").fetchall()[0][0])

    if path is not None and path != "-":
        with replacing(path) as draft:
            return copy_to(draft)
    with tempfile.TemporaryDirectory(prefix="keepnet-") as folder, writing(None) as output:
        count = copy_to(Path(folder, "rows.parquet"))
        with Path(folder, "rows.parquet").open("rb") as file:
            shutil.copyfileobj(file, output)
    return count
