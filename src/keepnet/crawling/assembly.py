"""Puts the engine's parts together, the same way for a command, the library, a check and a worker."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any, NamedTuple

from keepnet.crawling.commit import Committer
from keepnet.crawling.download.downloader import Downloader
from keepnet.crawling.download.login import log_in
from keepnet.crawling.download.robots import Robots
from keepnet.crawling.download.subrequests import Subrequests
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.frontier.shard import Shard
from keepnet.crawling.reader import Reader
from keepnet.crawling.render.browser import Browsers
from keepnet.crawling.render.renderer import Renderer
from keepnet.crawling.run.plan import Plan, Prepared
from keepnet.crawling.run.progress import Control
from keepnet.crawling.visit import Visitor
from keepnet.fetch.client import Client
from keepnet.fetch.connections import connections_for
from keepnet.fetch.guard import guard_for
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.clocks import Clocks
from keepnet.store.rows.activity import Activity
from keepnet.store.rows.runs import SavedRun
from keepnet.store.storage import Storage


class Assignment(NamedTuple):
    """What an engine is to work on, and with what."""

    storage: Storage
    plan: Plan
    prepared: Prepared
    run: SavedRun
    discovery: Discovery
    shard: Shard
    control: Control
    writer: SegmentWriter
    spool: Path
    processes: int | None


class Parts(NamedTuple):
    frontier: Frontier
    visitor: Visitor
    recorder: Committer
    downloader: Downloader
    robots: Robots


@asynccontextmanager
async def assembled(assignment: Assignment, must_stop: Callable[[], bool]) -> AsyncIterator[Parts]:
    """Logged in, if the run has a login form."""
    storage, plan, (identity, browser), run, discovery, shard, control, writer, spool, processes = assignment
    policy, settings, db = plan.policy, plan.policy.settings, storage.db
    guard = guard_for(plan.urls, allow_private=settings.allow_private)
    async with AsyncExitStack() as stack:
        clocks = stack.enter_context(closing(Clocks(storage)))
        reader = stack.enter_context(closing(Reader(processes)))
        client = Client(identity, guard, spool, settings.timeout, connections_for(settings.concurrency))
        activity = Activity(db, run.id)
        downloader = Downloader(
            await stack.enter_async_context(client), clocks, policy, shard, control, activity, reader
        )
        frontier = Frontier(discovery.visits, policy, shard)
        recorder = Committer(db, run, writer, frontier, discovery, shard, control, activity)
        subrequests = Subrequests(storage, run.crawl_id, downloader, reader, recorder)
        robots = Robots(downloader, subrequests, policy, (db, run.id) if run.queue else None)
        renderer = None
        if browser is not None:
            renderer = Renderer(Browsers(browser, settings.user_agent), subrequests, robots, policy)
            stack.push_async_callback(renderer.close)
        if settings.login_url and not identity.has_session:
            await _unless_stopped(log_in(subrequests, identity, identity.settings, settings.login_url), must_stop)
        visitor = Visitor(db, run, policy, downloader, robots, reader, renderer)
        yield Parts(frontier, visitor, recorder, downloader, robots)


def run_loop(work: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        factory = asyncio.SelectorEventLoop  # libcurl needs to watch sockets
    else:
        from uvloop import new_event_loop as factory
    with asyncio.Runner(loop_factory=factory) as runner:
        runner.run(work)


async def _unless_stopped(work: Coroutine[Any, Any, None], must_stop: Callable[[], bool]) -> None:
    task = asyncio.create_task(work)
    while not (await asyncio.wait([task], timeout=0.1))[0]:
        if must_stop():
            task.cancel()
    if not task.cancelled():
        task.result()
