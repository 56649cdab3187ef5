"""The crawl loop. Hosts are scheduled, not URLs: each has its own workers, so a slow one delays no other."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

from keepnet.crawling.frontier import Frontier
from keepnet.crawling.recorder import Recorder, Skipped
from keepnet.crawling.visitor import Visitor

_TICK = 0.1
_COMMIT_PERIOD = 0.5
_IDLE_PERIOD = 2.0
_COMMIT_BATCH = 300
_MOST_WORKERS = 4096


class Engine:
    def __init__(
        self,
        frontier: Frontier,
        visitor: Visitor,
        recorder: Recorder,
        host_concurrency: int,
        must_stop: Callable[[], bool],
    ) -> None:
        self._frontier, self._visitor, self._recorder, self._must_stop = frontier, visitor, recorder, must_stop
        # More workers than requests, since some are waiting for their page to be read.
        self._workers_for_a_host = 2 * host_concurrency + 4
        self._workers: set[asyncio.Task[None]] = set()
        self._staff: Counter[str] = Counter()
        self._wake = asyncio.Event()
        self._failure: BaseException | None = None
        self._is_hungry = False
        self._committed_at = self._rested_at = 0.0

    async def run(self) -> bool:
        """Visits until nothing is queued or in flight. False if it was stopped first."""
        try:
            while not self._must_stop():
                self._hire()
                if not self._workers and not len(self._recorder):
                    return True
                await self._rest()
                if self._failure is not None:
                    raise self._failure
                if self._is_commit_due():
                    self._commit()
                elif time.monotonic() - self._committed_at > _IDLE_PERIOD:
                    self._recorder.save_progress()
                    self._committed_at = time.monotonic()
        finally:
            for worker in self._workers:
                worker.cancel()
            await asyncio.gather(*self._workers, return_exceptions=True)
        self._commit()
        return False

    async def _work(self, host: str) -> None:
        while self._staff[host] <= self._allowance() and (claim := self._frontier.claim(host)):
            result = await self._visitor.visit(claim)
            self._recorder.add(result)
            if isinstance(result.outcome, Skipped):
                self._frontier.give_back(claim)
            if len(self._recorder) >= _COMMIT_BATCH:
                self._wake.set()
                await asyncio.sleep(0)  # a run of cached or skipped URLs would otherwise never yield

    async def _work_and_leave(self, host: str) -> None:
        try:
            await self._work(host)
        except Exception as error:
            self._failure = self._failure or error
        finally:
            self._staff[host] -= 1
            if not self._staff[host]:
                del self._staff[host]
            self._workers.discard(asyncio.current_task())
            self._is_hungry = True
            self._wake.set()

    def _hire(self) -> None:
        allowance = self._allowance()
        for host in self._frontier.ready:
            if len(self._workers) >= _MOST_WORKERS:
                return
            for _ in range(min(allowance - self._staff[host], max(1, self._frontier.waiting_on(host)))):
                self._staff[host] += 1
                self._workers.add(asyncio.create_task(self._work_and_leave(host)))

    def _allowance(self) -> int:
        return max(1, min(self._workers_for_a_host, _MOST_WORKERS // max(1, len(self._frontier.ready))))

    async def _rest(self) -> None:
        pause = _TICK if not (self._is_hungry and len(self._recorder)) else max(0, self._rested_at - time.monotonic())
        timer = asyncio.get_running_loop().call_later(min(pause, _TICK), self._wake.set)
        await self._wake.wait()
        timer.cancel()
        self._wake.clear()

    def _is_commit_due(self) -> bool:
        """A host that has run dry is waiting for the links in this batch, but commits may not take all the time."""
        now = time.monotonic()
        is_awaited = not self._workers or (self._is_hungry and now >= self._rested_at)
        is_due = is_awaited or len(self._recorder) >= _COMMIT_BATCH or now - self._committed_at > _COMMIT_PERIOD
        return is_due and len(self._recorder) > 0

    def _commit(self) -> None:
        started = time.monotonic()
        self._recorder.commit()
        self._committed_at = time.monotonic()
        self._rested_at = self._committed_at + 2 * (self._committed_at - started)
        self._is_hungry = not self._workers
