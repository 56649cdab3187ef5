"""A list as an answer: a part of it as JSON, or all of it as a stream."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from typing import Any, Literal, cast
from urllib.parse import quote

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from ninja import Field, Schema

from keepnet.api.lists.parts import Cursor, Listing, Row, cursor_text, read_cursor, take
from keepnet.api.types import WhichPages
from keepnet.errors import UsageError
from keepnet.output.writers import csv_lines, json_of, plain
from keepnet.web.http.routing import answer, warnings_of

_SECONDS = 5.0  # for one part
_LARGEST_PART, _CHUNK = 20_000_000, 65536  # bytes
_READ_AHEAD = 1000  # rows of a stream, whose errors and warnings can still be told
_TIME = "A time such as 2026-03-01T09:30Z, a date, or an age such as 7d."


class Format(Schema):
    format: Literal["json", "jsonl", "csv"] = Field("json", description="jsonl and csv give every row, in a stream.")


class Paging(Format):
    limit: int = Field(100, ge=1, le=10_000, description="The most rows in a part.")
    cursor: str | None = Field(None, description="The last part's `next`.")

    @property
    def wanted(self) -> int:
        return self.limit if self.format == "json" else _READ_AHEAD


class Which(Schema):
    at: str | None = Field(None, description=f"The pages as they stood then. {_TIME} Default: the newest.")
    run: int | None = Field(None, ge=1, le=2**31 - 1, description="One run's pages.")
    history: bool = Field(False, description="Every run's pages.")
    since: str | None = Field(None, description=f"Every run's, from then. {_TIME}")
    until: str | None = Field(None, description=f"Every run's, up to then. {_TIME}")

    @property
    def which(self) -> WhichPages:
        return cast("WhichPages", {name: getattr(self, name) for name in Which.model_fields})


class PagingWhich(Paging, Which):
    pass


def listed(request: HttpRequest, query: Paging, make: Callable[[Cursor], Listing]) -> HttpResponseBase:
    if query.format != "json" and "limit" in request.GET:
        raise UsageError(f"limit: format={query.format} gives every row. Leave one of the two out.")
    subject = (request.path, sorted(query.model_dump(exclude={*Paging.model_fields}).items()))
    listing, room = make(read_cursor(query.cursor, subject)), _LARGEST_PART
    if query.format != "json":
        return streamed(request, query.format, listing)

    def has_room(row: Row) -> bool:
        nonlocal room
        room -= sum(len(value) for value in row.values() if isinstance(value, str))
        return room > 0

    rows, onward = take(listing.entries, query.limit, _SECONDS, has_room)
    warnings_of(request).extend(listing.warnings())
    return answer(request, {"rows": list(map(as_written, rows)), "next": cursor_text(onward, subject), **listing.facts})


def streamed(request: HttpRequest, format: str, listing: Listing) -> HttpResponseBase:
    """Sends every row. Trouble after the first of them breaks the connection, so no client takes a part for all."""
    rest = (row for row, _ in listing.entries if row is not None)
    rows = chain(list(islice(rest, _READ_AHEAD)), rest)
    if format == "csv":
        names = list(listing.columns())
        lines, kind = csv_lines(names, map(_cells_by(names), rows)), "text/csv; charset=utf-8"
    else:
        lines, kind = (json_of(as_written(row)) + b"\n" for row in rows), "application/x-ndjson"
    warnings = "\n".join(dict.fromkeys([*listing.warnings(), *warnings_of(request)]))
    headers = {"Keepnet-Warnings": quote(warnings[:1000], " ,.:/")} if warnings else {}
    return StreamingHttpResponse(_chunks(lines), kind, headers=headers)


def as_written(row: Row) -> Row:
    """Gives a row with its times as the command line writes them."""
    return {name: plain(value) if isinstance(value, datetime) else value for name, value in row.items()}


def _cells_by(names: list[str]) -> Callable[[Row], tuple[Any, ...]]:
    def cells(row: Row) -> tuple[Any, ...]:
        # The tables of a rule may spell one heading in several letter cases.
        folded = {} if row.keys() >= {*names} else {name.lower(): value for name, value in row.items()}
        return tuple(row[name] if name in row else folded.get(name.lower()) for name in names)

    return cells


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
