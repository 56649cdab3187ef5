"""Adds to visits what their fetcher needs from the store."""

from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.scheduler import Assignment
from keepnet.crawling.messages import Assign, Claim, HostClaims
from keepnet.crawling.revalidation import asks_alike
from keepnet.crawling.scope.policy import FetchOptions, Policy
from keepnet.store import Database
from keepnet.store.rows.captures import Previous, previous_captures, replayable_capture
from keepnet.store.rows.runs import SavedRun, run_with_id
from keepnet.store.rows.visits import Visit


class Claims:
    def __init__(self, db: Database, run: SavedRun, policy: Policy, discovery: Discovery) -> None:
        self._db, self._run, self._policy, self._discovery = db, run, policy, discovery
        self.suspects: set[int] = set()  # the URL IDs that a fetcher had when it died
        self._alike: dict[int, bool] = {}  # by run ID

    def message_for(self, assignments: list[Assignment]) -> Assign:
        url_ids = [visit.url_id for one in assignments for visit in one.visits] if self._run.number > 1 else []
        previous, version = previous_captures(self._db, self._run.crawl_id, url_ids), self._discovery.scope_version
        if self._policy.following.reads_pages:
            self._refresh([visit for one in assignments for visit in one.visits], previous)
        for one in previous.values():
            one.was_asked_otherwise = not self._asked_alike(one.run_id)

        def claim_of(visit: Visit) -> Claim:
            return Claim(
                visit, self._options(visit), previous.get(visit.url_id), version, visit.url_id in self.suspects
            )

        return Assign(
            [HostClaims(host, share, rate, list(map(claim_of, visits))) for host, share, rate, visits in assignments]
        )

    def _refresh(self, visits: list[Visit], previous: dict[int, Previous]) -> None:
        """Takes in what later pages have added to visits while they were queued."""
        current = self._discovery.visits.get_all([visit.url_id for visit in visits])
        for visit in visits:
            now = current[visit.url_id]
            visit.meta, visit.series, visit.via, visit.depth = now.meta, now.series, now.via, now.depth
            if visit.keeps_capture and (own := replayable_capture(self._db, visit.capture_id)):
                previous[visit.url_id] = own

    def _asked_alike(self, run_id: int) -> bool:
        if run_id not in self._alike:
            self._alike[run_id] = asks_alike(self._run.settings, run_with_id(self._db, run_id).settings)
        return self._alike[run_id]

    def _options(self, visit: Visit) -> FetchOptions:
        """Gives a visit's options. A file that is wanted by name is still wanted where its redirects end."""
        options = self._policy.fetch_options(visit)
        while not options.is_listed and visit.hops and (parent := self._discovery.visits.get(visit.parent_id or 0)):
            if parent.hops >= visit.hops:
                break
            options, visit = self._policy.fetch_options(parent), parent
        return options
