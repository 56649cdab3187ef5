"""Writes settings' values as a person would type them, so that each reads back as itself."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from keepnet.errors import UsageError
from keepnet.settings.schema import Option

_UNITS = {
    "T": (("d", 86400), ("h", 3600), ("m", 60), ("s", 1), ("ms", 0.001)),
    "SIZE": (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)),
    "RATE": (("/s", 1), ("/m", 1 / 60), ("/h", 1 / 3600), ("/d", 1 / 86400)),
    "SHARE": (("%", 0.01),),
}


def lines_of(option: Option, value: Any) -> list[str]:
    """Gives a line for each value of a setting that may have several, and otherwise one."""
    if not isinstance(value, list | tuple):
        return [with_unit(option, value) or str(value)]
    if not all(isinstance(one, int) for one in value):
        return list(value)
    spans = [[code for _, code in span] for _, span in groupby(enumerate(value), lambda pair: pair[1] - pair[0])]
    return [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]


def with_unit(option: Option, value: Any) -> str | None:
    """Gives a time, a size, a rate or a share in the largest unit that is exact."""
    return next(_with_units(option, value), None)


def _with_units(option: Option, value: Any) -> Iterator[str]:
    if value == 0 and option.metavar in ("RATE", "T"):
        yield "off" if option.metavar == "RATE" else "0s"
    texts = [f"{round(value / size)}{unit}" for unit, size in _UNITS.get(option.metavar or "", ())]
    if option.metavar == "RATE":
        texts += [f"1/{round(1 / (value or 1))}s", f"{value}/s"]
    for text in texts:
        with suppress(UsageError):
            if option.read(text) == value:
                yield text
