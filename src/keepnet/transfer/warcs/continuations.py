"""Joins a record that was written in segments, which may lie in several files and come in any order."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from keepnet.transfer.warcs.records import Record, Stretch


class _Split:
    def __init__(self) -> None:
        self.fields: dict[str, str] | None = None  # of the first segment
        self.paths: dict[int, Path] = {}
        self.last: int | None = None
        self.url = ""


class Continuations:
    def __init__(self, spool: Path) -> None:
        self._spool = spool
        self._open: dict[str, _Split] = defaultdict(_Split)

    def whole(self, record: Record) -> Iterator[Record]:
        """Yields a record that is not a segment; or the whole that a segment completes."""
        fields = record.fields
        is_first, written = fields.get("warc-type") != "continuation", fields.get("warc-segment-number", "")
        if not (written.isascii() and written.isdigit() and len(written) < 10):
            yield record
            return
        origin = fields.get("warc-record-id" if is_first else "warc-segment-origin-id", "")
        split, number = self._open[origin], 1 if is_first else int(written)
        split.url = fields.get("warc-target-uri", split.url)
        if is_first:
            split.fields = fields
        if "warc-segment-total-length" in fields:
            split.last = number
        if not record.may_be_cut:
            with tempfile.NamedTemporaryFile(dir=self._spool, delete=False) as file:
                file.writelines(record.pieces())
            split.paths[number] = Path(file.name)
        if split.fields and split.last == len(split.paths) == max(split.paths):
            yield from self._joined(self._open.pop(origin), split.fields)

    def unfinished(self) -> list[str]:
        """Gives the URLs of the records that still lack a segment."""
        return [split.url for split in self._open.values()]

    def beginnings(self) -> Iterator[Record]:
        """Yields the start of each of those, marked as cut."""
        for split in self._open.values():
            if split.fields and 1 in split.paths:
                yield from self._joined(split, split.fields | {"warc-truncated": "unspecified"})

    def _joined(self, split: _Split, fields: dict[str, str]) -> Iterator[Record]:
        with tempfile.TemporaryFile(dir=self._spool) as whole:
            number = 1
            while path := split.paths.pop(number, None):
                with path.open("rb") as file:
                    shutil.copyfileobj(file, whole)
                path.unlink()
                number += 1
            yield Record(fields, Stretch(whole, size := whole.tell()), 0, size)
