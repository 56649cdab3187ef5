"""`export`: pages as rows, as one self-contained WARC, as files or as Markdown."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from keepnet.errors import UsageError
from keepnet.history.changes import Comparison, changed_pages
from keepnet.output.pages import page_columns, tagged_tuples
from keepnet.output.producers import Generated
from keepnet.output.rows import Rows
from keepnet.page.document import Part
from keepnet.page.http.decoding import Decoded
from keepnet.settings import values
from keepnet.settings.files import Pathish, writing
from keepnet.store.archive.reader import Location
from keepnet.store.archive.warc import warcinfo
from keepnet.store.reading.pages import Page, records_of, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.rows.crawls import SavedCrawl, crawls_matching
from keepnet.store.rows.runs import run_numbered
from keepnet.store.storage import Storage
from keepnet.transfer.markdown import MARKDOWN_FIELDS, write_markdown
from keepnet.transfer.mirror import write_mirror

FORMATS = ("jsonl", "json", "csv", "parquet", "table", "warc", "files", "markdown")


class Export:
    def __init__(self, storage: Storage, pattern: str, selection: Selection, changed_since: object, part: Part) -> None:
        if changed_since is not None and (selection.history or selection.run is not None):
            raise UsageError(
                "--changed-since compares with the newest pages, or those of --at. Leave out --run and --history."
            )
        self._storage, self._pattern, self._selection, self._part = storage, pattern, selection, part
        select_pages(storage, pattern, selection)
        self._since = None
        if changed_since is not None:
            crawls = crawls_matching(storage.db, pattern)
            self._since = [(crawl, _view_as_of(storage, crawl, changed_since)) for crawl in crawls]

    def rows(self, extras: Sequence[str]) -> Rows:
        def tuples() -> Iterator[tuple[object, ...]]:
            for change, row in tagged_tuples(self._changes(extras), extras, self._part):
                yield row if change is None else (*row, change)

        return Rows(Generated(lambda: page_columns(extras) + [("change", "text")] * (self._since is not None), tuples))

    def pages(self) -> Iterator[Page]:
        return (page for change, page in self._changes() if change != "removed")

    def write_files(self, folder: Pathish | None, *, convert_links: bool, trust_server_names: bool) -> int:
        folder = self._checked(folder, "files")
        crawls = crawls_matching(self._storage.db, self._pattern)
        dropped = [name for crawl in crawls for name in crawl.settings.get("drop_param", ())]
        return write_mirror(
            self.pages, folder, convert_links=convert_links, trust_server_names=trust_server_names, dropped=dropped
        ).files

    def write_markdown(self, folder: Pathish | None) -> int:
        """Brings a folder into step with the pages, and gives the number of files that they have."""
        path = Path(self._checked(folder, "markdown"))
        crawls = crawls_matching(self._storage.db, self._pattern)
        changed = None if self._since is None else {stored(page).key for _, page in self._changes(MARKDOWN_FIELDS)}
        pages = partial(select_pages, self._storage, self._pattern, self._selection)
        return write_markdown(pages, path, {crawl.name for crawl in crawls}, self._part, changed)

    def write_warc(self, path: Pathish | None) -> int:
        """Writes one WARC.

        Each revisit comes after the record that holds its body. A name that ends in `.warc` is not compressed.
        """
        name = Path(path).name if path and path != "-" else "export.warc.gz"
        written: set[Location] = set()
        count = 0
        with writing(path) as file:

            def write(record: Iterator[bytes]) -> None:
                file.writelines(Decoded(record, "gzip") if name.lower().endswith(".warc") else record)

            write(warcinfo(os.fsencode(name).decode("utf-8", "replace")).pieces())
            for page in self.pages():
                count += stored(page).raw is not None
                for location in records_of(self._storage, page):
                    if location not in written:
                        written.add(location)
                        write(location.raw())
        return count

    def _checked(self, folder: Pathish | None, format: str) -> Pathish:
        if folder is None or folder == "-" or self._selection.history:
            raise UsageError(
                f"--format {format} writes one version of each page into a folder: give -o DIR, and no --history."
            )
        return folder

    def _changes(self, extras: Sequence[str] = ()) -> Iterator[tuple[str | None, Page]]:
        if self._since is None:
            yield from ((None, page) for page in select_pages(self._storage, self._pattern, self._selection))
        for crawl, before in self._since or ():
            changed = changed_pages(self._storage, crawl, before, self._selection, Comparison(self._part, extras))
            yield from ((one.change, one.page) for one in changed)


def _view_as_of(storage: Storage, crawl: SavedCrawl, since: object) -> Selection:
    """Reads a run's number, a time or an age. Eight digits are a date."""
    try:
        if (written := str(since).strip()).isdecimal() and (isinstance(since, int) or len(written) != 8):
            return Selection(through_run_id=run_numbered(storage.db, crawl, values.whole(1)(since)).id)
        return Selection(at=values.moment(since))
    except UsageError as error:
        raise UsageError(f"--changed-since: {error} A run's number will do too.") from error
