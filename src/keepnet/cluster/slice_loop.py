"""Runs all of a worker process's slices on one event loop and one database connection.

No transaction awaits anything, so the slices can share that connection.
"""

import asyncio
import faulthandler
import os
import threading
import time
from concurrent.futures import Future

from keepnet.api import threads
from keepnet.cluster.demand import demand_of
from keepnet.cluster.heartbeat import keep_renewing
from keepnet.cluster.lease import Lease, LeaseLostError
from keepnet.cluster.node import Node
from keepnet.cluster.poison_pages import Isolation
from keepnet.cluster.slices import Slice
from keepnet.crawling.assembly import Session, open_session
from keepnet.crawling.processes.setup import run_loop
from keepnet.crawling.run.plan import Plan, prepare
from keepnet.errors import UnreachableError
from keepnet.fetch.connections import spare_files
from keepnet.store.cluster.workers import RENDER
from keepnet.store.rows import runs
from keepnet.store.rows.rules import rules_for_crawl
from keepnet.store.storage import Storage

MOST_RUNS = 64
_MOST_RENDERING = 2  # each has its own browser
_LEAST_FILES = 64  # that one more run needs
_HUNG = 300
_SESSIONS_KEPT = 4 * MOST_RUNS
_REBALANCE = 0.5
_REBALANCE_COST = 0.04  # ten times what one slice's takes, so that all together take a tenth of the time
_LONGEST_REST = 300.0


class SliceLoop:
    """Its methods are for other threads, apart from the private ones."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.slices: list[Slice] = []  # replaced and never changed, so that any thread can read it
        self.isolation = Isolation()
        self.has_news = threading.Event()  # a slice has ended
        self.rests_until = 0.0
        self._rest = 0.0
        self._storage: Storage | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._sessions: dict[tuple[int, int | None], Session] = {}
        self._has_leases = threading.Event()
        self._loop: Future[asyncio.AbstractEventLoop] = Future()
        threading.Thread(target=lambda: run_loop(self._keep_alive()), name="keepnet-slices", daemon=True).start()
        renewal = (node, lambda: [one.lease for one in self.slices], self._has_leases)
        threading.Thread(target=keep_renewing, args=renewal, name="keepnet-heartbeat", daemon=True).start()

    @property
    def active_runs(self) -> set[int]:
        return {one.run.id for one in self.slices if not one.is_tail}

    def is_full(self, queue: str | None) -> bool:
        """Says whether it has all the runs of a queue, or all the open files, that one process can take."""
        most, own = (
            _MOST_RENDERING if queue == RENDER else MOST_RUNS,
            [one for one in self.slices if one.run.queue == queue],
        )
        return (
            sum(not one.is_tail for one in own) >= most
            or len(own) >= 2 * most
            or (bool(self.slices) and self.files_left() < _LEAST_FILES)
        )

    def files_left(self) -> int:
        return spare_files() - sum(one.lease.files for one in self.slices)

    @property
    def rebalance_period(self) -> float:
        return max(_REBALANCE, _REBALANCE_COST * len(self.slices))

    def start(self, run: runs.SavedRun, plan: Plan) -> None:
        """Leases some of a run's hosts, if it still has any, and starts a slice on them."""
        asyncio.run_coroutine_threadsafe(self._start(run, plan), self._loop.result()).result()

    def finish(self) -> None:
        """Has each slice save its work and hand its hosts back."""
        while self.slices:
            for one in self.slices:
                one.stop()
            time.sleep(0.02)

    async def _keep_alive(self) -> None:
        self._loop.set_result(asyncio.get_running_loop())
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            while True:
                # Needs no GIL, so it ends a process whose loop is stuck even in a parser. Celery starts another.
                faulthandler.dump_traceback_later(_HUNG, file=nowhere, exit=True)
                await asyncio.sleep(_HUNG / 10)

    async def _start(self, run: runs.SavedRun, plan: Plan) -> None:
        storage = self._connect()
        db = storage.db
        try:
            rule_ids = [saved.id for saved in rules_for_crawl(db, plan.name)]
            with db.transaction(runs.topic_of(run.id)):
                now = runs.run_with_id(db, run.id)
                if now.handed_at != run.handed_at or not (demand := demand_of(db, now, 1)).leases or demand.is_over:
                    return
                lease = Lease(db, run, self._node.name, rule_ids, plan.policy.settings, self.files_left)
                lease.rebalance((), wants_more=True)
            self.slices = [*self.slices, started := Slice(self._node, self, storage, run, plan, lease)]
            self._has_leases.set()
            self._tasks.add(task := asyncio.create_task(self._work(started, plan)))
            task.add_done_callback(self._tasks.discard)
        finally:
            self._close_if_unused(storage)

    async def _work(self, started: Slice, plan: Plan) -> None:
        try:
            await started.work(self._session_for(started.run, plan))
        except Exception as error:  # it could not hand its hosts back, and its lease will run out
            self._node.complain(error)
        finally:
            # A full disk would otherwise have the same pages fetched again and again.
            is_lasting = started.failure is not None and not isinstance(
                started.failure, UnreachableError | LeaseLostError
            )
            if time.monotonic() > self.rests_until:
                self._rest = min(2 * self._rest + 2, _LONGEST_REST) * is_lasting
                self.rests_until = time.monotonic() + max(self._rest, started.failure is not None)
            self.slices = [one for one in self.slices if one is not started]
            self._close_if_unused(started.storage)
            if not self.slices:
                self._has_leases.clear()
            self.has_news.set()

    async def _session_for(self, run: runs.SavedRun, plan: Plan) -> Session:
        """Gives the run's session, which is kept from slice to slice since its cookies stay out of the store."""
        if (session := self._sessions.pop(key := (run.id, run.handed_at), None)) is None:
            session = await asyncio.wrap_future(threads.start(lambda: open_session(plan, prepare(plan))))
        self._sessions = dict([*self._sessions.items(), (key, session)][-_SESSIONS_KEPT:])
        return session

    def _connect(self) -> Storage:
        """Gives the shared connection. A lost one is not mended, since its slices' locks went with it."""
        if self._storage is not None:
            try:
                self._storage.check_format()
            except UnreachableError:
                self._storage = None
        self._storage = self._storage or self._node.open()
        return self._storage

    def _close_if_unused(self, storage: Storage) -> None:
        if not any(one.storage is storage for one in self.slices):
            storage.close()
            if storage is self._storage:
                self._storage = None
