"""Serves the sample site on loopback."""

import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from keepnet.demo.paging import paged_reply
from keepnet.demo.site import reply_to
from keepnet.errors import UsageError


class SampleServer(ThreadingHTTPServer):
    """Set `day` to move the shop's prices."""

    request_queue_size = 128

    def __init__(self, port: int = 0, day: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise UsageError(f"Can't listen on port {port}: {error.strerror}. Choose another with --port.") from error
        self.day = day
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, request: object, client_address: object) -> None:
        """Ignores a client that hangs up."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: SampleServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        sent = self.rfile.read(min(int(self.headers["Content-Length"] or 0), 2**20)).decode("utf-8", "replace")
        day = self.server.day
        reply = paged_reply(self.path, sent if self.command == "POST" else None, day) or reply_to(self.path, day)
        body = reply.body.encode()
        etag = f'"{zlib.crc32(body):x}"'
        is_known = reply.status == 200 and self.headers["If-None-Match"] == etag
        self.send_response(304 if is_known else reply.status)
        headers = {"Content-Type": f"{reply.media_type}; charset=utf-8", "Content-Length": str(len(body)), "ETag": etag}
        for name, value in (headers | {"Location": reply.location, "Link": reply.link}).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and not is_known:
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, since the crawler's own log is the one to read."""
