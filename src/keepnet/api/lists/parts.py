"""What every list has: rows that each know where the list goes on after them."""

import base64
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from keepnet.errors import UsageError

Row = dict[str, Any]
_Id = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Time = Annotated[int, msgspec.Meta(ge=-(2**48), le=2**48)] | None


class Cursor(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """Where a list goes on, and what it must hold fixed so that no row comes twice or is passed over."""

    subject: int = 0  # a checksum of what was asked. It is 0 at the start
    skip: _Id = 0  # rows, at that position
    name: str = ""  # of the last row, in a list by name
    position: tuple[_Id, _Id, _Id] = (0, 0, 0)
    versions: tuple[_Id, ...] = ()  # of what the rows are made from
    snapshot: tuple[_Id, _Id, _Id, _Id] | None = None  # from when the list was begun
    times: tuple[_Time, _Time, _Time] = (None, None, None)  # since "7d" is another time at each request


Entry = tuple[Row | None, Cursor]  # with no row, it only marks progress


class Listing(NamedTuple):
    columns: Callable[[], Sequence[str]]
    entries: Iterator[Entry]
    facts: Mapping[str, Any] = {}  # about the whole list
    warnings: Callable[[], list[str]] = list  # about what has been read so far


class Part(NamedTuple):
    rows: list[Row]
    onward: Cursor | None


def take(entries: Iterator[Entry], limit: int, seconds: float, has_room: Callable[[Row], bool] = bool) -> Part:
    """Takes rows up to a limit, or until the time is up. So a part may be short, or empty, and not be the last."""
    rows, last, deadline = list[Row](), None, time.monotonic() + seconds
    for row, cursor in entries:
        if row is not None and (len(rows) == limit or not (has_room(row) or not rows)):
            return Part(rows, last)
        rows += [] if row is None else [row]
        if time.monotonic() > deadline:
            return Part(rows, cursor)
        last = cursor
    return Part(rows, None)


def by_name(names: Iterable[str], row_of: Callable[[str], Row], start: Cursor) -> Iterator[Entry]:
    return ((row_of(name), Cursor(name=name)) for name in sorted(names) if name > start.name)


def cursor_text(cursor: Cursor | None, subject: object) -> str | None:
    packed = cursor and msgspec.msgpack.encode(replace(cursor, subject=_checksum(subject)))
    return base64.urlsafe_b64encode(packed).decode().rstrip("=") if packed else None


def read_cursor(text: str | None, subject: object) -> Cursor:
    """`subject` is all that was asked, but for the part and its form."""
    if not text:
        return Cursor()
    try:
        cursor = msgspec.msgpack.decode(base64.urlsafe_b64decode(text + "=="), type=Cursor)
    except (ValueError, msgspec.MsgspecError):
        raise UsageError("cursor: that is not a cursor. Give the one from the last answer, as it was.") from None
    if cursor.subject != _checksum(subject):
        raise UsageError("cursor: it is for another list. Repeat the first request, and add only the cursor to it.")
    return cursor


def _checksum(subject: object) -> int:
    return zlib.crc32(ascii(subject).encode()) or 1
