"""Reading one of our own records from a segment."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from keepnet.errors import DamageError
from keepnet.model import PIECE
from keepnet.page.http.decoding import Decoded
from keepnet.page.http.headers import declared_size, parse_head
from keepnet.store.archive import s3
from keepnet.store.archive.warc import GZIP
from keepnet.store.places import is_s3

_BLANK = b"\r\n\r\n"


class Location(NamedTuple):
    path: str
    start: int
    length: int

    def raw(self) -> Iterator[bytes]:
        """Yields the gzip member, as it lies in the segment."""
        left = self.length
        try:
            for piece in (s3.read if is_s3(self.path) else _read_file)(*self):
                left -= len(piece)
                yield piece
        except OSError as error:
            raise self.damage(error.strerror or str(error)) from error
        if left:
            raise self.damage("the segment ends early")

    def damage(self, cause: str) -> DamageError:
        return DamageError(f"Can't read {self.path} at byte {self.start}: {cause}. `keepnet verify` names the pages.")


def _read_file(path: str, start: int, length: int) -> Iterator[bytes]:
    with Path(path).open("rb", buffering=0) as file:
        file.seek(start)
        while length and (piece := file.read(min(length, PIECE))):
            length -= len(piece)
            yield piece


class RecordReader:
    """Its headers are read at once, and its body as it is taken. The body can be taken once."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._source = self._inflate()
        self._buffer = b""
        self.fields = parse_head(self._take_block())[1]
        if (length := declared_size(self.fields)) is None:
            raise location.damage("it is no WARC record")
        is_http = self.fields.get("content-type", "").startswith("application/http")
        self._left = length
        self.head = self._take_block() if is_http and self._left else b""
        self.headers = parse_head(self.head)[1] if is_http else {"content-type": self.fields.get("content-type", "")}
        self._left -= len(self.head)

    def payload(self) -> Iterator[bytes]:
        piece: bytes | None = self._buffer
        while piece is not None:  # to the very end, so that gzip's checksum is tested
            if wanted := piece[: self._left]:
                self._left -= len(wanted)
                yield wanted
            piece = next(self._source, None)

    def body(self) -> Decoded:
        return Decoded(self.payload(), self.headers.get("content-encoding"))

    def _take_block(self) -> bytes:
        while (end := self._buffer.find(_BLANK)) < 0:
            if (piece := next(self._source, None)) is None:
                raise self._location.damage("its headers have no end")
            self._buffer += piece
        block, self._buffer = self._buffer[: end + 4], self._buffer[end + 4 :]
        return block

    def _inflate(self) -> Iterator[bytes]:
        decoder = isal_zlib.decompressobj(GZIP)
        try:
            for piece in self._location.raw():
                while not decoder.eof and (output := decoder.decompress(piece, PIECE)):
                    yield output
                    piece = decoder.unconsumed_tail
        except isal_zlib.error as error:  # type: ignore[misc]
            raise self._location.damage("the record is damaged") from error
        if not decoder.eof:
            raise self._location.damage("the record is cut short")
