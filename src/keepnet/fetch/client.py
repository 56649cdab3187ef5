"""libcurl, with one connection pool and one cookie jar for a fetcher."""

import asyncio
import os
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import pycurl

from keepnet import clock
from keepnet.errors import disk_error
from keepnet.fetch.cookies import CookieJar
from keepnet.fetch.faults import FTP_STATUSES, HTTP2_ERRORS, NO_ANSWERS, TLS_ERRORS, fault_of, without_passwords
from keepnet.fetch.guard import Guard
from keepnet.fetch.handle import Handle, Route
from keepnet.fetch.identity import Identity
from keepnet.fetch.multi import Multi
from keepnet.fetch.request import Request
from keepnet.fetch.resolver import Resolver, ResolverOutageError
from keepnet.fetch.transfer import Transfer
from keepnet.model import Cut, Fault, Response
from keepnet.urls.addresses import network_of
from keepnet.urls.normal import host_of, hostname_of, origin_of, port_of

_WATCH_PERIOD = 0.1
_ROUTES_KEPT = 4096

# Asked now and then about a request that is under way, with its age and whether any of an answer has come.
MustBreakOff = Callable[[float, bool], bool]
_Done = asyncio.Future[Exception | None]


class BrokenOffError(Exception):
    """The caller asked for it."""


class SendAgainError(Exception):
    """The server's HTTP/2 is broken, and the request will go by HTTP/1.1 when it is sent again."""


class Client:
    """Make it within a running event loop, and close it there."""

    def __init__(self, identity: Identity, cookies: CookieJar, guard: Guard, spool: Path, connections: int) -> None:
        self._identity, self._cookies, self._guard, self._spool = identity, cookies, guard, spool
        self._timeout = identity.settings.timeout
        self._multi, self._resolver = Multi(connections, self._end), Resolver()
        self.poll_if_stale = self._multi.poll_if_stale
        self._share = pycurl.CurlShare()
        self._share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
        self._idle: list[Handle] = []
        self._active: dict[pycurl.Curl, tuple[Transfer, _Done, MustBreakOff]] = {}
        self.digest_hosts: set[str] = set()
        self._without_http2: set[str] = set()  # origins
        self._route = lru_cache(_ROUTES_KEPT)(self._route_to)
        # libcurl keeps parsed certificates only when they come from a file.
        self._certificates = spool / f"certificates-{os.getpid()}.pem" if identity.verifies else None
        if self._certificates is not None:
            self._certificates.write_bytes(identity.certificates)
        self._loop = asyncio.get_running_loop()
        self._watcher = asyncio.create_task(self._watch())

    def close(self) -> None:
        self._watcher.cancel()
        self._resolver.close()
        for curl in list(self._active):
            self._end(curl, BrokenOffError())
        self._multi.close()
        for handle in self._idle:
            handle.curl.close()

    def use_digest(self, host: str) -> None:
        if host not in self.digest_hosts:
            self.digest_hosts.add(host)
            self._route.cache_clear()

    async def resolve(self, url: str) -> Response | None:
        """Looks a URL's host up ahead of its request, and gives a failed response if there is no address."""
        if not (route := self._route(origin_of(url))).needs_look_up:
            return None
        started = clock.now()
        try:
            if await self._resolver.resolve(route.hostname, self._timeout):
                return None
            fault, detail = Fault.DNS, f"Could not resolve host: {route.hostname}"
        except ResolverOutageError as error:
            fault, detail = Fault.RESOLVER, f"{route.hostname}: {error}"
        except TimeoutError:
            fault, detail = Fault.TIMEOUT, f"no address for {route.hostname} in {self._timeout:g} s"
        return Response(url, started, elapsed_ms=clock.now() - started, fault=fault, detail=detail)

    async def fetch(self, request: Request, must_break_off: MustBreakOff) -> Response:
        """Sends a request. What the network does is a response, with a fault if it failed; or SendAgainError."""
        response = await self._fetch(request, route := self._route(origin_of(request.url)), must_break_off)
        wants_digest = response.status == 401 and "digest " in response.headers.get("www-authenticate", "").lower()
        if wants_digest and route.account and not route.uses_digest:
            self.use_digest(host_of(request.url))
            response.discard()
            return await self._fetch(request, self._route(origin_of(request.url)), must_break_off)
        return response

    async def _fetch(self, request: Request, route: Route, must_break_off: MustBreakOff) -> Response:
        transfer = Transfer(request, self._spool, time.monotonic())
        # An HTTP proxy speaks FTP for us, and answers in HTTP.
        transfer.is_ftp &= not route.proxy or route.proxy.lower().startswith("socks") or request.url.startswith("ftps:")
        if not route.is_allowed:
            transfer.is_refused = True
            return self._conclude(transfer, pycurl.error(pycurl.E_COULDNT_CONNECT, ""), route.proxy)
        transfer.in_tunnel = bool(route.proxy) and request.url.startswith("https:")
        handle = self._idle.pop() if self._idle else Handle(self._share, self._guard, self._certificates, self._timeout)
        cookies, done = self._cookies.lines_for(route.cookie_host), self._loop.create_future()
        try:
            handle.prepare(transfer, route, self._resolver.known(route.hostname), cookies)
            self._active[handle.curl] = (transfer, done, must_break_off)
            self._multi.add(handle.curl)
            if isinstance(failure := await done, BrokenOffError):
                raise failure
            if transfer.is_ftp and not failure and (changed := handle.curl.getinfo(pycurl.INFO_FILETIME)) > 0:
                transfer.read_head()
                transfer.response.headers["last-modified"] = clock.http_date(1000 * changed)
        except pycurl.error as error:
            failure = error
        except BaseException:
            transfer.drop_body()
            raise
        finally:
            self._release(handle, transfer, cookies)
        if failure and route.may_use_http2 and request.url.startswith("https:"):
            self._give_up_http2(transfer, failure.args[0])
        return self._conclude(transfer, failure, route.proxy)

    def _give_up_http2(self, transfer: Transfer, code: int) -> None:
        """Turns to HTTP/1.1 after a failure that may be HTTP/2's. Only one that surely is gets a try of its own."""
        if code in HTTP2_ERRORS or (code in NO_ANSWERS and not transfer.lines):
            self._without_http2.add(origin_of(transfer.request.url))
            self._route.cache_clear()
        if code in HTTP2_ERRORS and transfer.request.method in ("GET", "HEAD"):
            transfer.drop_body()
            raise SendAgainError

    def _end(self, curl: pycurl.Curl, failure: Exception | None) -> None:
        if active := self._active.pop(curl, None):
            transfer, done, _ = active
            transfer.ended = time.monotonic()
            self._multi.remove(curl)
            if not done.done():
                done.set_result(failure)

    def _release(self, handle: Handle, transfer: Transfer, cookies: list[bytes]) -> None:
        self._end(handle.curl, None)
        transfer.in_tunnel = transfer.in_tunnel and not handle.curl.getinfo(pycurl.RESPONSE_CODE)
        for opened in transfer.sockets:  # libcurl has its own copies
            opened.close()
        if b"set-cookie" in b"".join(transfer.lines).lower():
            self._cookies.note_answer(cookies, handle.read_cookies())
        self._idle.append(handle)

    def _route_to(self, origin: str) -> Route:
        identity, url = self._identity, origin + "/"
        hostname, proxy = hostname_of(url), identity.proxy_for(url)
        named = next((line[5:].strip() for line in identity.headers_for(url) if line.lower().startswith("host:")), None)
        return Route(
            hostname,
            hostname_of(f"http://{named.lower()}/") if named else hostname,
            port_of(url),
            proxy,
            identity.account_for(url),
            host_of(url) in self.digest_hosts,
            identity.headers_for(url),
            self._guard.allows(hostname, hostname),
            not proxy and network_of(hostname) is None,
            origin not in self._without_http2,
        )

    def _conclude(self, transfer: Transfer, failure: Exception | None, proxy: str) -> Response:
        if transfer.local_error is not None:
            transfer.drop_body()
            raise disk_error(transfer.local_error, self._spool) from transfer.local_error
        if not (transfer.is_ftp and failure):
            transfer.read_head()
        if proxy and transfer.response.status == 407:
            transfer.drop_body()
            detail = "it asks for a login (407)"
            return Response(transfer.request.url, transfer.response.fetched_at, fault=Fault.PROXY, detail=detail)
        response = transfer.finish()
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
            # Before a tunnel has been answered, any handshake is the proxy's.
            is_proxy_fault = proxy.lower().startswith("https:") and not transfer.lines and code in TLS_ERRORS
            response.fault = Fault.PROXY if is_proxy_fault else fault_of(code, message, by_proxy=bool(proxy))
            response.detail = without_passwords(message)
        return response

    async def _watch(self) -> None:
        """Ends stalled transfers. libcurl's own detection counts whole seconds, and knows nothing of what we keep."""
        while True:
            before = time.monotonic()
            await asyncio.sleep(_WATCH_PERIOD)
            now = time.monotonic()
            if now - before > 5 * _WATCH_PERIOD:
                # We were the ones who stalled: let what has arrived be read first.
                await asyncio.sleep(_WATCH_PERIOD / 2)
            for curl, (transfer, _, must_break_off) in list(self._active.items()):
                if transfer.is_overdue(now, self._timeout):
                    self._end(curl, pycurl.error(pycurl.E_OPERATION_TIMEDOUT, f"no answer for {self._timeout:g} s"))
                elif must_break_off(now - transfer.started, bool(transfer.lines)):
                    self._end(curl, BrokenOffError())
