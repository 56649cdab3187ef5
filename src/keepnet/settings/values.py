"""Readers of single values. Each takes a flag's text or a TOML or Python value, and can read its own result again."""

import math
import os
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from keepnet import clock
from keepnet.errors import UsageError, did_you_mean

T = TypeVar("T")

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1} | {
    letter + tail: 1024**power for power, letter in enumerate("kmgt", 1) for tail in ("", "b", "ib")
}
_AMOUNT = re.compile(r"(\d+(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+)\s*([a-z]*)")
_LARGEST = 10**15


def _amount(value: object, units: dict[str, float] | dict[str, int], example: str) -> float:
    match = _AMOUNT.fullmatch(str(value).strip().lower())
    if match is None or match[2] not in units or not float(match[1]) * units[match[2]] < _LARGEST:
        raise UsageError(f"can't read {value!r}; write {example}")
    return float(match[1]) * units[match[2]]


def duration(value: object) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return _amount(value, _SECONDS, "a duration such as 30s, 1h or 7d")


def positive_duration(value: object) -> float:
    if (seconds := duration(value)) == 0:
        raise UsageError("must be more than 0; write a duration such as 30s")
    return seconds


def size(value: object) -> int:
    if (amount := int(_amount(value, _BYTES, "a size such as 128KB or 10MB"))) == 0:
        raise UsageError("must be more than 0; write a size such as 10MB")
    return amount


def rate(value: object) -> float:
    """Requests a second, where 0 is no limit."""
    if value is False or str(value).strip().lower() == "off" or (isinstance(value, float) and value == 0):
        return 0.0
    count, _, period = str(value).strip().lower().partition("/")
    try:
        per_second = float(count) / duration(period if period[:1].isdigit() else "1" + (period.strip() or "s"))
    except (ValueError, ZeroDivisionError):
        per_second = 0
    if not 0 < per_second < math.inf:
        raise UsageError(f"can't read {value!r}; write a rate such as 5/s or 60/m, or off")
    return per_second


def share(value: object) -> float:
    """Reads a percentage, or a number from 0 to 1."""
    found = re.fullmatch(r"(\d+(?:\.\d*)?(?:e-\d+)?|\.\d+)\s*(%?)", str(value).strip())
    if found is None or (amount := float(found[1]) / (100 if found[2] else 1)) > 1:
        raise UsageError(f"can't read {value!r}; write a share from 0% to 100%")
    return amount


def whole(least: int, most: int = _LARGEST) -> Callable[[object], int]:
    def read(value: object) -> int:
        text = str(value).strip()
        if not re.fullmatch(r"-?[0-9]{1,20}", text) or not least <= int(text) <= most:
            span = f"{least} or more" if most == _LARGEST else f"from {least} to {most}"
            raise UsageError(f"can't use {value!r}; write a whole number, {span}")
        return int(text)

    return read


def switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    if str(value).lower() not in ("true", "false", "yes", "no", "on", "off"):
        raise UsageError(f"can't read {value!r}; write true or false")
    return str(value).lower() in ("true", "yes", "on")


def text(value: object) -> str:
    if not isinstance(value, str) or re.search("[\0\r\n\ud800-\udfff]", value):
        raise UsageError("must be one line of text")
    return value


def one_of(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise UsageError(f"{value!r} is not one of {', '.join(choices)}.{did_you_mean(word, choices)}")
        return word

    return read


def each(read: Callable[[object], T], *, commas: bool = False) -> Callable[[object], tuple[T, ...]]:
    """Reads one value or a list of them."""

    def read_all(value: object) -> tuple[T, ...]:
        values = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
        if commas:
            values = [part.strip() for given in values for part in str(given).split(",") if part.strip()]
        return tuple(read(given) for given in values)

    return read_all


def pattern(value: object) -> str:
    from keepnet.urls.patterns import compile_pattern

    source = text(value.pattern if isinstance(value, re.Pattern) else value)
    compile_pattern(source)
    return source


def url(value: object) -> str:
    from keepnet.urls.normal import read_url

    return read_url(text(value))


def path(value: object) -> str:
    """Makes a path absolute, so that a saved crawl works from any folder."""
    given = text(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return os.path.abspath(os.path.expanduser(given))  # noqa: PTH100, PTH111 - keeps symbolic links as they are named


def existing_folder(value: object) -> str:
    if not Path(found := path(value)).is_dir():
        raise UsageError(f"there is no folder {value}")
    return found


def moment(value: object, *, end_of_day: bool = False) -> int:
    """Reads a time, a date, or a duration before now. A date means its start, or its end where it closes a span."""
    if isinstance(value, datetime):
        return clock.from_datetime(value)
    written = str(value).strip().upper().removesuffix("UTC").strip()
    try:
        if re.fullmatch(r"[\d.]+\s*[A-Z]+( AGO)?", written):
            return max(0, clock.now() - int(duration(written.removesuffix("AGO")) * 1000))
        if re.fullmatch(r"\d{14}", written):  # as in an address of `replay`
            written = f"{written[:8]}T{written[8:]}"
        if len(written) <= 10:
            day = date.fromisoformat(written)
            return clock.from_datetime(datetime(day.year, day.month, day.day, tzinfo=UTC)) + end_of_day * 86_399_999
        # A time that is given to the second, as the product shows them, covers that second.
        return clock.from_datetime(datetime.fromisoformat(written)) + (end_of_day and "." not in written) * 999
    except ValueError:
        raise UsageError(f"Can't read the time {value!r}. Write 2026-03-01, 2026-03-01T09:30:00Z or 7d.") from None


def crawl_name(value: object) -> str:
    if not re.fullmatch(r"\w[\w-]{0,99}", name := str(value)):
        raise UsageError(
            f"The name {value!r} won't do. Use up to 100 letters, digits, dashes and underscores; no dots."
        )
    return name
