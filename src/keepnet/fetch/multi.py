"""Drives libcurl's transfers from the event loop.

pycurl's own asyncio driver gives the loop each socket anew for each request, which costs as much as the request. Here
the sockets are in one selector, and the loop watches only that.
"""

import asyncio
import selectors
import time
from collections.abc import Callable

import pycurl

_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}
_STALE = 0.005  # seconds without a poll, after which answers' times would begin to include our own work


class Multi:
    def __init__(self, connections: int, on_done: Callable[[pycurl.Curl, pycurl.error | None], None]) -> None:
        self._on_done, self._loop = on_done, asyncio.get_running_loop()
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._selector = selectors.DefaultSelector()
        self._watched: set[int] = set()
        self._descriptor: int | None = getattr(self._selector, "fileno", lambda: None)()  # None on Windows
        if self._descriptor is not None:
            self._loop.add_reader(self._descriptor, self.poll)
        self._timer: asyncio.Handle | None = None
        self._due_at = self._polled_at = 0.0

    def add(self, handle: pycurl.Curl) -> None:
        self._multi.add_handle(handle)
        if time.monotonic() > self._polled_at + _STALE:
            self.poll()
        else:
            self._poll_in(0)

    def remove(self, handle: pycurl.Curl) -> None:
        self._multi.remove_handle(handle)

    def poll_if_stale(self) -> None:
        """Lets transfers go on. Call it between long computations."""
        if time.monotonic() > self._polled_at + _STALE:
            self.poll()

    def poll(self) -> None:
        multi = self._multi
        multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        for key, events in self._selector.select(0) if self._watched else ():
            multi.socket_action(key.fd, events)  # the two libraries number reading and writing alike
        _, succeeded, failed = multi.info_read()
        for handle in succeeded:
            self._on_done(handle, None)
        for handle, code, message in failed:
            self._on_done(handle, pycurl.error(code, message))
        self._polled_at = time.monotonic()
        if (milliseconds := multi.timeout()) >= 0:
            self._poll_in(milliseconds / 1000)
        if self._descriptor is None and self._watched:
            self._poll_in(_STALE)

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._descriptor is not None:
            self._loop.remove_reader(self._descriptor)
        self._multi.close()
        self._selector.close()

    def _poll_in(self, seconds: float) -> None:
        due_at = time.monotonic() + seconds
        if self._timer is None or due_at < self._due_at:
            if self._timer is not None:
                self._timer.cancel()
            self._due_at, self._timer = due_at, self._loop.call_later(seconds, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self.poll()

    def _watch(self, what: int, descriptor: int, *_: object) -> None:
        if descriptor in self._watched:
            self._watched.remove(descriptor)
            self._selector.unregister(descriptor)
        if events := _EVENTS.get(what):
            self._watched.add(descriptor)
            self._selector.register(descriptor, events)
