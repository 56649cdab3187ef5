"""Finds the archives among files, folders and WACZs, and takes their compression off."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from keepnet.errors import UsageError
from keepnet.model import PIECE
from keepnet.page.http.decoding import zstd
from keepnet.settings.files import Pathish
from keepnet.store.archive import members, packing
from keepnet.transfer.warcs.records import Stretch, begins_record

_GZIP, _LZ4, _ZIP = b"\x1f\x8b\x08", b"\x04\x22\x4d\x18", b"PK\x03\x04"
_ARCHIVE_NAME = re.compile(r"(?i)(?!\._).*\.(w?arc(\.(gz|zstd?|lz4))?(\.open)?|wacz)")
_DAMAGE: tuple[type[Exception], ...] = (*members.DAMAGE, RuntimeError)  # the last is LZ4's
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_READ, _START = 32 * 1024, 32 * 1024
_IN_MEMORY = 16 * 1024**2
_MOST_DAMAGE = 1000  # places in one file, after each of which a part of it is read again


class Source(NamedTuple):
    """A WARC or an ARC, in a file of its own or within a WACZ."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return _opened_member(self.path, self.member) if self.member else self.path.open("rb")


@contextmanager
def _opened_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as package, package.open(member) as file:
        yield file


def find_sources(given: Iterable[Pathish]) -> list[Source]:
    """Checks that each file is an archive. Of a folder it takes those that are named as archives, and no index."""
    sources = []
    for path in map(Path, given):
        found = [path]
        if path.is_dir():
            named = (one for one in sorted(path.rglob("*")) if _ARCHIVE_NAME.fullmatch(one.name) and one.is_file())
            if not (found := [one for one in named if one.stat().st_size]):
                raise UsageError(f"{path} holds no WARC file, ARC or WACZ.")
        sources += [source for one in found for source in _sources_in(one)]
    return sources


def _sources_in(path: Path) -> list[Source]:
    try:
        with path.open("rb") as file:
            start = file.read(_START)
        if start.startswith(_ZIP):
            with zipfile.ZipFile(path) as package:
                named = [one for one in package.namelist() if _ARCHIVE_NAME.fullmatch(one.rpartition("/")[2])]
    except OSError as error:
        raise UsageError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    except (*ZIP_DAMAGE, ValueError) as error:
        raise UsageError(f"{path} is cut short or damaged. Unzip what can be saved, and import that.") from error
    if start.startswith(_ZIP):
        if not named:
            raise UsageError(f"{path} is a ZIP file with no WARC in it. Give a .wacz, a .warc.gz or an .arc.gz.")
        return [Source(path, name) for name in sorted(named)]
    if start.startswith(_GZIP):
        start = _start_of(members.gzip_decompressor(), start)
    if not (begins_record(start) or start.startswith((packing.FRAME_MAGIC, packing.DICTIONARY_MAGIC, _LZ4))):
        raise UsageError(f"{path} is not a WARC file. Give a .warc, an .arc, either of them compressed, or a .wacz.")
    return [Source(path)]


def stretches_in(file: IO[bytes], spool: Path) -> Iterator[Stretch]:
    """Yields a file's content in parts that each begin with a record. Each can be read until the next is taken."""
    start = file.read(4)
    if start.startswith(_GZIP):
        yield from _Members(file, _GZIP, members.gzip_decompressor, spool).stretches(0)
    elif start == _LZ4:
        from lz4.frame import LZ4FrameDecompressor

        yield from _Members(file, _LZ4, LZ4FrameDecompressor, spool).stretches(0)
    elif start in (packing.FRAME_MAGIC, packing.DICTIONARY_MAGIC):
        dictionary, first = packing.read_dictionary(lambda at, length: (file.seek(at), file.read(length))[1])
        frames = _Members(file, packing.FRAME_MAGIC, partial(zstd.ZstdDecompressor, dictionary), spool)
        yield from frames.stretches(first)
    elif isinstance(file, zipfile.ZipExtFile):  # in which a step back reads it all again
        with tempfile.TemporaryFile(dir=spool) as copy:
            copy.write(start)
            copy.writelines(iter(partial(file.read, PIECE), b""))
            yield Stretch(copy, copy.tell())
    else:
        yield Stretch(file, file.seek(0, 2))


def _start_of(decompressor: members.Decompressor, data: bytes) -> bytes:
    try:
        return decompressor.decompress(data, 1024)
    except _DAMAGE:
        return b""


class _Members:
    """Reads a compressed file, and goes on past damage.

    Most have one member for each record, but some have one in all, and some a member for each so many bytes.
    """

    def __init__(self, file: IO[bytes], magic: bytes, make: Callable[[], members.Decompressor], spool: Path) -> None:
        self._file, self._magic, self._make = file, magic, make
        self._plain = cast("IO[bytes]", tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(spool)))  # noqa: SIM115
        self._size = 0

    def stretches(self, position: int) -> Iterator[Stretch]:
        file, damage, rest = self._file, 0, iter(partial(self._file.read, _READ), b"")
        file.seek(position)
        with self._plain:
            first = b""
            while first := first or next(rest, b""):
                if not (first := first.lstrip(b"\0")):  # as a tape or a download may be padded
                    continue
                position, checked, decompressor = file.tell() - len(first), self._size, self._make()
                try:
                    for number, piece in enumerate(members.read_member(decompressor, first, rest)):
                        if not number and checked and begins_record(piece):
                            yield from self._take(checked, is_checked=True)
                            checked = 0
                        self._size += self._plain.write(piece)
                    first = decompressor.unused_data or b""
                except _DAMAGE as error:
                    damage += 1
                    first = self._next_member(position + 1) if damage < _MOST_DAMAGE else b""
                    # What lies before a cut is sound. Other damage shows late, so the member's bytes can't be trusted.
                    is_cut = isinstance(error, EOFError) and not first
                    yield from self._take(self._size if is_cut else checked, is_damaged=True)
                    if not first:
                        return
            yield from self._take(self._size, is_checked=True)

    def _take(self, size: int, **flags: bool) -> Iterator[Stretch]:
        yield Stretch(self._plain, size, **flags)
        self._size = self._plain.seek(0)
        self._plain.truncate()

    def _next_member(self, position: int) -> bytes:
        """Reads on to the next member that begins a record, and gives its first bytes."""
        self._file.seek(position)
        window = b""
        while True:
            window += (more := self._file.read(4 * PIECE))
            at, end = 0, len(window) - PIECE if more else len(window)
            while 0 <= (at := window.find(self._magic, at)) < end:
                if begins_record(_start_of(self._make(), window[at : at + PIECE])):
                    return window[at:]
                at += 1
            if not more:
                return b""
            window = window[max(end, 0) :]
