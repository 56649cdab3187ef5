"""One answer as it arrives: how much to keep, where to keep it, and when to give up."""

import socket
import tempfile
from pathlib import Path
from typing import IO

from keepnet import clock
from keepnet.fetch.request import Request
from keepnet.model import Cut, Response
from keepnet.page.http.headers import LISTING_TYPE, declared_size, has_links, parse_head
from keepnet.settings.common import PAGE_TIMEOUTS
from keepnet.urls.normal import FTP_SCHEMES

_FILE_IN_MEMORY = 1024**2
_PAGE_IN_MEMORY = 4 * 1024**2  # it has to be in memory for its parse in any case
# Ending a transfer early costs the connection, so a body this small is read and dropped.
_WORTH_DRAINING = 64 * 1024
_SLOWEST = 1024  # bytes a second
_ABORT = 0


class Transfer:
    def __init__(self, request: Request, spool: Path, started: float) -> None:
        self.request, self.started, self.ended = request, started, started
        self.response = Response(request.url, clock.now())
        self.lines: list[bytes] = []
        self.is_ftp = request.url.startswith(FTP_SCHEMES)
        self.is_refused = False  # by the private-address guard
        self.in_tunnel = False  # the headers so far may be a proxy's
        self.sockets: list[socket.socket] = []
        self.local_error: OSError | None = None
        self._spool = spool
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None
        self._limit: int | None = None  # known once the headers are
        self._is_page = False
        self._received = 0
        self._mark = (started, 0)

    def write(self, piece: bytes) -> int | None:
        self._received += len(piece)
        if self._limit is None:
            self.read_head()
        if self._limit is None:
            return _ABORT
        response = self.response
        if response.cut is None and self._received > self._limit:
            response.cut = Cut.LENGTH
            if not self._is_page:
                self.drop_body()
            elif self._keep(piece[: self._limit - response.size]) == _ABORT:
                return _ABORT
        if response.cut is not None:
            is_small = (declared_size(response.headers) or _WORTH_DRAINING) < _WORTH_DRAINING
            return None if is_small and not self._is_page else _ABORT
        return self._keep(piece)

    def read_head(self) -> None:
        """Takes the last block of headers: a proxy's and 1xx answers come before it."""
        if self._limit is not None or (self.in_tunnel and not self._received):
            return
        response, limits = self.response, self.request.limits
        if self.is_ftp:
            if not self._received and not self.lines:
                return
            response.status, response.headers = 200, {"content-type": _ftp_type(self.request.url)}
        else:
            head = b"".join(self.lines)
            head = head[head.rfind(b"\nHTTP/") + 1 :]
            status, headers = parse_head(head)
            is_whole = self._received or not b"".join(self.lines[-1:]).strip()
            if status is None or status < 200 or not is_whole:
                return
            response.status, response.headers, response.head = status, headers, head
        self._is_page = has_links(response.headers)
        self._limit = limits.page_size if self._is_page else limits.file_size
        if self.request.method == "HEAD" or not self._limit:
            response.cut = Cut.UNWANTED
        elif not self._is_page and (declared_size(response.headers) or 0) > self._limit:
            response.cut = Cut.LENGTH

    def is_overdue(self, now: float, timeout: float) -> bool:
        """Says whether to end the transfer: it has stalled, or all that is wanted has come.

        Ask a few times a second.
        """
        if self._limit is None and not self.is_ftp:
            self.read_head()
            if self._limit is not None:
                self._mark = (now, self._received)
        since, received = self._mark
        if self._received - received >= _SLOWEST * (now - since) and self._received > received:
            self._mark = (now, self._received)
        elif now - since > timeout or (self.response.cut is not None and now - since > 0.5):
            return True
        return self._is_page and now - self.started > PAGE_TIMEOUTS * timeout

    def finish(self) -> Response:
        response = self.response
        response.elapsed_ms = round((self.ended - self.started) * 1000)
        if self._file is not None:
            self._file.close()
            response.body_file = self._file.name
        else:
            response.body = b"".join(self._pieces)
        return response

    def drop_body(self) -> None:
        self._pieces.clear()
        self.response.size = 0
        if self._file is not None:
            self._file.close()
            Path(self._file.name).unlink(missing_ok=True)
            self._file = None

    def _keep(self, piece: bytes) -> int | None:
        self.response.size += len(piece)
        self._pieces.append(piece)
        if self.response.size <= (_PAGE_IN_MEMORY if self._is_page else _FILE_IN_MEMORY):
            return None
        try:
            if self._file is None:
                self._file = tempfile.NamedTemporaryFile(dir=self._spool, delete=False, buffering=0)  # noqa: SIM115
            data = memoryview(b"".join(self._pieces))
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self.local_error = error
            return _ABORT
        self._pieces.clear()
        return None


def _ftp_type(url: str) -> str:
    import mimetypes

    if url.endswith("/"):
        return LISTING_TYPE
    media_type, coding = mimetypes.guess_type(url)
    return media_type if media_type and not coding else "application/octet-stream"
