"""A run from beginning to end: new or resumed, through the engine, to its last row."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path

from keepnet import clock
from keepnet.crawling.browser import Browsers
from keepnet.crawling.control import Control, StoppedError
from keepnet.crawling.discovery import Discovery, Way
from keepnet.crawling.engine import Engine
from keepnet.crawling.errands import Errands
from keepnet.crawling.explanations import why_nothing_started
from keepnet.crawling.frontier import Frontier
from keepnet.crawling.login import log_in
from keepnet.crawling.metrics import serving_metrics
from keepnet.crawling.orders import MANNER_SETTINGS
from keepnet.crawling.plan import Plan
from keepnet.crawling.reader import Reader
from keepnet.crawling.recorder import Observer, Recorder
from keepnet.crawling.rendering import Renderer
from keepnet.crawling.requester import Requester
from keepnet.crawling.robots import Robots
from keepnet.crawling.schedules import NotDueError
from keepnet.crawling.visitor import Visitor
from keepnet.errors import StartError, UsageError, disk_error
from keepnet.fetch.client import Client
from keepnet.fetch.guard import guard_for
from keepnet.records import Skip, Use
from keepnet.store import crawls, runs
from keepnet.store.absences import mark_absences
from keepnet.store.activity import Activity, forget_old_activity, progress_of
from keepnet.store.clocks import Clocks
from keepnet.store.folder import Folder
from keepnet.store.segments import SegmentWriter, recover
from keepnet.store.visits import Via, Visits

_STOP_POLL = 0.25


class ActiveRun:
    """A run that this process holds. Call `crawl`, then `end`."""

    def __init__(self, folder: Folder, plan: Plan, control: Control, saved: crawls.SavedCrawl, spool: Path) -> None:
        self._folder, self._plan, self._control, self.saved_crawl, self._spool = folder, plan, control, saved, spool
        self.observers: list[Observer] = []
        self._limit: str | None = None
        self._polled_at = 0.0
        with folder.db.transaction():
            self._begin()

    def crawl(self) -> None:
        """If the control stops it, the run can go on later."""
        self._control.stage = "Crawling"
        with asyncio.Runner(loop_factory=_loop_factory()) as runner:
            runner.run(self._crawl())
        if self._control.stopped_by is not None:
            runs.note_interruption(self._folder.db, self.run.id, self._control.stopped_by)

    def end(self) -> None:
        """Raises if no start URL gave a page."""
        db, visits = self._folder.db, self.discovery.visits
        with db.transaction():
            if self._limit is not None:
                visits.leave_queued(self._limit)
            elif any(visits.where(f"reason = '{Skip.HOST_LIMIT}'")):
                self._limit = "max-pages-per-host"
            failure = why_nothing_started(db, visits) if self._plan.urls else None
            is_complete = self._limit is None and failure is None and not self._plan.is_partial
            now = clock.now()
            if is_complete and self.run.number > 1 and self._plan.kind == crawls.CRAWL:
                mark_absences(db, self.run.crawl_id, self.run.id, now)
            runs.end_run(
                db, self.run.id, self._limit or ("start-failed" if failure else None), is_complete=is_complete, at=now
            )
        if failure is not None:
            raise StartError(failure)

    def describe(self) -> runs.Run:
        return runs.describe_run(self._folder, self.saved_crawl, runs.runs_of(self._folder.db, self.run.crawl_id, 1)[0])

    def _begin(self) -> None:
        db, plan = self._folder.db, self._plan
        settings = crawls.as_saved(plan.run_settings)
        self.saved_crawl = crawls.save_crawl(db, plan.kind, plan.name, plan.urls, plan.saves)
        last = runs.last_run(db, self.saved_crawl.id)
        is_same_crawl = last is not None and set(last.urls) == set(plan.urls)
        if plan.retry_failed and not is_same_crawl:
            raise UsageError(f"{plan.name} has no run to mend yet. Run it without --retry-failed first.")
        self.is_resumed = bool(
            last and is_same_crawl and not plan.restart and (last.finished_at is None or plan.retry_failed)
        )
        if plan.due_at is not None and not (
            crawls.claim_due_time(db, self.saved_crawl.id, plan.due_at) or self.is_resumed
        ):
            raise NotDueError
        crawls.note_trouble(db, self.saved_crawl.id, None)
        if last and self.is_resumed:
            self.run = runs.reopen_run(db, last, settings)
        else:
            if last and last.finished_at is None:
                Visits(db, last.id).leave_queued("restart")
                runs.end_run(db, last.id, "restart", is_complete=False)
            self.run = runs.begin_run(db, self.saved_crawl.id, plan.urls, settings, clock.now())
            forget_old_activity(db, self.run.crawl_id, self.run.id, clock.now())
        runs.note_crawl_settings(db, self.run.id)
        for url in self.run.adopted:
            plan.policy.site.add(url)
        visits = Visits(db, self.run.id)
        self.discovery = Discovery(db, visits, plan.policy, self.run.adopted)
        if last and self.is_resumed:
            self._take_up(last, settings)
        self.discovery.offer(plan.urls, Way(Use.PAGE, 0, Via.START))
        self.discovery.offer(plan.mentions, Way(Use.MENTION, 1, Via.LINK))
        self.discovery.settle()

    def _take_up(self, last: runs.SavedRun, settings: dict[str, object]) -> None:
        visits = self.discovery.visits
        self._control.done = self._control.done_before = sum(visits.done_by_host(0).values())
        self._control.errors = progress_of(self._folder.db, self.run.id).errors
        if self._plan.retry_failed:
            self._limit = last.stopped_by if last.finished_at and last.stopped_by != "start-failed" else None
            for visit in visits.troubled():
                if visit.reason not in (Skip.LIMIT, Skip.HOST_LIMIT):
                    self.discovery.ask_again(visit)
        elif any(
            settings.get(key) != last.settings.get(key) for key in (settings | last.settings).keys() - MANNER_SETTINGS
        ):
            # The scope has changed, so all that is not yet visited is judged again from the stored links.
            visits.forget_unvisited()
            for visit in visits.done():
                self.discovery.replay(visit)
            # Sitemaps come from visiting a start URL; and links that were read another way won't do.
            policy = self._plan.policy
            for visit in chain(
                visits.starts() if policy.settings.sitemaps else (), visits.read_otherwise(policy.reading.signature)
            ):
                self.discovery.ask_again(visit)

    async def _crawl(self) -> None:
        folder, plan, control, policy = self._folder, self._plan, self._control, self._plan.policy
        settings = policy.settings
        self._deadline = time.monotonic() + (settings.max_time or float("inf"))
        guard = guard_for(plan.urls, allow_private=settings.allow_private)
        async with AsyncExitStack() as stack:
            writer = stack.enter_context(SegmentWriter(folder))
            clocks = stack.enter_context(closing(Clocks(folder.path)))
            reader = stack.enter_context(closing(Reader(settings.processes)))
            client = Client(plan.identity, guard, self._spool, settings.timeout, settings.concurrency)
            activity = Activity(folder.db, self.run.id)
            requester = Requester(await stack.enter_async_context(client), clocks, policy, control, activity)
            frontier = Frontier(self.discovery.visits, policy, control)
            frontier.load()
            self.discovery.on_queued = frontier.add
            recorder = Recorder(
                folder.db, self.run, writer, frontier, self.discovery, control, activity, self.observers
            )
            errands = Errands(folder, self.run.crawl_id, requester, reader, recorder)
            robots = Robots(requester, errands, policy.reading.agent, getattr(settings, "max_age", 0))
            renderer = None
            if plan.browser is not None:
                renderer = Renderer(Browsers(plan.browser, settings.user_agent), errands, robots, policy)
                stack.push_async_callback(renderer.close)
            visitor = Visitor(folder.db, self.run, policy, requester, robots, reader, renderer)
            engine = Engine(frontier, visitor, recorder, settings.host_concurrency, self._must_stop)
            if settings.login_url:
                await self._unless_stopped(
                    asyncio.create_task(log_in(errands, plan.identity, plan.revealed, settings.login_url))
                )
            is_drained = await engine.run()
            for encore in plan.encores:
                if is_drained:
                    robots.forget_trouble()
                    with folder.db.transaction():
                        encore(self.discovery)
                    is_drained = await engine.run()
            self._limit = "max-time" if not is_drained else "max-pages" if frontier.is_full else self._limit

    async def _unless_stopped(self, task: "asyncio.Task[None]") -> None:
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            if self._must_stop():
                task.cancel()
        if not task.cancelled():
            task.result()

    def _must_stop(self) -> bool:
        now = time.monotonic()
        if now - self._polled_at > _STOP_POLL:
            self._polled_at = now
            if runs.is_stop_requested(self._folder.db, self.run.id):
                self._control.stop("stop")
        return self._control.stopped_by is not None or now > self._deadline


@contextmanager
def holding_run(folder: Folder, plan: Plan, control: Control) -> Iterator[ActiveRun]:
    control.raise_if_stopped()
    with serving_metrics(plan.policy.settings.metrics_port, control):
        saved = crawls.find_crawl(folder.db, plan.name, plan.kind) or crawls.save_crawl(
            folder.db, plan.kind, plan.name, plan.urls, plan.saves
        )
        try:
            with folder.holding(saved.id, plan.name), folder.spool(saved.id) as spool:
                recover(folder)
                _raise_file_limit()
                yield ActiveRun(folder, plan, control, saved, spool)
        except (BrokenPipeError, StoppedError):
            raise
        except OSError as error:
            raise disk_error(error, folder.path) from error


def _loop_factory() -> Callable[[], asyncio.AbstractEventLoop]:
    if sys.platform == "win32":
        return asyncio.SelectorEventLoop  # libcurl needs to watch sockets
    import uvloop

    return uvloop.new_event_loop


def _raise_file_limit() -> None:
    """macOS allows a process 256 open files unless it asks for more, which a pool of connections soon passes."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else min(10_240, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
