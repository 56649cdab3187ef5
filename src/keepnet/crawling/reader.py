"""Has responses read and packed: inline while the crawl is small, and then by helper processes."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from functools import partial
from typing import cast

from keepnet.errors import disk_error
from keepnet.procpool.main import HelperError, call
from keepnet.procpool.pool import Pool, cores
from keepnet.store.packing import Job, Packed, pack, record_for

_INLINE_PAGES = 50
_INLINE_SIZE = 64 * 1024
_FIRST_HELPERS, _MOST_HELPERS = 3, 8  # one engine can keep more than the first busy only with large pages
_SPARE_TIME = 0.4  # of this process, from which it could feed one more
_BEHIND = 4  # pages that wait for a helper
_MOST_WAITING = 200
_SLOWEST_READ = 5 * 1024**2  # bytes a second


class Reader:
    def __init__(self, processes: int | None) -> None:
        self._helpers = min(max(cores() - 1, 1), _FIRST_HELPERS) if processes is None else processes - 1
        self._most_helpers = min(cores(), _MOST_HELPERS) if processes is None else self._helpers
        self._caught_up_at = (time.monotonic(), time.process_time())
        self._pool = Pool(pack, self._helpers)
        self._inline_left = _INLINE_PAGES
        self._answers: deque[tuple[asyncio.Future[object], object]] = deque()
        self._is_waking = False
        self._has_room = asyncio.Event()

    async def room(self) -> None:
        """Fetching waits here, so that pages don't pile up in memory faster than they are read."""
        while self._pool.backlog > _MOST_WAITING:
            self._has_room.clear()
            await self._has_room.wait()

    async def read(self, job: Job) -> Packed | HelperError:
        size, record = job.response.size, None
        self._inline_left -= 1
        if not self._helpers or not size or (self._inline_left > 0 and size < _INLINE_SIZE):
            answer = call(pack, job)
        else:
            # While the helpers are behind, this process makes the record. That takes no parser, so it can't crash.
            if self._pool.backlog > _BEHIND and job.response.body_file is None:
                record = record_for(job)
                job = job._replace(payload_digest=(record and record.payload_digest) or "")
            future: asyncio.Future[object] = asyncio.get_running_loop().create_future()
            self._pool.submit(job, partial(self._deliver, future), size / _SLOWEST_READ)
            self._grow_if_behind()
            answer = await future
        if isinstance(answer, OSError):
            raise disk_error(answer, job.response.body_file or "the store") from answer
        if isinstance(answer, Exception) and not isinstance(answer, HelperError):
            raise answer
        return answer._replace(record=record) if record and isinstance(answer, Packed) else cast("Packed", answer)

    def close(self) -> None:
        self._pool.close()

    def _grow_if_behind(self) -> None:
        """When the helpers have been behind for a second, and this process has had time to spare."""
        now, (since, cpu) = time.monotonic(), self._caught_up_at
        if self._pool.backlog <= _BEHIND or now > since + 1:
            self._caught_up_at = (now, time.process_time())
            if self._pool.backlog > _BEHIND and self._caught_up_at[1] - cpu < (1 - _SPARE_TIME) * (now - since):
                self._pool.grow(self._most_helpers)

    def _deliver(self, future: "asyncio.Future[object]", answer: object) -> None:
        """On a pool's thread. The loop is woken once for a batch."""
        self._answers.append((future, answer))
        if not self._is_waking:
            self._is_waking = True
            with suppress(RuntimeError):  # the loop has closed
                future.get_loop().call_soon_threadsafe(self._hand_out)

    def _hand_out(self) -> None:
        self._is_waking = False
        self._has_room.set()
        while self._answers:
            future, answer = self._answers.popleft()
            if not future.done():
                future.set_result(answer)
