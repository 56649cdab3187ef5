"""Times are whole milliseconds since 1970, in UTC."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now() -> int:
    return time.time_ns() // 1_000_000


def keep_trying(attempt: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not attempt():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _MILLISECOND


def from_datetime(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND


def from_iso(text: str) -> int:
    return from_datetime(datetime.fromisoformat(text))


def stamp(moment: int) -> str:
    """Gives the fourteen digits by which web archives name a second."""
    return "".join(filter(str.isdigit, _iso_second(moment // 1000)))


def iso(moment: int | datetime) -> str:
    if isinstance(moment, int):
        return f"{_iso_second(moment // 1000)}.{moment % 1000:03}Z"
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@lru_cache(maxsize=64)
def _iso_second(second: int) -> str:
    return to_datetime(1000 * second).isoformat().removesuffix("+00:00")


def readable(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S")


def http_date(moment: int) -> str:
    from email.utils import formatdate

    return formatdate(moment / 1000, usegmt=True)


def from_http_date(text: str | None) -> int | None:
    from email.utils import parsedate_to_datetime  # slow to load, and seldom needed

    try:
        return from_datetime(parsedate_to_datetime(text or ""))
    except (ValueError, OverflowError):
        return None
