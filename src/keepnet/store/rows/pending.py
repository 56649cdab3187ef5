"""A catch is a response that has been read and packed, and is ready to be saved. Crawls and imports both save them."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from keepnet.model import Content, Outcome
from keepnet.store.archive.warc import WarcRecord
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.db.database import Database, Row
from keepnet.store.packing import Packed
from keepnet.store.rows.captures import Capture, Previous, add_captures, add_contents, tally_captures


class PendingCapture(Struct):
    capture: Capture
    previous: Previous | None = None
    signature: str = ""
    raw: WarcRecord | None = None
    rendered: WarcRecord | None = None
    content: Content | None = None
    links: bytes | None = None
    records: list[Row] = []  # once it is written: the raw response's row, then the rendered page's

    @property
    def size(self) -> int:
        return self.content.size if self.content else 0

    def take(self, packed: Packed) -> None:
        self.raw, self.content, self.links = packed.record, packed.content, packed.links
        self.capture.detail = self.capture.detail or packed.limit

    def write(self, writer: SegmentWriter) -> None:
        """Ends the making of a catch. Its bytes are let go, since many may wait for one commit."""
        capture, previous, content = self.capture, self.previous, self.content
        is_same = previous and content and previous.content_digest == content.digest
        if previous and is_same and previous.capture.status == capture.status and capture.outcome == Outcome.FETCHED:
            capture.outcome = Outcome.UNCHANGED
        if self.raw is not None:
            capture.body_id = previous.capture.body_id if previous and self.raw.is_revisit else None
        self.records = [
            (*writer.append(record.pieces()), *record[:3]) for record in (self.raw, self.rendered) if record
        ]
        self.raw = self.rendered = None

    def _has_new_links(self) -> bool:
        previous = self.previous
        if previous and (previous.signature, previous.packed_links) == (self.signature, self.links):
            self.capture.links_id = previous.capture.links_id
            return False
        return self.links is not None


def save_captures(
    db: Database, crawl_id: int, run_id: int, caught: Sequence[tuple[int, PendingCapture]]
) -> Sequence[int]:
    """Within the transaction that commits their records. Each comes with its URL's ID; gives the captures' IDs."""
    pendings = [pending for _, pending in caught]
    content_ids = add_contents(db, (pending.content for pending in pendings if pending.content))
    records = [row for pending in pendings for row in pending.records]
    record_ids = iter(db.add("record", "segment_id, start, length, warc_id, date, payload_digest", records))
    for pending in pendings:
        capture = pending.capture
        if pending.records:
            capture.record_id = next(record_ids)
            capture.body_id = capture.body_id or capture.record_id
        if len(pending.records) > 1:
            capture.rendered_id = next(record_ids)
        if pending.content:
            capture.content_id = content_ids[pending.content.digest]
    linking = [pending for pending in pendings if pending._has_new_links()]
    links_ids = db.add("links", "signature, packed", [(pending.signature, pending.links) for pending in linking])
    for pending, links_id in zip(linking, links_ids, strict=True):
        pending.capture.links_id = links_id
    tally_captures(db, run_id, ((pending.capture, pending.size) for pending in pendings))
    return add_captures(db, crawl_id, run_id, ((url_id, pending.capture) for url_id, pending in caught))


def repeat_of(previous: Previous, outcome: Outcome, at: int) -> PendingCapture:
    """For a page that is still fresh, or that answered 304."""
    was = previous.capture
    fetched_at = was.fetched_at if outcome is Outcome.CACHED else at
    capture = replace(was, at=at, fetched_at=fetched_at, outcome=outcome, record_id=None)
    return PendingCapture(capture, previous, previous.signature or "", links=previous.packed_links)
