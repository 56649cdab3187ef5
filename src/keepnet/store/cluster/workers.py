"""Who is at work on a shared store, and how much is waiting for each stage."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from keepnet import clock
from keepnet.store.cluster.backlog import pages_waiting
from keepnet.store.cluster.leases import TERM
from keepnet.store.db.database import Database, Row, overwriting
from keepnet.store.rows.tallies import tally_of
from keepnet.store.storage import Storage
from keepnet.version import VERSION

FETCH, RENDER, SCRAPE = QUEUES = ("fetch", "render", "scrape")
_OWN = "queues, processes, version, seen_at"


class Worker(Struct, frozen=True):
    name: str
    queues: list[str]
    processes: int
    version: str
    seen_at: datetime


class HeldLease(Struct, frozen=True):
    id: int
    crawl: str
    run: int
    worker: str
    hosts: int
    expires_at: datetime


class Stage(Struct, frozen=True):
    """`backlog` counts URLs to fetch, or pages to scrape. `hosts` have queued URLs: no more processes can be of use."""

    queue: str
    backlog: int
    hosts: int | None
    processes: int


class Cluster(Struct, frozen=True):
    workers: list[Worker]
    leases: list[HeldLease]
    stages: list[Stage]


def note_worker(db: Database, name: str, queues: Iterable[str], processes: int) -> None:
    now = db.now()
    db.put("worker", f"name, {_OWN}", [(name, ",".join(queues), processes, VERSION, now)], overwriting("name", _OWN))
    db.execute("DELETE FROM worker WHERE seen_at < ?", [now - 10 * TERM])


def forget_worker(db: Database, name: str) -> None:
    db.execute("DELETE FROM worker WHERE name = ?", [name])


def live_workers(db: Database) -> list[Worker]:
    rows = db.rows(f"SELECT name, {_OWN} FROM worker WHERE seen_at > ? ORDER BY name", [db.now() - TERM])
    return [Worker(row[0], row[1].split(","), row[2], row[3], clock.to_datetime(row[4])) for row in rows]


def processes_on(db: Database, queue: str) -> int:
    return sum(worker.processes for worker in live_workers(db) if queue in worker.queues)


def idle_processes(db: Database, queue: str) -> int:
    busy: dict[str, int] = dict(db.rows("SELECT worker, count(DISTINCT process) FROM lease GROUP BY 1"))
    return sum(max(0, one.processes - busy.get(one.name, 0)) for one in live_workers(db) if queue in one.queues)


def describe_cluster(db: Database) -> Cluster:
    leases = db.rows(
        "SELECT lease.id, name, number, worker, (SELECT count(*) FROM run_host WHERE lease_id = lease.id), expires_at "
        "FROM lease JOIN run ON run.id = run_id JOIN crawl ON crawl.id = crawl_id ORDER BY 1"
    )
    timed: list[Row] = [(*row[:-1], clock.to_datetime(row[-1])) for row in leases]
    stages = [_fetching_stage(db, FETCH), _fetching_stage(db, RENDER)]
    stages.append(Stage(SCRAPE, pages_waiting(db), None, processes_on(db, SCRAPE)))
    return Cluster(live_workers(db), [HeldLease(*lease) for lease in timed], stages)


def _fetching_stage(db: Database, queue: str) -> Stage:
    free = "SELECT count(*) FROM run_host WHERE run_id = run.id AND has_work AND lease_id IS NULL"
    leased = "SELECT count(*) FROM lease JOIN run_host ON lease_id = lease.id WHERE lease.run_id = run.id"
    runs = db.rows(f"SELECT id, ({free}) + ({leased}) FROM run WHERE queue = ?", [queue])
    backlog = sum(tally_of(db, run_id).progress.queued for run_id, _ in runs)
    return Stage(queue, backlog, sum(hosts for _, hosts in runs), processes_on(db, queue))


def open_for_worker(place: str) -> Storage:
    """Opens the store so that a worker which freezes within a transaction can't hold up the others."""
    storage = Storage(place)
    storage.db.execute("SET idle_in_transaction_session_timeout = '10s'")
    return storage
