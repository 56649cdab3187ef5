"""A slice: the ordinary engine, run for a while on leased hosts.

When its time is up it begins no more visits. Those that are under way may take minutes on a slow host, so they go on
as its tail, on this thread, while the process takes its next turn.
"""

import faulthandler
import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from keepnet.clock import keep_trying
from keepnet.cluster.demand import seconds_left
from keepnet.cluster.lease import Lease, LeaseLostError
from keepnet.cluster.node import Node, log, news
from keepnet.cluster.poison_pages import PoisonPages
from keepnet.crawling.assembly import Assignment, Parts, assembled, run_loop
from keepnet.crawling.engine import Engine
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.run.plan import Plan, Prepared
from keepnet.crawling.run.progress import Control
from keepnet.errors import KeepnetError, StoreError, UnreachableError, disk_error
from keepnet.model import StopReason
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.cluster import leases
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.visits import Visits
from keepnet.store.storage import Storage
from keepnet.wording import plural

SLICE = 30.0
_SHORTEST = 2.0
_MOST_SLICES = 4  # in a row. A due check waits in the broker, where we can't see it
_GRACE = 2.0  # for the visits that are under way, before they count as a tail
_REBALANCE = 0.5
_HEARTBEAT = 2.0
_HUNG = 300


class Slice(threading.Thread):
    def __init__(
        self, node: Node, storage: Storage, run: runs.SavedRun, plan: Plan, prepared: Prepared, lease: Lease
    ) -> None:
        """It closes the storage when it ends."""
        super().__init__(name="keepnet-slice", daemon=True)
        self._node, self._storage, self._run, self._plan, self.lease = node, storage, run, plan, lease
        self._control, self._prepared = Control(), prepared
        self._began = self._rebalanced_at = time.monotonic()
        self._deadline = self._began + seconds_left(storage.db, run)
        self._wound_down_at: float | None = None
        self._parts: Parts | None = None
        self.is_tail = False
        self.failure: StoreError | None = None

    def run(self) -> None:
        storage, run, plan, lease = self._storage, self._run, self._plan, self.lease
        discovery = Discovery(storage.db, Visits(storage.db, run.id), plan.policy)
        with closing(storage), self._heartbeat():
            writer, trouble = SegmentWriter(storage, storage.archive), None
            try:
                with storage.spool(run.crawl_id) as spool:
                    processes = plan.policy.settings.processes or 1  # a worker has a process for each core already
                    work = Assignment(
                        storage, plan, self._prepared, run, discovery, lease, self._control, writer, spool, processes
                    )
                    run_loop(self._crawl(work))
            except (StoreError, OSError) as error:  # it may pass, and another worker may not have it
                self.failure = disk_error(error, "the spool") if isinstance(error, OSError) else error
                self._node.complain(self.failure)
            except KeepnetError as error:
                trouble = str(error)
            except Exception as error:
                log.exception("A fault in Keepnet stopped the run: %r", error)
                trouble = f"A fault in Keepnet: {error!r}"
            keep_trying(lambda: self._hand_back(writer, trouble) or self._node.is_leaving, leases.TERM / 1000)
        if self.failure is None:
            seconds = time.monotonic() - self._began
            news.info(
                "Run %d of %s: %s in %.0f s", run.number, self._plan.name, plural(self._control.done, "URL"), seconds
            )

    def stop(self) -> None:
        self._control.stop(StopReason.LEAVING)

    async def _crawl(self, assignment: Assignment) -> None:
        async with assembled(assignment, self._must_stop) as parts:
            self._parts, self.lease.count_uncommitted = parts, lambda: parts.recorder.uncommitted
            self._suspects = PoisonPages(assignment.storage.db, assignment.run.id, self.lease, parts.visitor.visit)
            settings = assignment.plan.policy.settings
            self._engine = Engine(parts.frontier, self._suspects.visit, parts.recorder, settings, self._must_stop)
            self._suspects.refresh()
            parts.frontier.look_up(self.lease.hosts)
            while await self._engine.run() and not parts.frontier.is_full and self._rebalance(parts):
                pass

    def _must_stop(self) -> bool:
        self.lease.confirm()
        now = time.monotonic()
        if self._node.is_leaving or now > self._deadline:
            self.stop()
        if now > self._rebalanced_at + _REBALANCE and self._control.stopped_by is None:
            if runs.is_stop_requested(self._storage.db, self._run.id):
                self._control.stop(StopReason.STOP)
            elif self._parts is not None:
                self._rebalance(self._parts)
        return self._control.stopped_by is not None

    def _rebalance(self, parts: Parts) -> bool:
        """Whether there is new work."""
        now = time.monotonic()
        if self._wound_down_at is None and self._is_time_up(now - self._began):
            self._wound_down_at = now
            self._engine.wind_down(parts.downloader.senders)
        if self._wound_down_at is not None and now > self._wound_down_at + _GRACE:
            parts.recorder.hurry()
            self.is_tail = True
        hosts = self.lease.rebalance(parts.frontier, wants_more=self._wound_down_at is None)
        if hosts:
            self._suspects.refresh()
            parts.frontier.look_up(hosts)
        self._rebalanced_at = time.monotonic()
        return bool(hosts)

    def _is_time_up(self, seconds: float) -> bool:
        """Ending costs a pause and every connection, so it goes on while nothing else is waiting."""
        if self.lease.is_greedy:
            return seconds > _SHORTEST
        return seconds > SLICE and (seconds > _MOST_SLICES * SLICE or self.lease.keeps_others_waiting())

    def _hand_back(self, writer: SegmentWriter, trouble: str | None) -> bool:
        db = self._storage.db
        try:
            db.reconnect()
            with suppress(StoreError):
                writer.close()
            if trouble is not None:
                give_up(self._storage, self._run, trouble)
            elif not isinstance(self.failure, LeaseLostError) and not runs.is_stop_requested(db, self._run.id):
                crawls.note_trouble(
                    db, self._run.crawl_id, f"On {self._node.name}: {self.failure}" if self.failure else None
                )
            leases.end_lease(db, self._run.id, self.lease.id, has_died=False)
        except UnreachableError:
            time.sleep(0.5)
            return False
        return True

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        """On a thread and a connection of its own, since the engine's may wait for a lock."""
        ended = threading.Event()

        def beat() -> None:
            with open(os.devnull, "w") as nowhere:  # noqa: PTH123
                while not ended.is_set():
                    with suppress(StoreError), self._node.open() as storage:
                        while not ended.is_set():
                            # Needs no GIL, so it ends a process that is stuck in a parser. Celery starts another.
                            faulthandler.dump_traceback_later(_HUNG, file=nowhere, exit=True)
                            asked_at = (time.monotonic(), time.time())
                            if leases.renew(storage.db, self.lease.id):
                                self.lease.note_renewal(*asked_at)
                            ended.wait(_HEARTBEAT)
                    ended.wait(0.5)
                faulthandler.cancel_dump_traceback_later()

        threading.Thread(target=beat, name="keepnet-heartbeat", daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def give_up(storage: Storage, run: runs.SavedRun, trouble: str) -> None:
    """For what no other try would mend. The run can be resumed once a person has."""
    log.warning("%s", trouble)
    with storage.db.transaction(runs.topic_of(run.id)):
        runs.request_stop(storage.db, run.crawl_id)
        runs.note_interruption(storage.db, run.id, StopReason.TROUBLE)
        crawls.note_trouble(storage.db, run.crawl_id, trouble)
