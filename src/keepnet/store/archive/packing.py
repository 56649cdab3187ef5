"""Packed segments: WARC in Zstandard, as the IIPC specifies it. A dictionary comes first, then one frame a record."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence

from keepnet.model import PIECE
from keepnet.page.http.decoding import zstd

SUFFIX = ".warc.zst"
FRAME_MAGIC, DICTIONARY_MAGIC = b"\x28\xb5\x2f\xfd", b"\x5d\x2a\x4d\x18"
_LEVEL = 9  # past this, a record takes far longer for little gain
_DICTIONARY_SIZE = 256 * 1024
_LARGEST_DICTIONARY = 32 * 1024**2  # of other tools. The specification lets a reader refuse more than 8 MB
_FEWEST_SAMPLES = 20
_IN_MEMORY = 16 * 1024**2


class Packer:
    """Compresses records with a dictionary that is trained on samples of them. Very few get no dictionary."""

    def __init__(self, samples: Sequence[bytes]) -> None:
        size, dictionary = min(_DICTIONARY_SIZE, sum(map(len, samples)) // 10), None
        self.dictionary_frame = b""
        if len(samples) >= _FEWEST_SAMPLES and (dictionary := _trained(samples, size)) is not None:
            content = zstd.compress(dictionary.dict_content, options=_options(19))
            self.dictionary_frame = DICTIONARY_MAGIC + len(content).to_bytes(4, "little") + content
        self._compressor = zstd.ZstdCompressor(options=_options(_LEVEL), zstd_dict=dictionary)

    def frame(self, record: Iterable[bytes]) -> Iterator[bytes]:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as plain:  # a frame must state its size at its start
            for piece in record:
                plain.write(piece)
            self._compressor.set_pledged_input_size(plain.tell())
            plain.seek(0)
            while piece := plain.read(4 * PIECE):
                yield self._compressor.compress(piece)
        yield self._compressor.flush()


def read_dictionary(read: Callable[[int, int], bytes]) -> tuple[zstd.ZstdDict | None, int]:
    """Gives a file's dictionary, and where its records begin. `read` takes a start and a length.

    A damaged one raises ZstdError.
    """
    if not (header := read(0, 8)).startswith(DICTIONARY_MAGIC):
        return None, 0
    if (length := int.from_bytes(header[4:], "little")) > _LARGEST_DICTIONARY:
        raise zstd.ZstdError("the dictionary is too large")
    if (content := read(8, length)).startswith(FRAME_MAGIC):
        content = zstd.ZstdDecompressor().decompress(content, _LARGEST_DICTIONARY)
    try:
        return zstd.ZstdDict(content), 8 + length
    except ValueError as error:
        raise zstd.ZstdError(str(error)) from error


def _trained(samples: Sequence[bytes], size: int) -> zstd.ZstdDict | None:
    try:
        return zstd.train_dict(samples, size)
    except zstd.ZstdError:  # they are too small, or have nothing in common
        return None


def _options(level: int) -> dict[int, int]:
    return {zstd.CompressionParameter.compression_level: level, zstd.CompressionParameter.checksum_flag: 1}
