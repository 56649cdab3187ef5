"""A fetcher: it fetches, archives and parses the URLs that the coordinator has claimed for it.

Each has its own connections, parser and segment, so a body never leaves its process. Hosts are scheduled, not URLs:
each has its own queue and tasks, so a slow one delays no other.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from keepnet.crawling import messages
from keepnet.crawling.download.downloader import Downloader
from keepnet.crawling.download.robots import Robots
from keepnet.crawling.following.follower import Follower
from keepnet.crawling.messages import Claim, HostClaims, Result
from keepnet.crawling.outbox import Outbox
from keepnet.crawling.visit import Visitor
from keepnet.fetch.cookies import CookieJar

VisitFunction = Callable[[Claim], Awaitable[Result]]


@dataclass(slots=True)
class _HostQueue:
    claims: deque[Claim] = field(default_factory=deque)
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    concurrency: int = 0

    @property
    def needs_claims(self) -> bool:
        return not self.claims and len(self.tasks) <= 2 * self.concurrency


class Fetcher:
    def __init__(
        self,
        visitor: Visitor,
        follower: Follower,
        outbox: Outbox,
        downloader: Downloader,
        robots: Robots,
        cookies: CookieJar,
    ) -> None:
        self._visitor, self._outbox, self.downloader = visitor, outbox, downloader
        self._follower, self._robots, self._cookies = follower, robots, cookies
        self._queues: dict[str, _HostQueue] = {}
        self.visit: VisitFunction = self._visit  # a worker wraps it, to find pages that kill its process

    async def _work(self, queue: _HostQueue) -> None:
        while queue.claims:
            claim = queue.claims.popleft()
            self.downloader.unsent.add(asyncio.current_task())
            try:
                result = await self.visit(claim)
            except asyncio.CancelledError:
                self._outbox.give_back(claim)
                raise
            self._outbox.add(result, is_awaited=queue.needs_claims)  # the coordinator commits it
            await self._outbox.wait_for_room()

    async def _visit(self, claim: Claim) -> Result:
        visitor = self._visitor
        with await visitor.fetch(claim) as answer:  # after robots.txt and the host's turn, and with retries
            await visitor.archive(answer)
            await visitor.parse(answer)
            if self._follower.is_needed(answer):
                await self._follower.follow(answer)
            return visitor.result_of(answer)

    def receive(self, message: messages.ToFetcher) -> None:
        match message:
            case messages.Assign(hosts):
                for one in hosts:
                    self._enqueue(one)
            case messages.Recall(host):
                for queue in self._queues.values() if host is None else filter(None, [self._queues.get(host)]):
                    self._give_back(queue, queue.tasks & self.downloader.unsent)
            case messages.SetSlots(count, serial):
                self.downloader.set_slots(count, serial)
                self._outbox.report_soon()
            case messages.SetCookies(changes, are_own):
                (self._cookies.confirm if are_own else self._cookies.apply)(changes)
            case messages.ShareFacts(facts):
                self.downloader.take_facts(facts)
            case messages.RobotsAnswer(origin, saved):
                self._robots.take_answer(origin, saved)
            case messages.ForgetUnavailableRobots():
                self._robots.forget_unavailable()
            case messages.Sync():
                self._outbox.sync()
            case messages.Committed(checkpoints):
                self._outbox.seal(checkpoints)
            case messages.Stop(may_wait):
                self._give_back_all()
                self._outbox.may_wait = may_wait
                self._outbox.sync()

    async def cancel_all(self) -> None:
        tasks = [task for queue in self._queues.values() for task in queue.tasks]
        self._give_back_all()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _enqueue(self, assigned: HostClaims) -> None:
        queue = self._queues.get(host := assigned.host) or self._queues.setdefault(host, _HostQueue())
        self.downloader.assign_host(host, assigned.concurrency, assigned.rate)
        queue.claims += assigned.claims
        queue.concurrency = assigned.concurrency
        self._spawn(host, queue)

    def _spawn(self, host: str, queue: _HostQueue) -> None:
        most = 4 * queue.concurrency + 4  # one that waits for a retry or a browser holds no connection
        for _ in range(min(most - len(queue.tasks), len(queue.claims))):
            queue.tasks.add(task := asyncio.create_task(self._work(queue)))
            task.add_done_callback(partial(self._on_done, host, queue))
        if not queue.tasks:
            del self._queues[host]
            self.downloader.release_host(host)

    def _on_done(self, host: str, queue: _HostQueue, task: asyncio.Task[None]) -> None:
        queue.tasks.discard(task)
        self.downloader.unsent.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._outbox.fail(error)
            self._give_back_all()
        self._spawn(host, queue)  # claims may have come while it was ending

    def _give_back_all(self) -> None:
        for queue in self._queues.values():
            self._give_back(queue, queue.tasks)

    def _give_back(self, queue: _HostQueue, tasks: set[asyncio.Task[None]]) -> None:
        """Gives back the claims that wait in a queue, and those of some of its tasks."""
        while queue.claims:
            self._outbox.give_back(queue.claims.popleft())
        for task in tasks:
            if not task.cancelling():
                task.cancel()
