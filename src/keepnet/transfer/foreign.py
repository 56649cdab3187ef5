"""Reads other tools' WARC files into responses."""

import io
import re
import tempfile
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from keepnet import clock
from keepnet.errors import UsageError
from keepnet.model import PIECE, Cut, Response
from keepnet.page.http.decoding import GZIP_MAGIC, Decoded
from keepnet.page.http.headers import parse_head
from keepnet.settings.bodies import MAX_LENGTH
from keepnet.settings.secrets import sent_body_to_save
from keepnet.urls.keys import key_for
from keepnet.urls.normal import NETWORK_SCHEMES, normalize

_IN_MEMORY = 1024**2
_OTHER_COMPRESSIONS = (b"\x28\xb5\x2f\xfd", b"\x5d\x2a\x4d\x18", b"\x04\x22\x4d\x18")  # zstd and LZ4
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,15})[ \t]*(?:;[^\n]*)?\r?\n")


class Foreign(NamedTuple):
    response: Response
    is_revisit: bool
    payload_digest: str | None
    refers_to_url: str | None
    refers_to_date: int | None
    record_ids: set[str]  # its own, and the one that it is concurrent to

    @property
    def key(self) -> str:
        return key_for(self.response.url, self.response.request_body)


class _Request(NamedTuple):
    url: str
    body: str | None
    record_ids: set[str]


class CutShortError(Exception):
    """The file ends, or is damaged, within a record."""


def check_warc(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except OSError as error:
        raise UsageError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    plain = Decoded([start], "gzip").up_to(100)[0] if start.startswith(GZIP_MAGIC) else start
    if not plain.lstrip().startswith(b"WARC/") and start[:4] not in _OTHER_COMPRESSIONS:
        hint = (
            "Unzip it, and import its archive folder." if start.startswith(b"PK") else "Give a .warc or .warc.gz file."
        )
        raise UsageError(f"{path} is not a WARC file. {hint}")


class _Unpacked:
    """A file's bytes, less gzip. FastWARC would not tell us how the file ended."""

    def __init__(self, file: BinaryIO) -> None:
        start = file.read(4)
        self._is_opaque = start in _OTHER_COMPRESSIONS
        pieces = chain([start], iter(lambda: file.read(PIECE), b""))
        self._decoded = Decoded(pieces, "gzip" if start.startswith(GZIP_MAGIC) else None)
        self._buffer, self._tail, self._position = io.BytesIO(), b"", 0

    def read(self, size: int = -1) -> bytes:
        while not (data := self._buffer.read(size)) and (piece := next(iter(self._decoded), None)) is not None:
            self._buffer = io.BytesIO(piece)
        self._tail, self._position = (self._tail + data[-4:])[-4:], self._position + len(data)
        return data

    def tell(self) -> int:
        return self._position

    @property
    def has_ended_well(self) -> bool:
        return self._is_opaque or (not self._decoded.is_damaged and self._tail.endswith((b"\n\r\n", b"\n\n")))


def responses_in(path: Path, spool: Path) -> Iterator[Foreign]:
    """Yields the answers, each POST's with the body of its request. Some tools write that before it, and some after."""
    answer, request = None, None
    try:
        for found in _records_in(path, spool):
            if isinstance(found, Foreign):
                yield from filter(None, [answer])
                answer = found
            else:
                request = found
            if answer and request and _belong_together(answer, request):
                answer.response.request_body = request.body
                yield answer
                answer = request = None
    except CutShortError:
        yield from filter(None, [answer])
        raise
    yield from filter(None, [answer])


def _belong_together(answer: Foreign, request: _Request) -> bool:
    is_unlinked = len(answer.record_ids) == len(request.record_ids) == 1
    return answer.response.url == request.url and (is_unlinked or not answer.record_ids.isdisjoint(request.record_ids))


def _records_in(path: Path, spool: Path) -> Iterator[Foreign | _Request]:
    """Yields answers and requests. Metadata and the like are passed over."""
    from fastwarc.warc import ArchiveIterator

    count, last_url = 0, None
    try:
        with path.open("rb") as file:
            stream = _Unpacked(file)
            empty = None  # held back: a record that is cut within its headers looks like one with no body
            for record in ArchiveIterator(cast("BinaryIO", stream), parse_http=False, auto_decode="none"):
                yield from filter(None, [empty])
                empty = None
                found = _read(record, spool)
                if not record.content_length:
                    empty = found
                elif found is not None:
                    if isinstance(found, Foreign):
                        count, last_url = count + 1, found.response.url
                    yield found
            if not stream.has_ended_well:
                raise CutShortError
            yield from filter(None, [empty])
    except (OSError, ValueError, RuntimeError, CutShortError) as error:
        if isinstance(error, OSError) and error.errno:  # a fault of the disk, not of the file
            raise
        position = f"after response {count:,}, for {last_url}" if last_url else "before its first response"
        raise CutShortError(f"{path} is cut short or damaged {position}") from error


def _read(record: Any, spool: Path) -> Foreign | _Request | None:
    fields = record.headers
    kind, block = fields.get("WARC-Type", ""), _block(record)
    url = normalize(fields.get("WARC-Target-URI", "").strip("<>"))
    record_ids = {fields.get(name) for name in ("WARC-Record-ID", "WARC-Concurrent-To")} - {None}
    if kind == "request" and url is not None:
        return _Request(url, _body_in(block), record_ids)
    if kind not in ("response", "revisit", "resource") or url is None or not url.startswith(NETWORK_SCHEMES):
        for _ in block:
            pass
        return None
    response = Response(url, _moment(fields.get("WARC-Date", "")) or 0)
    first = next(block, b"")
    while first.startswith(b"HTTP/") and kind != "resource" and (response.status or 100) < 200:
        end = _HEAD_END.search(first)
        response.head, first = (first[: end.end()], first[end.end() :]) if end else (first, b"")
        response.status, response.headers = parse_head(response.head)
    if response.status is None:
        response.status, response.head, response.headers = 200, b"", {"content-type": fields.get("Content-Type", "")}
    body: Iterator[bytes] = chain([first], block)
    # Some tools keep the header after they have taken the chunks apart.
    if "chunked" in response.headers.get("transfer-encoding", "").lower() and _CHUNK.match(first):
        body = _unchunked(body)
    _keep(response, body, spool)
    if cut := fields.get("WARC-Truncated"):
        response.cut = Cut(cut) if cut in tuple(Cut) else Cut.UNWANTED
    referred = normalize(fields.get("WARC-Refers-To-Target-URI", "").strip("<>"))
    return Foreign(
        response,
        kind == "revisit",
        fields.get("WARC-Payload-Digest"),
        referred,
        _moment(fields.get("WARC-Refers-To-Date", "")),
        record_ids,
    )


def _body_in(request: Iterator[bytes]) -> str | None:
    start = b""
    for piece in request:
        start += piece[: max(0, MAX_LENGTH - len(start))]
    end = _HEAD_END.search(start)
    return sent_body_to_save(start[end.end() :]) if end and start.startswith(b"POST ") else None


def _moment(text: str) -> int | None:
    try:
        return clock.from_datetime(datetime.fromisoformat(text))
    except ValueError:
        return None


def _block(record: Any) -> Iterator[bytes]:
    if record.headers.get("Content-Length") is None:
        raise CutShortError
    left = record.content_length
    while left:
        if not (piece := record.reader.read(min(left, 4 * PIECE))):
            raise CutShortError
        left -= len(piece)
        yield piece


def _unchunked(pieces: Iterator[bytes]) -> Iterator[bytes]:
    buffer, left, is_over = b"", 0, False
    for piece in pieces:
        buffer, position = buffer + piece, 0
        while position < len(buffer) and not is_over:
            if left:
                yield (data := buffer[position : position + left])
                position, left = position + len(data), left - len(data)
            elif size := _CHUNK.match(buffer, position):
                position, left = size.end(), int(size[1], 16)
                is_over = not left
            else:
                is_over = len(buffer) - position > 4096
                break
        buffer = b"" if is_over else buffer[position:]


def _keep(response: Response, body: Iterator[bytes], spool: Path) -> None:
    for piece in body:
        response.body += piece
        if len(response.body) > _IN_MEMORY:
            with tempfile.NamedTemporaryFile(dir=spool, delete=False) as file:
                file.writelines(chain([response.body], body))
                response.body, response.body_file, response.size = b"", file.name, file.tell()
            return
    response.size = len(response.body)
