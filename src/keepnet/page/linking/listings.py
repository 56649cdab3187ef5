"""FTP folder listings, in the Unix and the DOS style."""

import re
from collections.abc import Iterator
from urllib.parse import quote

_UNIX = re.compile(r"([-dl])\S{9,}\s.*?\s\w{3}\s+\d\d?\s+(?:\d{4}|\d\d?:\d\d) (.+)")
_DOS = re.compile(r"\d\d-\d\d-\d{2,4}\s+\d\d:\d\d(?:[AP]M)?\s+(<DIR>|\d+)\s+(.+)")


def names_in(listing: bytes) -> Iterator[str]:
    """Gives relative links, with a slash after each folder."""
    for line in listing.decode("latin-1").replace("\r", "").split("\n"):
        if entry := _UNIX.fullmatch(line[:2000]) or _DOS.fullmatch(line[:2000]):
            name = entry[2].partition(" -> ")[0] if entry[1] == "l" else entry[2]
            if name not in (".", "..") and "/" not in name:
                yield quote(name, "", "latin-1") + "/" * (entry[1] in ("d", "<DIR>"))
