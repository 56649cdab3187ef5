"""A worker process's turn on the fetch or the render queue: it starts slices of runs, and ends those that are over."""

import threading
import time
from collections import Counter
from functools import partial

from keepnet.api import jobs
from keepnet.cluster import slices
from keepnet.cluster.demand import demand_of
from keepnet.cluster.node import Node
from keepnet.cluster.slice_loop import SliceLoop
from keepnet.crawling.run import ending
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.run.progress import Control
from keepnet.crawling.run.request import saved_settings
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.errors import UsageError
from keepnet.model import StopReason
from keepnet.scraping.replay import count_items
from keepnet.store.archive.segments import check_archive, recover
from keepnet.store.cluster import leases, workers
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.start_lists import start_urls
from keepnet.store.rows.visits import Visits
from keepnet.store.storage import Storage

_POLL = 0.5
_LEFT_FOR_IDLE = 3.0  # seconds for which a busy process leaves a run to one that has nothing to do


class Dispatcher:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._loop: SliceLoop | None = None  # made in the process that uses it, since threads don't outlive a fork
        self._first_seen: dict[int, float] = {}

    def take_turn(self, queue: str) -> None:
        """Serves a queue while this process has slices, or until other tasks should have a turn. Its slices go on."""
        loop = self._loop = self._loop or SliceLoop(self._node)
        deadline = time.monotonic() + slices.SLICE
        try:
            with self._node.open() as storage:
                while not self._node.is_leaving:
                    loop.has_news.clear()
                    self._dispatch(storage, loop, queue)
                    if time.monotonic() > deadline or not (loop.active_runs or loop.has_news.is_set()):
                        return
                    held = loop.slices
                    loop.has_news.wait(_POLL)
                    self._wake_scrapers(held)
        except SystemExit:  # this process alone was told to end
            self.finish()
            raise

    def run_check(self, crawl_id: int) -> None:
        control = Control()
        arguments = (self._node.place, crawl_id, jobs.Action.DUE, control)
        (thread := threading.Thread(target=jobs.run_crawl, args=arguments, name="keepnet-check", daemon=True)).start()
        while thread.is_alive():
            thread.join(0.1)
            if self._node.is_leaving:
                control.stop(StopReason.SIGTERM)

    def finish(self) -> None:
        if self._loop is not None:
            self._loop.finish()

    def _dispatch(self, storage: Storage, loop: SliceLoop, queue: str) -> None:
        db, now, is_checked = storage.db, time.monotonic(), False
        active = loop.active_runs
        self._first_seen = {
            one: self._first_seen.get(one, now) for one in leases.unserved_runs(db, queue) if one not in active
        }
        for run_id, first_seen in self._first_seen.items():
            if runs.is_stop_requested(db, run_id):  # just as it was handed over
                runs.note_interruption(db, run_id, StopReason.STOP)
            run = runs.run_with_id(db, run_id)
            if not (demand := demand_of(db, run, 1)).leases or self._node.is_leaving:
                continue
            if not demand.is_over and (loop.is_full(queue) or now < loop.rests_until):
                continue
            if (
                not demand.is_over
                and loop.active_runs
                and now < first_seen + _LEFT_FOR_IDLE
                and workers.idle_processes(db, queue)
            ):
                continue
            if not is_checked:
                check_archive(storage.archive)  # or pages would be fetched only to be dropped
                recover(storage)
                is_checked = True
            if demand.is_over:
                _end(storage, run)
            elif plan := self._plan_of(storage, run):
                loop.start(run, plan)

    def _plan_of(self, storage: Storage, run: runs.SavedRun) -> Plan | None:
        """Makes a plan anew for each slice, since one that failed may have left its scope ahead of the store's."""
        try:
            urls = start_urls(storage.db, run.starts)
            policy = CrawlPolicy(saved_settings(run), urls)
            return Plan(crawls.CRAWL, crawls.crawl_with_id(storage.db, run.crawl_id).name, urls, policy)
        except UsageError as error:
            slices.give_up(storage, run, f"On {self._node.name}: {error}")
            return None

    def _wake_scrapers(self, held: list[slices.Slice]) -> None:
        if with_news := [one.lease for one in held if one.lease.has_scrape_news]:
            for lease in with_news:
                lease.has_scrape_news = False
            self._node.wake(workers.SCRAPE)


def _end(storage: Storage, run: runs.SavedRun) -> None:
    """Ends a run that is over, unless another process is at it."""
    db = storage.db
    if (release := storage.locks.take(f"crawl-{run.crawl_id}")) is None:
        return
    try:
        with db.transaction(runs.topic_of(run.id)):
            if not (demand := demand_of(db, run := runs.run_with_id(db, run.id), 1)).is_over:
                return
            if demand.limit is None and (hosts := Visits(db, run.id).queued_hosts()):  # the queue has the last word
                leases.note_hosts(db, run.id, hosts, Counter())
                return
        ending.end(db, run, ending.conclude(db, run, demand.limit, partial(count_items, storage)))
    finally:
        release()
