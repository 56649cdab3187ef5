"""Loads one page in the browser: it routes its requests, and decides when it is ready."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from keepnet.errors import KeepnetError
from keepnet.model import is_trouble
from keepnet.settings.common import PAGE_TIMEOUTS, Settings
from keepnet.urls.normal import host_of, normalize

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, Route
    from playwright.async_api import Request as BrowserRequest

# These change nothing in a page's text or links.
_UNNEEDED = ("image", "media", "font", "ping", "eventsource", "manifest", "texttrack", "cspviolationreport", "other")
_MOST_REQUESTS = 500
_QUIET = 0.3  # with no request and no change, after which a page is taken to be ready
_BUSY = 5.0  # with no request, after which a page that never stops changing is taken as it is
_WATCH_CHANGES = """(() => {
    let changes = 0;
    new MutationObserver(() => changes++).observe(document, {subtree: true, childList: true, characterData: true});
    Object.defineProperty(window, "__keepnetChanges", {get: () => changes});
})()"""


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


ReplyTo = Callable[["BrowserRequest"], Awaitable[Reply | None]]


class Tab:
    def __init__(self, settings: Settings, reply_to: ReplyTo, url: str, document: Reply) -> None:
        self._settings, self._reply_to, self._url = settings, reply_to, url
        self._document: Reply | None = document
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
        timeout, started = self._settings.timeout, time.monotonic()
        self._answered_at = started
        loading = asyncio.create_task(self._load(page))
        try:
            while not (await asyncio.wait([loading], timeout=0.1))[0] and self._moved_to is None:
                # Waiting for a turn at the limiter is our doing, so it does not count against the page.
                now = time.monotonic()
                is_stalled = not self._under_way and now - self._answered_at > timeout
                if is_stalled or now - started > PAGE_TIMEOUTS * timeout:
                    raise TimeoutError
            if self._failure is not None:
                raise self._failure
            if self._moved_to is not None:
                return f'<meta http-equiv="refresh" content="0; url={escape(self._moved_to)}">'
            return loading.result()
        finally:
            for task in (loading, *self._under_way):
                task.cancel()
            await asyncio.gather(loading, return_exceptions=True)

    async def _load(self, page: "Page") -> str:
        settings = self._settings
        await page.goto(self._url, wait_until="domcontentloaded", timeout=0)
        if settings.wait_for:
            self.awaited = f"{settings.wait_for} did not appear"
            await page.wait_for_selector("css=" + settings.wait_for, state="attached", timeout=0)
        self.awaited = "the page hung"
        state, changed_at = None, time.monotonic()
        deadline = changed_at + PAGE_TIMEOUTS * settings.timeout / 2  # for one that polls its server for ever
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
                reply, self._document = self._document or Reply(204, {}, b""), None
            elif asked.resource_type not in _UNNEEDED and self._requests < _MOST_REQUESTS:
                self._requests += 1
                self._under_way.add(task)
                try:
                    reply = await self._reply_to(asked)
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

    def _note(self, asked: "BrowserRequest", reply: Reply | None) -> None:
        is_needed = asked.resource_type != "stylesheet" and host_of(normalize(asked.url) or "") == host_of(self._url)
        if is_needed and (reply is None or is_trouble(reply.status)):
            self.missed = f"{asked.url} " + (f"gave HTTP {reply.status}" if reply else "was barred, or gave no answer")
            self.has_failed = self.has_failed or reply is not None
