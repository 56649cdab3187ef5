"""`export`: pages as rows, as a WARC or a WACZ, as files or as Markdown."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from keepnet.errors import UsageError
from keepnet.history.changes import Comparison, changed_pages
from keepnet.history.points import point_in
from keepnet.output.pages import page_columns, tagged_tuples
from keepnet.output.producers import Generated
from keepnet.output.rows import Rows
from keepnet.page.document import Part
from keepnet.settings.files import Pathish
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.storage import Storage
from keepnet.transfer.markdown import MARKDOWN_FIELDS, write_markdown
from keepnet.transfer.mirror import write_mirror
from keepnet.transfer.warcs.exporting import ArchiveExport

FORMATS = ("jsonl", "json", "csv", "parquet", "table", "warc", "wacz", "files", "markdown")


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
            since = partial(point_in, storage.db, given=changed_since, flag="--changed-since", end_of_day=False)
            self._since = [(crawl, since(crawl).view) for crawl in crawls]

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

    def write_archive(self, path: Pathish | None, format: str) -> int:
        if format == "warc" and str(path).lower().endswith(".wacz"):
            raise UsageError(f"--format warc would not make {path} a WACZ. Leave it out, or name the file .warc.gz")
        if str(path).lower().endswith((".zst", ".arc", ".arc.gz", *[".warc", ".warc.gz"] * (format == "wacz"))):
            raise UsageError(f"{path} would not be what its name says. Name a .warc.gz, a .warc or a .wacz file.")
        crawls = crawls_matching(self._storage.db, self._pattern)
        export = ArchiveExport(self._storage, crawls, self._selection, self.pages(), is_whole=self._since is None)
        return export.write_warc(path) if format == "warc" else export.write_wacz(path)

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
