"""One libcurl handle, which remembers how it is set up so that a request changes only what differs."""

import socket
from pathlib import Path
from typing import Any, NamedTuple

import pycurl

from keepnet.errors import OUT_OF_FILES
from keepnet.fetch.guard import Guard
from keepnet.fetch.identity import overlay
from keepnet.fetch.transfer import Transfer

_PROTOCOLS = pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS | pycurl.PROTO_FTP | pycurl.PROTO_FTPS


class Route(NamedTuple):
    """What all requests to one origin have in common."""

    hostname: str
    cookie_host: str  # a Host header's name, if the user gave one
    port: int
    proxy: str
    account: str | None
    uses_digest: bool
    headers: tuple[str, ...]
    is_allowed: bool  # by its name; its address is judged when a socket is opened
    needs_look_up: bool
    may_use_http2: bool


class Handle:
    def __init__(self, share: pycurl.CurlShare, guard: Guard, certificates: Path | None, timeout: float) -> None:
        """With no `certificates`, servers are not verified."""
        self.curl, self._guard = pycurl.Curl(), guard
        self.cookies: list[bytes] = []
        self._route: Route | None = None
        self._headers: tuple[str, ...] = ()
        self._method = "GET"
        for option, value in (
            (pycurl.SHARE, share),
            (pycurl.COOKIEFILE, ""),  # turns cookies on
            (pycurl.PROTOCOLS, _PROTOCOLS),
            (pycurl.NOSIGNAL, 1),
            (pycurl.DNS_CACHE_TIMEOUT, 10),  # libcurl walks the whole cache after each request
            (pycurl.HTTP_CONTENT_DECODING, 0),  # the archive wants the bytes as they were sent
            (pycurl.NOPROXY, ""),
            (pycurl.BUFFERSIZE, 128 * 1024),
            (pycurl.CONNECTTIMEOUT_MS, min(int(timeout * 1000) + 1000, 2**31 - 1)),
            (pycurl.SSL_VERIFYPEER, int(certificates is not None)),
            (pycurl.SSL_VERIFYHOST, 2 * (certificates is not None)),
            (pycurl.PROXY_SSL_VERIFYPEER, int(certificates is not None)),
            (pycurl.PROXY_SSL_VERIFYHOST, 2 * (certificates is not None)),
        ):
            self.curl.setopt(option, value)
        if certificates is not None:
            self.curl.setopt(pycurl.CAINFO, bytes(certificates))
            self.curl.setopt(pycurl.PROXY_CAINFO, bytes(certificates))

    def prepare(self, transfer: Transfer, route: Route, addresses: list[str], cookies: list[bytes]) -> None:
        curl, request = self.curl, transfer.request
        curl.setopt(pycurl.URL, request.url.encode())
        curl.setopt(pycurl.HEADERFUNCTION, transfer.lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, transfer.write)
        if route is not self._route:
            self._set_route(route, is_ftp=transfer.is_ftp)
        curl.setopt(pycurl.OPENSOCKETFUNCTION, lambda _, address: self._open_socket(transfer, route, address))
        headers = overlay(route.headers, request.headers) if request.headers else route.headers
        if headers is not self._headers:
            self._headers = headers
            curl.setopt(pycurl.HTTPHEADER, [line.encode() for line in headers])
        if addresses:  # with the plus, the entry ages like any other
            listed = ",".join(f"[{address}]" if ":" in address else address for address in addresses)
            curl.setopt(pycurl.RESOLVE, [f"+{route.hostname}:{route.port}:{listed}"])
        if cookies != self.cookies:
            self.cookies = cookies
            for line in (b"ALL", *cookies):
                curl.setopt(pycurl.COOKIELIST, line)
        if request.method != "GET" or self._method != "GET":
            self._set_method(request.method, request.body)

    def read_cookies(self) -> list[bytes]:
        self.cookies = list(self.curl.getinfo_raw(pycurl.INFO_COOKIELIST))
        return self.cookies

    def _set_route(self, route: Route, *, is_ftp: bool) -> None:
        curl, self._route = self.curl, route
        curl.setopt(pycurl.PROXY, route.proxy.encode())
        version = pycurl.CURL_HTTP_VERSION_2TLS if route.may_use_http2 else pycurl.CURL_HTTP_VERSION_1_1
        curl.setopt(pycurl.HTTP_VERSION, version)
        curl.setopt(pycurl.OPT_FILETIME, int(is_ftp))
        if route.account:
            curl.setopt(pycurl.USERPWD, route.account.encode())
            curl.setopt(pycurl.HTTPAUTH, pycurl.HTTPAUTH_DIGEST if route.uses_digest else pycurl.HTTPAUTH_BASIC)
        else:
            curl.unsetopt(pycurl.USERPWD)

    def _set_method(self, method: str, body: bytes | None) -> None:
        curl, self._method = self.curl, method
        curl.setopt(pycurl.HTTPGET, 1)
        curl.unsetopt(pycurl.CUSTOMREQUEST)
        if method == "HEAD":
            curl.setopt(pycurl.NOBODY, 1)
        elif method != "GET":
            curl.setopt(pycurl.COPYPOSTFIELDS, body or b"")
            curl.setopt(pycurl.CUSTOMREQUEST, method)

    def _open_socket(self, transfer: Transfer, route: Route, address: Any) -> socket.socket | int:
        # This sees the address after the look-up, so a name can't change its answer in between.
        if not route.proxy and not self._guard.allows(route.hostname, address.addr[0]):
            transfer.is_refused = True
            return pycurl.SOCKET_BAD
        try:
            transfer.sockets.append(socket.socket(address.family, address.socktype, address.protocol))
            transfer.sockets[-1].dup().close()  # as pycurl is about to, which would not say why it failed
        except OSError as error:
            if error.errno in OUT_OF_FILES:  # our fault, and never to be saved as the site's
                transfer.local_error = error
            return pycurl.SOCKET_BAD
        return transfer.sockets[-1]
