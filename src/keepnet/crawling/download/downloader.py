"""The one gate to the network: pages, robots.txt, retries, logins and a browser's requests all wait their turn here."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable

from keepnet.crawling.download.pauses import PauseSignal
from keepnet.crawling.download.slots import SLOW, HostSlots, Slots
from keepnet.crawling.download.throttle import THROTTLING, Throttle, back_off
from keepnet.crawling.messages import HostFact, Report, Status
from keepnet.crawling.parser import Parser
from keepnet.crawling.run.progress import Control
from keepnet.crawling.scope.policy import Policy
from keepnet.fetch.client import BrokenOffError, Client, SendAgainError
from keepnet.fetch.request import Request
from keepnet.model import Response
from keepnet.store.clocks import Clocks
from keepnet.urls.normal import host_of

log = logging.getLogger("keepnet")

# How often a host with no limit looks for a pause that another run was told to make.
_GLANCE = 0.25
_REMEMBERED_HOSTS = 10_000
_EARLY = 0.002  # the shared clock may date a turn back by this much, so that late timers don't lower the rate


class HostClosedError(Exception):
    """The host keeps asking us to come back later than we wait."""


class _Host:
    __slots__ = ("glanced_at", "is_slow", "last_at", "line", "name", "pause_token", "slots", "throttle", "users")

    def __init__(self, name: str, throttle: Throttle, concurrency: int) -> None:
        self.name, self.throttle = name, throttle
        self.slots = HostSlots(concurrency)
        self.line = asyncio.Lock()
        self.last_at = self.glanced_at = 0.0
        self.pause_token = b""  # as it was at the last glance
        self.is_slow = False
        self.users = 0  # requests that are under way or waiting


class Downloader:
    def __init__(
        self, client: Client, clocks: Clocks, pauses: PauseSignal, policy: Policy, parser: Parser, *, is_alone: bool
    ) -> None:
        """`is_alone` is whether the run has no other fetcher, so that any host's whole concurrency is this one's."""
        self._client, self._clocks, self._pauses, self._policy, self._parser = client, clocks, pauses, policy, parser
        self.poll_if_stale = client.poll_if_stale
        self.before_request: Callable[[str], None] = lambda url: None  # it may raise, to keep the request back
        self.unsent: set[object] = set()  # the tasks whose present visit has sent no request yet
        self._slots, self._slots_serial = Slots(0), 0
        self._unassigned_concurrency = policy.settings.host_concurrency if is_alone else 1
        self._hosts: dict[str, _Host] = {}
        self._assigned: set[str] = set()
        self._forget_at = _REMEMBERED_HOSTS
        self._control = Control()
        self._throttled_hosts: list[str] = []
        self._facts: set[tuple[str, HostFact]] = set()
        self._new_facts: list[tuple[str, HostFact]] = []

    def set_slots(self, count: int, serial: int) -> None:
        self._slots.resize(count)
        self._slots_serial = serial

    def assign_host(self, name: str, concurrency: int, rate: float) -> None:
        host = self._hosts.get(name) or self._add_host(name, rate)
        host.throttle.rate_interval = 1 / rate if rate else 0
        host.slots.resize(concurrency)
        self._assigned.add(name)

    def release_host(self, name: str) -> None:
        self._assigned.discard(name)
        self._hosts[name].slots.resize(self._unassigned_concurrency)

    def take_facts(self, facts: Iterable[tuple[str, HostFact]]) -> None:
        for name, fact in facts:
            self._facts.add((name, fact))
            if fact is HostFact.USES_DIGEST:
                self._client.use_digest(name)

    def describe(self, report: Report) -> None:
        control = self._control
        report.status = Status(
            self._slots_serial, self._slots.held, control.in_flight, control.waiting_for, control.waiting_until
        )
        report.facts, self._new_facts = self._new_facts, []
        report.throttled_hosts, self._throttled_hosts = self._throttled_hosts, []

    def set_crawl_delay(self, url: str, seconds: float) -> None:
        throttle = self._host(url).throttle
        throttle.crawl_delay = max(throttle.crawl_delay, seconds)

    async def send(self, request: Request, *, retries: int | None = None) -> Response:
        host = self._host(request.url)
        host.users += 1
        try:
            return await self._send(host, request, self._policy.settings.max_retries if retries is None else retries)
        finally:
            host.users -= 1

    async def _send(self, host: _Host, request: Request, retries: int) -> Response:
        attempt, may_break_off = 0, request.method in ("GET", "HEAD")
        while True:
            try:
                response = await self._send_once(host, request, may_break_off)
            except BrokenOffError:
                may_break_off = False
                continue
            except SendAgainError:
                continue
            is_worth_retrying = host.throttle.note(response, time.time())
            if response.status in THROTTLING:
                self._throttled_hosts.append(host.name)
                self._clocks.hold(host.name, host.throttle.held_until, host.throttle.slowdown)
                self._pauses.announce()
                if host.throttle.is_closed:
                    self._learn(host.name, HostFact.CLOSED)
            if host.name in self._client.digest_hosts:
                self._learn(host.name, HostFact.USES_DIGEST)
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

        if failed := await self._client.resolve(request.url):  # with no slot, since a dead name can take long to fail
            return failed
        await host.slots.take()
        try:
            async with host.line:
                is_slow = await self._take_turn(host)
            self._control.in_flight += 1
            response = None
            try:
                self.before_request(request.url)
                self.unsent.discard(asyncio.current_task())
                response = await self._client.fetch(request, on_lingering)
                host.is_slow = response.elapsed_ms > 1000 * SLOW
                return response
            finally:
                self._control.in_flight -= 1
                self._slots.give_back(is_slow, was_answered=response is not None and response.status is not None)
        finally:
            host.slots.give_back()

    async def _take_turn(self, host: _Host) -> bool:
        """Waits for the host's turn, takes a slot, and says if it is a slow one. None is held while waiting."""
        while not self._facts or (host.name, HostFact.CLOSED) not in self._facts:
            now = time.time()
            if (due := self._known_wait(host, now)) is None:
                await self._slots.take(is_slow := host.is_slow)
                try:
                    await self._parser.wait_for_room()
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

    def _learn(self, name: str, fact: HostFact) -> None:
        if (name, fact) not in self._facts:
            self._facts.add((name, fact))
            self._new_facts.append((name, fact))

    def _known_wait(self, host: _Host, now: float) -> float | None:
        """Gives the wait that is known without the shared clock, which has not seen requests that needed no turn."""
        if host.throttle.held_until > now:
            return host.throttle.held_until
        due = host.last_at + host.throttle.interval
        return due if host.last_at <= now < due - _EARLY * (host.glanced_at == host.last_at) else None

    def _try_turn(self, host: _Host, now: float) -> float | None:
        token = self._pauses.token
        if (interval := host.throttle.interval) or now - host.glanced_at > _GLANCE or token != host.pause_token:
            due, slowdown = self._clocks.take(host.name, now, interval)
            host.throttle.slowdown = max(host.throttle.slowdown, slowdown)
            if due is not None:
                return due
            host.glanced_at, host.pause_token = now, token
        host.last_at = now
        return None

    def _host(self, url: str) -> _Host:
        return self._hosts.get(name := host_of(url)) or self._add_host(name, self._policy.rate_for(url))

    def _add_host(self, name: str, rate: float) -> _Host:
        if len(self._hosts) >= self._forget_at:
            self._forget_idle_hosts()
        throttle = Throttle(1 / rate if rate else 0, self._policy.max_retry_after)
        self._hosts[name] = _Host(name, throttle, self._unassigned_concurrency)
        return self._hosts[name]

    def _forget_idle_hosts(self) -> None:
        """Frees memory. Turns and pauses are in the shared clock, and robots.txt tells a Crawl-delay again."""
        self._hosts = {name: host for name, host in self._hosts.items() if host.users or name in self._assigned}
        self._forget_at = len(self._hosts) + _REMEMBERED_HOSTS
