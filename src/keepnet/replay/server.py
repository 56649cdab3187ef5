"""Replay's server. It has no login, so it listens on loopback and answers only to loopback's names."""

import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from keepnet.errors import KeepnetError, UsageError
from keepnet.replay.browsing import Browsing, ReplayRequest, notice
from keepnet.replay.replies import Reply
from keepnet.settings.binding import listen, listening_url, read_bind
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.storage import Storage
from keepnet.urls.addresses import is_loopback
from keepnet.urls.normal import hostname_of, normalize

_SHOWN = ("document", "frame", "iframe", "object", "embed")


class ReplayServer(ThreadingHTTPServer):
    def __init__(self, storage: Storage, pattern: str | None, at: int | None, bind: str) -> None:
        self.crawls = [crawl.name for crawl in crawls_matching(storage.db, pattern)]
        if not is_loopback(read_bind(bind)[0]):
            raise UsageError(
                "--bind: replay has no login, so it listens only on this machine. "
                f"Write 127.0.0.1:{read_bind(bind)[1]}, and reach it through an SSH tunnel; or share a WACZ."
            )
        listener = listen(bind)
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket: socket.socket = listener
        self.url, self._place, self._pattern, self._at = listening_url(listener), storage.place, pattern, at

    def reply_to(self, request: ReplayRequest) -> Reply:
        try:
            with Storage(self._place) as storage:
                return Browsing(storage, self._pattern, self._at).reply_to(request)
        except KeepnetError as error:
            return notice(503, "The store can't be read", str(error))


class _Handler(BaseHTTPRequestHandler):
    server: ReplayServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def handle(self) -> None:
        with suppress(OSError):  # the browser has hung up
            super().handle()

    def do_GET(self) -> None:
        reply = self._reply()
        is_chunked = "Content-Length" not in reply.headers
        self.send_response(reply.status)
        for name, value in (reply.headers | ({"Transfer-Encoding": "chunked"} if is_chunked else {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        try:
            for piece in filter(None, reply.body):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if is_chunked else piece)
            self.wfile.write(b"0\r\n\r\n" * is_chunked)
        except KeepnetError:  # without its last chunk, the browser knows that the body broke off
            self.close_connection = True

    do_HEAD = do_GET  # noqa: N815

    def _reply(self) -> Reply:
        own = normalize(f"http://{self.headers.get('Host', 'localhost')}/")
        if own is None or not is_loopback(hostname_of(own)):  # or another site could point its name here, and read on
            return notice(403, "This is only for this machine", f"Open it as {self.server.url}")
        use = self.headers.get("Sec-Fetch-Dest")
        is_shown = use in _SHOWN if use else "text/html" in self.headers.get("Accept", "")
        return self.server.reply_to(ReplayRequest(self.path, is_shown, use not in (None, "document")))

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing: a page makes dozens of requests."""
