"""Content codings, undone in bounded steps. Damage ends the body where it lies, as in a browser."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import brotli

from keepnet.model import PIECE

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

GZIP_MAGIC = b"\x1f\x8b"
_MAX_CODINGS = 4


class Decoded:
    """The pieces of a body. `is_damaged` is known once they have all been taken."""

    def __init__(self, pieces: Iterable[bytes], content_encoding: str | None) -> None:
        self.is_damaged = False
        self._pieces = iter(pieces)
        codings = content_encoding.replace("\n", ",").lower().split(",") if content_encoding else []
        self.is_understood = all(coding.strip() in _DECODERS for coding in codings)
        for coding in reversed(codings[-_MAX_CODINGS:]):
            if decoder := _DECODERS.get(coding.strip()):
                self._pieces = self._forgiving(decoder, self._pieces)

    def __iter__(self) -> Iterator[bytes]:
        return self._pieces

    def up_to(self, limit: int) -> tuple[bytes, bool]:
        """Gives the body, and whether there is more of it."""
        # Count after decompression: a tiny body can unpack to fill memory.
        taken, size = [], 0
        for piece in self:
            taken.append(piece)
            size += len(piece)
            if size > limit:
                self._pieces = iter(())  # the decoders and this object hold each other, and their buffers with them
                return b"".join(taken)[:limit], True
        return b"".join(taken), False

    def _forgiving(self, decoder: "_Decoder", pieces: Iterator[bytes]) -> Iterator[bytes]:
        first = b""
        while len(first) < 4 and (more := next(pieces, None)) is not None:
            first += more
        gave_any = False
        try:
            for piece in decoder(first, chain([first], pieces)) if first else ():
                gave_any = gave_any or bool(piece)
                yield piece
        except (zlib.error, brotli.error, zstd.ZstdError):
            if gave_any or first.startswith(GZIP_MAGIC):
                self.is_damaged = True
            else:  # the header lied, and the body is plain
                yield from chain([first], pieces)


def _inflate(first: bytes, pieces: Iterator[bytes]) -> Iterator[bytes]:
    is_gzip = first.startswith(GZIP_MAGIC)
    is_zlib = first[0] & 0x0F == 8 and int.from_bytes(first[:2]) % 31 == 0
    window = 31 if is_gzip else 15 if is_zlib else -15
    decoder = zlib.decompressobj(window)
    for piece in pieces:
        while piece:
            if decoder.eof:
                if not (is_gzip and piece.startswith(GZIP_MAGIC[: len(piece)])):
                    return  # what follows the stream is noise
                decoder = zlib.decompressobj(window)
            before = decoder.copy()
            try:
                yield decoder.decompress(piece, PIECE)
            except zlib.error:
                yield from _salvage(before, piece) if window > 0 else ()
                raise
            piece = decoder.unused_data if decoder.eof else decoder.unconsumed_tail
    yield decoder.flush()
    if not decoder.eof:
        raise zlib.error("the stream has no end")


def _salvage(decoder: "zlib._Decompress", piece: bytes) -> Iterator[bytes]:
    """Recovers the output of a zlib call that failed, by feeding it that input again a few bytes at a time."""
    for start in range(0, len(piece), 4):
        yield decoder.decompress(piece[start : start + 4])


def _unbrotli(first: bytes, pieces: Iterator[bytes]) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    for piece in pieces:
        while output := decoder.process(piece, output_buffer_limit=PIECE):
            yield output
            piece = b""
            if decoder.is_finished():
                return


def _unzstd(first: bytes, pieces: Iterator[bytes]) -> Iterator[bytes]:
    decoder = zstd.ZstdDecompressor()
    for piece in pieces:
        while piece or not (decoder.needs_input or decoder.eof):
            if decoder.eof:
                decoder = zstd.ZstdDecompressor()
            yield decoder.decompress(piece, PIECE)
            piece = decoder.unused_data if decoder.eof else b""


_Decoder = Callable[[bytes, Iterator[bytes]], Iterator[bytes]]
_DECODERS: dict[str, _Decoder] = {
    "gzip": _inflate,
    "x-gzip": _inflate,
    "deflate": _inflate,
    "br": _unbrotli,
    "zstd": _unzstd,
}
