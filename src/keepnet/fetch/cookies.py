"""A run's cookies, as lines of a Netscape cookies.txt. libcurl reads and matches them, and this only keeps them.

Each fetcher has a copy of the jar. The coordinator passes every change to all of them in one order, so they agree.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

import pycurl

_Key = tuple[str, bytes]  # a cookie's domain, and the rest of what tells it from others


class CookieChange(NamedTuple):
    line: bytes
    is_removal: bool = False


class CookieJar:
    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        self._by_domain: dict[str, dict[bytes, bytes]] = {}
        self._unsent: list[CookieChange] = []
        self._unconfirmed: Counter[_Key] = Counter()
        self.apply([CookieChange(line) for line in lines])

    @property
    def lines(self) -> list[bytes]:
        return [line for cookies in self._by_domain.values() for line in cookies.values()]

    def lines_for(self, hostname: str) -> list[bytes]:
        """Gives the cookies of a host and of the domains above it."""
        lines: list[bytes] = []
        while self._by_domain and hostname:
            if cookies := self._by_domain.get(hostname):
                lines += cookies.values()
            hostname = hostname.partition(".")[2]
        return lines

    def note_answer(self, before: Sequence[bytes], after: Sequence[bytes]) -> None:
        """Takes in what an answer did to the cookies that its request was given."""
        kept, old = set(map(_key_of, after)), set(before)
        changes = [CookieChange(line, True) for line in before if _key_of(line) not in kept]
        for change in changes + [CookieChange(line) for line in after if line not in old]:
            self._put(change)
            self._unsent.append(change)
            self._unconfirmed[_key_of(change.line)] += 1

    def take_changes(self) -> list[CookieChange]:
        changes, self._unsent = self._unsent, []
        return changes

    def apply(self, changes: Iterable[CookieChange]) -> None:
        """Takes in another jar's changes. One of our own that is not confirmed yet comes later, so it stands."""
        for change in changes:
            if _key_of(change.line) not in self._unconfirmed:
                self._put(change)

    def confirm(self, changes: Iterable[CookieChange]) -> None:
        """Notes that our own changes have had their turn."""
        self._unconfirmed -= Counter(_key_of(change.line) for change in changes)

    def _put(self, change: CookieChange) -> None:
        domain, name = _key_of(change.line)
        cookies = self._by_domain.setdefault(domain, {})
        if not change.is_removal:
            cookies[name] = change.line
        elif cookies.pop(name, None) and not cookies:
            del self._by_domain[domain]


def as_libcurl_writes(lines: Iterable[bytes]) -> list[bytes]:
    """Respells cookies from a file, so that one which an answer leaves alone is not taken for changed."""
    with closing(pycurl.Curl()) as curl:
        curl.setopt(pycurl.COOKIEFILE, "")
        for line in lines:
            curl.setopt(pycurl.COOKIELIST, line)
        return list(curl.getinfo_raw(pycurl.INFO_COOKIELIST))


def _key_of(line: bytes) -> _Key:
    domain, has_subdomains, path, _, _, name = line.split(b"\t")[:6]
    bare = domain.removeprefix(b"#HttpOnly_").lstrip(b".").lower()
    return bare.decode("latin-1"), b"\t".join((has_subdomains, path, name))
