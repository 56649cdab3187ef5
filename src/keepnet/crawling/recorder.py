"""Saves finished visits in batches: their records first, then captures, links and "done" marks in one transaction.

Links are followed ahead of the commit where they are very many, or where commits are rare because each takes a whole
object on S3. That loses nothing: if the commit never comes, the page is still queued, and its links are found again.
"""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from keepnet.crawling.control import Control
from keepnet.crawling.discovery import Discovery, Way
from keepnet.crawling.frontier import Frontier
from keepnet.crawling.territory import Changes, Territory
from keepnet.page.links import unpack_links
from keepnet.records import MORE_LINKS, Cut, Skip, Standing, Use
from keepnet.store import runs
from keepnet.store.activity import Activity
from keepnet.store.captures import Capture, drop_captures
from keepnet.store.catches import Catch, save_catches
from keepnet.store.database import Database
from keepnet.store.urls import add_urls
from keepnet.store.visits import State, Via, Visit
from keepnet.store.writer import OBJECT_SIZE, SegmentWriter

log = logging.getLogger("keepnet")

_BATCH, _PERIOD = 500, 0.5
_LINK_BYTES = 400_000  # packed, in one transaction: at most a few hundred thousand links
_IDLE_PERIOD = 2.0
_OBJECT_PAGES, _OBJECT_PERIOD = 5000, 30.0

# Told the IDs of the pages that each commit added.
Observer = Callable[[list[int]], None]


class Skipped(NamedTuple):
    reason: Skip
    detail: str | None = None


class Result(NamedTuple):
    claim: Visit
    outcome: Catch | Skipped
    sitemaps: Sequence[tuple[str, Via]] = ()


class Recorder:
    def __init__(
        self,
        db: Database,
        run: runs.SavedRun,
        writer: SegmentWriter,
        frontier: Frontier,
        discovery: Discovery,
        territory: Territory,
        control: Control,
        activity: Activity,
    ) -> None:
        self._db, self._run, self._writer, self._frontier = db, run, writer, frontier
        self._discovery, self._territory, self._control, self._activity = discovery, territory, control, activity
        self.observers: list[Observer] = []
        self._results: list[Result] = []
        self._unfollowed: deque[Result] = deque()  # the last of them
        self._asides: list[tuple[str, Catch]] = []
        self._saved_at = self._committed_at = self._rested_at = time.monotonic()
        self._has_room = asyncio.Event()
        self._waiting_for = run.waiting_for

    @property
    def is_empty(self) -> bool:
        return not self._results and not self._asides

    @property
    def uncommitted(self) -> int:
        return len(self._results)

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
        self._unfollowed.append(result)
        return len(self._unfollowed) >= _BATCH

    def add_aside(self, url: str, catch: Catch) -> None:
        catch.write(self._writer)
        self._asides.append((url, catch))

    def hurry(self) -> None:
        """Has the next save commit, however little it has."""
        self._committed_at = -math.inf

    async def room(self) -> None:
        """Waits until the full batch has been taken."""
        self._has_room.clear()
        await self._has_room.wait()

    def due_in(self, *, is_awaited: bool) -> float:
        """Links that a host awaits are saved early, but saving may not take all the time."""
        fresh = len(self._unfollowed)
        if fresh >= _BATCH:
            return 0
        due = self._saved_at + (_PERIOD if fresh else _IDLE_PERIOD)
        return (min(due, self._rested_at) if fresh and is_awaited else due) - time.monotonic()

    async def save(self, *, is_idle: bool) -> None:
        started = time.monotonic()
        is_large = self._writer.size >= OBJECT_SIZE or len(self._results) >= _OBJECT_PAGES
        is_ripe = not self._writer.commits_whole or is_large or started > self._committed_at + _OBJECT_PERIOD
        if is_ripe or (is_idle and not self._unfollowed):
            await self.commit()
        else:
            await self._follow_ahead(leaving=0)
        self._note_waiting()
        self._saved_at = time.monotonic()
        self._rested_at = self._saved_at + 2 * min(self._saved_at - started, _PERIOD)

    async def commit(self) -> None:
        if not await self._follow_ahead(leaving=_LINK_BYTES):
            return  # a stop does not wait for millions of links: these pages are fetched again
        results, asides, followed = self._results, self._asides, len(self._results) - len(self._unfollowed)
        self._results, self._asides, self._unfollowed = [], [], deque()
        self._has_room.set()
        if results or asides:
            point, task = self._writer.checkpoint(), asyncio.current_task()

            def may_wait() -> bool:
                return self._control.stopped_by is None and not (task is None or task.done())

            await asyncio.to_thread(self._writer.make_durable, point, may_wait)
            with self._writer.committing([point], runs.topic_of(self._run.id)):
                saved, spent, listed = self._save_rows(results, asides)
                queued = self._follow(
                    new
                    for at, (old, new) in enumerate(zip(results, saved, strict=True))
                    if at >= followed or _leads_on(old, new)
                )
                self._territory.record(Changes(queued, spent, listed))
                self._activity.save()
            for result in results:
                self._frontier.release(result.claim)
            self.queue(queued)
            for observer in self.observers if listed else ():
                observer(listed)
        self._committed_at = time.monotonic()

    async def _follow_ahead(self, leaving: int) -> bool:
        """In transactions of a bounded size, until only so many bytes of links are left. False if it was stopped."""
        waiting = len(self._unfollowed)  # more come meanwhile, and they must not keep this from ending
        while waiting and (not leaving or sum(map(_link_bytes, islice(self._unfollowed, waiting))) > leaving):
            if self._control.stopped_by is not None and leaving:
                return False
            part, size = [], 0
            while waiting and size < _LINK_BYTES:
                part.append(self._unfollowed.popleft())
                waiting, size = waiting - 1, size + _link_bytes(part[-1])
            with self._db.transaction(runs.topic_of(self._run.id)):
                queued = self._follow(part)
                self._territory.record(Changes(queued))
            self.queue(queued)
            await asyncio.sleep(0)
        self._has_room.set()
        return True

    def _save_rows(
        self, results: list[Result], asides: list[tuple[str, Catch]]
    ) -> tuple[list[Result], list[Visit], list[int]]:
        """Gives the results as they now stand, since a shorter way to one may have been found while it was in flight;
        the visits that got their first capture; and the IDs of the new pages.
        """
        db, run = self._db, self._run
        current = self._discovery.visits.get_all([result.claim.url_id for result in results])
        results = [Result(_as_done(current[claim.url_id], claim), outcome, maps) for claim, outcome, maps in results]
        self._uncount(drop_captures(db, run.id, [one.capture_id for one in current.values() if one.capture_id]))
        caught = [(visit, outcome) for visit, outcome, _ in results if isinstance(outcome, Catch)]
        spent = [visit for visit, _ in caught if visit.capture_id is None]
        aside_ids = add_urls(db, (url for url, _ in asides))
        everything = [(aside_ids[url], catch) for url, catch in asides] + [(v.url_id, catch) for v, catch in caught]
        capture_ids = save_catches(db, run.crawl_id, run.id, everything)[len(asides) :]
        for (visit, _), capture_id in zip(caught, capture_ids, strict=True):
            visit.capture_id = capture_id
        for visit, outcome, _ in results:
            if isinstance(outcome, Skipped):
                visit.state, visit.capture_id, (visit.reason, visit.detail) = State.SKIPPED, None, outcome
        self._discovery.visits.save(current.values())
        listed = [visit.capture_id or 0 for visit, catch in caught if catch.capture.standing != Standing.ASIDE]
        return results, spent, listed

    def _follow(self, results: Iterable[Result]) -> list[Visit]:
        discovery = self._discovery
        discovery.catch_up()
        for visit, outcome, sitemaps in results:
            for url, via in sitemaps:
                discovery.offer([url], Way(Use.SITEMAP, 0, via, visit.url_id))
            if isinstance(outcome, Catch):
                discovery.follow(visit, outcome.capture, unpack_links(outcome.links) if outcome.links else None)
        return discovery.settle()

    def queue(self, visits: list[Visit]) -> None:
        self._control.queued += len(visits)
        self._frontier.add(visits)

    def _count(self, visit: Visit, capture: Capture, size: int) -> None:
        control = self._control
        control.done += 1
        control.size += size
        control.outcomes[str(capture.outcome)] += 1
        control.errors += _is_error(capture)
        if capture.detail in (Cut.LENGTH, MORE_LINKS):
            control.cut_short[capture.detail] += 1
        self._activity.note(visit.host, capture, size)
        log.info("%s %s %s", capture.error or capture.status, capture.outcome, visit.url)

    def _uncount(self, replaced: list[Capture]) -> None:
        for capture in replaced:
            if capture.standing != Standing.ASIDE:
                self._control.done -= 1
                self._control.errors -= _is_error(capture)

    def _note_waiting(self) -> None:
        """For other processes to see."""
        cause = self._control.waiting_for if self._control.waiting_until > time.monotonic() else ""
        if cause != self._waiting_for:
            runs.note_waiting(self._db, self._run.id, cause)
            self._waiting_for = cause


def _link_bytes(result: Result) -> int:
    return len(result.outcome.links or b"") if isinstance(result.outcome, Catch) else 0


def _leads_on(old: Result, new: Result) -> bool:
    """Whether one whose links were followed ahead has more to offer now. A redirect may close a chain with a cookie."""
    was, now = old.claim, new.claim
    is_redirect = isinstance(new.outcome, Catch) and new.outcome.capture.redirect is not None
    return is_redirect or (was.depth, was.role, was.via) != (now.depth, now.role, now.via)


def _as_done(visit: Visit, claim: Visit) -> Visit:
    visit.state, visit.reason = State.DONE, claim.reason
    return visit


def _is_error(capture: Capture) -> bool:
    return bool(capture.error) or (capture.status or 0) >= 400
