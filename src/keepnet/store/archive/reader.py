"""Reading one of our own records from a segment."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from keepnet.errors import DamageError
from keepnet.model import PIECE
from keepnet.page.http.decoding import Decoded, zstd
from keepnet.page.http.headers import declared_size, parse_head
from keepnet.store.archive import packing, s3
from keepnet.store.archive.members import DAMAGE, Decompressor, gzip_decompressor, gzip_member, read_member
from keepnet.store.archive.warc import STATUS_LINE, is_headers_only
from keepnet.store.places import is_s3

_BLANK = b"\r\n\r\n"


class Location(NamedTuple):
    path: str
    start: int
    length: int

    def raw(self) -> Iterator[bytes]:
        """Yields the bytes as they lie in the segment."""
        left = self.length
        try:
            for piece in (s3.read if is_s3(self.path) else _read_file)(*self):
                left -= len(piece)
                yield piece
        except OSError as error:
            raise self.damage(error.strerror or str(error)) from error
        if left:
            raise self.damage("the segment ends early")

    def records(self) -> Iterator[Iterator[bytes]]:
        """Yields the record decompressed, and then its request if it has one. Take each whole before the next."""
        rest, first = self.raw(), b""
        while first := first or next(rest, b""):
            decompressor = self._decompressor()
            yield self._checked(read_member(decompressor, first, rest))
            first = decompressor.unused_data

    def gzipped(self) -> Iterator[bytes]:
        """Yields the bytes as a segment that is not packed holds them."""
        is_packed = self.path.endswith(packing.SUFFIX)
        return chain.from_iterable(map(gzip_member, self.records())) if is_packed else self.raw()

    def _decompressor(self) -> Decompressor:
        if not self.path.endswith(packing.SUFFIX):
            return gzip_decompressor()
        try:
            return zstd.ZstdDecompressor(_dictionary_of(self.path))
        except zstd.ZstdError as error:
            raise self.damage("the segment's dictionary is damaged") from error

    def _checked(self, record: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from record
        except DAMAGE as error:
            raise self.damage(f"the record is {'cut short' if isinstance(error, EOFError) else 'damaged'}") from error

    def damage(self, cause: str) -> DamageError:
        return DamageError(f"Can't read {self.path} at byte {self.start}: {cause}. `keepnet verify` names the pages.")


def _read_file(path: str, start: int, length: int) -> Iterator[bytes]:
    with Path(path).open("rb", buffering=0) as file:
        file.seek(start)
        while length and (piece := file.read(min(length, PIECE))):
            length -= len(piece)
            yield piece


@lru_cache(maxsize=64)
def _dictionary_of(path: str) -> zstd.ZstdDict | None:
    return packing.read_dictionary(lambda start, length: b"".join(Location(path, start, length).raw()))[0]


def forget_reads() -> None:
    """Empties the caches, so that what is read next comes from the archive."""
    s3.forget_reads()
    _dictionary_of.cache_clear()


class RecordReader:
    """Its headers are read at once, and its body as it is taken. The body can be taken once."""

    def __init__(self, location: Location) -> None:
        self._location, self._source = location, next(location.records(), iter(()))
        self._buffer = b""
        self.opening = self._take_block()
        self.fields = parse_head(self.opening)[1]
        if (length := declared_size(self.fields)) is None:
            raise location.damage("it is no WARC record")
        is_metadata = self.fields.get("warc-type") == "metadata"
        is_http = is_metadata or self.fields.get("content-type", "").startswith("application/http")
        self.stored_head = self._take_block() if is_http and length else b""
        self.head = self.stored_head.removeprefix(STATUS_LINE)
        status, headers = parse_head(self.head)
        self.status = status or 200
        self.headers = headers if is_http else {"content-type": self.fields.get("content-type", "")}
        self.size = self._left = length - len(self.stored_head)

    @property
    def is_headers_only(self) -> bool:
        return is_headers_only(self.status, self.size, is_cut="warc-truncated" in self.fields)

    def payload(self) -> Iterator[bytes]:
        piece: bytes | None = self._buffer
        while piece is not None:  # to the very end, so that the checksum is tested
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
