"""A worker's shard: the hosts that it has leased of one run, and its share of that run's limits."""

import math
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Container

from keepnet.crawling.frontier.shard import Changes
from keepnet.errors import StoreError
from keepnet.fetch.connections import files_for
from keepnet.settings.common import Settings
from keepnet.store import Database
from keepnet.store.cluster import backlog, leases, workers
from keepnet.store.rows import tallies
from keepnet.store.rows.runs import SavedRun, topic_of

_MARGIN = 2.0  # seconds before its end at which a lease is no longer used
_HOSTS_FOR_A_REQUEST = 8  # at 4 requests a second and 30 ms an answer, so many keep one slot busy
_OVERDUE = 3000  # a host that has been free for this long is not being saved for another worker after all
_MOST_RESERVED = 100


class LeaseLostError(StoreError):
    def __init__(self) -> None:
        super().__init__(
            "This worker stalled past its lease. It drops what it had not saved, which others fetch again."
        )


class Lease:
    def __init__(
        self,
        db: Database,
        run: SavedRun,
        worker: str,
        rule_ids: list[int],
        settings: Settings,
        files_left: Callable[[], int],
    ) -> None:
        """Takes a lease. Call it within a transaction on the run. `files_left` are those that its process has."""
        self._db, self._run, self._rule_ids = db, run, rule_ids
        self._settings, self._files_left = settings, files_left
        self.note_renewal(time.monotonic(), time.time())
        self.id = leases.begin_lease(db, run.id, worker)
        self.spent: Counter[str] = Counter()
        self.hosts: set[str] = set()
        self.suspect_hosts: set[str] = set()
        self.is_greedy = False  # it has more than its share, while another process has nothing
        self.has_scrape_news = False
        self.count_uncommitted: Callable[[], int] = lambda: 0
        self._took_overdue = False
        self._granted = 0

    def __contains__(self, host: str) -> bool:
        return host in self.hosts

    @property
    def files(self) -> int:
        return self._files_for(len(self.hosts))

    def note_renewal(self, monotonic: float, wall: float) -> None:
        """Notes a renewal, with both clocks from before it was asked for. The first stands still in sleep."""
        term = leases.TERM / 1000 - _MARGIN
        self._good_until = (monotonic + term, wall + term)

    def confirm(self) -> None:
        if time.monotonic() > self._good_until[0] or time.time() > self._good_until[1]:
            raise LeaseLostError

    def take_page(self) -> bool:
        if (most := self._run.settings.get("max_pages")) is None:
            return True
        if not self._granted:
            with self._db.transaction(topic_of(self._run.id)):
                held, _, reserved = leases.count_leases(self._db, self._run.id)
                left = most - tallies.tally_of(self._db, self._run.id).spent - reserved
                self._granted = max(0, min(_MOST_RESERVED, math.ceil(left / (4 * max(held, 1)))))
                self._update(self._granted)
        if has_page := self._granted > 0:
            self._granted -= 1
        return has_page

    def return_page(self) -> None:
        self._granted += 1

    def on_commit(self, changes: Changes) -> None:
        db, run = self._db, self._run
        self._update(-len(changes.spent) if "max_pages" in run.settings else 0)
        spent = Counter(visit.host for visit in changes.spent if "max_pages_per_host" in run.settings)
        leases.note_hosts(db, run.id, {visit.host for visit in changes.queued} - self.hosts, spent)
        if changes.listed and self._rule_ids:
            self.has_scrape_news = self.has_scrape_news or not backlog.count_free_batches(db, 1)
            backlog.add_to_backlog(db, self._rule_ids, run.id, changes.listed)

    def rebalance(self, busy: Container[str], *, wants_more: bool) -> list[str]:
        """Gives up the hosts that are not busy, and takes its share of the free. Gives those that have new work."""
        db, run_id = self._db, self._run.id
        with db.transaction(topic_of(run_id)):
            self._update(0)
            idle = {host for host in self.hosts if host not in busy}
            leases.release_hosts(db, self.id, idle)
            self.hosts -= idle
            self.suspect_hosts -= idle
            for host in idle:
                self.spent.pop(host, None)
            return leases.take_news(db, self.id) + self._take_share() if wants_more else []

    def _take_share(self) -> list[str]:
        db, run, most = self._db, self._run, self._most_hosts()
        held, leased, _ = leases.count_leases(db, run.id)
        takers = held + (idle := workers.idle_processes(db, run.queue or ""))
        share = math.ceil((leased + leases.count_free_hosts(db, run.id, takers * most)) / takers)
        taken = leases.take_hosts(db, run.id, self.id, max(0, min(share, most) - len(self.hosts)))
        room = most - len(self.hosts) - len(taken)
        overdue = leases.take_hosts(db, run.id, self.id, room, _OVERDUE) if self.hosts and room > 0 else []
        self._took_overdue = self._took_overdue or bool(overdue)
        self.is_greedy = idle > 0 and len(self.hosts) > share and not self._took_overdue
        for host, spent, is_suspect in taken + overdue:
            self.hosts.add(host)
            self.spent[host] = spent
            if is_suspect:
                self.suspect_hosts.add(host)
        return [one.host for one in taken + overdue]

    def _most_hosts(self) -> int:
        """Gives how many hosts it can keep busy, and has files for."""
        files, most = self._files_left() + self.files, _HOSTS_FOR_A_REQUEST * self._settings.concurrency
        return max(1, bisect_right(range(1, most + 1), files, key=self._files_for))

    def _files_for(self, hosts: int) -> int:
        return files_for(hosts * self._settings.host_concurrency, self._settings.concurrency) if hosts else 0

    def _update(self, reserved: int) -> None:
        self.confirm()
        if not leases.update_lease(self._db, self.id, reserved, self.count_uncommitted()):
            raise LeaseLostError
