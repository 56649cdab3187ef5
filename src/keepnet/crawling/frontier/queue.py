"""The URLs that a run has yet to visit: a queue for each host, with a bounded window of each in memory."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from keepnet.crawling.frontier.shard import Shard, least_counted_role
from keepnet.crawling.scope.policy import Policy
from keepnet.model import Skip
from keepnet.store.rows.visits import Visit, Visits

_WINDOWS_TOTAL = 20_000
_LEAST_WINDOW, _MOST_WINDOW = 8, 10_000


@dataclass(slots=True)
class _Queue:
    window: deque[Visit] = field(default_factory=deque)
    in_hand: set[int] = field(default_factory=set)  # in the window, or claimed and not yet committed


class Frontier:
    def __init__(self, visits: Visits, policy: Policy, shard: Shard) -> None:
        self._visits, self._policy, self._shard = visits, policy, shard
        self._counted_role = least_counted_role(policy)
        self._queues: dict[str, _Queue] = {}
        self._with_more: set[str] = set()  # in the database
        self._is_closed = False
        self._is_limited = bool(policy.settings.max_pages or policy.settings.max_pages_per_host)
        self._news: dict[str, None] = {}  # hosts that have got work, in the order that they came
        self._unsettled: dict[str, set[int]] = {}  # by host, the claims that count against a limit and have no result
        self._blocked: dict[str, None] = {}  # the hosts that --max-pages keeps waiting
        self.is_full = False  # --max-pages has kept a URL out

    def __contains__(self, host: object) -> bool:
        return host in self._queues or host in self._with_more

    @property
    def breadth(self) -> int:
        """Estimates how many hosts have work."""
        return max(1, len(self._queues), len(self._with_more))

    def look_up(self, hosts: Iterable[str]) -> None:
        """Notes that the database has URLs queued for these hosts."""
        for host in hosts:
            self._with_more.add(host)
            self._news[host] = None

    def add(self, visits: Iterable[Visit]) -> None:
        """Enqueues visits. Call it only after their rows are committed."""
        size = self._window_size()
        for visit in visits:
            host = visit.host
            if self._is_closed or host not in self._shard:
                continue
            self._news[host] = None
            queue = self._queues.get(host)
            if queue is None and host not in self._with_more and len(self._queues) * _LEAST_WINDOW < _WINDOWS_TOTAL:
                queue = self._queues[host] = _Queue()
            if queue is None or host in self._with_more or len(queue.window) >= size:
                self._with_more.add(host)
            elif visit.url_id not in queue.in_hand:
                queue.window.append(visit)
                queue.in_hand.add(visit.url_id)

    def take_news(self) -> Collection[str]:
        """Gives the hosts that have got work since the last call."""
        news, self._news = self._news, {}
        return news

    def peek(self, host: str) -> Visit | None:
        return self._queues[host].window[0] if self.waiting_on(host) else None

    def waiting_on(self, host: str) -> int:
        """Gives how many of a host's URLs are at hand, which is 0 only if it has none."""
        queue = self._queues.get(host)
        if (queue is None or not queue.window) and host in self._with_more:
            queue = self._refill(host)
        return len(queue.window) if queue else 0

    def claim(self, host: str, most: int) -> list[Visit]:
        """Takes a host's next visits. One that comes with a reason is past a limit."""
        claims: list[Visit] = []
        while len(claims) < most and self.waiting_on(host):
            window = self._queues[host].window
            for _ in range(min(most - len(claims), len(window))):
                if self._is_limited and not self._admit(window[0]):
                    return claims
                claims.append(window.popleft())
        return claims

    def requeue(self, claim: Visit) -> None:
        """Puts a claim back at the front of its queue. Call `give_back` first."""
        if self._is_closed:
            self.release(claim)
        else:
            self._queues[claim.host].window.appendleft(claim)
            self._news[claim.host] = None

    def note_captured(self, claim: Visit) -> None:
        """Notes that a claim has used its part of the page limits."""
        self._settle(claim)

    def give_back(self, claim: Visit) -> None:
        """Takes a claim that got no capture off the page limits."""
        if self._is_limited and self._counts(claim):
            self._shard.spent[claim.host] -= 1
            self._shard.return_page()
            self._settle(claim)
            self.is_full = self.is_full and self._policy.checks_links
            self._wake_blocked()

    def release(self, claim: Visit) -> None:
        """Forgets a claim whose result is committed, or that is left to a later slice."""
        queue = self._queues[claim.host]
        queue.in_hand.discard(claim.url_id)
        if not queue.in_hand:
            del self._queues[claim.host]

    def close(self) -> None:
        """Gives no more claims, and keeps only the hosts of those that it has given."""
        self._is_closed = True
        self._with_more.clear()
        for queue in list(self._queues.values()):
            while queue.window:
                self.release(queue.window.pop())

    def _counts(self, visit: Visit) -> bool:
        return visit.role >= self._counted_role and visit.capture_id is None and visit.reason is None

    def _admit(self, visit: Visit) -> bool:
        """Charges a visit to the page limits, or gives it a reason. Gives False if it has to stay queued.

        No visit is put past a limit while a claim may yet give its page back, as one that robots.txt bars does.
        """
        if not self._counts(visit):
            return True
        shard, most = self._shard, self._policy.settings.max_pages_per_host
        if not shard.take_page():
            if self._unsettled or not self._policy.checks_links:
                self.is_full = self.is_full or not self._policy.checks_links
                self._blocked[visit.host] = None
                return False
            self.is_full, visit.reason = True, Skip.LIMIT
        elif most is not None and shard.spent[visit.host] >= most:
            shard.return_page()
            if visit.host in self._unsettled:
                return False
            visit.reason = Skip.HOST_LIMIT
        else:
            shard.spent[visit.host] += 1
            self._unsettled.setdefault(visit.host, set()).add(visit.url_id)
        return True

    def _settle(self, claim: Visit) -> None:
        if (url_ids := self._unsettled.get(claim.host)) is not None:
            url_ids.discard(claim.url_id)
            if not url_ids:
                del self._unsettled[claim.host]
            if not self._unsettled:
                self._wake_blocked()

    def _wake_blocked(self) -> None:
        self._news |= self._blocked
        self._blocked = {}

    def _refill(self, host: str) -> _Queue:
        queue = self._queues.get(host) or _Queue()
        limit = self._window_size() + len(queue.in_hand)
        visits = self._visits.queued(host, limit)
        queue.window.extend(visit for visit in visits if visit.url_id not in queue.in_hand)
        queue.in_hand.update(visit.url_id for visit in queue.window)
        if queue.in_hand:
            self._queues[host] = queue
        if len(visits) < limit:
            self._with_more.discard(host)
        return queue

    def _window_size(self) -> int:
        return max(_LEAST_WINDOW, min(_MOST_WINDOW, _WINDOWS_TOTAL // self.breadth))
