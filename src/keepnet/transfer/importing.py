"""`import`: other tools' WARCs become a run of a crawl. Importing a file again adds nothing."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from keepnet import clock
from keepnet.errors import UsageError, disk_error
from keepnet.model import Outcome, Response, Standing
from keepnet.page.http.headers import declared_size
from keepnet.page.reading import ParseOptions, Reading, read_page
from keepnet.procpool.pool import Pool, cores
from keepnet.settings import values
from keepnet.settings.files import Pathish
from keepnet.store.archive.segments import recover
from keepnet.store.archive.warc import WarcRecord, record_of
from keepnet.store.archive.writer import OBJECT_SIZE, SegmentWriter
from keepnet.store.rows import crawls, imports, runs
from keepnet.store.rows.captures import Previous, capture_of, previous_capture, replayable_capture
from keepnet.store.rows.pending import PendingCapture, repeat_of, save_captures
from keepnet.store.rows.start_lists import PackedStarts, add_start_list
from keepnet.store.rows.urls import add_urls, find_url, save_bodies
from keepnet.store.storage import Storage
from keepnet.transfer.foreign import CutShortError, Foreign, check_warc, responses_in
from keepnet.urls.keys import key_for
from keepnet.urls.normal import path_of

_BATCH = 5000
_INLINE_PAGES = 50
_PARSING = ParseOptions()


class Imported(Struct):
    crawl: str
    run: int | None = None  # None if there was nothing new
    captures: int = 0
    revisits: int = 0  # among the captures
    already_there: int = 0
    problems: list[str] = []


def find_warcs(given: Iterable[Pathish]) -> list[Path]:
    paths = []
    for path in map(Path, given):
        found = (
            sorted(one for one in path.rglob("*") if ".warc" in one.name.lower() and one.is_file())
            if path.is_dir()
            else [path]
        )
        if not found:
            raise UsageError(f"{path} holds no WARC file.")
        paths += found
    for path in paths:
        check_warc(path)
    return paths


def import_warcs(storage: Storage, paths: list[Path], name: str) -> Imported:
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
            return _Import(storage, crawl, writer).run(paths, spool)
    except OSError as error:
        raise disk_error(error, storage.db.name) from error


def _record_and_parse(response: Response) -> tuple[WarcRecord | None, Reading | None]:
    record = record_of(response, None)
    return record, read_page(response, _PARSING, record.payload_digest) if record else None


class _Import:
    def __init__(self, storage: Storage, crawl: crawls.SavedCrawl, writer: SegmentWriter) -> None:
        self._db, self._crawl, self._writer = storage.db, crawl, writer
        self._report = Imported(crawl.name)
        self._written: dict[tuple[str, int, bytes | None], tuple[str | None, PendingCapture]] = {}  # with their digests
        self._bodies: dict[str, str] = {}  # of the POSTs among those, by key
        self._committed_size = 0
        self._run = runs.last_run(self._db, crawl.id)
        if self._run is not None and self._run.finished_at is not None:
            self._run = None
        elif self._run is not None and self._run.starts:
            raise UsageError(f"{crawl.name} has an unfinished run. Finish it first, or import under another --name.")

    def run(self, paths: list[Path], spool: Path) -> Imported:
        # A revisit may come before its original, so revisits wait until all bodies are in.
        revisits: list[Foreign] = []

        def jobs() -> Iterator[tuple[Foreign, Response]]:
            for path in paths:
                try:
                    for found in responses_in(path, spool):
                        if not found.response.fetched_at:
                            found.response.discard()
                            self._report.problems.append(f"{path}: {found.response.url} has no date, and was left out.")
                        elif found.is_revisit or found.response.status == 304:
                            revisits.append(found)
                        else:
                            yield found, found.response
                except CutShortError as error:
                    self._report.problems.append(f"{error}. The records before that were imported.")

        with Pool(_record_and_parse, max(1, min(cores() - 1, 4))) as pool:
            for found, packed in pool.map(jobs(), _INLINE_PAGES):
                self._write(found, packed)
                if len(self._written) >= _BATCH or self._writer.size >= self._committed_size + OBJECT_SIZE:
                    self._commit()
        self._commit()
        saved: list[bool] = []
        self._db.write_in_turns(revisits, lambda one: saved.append(self._save_revisit(one)), f"crawl-{self._crawl.id}")
        if orphans := saved.count(False):
            self._report.problems.append(
                f"{orphans:,} revisit records refer to bodies that are in none of these files. "
                "Import the files that hold them too."
            )
        self._end()
        return self._report

    def _write(self, found: Foreign, packed: object) -> None:
        response = found.response
        response.discard()
        if not isinstance(packed, tuple):
            self._report.problems.append(f"{response.url} could not be read: {packed}")
            return
        record, reading = packed
        key = (found.key, response.fetched_at, reading.content.digest if reading else None)
        if key in self._written or imports.has_capture(self._db, self._crawl.id, *key):
            self._report.already_there += 1
            return
        pending = PendingCapture(capture_of(response))
        if record and reading:
            pending.take(reading, _PARSING.signature, None)
            pending.append(record, self._writer)
        # A range, or the answer to HEAD, must not take the place of the page.
        if response.status == 206 or (response.status == 200 and not response.size and declared_size(response.headers)):
            pending.capture.standing = Standing.ASIDE
        self._note_body(found)
        self._written[key] = (found.payload_digest, pending)

    def _note_body(self, found: Foreign) -> None:
        if found.response.request_body is not None:
            self._bodies[found.key] = found.response.request_body

    def _commit(self) -> None:
        written, self._written = self._written, {}
        if not written:
            return
        self._db.check_room()
        self._writer.make_durable(point := self._writer.checkpoint())
        with self._writer.committing([point], f"crawl-{self._crawl.id}"):
            capture_ids = self._add([(url, pending) for (url, _, _), (_, pending) in written.items()])
            by_digest = dict(zip((digest for digest, _ in written.values()), capture_ids, strict=True))
            imports.note_bodies(self._db, self._crawl.id, {key: one for key, one in by_digest.items() if key})
        self._committed_size = self._writer.size

    def _original_of(self, found: Foreign) -> Previous | None:
        """Finds the capture that a revisit repeats.

        By its digest, or its URL and time. Only a revisit that gives neither is taken for the URL's last answer.
        """
        db, crawl_id = self._db, self._crawl.id
        url_id = find_url(db, key_for(found.refers_to_url or found.response.url, found.response.request_body)) or 0
        capture_id = imports.find_original(db, crawl_id, found.payload_digest, url_id, found.refers_to_date)
        if capture_id or found.refers_to_date or (found.payload_digest and found.response.status != 304):
            return replayable_capture(db, capture_id)
        return previous_capture(db, crawl_id, url_id, found.response.fetched_at)

    def _save_revisit(self, found: Foreign) -> bool:
        response = found.response
        if (original := self._original_of(found)) is None:
            return False
        if imports.has_revisit(self._db, self._crawl.id, found.key, response.fetched_at, original.content_digest):
            self._report.already_there += 1
            return True
        before = previous_capture(self._db, self._crawl.id, find_url(self._db, found.key) or 0, response.fetched_at)
        is_same = before is not None and before.content_digest == original.content_digest
        pending = repeat_of(
            before if before and is_same else original,
            Outcome.UNCHANGED if is_same else Outcome.FETCHED,
            response.fetched_at,
        )
        if response.head and response.status != 304:
            own = capture_of(response)
            pending.capture.status, pending.capture.redirect, pending.capture.standing = (
                own.status,
                own.redirect,
                own.standing,
            )
        if not is_same:  # the original's links may have been resolved against another address
            pending.capture.links_id = pending.capture.etag = pending.capture.last_modified = None
        self._note_body(found)
        self._add([(found.key, pending)])
        self._report.revisits += 1
        return True

    def _add(self, caught: list[tuple[str, PendingCapture]]) -> Sequence[int]:
        db = self._db
        self._run = self._run or runs.begin_run(
            db, self._crawl.id, add_start_list(db, PackedStarts([])), {}, clock.now()
        )
        for url, pending in caught:
            pending.capture.elapsed_ms = None
            if path_of(url) == "/robots.txt":
                pending.capture.standing = Standing.ASIDE
        self._report.captures += len(caught)
        url_ids = add_urls(db, (url for url, _ in caught))
        save_bodies(db, self._bodies)
        self._bodies.clear()
        return save_captures(db, self._crawl.id, self._run.id, [(url_ids[url], pending) for url, pending in caught])

    def _end(self) -> None:
        """Ends the run, with the times of its records. It is not known to be complete, so it removes no page."""
        if self._run is not None:
            last = imports.date_run_by_captures(self._db, self._run.id)
            with self._db.transaction(f"crawl-{self._crawl.id}"):
                runs.end_run(self._db, self._run.id, None, is_complete=False, at=last)
            self._report.run = self._run.number
