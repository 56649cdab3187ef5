"""Runs a fetcher's parses: in its own process, or in a helper where a crash would cost too much."""

import asyncio
import operator
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from keepnet.errors import disk_error
from keepnet.page.reading import Reading
from keepnet.procpool.main import HelperError, call
from keepnet.procpool.pool import Pool

SMALL_CRAWL = 50  # pages
_SMALL_PAGE = 64 * 1024
_HUGE_PAGE = 16 * 1024**2  # its parse would hold up other hosts for longer than a helper takes to start
_MOST_WAITING = 200
_SLOWEST_PARSE = 5 * 1024**2  # bytes a second
_CPU_LIMIT = 20.0  # seconds, after which a fetcher's process ends and a helper takes the page up

Job = Callable[[], Reading]


class Parser:
    """Parses a suspect in a helper, even if no helpers were asked for. Subclasses choose others that need one."""

    def __init__(self, helpers: int) -> None:
        self._pool: Pool[Job, Reading] = Pool(operator.call, max(1, helpers))
        self._has_helpers = helpers > 0
        self._answered = asyncio.Event()
        self.has_suspects = False

    async def wait_for_room(self) -> None:
        """Waits while the helpers are behind, so that pages don't pile up in memory."""
        while self._pool.backlog > _MOST_WAITING:
            self._answered.clear()
            await self._answered.wait()

    async def parse(self, job: Job, size: int, *, is_suspect: bool) -> Reading | HelperError:
        if size and (is_suspect or (self._has_helpers and self._needs_helper(size))):
            future: asyncio.Future[object] = asyncio.get_running_loop().create_future()
            self._pool.submit(job, partial(self._deliver, future), size / _SLOWEST_PARSE)
            answer = await future
        else:
            answer = self._parse_inline(job, size)
        if isinstance(answer, OSError):
            raise disk_error(answer, "the spool") from answer
        if isinstance(answer, Exception) and not isinstance(answer, HelperError):
            raise answer
        return cast("Reading | HelperError", answer)

    def close(self) -> None:
        self._pool.close()

    def _needs_helper(self, size: int) -> bool:
        return False

    def _parse_inline(self, job: Job, size: int) -> object:
        return call(operator.call, job)

    def _deliver(self, future: "asyncio.Future[object]", answer: object) -> None:
        """Passes an answer from a pool's thread to the event loop."""

        def settle() -> None:
            self._answered.set()
            if not future.done():
                future.set_result(answer)

        with suppress(RuntimeError):  # the loop has closed
            future.get_loop().call_soon_threadsafe(settle)


class ChildParser(Parser):
    """Parses in a fetcher's own process, and ends that process if a page takes too long."""

    def _needs_helper(self, size: int) -> bool:
        return size > _HUGE_PAGE

    def _parse_inline(self, job: Job, size: int) -> object:
        signal.setitimer(signal.ITIMER_PROF, _CPU_LIMIT + size / _SLOWEST_PARSE)  # the signal needs no GIL to kill
        try:
            return super()._parse_inline(job, size)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


class CoordinatorParser(Parser):
    """Parses in the coordinator's process, whose death would end the run. Only its first small pages are inline."""

    _inline_left = 2 * SMALL_CRAWL  # each page may come with its host's robots.txt

    def _needs_helper(self, size: int) -> bool:
        self._inline_left -= 1
        return self._inline_left < 0 or size >= _SMALL_PAGE
