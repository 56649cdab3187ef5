"""Looks host names up, each on a thread of its own.

libcurl's resolver has 20 threads for all names, so a few that take seconds to fail would hold up all the others.
"""

import asyncio
import socket
import threading
import time
from concurrent.futures import Future

from keepnet.errors import OUT_OF_FILES

_KEPT_FOR = 60.0
_MOST_KEPT = 5000
_MOST_THREADS = 1024  # as many as there are hosts at work under the default --concurrency


class ResolverOutageError(Exception):
    """The look-up failed, which says nothing of whether the name exists."""


def look_up(hostname: str) -> Future[list[str]]:
    """Starts a look-up, whose result is empty if the name has no address. Leaving the program does not wait for it."""
    found: Future[list[str]] = Future()
    found.set_running_or_notify_cancel()

    def run() -> None:
        try:
            entries = socket.getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            if isinstance(error, OSError) and error.errno in OUT_OF_FILES:
                found.set_exception(error)
                return
            if isinstance(error, socket.gaierror) and error.errno in (socket.EAI_AGAIN, socket.EAI_FAIL):
                found.set_exception(ResolverOutageError(error.strerror))
                return
            entries = []
        found.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in entries)))

    threading.Thread(target=run, name="keepnet-dns", daemon=True).start()
    return found


class Resolver:
    def __init__(self) -> None:
        self._known: dict[str, tuple[float, list[str]]] = {}
        self._under_way: dict[str, asyncio.Task[list[str]]] = {}
        self._threads = asyncio.Semaphore(_MOST_THREADS)

    def known(self, hostname: str) -> list[str]:
        """Gives the addresses that were last found, however long ago."""
        return self._known[hostname][1] if hostname in self._known else []

    async def resolve(self, hostname: str, timeout: float) -> list[str]:
        """Gives a name's addresses, or none. Raises TimeoutError or ResolverOutageError."""
        if (known := self._known.get(hostname)) and time.monotonic() < known[0]:
            return known[1]
        if hostname not in self._under_way:
            self._under_way[hostname] = asyncio.create_task(self._look_up(hostname))
        return await asyncio.wait_for(asyncio.shield(self._under_way[hostname]), timeout)

    def close(self) -> None:
        for task in self._under_way.values():
            task.cancel()

    async def _look_up(self, hostname: str) -> list[str]:
        try:
            async with self._threads:
                addresses = await asyncio.wrap_future(look_up(hostname))
        finally:
            del self._under_way[hostname]
        self._known.pop(hostname, None)
        if addresses:
            self._known[hostname] = (time.monotonic() + _KEPT_FOR, addresses)
            if len(self._known) > _MOST_KEPT:
                del self._known[next(iter(self._known))]
        return addresses
