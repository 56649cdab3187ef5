"""What a run that the workers have needs next: more of them, or its end."""

from typing import NamedTuple

from keepnet.model import StopReason
from keepnet.store import Database
from keepnet.store.cluster import leases
from keepnet.store.rows import tallies
from keepnet.store.rows.runs import SavedRun


class Demand(NamedTuple):
    leases: int  # how many more it could use; to end it takes one
    is_over: bool = False
    limit: StopReason | None = None


def demand_of(db: Database, run: SavedRun, most: int) -> Demand:
    if run.queue is None:
        return Demand(0)
    held, _, reserved = leases.count_leases(db, run.id)
    tally, max_pages = tallies.tally_of(db, run.id), run.settings.get("max_pages")
    limit = None
    if max_pages and tally[tallies.QUEUED] and tally.spent + reserved >= max_pages:
        limit = StopReason.MAX_PAGES
    elif seconds_left(db, run) <= 0:
        limit = StopReason.MAX_TIME
    has_work = leases.has_work(db, run.id)
    if has_work and limit is None:
        return Demand(leases.count_free_hosts(db, run.id, most))
    return Demand(0) if held else Demand(1, True, limit if has_work else None)


def seconds_left(db: Database, run: SavedRun) -> float:
    max_time: float = run.settings.get("max_time") or float("inf")
    return max_time - (db.now() - run.timed_from) / 1000 if run.timed_from else max_time
