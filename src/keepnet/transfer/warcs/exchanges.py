"""Gathers the records that belong together: an answer, its request, its rendering and what an export says of it."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from keepnet import clock
from keepnet.model import PAGE_KINDS, Cut, Response
from keepnet.page.http.decoding import zstd
from keepnet.page.http.headers import kind_of, media_type_of
from keepnet.settings.secrets import body_to_save
from keepnet.store.archive.warc import ROUTE, STATUS_LINE
from keepnet.transfer.warcs.continuations import Continuations
from keepnet.transfer.warcs.facts import CaptureFacts, CrawlFacts, Facts, RunFacts, facts_in
from keepnet.transfer.warcs.messages import read_request, read_response
from keepnet.transfer.warcs.records import Record, records_in
from keepnet.transfer.warcs.unpacking import ZIP_DAMAGE, Source, stretches_in
from keepnet.urls.keys import key_for, key_of_method, route_in
from keepnet.urls.normal import NETWORK_SCHEMES, normalize
from keepnet.wording import plural

_WINDOW = 64  # answers that wait for the records that go with them; a tool may interleave its connections
_MOST_REQUESTS = 1000  # that wait for their answers
_LONGEST_FACTS = 16 * 1024**2
_PRINTABLE = "".join(map(chr, range(0x20, 0x7F)))
_MOST_PLACES = 10  # of damage that are named for one file

_NOTES = {
    "length": "A wrong Content-Length was mended in {}, such as that of {}.",
    "short": "The body is shorter than its headers say in {}, such as that of {}. They are marked as cut.",
    "request": "No answer lies near {} of a request other than GET, such as that of {}. It may pass for the page.",
    "address": "Passed over {} whose address is not on the web, such as {}.",
    "conversion": "Passed over {} of the type conversion that is no rendering of a page here, such as that of {}.",
    "facts": "Passed over what Keepnet wrote in {}, since it can't be read: {}.",
}


class RecordIds(NamedTuple):
    own: str | None
    others: frozenset[str]  # that it is concurrent to

    def are_concurrent(self, other: "RecordIds") -> bool:
        return self.own in other.others or other.own in self.others or not self.others.isdisjoint(other.others)


@dataclass(slots=True)
class Exchange:
    """One capture. A failure, a cached page and the mark of a page that is gone have facts, and no answer."""

    response: Response
    ids: RecordIds
    is_revisit: bool = False
    payload_digest: str | None = None
    refers_to_url: str | None = None
    refers_to_date: int | None = None
    has_request: bool = False
    rendered: Response | None = None
    route: str = ""
    facts: CaptureFacts | None = None

    @property
    def key(self) -> str:
        return self.key_at(self.response.url)

    def key_at(self, url: str) -> str:
        if self.response.method:
            return key_of_method(url, self.response.method)
        return key_for(url + self.route, self.response.request_body)


class _Request(NamedTuple):
    url: str
    method: str
    body: str | None
    ids: RecordIds
    position: int  # the number of answers before it


class Exchanges:
    """Reads files in turn. What was lost goes to `problems`, and what was mended or is of no use to `warnings`."""

    def __init__(self, spool: Path) -> None:
        self.problems: list[str] = []
        self._spool, self._continuations = spool, Continuations(spool)
        self._waiting: deque[Exchange] = deque()
        self._requests: deque[_Request] = deque()
        self._answers = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    @property
    def warnings(self) -> list[str]:
        return [
            _NOTES[name].format(plural(count, "record"), self._examples[name]) for name, count in self._counts.items()
        ]

    def read(self, sources: Iterable[Source]) -> Iterator[Exchange | CrawlFacts | RunFacts | None]:
        """Yields None at the start of each file, and at each `warcinfo` that is not a run's."""
        for source in sources:
            yield from self._leave(0)
            yield None
            for record in self._records_of(source):
                for whole in self._continuations.whole(record):
                    yield from self._take(whole)
        if urls := self._continuations.unfinished():
            self.problems.append(
                f"A continuation is missing from {plural(len(urls), 'record')}, such as that of {urls[0]}. "
                "Their beginnings are marked as cut. Import all of the crawl's files together."
            )
        for record in self._continuations.beginnings():
            yield from self._take(record)
        yield from self._leave(0)
        self._forget_requests(0)

    def _records_of(self, source: Source) -> Iterator[Record]:
        count, url, places = 0, "", []
        try:
            with source.open() as file:
                for stretch in stretches_in(file, self._spool):
                    for record in records_in(stretch):
                        if record is None:
                            places.append(
                                f"after response {count:,}, for {url}" if count else "before its first response"
                            )
                            continue
                        if record.fields.get("warc-type") in ("response", "revisit", "resource"):
                            count, url = count + 1, record.fields.get("warc-target-uri", "")
                        yield record
        except (*ZIP_DAMAGE, zstd.ZstdError) as error:
            self.problems.append(f"{source} is cut short or damaged: {error}. Its first {count:,} responses were read.")
        if places:
            named = "; ".join(places[:_MOST_PLACES]) + f"; and in {len(places) - _MOST_PLACES:,} more places" * (
                len(places) > _MOST_PLACES
            )
            self.problems.append(f"{source} is cut short or damaged {named}. The records that are whole were imported.")

    def _take(self, record: Record) -> Iterator[Exchange | CrawlFacts | RunFacts | None]:
        fields = record.fields
        kind, written = fields.get("warc-type", ""), fields.get("warc-target-uri", "").strip("<>")
        url = _url_in(written)
        ids = RecordIds(fields.get("warc-record-id"), frozenset(fields.get("warc-concurrent-to", "").split()))
        is_answer = kind in ("response", "revisit", "resource") or (
            kind == "metadata" and "warc-truncated" in fields and record.up_to(len(STATUS_LINE)) == STATUS_LINE
        )
        if record.is_mended:
            self._note("length", written)
        if kind == "warcinfo":
            yield from self._leave(0)
            yield from filter(None, [self._facts_in(record, CrawlFacts)])
            yield self._facts_in(record, RunFacts)
        elif url is None:
            if is_answer and not written.startswith(("dns:", "metadata:", "urn:")):  # a crawler's notes to itself
                self._note("address", written[:200])
        elif is_answer:
            self._take_answer(record, url, ids)
        elif kind == "request":
            self._take_request(_Request(url, *read_request(record), ids, self._answers))
        elif kind == "conversion":
            self._take_conversion(record, url)
        elif kind == "metadata" and (facts := self._facts_in(record, CaptureFacts)):
            self._take_facts(facts, url, ids)
        yield from self._leave(_WINDOW)

    def _take_answer(self, record: Record, url: str, ids: RecordIds) -> None:
        fields = record.fields
        if (date := _moment(fields.get("warc-date", ""))) is None:
            self.problems.append(f"{url} has no date, and was left out.")
            return
        response = read_response(record, url, date, self._spool)
        exchange = Exchange(
            response,
            ids,
            fields.get("warc-type") == "revisit" or response.status == 304,
            fields.get("warc-payload-digest"),
            _url_in(fields.get("warc-refers-to-target-uri", "").strip("<>")),
            _moment(fields.get("warc-refers-to-date", "")),
        )
        if response.cut and "warc-truncated" not in fields:
            if response.size:
                self._note("short", url)
            elif response.status == 200:  # what else has a length and not one byte?
                response.method, response.cut = "HEAD", Cut.UNWANTED
        self._waiting.append(exchange)
        for request in reversed(self._requests):
            if _is_answer_to(exchange, request, is_adjacent=request.position == self._answers):
                self._requests.remove(request)
                _join(exchange, request)
                break
        self._answers += 1

    def _take_request(self, request: _Request) -> None:
        for distance, exchange in enumerate(reversed(self._waiting)):
            if not exchange.has_request and _is_answer_to(exchange, request, is_adjacent=not distance):
                return _join(exchange, request)
        self._requests.append(request)
        return self._forget_requests(_MOST_REQUESTS)

    def _take_conversion(self, record: Record, url: str) -> None:
        source, date = record.fields.get("warc-refers-to"), _moment(record.fields.get("warc-date", ""))
        exchange = next((one for one in reversed(self._waiting) if source and one.ids.own == source), None)
        if exchange is None or exchange.rendered or kind_of(media_type_of(record.fields)) not in PAGE_KINDS:
            return self._note("conversion", url)
        exchange.rendered = read_response(record, url, date or exchange.response.fetched_at, self._spool)
        exchange.route = route_in(record.fields.get(ROUTE.lower(), ""))
        return None

    def _take_facts(self, facts: CaptureFacts, url: str, ids: RecordIds) -> None:
        exchange = next((one for one in reversed(self._waiting) if one.ids.own in ids.others), None)
        if exchange is None:
            if ids.others:  # its answer was lost, and that is reported
                return
            self._waiting.append(exchange := Exchange(Response(url, facts.fetched_at), ids, has_request=True))
        exchange.facts, exchange.route = facts, route_in(facts.route)
        exchange.response.request_body = facts.request_body and body_to_save(facts.request_body)

    def _facts_in(self, record: Record, kind: type[Facts]) -> Facts | None:
        try:
            return facts_in(record.up_to(_LONGEST_FACTS), kind)
        except ValueError as error:
            self._note("facts", str(error))
            return None

    def _leave(self, count: int) -> Iterator[Exchange]:
        while len(self._waiting) > count:
            yield self._waiting.popleft()

    def _forget_requests(self, count: int) -> None:
        while len(self._requests) > count:
            if (request := self._requests.popleft()).method != "GET":
                self._note("request", request.url)

    def _note(self, name: str, example: str) -> None:
        self._counts[name] += 1
        self._examples.setdefault(name, example)


def _is_answer_to(exchange: Exchange, request: _Request, *, is_adjacent: bool) -> bool:
    if exchange.response.url != request.url:
        return False
    return exchange.ids.are_concurrent(request.ids) if exchange.ids.others or request.ids.others else is_adjacent


def _join(exchange: Exchange, request: _Request) -> None:
    response, exchange.has_request = exchange.response, True
    if request.method == "GET" and response.method == "HEAD":  # it was taken for that, but it broke off
        response.cut = Cut.DISCONNECT
    response.method = None if request.method in ("GET", "POST") else request.method
    response.request_body = request.body


@lru_cache(maxsize=16)  # an answer, its request and its facts have one URL
def _url_in(written: str) -> str | None:
    url = normalize(quote(written, _PRINTABLE, "latin-1")) if written else None
    return url if url and url.startswith(NETWORK_SCHEMES) else None


def _moment(text: str) -> int | None:
    try:
        moment = clock.from_iso(text)
        clock.to_datetime(moment)
    except (ValueError, OverflowError):
        return None
    return moment if moment > 0 else None
