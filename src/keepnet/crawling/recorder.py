"""Saves finished visits in batches: their records first, then captures, links and "done" marks in one transaction."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.control import Control
from keepnet.crawling.discovery import Discovery, Way
from keepnet.crawling.frontier import Frontier
from keepnet.page.links import unpack_links
from keepnet.records import Skip, Standing, Use
from keepnet.store.activity import Activity, Progress
from keepnet.store.captures import Capture, add_capture, drop_capture, get_capture
from keepnet.store.catches import Catch
from keepnet.store.database import Database
from keepnet.store.runs import SavedRun
from keepnet.store.segments import SegmentWriter
from keepnet.store.urls import url_id_of
from keepnet.store.visits import State, Via, Visit

log = logging.getLogger("keepnet")

# Told the IDs of the pages that each commit added.
Observer = Callable[[list[int]], None]


class Skipped(NamedTuple):
    reason: Skip
    detail: str | None = None


class Result(NamedTuple):
    claim: Visit
    outcome: Catch | Skipped
    sitemaps: list[tuple[str, Via]]


class Recorder:
    def __init__(
        self,
        db: Database,
        run: SavedRun,
        writer: SegmentWriter,
        frontier: Frontier,
        discovery: Discovery,
        control: Control,
        activity: Activity,
        observers: list[Observer],
    ) -> None:
        self._activity = activity
        self._db, self._run, self._writer, self._frontier = db, run, writer, frontier
        self._discovery, self._control, self._observers = discovery, control, observers
        self._results: list[Result] = []
        self._asides: list[tuple[str, Catch]] = []

    def __len__(self) -> int:
        return len(self._results) + len(self._asides)

    def add(self, result: Result) -> None:
        if isinstance(result.outcome, Catch):
            result.outcome.write(self._writer)
        self._results.append(result)

    def add_aside(self, url: str, catch: Catch) -> None:
        catch.write(self._writer)
        self._asides.append((url, catch))

    def commit(self) -> None:
        if not len(self):
            return
        results, asides, self._results, self._asides = self._results, self._asides, [], []
        self._writer.sync()
        with self._db.transaction():
            for url, catch in asides:
                self._add_capture(url_id_of(self._db, url), catch)
            listed = [capture_id for result in results if (capture_id := self._save(result))]
            self._writer.commit()
            self.save_progress()
        self._writer.roll_if_full()
        for observer in self._observers if listed else ():
            observer(listed)

    def save_progress(self) -> None:
        """For other processes to see. It is also called while nothing is committed, to say what the run awaits."""
        control = self._control
        waiting_for = control.waiting_for if control.waiting_until > time.monotonic() else ""
        with self._db.transaction():
            self._activity.save(clock.now(), Progress(control.done, control.queued, control.errors, waiting_for))

    def _save(self, result: Result) -> int | None:
        claim, outcome, sitemaps = result
        # A shorter way may have been found while it was in flight.
        visit = self._discovery.visits.get(claim.url_id) or claim
        self._frontier.release(claim)
        for url, via in sitemaps:
            self._discovery.offer([url], Way(Use.SITEMAP, 0, via, visit.url_id))
        if visit.capture_id is not None:
            dropped = get_capture(self._db, visit.capture_id)
            if dropped is not None and _is_error(dropped):
                self._control.errors = max(0, self._control.errors - 1)
            drop_capture(self._db, visit.capture_id)
            self._control.done -= 1
        if isinstance(outcome, Skipped):
            visit.state, visit.capture_id, (visit.reason, visit.detail) = State.SKIPPED, None, outcome
            self._discovery.visits.save(visit)
            log.info("skipped (%s) %s", outcome.reason, visit.url)
            return None
        visit.state, visit.reason, visit.capture_id = State.DONE, claim.reason, self._add_capture(visit.url_id, outcome)
        self._discovery.visits.save(visit)
        self._discovery.follow(visit, outcome.capture, unpack_links(outcome.links) if outcome.links else None)
        if outcome.capture.standing == Standing.ASIDE:
            return None
        self._count(visit, outcome.capture, outcome.content.size if outcome.content else 0)
        return visit.capture_id

    def _add_capture(self, url_id: int, catch: Catch) -> int:
        return add_capture(self._db, self._run.crawl_id, self._run.id, url_id, catch.register(self._db, self._writer))

    def _count(self, visit: Visit, capture: Capture, size: int) -> None:
        control = self._control
        control.done += 1
        control.size += size
        self._activity.note(visit.host, capture, size)
        control.outcomes[str(capture.outcome)] += 1
        control.errors += _is_error(capture)
        log.info("%s %s %s", capture.error or capture.status, capture.outcome, visit.url)


def _is_error(capture: Capture) -> bool:
    return bool(capture.error) or (capture.status or 0) >= 400
