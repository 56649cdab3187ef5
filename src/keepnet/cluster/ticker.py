"""Once a second, each worker shows that it is alive, ends dead workers' leases, starts what is due, and wakes itself.

All of that is safe to do twice, so no worker is special and none need be there.
"""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from keepnet import broker, clock
from keepnet.api import alerting, jobs
from keepnet.cluster.demand import demand_of
from keepnet.cluster.node import Node, log
from keepnet.crawling.run.progress import Control
from keepnet.crawling.run.schedule import waiting_crawls
from keepnet.errors import FormatError, KeepnetError, StoreError
from keepnet.store.cluster import backlog, leases, workers
from keepnet.store.rows.crawls import CRAWL
from keepnet.store.rows.runs import half_begun_schedules, run_with_id
from keepnet.store.storage import Storage

_TICK = 1.0
_TRY_AGAIN_AFTER, _BETWEEN_ALERTS = 60_000, 3_000


class Ticker:
    def __init__(self, node: Node, count_busy: Callable[[], int]) -> None:
        self._node, self._count_busy = node, count_busy
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        # By crawl and due time, so that one that can't start is not spun.
        self._tried_at: dict[tuple[int, int], int] = {}
        self._alerts_at = 0

    def start(self, queues: list[str], processes: int) -> None:
        self._queues, self._processes = queues, processes
        if self._thread is None:
            self._thread = threading.Thread(target=self._keep_ticking, name="keepnet-ticker", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join(5)
        with suppress(KeepnetError), self._node.open() as storage:
            workers.forget_worker(storage.db, self._node.name)

    def _keep_ticking(self) -> None:
        while not self._stopping.is_set():
            try:
                with self._node.open() as storage:
                    while not self._stopping.is_set():
                        self._tick(storage)
                        self._stopping.wait(_TICK)
            except FormatError:
                log.warning("The store's format has changed, so this worker leaves.")
                os.kill(os.getpid(), signal.SIGTERM)
                return
            except Exception as error:  # a worker whose ticker had died would sit idle for ever
                self._node.complain(error if isinstance(error, StoreError) else repr(error))
                self._stopping.wait(_TICK)

    def _tick(self, storage: Storage) -> None:
        db, node = storage.db, self._node
        storage.check_format()
        if node.is_leaving:
            return workers.forget_worker(db, node.name)
        workers.note_worker(db, node.name, self._queues, self._processes)
        for name in leases.end_expired_leases(db):
            log.warning("The worker %s has gone silent, and its hosts are taken over.", name)
        self._start_due(storage)
        idle = self._processes - self._count_busy()
        if idle > 0 and self._queues and clock.now() > self._alerts_at and alerting.has_work(storage):
            self._alerts_at = clock.now() + _BETWEEN_ALERTS
            node.wake(self._queues[0], broker.ALERTS)
        for queue in self._queues if idle > 0 else ():
            if queue == workers.SCRAPE:
                wanted = backlog.count_free_batches(db, idle)
            else:
                wanted = sum(
                    demand_of(db, run_with_id(db, one), idle).leases for one in leases.unserved_runs(db, queue)
                )
            for _ in range(min(idle, wanted)):
                node.wake(queue)
        return None

    def _start_due(self, storage: Storage) -> None:
        now = clock.now()
        self._tried_at = {key: at for key, at in self._tried_at.items() if at > now - _TRY_AGAIN_AFTER}
        for crawl, due in waiting_crawls(storage, now, half_begun_schedules(storage.db)):
            if (crawl.id, due) in self._tried_at:
                continue
            self._tried_at[crawl.id, due] = now
            if crawl.kind == CRAWL:
                jobs.run_crawl(storage.place, crawl.id, jobs.Action.DUE, Control())
            else:  # a check judges all its links together, so one process runs it whole
                self._node.wake(workers.FETCH, broker.CHECK, crawl.id)
