"""WACZ 1.1.1: a WARC, its index and a list of its pages, in one ZIP file that a viewer reads by range."""

import gzip
import hashlib
import json
import struct
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any

from keepnet import clock
from keepnet.model import PIECE, digest_text
from keepnet.transfer.warcs.cdxj import Index
from keepnet.version import VERSION

WARC_NAME = "data.warc.gz"
_LINES_IN_BLOCK = 1024
_TIME_FIELD = 0x5455  # Info-ZIP's extended timestamp


class Wacz:
    """Write the WARC within `archive`, adding to `index` and calling `add_page`; then `finish`."""

    def __init__(self, package: zipfile.ZipFile, index: Index, pages: IO[bytes]) -> None:
        self._package, self.index, self._pages = package, index, pages
        self._resources: list[dict[str, Any]] = []
        self._main: dict[str, str] = {}
        pages.write(_line({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}))

    def archive(self) -> AbstractContextManager[Callable[[bytes], int]]:
        return self._resource(f"archive/{WARC_NAME}", zipfile.ZIP_STORED)

    def add_page(self, url: str, at: int, title: str | None) -> None:
        self._pages.write(_line({"id": uuid.uuid4().hex, "url": url, "ts": clock.iso(at), "title": title or url}))
        if self._main.get("mainPageUrl", url) == url:  # the first page, in its last version
            self._main = {"mainPageUrl": url, "mainPageDate": clock.iso(at)}

    def finish(self, title: str) -> None:
        self._write_index()
        self._pages.seek(0)
        with self._resource("pages/pages.jsonl", zipfile.ZIP_DEFLATED) as write:
            for piece in iter(partial(self._pages.read, PIECE), b""):
                write(piece)
        about = {"title": title, "created": clock.iso(clock.now()), "software": f"Keepnet {VERSION}", **self._main}
        listing = {"profile": "data-package", "wacz_version": "1.1.1", **about, "resources": self._resources}
        text = json.dumps(listing, indent=2).encode()
        self._package.writestr(_info("datapackage.json", zipfile.ZIP_DEFLATED), text)
        digest = _line({"path": "datapackage.json", "hash": digest_text(hashlib.sha256(text))})
        self._package.writestr(_info("datapackage-digest.json", zipfile.ZIP_DEFLATED), digest)

    def _write_index(self) -> None:
        """Writes the lines in compressed blocks, and the first key of each block: a viewer loads only what it needs."""
        lines, offset = iter(self.index), 0
        summary = [b"!meta 0 " + _line({"format": "cdxj-gzip-1.0", "filename": "index.cdx.gz"})]
        with self._resource("indexes/index.cdx.gz", zipfile.ZIP_STORED) as write:
            while block := list(islice(lines, _LINES_IN_BLOCK)):
                length = write(packed := gzip.compress(b"".join(block), 6, mtime=0))
                place = {"offset": offset, "length": length, "digest": digest_text(hashlib.sha256(packed))}
                summary.append(b" ".join([*block[0].split(b" ", 2)[:2], _line(place)]))
                offset += length
        with self._resource("indexes/index.idx", zipfile.ZIP_DEFLATED) as write:
            write(b"".join(summary))

    @contextmanager
    def _resource(self, path: str, compression: int) -> Iterator[Callable[[bytes], int]]:
        digest, info = hashlib.sha256(), _info(path, compression)

        def write(data: bytes) -> int:
            digest.update(data)
            return file.write(data)

        with self._package.open(info, "w", force_zip64=True) as file:
            yield write
        name = path.rpartition("/")[2]
        self._resources.append({"name": name, "path": path, "hash": digest_text(digest), "bytes": info.file_size})


@contextmanager
def wacz_in(file: IO[bytes], title: str) -> Iterator[Wacz]:
    with zipfile.ZipFile(file, "w") as package, Index(WARC_NAME) as index, tempfile.TemporaryFile() as pages:
        yield (wacz := Wacz(package, index, pages))
        wacz.finish(title)


def _info(path: str, compression: int) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(path, time.localtime()[:6])
    info.compress_type, info.external_attr = compression, 0o644 << 16
    # With no extra field in the ZIP's directory, ReplayWeb.page assumes none before the data either, where ZIP64's is.
    info.extra = struct.pack("<HHBI", _TIME_FIELD, 5, 1, int(time.time()))
    return info


def _line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"
