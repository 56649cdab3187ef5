"""Runs a fetched page in a browser whose every request is made by the crawler, under its limiter, robots and guard."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from keepnet import clock
from keepnet.crawling.answer import Answer, Unwritten
from keepnet.crawling.download.downloader import HostClosedError
from keepnet.crawling.download.robots import Robots
from keepnet.crawling.download.subrequests import Subrequests
from keepnet.crawling.render.browser import Browsers
from keepnet.crawling.render.tab import DATA, Reply, Tab
from keepnet.crawling.scope.policy import Policy
from keepnet.fetch.cookies import CookieJar
from keepnet.fetch.request import Request, SizeLimits
from keepnet.model import Fault, Note, Response, Skip, Via
from keepnet.page.http.decoding import Decoded
from keepnet.page.http.headers import media_type_of
from keepnet.procpool.pool import cores
from keepnet.urls.normal import WEB_SCHEMES, normalize

if TYPE_CHECKING:
    from playwright.async_api import Request as BrowserRequest

_SHARED = ("script", "stylesheet")
_SHARED_BYTES = 32 * 1024**2
_OWN_HEADERS = ("user-agent", "cookie", "host", "content-length", "accept-encoding", "connection")
_UNDONE_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "connection")


class Renderer:
    def __init__(
        self, browsers: Browsers, subrequests: Subrequests, robots: Robots, cookies: CookieJar, policy: Policy
    ) -> None:
        self._browsers, self._subrequests, self._robots, self._policy = browsers, subrequests, robots, policy
        self._settings, self._cookies = policy.settings, cookies
        self._slots = asyncio.Semaphore(min(max(2, cores() + 1), 8))
        self._shared: dict[str, asyncio.Task[Reply | None]] = {}

    async def render(self, answer: Answer, encoding: str | None) -> tuple[Response, bool]:
        """Gives the page's HTML once it has settled, or a response with a fault; and whether the site failed it."""
        from playwright.async_api import Error

        response, following = answer.response, self._policy.following
        assert response is not None
        url = response.url if response.request_body is not None else answer.claim.visit.url  # with its hash route
        body = Decoded(response.pieces(), response.headers.get("content-encoding")).up_to(self._settings.page_size)[0]
        own_type = f"{media_type_of(response.headers) or 'text/html'}; charset={encoding or 'utf-8'}"
        document = Reply(200, _for_browser(response) | {"content-type": own_type}, body)
        reply_to = partial(self._reply_to, kept=answer.xhr if following.keep_xhr else None)
        tab = Tab(self._settings, following, reply_to, self._cookies, url, document)
        try:
            async with self._slots, self._browsers.context() as context:
                html = (await tab.run(context)).encode("utf-8", "replace")[: self._settings.page_size + 1]
        except (Error, TimeoutError) as error:
            cause = error.message.splitlines()[0] if isinstance(error, Error) else tab.awaited
            return Response(response.url, clock.now(), fault=Fault.RENDER, detail=cause), True
        headers = {"content-type": "text/html; charset=utf-8", "x-robots-tag": response.headers.get("x-robots-tag", "")}
        if tab.note and (tab.note is not Note.NO_BUTTON or answer.claim.visit.via == Via.START):
            answer.note, answer.detail = tab.note, tab.detail
        page = Response(response.url, clock.now(), 200, headers=headers, body=html, size=len(html), detail=tab.missed)
        return page, tab.has_failed

    async def _reply_to(self, asked: "BrowserRequest", kept: list[Unwritten] | None) -> Reply | None:
        url = normalize(asked.url)
        if url is None or not url.startswith(WEB_SCHEMES):
            return None
        passed = (
            item for item in asked.headers.items() if item[0] not in _OWN_HEADERS and not item[0].startswith("sec-")
        )
        size = self._settings.page_size
        request = Request(
            url, SizeLimits(size, size), asked.method, tuple(map(": ".join, passed)), asked.post_data_buffer
        )
        if asked.method != "GET" or asked.resource_type not in _SHARED:
            return await self._fetch(request, kept if asked.resource_type in DATA else None)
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

    async def _fetch(self, request: Request, kept: list[Unwritten] | None = None) -> Reply | None:
        limits = (self._settings.max_redirects, self._settings.page_size)
        try:
            response, body = await self._subrequests.run(request, *limits, may_ask=self._may_ask, kept=kept)
        except HostClosedError:
            return None
        if response.status is None or 300 <= response.status < 400:
            return None
        return Reply(
            response.status, _for_browser(response), body, response.url if response.url != request.url else None
        )

    async def _may_ask(self, url: str) -> bool:
        site = self._policy.site
        if (
            site.why_unfit(url)
            or site.why_filtered(url) is Skip.EXCLUDE
            or not (url in site or self._policy.may_adopt(url))
        ):
            return False
        return self._settings.ignore_robots or await self._robots.denial_of(url) is None

    def _trim_shared(self) -> None:
        done = {url: task for url, task in self._shared.items() if task.done() and not task.exception()}
        if (
            len(done) > 1000
            or sum(len(reply.body) for task in done.values() if (reply := task.result())) > _SHARED_BYTES
        ):
            for url in done:
                del self._shared[url]


def _for_browser(response: Response) -> dict[str, str]:
    return {
        name: value if name == "set-cookie" else value.replace("\n", ", ")
        for name, value in response.headers.items()
        if name not in _UNDONE_HEADERS and name.isascii() and " " not in name
    }
