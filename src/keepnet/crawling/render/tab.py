"""Loads one page in the browser: it routes its requests, and decides when it is ready."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from keepnet.crawling.render.actions import Actions
from keepnet.crawling.render.cookies import ScriptCookies
from keepnet.errors import KeepnetError
from keepnet.fetch.cookies import CookieJar
from keepnet.model import REFUSALS, Note, is_trouble
from keepnet.settings.common import PAGE_TIMEOUTS, Settings
from keepnet.settings.following import Following
from keepnet.urls.keys import without_fragment
from keepnet.urls.normal import host_of, normalize

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, Route
    from playwright.async_api import Request as BrowserRequest

# These change nothing in a page's text or links.
_UNNEEDED = ("image", "media", "font", "ping", "eventsource", "manifest", "texttrack", "cspviolationreport", "other")
_MOST_REQUESTS = 500
_QUIET = 0.3  # with no request and no change, after which a page is taken to be ready
_BUSY = 5.0  # with no request, after which a page that never stops changing is taken as it is
_BUSY_AFTER_ACTION = 1.0
_REQUESTS_FOR_AN_ACTION = 50
_SCRIPT = Path(__file__).with_name("page.js")
DATA = ("xhr", "fetch")


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes
    moved_to: str | None = None  # where its redirects ended


ReplyTo = Callable[["BrowserRequest"], Awaitable[Reply | None]]


class Tab:
    def __init__(
        self, settings: Settings, following: Following, reply_to: ReplyTo, jar: CookieJar, url: str, document: Reply
    ) -> None:
        self._settings, self._reply_to, self._url = settings, reply_to, url
        self._following, self._jar = following, jar
        self._document: Reply | None = document
        self._under_way: set[asyncio.Task[object]] = set()
        self._requests = 0
        self._answered_at = self._began_at = time.monotonic()
        self._failure: KeepnetError | None = None
        self._moved_to: str | None = None
        self._may_reload = True
        self._redirected: dict[str, Reply] = {}  # scripts that the browser is about to ask for, by URL
        self._actions: Actions | None = None
        self._opened: list[str] = []  # where clicks led
        self._refusal: tuple[float, str] | None = None  # the last request of an action's that failed, and when
        self.note: Note | None = None
        self.detail: str | None = None
        self.missed: str | None = None  # one of the site's own scripts or answers that did not come
        self.has_failed = False  # and not because we refused to ask
        self.awaited = "the page did not finish loading"

    async def run(self, context: "BrowserContext") -> str:
        await context.route("**/*", self._route)
        await context.add_init_script(path=_SCRIPT)
        self._cookies = ScriptCookies(self._jar, context)
        await self._cookies.give(self._url)
        page, timeout = await context.new_page(), self._settings.timeout
        await self._answer_redirects(context, page)
        self._answered_at = self._began_at = time.monotonic()
        loading = asyncio.create_task(self._load(page))
        try:
            while not (await asyncio.wait([loading], timeout=0.1))[0] and self._moved_to is None:
                # Waiting for a turn at the limiter is our doing, so it does not count against the page.
                now = time.monotonic()
                is_stalled = not self._under_way and now - self._answered_at > timeout
                if is_stalled or now - self._began_at > PAGE_TIMEOUTS * timeout:
                    raise TimeoutError
            if self._failure is not None:
                raise self._failure
            await self._cookies.take()
            if self._moved_to is not None:
                return f'<meta http-equiv="refresh" content="0; url={escape(self._moved_to)}">'
            return loading.result()
        finally:
            for task in (loading, *self._under_way):
                task.cancel()
            await asyncio.gather(loading, return_exceptions=True)

    async def _load(self, page: "Page") -> str:
        from playwright.async_api import Error

        await page.goto(self._url, wait_until="commit", timeout=0)
        while True:
            may_reload = self._may_reload
            try:
                await self._wait_until_ready(page)
                break
            except Error:
                if may_reload == self._may_reload:  # or else it was the reload that cut the wait short
                    raise
        if self._following.acts:
            await self._act(page)
        html = await page.evaluate("window.__keepnet.html()") or await page.content()
        return html + "".join(f'<a href="{escape(url)}"></a>' for url in self._opened)

    async def _wait_until_ready(self, page: "Page") -> None:
        settings = self._settings
        await page.wait_for_load_state("domcontentloaded", timeout=0)
        if settings.wait_for:
            self.awaited = f"{settings.wait_for} did not appear"
            await page.wait_for_selector("css=" + settings.wait_for, state="attached", timeout=0)
        self.awaited = "the page hung"
        await self._settle(page, _BUSY)

    async def _act(self, page: "Page") -> None:
        async def settle() -> None:
            self._answered_at = self._began_at = time.monotonic()  # each action has the time of a page
            await self._settle(page, _BUSY_AFTER_ACTION)

        self._actions = Actions(page, self._following, settle)
        self.note, self.detail = await self._actions.run()
        if self.note is None and self._refusal and self._refusal[0] > self._actions.grew_at:
            self.note, self.detail = Note.ACTIONS_CUT, self._refusal[1]

    async def _settle(self, page: "Page", busy: float) -> None:
        settings, state, changed_at = self._settings, None, time.monotonic()
        deadline = changed_at + PAGE_TIMEOUTS * settings.timeout / 2  # for one that polls its server for ever
        while True:
            before, state = state, (await page.evaluate("window.__keepnet.changes()"), self._requests)
            now = time.monotonic()
            if state != before or self._under_way:
                changed_at = now
            is_restless = not self._under_way and now - self._answered_at > min(busy, settings.timeout / 2)
            if now - changed_at > _QUIET or is_restless or now > deadline:
                return
            await asyncio.sleep(0.05)

    async def _route(self, route: "Route") -> None:
        from playwright.async_api import Error

        asked, reply = route.request, None
        with suppress(Error, asyncio.CancelledError):  # the page has closed
            if asked.is_navigation_request():
                reply = await self._navigate(asked)
            elif asked.resource_type not in _UNNEEDED:
                reply = await self._ask(asked)
            if reply is None:
                await route.abort()
            elif reply.moved_to and asked.resource_type == "script":  # a module's imports are from where it ends up
                self._redirected[reply.moved_to] = reply
                await route.fulfill(status=302, headers={"location": reply.moved_to})
            else:
                await route.fulfill(status=reply.status, headers=reply.headers, body=reply.body)

    async def _answer_redirects(self, context: "BrowserContext", page: "Page") -> None:
        """Answers the requests that follow a script's redirect, which Playwright does not route."""
        from playwright.async_api import Error

        async def answer(paused: dict[str, Any]) -> None:
            with suppress(Error):
                if (reply := self._redirected.get(normalize(paused["request"]["url"]) or "")) is None:
                    await session.send("Fetch.continueRequest", {"requestId": paused["requestId"]})
                    return
                shared = {"access-control-allow-origin": "*"} | reply.headers
                headers = [{"name": name, "value": value} for name, value in shared.items() if name != "set-cookie"]
                fields = {
                    "responseCode": reply.status,
                    "responseHeaders": headers,
                    "body": b64encode(reply.body).decode(),
                }
                await session.send("Fetch.fulfillRequest", {"requestId": paused["requestId"], **fields})

        session = await context.new_cdp_session(page)
        session.on("Fetch.requestPaused", answer)
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Script"}]})

    async def _navigate(self, asked: "BrowserRequest") -> Reply | None:
        """Answers a navigation. Frames are not loaded and no form is sent; 204 leaves the page as it is."""
        if self._document is not None:
            document, self._document = self._document, None
            self._cookies.note_answer(document.headers)
            return document
        is_own = asked.frame.parent_frame is None
        if is_own and asked.method != "GET":
            self._refusal = (time.monotonic(), "it would have sent a form; see --form")
        elif is_own and normalize(asked.url) != without_fragment(self._url):
            if self._actions is None:
                self._moved_to = asked.url  # a redirect by script becomes a link
            else:
                self._opened.append(asked.url)
        elif is_own and self._may_reload and self._actions is None:
            await self._cookies.take()
            if self._cookies.has_changed:  # a page that lets in only those who run its script
                self._may_reload = False
                return await self._ask(asked) or Reply(204, {}, b"")
        return Reply(204, {}, b"")

    async def _ask(self, asked: "BrowserRequest") -> Reply | None:
        task, reply = asyncio.current_task(), None
        assert task is not None
        if self._requests < _MOST_REQUESTS + _REQUESTS_FOR_AN_ACTION * (self._actions.steps if self._actions else 0):
            self._requests += 1
            self._under_way.add(task)
            try:
                await self._cookies.take()
                reply = await self._reply_to(asked)
            except KeepnetError as error:
                self._failure = error
            finally:
                self._under_way.discard(task)
                self._answered_at = time.monotonic()
        self._note(asked, reply)
        return reply

    def _note(self, asked: "BrowserRequest", reply: Reply | None) -> None:
        if reply is not None:
            self._cookies.note_answer(reply.headers)
        if reply is not None and not is_trouble(reply.status) and reply.status not in REFUSALS:
            return
        cause = f"{asked.url} " + (f"gave HTTP {reply.status}" if reply else "was barred, or gave no answer")
        if asked.resource_type in DATA:
            self._refusal = (time.monotonic(), cause)
        is_needed = asked.resource_type != "stylesheet" and host_of(normalize(asked.url) or "") == host_of(self._url)
        if is_needed and (reply is None or is_trouble(reply.status)):
            self.missed, self.has_failed = cause, self.has_failed or reply is not None
