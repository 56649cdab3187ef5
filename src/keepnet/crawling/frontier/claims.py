"""Adds to visits what their fetcher needs from the store."""

from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.scheduler import Assignment
from keepnet.crawling.messages import Assign, Claim, HostClaims
from keepnet.crawling.scope.policy import FetchOptions, Policy
from keepnet.store import Database
from keepnet.store.rows.captures import previous_captures
from keepnet.store.rows.runs import SavedRun
from keepnet.store.rows.visits import Visit


class Claims:
    def __init__(self, db: Database, run: SavedRun, policy: Policy, discovery: Discovery) -> None:
        self._db, self._run, self._policy, self._discovery = db, run, policy, discovery
        self.suspects: set[int] = set()  # the URL IDs that a fetcher had when it died

    def message_for(self, assignments: list[Assignment]) -> Assign:
        url_ids = [visit.url_id for one in assignments for visit in one.visits] if self._run.number > 1 else []
        previous, version = previous_captures(self._db, self._run.crawl_id, url_ids), self._discovery.scope_version

        def claim_of(visit: Visit) -> Claim:
            return Claim(
                visit, self._options(visit), previous.get(visit.url_id), version, visit.url_id in self.suspects
            )

        return Assign(
            [HostClaims(host, share, rate, list(map(claim_of, visits))) for host, share, rate, visits in assignments]
        )

    def _options(self, visit: Visit) -> FetchOptions:
        """Gives a visit's options. A file that is wanted by name is still wanted where its redirects end."""
        options = self._policy.fetch_options(visit)
        while not options.is_listed and visit.hops and (parent := self._discovery.visits.get(visit.parent_id or 0)):
            if parent.hops >= visit.hops:
                break
            options, visit = self._policy.fetch_options(parent), parent
        return options
