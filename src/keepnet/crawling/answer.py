"""What a visit has come to, as its steps fill it in."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from keepnet.crawling.frontier.referrals import Referred
from keepnet.crawling.messages import Claim
from keepnet.model import Note, Response, Skip
from keepnet.page.linking.links import Links
from keepnet.page.reading import Reading
from keepnet.store.archive.warc import WarcRecord
from keepnet.store.rows.captures import Previous
from keepnet.store.rows.pending import PendingCapture


class Unwritten(NamedTuple):
    """The capture of a request that was made along the way, and its record, which is not in the archive yet."""

    key: str
    body: str | None
    pending: PendingCapture
    record: WarcRecord
    previous: Previous | None


@dataclass(slots=True)
class Answer:
    """It has a pending capture or a skip."""

    claim: Claim
    pending: PendingCapture | None = None
    skip: Skip | None = None
    detail: str | None = None  # of the skip or the note
    note: Note | None = None
    response: Response | None = None  # None if there is nothing to archive
    rendered: Response | None = None
    repeats: Previous | None = None  # the capture that stands in, so that nothing is parsed
    is_echo: bool = False  # of an earlier page of its series
    records: list[WarcRecord] = field(default_factory=list)
    reading: Reading | None = None
    links: Links | None = None
    sitemaps: list[Referred] = field(default_factory=list)
    xhr: list[Unwritten] = field(default_factory=list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.response is not None:
            self.response.discard()
