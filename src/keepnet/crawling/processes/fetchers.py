"""A run's fetchers: one in the coordinator's process while the crawl is small, and then a child for each core."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from keepnet.crawling import messages
from keepnet.crawling.messages import Died, Durable, FromFetcher, Report, Status, ToFetcher
from keepnet.crawling.parser import SMALL_CRAWL
from keepnet.crawling.processes.child import Child
from keepnet.crawling.processes.setup import FetcherSetup
from keepnet.crawling.processes.shared_robots import SharedRobots
from keepnet.errors import KeepnetError
from keepnet.fetch.cookies import CookieJar
from keepnet.store.archive.segments import recover
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")

LOCAL = 0  # the ID of the fetcher in the coordinator's process
_URLS_FOR_A_CHILD = SMALL_CRAWL // 2  # so the first two load side by side: no URL is found while they do
_MOST_DEATHS = 20  # in a row, with no result made durable between them
_SILENCE = 3.0  # after which a child that was told to stop is killed


@dataclass
class _Member:
    send: Callable[[ToFetcher], None]
    child: Child | None = None
    status: Status = field(default_factory=Status)
    slots: int = 0  # its share of --concurrency, as it was last told
    slots_serial: int = 0
    slots_held: int = 0  # the most requests that it may have in flight
    needs_sync: bool = False


class Fetchers:
    def __init__(
        self, storage: Storage, run_id: int, setup: FetcherSetup, cookies: CookieJar, slots: int, most_children: int
    ) -> None:
        self._storage, self._setup, self._cookies = storage, setup, cookies
        self._slots, self._most_children = slots, most_children
        self._robots = SharedRobots(storage.db, run_id, self.send)
        self._members: dict[int, _Member] = {}
        self._ids = count(LOCAL + 1)
        self.taking_claims = [LOCAL]
        self._inbox: deque[tuple[int, FromFetcher]] = deque()
        self._has_mail = asyncio.Event()
        self._facts: list[tuple[str, messages.HostFact]] = []
        self._deaths = 0
        self._stop: messages.Stop | None = None
        self._stopped_at = 0.0

    @property
    def statuses(self) -> list[Status]:
        return [member.status for member in self._members.values()]

    def add_local(self, receive: Callable[[ToFetcher], None]) -> None:
        self._members[LOCAL] = _Member(receive)
        self._share_slots()

    def deliver(self, fetcher: int, message: FromFetcher) -> None:
        self._inbox.append((fetcher, message))
        self._has_mail.set()

    def send(self, fetcher: int, message: ToFetcher) -> None:
        if member := self._members.get(fetcher):
            member.send(message)

    def send_to_all(self, message: ToFetcher) -> None:
        for member in self._members.values():
            member.send(message)

    async def scale(self, wanted: int, urls: int) -> None:
        """Starts children, as many as are wanted and as a crawl of so many URLs is worth. None is ever ended."""
        children = [fetcher for fetcher in self.taking_claims if fetcher != LOCAL]
        worthwhile = urls // _URLS_FOR_A_CHILD if urls > SMALL_CRAWL else 0
        wanted = min(wanted, self._most_children, worthwhile) or (LOCAL not in self.taking_claims)
        if len(children) >= wanted:
            return
        if LOCAL in self.taking_claims:
            self.send(LOCAL, messages.Recall())
        while len(children) < wanted:
            children.append(fetcher := next(self._ids))
            child = await Child.spawn(self._setup._replace(cookies=self._cookies.lines), partial(self.deliver, fetcher))
            self._members[fetcher] = _Member(child.send, child)
            child.send(messages.ShareFacts(self._facts))
        self.taking_claims = children
        self._share_slots()

    async def receive(self, timeout: float) -> list[tuple[int, Report | Durable | Died]]:
        """Waits for messages. It answers those that only the fetchers need, and gives the others."""
        timer = asyncio.get_running_loop().call_later(max(0, timeout), self._has_mail.set)
        await (asyncio.sleep(0) if self._inbox else self._has_mail.wait())
        timer.cancel()
        self._has_mail.clear()
        passed_on: list[tuple[int, Report | Durable | Died]] = []
        while self._inbox:
            fetcher, message = self._inbox.popleft()
            match message:
                case Report():
                    self._take_report(fetcher, message)
                case Durable():
                    self._deaths = 0
                case Died():
                    self._remove(fetcher)
                case messages.RobotsQuery(origin):
                    self._robots.answer(fetcher, origin)
                case messages.RobotsFetched(origin, saved):
                    self._robots.take(origin, saved)
                case messages.Log(level, text):
                    log.log(level, "%s", text)
                case messages.Failed(error):
                    raise error
            if isinstance(message, Report | Durable | Died):
                passed_on.append((fetcher, message))
        return passed_on

    def sync(self) -> None:
        """Has each fetcher make what it has reported durable now."""
        for member in self._members.values():
            if member.needs_sync:
                member.needs_sync = False
                member.send(messages.Sync())

    def stop(self, message: messages.Stop) -> None:
        """Tells all to stop. Call it until they have: it kills a child that has not loaded, or that has gone silent."""
        now = time.monotonic()
        if message != self._stop:
            self._stop, self._stopped_at = message, now
            self.send_to_all(message)
        self.sync()
        for child in filter(None, (member.child for member in self._members.values())):
            if child.heard_at is None or now > max(child.heard_at, self._stopped_at) + _SILENCE:
                child.kill()

    def forget_unavailable_robots(self) -> None:
        self._robots.forget_unavailable()
        self.send_to_all(messages.ForgetUnavailableRobots())

    async def close(self) -> None:
        await asyncio.gather(*(member.child.close() for member in self._members.values() if member.child))

    def _take_report(self, fetcher: int, report: Report) -> None:
        """Passes a report's cookies on, before any claim that its links lead to."""
        member = self._members[fetcher]
        member.needs_sync = member.needs_sync or bool(report.results or report.asides)
        if report.cookies:
            self._cookies.apply(report.cookies)
            for other in self._members:
                self.send(other, messages.SetCookies(report.cookies, are_own=other == fetcher))
        if report.facts:
            self._facts += report.facts
            self.send_to_all(messages.ShareFacts(report.facts))
        if status := report.status:
            member.status = status
            if status.slots_serial == member.slots_serial and status.slots_held != member.slots_held:
                member.slots_held = status.slots_held
                self._share_slots()

    def _remove(self, fetcher: int) -> None:
        del self._members[fetcher]
        self.taking_claims = [other for other in self.taking_claims if other != fetcher]
        self._robots.forget_fetcher(fetcher)
        recover(self._storage)  # cuts its segment back to what was committed
        if self._stop is None:
            log.warning("A fetcher process died. What it had not committed is fetched again.")
            self._deaths += 1
        if self._deaths >= _MOST_DEATHS:
            raise KeepnetError(
                "Fetcher processes die as fast as they are started. What was saved is safe: check that the machine has "
                "memory to spare, or try --processes 1."
            )

    def _share_slots(self) -> None:
        """Splits --concurrency. One fetcher is given a slot only once another has said that it no longer holds it."""
        shares = {LOCAL: 1}  # for the visits that it had begun when children took over
        total = self._slots - (LOCAL not in self.taking_claims)
        for position, fetcher in enumerate(self.taking_claims):
            shares[fetcher] = (total + position) // len(self.taking_claims)
        for fetcher, member in self._members.items():
            free = self._slots - sum(one.slots_held for one in self._members.values())
            slots = min(shares[fetcher], member.slots_held + free)
            if slots != member.slots:
                member.slots, member.slots_held = slots, max(slots, member.slots_held)
                member.slots_serial += 1
                member.send(messages.SetSlots(slots, member.slots_serial))
