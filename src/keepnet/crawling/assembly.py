"""Puts the engine's parts together, the same way for a command, the library, a check and a worker."""

import asyncio
import copy
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from keepnet.crawling.commit import Committer
from keepnet.crawling.download.login import log_in
from keepnet.crawling.engine import Engine
from keepnet.crawling.fetcher import Fetcher
from keepnet.crawling.frontier.claims import Claims
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.frontier.scheduler import Scheduler
from keepnet.crawling.frontier.shard import Shard
from keepnet.crawling.messages import Sync
from keepnet.crawling.parser import CoordinatorParser
from keepnet.crawling.processes.fetchers import LOCAL, Fetchers
from keepnet.crawling.processes.setup import FetcherSetup, running_fetcher
from keepnet.crawling.run.meter import Meter
from keepnet.crawling.run.plan import Plan, Prepared
from keepnet.crawling.run.progress import Control
from keepnet.crawling.scope.policy import Policy
from keepnet.fetch.connections import connections_for
from keepnet.fetch.cookies import CookieJar, as_libcurl_writes
from keepnet.fetch.guard import Guard, guard_for
from keepnet.procpool.pool import cores
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.rows.runs import SavedRun
from keepnet.store.storage import Storage

_MOST_CHILDREN = 8  # by default. One coordinator can't keep more busy
_MOST_HELPERS = 3
_LEAST_SLOTS = 4  # that make a child worth having


@dataclass
class Session:
    """What a process keeps of a run in memory alone. A worker carries it from slice to slice."""

    prepared: Prepared
    guard: Guard
    cookies: CookieJar
    is_logged_in: bool = False


class EngineSetup(NamedTuple):
    """What an engine is to work on, and with what."""

    storage: Storage
    plan: Plan
    session: Session
    run: SavedRun
    discovery: Discovery
    shard: Shard
    control: Control
    writer: SegmentWriter  # for the fetcher in this process
    spool: Path
    processes: int | None
    may_have_children: bool = True
    views: tuple[str, ...] = ()


def open_session(plan: Plan, prepared: Prepared) -> Session:
    """Begins a session. It may wait for the start hosts' names to be looked up."""
    settings = plan.policy.settings
    guard = guard_for(plan.urls, allow_private=settings.allow_private, public_only=settings.public_only)
    return Session(prepared, guard, CookieJar(as_libcurl_writes(prepared.identity.cookies)))


@asynccontextmanager
async def assembled(setup: EngineSetup, must_stop: Callable[[], bool]) -> AsyncIterator[tuple[Engine, Fetcher]]:
    """Yields an engine and the fetcher in its process, logged in if the run has a login form."""
    storage, policy, session, run, discovery = (
        setup.storage,
        setup.plan.policy,
        setup.session,
        setup.run,
        setup.discovery,
    )
    (identity, browser, hooks), connections = session.prepared, connections_for(policy.settings.concurrency)
    children, helpers = _count_processes(setup, connections.in_flight)
    parsing, cookies = replace(policy.reading, views=setup.views), session.cookies.lines
    local = FetcherSetup(
        storage.place,
        run.crawl_id,
        run.id,
        policy,
        parsing,
        identity,
        session.guard,
        setup.spool,
        browser,
        hooks,
        not children,
        cookies,
    )
    for_children = local._replace(policy=_without_hosts(policy))
    fetchers = Fetchers(storage, run.id, for_children, session.cookies, connections.in_flight, children)
    async with AsyncExitStack() as stack:
        fetcher, subrequests = await stack.enter_async_context(
            running_fetcher(local, storage, setup.writer, CoordinatorParser(helpers), partial(fetchers.deliver, LOCAL))
        )
        stack.push_async_callback(fetchers.close)
        fetchers.add_local(fetcher.receive)
        if policy.settings.login_url and not session.is_logged_in:
            session.is_logged_in = await _unless_stopped(
                log_in(subrequests, identity, policy.settings.login_url), must_stop
            )
            fetchers.send(LOCAL, Sync())
            await fetchers.receive(0)  # its cookies, which children must have from their first request
        frontier = Frontier(discovery.visits, policy, setup.shard)
        scheduler, claims = Scheduler(frontier, policy, connections.kept), Claims(storage.db, run, policy, discovery)
        committer = Committer(storage.db, run, discovery, setup.shard, follows_ahead=setup.writer.commits_whole)
        meter = Meter(storage.db, run, setup.control)
        yield Engine(frontier, scheduler, claims, fetchers, committer, meter), fetcher


def _count_processes(setup: EngineSetup, slots: int) -> tuple[int, int]:
    """Gives the most child fetchers, and the most helpers for the fetcher in this process."""
    if setup.processes == 1:
        return 0, 0
    # A browser's requests go to any host, and a hook may keep state, so a run with either keeps to one fetcher.
    if (
        setup.may_have_children
        and setup.session.prepared.browser is None
        and not setup.session.prepared.hooks
        and sys.platform != "win32"
        and slots > _LEAST_SLOTS
    ):
        return min(setup.processes or min(cores(), _MOST_CHILDREN), slots // _LEAST_SLOTS), 1
    return 0, setup.processes - 1 if setup.processes else min(max(cores() - 1, 1), _MOST_HELPERS)


def _without_hosts(policy: Policy) -> Policy:
    """Copies a policy for a child, which judges no link and so need not hold what may be a million hosts."""
    light = copy.copy(policy)
    light.site = policy.site.without_hosts()
    return light


async def _unless_stopped(work: Coroutine[Any, Any, None], must_stop: Callable[[], bool]) -> bool:
    """Says whether the work came to its end."""
    task = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            if must_stop():
                task.cancel()
    finally:
        task.cancel()
    if not task.cancelled():
        task.result()
    return not task.cancelled()
