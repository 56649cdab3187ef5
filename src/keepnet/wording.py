"""Text for people. Pages are untrusted, so what they say must stay text wherever it is shown."""

import itertools
import json
import os
import re
from collections.abc import Container

# Control characters, and the marks that reorder text on screen.
_LIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+")


def inert(text: str) -> str:
    """Makes text that can't drive a terminal. Tabs and line feeds stay."""
    return _LIVE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 10_000) -> str:
    return clipped(inert(" ".join(text.split())), limit)


def no_formula(cell: str) -> str:
    """Makes a cell that a spreadsheet won't run."""
    is_live = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return "'" + cell if is_live and not _PLAIN_NUMBER.fullmatch(cell) else cell


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unique_name(stem: str, taken: Container[str], separator: str = "_") -> str:
    """Gives a name that is not taken: the stem, or else the stem with the lowest number from 2 that is free."""
    names = itertools.chain([stem], (f"{stem}{separator}{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def bytes_text(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 1024:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TB"


def seconds_text(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def without_password(url: str) -> str:
    scheme, _, rest = url.partition("://")
    account, _, address = rest.rpartition("@")
    user = account.partition(":")[0]
    return f"{scheme}://{user}{'@' * bool(user)}{address.partition('?')[0]}"


def excerpts(old: str, new: str, limit: int) -> tuple[str, str]:
    """Cuts two versions of a text to a limit, from a little before where they first differ."""
    start = max(0, len(os.path.commonprefix([old, new])) - limit // 4) * (max(len(old), len(new)) > limit)
    before, after = ("…" * bool(start) + text[start:] for text in (old, new))
    return clipped(before, limit), clipped(after, limit)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def value_text(value: object) -> str:
    """Writes a field's value for a person."""
    if value in (None, []):
        return "(empty)"
    if isinstance(value, list):
        return ", ".join(map(value_text, value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | dict) else str(value)
