"""Fetches each origin's robots.txt once, and judges URLs by it."""

import asyncio
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.download.downloader import Downloader
from keepnet.crawling.download.robots_txt import MAX_SIZE, RobotsTxt, parse_robots
from keepnet.crawling.download.subrequests import Subrequests
from keepnet.crawling.scope.policy import Policy
from keepnet.fetch.request import Request, SizeLimits
from keepnet.model import Cut, Fault, Skip, is_success, is_trouble
from keepnet.store import Database
from keepnet.store.rows.robots import SavedRobots, save_robots, saved_robots
from keepnet.urls.normal import WEB_SCHEMES, origin_of, resolve

_MAX_REDIRECTS = 5
_KEPT_FOR = 86400  # the most that the RFC allows
_TROUBLE_KEPT_FOR = 60


class RobotsDenial(NamedTuple):
    """Why a URL can't be asked for. A fault means that its host can't be reached at all."""

    reason: Skip | Fault
    detail: str | None = None


class Robots:
    def __init__(
        self, downloader: Downloader, subrequests: Subrequests, policy: Policy, shared: tuple[Database, int] | None
    ) -> None:
        """`shared` is the database and a run's ID, where several processes take turns at its hosts."""
        self._downloader, self._subrequests, self._shared = downloader, subrequests, shared
        self._agent, self._max_age = policy.reading.agent, getattr(policy.settings, "max_age", 0)
        self._known: dict[str, tuple[int, RobotsTxt | RobotsDenial]] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    async def denial_of(self, url: str) -> RobotsDenial | None:
        if not url.startswith(WEB_SCHEMES):
            return None
        rules = await self._rules(origin_of(url))
        if isinstance(rules, RobotsDenial):
            return rules
        if rules.crawl_delay:
            self._downloader.set_crawl_delay(url, rules.crawl_delay)
        return None if rules.allows(url) else RobotsDenial(Skip.ROBOTS)

    async def sitemaps(self, url: str) -> list[str]:
        rules = await self._rules(origin_of(url))
        named = [] if isinstance(rules, RobotsDenial) else rules.sitemaps
        return [found for value in named if (found := resolve(url, value))]

    def forget_trouble(self) -> None:
        self._known = {origin: known for origin, known in self._known.items() if not isinstance(known[1], RobotsDenial)}

    async def _rules(self, origin: str) -> RobotsTxt | RobotsDenial:
        while (known := self._known.get(origin)) is None or known[0] < clock.now():
            async with self._locks.setdefault(origin, asyncio.Lock()):
                if self._known.get(origin) is known:
                    expires_at, found = await self._look_up(origin)
                    self._known[origin] = (
                        expires_at,
                        found if isinstance(found, RobotsDenial) else parse_robots(found, self._agent),
                    )
                    self._locks.pop(origin, None)
        return known[1]

    async def _look_up(self, origin: str) -> tuple[int, bytes | RobotsDenial]:
        if self._shared and (row := saved_robots(*self._shared, origin)):
            reason = Skip(row.bar) if row.bar in tuple(Skip) else Fault(row.bar) if row.bar else None
            return row.expires_at, RobotsDenial(reason, row.detail) if reason else row.body
        found = await self._fetch(origin + "/robots.txt")
        expires_at = clock.now() + 1000 * (_TROUBLE_KEPT_FOR if isinstance(found, RobotsDenial) else _KEPT_FOR)
        if self._shared:
            row = (
                SavedRobots(expires_at, b"", *found)
                if isinstance(found, RobotsDenial)
                else SavedRobots(expires_at, found)
            )
            save_robots(*self._shared, origin, row)
        return expires_at, found

    async def _fetch(self, url: str) -> bytes | RobotsDenial:
        fresh_since = clock.now() - int(min(self._max_age, _KEPT_FOR) * 1000)
        if self._max_age and (body := self._subrequests.recall(url, fresh_since, MAX_SIZE)) is not None:
            return body
        response, body = await self._subrequests.run(
            Request(url, SizeLimits(MAX_SIZE, 20 * MAX_SIZE)), _MAX_REDIRECTS, MAX_SIZE
        )
        is_unreachable = response.fault not in (
            None,
            Fault.TIMEOUT,
            Fault.LOST,
            Fault.MALFORMED,
            Fault.HEADERS_TOO_LARGE,
        )
        if response.fault and is_unreachable and response.url == url:
            return RobotsDenial(response.fault, response.detail)
        if response.status != 999 and is_trouble(response.status):
            return RobotsDenial(
                Skip.ROBOTS_UNAVAILABLE, f"HTTP {response.status}" if response.status else response.fault
            )
        if is_success(response.status) and response.cut in (Cut.TIME, Cut.DISCONNECT):
            return RobotsDenial(Skip.ROBOTS_UNAVAILABLE, "it broke off")
        return body if is_success(response.status) else b""
