"""`keepnet.crawl`, `acrawl` and `stream`."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any, Unpack

from keepnet.api import threads
from keepnet.api.options import CrawlOptions
from keepnet.api.running import Crawl, Crawled
from keepnet.crawling.run.progress import Control
from keepnet.crawling.run.request import RunRequest
from keepnet.errors import KeepnetError
from keepnet.model import StopReason
from keepnet.settings.config import Config
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.files import Pathish
from keepnet.settings.following import GivenHook, read_follow
from keepnet.settings.schema import read_values
from keepnet.settings.starts import Starts
from keepnet.settings.values import each
from keepnet.store.reading.pages import Page, pages_with_ids
from keepnet.store.reading.summaries import Run
from keepnet.store.storage import KeptFolder, Storage

Urls = str | Iterable[str]


def crawl(
    urls: Urls = (), *, store: Pathish | None = None, output: Pathish | None = None, **options: Unpack[CrawlOptions]
) -> Run:
    """Crawls, or resumes, and gives the run. Without URLs, `name` is a saved crawl."""
    control = Control()
    return threads.blocking(_work(urls, store, output, options, control), control)


async def acrawl(
    urls: Urls = (), *, store: Pathish | None = None, output: Pathish | None = None, **options: Unpack[CrawlOptions]
) -> Run:
    """Crawls, from async code. Cancelling it saves the work."""
    control = Control()
    _keep_hooks_on_this_loop(options)
    return await threads.awaited(threads.start(_work(urls, store, output, options, control)), control)


async def stream(
    urls: Urls = (), *, store: Pathish | None = None, **options: Unpack[CrawlOptions]
) -> AsyncGenerator[Page, None]:
    """Yields pages as they are saved. Closing the iterator stops the run, which can be resumed."""
    control, loop = Control(), asyncio.get_running_loop()
    _keep_hooks_on_this_loop(options)
    arrivals: asyncio.Queue[list[int] | None] = asyncio.Queue()

    def announce(capture_ids: list[int] | None) -> None:
        try:
            loop.call_soon_threadsafe(arrivals.put_nowait, capture_ids)
        except RuntimeError:  # the reader's loop has closed
            control.stop(StopReason.CANCELLED)

    with (
        closing(await asyncio.to_thread(Crawl, request_of(urls, options), store, None)) as job,
        Storage(job.storage.place) as storage,
    ):
        if not job.is_kept:
            storage.kept_folder = job.storage.kept_folder = KeptFolder(storage.place)
        future = threads.start(lambda: job.run(control, lambda pages: announce(list(pages))))
        future.add_done_callback(lambda _: announce(None))
        try:
            while (capture_ids := await arrivals.get()) is not None:
                for page in pages_with_ids(storage, capture_ids):
                    yield page
        except BaseException:
            control.stop(StopReason.CANCELLED)
            with suppress(KeepnetError):
                await threads.awaited(future, control)
            raise
        _with_warnings(future.result())


def request_of(urls: Urls, options: Mapping[str, Any], spell: Callable[[str], str] = str) -> RunRequest:
    given = dict(options)
    starts = Starts([urls] if isinstance(urls, str) else urls)
    if (input_file := given.pop("input_file", None)) is not None:
        starts.add_file(input_file)
    name, config = given.pop("name", None), Config(given.pop("config", None))
    switches = {switch: bool(given.pop(switch, False)) for switch in ("restart", "retry_failed", "detach", "local")}
    return RunRequest(starts, name, read_values(CrawlSettings, given, spell), config, due_at=None, **switches)


def _keep_hooks_on_this_loop(options: CrawlOptions) -> None:
    """Has async hooks run on the caller's event loop, to which the clients and locks that they use belong."""
    if given := options.get("follow"):
        options["follow"] = hooks = list(each(read_follow)(given))
        for hook in hooks:
            if isinstance(hook, GivenHook):
                hook.loop = asyncio.get_running_loop()


def _with_warnings(crawled: Crawled) -> Run:
    for notice in crawled.notices:
        logging.getLogger("keepnet").warning("%s", notice)
    return crawled.run


def _work(
    urls: Urls, store: Pathish | None, output: Pathish | None, options: Mapping[str, Any], control: Control
) -> Callable[[], Run]:
    def work() -> Run:
        with closing(Crawl(request_of(urls, options), store, output)) as job:
            return _with_warnings(job.run(control))

    return work
