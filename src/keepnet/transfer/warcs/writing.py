"""Writes captures as a WARC that stands alone and that other tools replay, whichever release stored them."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from msgspec.structs import asdict

from keepnet import clock
from keepnet.model import PIECE, Outcome, Standing, digest_text
from keepnet.page.http.headers import media_type_of, parse_head
from keepnet.store.archive import warc
from keepnet.store.archive.members import gzip_member
from keepnet.store.archive.reader import Location, RecordReader
from keepnet.store.reading.archived import Archived
from keepnet.transfer.warcs.cdxj import Entry
from keepnet.transfer.warcs.facts import CaptureFacts, ContentFacts, field_of
from keepnet.urls.keys import method_in, route_in, url_of, without_fragment

_REPLAYABLE_CODINGS = ("", "identity", "gzip")
_LARGEST_DECODED = 1024**3  # past this it is a decompression bomb, and stays as it came
_IN_MEMORY = 16 * 1024**2
_CODING = re.compile(rb"(?im)^(?=content-(?:encoding|length)[ \t]*:)")
_FRAMING_FIELDS = ("WARC-Type", "WARC-Record-ID", "WARC-Date", "Content-Length")


class _Header(NamedTuple):
    kind: str
    warc_id: str
    date: int
    fields: dict[str, str]  # the others


class _Body(NamedTuple):
    """A record that holds a body, as it was written."""

    body_id: int | None
    original: warc.Original
    url: str


class _Decoded(NamedTuple):
    digest: str
    size: int


class WarcWriter:
    """Each capture becomes its answer, its request, its rendering and its facts, in that order."""

    def __init__(
        self,
        write: Callable[[bytes], int],
        headers_for: Callable[[Archived], Iterable[str]],
        index: Callable[[Entry], None] = lambda _: None,
        *,
        is_compressed: bool = True,
    ) -> None:
        self._write, self._headers_for, self._index, self._is_compressed = write, headers_for, index, is_compressed
        self._size = 0
        self._written: set[int | None] = set()  # the IDs of records that hold bodies
        self._decoded: dict[int | None, _Decoded] = {}  # for some of those
        self._fetches: dict[int, int] = {}  # by URL ID, the time of the last one that was written
        self._bodies: dict[int, _Body] = {}  # by URL ID, the last one that a revisit named

    def has_url(self, url_id: int) -> bool:
        return url_id in self._fetches

    def write_info(self, name: str, fields: bytes) -> None:
        self._put([warc.warcinfo(name, fields)])

    def write(self, one: Archived) -> None:
        capture, answer_id = one.capture, None
        is_repeat = capture.outcome == Outcome.CACHED and self._fetches.get(one.url_id) == capture.fetched_at
        if one.body is not None and not is_repeat:
            self._fetches[one.url_id] = capture.fetched_at
            answer = self._write_answer(one, one.body)
            self._write_request(one, answer)
            answer_id = answer.warc_id
            if one.rendered is not None:
                header = _header_of(reader := RecordReader(one.rendered))
                header.fields["WARC-Refers-To"] = answer_id
                self._put_record(header, b"", reader.payload(), reader.size)
        self._write_facts(without_fragment(one.key), _facts_of(one), answer_id)

    def _write_answer(self, one: Archived, body: Location) -> _Header:
        capture = one.capture
        if capture.body_id not in self._written and one.own in (None, body):
            header = _header_of(reader := RecordReader(body))
            if header.date == capture.fetched_at:
                return self._write_body(one, body, reader, header)
        if one.own in (None, body):
            head, fields = b"", {"WARC-Target-URI": without_fragment(one.key), "Content-Type": warc.RESPONSE_TYPE}
            header = _Header("revisit", warc.new_id(), capture.fetched_at, fields)
        else:
            header = _header_of(own := RecordReader(one.own or body))
            head = b"" if own.status == 304 else own.head
        if method_in(one.key) != "GET":  # no indexer looks for the request of a revisit
            kind, _, _, fields = _header_of(reader := RecordReader(body))
            fields.pop("WARC-Concurrent-To", None)
            whole = _Header(kind, header.warc_id, header.date, fields | {"WARC-Target-URI": without_fragment(one.key)})
            return self._write_body(one, body, reader, whole, is_original=False)
        original = self._original_of(one, body)
        if head and (decoded := self._decoded.get(capture.body_id)):
            head = _without_coding(head, decoded.size)
        header.fields.update(warc.revisit_fields(head, original.original, original.url))
        self._put_record(header, head, (), 0, one)
        return header

    def _original_of(self, one: Archived, body: Location) -> _Body:
        """Writes the record that a revisit needs, if the export lacks it. An import sets that aside."""
        body_id, known = one.capture.body_id, self._bodies.get(one.url_id)
        if known is not None and known.body_id == body_id:
            return known
        header = _header_of(reader := RecordReader(body))
        url = header.fields["WARC-Target-URI"]
        if body_id not in self._written:
            status, route = reader.status, route_in(one.key)
            self._write_request(one, self._write_body(one, body, reader, header))
            facts = CaptureFacts(header.date, header.date, Standing.ASIDE, Outcome.FETCHED, status, route=route)
            self._write_facts(url, facts, header.warc_id)
        digest = decoded.digest if (decoded := self._decoded.get(body_id)) else header.fields.get("WARC-Payload-Digest")
        self._bodies[one.url_id] = known = _Body(body_id, warc.Original(header.warc_id, header.date, digest), url)
        return known

    def _write_body(
        self, one: Archived, body: Location, reader: RecordReader, header: _Header, *, is_original: bool = True
    ) -> _Header:
        fields, status = header.fields, reader.status
        if is_original:
            self._written.add(one.capture.body_id)
        if reader.is_headers_only and header.kind != "metadata":  # as format 1 stored it
            fields.pop("WARC-Payload-Digest", None)
            fields, block = warc.headers_only(fields, reader.head)
            self._put_record(header := header._replace(kind="metadata", fields=fields), block, (), 0)
            return header
        if (
            reader.size
            and status != 206
            and reader.headers.get("content-encoding", "").lower() not in _REPLAYABLE_CODINGS
        ):
            if self._write_decoded(one, reader, header):
                return header
            reader = RecordReader(body)
        self._put_record(header, reader.stored_head, reader.payload(), reader.size, one)
        return header

    def _write_decoded(self, one: Archived, reader: RecordReader, header: _Header) -> bool:
        """Writes a body without a coding that replay tools can't undo, and says whether it could."""
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            digest, body = hashlib.sha256(), reader.body()
            if not body.is_understood:
                return False
            for piece in body:
                digest.update(piece)
                if file.write(piece) and file.tell() > _LARGEST_DECODED:
                    return False
            self._decoded[one.capture.body_id] = decoded = _Decoded(digest_text(digest), file.tell())
            header.fields.pop("WARC-Block-Digest", None)
            header.fields["WARC-Payload-Digest"] = decoded.digest
            if body.is_damaged:
                header.fields.setdefault("WARC-Truncated", "unspecified")
            file.seek(0)
            pieces = iter(partial(file.read, PIECE), b"")
            self._put_record(header, _without_coding(reader.head, decoded.size), pieces, decoded.size, one)
        return True

    def _write_request(self, one: Archived, answer: _Header) -> None:
        url, warc_id = answer.fields["WARC-Target-URI"], answer.fields.get("WARC-Concurrent-To") or warc.new_id()
        if url.startswith(("http:", "https:")):
            lines, method = self._headers_for(one), method_in(one.key)
            self._put([warc.request_record(url, answer.date, answer.warc_id, method, lines, one.request_body, warc_id)])

    def _write_facts(self, url: str, facts: CaptureFacts, answer_id: str | None) -> None:
        fields = {"WARC-Target-URI": url, "Content-Type": warc.FIELDS_TYPE}
        fields |= {"WARC-Concurrent-To": answer_id} if answer_id else {}
        self._put([warc.small_record("metadata", warc.new_id(), facts.at, fields, field_of(facts))])

    def _put_record(
        self, header: _Header, head: bytes, payload: Iterable[bytes], size: int, indexed_as: Archived | None = None
    ) -> None:
        start, fields = self._size, header.fields
        self._put(chain([warc.opening_of(*header, len(head) + size), head], payload, [warc.END]))
        if indexed_as is not None and header.kind != "metadata":
            status, headers = parse_head(head) if head else (None, {"content-type": fields["Content-Type"]})
            media_type = "warc/revisit" if header.kind == "revisit" else media_type_of(headers)
            url, method, body = fields["WARC-Target-URI"], method_in(indexed_as.key), indexed_as.request_body
            digest, length = fields.get("WARC-Payload-Digest"), self._size - start
            self._index(Entry(url, header.date, method, body, media_type, status, digest, start, length))

    def _put(self, record: Iterable[bytes]) -> None:
        pieces: Iterator[bytes] = gzip_member(record) if self._is_compressed else iter(record)
        self._size += sum(map(self._write, pieces))


def _header_of(reader: RecordReader) -> _Header:
    lines = reader.opening.decode().split("\r\n")[1:]
    fields = {name: value.strip() for name, colon, value in (line.partition(":") for line in lines) if colon}
    kind, warc_id, date, _ = map(fields.pop, _FRAMING_FIELDS)
    return _Header(kind, warc_id, clock.from_iso(date), fields)


def _without_coding(head: bytes, size: int) -> bytes:
    return _CODING.sub(b"X-Crawler-", head).removesuffix(b"\r\n") + b"Content-Length: %d\r\n\r\n" % size


def _facts_of(one: Archived) -> CaptureFacts:
    facts = {name: value for name, value in asdict(one.capture).items() if name in CaptureFacts.__struct_fields__}
    facts |= {"depth": one.depth, "parent": one.parent and url_of(one.parent), "via": one.via}
    facts |= {"route": route_in(one.key), "request_body": one.request_body, "meta": one.meta and json.loads(one.meta)}
    return CaptureFacts(**facts, content=None if one.content is None else ContentFacts(**asdict(one.content)))
