"""The part of a run that one engine works on: all of it, or the hosts that a worker has leased."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from keepnet.crawling.scope.policy import Policy
from keepnet.model import Role
from keepnet.store.rows.visits import Visit, Visits


class Changes(NamedTuple):
    """What a transaction did to a run."""

    queued: Sequence[Visit]
    spent: Sequence[Visit] = ()  # they got their first capture
    listed: Sequence[int] = ()  # the new pages' capture IDs


class Shard(Protocol):
    spent: Counter[str]  # by host, the URLs that count against --max-pages-per-host

    def __contains__(self, host: str) -> bool: ...

    def take_page(self) -> bool:
        """Takes one page from --max-pages, and says whether there was one."""

    def return_page(self) -> None: ...

    def on_commit(self, changes: Changes) -> None:
        """Runs within each transaction, and ends it by raising if the shard is no longer ours."""


def least_counted_role(policy: Policy) -> Role:
    return Role.PAGE if policy.checks_links else Role.PROBE


class WholeRun:
    """The shard of a process that holds the crawl's lock."""

    def __init__(self, visits: Visits, policy: Policy) -> None:
        self._most = policy.settings.max_pages
        is_limited = self._most or policy.settings.max_pages_per_host
        self.spent = Counter(visits.spent_by_host(least_counted_role(policy)) if is_limited else {})
        self._total = self.spent.total()

    def __contains__(self, host: str) -> bool:
        return True

    def take_page(self) -> bool:
        if self._most is not None and self._total >= self._most:
            return False
        self._total += 1
        return True

    def return_page(self) -> None:
        self._total -= 1

    def on_commit(self, changes: Changes) -> None:
        pass
