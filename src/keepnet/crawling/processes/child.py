"""A fetcher's own process, as the coordinator sees it."""

import asyncio
import logging
import pickle
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Self

from keepnet.crawling.messages import Died, FromFetcher, Send, ToFetcher
from keepnet.crawling.processes.channel import Channel, frame
from keepnet.crawling.processes.setup import FetcherSetup
from keepnet.errors import KeepnetError
from keepnet.procpool.process import child_environment

_TIME_TO_CLOSE = 2.0
# glibc would give each page's tree back to the system, and fault the same memory in again for the next.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(8 * 1024**2), "MALLOC_TRIM_THRESHOLD_": str(32 * 1024**2)}


class Child:
    def __init__(self, process: "subprocess.Popen[bytes]", deliver: Send) -> None:
        self._process, self._deliver = process, deliver
        self._channel = Channel(FromFetcher, self._on_message, self._on_closed)
        self._has_ended = asyncio.Event()
        self.heard_at: float | None = None

    @classmethod
    async def spawn(cls, setup: FetcherSetup, deliver: Send) -> Self:
        """Starts a child. It can be sent messages at once, and takes them up when it has loaded."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "keepnet.crawling.processes"],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=_ALLOCATOR | child_environment(),
                    start_new_session=True,  # keeps Ctrl-C from it
                )
            except OSError as error:
                ours.close()
                raise KeepnetError(f"Can't start a fetcher process: {error.strerror}. Try --processes 1.") from error
        child = cls(process, deliver)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: child._channel, ours)
        log_level = logging.getLogger("keepnet").getEffectiveLevel()
        child._channel.transport.write(frame(pickle.dumps((setup, log_level), pickle.HIGHEST_PROTOCOL)))
        return child

    def send(self, message: ToFetcher) -> None:
        self._channel.send(message)

    def kill(self) -> None:
        self._process.kill()

    async def close(self) -> None:
        """Lets the child seal its segment and end. One that has not loaded yet, or that is stuck, is killed."""
        if self.heard_at is not None and not self._channel.transport.is_closing():
            self._channel.transport.write_eof()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_ended.wait(), _TIME_TO_CLOSE)
        self._channel.transport.abort()
        self._reap()

    def _on_message(self, message: FromFetcher) -> None:
        self.heard_at = time.monotonic()
        self._deliver(message)

    def _on_closed(self) -> None:
        self._reap()  # so that none of its requests is under way when its claims go to another
        self._has_ended.set()
        self._deliver(Died())

    def _reap(self) -> None:
        self._process.kill()
        self._process.wait()
