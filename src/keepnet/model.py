"""The nouns that every layer shares. The values of these enums are kept in stores: never change one."""

import hashlib
from collections.abc import Iterator
from enum import IntEnum, StrEnum
from pathlib import Path

from msgspec import Struct

PIECE = 256 * 1024


class Outcome(StrEnum):
    FETCHED = "fetched"
    UNCHANGED = "unchanged"
    CACHED = "cached"
    REDIRECTED = "redirected"
    FAILED = "failed"


class Skip(StrEnum):
    """Why a URL was not asked for."""

    OFF_SITE = "off-site"
    DOMAINS = "domains"
    EXCLUDE_DOMAINS = "exclude-domains"
    EXCLUDE = "exclude"
    INCLUDE = "include"
    INCLUDE_DIRECTORIES = "include-directories"
    EXCLUDE_DIRECTORIES = "exclude-directories"
    ACCEPT = "accept"
    REJECT = "reject"
    NO_PARENT = "no-parent"
    RELATIVE = "relative"
    TAGS = "tags"
    NOFOLLOW = "nofollow"
    DEPTH = "depth"
    HOST_LIMIT = "max-pages-per-host"
    LIMIT = "limit"
    SCHEME = "scheme"
    FTP = "ftp"
    TOO_LONG = "url-too-long"
    TRAP = "trap"
    LOGOUT = "logout"
    OFFLINE = "offline"
    ROBOTS = "robots"
    ROBOTS_UNAVAILABLE = "robots-unavailable"
    THROTTLED = "throttled"


# These say nothing about the page, and the next run may find them gone.
PASSING_SKIPS = (Skip.ROBOTS_UNAVAILABLE, Skip.THROTTLED, Skip.HOST_LIMIT, Skip.LIMIT)


class Fault(StrEnum):
    """Why a request gave no usable answer."""

    DNS = "no-such-host"
    RESOLVER = "dns-unavailable"
    REFUSED = "connection-refused"
    LOST = "connection-lost"
    TIMEOUT = "timeout"
    CERTIFICATE_EXPIRED = "certificate-expired"
    CERTIFICATE_UNTRUSTED = "certificate-untrusted"
    CERTIFICATE_NAME = "certificate-wrong-host"
    TLS = "tls-error"
    PROXY = "proxy-error"
    MALFORMED = "malformed-response"
    HEADERS_TOO_LARGE = "headers-too-large"
    PRIVATE = "private-address"
    INVALID_URL = "invalid-url"
    NO_TARGET = "redirect-without-target"
    BAD_TARGET = "redirect-to-invalid-url"
    TOO_MANY_REDIRECTS = "too-many-redirects"
    UNREADABLE = "unreadable-page"
    SENT_TO_LOGIN = "sent-to-login"
    SECRET_REDIRECTED = "secret-redirected"
    RENDER = "render-failed"
    KILLS_WORKERS = "kills-workers"
    LOST_RECORD = "record-lost"


PASSING_FAULTS = frozenset(
    {Fault.REFUSED, Fault.LOST, Fault.TIMEOUT, Fault.MALFORMED, Fault.PROXY, Fault.DNS, Fault.RESOLVER}
)


class Cut(StrEnum):
    """Why a body is not whole, in the words of the WARC-Truncated header."""

    LENGTH = "length"
    TIME = "time"
    DISCONNECT = "disconnect"
    UNWANTED = "unspecified"


MORE_LINKS = "too many links"  # like a cut, the detail of a capture that was not read whole
HEADERS_ONLY = "headers only"  # what is kept of a file that declares a size past the limit


class Kind(StrEnum):
    """How a body is read."""

    HTML = "html"
    XHTML = "xhtml"
    XML = "xml"
    CSS = "css"
    MARKDOWN = "markdown"
    TEXT = "text"
    LISTING = "listing"
    OTHER = "other"


PAGE_KINDS = (Kind.HTML, Kind.XHTML)


class Use(IntEnum):
    """What a link is for."""

    PAGE = 0
    REQUISITE = 1  # needed to show the page: an image, a style, a script
    MENTION = 2  # worth checking, not following: a canonical or social-card URL
    ENTRY = 3  # a page that a sitemap lists
    SITEMAP = 4
    NEXT = 5  # a start URL, asked for again by --next
    XHR = 6  # what a page's scripts fetched


class Role(IntEnum):
    """How much of a URL's answer is followed. Each role covers those before it."""

    PROBE = 0  # nothing
    REQUISITE = 1  # a style sheet's links
    PAGE = 2
    SITEMAP = 3


class State(IntEnum):
    """How far a visit has come."""

    QUEUED = 0
    DONE = 1
    SKIPPED = 2


class Via(StrEnum):
    """How the shortest path reached a URL."""

    START = "start"  # or a redirect from one
    LINK = "link"
    REDIRECT = "redirect"
    ENTRY = "entry"  # listed in a sitemap
    SITEMAP = "sitemap"  # a sitemap, named by robots.txt or an index
    GUESS = "guess"  # an address that we made up, such as /sitemap.xml
    IMPORT = "import"
    NEXT = "next"  # or a redirect from such a page
    XHR = "xhr"


class Note(StrEnum):
    """What a visit has to tell, beyond its capture. Each means that something may have been missed."""

    FOLLOW_FAILED = "follow-failed"
    SERIES_BROKE = "series-broke"
    NO_NEXT = "no-next"
    NEXT_IGNORED = "next-ignored"
    BODY_DROPPED = "body-dropped"
    NO_BUTTON = "no-button"
    ACTIONS_CUT = "actions-cut"


# A run with one of these has not seen all that there is, so it is not complete.
FAILURE_NOTES = (Note.FOLLOW_FAILED, Note.SERIES_BROKE)


class Standing(StrEnum):
    """What a capture says about its URL's history."""

    ANSWER = "answer"
    TROUBLE = "trouble"  # no answer, or one that says "not now": it hides nothing
    GONE = "gone"  # a complete run no longer reached the URL
    ASIDE = "aside"  # asked for along the way, such as robots.txt, and not one of the crawl's pages


class StopReason(StrEnum):
    """Why a run ended, or was interrupted, with URLs left to visit."""

    MAX_PAGES = "max-pages"
    MAX_PAGES_PER_HOST = "max-pages-per-host"
    MAX_TIME = "max-time"
    START_FAILED = "start-failed"
    FOLLOW_FAILED = "follow-failed"
    SERIES_BROKE = "series-broke"
    RESTART = "restart"
    SIGINT = "SIGINT"
    SIGTERM = "SIGTERM"
    STOP = "stop"
    CANCELLED = "cancelled"
    CLOSED_OUTPUT = "closed-output"
    TROUBLE = "trouble"  # a worker met a fault that a person must mend
    LEAVING = "leaving"  # a worker hands its hosts back; this one is never stored


LIMITS = (StopReason.MAX_PAGES, StopReason.MAX_PAGES_PER_HOST, StopReason.MAX_TIME)
FAILURES = (StopReason.START_FAILED, StopReason.FOLLOW_FAILED, StopReason.SERIES_BROKE)  # which a retry may mend


class QuarantineCause(StrEnum):
    """The setting that a run failed, so that it is not believed."""

    MIN_PAGES = "min-pages"
    MIN_ITEMS = "min-items"
    MAX_LOSS = "max-loss"


REFUSALS = (401, 403)


class Response(Struct):
    """What one request gave. The body is as it was sent, less its chunk framing."""

    url: str
    fetched_at: int
    status: int | None = None
    head: bytes = b""  # empty for what did not come over HTTP
    headers: dict[str, str] = {}  # names in lower case; bytes read as Latin-1
    body: bytes = b""
    body_file: str | None = None  # holds a large body in place of `body`
    size: int = 0
    elapsed_ms: int = 0
    cut: Cut | None = None
    fault: Fault | None = None
    detail: str | None = None
    request_body: str | None = None  # of a POST, as the store keeps it
    method: str | None = None  # where it was neither GET nor POST

    def pieces(self) -> Iterator[bytes]:
        if self.body_file is None:
            yield self.body
            return
        with Path(self.body_file).open("rb") as file:
            while piece := file.read(PIECE):
                yield piece

    def digest(self) -> str:
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        return digest_text(digest)

    def discard(self) -> None:
        if self.body_file is not None:
            Path(self.body_file).unlink(missing_ok=True)


class Content(Struct, array_like=True, gc=False):
    """One distinct body, after decompression."""

    digest: bytes
    kind: Kind
    media_type: str | None
    encoding: str | None
    size: int
    truncated: bool
    title: str | None
    text_len: int | None


class Problem(Struct, frozen=True):
    """A fault that `verify` found."""

    where: str
    message: str


def digest_text(digest: "hashlib._Hash") -> str:
    return "sha256:" + digest.hexdigest()


def is_success(status: int | None) -> bool:
    return status is not None and 200 <= status < 300


def is_redirect(status: int | None) -> bool:
    return status in (301, 302, 303, 307, 308)


def is_error(status: int | None, error: str | None) -> bool:
    return bool(error) or (status or 0) >= 400


def is_trouble(status: int | None) -> bool:
    """Says whether there was no answer, or one that says nothing about the page."""
    return status is None or status in (408, 429) or status >= 500
