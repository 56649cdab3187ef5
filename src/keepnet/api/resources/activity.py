"""What a store's crawls and workers have been doing, for dashboards and metrics."""

from collections import Counter
from typing import NamedTuple

from keepnet.api import alerting
from keepnet.api.stores import Store, storage_of
from keepnet.store.cluster.workers import Cluster, describe_cluster
from keepnet.store.rows import activity, runs
from keepnet.store.rows.activity import LATENCY_BOUNDS as LATENCY_BOUNDS
from keepnet.store.rows.tallies import tally_of


class Totals(NamedTuple):
    counts: Counter[str]
    queued: int
    last_successes: dict[int, int]  # times, by crawl ID


def totals(store: Store) -> Totals:
    db = storage_of(store).db
    queued = sum(tally_of(db, run.id).progress.queued for run in runs.unfinished_runs(db))
    return Totals(activity.totals(db), queued, runs.last_successes(db))


def outcomes_over_time(store: Store, since: int, step: int) -> list[tuple[int, str, int]]:
    return activity.outcomes_over_time(storage_of(store).db, since, step)


def slowest_hosts(store: Store) -> list[activity.HostActivity]:
    return activity.notable_hosts(storage_of(store).db, throttled=False)


def throttled_hosts(store: Store) -> list[activity.HostActivity]:
    return activity.notable_hosts(storage_of(store).db, throttled=True)


def cluster(store: Store) -> Cluster | None:
    """Describes the workers, or gives None for a store that has no broker."""
    storage = storage_of(store)
    return describe_cluster(storage.db) if storage.broker else None


def alerts_have_work(store: Store) -> bool:
    return alerting.has_work(storage_of(store))
