"""Writing WARC 1.1 records, one gzip member each. Other libraries' writers alter headers that are not ASCII."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from keepnet import clock
from keepnet.model import PIECE, Response, digest_text, is_success
from keepnet.page.http.headers import has_links
from keepnet.settings.bodies import content_type_of
from keepnet.store.archive.members import GZIP, gzip_member
from keepnet.urls.keys import method_of, route_in
from keepnet.urls.normal import authority_of, origin_of
from keepnet.version import VERSION

STATUS_LINE = b"Status-Line: "  # makes a field of it, in a record that has only headers
ROUTE = "Keepnet-Route"
END = b"\r\n\r\n"
FIELDS_TYPE, RESPONSE_TYPE = "application/warc-fields", "application/http;msgtype=response"
_SMALL_BODY = 4096  # under this, the headers are much of a record
_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_COOKIE = re.compile(rb"(?im)^(set-cookie2?[ \t]*:[ \t]*(?:[^=;\r\n]*=)?)[^;\r\n]*")
_FRAMING = re.compile(rb"(?im)^(?=transfer-encoding[ \t]*:)")
_LENGTH = re.compile(rb"(?im)^(?=content-length[ \t]*:)")
_NEWER_HTTP = re.compile(rb"HTTP/([23])(?:\.0)? ")


class Original(NamedTuple):
    """The record that holds a body, as a revisit names it."""

    warc_id: str
    date: int
    payload_digest: str | None


class WarcRecord(NamedTuple):
    """A finished record. A large one lies in a file."""

    warc_id: str
    date: int
    payload_digest: str | None
    data: bytes
    file: str | None = None
    is_revisit: bool = False

    def pieces(self) -> Iterator[bytes]:
        if self.file is not None:
            with Path(self.file).open("rb") as file:
                while piece := file.read(4 * PIECE):
                    yield piece
            Path(self.file).unlink()
        yield self.data


def record_of(response: Response, original: Original | None) -> WarcRecord | None:
    """Makes a response or resource record; or a revisit, where the original holds the same body."""
    if not response.head and response.status != 200:  # an FTP refusal has nothing to keep
        return None
    if response.status == 304 and original is not None:
        return revisit_of(response, original, response.url)
    head, fields, digest = _head_to_store(response), _fields_of(response), response.digest()
    if original and original.payload_digest == digest and response.size and head and not response.cut:
        return revisit_of(response, original, response.url)
    if response.cut:
        fields["WARC-Truncated"] = response.cut
    if is_headers_only(response.status, response.size, is_cut=response.cut is not None):
        return _build("metadata", *headers_only(fields, head), response, None)
    fields["WARC-Payload-Digest"] = digest
    # A cut body must never pass for the whole one that a later revisit stands for.
    return _build("response" if head else "resource", fields, head, response, None if response.cut else digest)


def is_headers_only(status: int | None, size: int, *, is_cut: bool) -> bool:
    return is_cut and not size and is_success(status)


def headers_only(fields: dict[str, str], head: bytes) -> tuple[dict[str, str], bytes]:
    """Gives the fields and block of a metadata record. A response would be replayed as a 200 with an empty body."""
    block = STATUS_LINE + (head or f"HTTP/1.1 200 OK\r\nContent-Type: {fields['Content-Type']}\r\n\r\n".encode())
    return fields | {"Content-Type": FIELDS_TYPE, "WARC-Block-Digest": digest_text(hashlib.sha256(block))}, block


def revisit_of(response: Response, original: Original, original_url: str) -> WarcRecord:
    """Makes a revisit. That of a 304 has an empty block, since replay tools would serve its status line."""
    head = b"" if response.status == 304 else _head_to_store(response)
    fields = _fields_of(response) | revisit_fields(head, original, original_url)
    bare = Response(response.url, response.fetched_at, request_body=response.request_body, method=response.method)
    return _build("revisit", fields, head, bare, None)._replace(is_revisit=True)


def revisit_fields(head: bytes, original: Original, original_url: str) -> dict[str, str]:
    return {
        "WARC-Profile": _PROFILES + ("identical-payload-digest" if head else "server-not-modified"),
        "WARC-Refers-To": original.warc_id,
        "WARC-Refers-To-Target-URI": original_url,
        "WARC-Refers-To-Date": clock.iso(original.date),
        "WARC-Block-Digest": digest_text(hashlib.sha256(head)),
    } | ({"WARC-Payload-Digest": original.payload_digest} if original.payload_digest else {})


def conversion_of(rendered: Response, source_id: str, key: str) -> WarcRecord:
    digest = rendered.digest()
    fields = _fields_of(rendered) | {"WARC-Refers-To": source_id, "WARC-Block-Digest": digest}
    return _build("conversion", fields | ({ROUTE: route} if (route := route_in(key)) else {}), b"", rendered, digest)


def warcinfo(filename: str, more_fields: bytes = b"") -> bytes:
    block = f"software: Keepnet/{VERSION}\r\nformat: WARC File Format 1.1\r\n".encode() + more_fields
    fields = {"WARC-Filename": " ".join(filename.split()), "Content-Type": FIELDS_TYPE}
    return small_record("warcinfo", new_id(), clock.now(), fields, block)


def request_record(
    url: str, date: int, answer_id: str, method: str, headers: Iterable[str], body: str | None, warc_id: str
) -> bytes:
    lines = [f"{method} {url.removeprefix(origin_of(url))} HTTP/1.1", f"Host: {authority_of(url)}", *headers]
    if body is not None:
        lines += [f"Content-Type: {content_type_of(body)}", f"Content-Length: {len(body.encode())}"]
    fields = {
        "WARC-Target-URI": url,
        "WARC-Concurrent-To": answer_id,
        "Content-Type": "application/http;msgtype=request",
    }
    return small_record("request", warc_id, date, fields, "\r\n".join([*lines, "", body or ""]).encode())


def small_record(kind: str, warc_id: str, date: int, fields: dict[str, str], block: bytes) -> bytes:
    """Makes a whole record, not compressed."""
    fields = fields | {"WARC-Block-Digest": digest_text(hashlib.sha256(block))}
    return opening_of(kind, warc_id, date, fields, len(block)) + block + END


def opening_of(kind: str, warc_id: str, date: int, fields: dict[str, str], length: int) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
    return (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {warc_id}\r\nWARC-Date: {clock.iso(date)}\r\n"
        f"{lines}Content-Length: {length}\r\n\r\n"
    ).encode()


def _fields_of(response: Response) -> dict[str, str]:
    fields = {"WARC-Target-URI": response.url, "Content-Type": RESPONSE_TYPE}
    if not response.head:
        fields["Content-Type"] = " ".join(response.headers.get("content-type", "application/octet-stream").split())
    if newer := _NEWER_HTTP.match(response.head):
        fields["WARC-Protocol"] = f"h{newer[1].decode()}"
    return fields


def _head_to_store(response: Response) -> bytes:
    head, headers = response.head, response.headers
    if not head:
        return head
    if newer := _NEWER_HTTP.match(head):  # replay tools know only the older status line
        head = b"HTTP/1.1 " + head[newer.end() :]
    if "set-cookie" in headers or "set-cookie2" in headers:
        head = _COOKIE.sub(rb"\1REDACTED", head)
    if "transfer-encoding" in headers:
        head = _FRAMING.sub(b"X-Crawler-", head)
    if response.cut:
        head = _LENGTH.sub(b"X-Crawler-", head)
    if head.count(b"\n") != head.count(b"\r\n"):
        head = re.sub(rb"\r?\n", b"\r\n", head)
    return head.rstrip(b"\r\n") + b"\r\n\r\n"


def _build(kind: str, fields: dict[str, str], head: bytes, body: Response, digest: str | None) -> WarcRecord:
    """Makes a record. A request other than GET follows it, so that the two are moved, copied and exported as one.

    That has none of the headers that may carry secrets.
    """
    warc_id, date, request = new_id(), body.fetched_at, b""
    if body.request_body is not None or body.method:
        fields = fields | {"WARC-Concurrent-To": (request_id := new_id())}
        method = body.method or method_of(body.request_body)
        plain = request_record(body.url, date, warc_id, method, (), body.request_body, request_id)
        request = isal_zlib.compress(plain, 1, GZIP)
    opening = opening_of(kind, warc_id, date, fields, len(head) + body.size) + head
    if body.body_file is None:
        return WarcRecord(warc_id, date, digest, _gzip(b"".join((opening, body.body, END)), body) + request)
    with Path(body.body_file + ".gz").open("wb") as file:
        file.writelines(gzip_member(chain([opening], body.pieces(), [END])))
    return WarcRecord(warc_id, date, digest, request, file.name)


def new_id() -> str:
    """Makes a random UUID (RFC 9562, 5.4), at a quarter of the cost of `uuid.uuid4`."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"<urn:uuid:{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}>"


def _gzip(record: bytes, response: Response) -> bytes:
    """Compresses a record.

    ISA-L's level 1 uses AVX-512, after which some Xeons run all code a third slower for a while. Level 0 does not,
    and makes text a tenth larger; but it inflates what is compressed already.
    """
    if response.size > _SMALL_BODY and response.headers.get("content-encoding") in ("gzip", "br", "zstd"):
        return zlib.compress(record, 0, GZIP)
    is_markup = response.size > 0 and has_links(response.headers) and "content-encoding" not in response.headers
    return isal_zlib.compress(record, 0 if is_markup else 1, GZIP)
