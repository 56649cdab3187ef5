"""libcurl, with one connection pool and one cookie jar for a run."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import pycurl

from keepnet import clock
from keepnet.errors import disk_error
from keepnet.fetch.connections import Connections
from keepnet.fetch.faults import FTP_STATUSES, fault_of, without_passwords
from keepnet.fetch.guard import Guard
from keepnet.fetch.identity import Identity, overlay
from keepnet.fetch.request import Request
from keepnet.fetch.transfer import Transfer
from keepnet.model import Cut, Fault, Response
from keepnet.urls.normal import host_of, hostname_of

_PROTOCOLS = pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS | pycurl.PROTO_FTP | pycurl.PROTO_FTPS
_WATCH_PERIOD = 0.1

# Asked now and then about a request that is under way, with its age and whether any of an answer has come.
MustBreakOff = Callable[[float, bool], bool]


class BrokenOffError(Exception):
    """The caller asked for it."""


class Client:
    def __init__(self, identity: Identity, guard: Guard, spool: Path, timeout: float, connections: Connections) -> None:
        self.connections = connections
        self._identity, self._guard, self._spool, self._timeout = identity, guard, spool, timeout
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections.kept)
        self._share = pycurl.CurlShare()
        self._share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_COOKIE)
        self._share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
        self._idle: list[tuple[pycurl.Curl, str]] = []  # each with the method that it is set up for
        self._active: dict[pycurl.Curl, tuple[Transfer, asyncio.Future[None], MustBreakOff]] = {}
        self._digest_hosts: set[str] = set()
        # libcurl keeps parsed certificates only when they come from a file.
        self._certificates = spool / "certificates.pem"
        self._certificates.write_bytes(identity.certificates)
        loader = self._new_handle()
        for cookie in identity.cookies:
            loader.setopt(pycurl.COOKIELIST, cookie.encode())
        self._idle.append((loader, "GET"))

    async def __aenter__(self) -> Self:
        self._watcher = asyncio.create_task(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._watcher.cancel()
        await self._multi.aclose()
        # A worker's next turn at this run goes on with them.
        self._idle.append((self._new_handle(), "GET"))
        with suppress(UnicodeError):
            self._identity.cookies = self._idle[-1][0].getinfo(pycurl.INFO_COOKIELIST)
        for handle, _method in self._idle:
            handle.close()

    async def fetch(self, request: Request, must_break_off: MustBreakOff) -> Response:
        """Never raises for what the network does: a failure is a response with a fault."""
        response = await self._fetch(request, must_break_off)
        host = host_of(request.url)
        wants_digest = response.status == 401 and "digest " in response.headers.get("www-authenticate", "").lower()
        if wants_digest and host not in self._digest_hosts and self._identity.account_for(request.url):
            self._digest_hosts.add(host)
            response.discard()
            return await self._fetch(request, must_break_off)
        return response

    async def _fetch(self, request: Request, must_break_off: MustBreakOff) -> Response:
        transfer = Transfer(request, self._spool, time.monotonic())
        hostname, proxy = hostname_of(request.url), self._identity.proxy_for(request.url)
        if not self._guard.allows(hostname, hostname):
            transfer.is_refused = True
            return self._conclude(transfer, pycurl.error(7, ""), proxy)
        handle, method = self._idle.pop() if self._idle else (self._new_handle(), "GET")
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        failure = None
        try:
            self._prepare(handle, transfer, hostname, proxy, was_plain=method == "GET")
            self._active[handle] = (transfer, done, must_break_off)
            running = self._multi.add_handle(handle)
            running.add_done_callback(lambda ended: _pass_on(ended, done))
            try:
                await done
            finally:
                if not running.done() and not self._multi.closed:
                    self._multi.remove_handle(handle)
            if transfer.is_ftp and (changed := handle.getinfo(pycurl.INFO_FILETIME)) > 0:
                transfer.read_head()
                transfer.response.headers["last-modified"] = clock.http_date(1000 * changed)
        except pycurl.error as error:
            failure = error
        except BaseException:
            transfer.drop_body()
            raise
        finally:
            self._active.pop(handle, None)
            transfer.in_tunnel = transfer.in_tunnel and not handle.getinfo(pycurl.RESPONSE_CODE)
            for opened in transfer.sockets:  # libcurl has its own copies
                opened.close()
            # Not at once: pycurl has yet to react to a transfer that was given up, and would end the handle's next one.
            asyncio.get_running_loop().call_soon(self._idle.append, (handle, request.method))
        return self._conclude(transfer, failure, proxy)

    def _new_handle(self) -> pycurl.Curl:
        handle = pycurl.Curl()
        for option, value in (
            (pycurl.SHARE, self._share),
            (pycurl.COOKIEFILE, ""),  # turns cookies on
            (pycurl.PROTOCOLS, _PROTOCOLS),
            (pycurl.NOSIGNAL, 1),
            (pycurl.DNS_CACHE_TIMEOUT, 10),  # libcurl walks the whole cache after each request
            (pycurl.HTTP_CONTENT_DECODING, 0),  # the archive wants the bytes as they were sent
            (pycurl.NOPROXY, ""),
            (pycurl.OPT_FILETIME, 1),
            (pycurl.BUFFERSIZE, 128 * 1024),
            (pycurl.CONNECTTIMEOUT_MS, min(int(self._timeout * 1000) + 1000, 2**31 - 1)),
            (pycurl.CAINFO, bytes(self._certificates)),
            (pycurl.SSL_VERIFYPEER, int(self._identity.verifies)),
            (pycurl.SSL_VERIFYHOST, 2 * self._identity.verifies),
        ):
            handle.setopt(option, value)
        return handle

    def _prepare(self, handle: pycurl.Curl, transfer: Transfer, hostname: str, proxy: str, *, was_plain: bool) -> None:
        request = transfer.request
        headers = self._identity.headers_for(request.url)
        if request.headers:
            headers = overlay(headers, request.headers)
        handle.setopt(pycurl.URL, request.url.encode())
        handle.setopt(pycurl.HTTPHEADER, [line.encode() for line in headers])
        handle.setopt(pycurl.HEADERFUNCTION, transfer.lines.append)
        handle.setopt(pycurl.WRITEFUNCTION, transfer.write)
        handle.setopt(pycurl.PROXY, proxy.encode())
        transfer.in_tunnel = bool(proxy) and request.url.startswith("https:")
        if account := self._identity.account_for(request.url):
            is_digest = host_of(request.url) in self._digest_hosts
            handle.setopt(pycurl.USERPWD, account.encode())
            handle.setopt(pycurl.HTTPAUTH, pycurl.HTTPAUTH_DIGEST if is_digest else pycurl.HTTPAUTH_BASIC)
        else:
            handle.unsetopt(pycurl.USERPWD)
        if not was_plain:
            handle.setopt(pycurl.HTTPGET, 1)
            handle.unsetopt(pycurl.CUSTOMREQUEST)
        if request.method == "HEAD":
            handle.setopt(pycurl.NOBODY, 1)
        elif request.method != "GET":
            handle.setopt(pycurl.COPYPOSTFIELDS, request.body or b"")
            handle.setopt(pycurl.CUSTOMREQUEST, request.method)

        def open_socket(purpose: int, address: Any) -> socket.socket | int:
            # This sees the address after the look-up, so a name can't change its answer in between.
            if not proxy and not self._guard.allows(hostname, address.addr[0]):
                transfer.is_refused = True
                return pycurl.SOCKET_BAD
            try:
                transfer.sockets.append(socket.socket(address.family, address.socktype, address.protocol))
            except OSError:
                return pycurl.SOCKET_BAD
            return transfer.sockets[-1]

        if not self._guard.is_off:
            handle.setopt(pycurl.OPENSOCKETFUNCTION, open_socket)

    def _conclude(self, transfer: Transfer, failure: pycurl.error | None, proxy: str) -> Response:
        if transfer.disk_error is not None:
            transfer.drop_body()
            raise disk_error(transfer.disk_error, self._spool) from transfer.disk_error
        if not (transfer.is_ftp and failure):
            transfer.read_head()
        response = transfer.finish(time.monotonic())
        code, message = (
            (int(failure.args[0]), str(failure.args[-1])) if failure else (8, "the answer has no status line")
        )
        if response.status is not None:
            if failure and response.cut is None:
                response.cut = Cut.TIME if code == pycurl.E_OPERATION_TIMEDOUT else Cut.DISCONNECT
        elif transfer.is_refused:
            response.fault = Fault.PRIVATE
        elif transfer.is_ftp and code in FTP_STATUSES:
            response.status = FTP_STATUSES[code]
        else:
            response.fault, response.detail = fault_of(code, message, by_proxy=bool(proxy)), without_passwords(message)
        return response

    async def _watch(self) -> None:
        """libcurl's own stall detection counts whole seconds, and knows nothing of what we keep."""
        while True:
            before = time.monotonic()
            await asyncio.sleep(_WATCH_PERIOD)
            now = time.monotonic()
            if now - before > 5 * _WATCH_PERIOD:
                # We were the ones who stalled: let what has arrived be read first.
                await asyncio.sleep(_WATCH_PERIOD / 2)
            for transfer, done, must_break_off in list(self._active.values()):
                if not done.done() and transfer.is_overdue(now, self._timeout):
                    done.set_exception(pycurl.error(pycurl.E_OPERATION_TIMEDOUT, f"no answer for {self._timeout:g} s"))
                elif not done.done() and must_break_off(now - transfer.started, bool(transfer.lines)):
                    done.set_exception(BrokenOffError())


def _pass_on(ended: "asyncio.Future[pycurl.Curl]", done: "asyncio.Future[None]") -> None:
    error = None if ended.cancelled() else ended.exception()
    if done.done():
        return
    if error is None:
        done.set_result(None)
    else:
        done.set_exception(error)
