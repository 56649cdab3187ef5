"""Fetches each origin's robots.txt once, and judges URLs by it."""

import asyncio
from collections import OrderedDict
from typing import NamedTuple
from weakref import WeakValueDictionary

from keepnet import clock
from keepnet.crawling.download.downloader import Downloader
from keepnet.crawling.download.robots_txt import MAX_SIZE, RobotsTxt, parse_robots
from keepnet.crawling.download.subrequests import Subrequests
from keepnet.crawling.messages import RobotsFetched, RobotsQuery, Send
from keepnet.crawling.scope.policy import Policy
from keepnet.fetch.request import Request, SizeLimits
from keepnet.model import Cut, Fault, Skip, is_success, is_trouble
from keepnet.store.rows.robots import SavedRobots
from keepnet.urls.normal import WEB_SCHEMES, origin_of, resolve

_MAX_REDIRECTS = 5
_KEPT_FOR = 86400  # the most that the RFC allows
_TROUBLE_KEPT_FOR = 60
_CACHE_SIZE = 8 * 1024**2  # of files as they were sent. Parsed, they take some times more
_ENTRY_SIZE = 1024


class RobotsDenial(NamedTuple):
    """Why a URL can't be asked for. A fault means that its host can't be reached at all."""

    reason: Skip | Fault
    detail: str | None = None


class _Known(NamedTuple):
    expires_at: int
    verdicts: RobotsTxt | RobotsDenial
    size: int


class Robots:
    """A fetcher's bounded cache of parsed files. The coordinator has them all, and says who is to fetch one."""

    def __init__(self, downloader: Downloader, subrequests: Subrequests, policy: Policy, send: Send) -> None:
        self._downloader, self._subrequests, self._send = downloader, subrequests, send
        self._agent, self._max_age = policy.reading.agent, getattr(policy.settings, "max_age", 0)
        self._known: OrderedDict[str, _Known] = OrderedDict()
        self._known_size = 0
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._answers: dict[str, asyncio.Future[SavedRobots | None]] = {}

    async def denial_of(self, url: str) -> RobotsDenial | None:
        if not url.startswith(WEB_SCHEMES):
            return None
        verdicts = await self._verdicts(origin_of(url))
        if isinstance(verdicts, RobotsDenial):
            return verdicts
        if verdicts.crawl_delay:
            self._downloader.set_crawl_delay(url, verdicts.crawl_delay)
        return None if verdicts.allows(url) else RobotsDenial(Skip.ROBOTS)

    async def sitemaps(self, url: str) -> list[str]:
        verdicts = await self._verdicts(origin_of(url))
        named = [] if isinstance(verdicts, RobotsDenial) else verdicts.sitemaps
        return [found for value in named if (found := resolve(url, value))]

    def take_answer(self, origin: str, saved: SavedRobots | None) -> None:
        if (answer := self._answers.pop(origin, None)) and not answer.done():
            answer.set_result(saved)
        elif saved is None:  # the task that asked is gone, so another fetcher must not wait for it
            self._send(RobotsFetched(origin, None))

    def forget_unavailable(self) -> None:
        for origin in [origin for origin, known in self._known.items() if isinstance(known.verdicts, RobotsDenial)]:
            self._forget(origin)

    async def _verdicts(self, origin: str) -> RobotsTxt | RobotsDenial:
        if (known := self._known.get(origin)) is None or known.expires_at < clock.now():
            async with self._locks.setdefault(origin, asyncio.Lock()):
                if (known := self._known.get(origin)) is None or known.expires_at < clock.now():
                    return self._remember(origin, await self._look_up(origin))
        self._known.move_to_end(origin)
        return known.verdicts

    async def _look_up(self, origin: str) -> SavedRobots:
        is_asked = origin in self._answers  # by a task that was cancelled
        self._answers[origin] = answer = asyncio.get_running_loop().create_future()
        if not is_asked:
            self._send(RobotsQuery(origin))
        saved = None
        try:
            if (saved := await answer) is None:
                found, now = await self._fetch(origin + "/robots.txt"), clock.now()
                is_denied = isinstance(found, RobotsDenial)
                expires_at = now + 1000 * (_TROUBLE_KEPT_FOR if is_denied else _KEPT_FOR)
                saved = (
                    SavedRobots(expires_at, found) if isinstance(found, bytes) else SavedRobots(expires_at, b"", *found)
                )
            return saved
        finally:
            if not answer.cancelled() and answer.result() is None:
                self._send(RobotsFetched(origin, saved))

    def _remember(self, origin: str, saved: SavedRobots) -> RobotsTxt | RobotsDenial:
        verdicts: RobotsTxt | RobotsDenial
        if saved.bar is None:
            verdicts = parse_robots(saved.body, self._agent)
        else:
            verdicts = RobotsDenial(Skip(saved.bar) if saved.bar in tuple(Skip) else Fault(saved.bar), saved.detail)
        self._forget(origin)
        self._known[origin] = _Known(saved.expires_at, verdicts, size := len(saved.body) + _ENTRY_SIZE)
        self._known_size += size
        while self._known_size > _CACHE_SIZE:
            self._forget(next(iter(self._known)))
        return verdicts

    def _forget(self, origin: str) -> None:
        if known := self._known.pop(origin, None):
            self._known_size -= known.size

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
