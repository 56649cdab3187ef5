"""Requests made along the way, for robots.txt, a login or a browser. Their answers are wanted at once."""

from collections.abc import Awaitable, Callable

from keepnet.crawling.commit import Committer
from keepnet.crawling.download.downloader import Downloader
from keepnet.crawling.reader import Reader
from keepnet.errors import StoreError
from keepnet.fetch.request import Request
from keepnet.model import Fault, Response, Standing, is_redirect, is_success
from keepnet.page.decoding import Decoded
from keepnet.page.headers import location_of
from keepnet.page.reading import ParseOptions
from keepnet.store.packing import Job
from keepnet.store.reading.pages import pieces_of
from keepnet.store.reading.selection import page_fetched_since
from keepnet.store.rows.captures import capture_of, previous_capture
from keepnet.store.rows.pending import PendingCapture
from keepnet.store.rows.urls import find_url
from keepnet.store.storage import Storage
from keepnet.urls.normal import WEB_SCHEMES, host_of


class Subrequests:
    def __init__(
        self, storage: Storage, crawl_id: int, downloader: Downloader, reader: Reader, recorder: Committer
    ) -> None:
        self._storage, self._crawl_id = storage, crawl_id
        self._downloader, self._reader, self._recorder = downloader, reader, recorder

    async def run(
        self,
        request: Request,
        max_redirects: int,
        limit: int,
        *,
        archived: bool = True,
        may_ask: Callable[[str], Awaitable[bool]] | None = None,
    ) -> tuple[Response, bytes]:
        """Follows redirects. Gives the last response, and its body decompressed."""
        for hop in range(max_redirects + 1):
            if may_ask is not None and not await may_ask(request.url):
                return Response(request.url, 0, fault=Fault.REFUSED), b""
            response = await self._downloader.send(request, retries=None if request.method == "GET" else 0)
            body = Decoded(response.pieces(), response.headers.get("content-encoding")).up_to(limit)[0]
            if archived and request.method == "GET" and response.status is not None:
                await self._archive(response)
            response.discard()
            target = location_of(response) if is_redirect(response.status) else None
            if target is None or not target.startswith(WEB_SCHEMES) or hop == max_redirects:
                break
            # A form's fields are sent on only where the redirect asks for that, and only to the same host.
            is_repeated = response.status in (307, 308) and host_of(target) == host_of(request.url)
            request = request._replace(url=target) if is_repeated else Request(target, request.limits)
        return response, body

    def recall(self, url: str, since: int, limit: int) -> bytes | None:
        """The body of a stored answer that is fresh enough; empty for a 404."""
        if page := page_fetched_since(self._storage, self._crawl_id, url, since):
            if page.status == 404:
                return b""
            if is_success(page.status) and not page.truncated:
                try:
                    return Decoded(pieces_of(page), None).up_to(limit)[0]
                except StoreError:
                    return None
        return None

    async def _archive(self, response: Response) -> None:
        url_id = find_url(self._storage.db, response.url)
        previous = previous_capture(self._storage.db, self._crawl_id, url_id) if url_id else None
        rules = ParseOptions()
        packed = await self._reader.read(Job(response, rules, previous.original if previous else None))
        if not isinstance(packed, Exception):
            pending = PendingCapture(capture_of(response), previous, rules.signature)
            pending.take(packed._replace(links=None))
            pending.capture.standing = Standing.ASIDE
            self._recorder.add_aside(response.url, pending)
