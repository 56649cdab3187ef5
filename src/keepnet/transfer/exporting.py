"""`export`: pages as rows, as one self-contained WARC, or as files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from keepnet.errors import UsageError
from keepnet.history.changes import Comparison, changed_pages
from keepnet.output.pages import page_columns, tagged_tuples
from keepnet.output.producers import Generated
from keepnet.output.rows import Rows
from keepnet.page.http.decoding import Decoded
from keepnet.settings.files import Pathish, writing
from keepnet.store.archive.reader import Location
from keepnet.store.archive.warc import warcinfo
from keepnet.store.reading.pages import Page, records_of, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.rows.runs import run_numbered
from keepnet.store.storage import Storage
from keepnet.transfer.mirror import write_mirror

FORMATS = ("jsonl", "json", "csv", "parquet", "table", "warc", "files")


class Export:
    def __init__(
        self, storage: Storage, pattern: str, selection: Selection, changed_since: int | None, selector: str | None
    ) -> None:
        if changed_since is not None and (selection.history or selection.run is not None):
            raise UsageError(
                "--changed-since compares with the newest pages, or those of --at. Leave out --run and --history."
            )
        self._storage, self._pattern, self._selection, self._selector = storage, pattern, selection, selector
        select_pages(storage, pattern, selection)
        self._since = None
        if changed_since is not None:
            crawls = crawls_matching(storage.db, pattern)
            self._since = [(crawl, run_numbered(storage.db, crawl, changed_since)) for crawl in crawls]

    def rows(self, extras: Sequence[str]) -> Rows:
        def tuples() -> Iterator[tuple[object, ...]]:
            for change, row in tagged_tuples(self._changes(extras), extras, self._selector):
                yield row if change is None else (*row, change)

        return Rows(Generated(page_columns(extras) + [("change", "text")] * (self._since is not None), tuples))

    def pages(self) -> Iterator[Page]:
        return (page for change, page in self._changes() if change != "removed")

    def write_files(self, folder: Pathish | None, *, convert_links: bool, trust_server_names: bool) -> int:
        if folder is None or folder == "-" or self._selection.history:
            raise UsageError(
                "--format files writes one version of each page into a folder: give -o DIR, and no --history."
            )
        crawls = crawls_matching(self._storage.db, self._pattern)
        dropped = [name for crawl in crawls for name in crawl.settings.get("drop_param", ())]
        return write_mirror(
            self.pages, folder, convert_links=convert_links, trust_server_names=trust_server_names, dropped=dropped
        ).files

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

    def _changes(self, extras: Sequence[str] = ()) -> Iterator[tuple[str | None, Page]]:
        if self._since is None:
            yield from ((None, page) for page in select_pages(self._storage, self._pattern, self._selection))
        for crawl, run in self._since or ():
            before = Selection(through_run_id=run.id)
            changed = changed_pages(self._storage, crawl, before, self._selection, Comparison(self._selector, extras))
            yield from ((change, page) for change, page, _ in changed)
