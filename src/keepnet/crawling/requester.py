"""The one gate to the network: pages, robots.txt, retries, logins and a browser's requests all wait their turn here."""

import asyncio
import logging
import time
from weakref import WeakSet

from keepnet.crawling.control import Control
from keepnet.crawling.pace import THROTTLING, Pace, back_off
from keepnet.crawling.policy import Policy
from keepnet.crawling.territory import Territory
from keepnet.fetch.client import Client
from keepnet.fetch.request import Request
from keepnet.records import Response
from keepnet.store.activity import Activity
from keepnet.store.clocks import Clocks
from keepnet.urls.normal import host_of

log = logging.getLogger("keepnet")

# How often a host with no limit looks for a pause that another process was told to make.
_GLANCE = 0.25


class HostClosedError(Exception):
    """The host keeps asking us to come back later than we wait."""


class _Host:
    def __init__(self, name: str, pace: Pace, concurrency: int) -> None:
        self.name, self.pace = name, pace
        self.slots = asyncio.Semaphore(concurrency)
        self.line = asyncio.Lock()
        self.last_at = self.glanced_at = 0.0


class Requester:
    def __init__(
        self, client: Client, clocks: Clocks, policy: Policy, territory: Territory, control: Control, activity: Activity
    ) -> None:
        self._territory, self._activity = territory, activity
        self.senders: WeakSet[object] = WeakSet()  # the tasks whose present visit has sent a request
        self._client, self._clocks, self._policy, self._control = client, clocks, policy, control
        self._slots = asyncio.Semaphore(policy.settings.concurrency)
        self._hosts: dict[str, _Host] = {}

    def set_crawl_delay(self, url: str, seconds: float) -> None:
        pace = self._host(url).pace
        pace.crawl_delay = max(pace.crawl_delay, seconds)

    async def send(self, request: Request, *, retries: int | None = None) -> Response:
        host = self._host(request.url)
        retries = self._policy.settings.max_retries if retries is None else retries
        attempt = 0
        while True:
            response = await self._send_once(host, request)
            is_worth_retrying = host.pace.note(response, time.time())
            if response.status in THROTTLING:
                self._activity.note_throttling(host.name)
                self._clocks.hold(host.name, host.pace.held_until, host.pace.slowdown)
            if not is_worth_retrying or attempt >= retries:
                return response
            log.info("retrying %s after %s", request.url, response.status or response.fault)
            response.discard()
            self._control.note_wait(f"a retry on {host.name}", back_off(attempt))
            await asyncio.sleep(back_off(attempt))
            attempt += 1

    async def _send_once(self, host: _Host, request: Request) -> Response:
        async with host.slots:
            async with host.line:
                await self._take_turn(host)
            self._control.in_flight += 1
            try:
                self._territory.before_request(request.url)
                self.senders.add(asyncio.current_task())
                return await self._client.fetch(request)
            finally:
                self._control.in_flight -= 1
                self._slots.release()

    async def _take_turn(self, host: _Host) -> None:
        """Ends holding one of the run's slots. None is held while waiting, so a slow host delays no other."""
        while not host.pace.is_closed:
            await self._slots.acquire()
            now = time.time()
            try:
                due = self._try_turn(host, now)
            except BaseException:
                self._slots.release()
                raise
            if due is None:
                return
            self._slots.release()
            cause = "Retry-After" if host.pace.held_until > now else host.pace.cause
            self._control.note_wait(f"{host.name} ({cause})", due - now)
            await asyncio.sleep(min(max(due - now, 0.001), 1.0))
        raise HostClosedError

    def _try_turn(self, host: _Host, now: float) -> float | None:
        if host.pace.held_until > now:
            return host.pace.held_until
        interval = host.pace.interval
        if interval or now - host.glanced_at > _GLANCE:
            # The shared clock has not seen the requests that needed no turn.
            if host.glanced_at < host.last_at <= now < host.last_at + interval:
                return host.last_at + interval
            due, slowdown = self._clocks.take(host.name, now, interval)
            host.pace.slowdown = max(host.pace.slowdown, slowdown)
            if due is not None:
                return due
            host.glanced_at = now
        host.last_at = now
        return None

    def _host(self, url: str) -> _Host:
        name = host_of(url)
        if name not in self._hosts:
            rate = self._policy.rate_for(url)
            pace = Pace(1 / rate if rate else 0, self._policy.patience)
            self._hosts[name] = _Host(name, pace, self._policy.settings.host_concurrency)
        return self._hosts[name]
