"""Splits WARC and ARC into records. A wrong length or a damaged part costs no record but its own."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from keepnet.model import PIECE
from keepnet.page.http.headers import declared_size, parse_head

_LONGEST_HEADER = 64 * 1024
_SLACK = 8  # a length that is off by no more than this is a slip, and not a loss
_NEWLINES = re.compile(rb"[\r\n\0]*+")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_WARC_LINE = rb"WARC/\d\.\d+\r?\n(?=[\w-]+:)"
_ARC_LINE = rb"([a-zA-Z][\w+.-]{0,20}+:[^\n]{1,16384}?) \S{1,64}+ (\d{12,17}+) (\S*+)[^\n]{0,1024} (\d{1,17})\r?\n"


class _Format(NamedTuple):
    start: re.Pattern[bytes]  # of a record
    later_start: re.Pattern[bytes]  # amid other bytes
    gap: re.Pattern[bytes]  # that may lie between records
    ending: bytes  # that should


_WARC = _Format(re.compile(_WARC_LINE), re.compile(_WARC_LINE), re.compile(rb"(?:\r\n)++|\n*+"), b"\r\n\r\n")
_ARC = _Format(re.compile(_ARC_LINE), re.compile(rb"(?<=\n)" + _ARC_LINE), re.compile(rb"\n*+"), b"\n")


class Stretch(NamedTuple):
    """Some records, with no compression."""

    file: IO[bytes]
    size: int
    is_checked: bool = False  # by its compression, which so tells that it is not cut
    is_damaged: bool = False  # bytes were lost at its end

    def read(self, start: int, length: int) -> bytes:
        self.file.seek(start)
        return self.file.read(max(0, min(length, self.size - start)))

    def find(self, pattern: re.Pattern[bytes], start: int) -> int:
        """Gives where a record's first line next begins, or else the size."""
        step = 4096  # and it grows, so that a search costs in step with its distance
        while start < self.size:
            before = min(start, 1)
            found = pattern.search(self.read(start - before, before + step + _LONGEST_HEADER // 2), before)
            if found and found.start() - before < step:
                return start - before + found.start()
            start, step = start + step, min(2 * step, 4 * PIECE)
        return self.size


class Record(NamedTuple):
    """An ARC's record has the fields that it would have in a WARC."""

    fields: dict[str, str]  # names in lower case; bytes read as Latin-1
    stretch: Stretch
    start: int
    length: int
    is_mended: bool = False  # its stated length was wrong
    may_be_cut: bool = False  # it is much shorter than that

    def pieces(self) -> Iterator[bytes]:
        for at in range(0, self.length, 4 * PIECE):
            yield self.stretch.read(self.start + at, min(4 * PIECE, self.length - at))

    def up_to(self, limit: int) -> bytes:
        return self.stretch.read(self.start, min(limit, self.length))


def begins_record(start: bytes) -> bool:
    start = start.lstrip()
    return bool(start.startswith(b"filedesc:") or _WARC.start.match(start) or _ARC.start.match(start))


def records_in(stretch: Stretch) -> Iterator[Record | None]:
    """Yields each record, and None for each place where something was lost."""
    position, form, has_lost = 0, _WARC, False
    while window := stretch.read(position, 2048):
        if blank := _length_of(_NEWLINES, window):
            position += blank
            continue
        if window.startswith(b"WARC/"):
            form, header = _WARC, _warc_header(window) or _warc_header(stretch.read(position, _LONGEST_HEADER))
        else:
            header = _arc_header(stretch.read(position, _LONGEST_HEADER // 2))
            form = _ARC if header else form
        found = header and _record_at(stretch, form, header[0], position + header[1])
        record, position = found or (None, stretch.find(form.later_start, position + 1))
        if record or not has_lost:
            yield record
        has_lost = record is None
    if stretch.is_damaged and not has_lost:
        yield None


def _warc_header(window: bytes) -> tuple[dict[str, str], int] | None:
    if not _WARC.start.match(window) or not (end := _BLANK_LINE.search(window)):
        return None
    if _WARC.start.search(window, 1, end.end()):  # it breaks off, and the next record follows
        return None
    return parse_head(window[: end.end()])[1], end.end()


def _arc_header(window: bytes) -> tuple[dict[str, str], int] | None:
    if not (line := _ARC.start.match(window)):
        return None
    url, date, media_type, length = (part.decode("latin-1") for part in line.groups())
    fields = {
        "warc-type": "warcinfo" if url.startswith("filedesc:") else "response",
        "warc-target-uri": url,
        "warc-date": f"{date[:8]}T{date[8:14]}Z",
        "content-type": media_type,
        "content-length": length,
    }
    return fields, line.end()


def _record_at(stretch: Stretch, form: _Format, fields: dict[str, str], start: int) -> tuple[Record, int] | None:
    """Gives a record and where it ends; or None, if the file ends within it."""
    stated = declared_size(fields)
    if stated is not None and _ends_at(stretch, form, start + stated):
        return Record(fields, stretch, start, stated), start + stated
    following = stretch.find(form.later_start, start)
    tail = stretch.read(max(start, following - 4), min(4, following - start))
    ending = next((one for one in (form.ending, b"\n\n") if tail.endswith(one)), b"")
    length, lack = following - start - len(ending), start + (stated or 0) - following
    if following == stretch.size and not stretch.is_checked and (lack > 0 or not ending or stretch.is_damaged):
        return None
    is_mended = fields.get("warc-type") != "warcinfo"
    return Record(fields, stretch, start, length, is_mended, (stated or 0) > length + _SLACK or not ending), following


def _ends_at(stretch: Stretch, form: _Format, end: int) -> bool:
    """Says whether what lies after a block is as it should be."""
    if end > stretch.size:
        return False
    after = stretch.read(end, 64)
    gap, least = _length_of(form.gap, after), len(form.ending)
    if form is _WARC and after.startswith(form.ending):
        return True
    if end + gap == stretch.size:
        if stretch.is_damaged and gap < least:
            return False
    elif not form.start.match(stretch.read(end + gap, _LONGEST_HEADER // 2)):
        return False
    # A short gap is some writers' habit, unless the block's last bytes complete it.
    return gap >= least or form is _ARC or stretch.read(max(0, end + gap - least), least) != form.ending


def _length_of(pattern: re.Pattern[bytes], data: bytes) -> int:
    return found.end() if (found := pattern.match(data)) else 0
