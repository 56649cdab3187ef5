"""Segments as objects in S3, or in anything that speaks its protocol."""

import os
import re
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from keepnet.errors import StoreError, UnreachableError, need_cluster_extra

if TYPE_CHECKING:
    from obstore.store import S3Store

# With none of these, the client would spend a minute asking a machine's metadata address for keys.
_KEY_SOURCES = (
    *("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_SKIP_SIGNATURE", "KEEPNET_S3_INSTANCE_ROLE"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)
_PASSING = ("RequestTimeout", "IncompleteBody")  # these come with a 400, and mean that an upload stalled
_WINDOW = 2 * 1024**2
_PART = 16 * 1024**2


class _Window(NamedTuple):
    url: str
    start: int
    data: bytes


_recent: deque[_Window] = deque(maxlen=8)
_recent_lock = threading.Lock()


def read(url: str, start: int, length: int) -> Iterator[bytes]:
    """Reads a range. A read that lies close after a recent one takes what follows it too, since a scan will want it."""
    with _recent_lock:
        near = [one for one in _recent if one.url == url and one.start <= start < one.start + len(one.data) + _WINDOW]
    for window in near:
        if start + length <= window.start + len(window.data):
            yield window.data[start - window.start : start - window.start + length]
            return
    for offset in range(start, start + length, _PART):
        wanted = min(_PART, start + length - offset)
        with _client(url) as (client, key):
            data = bytes(client.get_range(key, start=offset, length=max(wanted, _WINDOW * bool(near))))
        if length < _WINDOW:
            with _recent_lock:
                _recent.append(_Window(url, offset, data))
        yield data[:wanted]


def forget_reads() -> None:
    with _recent_lock:
        _recent.clear()


def upload(url: str, file: IO[bytes] | bytes) -> None:
    with _client(url) as (client, key):
        client.put(key, file, chunk_size=_PART, max_concurrency=2)


def size_of(url: str) -> int | None:
    with suppress(FileNotFoundError), _client(url) as (client, key):
        return client.head(key)["size"]
    return None


def delete(url: str) -> None:
    with suppress(FileNotFoundError), _client(url) as (client, key):
        client.delete(key)


def check_bucket(place: str) -> None:
    """Raises if the bucket is missing, which asking for an object can't tell from a missing object."""
    with _client(place + "/") as (client, key):
        client.list_with_delimiter(key + "locks")


@contextmanager
def _client(url: str) -> Iterator[tuple["S3Store", str]]:
    """Yields a bucket's client and the key.

    An object that is missing, or shorter than the range, raises FileNotFoundError.
    """
    need_cluster_extra("obstore", "An archive on S3")
    from obstore.exceptions import BaseError

    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not any(map(os.environ.get, _KEY_SOURCES)):
        raise StoreError(
            f"There are no keys for s3://{bucket}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
            "KEEPNET_S3_INSTANCE_ROLE=1 to use this machine's role."
        )
    try:
        yield _store(bucket, tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))), key
    except (BaseError, FileNotFoundError) as error:
        raise _explain(bucket, error) from None  # its own text can quote a request's signature


@cache
def _store(bucket: str, environment: tuple[tuple[str, str], ...]) -> "S3Store":
    from obstore.store import S3Store

    given = dict(environment)
    endpoint = given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL") or given.get("AWS_ENDPOINT")
    if endpoint and not re.match(r"https?://[^\s/]+", endpoint):
        raise StoreError("Can't read AWS_ENDPOINT_URL. Write it as https://HOST or http://HOST:PORT.")
    retries: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
    options: Any = {"allow_http": (endpoint or "").startswith("http:"), "timeout": timedelta(minutes=2)}
    return S3Store(bucket, client_options=options, retry_config=retries)


def _explain(bucket: str, error: Exception) -> Exception:
    text = str(error)
    code = found[1] if (found := re.search(r"<Code>(\w+)</Code>", text)) else ""
    if code == "NoSuchBucket":
        return StoreError(f"There is no bucket {bucket}. Make it, or check its name and AWS_ENDPOINT_URL.")
    if isinstance(error, FileNotFoundError) or code == "InvalidRange":
        return FileNotFoundError(2, "the object is missing or cut short")
    if code == "InvalidObjectState":
        return StoreError(
            f"A segment in s3://{bucket} is in an archive class such as Glacier. Restore it there, and keep the "
            "segments that you query in a class that can be read at once."
        )
    is_refused = re.search(r"\b40[013] |Received redirect", text) or "Missing SecretAccessKey" in text
    if is_refused and code not in _PASSING:
        return StoreError(
            f"s3://{bucket} refused the request{f' ({code})' * bool(code)}. "
            "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION, and the bucket's rights."
        )
    return UnreachableError(
        f"Can't reach s3://{bucket}{f' ({code})' * bool(code)}. What was saved is safe. "
        "Check AWS_ENDPOINT_URL, and that the server is up."
    )
