"""Made-up web addresses for local files.

With one, a file's links resolve as they would in a browser: `/x` is told from `x`, and `//host/x` leaves the site.
Its host says how the link was meant, and which folder `/` is.
"""

import re
from pathlib import Path
from typing import NamedTuple

from keepnet.urls.normal import normalize

SERVED, ON_GITHUB, GENERATED = "r", "m", "g"

_DISK = "/~disk~"  # under this, an address spells out a file's whole path
_ADDRESS = re.compile(rf"https://([rmg])(\d+)\.files\.invalid({_DISK}(?=/))?(/[^?]*)")


class Address(NamedTuple):
    meaning: str
    root: int
    path: str
    is_from_root: bool  # or else from the top of the disk


def address_of(file: Path, meaning: str, root: int = 0) -> str:
    url = f"https://{meaning}{root}.files.invalid{_DISK}{file.as_uri().removeprefix('file://')}"
    return normalize(url) or url


def read_address(url: str) -> Address | None:
    found = _ADDRESS.match(url)
    return Address(found[1], int(found[2]), found[4], not found[3]) if found else None


def meaning_of(url: str) -> str | None:
    return address.meaning if (address := read_address(url)) else None
