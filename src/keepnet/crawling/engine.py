"""The crawl loop. Hosts are scheduled, not URLs: each has its own tasks, so a slow one delays no other."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Container, Coroutine
from typing import Any

from keepnet.crawling.commit import Committer
from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.results import Result
from keepnet.fetch.connections import connections_for
from keepnet.settings.common import Settings
from keepnet.store.rows.visits import Visit

_TICK = 0.1
_MOST_TASKS = 4096


class Engine:
    def __init__(
        self,
        frontier: Frontier,
        visit: Callable[[Visit], Awaitable[Result]],
        recorder: Committer,
        settings: Settings,
        must_stop: Callable[[], bool],
    ) -> None:
        self._frontier, self._visit, self._recorder, self._must_stop = frontier, visit, recorder, must_stop
        # More tasks than requests, since some are waiting for their page to be read.
        self._tasks_for_a_host = 4 * settings.host_concurrency + 4
        self._most_hosts = connections_for(settings.concurrency).kept
        self._most_tasks = max(_MOST_TASKS, self._most_hosts)
        self._tasks: set[asyncio.Task[None]] = set()
        self._staff: Counter[str] = Counter()
        self._wake = asyncio.Event()
        self._failure: BaseException | None = None
        self._is_hungry = False  # a host has run dry, and may be waiting for links that are not saved yet

    async def run(self) -> bool:
        """Visits until nothing is queued or in flight. False if it was stopped first."""
        recorder = self._recorder
        try:
            while not self._must_stop():
                self._hire()
                if not self._tasks and recorder.is_empty:
                    return True
                await self._rest(recorder.due_in(is_awaited=self._is_hungry) if self._tasks else 0)
                if not self._tasks or recorder.due_in(is_awaited=self._is_hungry) <= 0:
                    self._is_hungry = False
                    await self._watch(recorder.save(is_idle=not self._tasks))
        finally:
            await self._dismiss()
        await self._watch(recorder.commit())
        return False

    async def _work(self, host: str) -> None:
        frontier = self._frontier
        while self._staff[host] <= self._allowance() and (claim := frontier.claim(host)):
            try:
                result = await self._visit(claim)
            except asyncio.CancelledError:
                frontier.give_back(claim)
                frontier.release(claim)
                raise
            if self._recorder.add(result):
                self._wake.set()
                await self._recorder.room()
            if self._staff[host] < self._allowance():
                frontier.announce(host)

    def wind_down(self, spared: Container[object]) -> None:
        """Begins no more visits, and gives up all but these."""
        self._frontier.close()
        for task in self._tasks:
            if task not in spared:
                task.cancel()

    def _hire(self) -> None:
        frontier, allowance = self._frontier, self._allowance()
        while frontier.ready and (len(self._staff) < self._most_hosts or frontier.ready[0] in self._staff):
            host = frontier.next_ready()
            for _ in range(min(allowance - self._staff[host], frontier.waiting_on(host))):
                self._staff[host] += 1
                self._tasks.add(task := asyncio.create_task(self._work(host), name=host))
                task.add_done_callback(self._see_off)

    def _see_off(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._staff[host := task.get_name()] -= 1
        if not self._staff[host]:
            del self._staff[host]
        if not task.cancelled() and (failure := task.exception()):
            self._failure = self._failure or failure
        self._is_hungry = True
        self._wake.set()

    def _allowance(self) -> int:
        return max(1, min(self._tasks_for_a_host, self._most_tasks // min(self._frontier.breadth, self._most_hosts)))

    async def _rest(self, seconds: float) -> None:
        timer = asyncio.get_running_loop().call_later(max(0, min(seconds, _TICK)), self._wake.set)
        await self._wake.wait()
        timer.cancel()
        self._wake.clear()
        if self._failure is not None:
            raise self._failure

    async def _watch(self, saving: Coroutine[Any, Any, None]) -> None:
        """Saving waits for S3 while that is down, and a stop must not."""
        task = asyncio.create_task(saving)
        try:
            while not (await asyncio.wait([task], timeout=_TICK))[0]:
                if self._must_stop():
                    await self._dismiss()
        finally:
            task.cancel()
        task.result()

    async def _dismiss(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
