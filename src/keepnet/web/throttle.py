"""Pauses those who keep giving wrong passwords or tokens."""

import threading
import time
from collections import defaultdict, deque
from ipaddress import ip_address

from django.http import HttpRequest

from keepnet.web.setup import this_server

WINDOW = 300.0
_TRIES_FOR_A_USER, _TRIES_FOR_AN_ADDRESS, _TRIES_THROUGH_A_PROXY = 5, 25, 500
_WRONG_TOKENS = 50  # from an address
Limits = dict[tuple[str, ...], int]


class Throttle:
    def __init__(self) -> None:
        self._tries: dict[tuple[str, ...], deque[float]] = defaultdict(deque)
        self._lock = threading.Lock()

    def admits(self, limits: Limits) -> bool:
        """Counts a try as a failure before its result is known, so that tries made at once count too."""
        tries, now = self._tries, time.monotonic()
        with self._lock:
            for key in [key for key, times in tries.items() if not times or times[-1] < now - WINDOW] * bool(limits):
                del tries[key]
            if any(sum(at > now - WINDOW for at in tries[key]) >= limit for key, limit in limits.items()):
                return False
            for key in limits:
                tries[key].append(now)
        return True

    def refund(self, limits: Limits) -> None:
        with self._lock:
            for times in filter(None, map(self._tries.get, limits)):
                times.pop()


def limits_for(request: HttpRequest, user: str) -> Limits:
    address, limits = _address_of(request)
    return limits | {(address, user.strip()[:150]): _TRIES_FOR_A_USER, (address,): _TRIES_FOR_AN_ADDRESS}


def token_limits_for(request: HttpRequest) -> Limits:
    address, limits = _address_of(request)
    return limits | {(address,): _WRONG_TOKENS}


def _address_of(request: HttpRequest) -> tuple[str, Limits]:
    """Gives the client's address. With --public-url, a proxy on this machine or its network may report that.

    Another machine of that network could report any, so it has a limit of its own too.
    """
    peer, limits = request.META.get("REMOTE_ADDR", ""), Limits()
    address, reported = peer, request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()[:64]
    if reported and this_server().public_url:
        own = getattr(parsed := ip_address(peer), "ipv4_mapped", None) or parsed
        if own.is_loopback or peer == this_server().host:
            address = reported
        elif own.is_private:
            address, limits = reported, {("proxy", peer, ""): _TRIES_THROUGH_A_PROXY}
    return address, limits
