"""The URLs that a run has yet to visit: a queue for each host, with a bounded window of each in memory."""

from collections import Counter, deque
from dataclasses import dataclass, field

from keepnet.crawling.control import Control
from keepnet.crawling.policy import Policy
from keepnet.records import Role, Skip
from keepnet.store.visits import Visit, Visits

_WINDOWS_TOTAL = 20_000
_LEAST_WINDOW, _MOST_WINDOW = 8, 1000


@dataclass(slots=True)
class _Queue:
    window: deque[Visit] = field(default_factory=deque)
    in_hand: set[int] = field(default_factory=set)  # in the window, or claimed and not yet committed
    has_more: bool = False  # in the database


class Frontier:
    def __init__(self, visits: Visits, policy: Policy, control: Control) -> None:
        self._visits, self._policy, self._control = visits, policy, control
        self._queues: dict[str, _Queue] = {}
        self.ready: dict[str, None] = {}  # hosts with something to claim, in the order that they came
        self.is_full = False  # --max-pages has kept a URL out
        self._counted_role = Role.PAGE if policy.checks_links else Role.PROBE
        self._counted = Counter(visits.done_by_host(self._counted_role))
        self._total = self._counted.total()

    def load(self) -> None:
        """Takes up what the database has queued. Nothing may be in hand."""
        waiting = self._visits.queued_by_host()
        self._queues = {host: _Queue(has_more=True) for host in waiting}
        self.ready = dict.fromkeys(waiting)
        self._control.queued = sum(waiting.values())

    def add(self, visit: Visit) -> None:
        """Its row has been written."""
        queue = self._queues.get(visit.host) or self._queues.setdefault(visit.host, _Queue())
        self._control.queued += 1
        self.ready[visit.host] = None
        if queue.has_more or len(queue.window) >= self._window_size():
            queue.has_more = True
        else:
            queue.window.append(visit)
            queue.in_hand.add(visit.url_id)

    def waiting_on(self, host: str) -> int:
        """At least this many."""
        queue = self._queues[host]
        return len(queue.window) + queue.has_more * _MOST_WINDOW

    def claim(self, host: str) -> Visit | None:
        """A claim that comes with a reason is past a limit."""
        queue = self._queues.get(host)
        if queue is not None and not queue.window and queue.has_more:
            self._refill(host, queue)
        if queue is None or not queue.window or not self._admit(queue.window[0]):
            self.ready.pop(host, None)
            return None
        return queue.window.popleft()

    def give_back(self, claim: Visit) -> None:
        """It was not asked for after all, so it does not count against the limits."""
        if self._counts(claim):
            self._counted[claim.host] -= 1
            self._total -= 1
            if self.is_full and not self._policy.checks_links:
                self.is_full = False
                self.ready = {host: None for host, queue in self._queues.items() if queue.window or queue.has_more}

    def release(self, claim: Visit) -> None:
        """Its result is being committed."""
        queue = self._queues[claim.host]
        queue.in_hand.discard(claim.url_id)
        self._control.queued -= 1
        if not queue.in_hand and not queue.has_more:
            del self._queues[claim.host]
            self.ready.pop(claim.host, None)

    def _counts(self, visit: Visit) -> bool:
        return visit.role >= self._counted_role and visit.capture_id is None and visit.reason is None

    def _admit(self, visit: Visit) -> bool:
        if not self._counts(visit):
            return True
        settings = self._policy.settings
        if settings.max_pages is not None and self._total >= settings.max_pages:
            self.is_full = True
            if not self._policy.checks_links:
                return False
            visit.reason = Skip.LIMIT
        elif settings.max_pages_per_host is not None and self._counted[visit.host] >= settings.max_pages_per_host:
            visit.reason = Skip.HOST_LIMIT
        else:
            self._counted[visit.host] += 1
            self._total += 1
        return True

    def _refill(self, host: str, queue: _Queue) -> None:
        limit = self._window_size() + len(queue.in_hand)
        visits = self._visits.queued(host, limit)
        queue.window.extend(visit for visit in visits if visit.url_id not in queue.in_hand)
        queue.in_hand.update(visit.url_id for visit in queue.window)
        queue.has_more = len(visits) == limit

    def _window_size(self) -> int:
        return max(_LEAST_WINDOW, min(_MOST_WINDOW, _WINDOWS_TOTAL // len(self._queues)))
