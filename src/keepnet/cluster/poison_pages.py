"""Finds the page that kills workers.

After a death, requests to the dead worker's hosts are noted before they are sent. One that is under way at another
death gets a strike. Pages with a strike are visited one at a time, and one with two is set aside.
"""

import asyncio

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


class PoisonPages:
    def __init__(
        self, db: Database, run_id: int, lease: Lease, visit: VisitFunction, one_at_a_time: asyncio.Lock
    ) -> None:
        """`one_at_a_time` is shared by all the slices of a process, since one page's crash ends them all."""
        self._db, self._run_id, self._lease, self._visit = db, run_id, lease, visit
        self._strikes: dict[int, int] = {}
        self._watched: dict[str, int] = {}
        self._one_at_a_time = one_at_a_time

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
        if strikes:
            async with self._one_at_a_time:
                return await self._watch(claim)
        return await (self._watch(claim) if claim.visit.host in self._lease.suspect_hosts else self._visit(claim))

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
