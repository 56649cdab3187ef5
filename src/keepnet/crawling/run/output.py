"""`crawl -o`: one JSON line for each URL visited. Lines stream as they are committed."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from keepnet.crawling.commit import NewPages
from keepnet.crawling.run.progress import Control
from keepnet.errors import UsageError, disk_error
from keepnet.model import StopReason, is_success
from keepnet.page.document import Part
from keepnet.page.views import MAIN_VIEWS
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.files import Pathish, replacing
from keepnet.store.reading.fields import FieldMaker
from keepnet.store.reading.pages import output_fields, pages_with_ids
from keepnet.store.reading.selection import capture_ids_of_run, pages_of_run
from keepnet.store.storage import Storage

_encode = msgspec.json.Encoder().encode


def check_output(target: Pathish) -> None:
    path = Path(target)
    if path.suffix.lower() in (".csv", ".parquet", ".warc", ".gz"):
        raise UsageError(
            f"crawl writes JSON lines: name a .jsonl file. For {path.suffix}, crawl and then `keepnet export`."
        )
    if path.is_dir():
        raise UsageError(f"{target} is a folder. Name a file for -o, or use --mirror DIR for the site's files.")
    if target != "-" and not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent} for -o. Make it first.")


class Output:
    def __init__(
        self, storage: Storage, run_id: int, target: Pathish, settings: CrawlSettings, control: Control
    ) -> None:
        self._storage, self._run_id, self._target, self._settings, self._control = (
            storage,
            run_id,
            target,
            settings,
            control,
        )
        self._is_file = target != "-" and (Path(target).is_file() or not Path(target).exists())
        self._file: BinaryIO | None = sys.stdout.buffer if target == "-" else None
        # An earlier output stays until this run has a page to put in its place.
        self._is_held = self._is_file and Path(target).exists()
        self._maker = FieldMaker(settings.with_, Part(settings.content_selector, settings.drop))

    @property
    def awaits_template(self) -> bool:
        """Says whether its lines have main content, which can lose the site's template only once the site is in."""
        return self._is_file and bool(MAIN_VIEWS & {*self._settings.with_})

    @property
    def is_unwritten(self) -> bool:
        return self._is_file and not Path(self._target).exists()

    def add(self, new: NewPages) -> None:
        if self._is_held:
            if any(is_success(page.status) for page in pages_with_ids(self._storage, new)):
                self.rewrite()
            return
        try:
            self._file = self._file or Path(self._target).open("ab")  # noqa: SIM115
            self._file.writelines(self._lines(new))
            self._file.flush()
        except BrokenPipeError:
            self._control.stop(StopReason.CLOSED_OUTPUT)
        except OSError as error:
            raise disk_error(error, self._target) from error

    def rewrite(self) -> None:
        """Writes the file anew from the store, for when the streamed lines are not all, or are out of date."""
        pages = pages_of_run(self._storage, self._run_id)
        if not self._is_file or (self._is_held and not any(is_success(page.status) for page in pages)):
            return
        self._close_file()
        with replacing(self._target) as draft, draft.open("wb") as file:
            for capture_ids in capture_ids_of_run(self._storage.db, self._run_id):
                for line in self._lines(dict.fromkeys(capture_ids)):
                    if not self._is_held:
                        self._control.raise_if_stopped()
                    file.write(line)
        self._is_held = False

    def finish(self) -> None:
        """Replaces an earlier output even if the run, which has ended well, listed no page."""
        if self._is_held:
            self._is_held = False
            self.rewrite()

    def close(self) -> None:
        self._maker.close()
        self._close_file()

    def _close_file(self) -> None:
        if self._file is not None and self._target != "-":
            file, self._file = self._file, None
            try:
                file.close()
            except OSError as error:
                raise disk_error(error, self._target) from error

    def _lines(self, pages: NewPages) -> Iterator[bytes]:
        """Gives the lines, with the fields of --with that a fetcher made, or else from the archive."""
        extras, maker = self._settings.with_, self._maker
        unmade = [capture_id for capture_id, packed in pages.items() if extras and packed is None]
        made = maker.fields((None, page) for page in pages_with_ids(self._storage, unmade)) if unmade else iter(())
        for capture_id, row in output_fields(self._storage.db, min(pages), max(pages), self._run_id):
            if capture_id in pages:
                if extras:
                    packed = pages[capture_id]
                    views = msgspec.json.decode(packed, type=list[msgspec.Raw]) if packed else next(made)[1]
                    row.update(zip(extras, views or maker.blank, strict=True))
                yield _encode(row) + b"\n"
