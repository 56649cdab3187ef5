"""`import`: archives become runs of a crawl. Importing a file again adds nothing."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from keepnet.errors import UsageError, disk_error
from keepnet.model import Content, Outcome, Standing
from keepnet.page.reading import Reading
from keepnet.procpool.pool import Pool, cores
from keepnet.settings import values
from keepnet.store.archive.segments import recover
from keepnet.store.archive.warc import WarcRecord, conversion_of, revisit_of
from keepnet.store.archive.writer import OBJECT_SIZE, SegmentWriter
from keepnet.store.rows import crawls, imports
from keepnet.store.rows.captures import Previous, capture_of, get_content, previous_capture, replayable_capture
from keepnet.store.rows.pending import PendingCapture, repeat_of, save_captures
from keepnet.store.rows.start_lists import PackedStarts
from keepnet.store.rows.urls import add_urls, find_url, save_bodies
from keepnet.store.storage import Storage
from keepnet.transfer.warcs.captures import PARSING, Parsed, complete, content_as_exported, job_for, record_and_parse
from keepnet.transfer.warcs.exchanges import Exchange, Exchanges
from keepnet.transfer.warcs.facts import CrawlFacts, RunFacts
from keepnet.transfer.warcs.runs import ImportedRuns
from keepnet.transfer.warcs.unpacking import Source

_BATCH = 5000
_INLINE_PAGES = 50


class Imported(Struct):
    crawl: str
    run: int | None = None  # the last of `runs`; None if there was nothing new
    captures: int = 0
    revisits: int = 0  # among the captures
    already_there: int = 0
    problems: list[str] = []  # what was lost
    runs: list[int] = []
    warnings: list[str] = []  # what was mended, or is of no use


class _Repeat(NamedTuple):
    """A revisit or a cached page, which waits for the capture that it repeats."""

    exchange: Exchange
    rendering: Reading | None


class _New(NamedTuple):
    key: str
    exchange: Exchange
    pending: PendingCapture


def import_archives(storage: Storage, sources: list[Source], name: str) -> Imported:
    crawl = crawls.find_crawl(storage.db, values.crawl_name(name)) or crawls.save_crawl(
        storage.db, crawls.CRAWL, name, PackedStarts([]), {}
    )
    try:
        with (
            storage.holding(crawl.id, name),
            storage.spool(crawl.id) as spool,
            SegmentWriter(storage, storage.archive) as writer,
        ):
            recover(storage)
            return _Import(storage, crawl, writer).run(sources, spool)
    except OSError as error:
        raise disk_error(error, storage.db.name) from error


class _Import:
    def __init__(self, storage: Storage, crawl: crawls.SavedCrawl, writer: SegmentWriter) -> None:
        self._db, self._crawl_id, self._writer = storage.db, crawl.id, writer
        self._runs, self._report = ImportedRuns(storage.db, crawl), Imported(crawl.name)
        self._new: list[_New] = []
        self._known: dict[tuple[str, int], list[imports.Known]] = defaultdict(list)  # those, by key and time
        self._repeats: list[_Repeat] = []
        self._orphans: list[_Repeat] = []  # whose originals may yet come
        self._committed_size = 0
        self._newest = imports.newest_time(storage.db, crawl.id)  # a later capture can't be there already

    def run(self, sources: list[Source], spool: Path) -> Imported:
        report, exchanges = self._report, Exchanges(spool)
        work = ((one, job_for(one) if isinstance(one, Exchange) else None) for one in exchanges.read(sources))
        with Pool(record_and_parse, max(1, min(cores() - 1, 4))) as pool:
            for found, parsed in pool.map(work, _INLINE_PAGES):
                if isinstance(found, Exchange):
                    self._take(found, parsed or Parsed(None, None))
                elif isinstance(found, CrawlFacts):
                    self._take_settings(found)
                elif found != self._runs.facts:
                    self._go_on_to(found)
        self._flush(with_orphans=True)
        self._runs.end(is_last=True)
        report.problems[:0], report.runs = exchanges.problems, self._runs.numbers
        report.warnings += exchanges.warnings
        report.run = report.runs[-1] if report.runs else None
        if self._orphans:
            report.problems.append(
                f"{len(self._orphans):,} revisit records refer to bodies that are in none of these files. "
                "Import the files that hold them too."
            )
        return report

    def _take_settings(self, facts: CrawlFacts) -> None:
        try:
            self._runs.take_settings(facts)
        except UsageError as error:
            self._report.warnings.append(f"The crawl's settings were passed over: {error}")

    def _go_on_to(self, run: RunFacts | None) -> None:
        self._flush(with_orphans=self._runs.facts is None)
        self._runs.end(is_last=False)
        self._runs.facts = run

    def _take(self, exchange: Exchange, parsed: Parsed | Exception) -> None:
        response, facts = exchange.response, exchange.facts
        response.discard()
        response.body, response.body_file = b"", None
        if isinstance(parsed, Exception):
            self._report.problems.append(f"{response.url} could not be read: {parsed}")
        elif exchange.is_revisit or (response.status is None and facts and facts.outcome is Outcome.CACHED):
            self._repeats.append(_Repeat(exchange, parsed.reading))
        else:
            pending = PendingCapture(capture_of(response))
            content = _take_reading(pending, exchange, parsed.reading)
            self._add(exchange, pending, content, parsed.record)
        if len(self._new) + len(self._repeats) >= _BATCH or self._writer.size >= self._committed_size + OBJECT_SIZE:
            self._flush(with_orphans=False)

    def _flush(self, *, with_orphans: bool) -> None:
        """Commits the bodies, and then what repeats them."""
        self._commit()
        repeats, self._repeats = self._repeats, []
        if with_orphans:
            repeats, self._orphans = self._orphans + repeats, []
        latest: dict[str, tuple[int, bytes | None]] = {}
        for repeat in repeats:
            if not self._add_repeat(repeat, latest):
                self._orphans.append(repeat)
            if len(self._new) >= _BATCH:
                self._commit()
                latest.clear()
        self._commit()

    def _original_of(self, exchange: Exchange) -> Previous | None:
        """Finds the capture that a revisit repeats.

        By its digest, or its URL and time. Only a revisit that gives neither is taken for the URL's last answer.
        """
        db, crawl_id, response = self._db, self._crawl_id, exchange.response
        url = exchange.refers_to_url or response.url
        url_id = find_url(db, exchange.key_at(url)) or find_url(db, url) or 0
        if response.status is None:
            return replayable_capture(db, imports.find_fetch(db, crawl_id, url_id, response.fetched_at))
        capture_id = imports.find_original(db, crawl_id, exchange.payload_digest, url_id, exchange.refers_to_date)
        if capture_id or exchange.refers_to_date or (exchange.payload_digest and response.status != 304):
            return replayable_capture(db, capture_id)
        return previous_capture(db, crawl_id, url_id, response.fetched_at)

    def _add_repeat(self, repeat: _Repeat, latest: dict[str, tuple[int, bytes | None]]) -> bool:
        """Says whether it found its original. `latest` has the time and content of the repeats that are not saved."""
        (exchange, rendering), db = repeat, self._db
        response, at = exchange.response, exchange.response.fetched_at
        if (original := self._original_of(exchange)) is None or original.original is None:
            return False
        before = previous_capture(db, self._crawl_id, find_url(db, exchange.key) or 0, at)
        earlier = [latest.get(exchange.key), before and (before.capture.at, before.content_digest)]
        last = max((one for one in earlier if one and one[0] <= at), key=lambda one: one[0], default=None)
        is_same = last is not None and last[1] == original.content_digest
        pending = repeat_of(original, Outcome.UNCHANGED if is_same else Outcome.FETCHED, at)
        capture, record = pending.capture, None
        if response.status is not None:
            capture.rendered_id = None
            record = revisit_of(response, original.original, exchange.refers_to_url or response.url)
        if response.head and response.status != 304:
            own = capture_of(response)
            capture.status, capture.redirect, capture.standing = own.status, own.redirect, own.standing
        elif capture.standing == Standing.ASIDE:
            capture.standing = Standing.ANSWER
        if exchange.refers_to_url not in (None, response.url) or not is_same:
            capture.etag = capture.last_modified = None
        if exchange.refers_to_url not in (None, response.url) or not (is_same or exchange.refers_to_url):
            capture.links_id = None  # they may have been resolved against another address
        if rendering is not None:
            content = _take_reading(pending, exchange, rendering)
        else:
            pending.content = content = content_as_exported(get_content(db, capture.content_id), exchange)
        latest[exchange.key] = (at, content.digest if content else None)
        self._report.revisits += self._add(exchange, pending, content, record) and record is not None
        return True

    def _add(
        self, exchange: Exchange, pending: PendingCapture, content: Content | None, record: WarcRecord | None
    ) -> bool:
        """Writes a capture's records, unless the crawl has it already, and says whether it did."""
        db, capture, key, rendered = self._db, pending.capture, exchange.key, exchange.rendered
        complete(capture, exchange)
        digest = content.digest if content else None
        own = imports.Known(digest, exchange.is_revisit, capture.standing == Standing.ASIDE)
        known = self._known[key, capture.at]
        others = known + (
            imports.captures_at(db, self._crawl_id, key, capture.at) if capture.at <= self._newest else []
        )
        is_there = any(_is_same(own, other, exchange) for other in others) or (
            _is_holder(exchange) and imports.find_repeat(db, self._crawl_id, find_url(db, key), capture.at)
        )
        if is_new := not is_there:
            known.append(own)
            for one in _records(record, exchange, key):
                pending.append(one, self._writer)
            self._new.append(_New(key, exchange, pending))
        else:
            self._report.already_there += 1
            if record and record.file:
                Path(record.file).unlink()
        if rendered is not None:
            rendered.discard()
            exchange.rendered = None
        return is_new

    def _commit(self) -> None:
        db, new, self._new = self._db, self._new, []
        self._known.clear()
        if not new:
            return
        db.check_room()
        self._writer.make_durable(point := self._writer.checkpoint())
        with self._writer.committing([point], f"crawl-{self._crawl_id}"):
            run, url_ids = self._runs.current(), add_urls(db, (one.key for one in new))
            save_bodies(db, {one.key: body for one in new if (body := one.exchange.response.request_body) is not None})
            capture_ids = save_captures(db, self._crawl_id, run.id, [(url_ids[one.key], one.pending) for one in new])
            saved = list(zip(new, capture_ids, strict=True))
            self._runs.add_visits([(one.key, url_ids[one.key], own, one.exchange.facts) for one, own in saved])
            bodies = {one.exchange.payload_digest: own for one, own in saved if _holds_body(one)}
            imports.note_bodies(db, self._crawl_id, {digest: own for digest, own in bodies.items() if digest})
        self._report.captures += len(new)
        self._newest = max(self._newest, *(one.pending.capture.at for one in new))
        self._committed_size = self._writer.size


def _take_reading(pending: PendingCapture, exchange: Exchange, reading: Reading | None) -> Content | None:
    if reading is None or (content := content_as_exported(reading.content, exchange)) is None:
        return None
    pending.take(reading._replace(content=content), PARSING.signature, None)
    return content


def _records(record: WarcRecord | None, exchange: Exchange, key: str) -> Iterator[WarcRecord]:
    if record is not None:
        yield record
        if exchange.rendered is not None:
            yield conversion_of(exchange.rendered, record.warc_id, key)


def _holds_body(one: _New) -> bool:
    return not (one.exchange.is_revisit or one.exchange.response.method)


def _is_holder(exchange: Exchange) -> bool:
    """Says whether an export has this only for its body, which a later capture repeats."""
    facts = exchange.facts
    return facts is not None and facts.standing == Standing.ASIDE and facts.content is None


def _is_same(own: imports.Known, other: imports.Known, exchange: Exchange) -> bool:
    """Says whether two captures of one URL and time are one."""
    if other.is_aside and not own.is_aside:
        return False
    if (facts := exchange.facts) is None:
        return (other.digest, bool(other.is_revisit)) == (own.digest, own.is_revisit)
    return _is_holder(exchange) or other.digest in (own.digest, facts.content and facts.content.digest)
