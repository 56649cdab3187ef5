"""Text for people. Pages are untrusted, so what they say must stay text wherever it is shown."""

import re

# Control characters, and the marks that reorder text on screen.
_LIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+")


def inert(text: str) -> str:
    """Makes text that can't drive a terminal. Tabs and line feeds stay."""
    return _LIVE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 10_000) -> str:
    line = inert(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def no_formula(cell: str) -> str:
    """Makes a cell that a spreadsheet won't run."""
    is_live = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return "'" + cell if is_live and not _PLAIN_NUMBER.fullmatch(cell) else cell


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
