"""The CDXJ index of a WARC: a line for each answer, sorted by the form of its URL that replay tools look up."""

import heapq
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, Self
from urllib.parse import quote_from_bytes, unquote_plus, unquote_to_bytes, urlencode

from keepnet import clock
from keepnet.settings.bodies import is_json
from keepnet.urls.normal import hostname_of, origin_of

_IN_MEMORY = 64 * 1024**2
_LONGEST_QUERY = 4096
_UNESCAPED = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) not in "#%")
_WWW = re.compile(r"^www\d*\.")
_PATH_SESSION = re.compile(r"(?<=/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(?=[^?]+\.aspx)")
_QUERY_SESSIONS = [
    re.compile(f"^(.*)(?:{session})(?:&(.*))?$")
    for session in (
        "jsessionid=[0-9a-z]{32}",
        "phpsessid=[0-9a-z]{32}",
        "sid=[0-9a-z]{32}",
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]


class Entry(NamedTuple):
    url: str
    date: int
    method: str
    body: str | None
    media_type: str | None
    status: int | None
    digest: str | None
    offset: int
    length: int


class Index:
    """Sorts any number of lines, in temporary files once they are many."""

    def __init__(self, filename: str) -> None:
        self._filename, self._files = filename, ExitStack()
        self._lines: list[bytes] = []
        self._sorted: list[Iterator[bytes]] = []
        self._size = 0

    def add(self, entry: Entry) -> None:
        self._lines.append(line := line_of(entry, self._filename))
        self._size += len(line)
        if self._size > _IN_MEMORY:
            file = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            file.writelines(sorted(self._lines))
            file.seek(0)
            self._sorted.append(iter(file))
            self._lines, self._size = [], 0

    def __iter__(self) -> Iterator[bytes]:
        return heapq.merge(sorted(self._lines), *self._sorted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()


def line_of(entry: Entry, filename: str) -> bytes:
    fields: dict[str, object] = {"url": entry.url, "mime": entry.media_type, "status": entry.status}
    fields |= {"digest": entry.digest, "length": entry.length, "offset": entry.offset, "filename": filename}
    url = entry.url
    if entry.method != "GET":
        query = _as_query(entry.body or "")[:_LONGEST_QUERY]
        url += f"{'&' if '?' in url else '?'}__wb_method={entry.method}{'&' * bool(query)}{query}"
        fields |= {"requestBody": query, "method": entry.method}
    written = json.dumps({name: str(value) for name, value in fields.items() if value is not None})
    return f"{surt(url)} {clock.stamp(entry.date)} {written}\n".encode()


def surt(url: str) -> str:
    """Gives the sort-friendly form of a URL that is in normal form: `com,example)/a?b=1`."""
    origin, hostname = origin_of(url), hostname_of(url)
    path, _, query = url.removeprefix(origin).partition("#")[0].partition("?")
    port = origin.rpartition(hostname)[2].removeprefix("]")
    host = ",".join(reversed(_WWW.sub("", hostname.strip("[].")).split(".")))
    segments: list[str] = []
    for segment in _escaped_once(path).split("/"):
        if segment == "..":
            segments[-1:] = [] if segments else [".."]
        elif segment not in ("", "."):
            segments.append(segment)
    path, query = _PATH_SESSION.sub("", "/" + "/".join(segments)), _escaped_once(query)
    for session in _QUERY_SESSIONS:
        query = session.sub(r"\1\2", query)
    query = "&".join(sorted(query.split("&"), key=lambda field: field.split("=", 1)))
    return f"{host}{port}){path}{'?' * bool(query)}{query}"


def _escaped_once(text: str) -> str:
    data = text.encode("utf-8", "replace")
    while (plainer := unquote_to_bytes(data)) != data:
        data = plainer
    return quote_from_bytes(data, _UNESCAPED).lower()


def _as_query(body: str) -> str:
    """Gives a request's body as the query that stands for it in an index."""
    if not is_json(body):
        return unquote_plus(body)
    seen: Counter[str] = Counter()

    def fields(name: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict | list):
            for inner in value.items() if isinstance(value, dict) else ((name, one) for one in value):
                yield from fields(*inner)
        elif name:
            seen[name] += 1
            yield name + f".{seen[name]}_" * (seen[name] > 1), str(value)

    try:
        return urlencode(list(fields("", json.loads(body))), errors="replace")
    except (ValueError, RecursionError):
        return ""
