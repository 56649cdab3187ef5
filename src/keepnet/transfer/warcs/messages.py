"""Reads the HTTP messages in other tools' records."""

import re
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from keepnet.model import Cut, Response
from keepnet.page.http.headers import declared_size, parse_head
from keepnet.settings.bodies import MAX_LENGTH
from keepnet.settings.secrets import sent_body_to_save
from keepnet.store.archive.warc import STATUS_LINE
from keepnet.transfer.warcs.records import Record

_IN_MEMORY = 1024**2
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_METHOD = re.compile(rb"\s*([A-Z]{1,20}) ")
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,15})[ \t]*(?:;[^\n]*)?\r?\n")


def read_request(record: Record) -> tuple[str, str | None]:
    """Gives the method, and a POST's body."""
    start = record.up_to(MAX_LENGTH)
    method, end = found[1].decode() if (found := _METHOD.match(start)) else "GET", _HEAD_END.search(start)
    return method, sent_body_to_save(start[end.end() :] if end else b"") if method == "POST" else None


def read_response(record: Record, url: str, date: int, spool: Path) -> Response:
    """Gives an answer without its chunk framing. One that is shorter than it says is marked as cut."""
    response, kind, pieces = Response(url, date), record.fields.get("warc-type"), record.pieces()
    first = next(pieces, b"")
    if kind not in ("resource", "conversion"):
        first = _take_head(response, first.removeprefix(STATUS_LINE) if kind == "metadata" else first)
    if response.status is None:
        content_type = record.fields.get("content-type", "")
        response.status, response.head, response.headers = 200, b"", {"content-type": content_type}
    if cut := record.fields.get("warc-truncated"):
        response.cut = Cut(cut) if cut in tuple(Cut) else Cut.UNWANTED
    is_chunked = "chunked" in response.headers.get("transfer-encoding", "").lower()
    if is_chunked and _CHUNK.match(first):  # some tools keep the header after they have taken the chunks apart
        _keep(response, _unchunked(chain([first], pieces), response), spool)
    else:
        _keep(response, chain([first], pieces), spool)
        stated = None if is_chunked else declared_size(response.headers)
        has_body = kind != "revisit" and response.status not in (204, 304)
        if has_body and (record.may_be_cut if stated is None else response.size < stated):
            response.cut = response.cut or Cut.DISCONNECT
    return response


def _take_head(response: Response, data: bytes) -> bytes:
    while data[:16].lstrip().startswith(b"HTTP/") and (response.status or 100) < 200:
        data = data.lstrip()
        end = _HEAD_END.search(data)
        head, rest = (data[: end.end()], data[end.end() :]) if end else (data, b"")
        status, headers = parse_head(head)
        if status is None:
            break
        response.status, response.head, response.headers, data = status, head, headers, rest
    return data


def _unchunked(pieces: Iterator[bytes], response: Response) -> Iterator[bytes]:
    buffer, left = b"", 0
    for piece in pieces:
        buffer, position = buffer + piece, 0
        while position < len(buffer):
            if left:
                yield (data := buffer[position : position + left])
                position, left = position + len(data), left - len(data)
            elif size := _CHUNK.match(buffer, position):
                position, left = size.end(), int(size[1], 16)
                if not left:
                    return
            else:
                break
        if len(buffer := buffer[position:]) > 4096:
            break
    if left or buffer.strip() != b"0":
        response.cut = response.cut or Cut.DISCONNECT


def _keep(response: Response, body: Iterator[bytes], spool: Path) -> None:
    for piece in body:
        response.body += piece
        if len(response.body) > _IN_MEMORY:
            with tempfile.NamedTemporaryFile(dir=spool, delete=False) as file:
                file.writelines(chain([response.body], body))
                response.body, response.body_file, response.size = b"", file.name, file.tell()
            return
    response.size = len(response.body)
