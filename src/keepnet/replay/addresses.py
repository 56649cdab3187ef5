"""Replay's addresses: `/20260301093000/URL`. A time may be shorter, or have three more digits for milliseconds."""

import re
from calendar import monthrange
from datetime import UTC, datetime

from keepnet import clock
from keepnet.errors import UsageError
from keepnet.urls.keys import route_in
from keepnet.urls.normal import NETWORK_SCHEMES, normalize, with_scheme

_LATEST = "99991231235959999"
_LENGTHS = (4, 6, 8, 10, 12, 14, 17)
_SCHEME = re.compile(r"(?i)^((?:https?|ftps?):)/*")
_ROUTE = re.compile("%23(?=[/!])")


def address_of(stamp: str, key: str) -> str:
    """Gives a path. A hash route is escaped, since a browser would not send it."""
    return f"/{stamp}/{key.replace('#', '%23')}"


def stamp_of(at: int, until: int | None = None) -> str:
    """Names a time by its second, unless that would reach as far as `until`."""
    return clock.stamp(at) + f"{at % 1000:03}" * (until is not None and until // 1000 == at // 1000)


def exact_stamp(at: int) -> str:
    return stamp_of(at, at)


def time_in(stamp: str) -> int:
    """Gives the last moment of the span that a stamp names."""
    try:
        if len(stamp) not in _LENGTHS:
            raise ValueError(stamp)
        full = stamp + _LATEST[len(stamp) :]
        year, (month, day, hour, minute, second) = int(full[:4]), (int(full[at : at + 2]) for at in range(4, 14, 2))
        day = day if len(stamp) > 6 else monthrange(year, month)[1]
        return clock.from_datetime(datetime(year, month, day, hour, minute, second, tzinfo=UTC)) + int(full[14:])
    except ValueError:
        raise UsageError(f"{stamp} is not a time. Write one as 20260301093000, in UTC, or only its start.") from None


def keys_in(written: str) -> list[str]:
    """Gives the keys that the rest of an address may stand for, the likeliest first."""
    written = _SCHEME.sub(r"\1//", written.strip())
    texts = [written] if "://" in written else [with_scheme(written), f"http://{written}"]
    texts += [_ROUTE.sub("#", text, 1) for text in texts]
    keys = (url + route_in(text) for text in texts if (url := normalize(text)) and url.startswith(NETWORK_SCHEMES))
    return list(dict.fromkeys(keys))
