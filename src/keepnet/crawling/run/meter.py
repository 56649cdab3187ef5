"""Keeps a run's live counts and its log, as results arrive."""

import logging
import time
from collections.abc import Collection, Iterable

from keepnet.crawling.messages import Result, Status
from keepnet.crawling.run.progress import Control
from keepnet.model import HEADERS_ONLY, MORE_LINKS, Cut, Standing, is_error
from keepnet.store import Database
from keepnet.store.rows import runs
from keepnet.store.rows.captures import Capture
from keepnet.store.rows.visits import Visit
from keepnet.urls.keys import request_line

log = logging.getLogger("keepnet")

_SAVE_PERIOD = 1.0


class Meter:
    def __init__(self, db: Database, run: runs.SavedRun, control: Control) -> None:
        self._db, self._run_id, self._control = db, run.id, control
        self._saved_wait, self._saved_at = run.waiting_for, time.monotonic()

    @property
    def is_interrupted(self) -> bool:
        return self._control.stopped_by is not None

    @property
    def urls_known(self) -> int:
        """Gives how many URLs this process has visited or has yet to."""
        return self._control.done - self._control.done_before + self._control.queued

    def count(self, visit: Visit, result: Result) -> None:
        self._add(result, 1)
        if result.pending is None:
            log.info("skipped (%s) %s", result.skip, request_line(visit.url, visit.body))
        elif (capture := result.pending.capture).standing != Standing.ASIDE:
            log.info("%s %s %s", capture.error or capture.status, capture.outcome, request_line(visit.url, visit.body))

    def uncount(self, result: Result) -> None:
        self._add(result, -1)

    def note_commit(self, queued: int, replaced: Iterable[Capture]) -> None:
        self._control.queued += queued
        for capture in replaced:
            if capture.standing != Standing.ASIDE:
                self._control.done -= 1
                self._control.errors -= is_error(capture.status, capture.error)

    def note_statuses(self, statuses: Collection[Status]) -> None:
        """Shows what the fetchers wait for, and saves it for other processes to see."""
        control, now = self._control, time.monotonic()
        control.in_flight = sum(status.in_flight for status in statuses)
        for status in statuses:
            control.note_wait(status.waiting_for, status.waiting_until - now)
        cause = control.waiting_for if control.waiting_until > now else ""
        if cause != self._saved_wait and now > self._saved_at + _SAVE_PERIOD:
            runs.note_waiting(self._db, self._run_id, cause)
            self._saved_wait, self._saved_at = cause, now

    def _add(self, result: Result, sign: int) -> None:
        control = self._control
        control.queued -= sign
        if result.pending is None or (capture := result.pending.capture).standing == Standing.ASIDE:
            return
        control.done += sign
        control.size += sign * result.pending.size
        control.outcomes[str(capture.outcome)] += sign
        control.errors += sign * is_error(capture.status, capture.error)
        if capture.detail in (Cut.LENGTH, MORE_LINKS):
            control.cut_short[HEADERS_ONLY if result.lacks_body else capture.detail] += sign
