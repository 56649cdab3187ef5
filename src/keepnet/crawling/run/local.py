"""A run that one process holds from beginning to end."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from keepnet.crawling.assembly import EngineSetup, assembled, open_session
from keepnet.crawling.commit import Observer
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.shard import WholeRun
from keepnet.crawling.processes.setup import run_loop
from keepnet.crawling.run import ending, state
from keepnet.crawling.run.ending import Conclusion
from keepnet.crawling.run.metrics import serving_metrics
from keepnet.crawling.run.plan import Plan, Prepared
from keepnet.crawling.run.progress import Control, StoppedError
from keepnet.crawling.run.quarantine import ItemCounter
from keepnet.errors import StartError, disk_error
from keepnet.model import StopReason
from keepnet.store.archive.segments import check_archive, recover
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.reading.summaries import Run, describe_run
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.tallies import tally_of
from keepnet.store.storage import Storage

_STOP_POLL = 0.25

# Called when the frontier is empty, and may queue more.
ExtraPass = Callable[[Discovery], None]


class ActiveRun:
    """A run that this process holds. Call `crawl`, `conclude` and `end`."""

    def __init__(self, storage: Storage, plan: Plan, control: Control, crawl_id: int, spool: Path) -> None:
        self._storage, self._plan, self._control, self._spool = storage, plan, control, spool
        self.observers: list[Observer] = []
        self._limit: StopReason | None = None
        self._polled_at = self._deadline = 0.0
        started = state.begin(storage.db, plan, crawl_id, control)
        self.saved_crawl, self.run, self.discovery, self.is_resumed = started
        control.done, control.queued, control.errors = tally_of(storage.db, self.run.id).progress
        control.done_before = control.done

    def crawl(self, prepared: Prepared, extra_passes: Sequence[ExtraPass] = (), views: tuple[str, ...] = ()) -> None:
        """Crawls until the run is over or stopped. `views` are the fields of --with that observers are to be given."""
        storage, plan, control, settings = self._storage, self._plan, self._control, self._plan.policy.settings
        control.stage = "Crawling"
        self._deadline = time.monotonic() + (settings.max_time or float("inf"))
        shard, session = WholeRun(self.discovery.visits, plan.policy), open_session(plan, prepared)
        with SegmentWriter(storage, storage.archive) as writer:
            parts = (storage, plan, session, self.run, self.discovery, shard, control, writer, self._spool)
            run_loop(self._crawl(EngineSetup(*parts, settings.processes, views=views), extra_passes))
        if control.stopped_by is not None:
            runs.note_interruption(storage.db, self.run.id, control.stopped_by)

    def conclude(self, count_items: ItemCounter = lambda run, most: 0) -> Conclusion:
        return ending.conclude(self._storage.db, self.run, self._limit, count_items)

    def end(self, conclusion: Conclusion) -> None:
        """Ends the run, and raises if no start URL gave a page."""
        ending.end(self._storage.db, self.run, conclusion)
        if conclusion.failure is not None:
            raise StartError(conclusion.failure)

    def describe(self) -> Run:
        return describe_run(self._storage, self.saved_crawl, runs.run_with_id(self._storage.db, self.run.id))

    async def _crawl(self, setup: EngineSetup, extra_passes: Sequence[ExtraPass]) -> None:
        async with assembled(setup, self._must_stop) as (engine, _):
            engine.observers = self.observers
            engine.frontier.look_up(self.discovery.visits.queued_hosts())
            is_drained = await engine.run(self._must_stop)
            for extra_pass in extra_passes:
                if is_drained:
                    engine.fetchers.forget_unavailable_robots()
                    with self._storage.db.transaction(runs.topic_of(self.run.id)):
                        extra_pass(self.discovery)
                        queued = self.discovery.settle()
                    self._control.queued += len(queued)
                    engine.frontier.add(queued)
                    is_drained = await engine.run(self._must_stop)
            if not is_drained or engine.frontier.is_full:
                self._limit = StopReason.MAX_PAGES if is_drained else StopReason.MAX_TIME

    def _must_stop(self) -> bool:
        now = time.monotonic()
        if now - self._polled_at > _STOP_POLL:
            self._polled_at = now
            if runs.is_stop_requested(self._storage.db, self.run.id):
                self._control.stop(StopReason.STOP)
        return self._control.stopped_by is not None or now > self._deadline


def crawl_for(storage: Storage, plan: Plan) -> crawls.SavedCrawl:
    """Finds a plan's crawl. A new one is saved, so that it has an ID to be locked by."""
    found = crawls.find_crawl(storage.db, plan.name, plan.kind)
    return found or crawls.save_crawl(storage.db, plan.kind, plan.name, plan.starts, plan.crawl_settings)


@contextmanager
def holding_run(storage: Storage, plan: Plan, control: Control) -> Iterator[ActiveRun]:
    control.raise_if_stopped()
    with serving_metrics(plan.policy.settings.metrics_port, control):
        check_archive(storage.archive)
        saved = crawl_for(storage, plan)
        try:
            with storage.holding(saved.id, plan.name), storage.spool(saved.id) as spool:
                recover(storage)
                yield ActiveRun(storage, plan, control, saved.id, spool)
        except (BrokenPipeError, StoppedError):
            raise
        except OSError as error:
            raise disk_error(error, storage.db.name) from error
