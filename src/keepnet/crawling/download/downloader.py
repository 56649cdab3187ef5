"""The one gate to the network: pages, robots.txt, retries, logins and a browser's requests all wait their turn here."""

import asyncio
import logging
import time
from weakref import WeakSet

from keepnet.crawling.download.slots import SLOW, Slots
from keepnet.crawling.download.throttle import THROTTLING, Throttle, back_off
from keepnet.crawling.frontier.shard import Shard
from keepnet.crawling.reader import Reader
from keepnet.crawling.run.progress import Control
from keepnet.crawling.scope.policy import Policy
from keepnet.fetch.client import BrokenOffError, Client
from keepnet.fetch.request import Request
from keepnet.model import Response
from keepnet.store.clocks import Clocks
from keepnet.store.rows.activity import Activity
from keepnet.urls.normal import host_of

log = logging.getLogger("keepnet")

# How often a host with no limit looks for a pause that another process was told to make.
_GLANCE = 0.25
_REMEMBERED_HOSTS = 10_000
_EARLY = 0.002  # the shared clock may date a turn back by this much, so that late timers don't lower the rate


class HostClosedError(Exception):
    """The host keeps asking us to come back later than we wait."""


class _Host:
    __slots__ = ("glanced_at", "is_slow", "last_at", "line", "name", "requests", "slots", "throttle")

    def __init__(self, name: str, throttle: Throttle, concurrency: int) -> None:
        self.name, self.throttle = name, throttle
        self.slots = asyncio.Semaphore(concurrency)
        self.line = asyncio.Lock()
        self.last_at = self.glanced_at = 0.0
        self.is_slow = False
        self.requests = 0  # under way or waiting


class Downloader:
    def __init__(
        self,
        client: Client,
        clocks: Clocks,
        policy: Policy,
        shard: Shard,
        control: Control,
        activity: Activity,
        reader: Reader,
    ) -> None:
        self._client, self._clocks, self._policy, self._reader = client, clocks, policy, reader
        self._shard, self._control, self._activity = shard, control, activity
        self.senders: WeakSet[object] = WeakSet()  # the tasks whose present visit has sent a request
        self._slots = Slots(client.connections.in_flight)
        self._hosts: dict[str, _Host] = {}
        self._forget_at = _REMEMBERED_HOSTS

    def set_crawl_delay(self, url: str, seconds: float) -> None:
        throttle = self._host(url).throttle
        throttle.crawl_delay = max(throttle.crawl_delay, seconds)

    async def send(self, request: Request, *, retries: int | None = None) -> Response:
        host = self._host(request.url)
        host.requests += 1
        try:
            return await self._send(host, request, self._policy.settings.max_retries if retries is None else retries)
        finally:
            host.requests -= 1

    async def _send(self, host: _Host, request: Request, retries: int) -> Response:
        attempt, may_break_off = 0, request.method in ("GET", "HEAD")
        while True:
            try:
                response = await self._send_once(host, request, may_break_off)
            except BrokenOffError:
                may_break_off = False
                continue
            is_worth_retrying = host.throttle.note(response, time.time())
            if response.status in THROTTLING:
                self._activity.note_throttling(host.name)
                self._clocks.hold(host.name, host.throttle.held_until, host.throttle.slowdown)
            if not is_worth_retrying or attempt >= retries:
                return response
            log.info("retrying %s after %s", request.url, response.status or response.fault)
            response.discard()
            self._control.note_wait(f"a retry on {host.name}", back_off(attempt))
            await asyncio.sleep(back_off(attempt))
            attempt += 1

    async def _send_once(self, host: _Host, request: Request, may_break_off: bool) -> Response:
        is_slow: bool

        def on_lingering(seconds: float, has_answer: bool) -> bool:
            nonlocal is_slow
            if seconds > SLOW and not is_slow:
                is_slow = host.is_slow = True
                self._slots.turn_slow()
            return seconds > SLOW and may_break_off and not has_answer and self._slots.must_make_way()

        async with host.slots:
            async with host.line:
                is_slow = await self._take_turn(host)
            self._control.in_flight += 1
            response = None
            try:
                self._shard.before_request(request.url)
                self.senders.add(asyncio.current_task())
                response = await self._client.fetch(request, on_lingering)
                host.is_slow = response.elapsed_ms > 1000 * SLOW
                return response
            finally:
                self._control.in_flight -= 1
                self._slots.give_back(is_slow, was_answered=response is not None and response.status is not None)

    async def _take_turn(self, host: _Host) -> bool:
        """Ends holding one of the run's slots, and says if it is a slow one. None is held while waiting."""
        while not host.throttle.is_closed:
            now = time.time()
            if (due := self._known_wait(host, now)) is None:
                await self._slots.take(is_slow := host.is_slow)
                try:
                    await self._reader.room()
                    now = time.time()
                    if (due := self._known_wait(host, now) or self._try_turn(host, now)) is None:
                        return is_slow
                except BaseException:
                    self._slots.give_back(is_slow)
                    raise
                self._slots.give_back(is_slow)
            cause = "Retry-After" if host.throttle.held_until > now else host.throttle.cause
            self._control.note_wait(f"{host.name} ({cause})", due - now)
            await asyncio.sleep(min(max(due - now, 0.001), 1.0))
        raise HostClosedError

    def _known_wait(self, host: _Host, now: float) -> float | None:
        """Without asking the shared clock, which has not seen the requests that needed no turn."""
        if host.throttle.held_until > now:
            return host.throttle.held_until
        due = host.last_at + host.throttle.interval
        return due if host.last_at <= now < due - _EARLY * (host.glanced_at == host.last_at) else None

    def _try_turn(self, host: _Host, now: float) -> float | None:
        if (interval := host.throttle.interval) or now - host.glanced_at > _GLANCE:
            due, slowdown = self._clocks.take(host.name, now, interval)
            host.throttle.slowdown = max(host.throttle.slowdown, slowdown)
            if due is not None:
                return due
            host.glanced_at = now
        host.last_at = now
        return None

    def _host(self, url: str) -> _Host:
        if (host := self._hosts.get(name := host_of(url))) is None:
            if len(self._hosts) >= self._forget_at:
                self._forget_idle_hosts()
            rate = self._policy.rate_for(url)
            throttle = Throttle(1 / rate if rate else 0, self._policy.max_retry_after)
            host = self._hosts[name] = _Host(name, throttle, self._policy.settings.host_concurrency)
        return host

    def _forget_idle_hosts(self) -> None:
        """Their turns and pauses are in the shared clock, and robots.txt tells their Crawl-delay again."""
        self._hosts = {name: host for name, host in self._hosts.items() if host.requests or host.throttle.is_closed}
        self._forget_at = len(self._hosts) + _REMEMBERED_HOSTS
