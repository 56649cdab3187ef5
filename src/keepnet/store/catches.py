"""A catch is a response that has been read and packed, and is ready to be saved. Crawls and imports both save them."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from keepnet.page.reading import ReadingRules, read
from keepnet.records import Content, Outcome, Response
from keepnet.store.captures import Capture, Previous, add_links, content_id_of
from keepnet.store.database import Database
from keepnet.store.segments import Placed, SegmentWriter
from keepnet.store.warc import Member, Original, conversion_of, member_for


class Job(NamedTuple):
    response: Response
    rules: ReadingRules
    original: Original | None = None
    rendered_from: str | None = None  # the ID of the raw response's record, if this is what a browser made of it


class Packed(NamedTuple):
    member: Member | None
    content: Content | None = None
    links: bytes | None = None
    is_shell: bool = False
    asks_password: bool = False


def pack(job: Job) -> Packed:
    """All the costly work on a response, which helper processes do."""
    response = job.response
    if job.rendered_from is not None:
        member = conversion_of(response, job.rendered_from)
    elif response.head or response.status == 200:
        member = member_for(response, job.original)
    else:
        return Packed(None)  # an FTP refusal has nothing to keep
    if response.status == 304:
        return Packed(member)
    reading = read(response, job.rules)
    return Packed(member, reading.content, reading.links.pack() if reading.links else None, *reading[2:])


class Catch(Struct):
    capture: Capture
    previous: Previous | None = None
    signature: str = ""
    raw: Member | None = None
    rendered: Member | None = None
    content: Content | None = None
    links: bytes | None = None
    _placed: list[Placed] = []

    def take(self, packed: Packed) -> None:
        self.raw, self.content, self.links = packed.member, packed.content, packed.links

    def write(self, writer: SegmentWriter) -> None:
        self._placed = [writer.append(member.pieces()) for member in (self.raw, self.rendered) if member]

    def register(self, db: Database, writer: SegmentWriter) -> Capture:
        """Within the transaction: adds all rows but the capture's own, and fills in their IDs."""
        capture, previous = self.capture, self.previous
        if self.raw is not None:
            capture.record_id = writer.register(self.raw, self._placed[0])
            capture.body_id = previous.capture.body_id if previous and self.raw.is_revisit else capture.record_id
        if self.rendered is not None:
            capture.rendered_id = writer.register(self.rendered, self._placed[-1])
        if self.content is not None:
            capture.content_id = content_id_of(db, self.content)
            is_same = previous and (previous.content_digest, previous.capture.status) == (
                self.content.digest,
                capture.status,
            )
            if is_same and capture.outcome == Outcome.FETCHED:
                capture.outcome = Outcome.UNCHANGED
        if self.links is not None:
            is_known = previous and (previous.signature, previous.packed_links) == (self.signature, self.links)
            capture.links_id = (
                previous.capture.links_id if previous and is_known else add_links(db, self.signature, self.links)
            )
        return capture


def repeat_of(previous: Previous, outcome: Outcome, at: int) -> Catch:
    """For a page that is still fresh, or that answered 304."""
    was = previous.capture
    fetched_at = was.fetched_at if outcome is Outcome.CACHED else at
    capture = replace(was, at=at, fetched_at=fetched_at, outcome=outcome, record_id=None)
    return Catch(capture, previous, previous.signature or "", links=previous.packed_links)
