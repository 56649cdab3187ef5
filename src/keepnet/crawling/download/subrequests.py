"""Requests made along the way, for robots.txt, a login or a browser. Their answers are wanted at once."""

from collections.abc import Awaitable, Callable
from functools import partial

from keepnet.crawling.answer import Unwritten
from keepnet.crawling.download.downloader import Downloader
from keepnet.crawling.outbox import Outbox
from keepnet.crawling.parser import Parser
from keepnet.errors import StoreError
from keepnet.fetch.request import Request
from keepnet.model import Fault, Response, Standing, is_redirect, is_success, is_trouble
from keepnet.page.http.decoding import Decoded
from keepnet.page.http.headers import location_of
from keepnet.page.reading import ParseOptions, read_page
from keepnet.settings.secrets import sent_body_to_save
from keepnet.store.archive.warc import record_of
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.reading.pages import pieces_of
from keepnet.store.reading.selection import page_fetched_since
from keepnet.store.rows.captures import capture_of, previous_capture
from keepnet.store.rows.pending import PendingCapture
from keepnet.store.rows.urls import find_url
from keepnet.store.storage import Storage
from keepnet.urls.keys import key_for
from keepnet.urls.normal import WEB_SCHEMES, host_of

_PARSING = ParseOptions()


class Subrequests:
    def __init__(
        self,
        storage: Storage,
        crawl_id: int,
        downloader: Downloader,
        writer: SegmentWriter,
        parser: Parser,
        outbox: Outbox,
    ) -> None:
        self._storage, self._crawl_id = storage, crawl_id
        self._downloader, self._writer, self._parser, self._outbox = downloader, writer, parser, outbox

    async def run(
        self,
        request: Request,
        max_redirects: int,
        limit: int,
        *,
        archived: bool = True,
        may_ask: Callable[[str], Awaitable[bool]] | None = None,
        kept: list[Unwritten] | None = None,
    ) -> tuple[Response, bytes]:
        """Follows redirects. Gives the last response, and its body decompressed.

        With `kept`, an answer that has data, or that says to come back later, goes there and not to the archive.
        """
        for hop in range(max_redirects + 1):
            if may_ask is not None and not await may_ask(request.url):
                return Response(request.url, 0, fault=Fault.REFUSED), b""
            response = await self._downloader.send(request, retries=None if request.method == "GET" else 0)
            body = Decoded(response.pieces(), response.headers.get("content-encoding")).up_to(limit)[0]
            has_data = (is_success(response.status) and body) or (response.status and is_trouble(response.status))
            response.request_body = sent_body_to_save(request.body or b"") if request.method == "POST" else None
            is_storable = archived and response.status and request.method in ("GET", "POST")
            if is_storable and (one := await self._capture(response)):
                if kept is not None and has_data:
                    kept.append(one)
                else:
                    one.pending.capture.standing = Standing.ASIDE
                    one.pending.append(one.record, self._writer, one.previous)
                    self._outbox.add_aside(one.key, one.body, one.pending)
            response.discard()
            target = location_of(response) if is_redirect(response.status) else None
            if target is None or not target.startswith(WEB_SCHEMES) or hop == max_redirects:
                break
            # A form's fields are sent on only where the redirect asks for that, and only to the same host.
            is_repeated = response.status in (307, 308) and host_of(target) == host_of(request.url)
            request = request._replace(url=target) if is_repeated else Request(target, request.limits)
        return response, body

    def recall(self, url: str, since: int, limit: int) -> bytes | None:
        """Gives the body of a stored answer that is fresh enough, which is empty for a 404."""
        if page := page_fetched_since(self._storage, self._crawl_id, url, since):
            if page.status == 404:
                return b""
            if is_success(page.status) and not page.truncated:
                try:
                    return Decoded(pieces_of(page), None).up_to(limit)[0]
                except StoreError:
                    return None
        return None

    async def _capture(self, response: Response) -> Unwritten | None:
        url_id = find_url(self._storage.db, key := key_for(response.url, response.request_body))
        previous = previous_capture(self._storage.db, self._crawl_id, url_id) if url_id else None
        if (record := record_of(response, previous.original if previous else None)) is None:
            return None
        pending = PendingCapture(capture_of(response))
        if response.status != 304:
            job = partial(read_page, response, _PARSING, record.payload_digest)
            reading = await self._parser.parse(job, response.size, is_suspect=self._parser.has_suspects)
            if not isinstance(reading, Exception):
                pending.take(reading._replace(links=None), _PARSING.signature, previous)
        return Unwritten(key, response.request_body, pending, record, previous)
