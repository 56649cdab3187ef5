"""Chooses what a WARC or a WACZ holds: the pages, what was fetched along with them, and the runs of a history."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from keepnet.fetch.identity import headers_on_record
from keepnet.model import PAGE_KINDS, Outcome, Standing, is_success
from keepnet.settings.files import Pathish, writing
from keepnet.store import in_batches
from keepnet.store.reading.archived import Archived, archived, asides_of, capture_ids_between
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection
from keepnet.store.reading.view import END_OF_TIME
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun, run_with_id, runs_with_captures
from keepnet.store.rows.start_lists import start_urls
from keepnet.store.storage import Storage
from keepnet.transfer.warcs.facts import CrawlFacts, RunFacts, field_of
from keepnet.transfer.warcs.wacz import WARC_NAME, wacz_in
from keepnet.transfer.warcs.writing import WarcWriter
from keepnet.urls.keys import method_in, without_fragment
from keepnet.urls.normal import host_of
from keepnet.wording import plural

log = logging.getLogger("keepnet")


class ArchiveExport:
    """`pages` are those of the selection, or the ones among them that have changed."""

    def __init__(
        self, storage: Storage, crawls: list[SavedCrawl], selection: Selection, pages: Iterable[Page], *, is_whole: bool
    ) -> None:
        self._storage, self._crawls, self._selection = storage, crawls, selection
        self._pages, self._is_whole = pages, is_whole
        self._requests_of = cache(self._find_requests)

    def write_warc(self, path: Pathish | None) -> int:
        """Gives the number of pages. A name that ends in `.warc` is not compressed."""
        name = os.fsencode(Path(path).name).decode("utf-8", "replace") if path and path != "-" else "export.warc.gz"
        with writing(path) as file:
            writer = WarcWriter(file.write, self._headers_for, is_compressed=not name.lower().endswith(".warc"))
            return self._write(writer, name, lambda _: None)

    def write_wacz(self, path: Pathish | None) -> int:
        def add_page(one: Archived) -> None:
            capture, content = one.capture, one.content
            if content and content.kind in PAGE_KINDS and is_success(capture.status) and method_in(one.key) == "GET":
                wacz.add_page(one.key, capture.fetched_at, content.title)

        title = ", ".join(crawl.name for crawl in self._crawls)
        with writing(path) as file, wacz_in(file, title) as wacz, wacz.archive() as write:
            return self._write(WarcWriter(write, self._headers_for, wacz.index.add), WARC_NAME, add_page)

    def _write(self, writer: WarcWriter, name: str, add_page: Callable[[Archived], None]) -> int:
        settings = self._crawls[0].settings if len(self._crawls) == 1 else {}
        writer.write_info(name, field_of(msgspec.convert(settings, CrawlFacts)))
        is_by_runs, count, lost = self._selection.history or self._selection.run is not None, 0, 0
        for one in self._in_runs(writer, name) if is_by_runs else self._in_view(writer):
            if one.is_lost:
                lost += 1
                continue
            writer.write(one)
            if one.body and one.capture.standing != Standing.ASIDE:
                count += 1
                if not (is_by_runs and one.capture.outcome == Outcome.CACHED and self._selection.history):
                    add_page(one)
        if lost:
            log.warning("Left out %s that the archive has lost. Try: keepnet repair", plural(lost, "capture"))
        return count

    def _in_view(self, writer: WarcWriter) -> Iterator[Archived]:
        """Yields the pages; then each range, and the newest of all else that was asked for along the way."""
        yield from self._archived(stored(page).capture_id for page in self._pages)
        at = END_OF_TIME if self._selection.at is None else self._selection.at
        newest, ranges = dict[int, tuple[int, int]](), []
        for run in self._runs() if self._is_whole else ():
            for capture_id, url_id, own_at, status in (
                () if run.is_withheld else asides_of(self._storage.db, run.id, at)
            ):
                if status == 206:
                    ranges.append(capture_id)
                elif not writer.has_url(url_id):
                    newest[url_id] = max(newest.get(url_id, (0, 0)), (own_at, capture_id))
        yield from self._archived(sorted(ranges + [capture_id for _, capture_id in newest.values()]))

    def _in_runs(self, writer: WarcWriter, name: str) -> Iterator[Archived]:
        """Yields all of each run. Only one crawl's history can keep its runs apart, and say what is gone."""
        selection = self._selection
        since, until = selection.since or 0, END_OF_TIME if selection.until is None else selection.until
        has_runs = selection.history and len(self._crawls) == 1
        for run in self._runs():
            if selection.run not in (None, run.number) or run.started_at > until or (run.finished_at or since) < since:
                continue
            if has_runs:
                writer.write_info(
                    name, field_of(RunFacts(**{one: getattr(run, one) for one in RunFacts.__struct_fields__}))
                )
            for one in self._archived(capture_ids_between(self._storage.db, run.id, since, until)):
                if selection.history and not has_runs and run.is_withheld and one.capture.standing == Standing.ANSWER:
                    one.capture.standing = Standing.TROUBLE
                if has_runs or one.capture.standing != Standing.GONE:
                    yield one

    def _runs(self) -> Iterator[SavedRun]:
        for crawl in self._crawls:
            yield from sorted(runs_with_captures(self._storage.db, crawl.id), key=lambda run: run.number)

    def _archived(self, capture_ids: Iterable[int]) -> Iterator[Archived]:
        return (one for batch in in_batches(capture_ids) for one in archived(self._storage, batch))

    def _headers_for(self, one: Archived) -> list[str]:
        """Makes a request's headers from its run's settings. `Referer` is how other tools tell pages from the rest."""
        hosts, own, others = self._requests_of(one.run_id)
        lines = [*(own if host_of(one.key) in hosts else others)]
        if one.parent and not any(line.lower().startswith("referer:") for line in lines):
            lines.append(f"Referer: {without_fragment(one.parent)}")
        return [line for line in lines if one.request_body is None or not line.lower().startswith("content-")]

    def _find_requests(self, run_id: int) -> tuple[set[str], tuple[str, ...], tuple[str, ...]]:
        """Gives a run's own hosts, the headers that it sent to those, and those that it sent elsewhere."""
        if not (run := run_with_id(self._storage.db, run_id)).starts:  # imported
            return set(), (), ()
        return set(map(host_of, start_urls(self._storage.db, run.starts))), *headers_on_record(run.settings)
