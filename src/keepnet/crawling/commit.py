"""Saves finished visits in batches: their records first, then captures, links and "done" marks in one transaction."""

import asyncio
import logging
import math
import time
from collections.abc import Callable

from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.following import Follower, leads_further
from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.frontier.shard import Changes, Shard
from keepnet.crawling.results import Result, Skipped
from keepnet.crawling.run.progress import Control
from keepnet.model import MORE_LINKS, Cut, Standing, is_error
from keepnet.store import Database
from keepnet.store.archive.writer import OBJECT_SIZE, SegmentWriter
from keepnet.store.rows import runs
from keepnet.store.rows.activity import Activity
from keepnet.store.rows.captures import Capture, drop_captures
from keepnet.store.rows.pending import PendingCapture, save_captures
from keepnet.store.rows.urls import add_urls
from keepnet.store.rows.visits import State, Visit

log = logging.getLogger("keepnet")

_BATCH, _PERIOD = 500, 0.5
_IDLE_PERIOD = 2.0
_OBJECT_PAGES, _OBJECT_PERIOD = 5000, 30.0

# Told the IDs of the pages that each commit added.
Observer = Callable[[list[int]], None]


class Committer:
    def __init__(
        self,
        db: Database,
        run: runs.SavedRun,
        writer: SegmentWriter,
        frontier: Frontier,
        discovery: Discovery,
        shard: Shard,
        control: Control,
        activity: Activity,
    ) -> None:
        self._db, self._run, self._writer, self._frontier = db, run, writer, frontier
        self._discovery, self._shard, self._control, self._activity = discovery, shard, control, activity
        self.observers: list[Observer] = []
        self._results: list[Result] = []
        self.follower = Follower(db, frontier, discovery, shard, control)  # the last of them wait there
        self._asides: list[tuple[str, PendingCapture]] = []
        self._saved_at = self._committed_at = self._rested_at = time.monotonic()
        self._has_room = asyncio.Event()
        self._waiting_for = run.waiting_for

    @property
    def is_empty(self) -> bool:
        return not self._results and not self._asides

    @property
    def uncommitted(self) -> int:
        return len(self._results)

    @property
    def _is_full(self) -> bool:
        return self.follower.waiting >= _BATCH or self.follower.is_too_much

    def add(self, result: Result) -> bool:
        """True if a batch is full."""
        claim, outcome, _ = result
        self._control.queued -= 1
        if isinstance(outcome, Skipped):
            self._frontier.give_back(claim)
            log.info("skipped (%s) %s", outcome.reason, claim.url)
        else:
            outcome.write(self._writer)
            if outcome.capture.standing != Standing.ASIDE:
                self._count(claim, outcome.capture, outcome.size)
        self._results.append(result)
        self.follower.add(result)
        return self._is_full

    def add_aside(self, url: str, pending: PendingCapture) -> None:
        pending.write(self._writer)
        self._asides.append((url, pending))

    def hurry(self) -> None:
        """Has the next save commit, however little it has."""
        self._committed_at = -math.inf

    async def room(self) -> None:
        """Waits until the full batch has been taken."""
        self._has_room.clear()
        await self._has_room.wait()

    def due_in(self, *, is_awaited: bool) -> float:
        """Links that a host awaits are saved early, but saving may not take all the time."""
        if self._is_full:
            return 0
        fresh = self.follower.waiting
        due = self._saved_at + (_PERIOD if fresh else _IDLE_PERIOD)
        return (min(due, self._rested_at) if fresh and is_awaited else due) - time.monotonic()

    async def save(self, *, is_idle: bool) -> None:
        started = time.monotonic()
        is_large = self._writer.size >= OBJECT_SIZE or len(self._results) >= _OBJECT_PAGES
        is_ripe = not self._writer.commits_whole or is_large or started > self._committed_at + _OBJECT_PERIOD
        if is_ripe or (is_idle and not self.follower.waiting):
            await self.commit()
        else:
            await self.follower.go_ahead(for_commit=False)
            self._has_room.set()
        self._note_waiting()
        self._saved_at = time.monotonic()
        self._rested_at = self._saved_at + 2 * min(self._saved_at - started, _PERIOD)

    async def commit(self) -> None:
        if not await self.follower.go_ahead(for_commit=True):
            return  # a stop does not wait for millions of links: these pages are fetched again
        results, asides, followed = self._results, self._asides, len(self._results) - self.follower.leave_to_commit()
        self._results, self._asides = [], []
        self._has_room.set()
        if results or asides:
            point, task = self._writer.checkpoint(), asyncio.current_task()

            def may_wait() -> bool:
                return self._control.stopped_by is None and not (task is None or task.done())

            await asyncio.to_thread(self._writer.make_durable, point, may_wait)
            with self._writer.committing([point], runs.topic_of(self._run.id)):
                saved, spent, listed = self._save_rows(results, asides)
                queued = self.follower.follow(
                    new
                    for at, (old, new) in enumerate(zip(results, saved, strict=True))
                    if at >= followed or leads_further(old, new)
                )
                self._shard.record(Changes(queued, spent, listed))
                self._activity.save()
            for result in results:
                self._frontier.release(result.claim)
            self.follower.queue(queued)
            for observer in self.observers if listed else ():
                observer(listed)
        self._committed_at = time.monotonic()

    def _save_rows(
        self, results: list[Result], asides: list[tuple[str, PendingCapture]]
    ) -> tuple[list[Result], list[Visit], list[int]]:
        """Gives the results as they now stand, since a shorter way to one may have been found while it was in flight;
        the visits that got their first capture; and the IDs of the new pages.
        """
        db, run = self._db, self._run
        current = self._discovery.visits.get_all([result.claim.url_id for result in results])
        results = [Result(_as_done(current[claim.url_id], claim), outcome, maps) for claim, outcome, maps in results]
        self._uncount(drop_captures(db, run.id, [one.capture_id for one in current.values() if one.capture_id]))
        caught = [(visit, outcome) for visit, outcome, _ in results if isinstance(outcome, PendingCapture)]
        spent = [visit for visit, _ in caught if visit.capture_id is None]
        aside_ids = add_urls(db, (url for url, _ in asides))
        everything = [(aside_ids[url], pending) for url, pending in asides] + [
            (v.url_id, pending) for v, pending in caught
        ]
        capture_ids = save_captures(db, run.crawl_id, run.id, everything)[len(asides) :]
        for (visit, _), capture_id in zip(caught, capture_ids, strict=True):
            visit.capture_id = capture_id
        for visit, outcome, _ in results:
            if isinstance(outcome, Skipped):
                visit.state, visit.capture_id, (visit.reason, visit.detail) = State.SKIPPED, None, outcome
        self._discovery.visits.save(current.values())
        listed = [visit.capture_id or 0 for visit, pending in caught if pending.capture.standing != Standing.ASIDE]
        return results, spent, listed

    def _count(self, visit: Visit, capture: Capture, size: int) -> None:
        control = self._control
        control.done += 1
        control.size += size
        control.outcomes[str(capture.outcome)] += 1
        control.errors += is_error(capture.status, capture.error)
        if capture.detail in (Cut.LENGTH, MORE_LINKS):
            control.cut_short[capture.detail] += 1
        self._activity.note(visit.host, capture, size)
        log.info("%s %s %s", capture.error or capture.status, capture.outcome, visit.url)

    def _uncount(self, replaced: list[Capture]) -> None:
        for capture in replaced:
            if capture.standing != Standing.ASIDE:
                self._control.done -= 1
                self._control.errors -= is_error(capture.status, capture.error)

    def _note_waiting(self) -> None:
        """For other processes to see."""
        cause = self._control.waiting_for if self._control.waiting_until > time.monotonic() else ""
        if cause != self._waiting_for:
            runs.note_waiting(self._db, self._run.id, cause)
            self._waiting_for = cause


def _as_done(visit: Visit, claim: Visit) -> Visit:
    visit.state, visit.reason = State.DONE, claim.reason
    return visit
