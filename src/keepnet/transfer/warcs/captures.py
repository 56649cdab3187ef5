"""Makes an imported exchange into a capture. Nothing here touches the store."""

import hashlib
from typing import NamedTuple

from msgspec.structs import asdict, astuple, replace

from keepnet.model import Content, Kind, Response, Standing
from keepnet.page.reading import ParseOptions, Reading, read_page
from keepnet.store.archive.warc import WarcRecord, record_of
from keepnet.store.rows.captures import Capture
from keepnet.transfer.warcs.exchanges import Exchange
from keepnet.transfer.warcs.facts import ContentFacts
from keepnet.urls.normal import normalize, path_of

PARSING = ParseOptions()
_LARGEST_PAGE = 1024**3  # that a file may say was read, since reading takes memory


class Job(NamedTuple):
    response: Response | None  # None for a revisit
    rendered: Response | None
    max_size: int


class Parsed(NamedTuple):
    record: WarcRecord | None
    reading: Reading | None


def job_for(exchange: Exchange) -> Job | None:
    response = None if exchange.is_revisit or exchange.response.status is None else exchange.response
    facts = _content_facts(exchange)
    size = max(PARSING.max_size, facts.size if facts and facts.kind is not Kind.OTHER else 0)
    return Job(response, exchange.rendered, size) if response or exchange.rendered else None


def record_and_parse(job: Job) -> Parsed:
    record, options = record_of(job.response, None) if job.response else None, replace(PARSING, max_size=job.max_size)
    if job.rendered:
        return Parsed(record, read_page(job.rendered, replace(options, keeps_routes=True)))
    return Parsed(record, read_page(job.response, options, record.payload_digest) if job.response and record else None)


def content_as_exported(content: Content | None, exchange: Exchange) -> Content | None:
    """Gives a content as the crawl that was exported had read it.

    Its digest is worked out here, so that no file can claim the content of another crawl's page.
    """
    if (facts := _content_facts(exchange)) is None or content is None:
        return None if exchange.facts and exchange.facts.status is None else content
    told = replace(Content(**asdict(facts)), digest=content.digest)
    return told if told == content else replace(told, digest=hashlib.sha256(repr(astuple(told)).encode()).digest())


def complete(capture: Capture, exchange: Exchange) -> None:
    """Sets what the export says of a capture; or else sets it aside, if it must not take the place of a page."""
    response, facts = exchange.response, exchange.facts
    capture.elapsed_ms = None
    if facts is not None:
        for name in ("at", "fetched_at", "standing", "outcome", "status", "error", "detail", "elapsed_ms"):
            setattr(capture, name, getattr(facts, name))
        capture.redirect = facts.redirect and normalize(facts.redirect)
    elif capture.status == 206 or response.method or path_of(response.url) == "/robots.txt":
        capture.standing = Standing.ASIDE


def _content_facts(exchange: Exchange) -> ContentFacts | None:
    facts = exchange.facts.content if exchange.facts else None
    return facts if facts and (facts.kind is Kind.OTHER or facts.size <= _LARGEST_PAGE) else None
