"""A slice: the ordinary engine, run for a while on leased hosts of one run.

When its time is up it begins no more visits. Those that are under way may take minutes on a slow host, so they go on
as its tail, beside the run's next slice.
"""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Protocol

from keepnet.cluster.demand import seconds_left
from keepnet.cluster.lease import Lease, LeaseLostError
from keepnet.cluster.node import Node, log, news
from keepnet.cluster.poison_pages import Isolation, PoisonPages
from keepnet.crawling.assembly import EngineSetup, Session, assembled
from keepnet.crawling.engine import Engine
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.run.progress import Control
from keepnet.errors import KeepnetError, StoreError, UnreachableError, UsageError, disk_error
from keepnet.model import StopReason
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.cluster import leases
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.visits import Visits
from keepnet.store.storage import Storage
from keepnet.wording import plural

SLICE = 30.0
_SHORTEST = 2.0
_MOST_SLICES = 4  # in a row, while nothing waits
_GRACE = 2.0  # for the visits that are under way, before they count as a tail


class Process(Protocol):
    """What a slice shares with the others in its process."""

    isolation: Isolation

    def is_full(self, queue: str | None) -> bool: ...

    @property
    def rebalance_period(self) -> float: ...


class Slice:
    def __init__(
        self, node: Node, process: Process, storage: Storage, run: runs.SavedRun, plan: Plan, lease: Lease
    ) -> None:
        self._node, self._process, self.storage, self.run, self._plan, self.lease = (
            node,
            process,
            storage,
            run,
            plan,
            lease,
        )
        self._control = Control()
        self._began = self._rebalanced_at = time.monotonic()
        self._deadline = self._began + seconds_left(storage.db, run)
        self._stopped_claiming_at: float | None = None
        self._engine: Engine | None = None
        self.is_tail = False
        self.failure: StoreError | None = None

    async def work(self, session: Awaitable[Session]) -> None:
        """Crawls, and hands the hosts back whatever happens."""
        writer, trouble = SegmentWriter(self.storage, self.storage.archive), None
        try:
            await self._crawl(await session, writer)
        except (StoreError, OSError) as error:  # it may pass, and another worker may not have it
            self.failure = disk_error(error, "the spool") if isinstance(error, OSError) else error
            self._node.complain(self.failure)
        except KeepnetError as error:
            trouble = f"On {self._node.name}: {error}" if isinstance(error, UsageError) else str(error)
        except Exception as error:
            log.exception("A fault in Keepnet stopped the run: %r", error)
            trouble = f"A fault in Keepnet: {error!r}"
        with suppress(StoreError):
            writer.close()
        await self._hand_back(trouble)
        if self.failure is None:
            done, seconds = plural(self._control.done, "URL"), time.monotonic() - self._began
            news.info("Run %d of %s: %s in %.0f s", self.run.number, self._plan.name, done, seconds)

    def stop(self) -> None:
        self._control.stop(StopReason.LEAVING)

    async def _crawl(self, session: Session, writer: SegmentWriter) -> None:
        storage, run, plan, lease = self.storage, self.run, self._plan, self.lease
        discovery = Discovery(storage.db, Visits(storage.db, run.id), plan.policy)
        discovery.load_adopted()
        processes = plan.policy.settings.processes or 1  # a worker has a process for each core already
        with storage.spool(run.crawl_id) as spool:
            parts = (storage, plan, session, run, discovery, lease, self._control, writer, spool, processes)
            async with assembled(EngineSetup(*parts, may_have_children=False), self._must_stop) as (engine, fetcher):
                self._engine, lease.count_uncommitted = engine, lambda: engine.committer.uncommitted
                self._poison = PoisonPages(storage.db, run.id, lease, fetcher.visit, self._process.isolation)
                fetcher.visit, fetcher.downloader.before_request = self._poison.visit, self._poison.before_request
                self._poison.refresh()
                engine.frontier.look_up(lease.hosts)
                while await engine.run(self._must_stop) and not engine.frontier.is_full and self._rebalance(engine):
                    pass

    def _must_stop(self) -> bool:
        self.lease.confirm()
        now = time.monotonic()
        if self._node.is_leaving or now > self._deadline:
            self.stop()
        if now > self._rebalanced_at + self._process.rebalance_period and self._control.stopped_by is None:
            if runs.is_stop_requested(self.storage.db, self.run.id):
                self._control.stop(StopReason.STOP)
            elif self._engine is not None:
                self._rebalance(self._engine)
        return self._control.stopped_by is not None

    def _rebalance(self, engine: Engine) -> bool:
        """Trades idle hosts for ones with work, and says whether there is new work."""
        now = time.monotonic()
        if self._stopped_claiming_at is None and self._is_time_up(now - self._began):
            self._stopped_claiming_at = now
            engine.stop_claiming()
        if self._stopped_claiming_at is not None and now > self._stopped_claiming_at + _GRACE:
            engine.fetchers.sync()  # or hosts that are done would wait for the slow one's commit
            self.is_tail = True
        if hosts := self.lease.rebalance(engine.frontier, wants_more=self._stopped_claiming_at is None):
            self._poison.refresh()
            engine.frontier.look_up(hosts)
        self._rebalanced_at = time.monotonic()
        return bool(hosts)

    def _is_time_up(self, seconds: float) -> bool:
        """Says whether to stop claiming. That costs a pause and every connection, so it waits until others need it."""
        if self.lease.is_greedy:
            return seconds > _SHORTEST
        return seconds > SLICE and (
            seconds > _MOST_SLICES * SLICE
            or self._process.is_full(self.run.queue)
            or leases.has_work(self.storage.db, self.run.id)
        )

    async def _hand_back(self, trouble: str | None) -> None:
        """Ends the lease, on a new connection if the shared one is lost. In a long outage it runs out by itself."""
        with suppress(UnreachableError):
            return self._end_lease(self.storage, trouble)
        deadline = time.monotonic() + leases.TERM / 1000
        while time.monotonic() < deadline:
            with suppress(UnreachableError), await asyncio.to_thread(self._node.open) as storage:
                return self._end_lease(storage, trouble)
            if self._node.is_leaving:
                break
            await asyncio.sleep(0.5)
        return None

    def _end_lease(self, storage: Storage, trouble: str | None) -> None:
        db = storage.db
        if trouble is not None:
            give_up(storage, self.run, trouble)
        elif not isinstance(self.failure, LeaseLostError) and not runs.is_stop_requested(db, self.run.id):
            crawls.note_trouble(
                db, self.run.crawl_id, f"On {self._node.name}: {self.failure}" if self.failure else None
            )
        leases.end_lease(db, self.run.id, self.lease.id, has_died=False)


def give_up(storage: Storage, run: runs.SavedRun, trouble: str) -> None:
    """Stops a run for what no other try would mend. It can be resumed once a person has."""
    log.warning("%s", trouble)
    with storage.db.transaction(runs.topic_of(run.id)):
        runs.request_stop(storage.db, run.crawl_id)
        runs.note_interruption(storage.db, run.id, StopReason.TROUBLE)
        crawls.note_trouble(storage.db, run.crawl_id, trouble)
