"""A server on raw sockets, which can misbehave in any way."""

import socket
import struct
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass

PAGE = '<a href="/leaf">x</a>'


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    at: float
    connection: socket.socket
    site: "Site"


def reply(body="", status=200, type="text/html; charset=utf-8", headers=()):
    """The bytes of a well-formed response."""
    body = body.encode() if isinstance(body, str) else body
    fields = ({"Content-Type": type} if type else {}) | {"Content-Length": len(body)} | dict(headers)
    head = f"HTTP/1.1 {status} X\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return head.encode("latin-1") + b"\r\n" + body


def redirect(target, status=302, headers=()):
    return reply(status=status, headers={"Location": target, **dict(headers)})


def links(*urls):
    return "".join(f'<a href="{url}">link</a>\n' for url in urls)


def raw(data):
    """Sends these bytes whatever was asked, and hangs up."""
    return lambda request: request.connection.sendall(data)


def reset(request):
    request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def hang(request):
    request.site.closing.wait()


def endless(type, piece=b"x" * 1024, pause=0.01, first=b""):
    def handle(request):
        request.connection.sendall(
            f"HTTP/1.1 200 OK\r\nContent-Type: {type}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
        )
        data = first or piece
        while not request.site.closing.is_set():
            request.connection.sendall(b"%x\r\n%s\r\n" % (len(data), data))
            data = piece
            time.sleep(pause)

    return handle


def in_turn(*answers):
    """Each once, and the last for ever."""
    left = list(answers)
    return lambda request: _answer(left.pop(0) if len(left) > 1 else left[0], request)


def after(event, answer):
    """Held until the event is set: an order of arrival that no load on the machine can change."""
    return lambda request: _answer(answer, request) if event.wait(60) else None


def with_etag(body, type="text/html; charset=utf-8"):
    tag = f'"{zlib.crc32(body.encode())}"'
    return lambda request: (
        b"HTTP/1.1 304 Not Modified\r\n\r\n"
        if request.headers.get("if-none-match") == tag
        else reply(body, type=type, headers={"ETag": tag})
    )


def _answer(answer, request):
    answer = answer(request) if callable(answer) else answer
    return reply(answer) if isinstance(answer, str) else answer


class Site:
    """`site[path]` is HTML, a response's bytes, or a function of the request that gives either, or None to hang up."""

    def __init__(self, tls=None, host="127.0.0.1"):
        self._listener = socket.create_server((host, 0), backlog=512)
        self._tls, self._answers, self._connections = tls, {}, set()
        self.port = self._listener.getsockname()[1]
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self.url = self.origin + "/"
        self.fallback = reply("Not here", 404)
        self.log = []
        self.closing = threading.Event()

    def __setitem__(self, path, answer):
        self._answers[path] = answer

    def __delitem__(self, path):
        del self._answers[path]

    def update(self, answers):
        self._answers.update(answers)

    @property
    def requested(self):
        """Sorted, since requests run side by side; less robots.txt and a check's probe."""
        return sorted(
            one.path for one in list(self.log) if one.path != "/robots.txt" and "keepnet-probe" not in one.path
        )

    def requests_for(self, path):
        return [one for one in list(self.log) if one.path == path]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.closing.set()
        for open_socket in (self._listener, *list(self._connections)):
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, connection):
        with suppress(OSError, ValueError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            self._connections.add(connection)
            with connection.makefile("rb") as reader:
                while self._serve_one(connection, reader):
                    pass
        self._connections.discard(connection)
        connection.close()

    def _serve_one(self, connection, reader):
        if not reader.peek(1)[:1].isalpha():  # closed, or TLS on a plain port
            return False
        method, path, _ = reader.readline().decode("latin-1").split(" ")
        headers = {}
        while line := reader.readline().decode("latin-1").strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        body = reader.read(int(headers.get("content-length", 0)))
        request = Request(method, path, headers, body, time.time(), connection, self)
        self.log.append(request)
        if (answer := _answer(self._answers.get(path, self.fallback), request)) is None:
            return False
        connection.sendall(answer.partition(b"\r\n\r\n")[0] + b"\r\n\r\n" if method == "HEAD" else answer)
        return True


def numbered_pages(site, count, padding=0):
    """A tree of pages that all link home. Gives their paths."""
    site["/"] = links("/p/0")
    for number in range(count):
        children = (f"/p/{child}" for child in range(3 * number + 1, min(3 * number + 4, count)))
        site[f"/p/{number}"] = f"<title>Page {number}</title>{links('/', *children)}<p>{'word ' * padding}"
    return sorted(["/", *(f"/p/{number}" for number in range(count))])


class InFlight:
    """Counts the requests that are being answered. One is no longer counted before its answer is sent."""

    def __init__(self):
        self._lock, self._now, self.most = threading.Lock(), 0, 0

    def counting(self, answer, pause=0.002):
        def handle(request):
            with self._lock:
                self._now += 1
                self.most = max(self.most, self._now)
            time.sleep(pause)
            with self._lock:
                self._now -= 1
            return _answer(answer, request)

        return handle


def assert_spaced(requests, since, interval):
    """None of the requests can have been sent before `since`, so no load on the machine can make this fail."""
    times = sorted(request.at for request in requests)
    assert len(times) > 3
    assert [turn for turn, at in enumerate(times) if at - since < turn * interval - 0.005] == []
