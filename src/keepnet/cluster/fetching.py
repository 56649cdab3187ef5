"""A worker process's turn on the fetch or the render queue: it ends a run, or takes a slice of one."""

import threading
import time
from contextlib import ExitStack

from keepnet.api import jobs
from keepnet.cluster.demand import demand_of
from keepnet.cluster.lease import Lease, LeaseLostError
from keepnet.cluster.node import Node
from keepnet.cluster.slices import Slice, give_up
from keepnet.crawling.run import state
from keepnet.crawling.run.plan import Plan, Prepared, prepare
from keepnet.crawling.run.progress import Control
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.errors import UnreachableError, UsageError
from keepnet.model import StopReason
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.schema import build, read_values
from keepnet.store.archive.segments import check_archive, recover
from keepnet.store.cluster import leases, workers
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.rules import rules_for_crawl
from keepnet.store.rows.start_lists import start_urls
from keepnet.store.storage import Storage

_MOST_TAILS = 4
_RUNS_KEPT = 64
_LONGEST_REST = 300.0


class Fetcher:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._slices: list[Slice] = []
        # Kept from slice to slice for their cookies, which stay out of the store.
        self._prepared: dict[tuple[int, int | None], Prepared] = {}
        self._rest, self._rested_at = 0.0, 0.0

    def take_turn(self, queue: str) -> bool:
        """Whether another turn may find more to do."""
        if self._node.is_leaving or time.monotonic() < self._rested_at or (started := self._start_slice(queue)) is None:
            return False
        try:
            while started.is_alive() and not (started.is_tail and self._count_alive() <= _MOST_TAILS):
                started.join(0.1)
                self._pass_on_news(started)
        except SystemExit:  # this process alone was told to end
            self.finish()
            raise
        # A full disk would otherwise have the same pages fetched again and again.
        is_lasting = started.failure is not None and not isinstance(started.failure, UnreachableError | LeaseLostError)
        self._rest = min(2 * self._rest + 2, _LONGEST_REST) * is_lasting
        self._rested_at = time.monotonic() + self._rest
        return started.failure is None

    def run_check(self, crawl_id: int) -> None:
        control = Control()

        def run() -> None:
            jobs.run_crawl(self._node.place, crawl_id, jobs.Action.DUE, control)

        (thread := threading.Thread(target=run, name="keepnet-check", daemon=True)).start()
        while thread.is_alive():
            thread.join(0.1)
            if self._node.is_leaving:
                control.stop(StopReason.SIGTERM)

    def finish(self) -> None:
        """Has each slice save its work and hand its hosts back."""
        for one in self._slices:
            one.stop()
        for one in self._slices:
            one.join()

    def _start_slice(self, queue: str) -> Slice | None:
        with ExitStack() as stack:
            storage = stack.enter_context(self._node.open())
            for run_id in leases.handed_runs(storage.db, queue):
                run = runs.run_with_id(storage.db, run_id)
                if not (demand := demand_of(storage.db, run, 1)).leases:
                    continue
                check_archive(storage.archive)  # or pages would be fetched only to be dropped
                recover(storage)
                if demand.is_over:
                    _end(storage, run_id)
                elif (plan := self._plan_of(storage, run)) and (lease := self._lease(storage, run, plan)):
                    self._slices = [one for one in self._slices if one.is_alive()]
                    self._slices.append(
                        Slice(self._node, storage, run, plan, self._prepared[run.id, run.handed_at], lease)
                    )
                    self._slices[-1].start()
                    stack.pop_all()
                    return self._slices[-1]
        return None

    def _plan_of(self, storage: Storage, run: runs.SavedRun) -> Plan | None:
        """Made anew for each slice, since one that failed may have left its scope ahead of the store's."""
        try:
            urls = start_urls(storage.db, run.starts)
            policy = CrawlPolicy(build(CrawlSettings, read_values(CrawlSettings, run.settings)), urls)
            plan = Plan(crawls.CRAWL, crawls.crawl_with_id(storage.db, run.crawl_id).name, urls, policy)
            key = (run.id, run.handed_at)
            prepared = self._prepared.pop(key, None) or prepare(plan)
        except UsageError as error:
            give_up(storage, run, f"On {self._node.name}: {error}")
            return None
        self._prepared = dict([*self._prepared.items(), (key, prepared)][-_RUNS_KEPT:])
        return plan

    def _lease(self, storage: Storage, run: runs.SavedRun, plan: Plan) -> Lease | None:
        db = storage.db
        rule_ids = [saved.id for saved in rules_for_crawl(db, plan.name)]
        with db.transaction(runs.topic_of(run.id)):
            now = runs.run_with_id(db, run.id)
            if now.handed_at != run.handed_at or not (demand := demand_of(db, now, 1)).leases or demand.is_over:
                return None
            lease = Lease(db, run, self._node.name, rule_ids, plan.policy.settings.concurrency)
            lease.rebalance((), wants_more=True)
            return lease

    def _count_alive(self) -> int:
        return sum(one.is_alive() for one in self._slices)

    def _pass_on_news(self, started: Slice) -> None:
        if started.lease.has_scrape_news:
            started.lease.has_scrape_news = False
            self._node.wake(workers.SCRAPE)


def _end(storage: Storage, run_id: int) -> None:
    db = storage.db
    with db.transaction(runs.topic_of(run_id)):
        workers.allow_long_transaction(db)  # a large second run takes minutes to find what is gone
        if (demand := demand_of(db, run := runs.run_with_id(db, run_id), 1)).is_over:
            state.end(db, crawls.crawl_with_id(db, run.crawl_id), run, demand.limit)
