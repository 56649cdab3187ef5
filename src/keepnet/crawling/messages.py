"""What a run's coordinator and its fetchers tell each other. No body is ever in a message."""

from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct

from keepnet.crawling.scope.policy import FetchOptions
from keepnet.fetch.cookies import CookieChange
from keepnet.model import Note, Skip
from keepnet.store.archive.writer import Checkpoint
from keepnet.store.rows.captures import Previous
from keepnet.store.rows.pending import PendingCapture
from keepnet.store.rows.robots import SavedRobots
from keepnet.store.rows.visits import Visit


class Claim(Struct, array_like=True, gc=False):
    """A URL to visit, with all that the visit needs from the store."""

    visit: Visit
    options: FetchOptions
    previous: Previous | None = None
    scope_version: int = 0  # rises when a start URL's redirect widens the site
    is_suspect: bool = False  # a fetcher died while it had this


class Result(Struct, array_like=True, gc=False):
    """What became of a claim: a capture or a skip."""

    url_id: int
    pending: PendingCapture | None = None
    skip: Skip | None = None
    detail: str | None = None  # of the skip or the note
    new_links: bytes = b""  # packed: those that this fetcher had not sent yet at their depth
    new_link_count: int = 0
    gist: int | None = None
    scope_version: int = 0  # the claim's
    views: bytes | None = None  # the fields of --with, as a JSON array
    note: Note | None = None
    xhr: list[tuple[str, str | None, PendingCapture]] = []  # with their keys and their requests' bodies
    lacks_body: bool = False


class _Message(Struct, array_like=True, tag=True):
    pass


class HostClaims(Struct, array_like=True):
    host: str
    concurrency: int  # this fetcher's share of --host-concurrency
    rate: float
    claims: list[Claim]


class HostFact(StrEnum):
    """What one fetcher has learnt of a host, and the others should not have to."""

    CLOSED = "closed"  # it keeps asking us to come back much later
    USES_DIGEST = "uses-digest"


class ShareFacts(_Message):
    facts: list[tuple[str, HostFact]]


class Assign(_Message):
    hosts: list[HostClaims]


class Recall(_Message):
    """Give back the claims for which no request has been sent: one host's, or all."""

    host: str | None = None


class SetSlots(_Message):
    """This is the fetcher's share of --concurrency."""

    count: int
    serial: int


class SetCookies(_Message):
    changes: list[CookieChange]
    are_own: bool


class RobotsAnswer(_Message):
    origin: str
    saved: SavedRobots | None  # None if this fetcher is to fetch it


class ForgetUnavailableRobots(_Message):
    pass


class Sync(_Message):
    """Make what has been reported durable now."""


class Committed(_Message):
    checkpoints: list[Checkpoint]


class Stop(_Message):
    """Give back every claim, and make the rest durable."""

    may_wait: bool  # for an archive that is down


class Status(Struct, array_like=True):
    slots_serial: int = 0  # of the last SetSlots
    slots_held: int = 0  # more than its share, until earlier requests have ended
    in_flight: int = 0
    waiting_for: str = ""
    waiting_until: float = 0


class Report(_Message):
    serial: int
    results: list[Result] = []
    asides: list[tuple[str, str | None, PendingCapture]] = []  # with their keys, and the bodies of POSTs
    returned: list[int] = []  # the URL IDs of claims that were given up
    cookies: list[CookieChange] = []
    throttled_hosts: list[str] = []
    facts: list[tuple[str, HostFact]] = []
    status: Status | None = None


class Durable(_Message):
    """The records of all reports up to this one will outlast a power cut."""

    serial: int
    checkpoint: Checkpoint | None


class RobotsQuery(_Message):
    origin: str


class RobotsFetched(_Message):
    origin: str
    saved: SavedRobots | None  # None if it gave up


class Log(_Message):
    level: int
    text: str


class Failed(_Message):
    """The run can't go on."""

    error: Exception


class Died(_Message):
    """The fetcher's process has ended unasked. The coordinator makes this one itself."""


ToFetcher = (
    Assign
    | Recall
    | SetSlots
    | SetCookies
    | ShareFacts
    | RobotsAnswer
    | ForgetUnavailableRobots
    | Sync
    | Committed
    | Stop
)
FromFetcher = Report | Durable | RobotsQuery | RobotsFetched | Log | Failed | Died
Send = Callable[[FromFetcher], None]
