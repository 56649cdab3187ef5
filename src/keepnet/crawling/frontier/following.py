"""Queues what finished visits lead to.

As a rule that is part of their commit. It is done ahead where links are very many, or where commits are rare because
each takes a whole object on S3. That loses nothing: if the commit never comes, the page is still queued, and its links
are found again.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterable

from keepnet.crawling.frontier.discovery import Discovery, Referral
from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.frontier.shard import Changes, Shard
from keepnet.crawling.results import Result
from keepnet.crawling.run.progress import Control
from keepnet.model import Use
from keepnet.page.links import unpack_links, unpacked_size
from keepnet.store import Database
from keepnet.store.rows import runs
from keepnet.store.rows.pending import PendingCapture
from keepnet.store.rows.visits import Visit

_LINK_BYTES = 4 * 1024**2  # in one transaction: about 100,000 links
_GRACE = 0.5  # that a stop waits for them


class Follower:
    def __init__(self, db: Database, frontier: Frontier, discovery: Discovery, shard: Shard, control: Control) -> None:
        self._db, self._frontier, self._discovery = db, frontier, discovery
        self._shard, self._control = shard, control
        self._waiting: deque[Result] = deque()
        self._waiting_bytes = 0

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def is_too_much(self) -> bool:
        """For one transaction. Visits pause while it is, so that going ahead comes to an end."""
        return self._waiting_bytes > _LINK_BYTES

    def add(self, result: Result) -> None:
        self._waiting.append(result)
        self._waiting_bytes += _link_bytes(result)

    def leave_to_commit(self) -> int:
        """How many were still waiting."""
        count, self._waiting, self._waiting_bytes = len(self._waiting), deque(), 0
        return count

    async def go_ahead(self, *, for_commit: bool) -> bool:
        """Through those that are waiting now, or until a commit can take the rest. False if a stop came first."""
        left, deadline = 0 if for_commit else len(self._waiting), time.monotonic() + _GRACE
        while left > 0 or self.is_too_much:
            if self._control.stopped_by is not None and time.monotonic() > deadline:
                return False
            part, size = [], 0
            while self._waiting and size < _LINK_BYTES:
                part.append(self._waiting.popleft())
                size += _link_bytes(part[-1])
            left, self._waiting_bytes = left - len(part), self._waiting_bytes - size
            with self._db.transaction(runs.topic_of(self._discovery.visits.run_id)):
                queued = self.follow(part)
                self._shard.record(Changes(queued))
            self.queue(queued)
            await asyncio.sleep(0)
        return True

    def follow(self, results: Iterable[Result]) -> list[Visit]:
        """Within a transaction. Gives the visits to `queue` once it is committed."""
        discovery = self._discovery
        discovery.load_adopted()
        for visit, outcome, sitemaps in results:
            for url, via in sitemaps:
                discovery.offer([url], Referral(Use.SITEMAP, 0, via, visit.url_id))
            if isinstance(outcome, PendingCapture):
                discovery.follow(visit, outcome.capture, unpack_links(outcome.links) if outcome.links else None)
        return discovery.settle()

    def queue(self, visits: list[Visit]) -> None:
        self._control.queued += len(visits)
        self._frontier.add(visits)


def leads_further(followed: Result, saved: Result) -> bool:
    """Whether one that was followed ahead has more to offer now. A redirect may close a chain with a cookie."""
    was, now = followed.claim, saved.claim
    is_redirect = isinstance(saved.outcome, PendingCapture) and saved.outcome.capture.redirect is not None
    return is_redirect or (was.depth, was.role, was.via) != (now.depth, now.role, now.via)


def _link_bytes(result: Result) -> int:
    return (
        unpacked_size(result.outcome.links)
        if isinstance(result.outcome, PendingCapture) and result.outcome.links
        else 0
    )
