"""Finds the page that kills workers.

After a death, requests to the dead worker's hosts are noted before they are sent. One that is under way at another
death gets a strike. A page with a strike is visited alone and parsed in a helper, and one with two is set aside.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from keepnet import clock
from keepnet.cluster.lease import Lease
from keepnet.crawling.fetcher import VisitFunction
from keepnet.crawling.messages import Claim, Result
from keepnet.model import Fault, Response
from keepnet.store import Database
from keepnet.store.cluster import leases
from keepnet.store.rows.captures import capture_of
from keepnet.store.rows.pending import PendingCapture

_MOST_STRIKES = 2


class Isolation:
    """Lets a visit run with no other in its process, whose death would otherwise be laid to both."""

    def __init__(self) -> None:
        self._gate, self._is_empty, self._inside = asyncio.Lock(), asyncio.Event(), 0

    @asynccontextmanager
    async def shared(self) -> AsyncIterator[None]:
        async with self._gate:
            self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._is_empty.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._gate:
            while self._inside:
                self._is_empty.clear()
                await self._is_empty.wait()
            yield


class PoisonPages:
    def __init__(self, db: Database, run_id: int, lease: Lease, visit: VisitFunction, isolation: Isolation) -> None:
        self._db, self._run_id, self._lease, self._visit, self._isolation = db, run_id, lease, visit, isolation
        self._strikes: dict[int, int] = {}
        self._watched: dict[str, int] = {}

    def refresh(self) -> None:
        """Loads the strikes. Call it when hosts have been leased."""
        self._strikes = leases.strikes_in(self._db, self._run_id)

    async def visit(self, claim: Claim) -> Result:
        strikes = self._strikes.get(claim.visit.url_id, 0)
        if strikes >= _MOST_STRIKES:
            return Result(
                claim.visit.url_id,
                PendingCapture(capture_of(Response(claim.visit.url, clock.now(), fault=Fault.KILLS_WORKERS))),
            )
        claim.is_suspect = bool(strikes)
        async with self._isolation.alone() if strikes else self._isolation.shared():
            is_watched = strikes or claim.visit.host in self._lease.suspect_hosts
            return await (self._watch(claim) if is_watched else self._visit(claim))

    async def _watch(self, claim: Claim) -> Result:
        self._watched[claim.visit.url] = claim.visit.url_id
        try:
            result = await self._visit(claim)
        finally:
            del self._watched[claim.visit.url]
        leases.clear_suspect(self._db, self._run_id, claim.visit.url_id)
        return result

    def before_request(self, url: str) -> None:
        self._lease.confirm()
        if url in self._watched:
            leases.mark_suspect(self._db, self._run_id, self._watched[url], self._lease.id)
