"""Decides which fetcher gets which of the frontier's URLs, and how much of each host's concurrency with them.

A fetcher is given claims ahead of need, so that it never waits for the coordinator. It keeps to its *share* of the
host's concurrency, and the shares of one host never add up to more than --host-concurrency.
"""

import math
import zlib
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.scope.policy import Policy
from keepnet.store.rows.visits import Visit

FETCHER_RATE = 100.0  # pages a second that one fetcher can be trusted with, however large they are
_MOST_AHEAD = 4096  # over all hosts, apart from what their speed earns them
_SPEED_WINDOW = 0.15  # two of these are longer than a commit, during which no claim is handed out
_STALL = 2.0


class Assignment(NamedTuple):
    host: str
    share: int
    rate: float
    visits: list[Visit]


@dataclass(slots=True)
class _Lane:
    """One fetcher's work on one host."""

    active_at: float
    share: int = 0
    claims: int = 0
    done: int = 0  # in this window of time
    done_before: int = 0
    window_ends: float = 0

    @property
    def most_in_flight(self) -> int:
        return min(self.share, self.claims)

    def lately_done(self, now: float) -> int:
        if now > self.window_ends:
            self.done_before = self.done if now < self.window_ends + _SPEED_WINDOW else 0
            self.done, self.window_ends = 0, now + _SPEED_WINDOW
        return self.done + self.done_before


@dataclass(slots=True)
class _Host:
    rate: float
    lanes: dict[int, _Lane] = field(default_factory=dict)


class Scheduler:
    def __init__(self, frontier: Frontier, policy: Policy, most_hosts: int) -> None:
        """No more than `most_hosts` are worked on at once."""
        self._frontier, self._policy, self._most_hosts = frontier, policy, most_hosts
        self._concurrency = policy.settings.host_concurrency
        self._active: dict[str, _Host] = {}
        self._waiting: OrderedDict[str, None] = OrderedDict()
        self._changed: dict[str, None] = {}  # active hosts that may have room or work. Any other has claims out
        self._claims: dict[int, tuple[int, Visit]] = {}  # with their fetchers, by URL ID
        self._split: set[str] = set()
        self._demand = 0.0
        self.is_starved = False  # a host has run out of URLs since this was last cleared

    @property
    def claimed(self) -> int:
        return len(self._claims)

    @property
    def is_idle(self) -> bool:
        return not (self._claims or self._changed or self._waiting)

    def fetchers_wanted(self) -> int:
        """Takes on hosts as far as there is room, and gives how many fetchers they could keep busy."""
        for name in self._frontier.take_news():
            (self._changed if name in self._active else self._waiting)[name] = None
        while self._waiting and len(self._active) < self._most_hosts:
            name, _ = self._waiting.popitem(last=False)
            if first := self._frontier.peek(name):
                self._active[name] = host = _Host(self._policy.rate_for(first.url))
                self._changed[name] = None
                self._demand += self._demand_of(host)
        return max(1, math.ceil(self._demand - 1e-6))

    def assign(self, fetchers: Sequence[int], now: float) -> dict[int, list[Assignment]]:
        """Claims what each of these fetchers has room for."""
        assigned: dict[int, list[Assignment]] = defaultdict(list)
        while self.fetchers_wanted() and self._changed:
            changed, self._changed = self._changed, {}
            for name in changed:
                self._fill(name, host := self._active[name], fetchers, now, assigned)
                if not host.lanes:
                    self._demand -= self._demand_of(self._active.pop(name))
        return assigned

    def finish(self, url_id: int, now: float) -> Visit:
        """Ends a claim that has a result."""
        visit, lane = self._end(url_id)
        lane.done, lane.active_at = lane.done + 1, now
        return visit

    def take_back(self, url_id: int) -> Visit:
        """Ends a claim that has none."""
        return self._end(url_id)[0]

    def claims_of(self, fetcher: int) -> list[int]:
        return [url_id for url_id, (holder, _) in self._claims.items() if holder == fetcher]

    def stalled(self, now: float) -> list[tuple[int, str]]:
        """Gives each fetcher and host whose claims wait behind slow requests, while another fetcher could take them."""
        stalled = []
        for name in self._split:
            for fetcher, lane in self._active[name].lanes.items():
                if lane.claims > lane.share and now > lane.active_at + _STALL:
                    stalled.append((fetcher, name))
        return stalled

    def _end(self, url_id: int) -> tuple[Visit, _Lane]:
        fetcher, visit = self._claims.pop(url_id)
        lane = self._active[visit.host].lanes[fetcher]
        lane.claims -= 1
        self._changed[visit.host] = None
        return visit, lane

    def _fill(
        self, name: str, host: _Host, fetchers: Sequence[int], now: float, assigned: dict[int, list[Assignment]]
    ) -> None:
        shares = self._shares(name, host, fetchers)
        for fetcher in shares:
            host.lanes.setdefault(fetcher, _Lane(now))
        for left, fetcher in enumerate(sorted(shares, key=lambda one: host.lanes[one].claims), -len(shares)):
            lane = host.lanes[fetcher]
            others = sum(one.most_in_flight for one in host.lanes.values() if one is not lane)
            share = min(shares[fetcher], self._concurrency - others)
            if share < max(1, lane.most_in_flight):  # a share is lowered only once its claims have fallen that far
                continue
            fair_part = math.ceil(self._frontier.waiting_on(name) / -left)
            visits = self._frontier.claim(
                name, min(self._claims_ahead(lane, share, len(shares), now) - lane.claims, fair_part)
            )
            if visits or (lane.claims and share != lane.share):
                lane.share, lane.claims = share, lane.claims + len(visits)
                self._claims.update((visit.url_id, (fetcher, visit)) for visit in visits)
                assigned[fetcher].append(Assignment(name, share, host.rate, visits))
        self.is_starved = self.is_starved or not self._frontier.waiting_on(name)
        if not any(lane.claims for lane in host.lanes.values()):
            host.lanes.clear()
        (self._split.add if len(shares) > 1 and host.lanes else self._split.discard)(name)

    def _claims_ahead(self, lane: _Lane, share: int, lanes: int, now: float) -> int:
        if lanes > 1 and lane.claims and now > lane.active_at + _STALL:
            return share
        if not lane.claims:
            lane.active_at = now
        # More than its share, since a claim that waits for a retry or a browser holds none of that.
        return max(1, min(4 * share + 4, _MOST_AHEAD // len(self._active))) + lane.lately_done(now)

    def _shares(self, name: str, host: _Host, fetchers: Sequence[int]) -> dict[int, int]:
        """Splits a host's concurrency. A host that one fetcher can serve stays with one, and keeps its connections."""
        count = min(len(fetchers), self._concurrency, math.ceil(self._demand_of(host)))
        first, (share, extra) = zlib.crc32(name.encode()), divmod(self._concurrency, count)
        return {fetchers[(first + step) % len(fetchers)]: share + (step < extra) for step in range(count)}

    def _demand_of(self, host: _Host) -> float:
        """Gives how many fetchers a host could keep busy."""
        return min(host.rate / FETCHER_RATE, self._concurrency) if host.rate else self._concurrency
