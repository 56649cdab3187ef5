"""Puts a fetcher's parts together, the same way in the coordinator's process and in a child."""

import asyncio
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any, NamedTuple

from keepnet.crawling.download.downloader import Downloader
from keepnet.crawling.download.pauses import PauseSignal
from keepnet.crawling.download.robots import Robots
from keepnet.crawling.download.subrequests import Subrequests
from keepnet.crawling.fetcher import Fetcher
from keepnet.crawling.following.follower import Follower
from keepnet.crawling.following.hooks import Hook
from keepnet.crawling.following.posts import Posts
from keepnet.crawling.messages import Report, Send
from keepnet.crawling.outbox import Outbox
from keepnet.crawling.parser import Parser
from keepnet.crawling.scope.policy import Policy
from keepnet.crawling.visit import Visitor
from keepnet.fetch.client import Client
from keepnet.fetch.connections import connections_for
from keepnet.fetch.cookies import CookieJar
from keepnet.fetch.guard import Guard
from keepnet.fetch.identity import Identity
from keepnet.page.reading import ParseOptions
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.clocks import Clocks
from keepnet.store.storage import Storage


class FetcherSetup(NamedTuple):
    """All that a fetcher is made from. It goes to a child through a socket, so its secrets are in no file."""

    place: str
    crawl_id: int
    run_id: int
    policy: Policy
    parsing: ParseOptions
    identity: Identity
    guard: Guard
    spool: Path
    browser: str | None
    hooks: tuple[Hook, ...]  # a run that has any has no children
    is_alone: bool  # the run will have no other fetcher
    cookies: list[bytes]


@asynccontextmanager
async def running_fetcher(
    setup: FetcherSetup, storage: Storage, writer: SegmentWriter, parser: Parser, send: Send
) -> AsyncIterator[tuple[Fetcher, Subrequests]]:
    policy, cookies = setup.policy, CookieJar(setup.cookies)
    async with AsyncExitStack() as stack:
        stack.callback(parser.close)
        clocks = stack.enter_context(closing(Clocks(storage)))
        pauses = stack.enter_context(closing(PauseSignal(setup.spool)))
        kept = connections_for(policy.settings.concurrency).kept
        client = stack.enter_context(closing(Client(setup.identity, cookies, setup.guard, setup.spool, kept)))
        downloader = Downloader(client, clocks, pauses, policy, parser, is_alone=setup.is_alone)

        def complete(report: Report) -> None:
            downloader.describe(report)
            report.cookies = cookies.take_changes()

        outbox = Outbox(writer, send, complete)
        stack.push_async_callback(outbox.close)
        subrequests = Subrequests(storage, setup.crawl_id, downloader, writer, parser, outbox)
        robots, renderer = Robots(downloader, subrequests, policy, outbox.send), None
        if setup.browser is not None:
            from keepnet.crawling.render.browser import Browsers
            from keepnet.crawling.render.renderer import Renderer

            renderer = Renderer(
                Browsers(setup.browser, policy.settings.user_agent), subrequests, robots, cookies, policy
            )
            stack.push_async_callback(renderer.close)
        variables = {name for hook in setup.hooks for name in hook.variables}
        posts = Posts(policy.following.body, setup.identity.settings, variables)
        visitor = Visitor(storage, policy, setup.parsing, downloader, robots, writer, parser, posts, renderer)
        follower = stack.enter_context(closing(Follower(storage, setup.run_id, policy, setup.hooks)))
        fetcher = Fetcher(visitor, follower, outbox, downloader, robots, cookies)
        stack.push_async_callback(fetcher.cancel_all)
        yield fetcher, subrequests


def run_loop(work: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        factory = asyncio.ProactorEventLoop  # the other can't start the browser's driver
    else:
        from uvloop import new_event_loop as factory
    with asyncio.Runner(loop_factory=factory) as runner:
        runner.run(work)
