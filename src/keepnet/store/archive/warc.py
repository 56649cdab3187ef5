"""Writing WARC 1.1 records, one gzip member each. Other libraries' writers alter headers that are not ASCII."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from keepnet import clock
from keepnet.model import PIECE, Response, digest_text
from keepnet.page.http.headers import has_links
from keepnet.settings.bodies import content_type_of
from keepnet.urls.normal import authority_of, origin_of
from keepnet.version import VERSION

GZIP = 31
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
    """Makes a response or resource record; or a revisit, where the original holds the same body.

    A POST's request follows it as a second gzip member, so that the two are moved, copied and exported as one.
    """
    if not response.head and response.status != 200:  # an FTP refusal has nothing to keep
        return None
    if response.request_body is None:
        return _answer_of(response, _fields_of(response), original)
    request_id = _new_id()
    record = _answer_of(response, _fields_of(response) | {"WARC-Concurrent-To": request_id}, original)
    return record._replace(data=record.data + _request_of(response, request_id, record.warc_id))


def _request_of(response: Response, warc_id: str, answer_id: str) -> bytes:
    """Makes a POST's record. It has none of the headers that may carry secrets."""
    url, body = response.url, response.request_body or ""
    head = (
        f"POST {url.removeprefix(origin_of(url))} HTTP/1.1\r\nHost: {authority_of(url)}\r\n"
        f"Content-Type: {content_type_of(body)}\r\nContent-Length: {len(body.encode())}\r\n\r\n"
    )
    block = (head + body).encode()
    fields = {
        "WARC-Target-URI": url,
        "WARC-Concurrent-To": answer_id,
        "Content-Type": "application/http;msgtype=request",
        "WARC-Block-Digest": digest_text(hashlib.sha256(block)),
    }
    return _build("request", fields, block, Response(url, response.fetched_at), None, warc_id).data


def _answer_of(response: Response, fields: dict[str, str], original: Original | None) -> WarcRecord:
    head = _head_to_store(response)
    if response.status == 304 and original is not None:
        return _revisit(response, head, fields, original, "server-not-modified")
    digest = response.digest()
    if original and original.payload_digest == digest and response.size and head and not response.cut:
        return _revisit(response, head, fields, original, "identical-payload-digest")
    fields["WARC-Payload-Digest"] = digest
    if response.cut:
        fields["WARC-Truncated"] = response.cut
    # A cut body must never pass for the whole one that a later revisit stands for.
    return _build("response" if head else "resource", fields, head, response, None if response.cut else digest)


def conversion_of(rendered: Response, source_id: str) -> WarcRecord:
    digest = digest_text(hashlib.sha256(rendered.body))
    fields = _fields_of(rendered) | {"WARC-Refers-To": source_id, "WARC-Block-Digest": digest}
    return _build("conversion", fields, b"", rendered, digest)


def warcinfo(filename: str) -> WarcRecord:
    body = f"software: Keepnet/{VERSION}\r\nformat: WARC File Format 1.1\r\n".encode()
    fields = {
        "WARC-Filename": " ".join(filename.split()),
        "Content-Type": "application/warc-fields",
        "WARC-Block-Digest": digest_text(hashlib.sha256(body)),
    }
    return _build("warcinfo", fields, body, Response("", clock.now()), None)


def _revisit(response: Response, head: bytes, fields: dict[str, str], original: Original, profile: str) -> WarcRecord:
    fields |= {
        "WARC-Profile": _PROFILES + profile,
        "WARC-Refers-To": original.warc_id,
        "WARC-Refers-To-Target-URI": response.url,
        "WARC-Refers-To-Date": clock.iso(original.date),
        "WARC-Block-Digest": digest_text(hashlib.sha256(head)),
    }
    if original.payload_digest:
        fields["WARC-Payload-Digest"] = original.payload_digest
    return _build("revisit", fields, head, Response(response.url, response.fetched_at), None)._replace(is_revisit=True)


def _fields_of(response: Response) -> dict[str, str]:
    fields = {"WARC-Target-URI": response.url, "Content-Type": "application/http;msgtype=response"}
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


def _build(
    kind: str, fields: dict[str, str], head: bytes, body: Response, digest: str | None, warc_id: str = ""
) -> WarcRecord:
    warc_id = warc_id or _new_id()
    lines = "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
    opening = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {warc_id}\r\nWARC-Date: {clock.iso(body.fetched_at)}\r\n"
        f"{lines}Content-Length: {len(head) + body.size}\r\n\r\n"
    ).encode() + head
    if body.body_file is None:
        return WarcRecord(warc_id, body.fetched_at, digest, _gzip(b"".join((opening, body.body, b"\r\n\r\n")), body))
    compressor = isal_zlib.compressobj(1, wbits=GZIP)
    path = Path(body.body_file + ".gz")
    with path.open("wb") as file:
        file.write(compressor.compress(opening))
        for piece in body.pieces():
            file.write(compressor.compress(piece))
        file.write(compressor.compress(b"\r\n\r\n") + compressor.flush())
    return WarcRecord(warc_id, body.fetched_at, digest, b"", str(path))


def _new_id() -> str:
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
