"""Fetches each origin's robots.txt once, and judges URLs by it."""

import asyncio
import time
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.errands import Errands
from keepnet.crawling.requester import Requester
from keepnet.crawling.robots_rules import MAX_SIZE, RobotsRules
from keepnet.fetch.request import Keep, Request
from keepnet.records import Cut, Fault, Response, Skip, is_success, is_trouble
from keepnet.urls.normal import WEB_SCHEMES, origin_of, resolve

_MAX_REDIRECTS = 5
_KEPT_FOR = 86400.0  # the most that the RFC allows
_TROUBLE_KEPT_FOR = 60.0


class Bar(NamedTuple):
    """Why a URL can't be asked for. A fault means that its host can't be reached at all."""

    reason: Skip | Fault
    detail: str | None = None


class Robots:
    def __init__(self, requester: Requester, errands: Errands, agent: str, max_age: float) -> None:
        self._requester, self._errands, self._agent, self._max_age = requester, errands, agent, max_age
        self._known: dict[str, tuple[float, RobotsRules | Bar]] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    async def bar_to(self, url: str) -> Bar | None:
        if not url.startswith(WEB_SCHEMES):
            return None
        rules = await self._rules(origin_of(url))
        if isinstance(rules, Bar):
            return rules
        self._requester.set_crawl_delay(url, rules.crawl_delay)
        return None if rules.allows(url) else Bar(Skip.ROBOTS)

    async def sitemaps(self, url: str) -> list[str]:
        rules = await self._rules(origin_of(url))
        named = [] if isinstance(rules, Bar) else rules.sitemaps
        return [found for value in named if (found := resolve(url, value))]

    def forget_trouble(self) -> None:
        self._known = {origin: known for origin, known in self._known.items() if not isinstance(known[1], Bar)}

    async def _rules(self, origin: str) -> RobotsRules | Bar:
        if self._known.get(origin, (0,))[0] < time.monotonic():
            async with self._locks.setdefault(origin, asyncio.Lock()):
                if self._known.get(origin, (0,))[0] < time.monotonic():
                    rules = await self._fetch(origin + "/robots.txt")
                    kept_for = _TROUBLE_KEPT_FOR if isinstance(rules, Bar) else _KEPT_FOR
                    self._known[origin] = (time.monotonic() + kept_for, rules)
        return self._known[origin][1]

    async def _fetch(self, url: str) -> RobotsRules | Bar:
        fresh_since = clock.now() - int(min(self._max_age, _KEPT_FOR) * 1000)
        if self._max_age and (body := self._errands.recall(url, fresh_since, MAX_SIZE)) is not None:
            return RobotsRules(body, self._agent)
        response, body = await self._errands.run(Request(url, Keep(MAX_SIZE, 20 * MAX_SIZE)), _MAX_REDIRECTS, MAX_SIZE)
        return self._read(url, response, body)

    def _read(self, url: str, response: Response, body: bytes) -> RobotsRules | Bar:
        is_unreachable = response.fault not in (
            None,
            Fault.TIMEOUT,
            Fault.LOST,
            Fault.MALFORMED,
            Fault.HEADERS_TOO_LARGE,
        )
        if response.fault and is_unreachable and response.url == url:
            return Bar(response.fault, response.detail)
        if response.status != 999 and is_trouble(response.status):
            return Bar(Skip.ROBOTS_UNAVAILABLE, f"HTTP {response.status}" if response.status else response.fault)
        if is_success(response.status) and response.cut in (Cut.TIME, Cut.DISCONNECT):
            return Bar(Skip.ROBOTS_UNAVAILABLE, "it broke off")
        return RobotsRules(body if is_success(response.status) else b"", self._agent)
