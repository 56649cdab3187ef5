"""Captures that wait for their commit. Crawls and imports both make them."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from keepnet.model import Content, Kind, Outcome
from keepnet.page.linking.links import Links
from keepnet.page.reading import Reading
from keepnet.store.archive.warc import WarcRecord
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.db.database import Database
from keepnet.store.rows.captures import Capture, Previous, add_captures, add_contents, tally_captures
from keepnet.store.rows.tallies import ARCHIVE_BYTES, add_to_tally

_RECORD_COLUMNS = "segment_id, start, length, warc_id, date, payload_digest"


class PendingCapture(Struct, array_like=True, gc=False):
    """A capture, with the rows that it will name and that the store lacks."""

    capture: Capture
    size: int = 0  # of the body that came with it, decompressed
    content: Content | None = None
    signature: str = ""
    links: bytes | None = None
    records: list[tuple[int, int, int, str, int, str | None]] = []  # the raw response's, then the rendered page's

    def take(self, reading: Reading, signature: str, previous: Previous | None) -> None:
        """Takes what a parse found. What is as it was in the previous capture is shared with that."""
        capture, content = self.capture, reading.content
        self.size = 0 if content.truncated and content.kind is Kind.OTHER else content.size  # as KEPT_SIZE has it
        self.content, capture.detail = content, capture.detail or reading.limit
        self.take_links(reading.links, signature, previous)
        if previous is not None and previous.content_digest == content.digest:
            self.content, capture.content_id = None, previous.capture.content_id
            if previous.capture.status == capture.status and capture.outcome == Outcome.FETCHED:
                capture.outcome = Outcome.UNCHANGED

    def take_links(self, links: Links | None, signature: str, previous: Previous | None) -> None:
        self.signature, self.links, self.capture.links_id = signature, links.pack() if links else None, None
        if previous is not None and (previous.signature, previous.packed_links) == (signature, self.links):
            self.links, self.capture.links_id = None, previous.capture.links_id

    def append(self, record: WarcRecord, writer: SegmentWriter, previous: Previous | None = None) -> None:
        """Writes one of its records to the archive."""
        if record.is_revisit and previous is not None:
            self.capture.body_id = previous.capture.body_id
        self.records.append((*writer.append(record.pieces()), record.warc_id, record.date, record.payload_digest))


def save_captures(
    db: Database, crawl_id: int, run_id: int, by_url: Sequence[tuple[int, PendingCapture]]
) -> Sequence[int]:
    """Saves captures, each with its URL's ID, in the transaction that commits their records. Gives their IDs."""
    all_pending = [pending for _, pending in by_url]
    content_ids = add_contents(db, [pending.content for pending in all_pending if pending.content])
    record_ids = iter(db.add("record", _RECORD_COLUMNS, [row for pending in all_pending for row in pending.records]))
    links = [(pending.signature, pending.links) for pending in all_pending if pending.links is not None]
    links_ids = iter(db.add("links", "signature, packed", links))
    for pending in all_pending:
        capture = pending.capture
        if pending.records:
            capture.record_id = next(record_ids)
            capture.body_id = capture.body_id or capture.record_id
            if len(pending.records) > 1:
                capture.rendered_id = next(record_ids)
        if pending.content:
            capture.content_id = content_ids[pending.content.digest]
        if pending.links is not None:
            capture.links_id = next(links_ids)
    tally_captures(db, run_id, [(pending.capture, pending.size) for pending in all_pending])
    add_to_tally(db, run_id, {ARCHIVE_BYTES: sum(row[2] for pending in all_pending for row in pending.records)})
    return add_captures(db, crawl_id, run_id, [(url_id, pending.capture) for url_id, pending in by_url])


def repeat_of(previous: Previous, outcome: Outcome, at: int) -> PendingCapture:
    """Makes the capture of a page that is still fresh, or that answered 304."""
    was = previous.capture
    fetched_at = was.fetched_at if outcome is Outcome.CACHED else at
    return PendingCapture(replace(was, at=at, fetched_at=fetched_at, outcome=outcome, record_id=None))


def copy_of(own: Previous) -> PendingCapture:
    """Makes a capture that is to replace itself, with other links."""
    return PendingCapture(replace(own.capture), own.kept_size)
