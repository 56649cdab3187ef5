"""The coordinator of a run: it hands claims to the fetchers, and commits what they report.

A crawl has five steps. Claim and commit are here, and fetch, archive and parse are in `fetcher.py`.
"""

import time
from collections.abc import Callable

from keepnet.crawling.commit import Committer, Observer
from keepnet.crawling.frontier.claims import Claims
from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.frontier.scheduler import Scheduler
from keepnet.crawling.messages import Committed, Died, Durable, Recall, Report, Stop
from keepnet.crawling.processes.fetchers import Fetchers
from keepnet.crawling.run.meter import Meter

_TICK = 0.1
_STOP_GRACE = 0.5  # seconds that a stop waits for very many links, before it leaves their pages to be fetched again


class Engine:
    def __init__(
        self,
        frontier: Frontier,
        scheduler: Scheduler,
        claims: Claims,
        fetchers: Fetchers,
        committer: Committer,
        meter: Meter,
    ) -> None:
        self.frontier, self.fetchers, self.committer = frontier, fetchers, committer
        self._scheduler, self._claims, self._meter = scheduler, claims, meter
        self.observers: list[Observer] = []

    async def run(self, must_stop: Callable[[], bool]) -> bool:
        """Visits until nothing is queued or in flight. Gives False if it was stopped first."""
        while not must_stop():
            await self._claim()
            if self._scheduler.is_idle and self.committer.is_empty:
                return True
            await self._receive_results()  # which the fetchers have fetched, archived and parsed
            if self._commit_due_in() <= 0:
                self._commit()
        await self._stop(must_stop)
        return False

    def stop_claiming(self) -> None:
        """Begins no more visits, and lets those end that have sent a request."""
        self.frontier.close()
        self.fetchers.send_to_all(Recall())

    async def _claim(self) -> None:
        if self.committer.is_behind:
            return
        await self.fetchers.scale(self._scheduler.fetchers_wanted(), self._meter.urls_known)
        now = time.monotonic()
        for fetcher, assignments in self._scheduler.assign(self.fetchers.taking_claims, now).items():
            self.fetchers.send(fetcher, self._claims.message_for(assignments))
        for fetcher, host in self._scheduler.stalled(now):
            self.fetchers.send(fetcher, Recall(host))
        if self.committer.needs_sync(is_starved=self._scheduler.is_starved, is_idle=not self._scheduler.claimed):
            self.fetchers.sync()

    async def _receive_results(self) -> None:
        for fetcher, message in await self.fetchers.receive(min(_TICK, self._commit_due_in())):
            match message:
                case Report():
                    self._take_report(fetcher, message)
                case Durable():
                    self.committer.note_durable(fetcher, message)
                case Died():
                    self._requeue_all_of(fetcher)
        self._meter.note_statuses(self.fetchers.statuses)

    def _commit(self) -> None:
        commit = self.committer.commit()
        self._scheduler.is_starved = False
        for claim in commit.released:
            self.frontier.release(claim)
            self._claims.suspects.discard(claim.url_id)
        self.frontier.add(commit.queued)
        self._meter.note_commit(len(commit.queued), commit.replaced)
        for fetcher, checkpoints in commit.checkpoints.items():
            self.fetchers.send(fetcher, Committed(checkpoints))
        for observer in self.observers if commit.pages else ():
            observer(commit.pages)

    def _commit_due_in(self) -> float:
        return self.committer.due_in(is_starved=self._scheduler.is_starved, is_idle=not self._scheduler.claimed)

    def _take_report(self, fetcher: int, report: Report) -> None:
        now = time.monotonic()
        finished = [(self._scheduler.finish(result.url_id, now), result) for result in report.results]
        for visit, result in finished:
            self._meter.count(visit, result)
            (self.frontier.note_captured if result.pending else self.frontier.give_back)(visit)
        self.committer.add(fetcher, report, finished)
        self._requeue(report.returned)

    def _requeue(self, url_ids: list[int]) -> None:
        for url_id in reversed(url_ids):
            self.frontier.give_back(visit := self._scheduler.take_back(url_id))
            self.frontier.requeue(visit)

    def _requeue_all_of(self, fetcher: int) -> None:
        """Queues again all that a dead fetcher had not committed. One of its claims may be what killed it."""
        self._claims.suspects.update(url_ids := self._scheduler.claims_of(fetcher))
        self._requeue(url_ids)
        for visit, result in reversed(self.committer.drop(fetcher)):
            self._meter.uncount(result)
            if result.pending is not None:
                self.frontier.give_back(visit)
            self.frontier.requeue(visit)

    async def _stop(self, must_stop: Callable[[], bool]) -> None:
        """Has the fetchers give up their claims, and commits what they had finished."""
        self.frontier.close()
        deadline = time.monotonic() + _STOP_GRACE
        while self._scheduler.claimed or not self.committer.is_empty:
            must_stop()  # a time limit waits for S3 while that is down, and a later signal must not
            if self._meter.is_interrupted and self.committer.is_behind and time.monotonic() > deadline:
                return
            self.fetchers.stop(Stop(may_wait=not self._meter.is_interrupted))
            await self._receive_results()
            if self._commit_due_in() <= 0:
                self._commit()
