"""The units that a WARC is compressed in: gzip's members and Zstandard's frames."""

from collections.abc import Iterable, Iterator
from typing import Protocol, cast

from isal import igzip_lib, isal_zlib

from keepnet.model import PIECE
from keepnet.page.http.decoding import zstd

GZIP = 31
DAMAGE = (cast("type[Exception]", igzip_lib.IsalError), zstd.ZstdError, EOFError)


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def gzip_decompressor() -> Decompressor:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


def read_member(decompressor: Decompressor, first: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    """Yields one member's content, or raises one of DAMAGE. What it took beyond that is in `unused_data`."""
    piece = first
    while True:
        if output := decompressor.decompress(piece, PIECE):
            yield output
        if decompressor.eof:
            return
        piece = b""
        if decompressor.needs_input and not (piece := next(rest, b"")) and not output:
            raise EOFError


def gzip_member(record: Iterable[bytes]) -> Iterator[bytes]:
    compressor = isal_zlib.compressobj(1, wbits=GZIP)
    yield from map(compressor.compress, record)
    yield compressor.flush()
