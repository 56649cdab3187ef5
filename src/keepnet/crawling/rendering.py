"""Runs a fetched page in a browser whose every request is made by the crawler, under its limiter, robots and guard."""

import asyncio
import time
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from keepnet import clock
from keepnet.crawling.browser import Browsers
from keepnet.crawling.errands import Errands
from keepnet.crawling.policy import Policy
from keepnet.crawling.requester import HostClosedError
from keepnet.crawling.robots import Robots
from keepnet.errors import KeepnetError
from keepnet.fetch.request import Keep, Request
from keepnet.helpers.pool import cores
from keepnet.page.decoding import Decoded
from keepnet.page.headers import media_type_of
from keepnet.records import Fault, Response, Skip, is_trouble
from keepnet.urls.normal import WEB_SCHEMES, host_of, normalize

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, Route
    from playwright.async_api import Request as BrowserRequest

# These change nothing in a page's text or links.
_UNNEEDED = ("image", "media", "font", "ping", "eventsource", "manifest", "texttrack", "cspviolationreport", "other")
_SHARED = ("script", "stylesheet")
_SHARED_BYTES = 32 * 1024**2
_OWN_HEADERS = ("user-agent", "cookie", "host", "content-length", "accept-encoding", "connection")
_UNDONE_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "connection")
_MOST_REQUESTS = 500
_QUIET = 0.3  # with no request and no change, after which a page is taken to be ready
_BUSY = 5.0  # with no request, after which a page that never stops changing is taken as it is
_PAGE_TIMEOUTS = 4
_WATCH_CHANGES = """(() => {
    let changes = 0;
    new MutationObserver(() => changes++).observe(document, {subtree: true, childList: true, characterData: true});
    Object.defineProperty(window, "__keepnetChanges", {get: () => changes});
})()"""


class _Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Renderer:
    def __init__(self, browsers: Browsers, errands: Errands, robots: Robots, policy: Policy) -> None:
        self._browsers, self._errands, self._robots, self._policy = browsers, errands, robots, policy
        self.settings = policy.settings
        self._slots = asyncio.Semaphore(min(max(2, cores() + 1), 8))
        self._shared: dict[str, asyncio.Task[_Reply | None]] = {}

    async def render(self, response: Response, encoding: str | None) -> tuple[Response, bool]:
        """The page's HTML once it has settled, or a response with a fault; and whether the site failed it."""
        from playwright.async_api import Error

        body = Decoded(response.pieces(), response.headers.get("content-encoding")).up_to(self.settings.page_size)[0]
        own_type = f"{media_type_of(response.headers) or 'text/html'}; charset={encoding or 'utf-8'}"
        tab = _Tab(self, response.url, _Reply(200, _for_browser(response) | {"content-type": own_type}, body))
        try:
            async with self._slots, self._browsers.context() as context:
                html = (await tab.run(context)).encode("utf-8", "replace")[: self.settings.page_size + 1]
        except (Error, TimeoutError) as error:
            cause = error.message.splitlines()[0] if isinstance(error, Error) else tab.awaited
            return Response(response.url, clock.now(), fault=Fault.RENDER, detail=cause), True
        headers = {"content-type": "text/html; charset=utf-8", "x-robots-tag": response.headers.get("x-robots-tag", "")}
        return Response(
            response.url, clock.now(), 200, headers=headers, body=html, size=len(html), detail=tab.missed
        ), tab.has_failed

    async def reply_to(self, asked: "BrowserRequest") -> _Reply | None:
        url = normalize(asked.url)
        if url is None or not url.startswith(WEB_SCHEMES):
            return None
        passed = (
            item for item in asked.headers.items() if item[0] not in _OWN_HEADERS and not item[0].startswith("sec-")
        )
        size = self.settings.page_size
        request = Request(url, Keep(size, size), asked.method, tuple(map(": ".join, passed)), asked.post_data_buffer)
        if asked.method != "GET" or asked.resource_type not in _SHARED:
            return await self._fetch(request)
        # Every page of a site loads the same scripts, and the site need serve them only once.
        if url not in self._shared:
            self._trim_shared()
            self._shared[url] = asyncio.create_task(self._fetch(request))
        reply = await asyncio.shield(self._shared[url])
        if reply is None or reply.status >= 500:
            self._shared.pop(url, None)
        return reply

    async def close(self) -> None:
        for task in self._shared.values():
            task.cancel()
        await asyncio.gather(*self._shared.values(), return_exceptions=True)
        await self._browsers.close()

    async def _fetch(self, request: Request) -> _Reply | None:
        limits = (self.settings.max_redirects, self.settings.page_size)
        try:
            response, body = await self._errands.run(request, *limits, may_ask=self._may_ask)
        except HostClosedError:
            return None
        if response.status is None or 300 <= response.status < 400:
            return None
        return _Reply(response.status, _for_browser(response), body)

    async def _may_ask(self, url: str) -> bool:
        site = self._policy.site
        if (
            site.why_unfit(url)
            or site.why_filtered(url) is Skip.EXCLUDE
            or not (url in site or self._policy.may_adopt(url))
        ):
            return False
        return self.settings.ignore_robots or await self._robots.bar_to(url) is None

    def _trim_shared(self) -> None:
        done = {url: task for url, task in self._shared.items() if task.done() and not task.exception()}
        if (
            len(done) > 1000
            or sum(len(reply.body) for task in done.values() if (reply := task.result())) > _SHARED_BYTES
        ):
            for url in done:
                del self._shared[url]


class _Tab:
    """One page's time in the browser."""

    def __init__(self, renderer: Renderer, url: str, document: _Reply) -> None:
        self._renderer, self._url = renderer, url
        self._document: _Reply | None = document
        self._under_way: set[asyncio.Task[object]] = set()
        self._requests = 0
        self._answered_at = time.monotonic()
        self._failure: KeepnetError | None = None
        self._moved_to: str | None = None
        self.missed: str | None = None  # one of the site's own scripts or answers that did not come
        self.has_failed = False  # and not because we refused to ask
        self.awaited = "the page did not finish loading"

    async def run(self, context: "BrowserContext") -> str:
        await context.route("**/*", self._route)
        await context.add_init_script(_WATCH_CHANGES)
        page = await context.new_page()
        timeout, started = self._renderer.settings.timeout, time.monotonic()
        self._answered_at = started
        loading = asyncio.create_task(self._load(page))
        try:
            while not (await asyncio.wait([loading], timeout=0.1))[0]:
                if self._moved_to is not None:
                    return self._refresh(self._moved_to)
                # Waiting for a turn at the limiter is our doing, so it does not count against the page.
                now = time.monotonic()
                if (
                    not self._under_way and now - self._answered_at > timeout
                ) or now - started > _PAGE_TIMEOUTS * timeout:
                    raise TimeoutError
            if self._failure is not None:
                raise self._failure
            if self._moved_to is not None:
                return self._refresh(self._moved_to)
            return loading.result()
        finally:
            for task in (loading, *self._under_way):
                task.cancel()
            await asyncio.gather(loading, return_exceptions=True)

    def _refresh(self, url: str) -> str:
        return f'<meta http-equiv="refresh" content="0; url={escape(url)}">'

    async def _load(self, page: "Page") -> str:
        settings = self._renderer.settings
        await page.goto(self._url, wait_until="domcontentloaded", timeout=0)
        if settings.wait_for:
            self.awaited = f"{settings.wait_for} did not appear"
            await page.wait_for_selector("css=" + settings.wait_for, state="attached", timeout=0)
        self.awaited = "the page hung"
        state, changed_at = None, time.monotonic()
        deadline = changed_at + _PAGE_TIMEOUTS * settings.timeout / 2  # for one that polls its server for ever
        while True:
            before, state = state, (await page.evaluate("window.__keepnetChanges"), self._requests)
            now = time.monotonic()
            if state != before or self._under_way:
                changed_at = now
            is_restless = not self._under_way and now - self._answered_at > min(_BUSY, settings.timeout / 2)
            if now - changed_at > _QUIET or is_restless or now > deadline:
                return await page.content()
            await asyncio.sleep(0.1)

    async def _route(self, route: "Route") -> None:
        from playwright.async_api import Error

        asked, task = route.request, asyncio.current_task()
        assert task is not None
        reply = None
        with suppress(Error, asyncio.CancelledError):  # the page has closed
            if asked.is_navigation_request():
                # Frames are not loaded, and a redirect by script becomes a link; 204 leaves the page as it is.
                is_move = self._document is None and asked.frame.parent_frame is None and asked.method == "GET"
                if is_move and normalize(asked.url) != self._url:
                    self._moved_to = asked.url
                reply, self._document = self._document or _Reply(204, {}, b""), None
            elif asked.resource_type not in _UNNEEDED and self._requests < _MOST_REQUESTS:
                self._requests += 1
                self._under_way.add(task)
                try:
                    reply = await self._renderer.reply_to(asked)
                    self._note(asked, reply)
                except KeepnetError as error:
                    self._failure = error
                finally:
                    self._under_way.discard(task)
                    self._answered_at = time.monotonic()
            await (
                route.abort()
                if reply is None
                else route.fulfill(status=reply.status, headers=reply.headers, body=reply.body)
            )

    def _note(self, asked: "BrowserRequest", reply: _Reply | None) -> None:
        is_needed = asked.resource_type != "stylesheet" and host_of(normalize(asked.url) or "") == host_of(self._url)
        if is_needed and (reply is None or is_trouble(reply.status)):
            self.missed = f"{asked.url} " + (f"gave HTTP {reply.status}" if reply else "was barred, or gave no answer")
            self.has_failed = self.has_failed or reply is not None


def _for_browser(response: Response) -> dict[str, str]:
    return {
        name: value if name == "set-cookie" else value.replace("\n", ", ")
        for name, value in response.headers.items()
        if name not in _UNDONE_HEADERS and name.isascii() and " " not in name
    }
