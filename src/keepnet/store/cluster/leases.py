"""Which worker has which of a run's hosts. A lease's ID is its epoch: it is never given again, and a commit that
finds its lease gone is refused. All that changes a run here is done within a transaction on that run's topic.
"""

import os
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.runs import topic_of
from keepnet.store.rows.visits import Visits

TERM = 15_000  # from a lease's last renewal to its end
_HORIZON = 5.0  # a host whose next turn is further off than this is not worth a lease yet
_HAS_WORK = "has_work = EXISTS (SELECT 1 FROM visit v WHERE v.run_id = h.run_id AND v.host = h.host AND state = 0)"
_FREE = """FROM run_host h WHERE run_id = :run AND has_work AND lease_id IS NULL AND served_at <= :since
    AND coalesce((SELECT next_at FROM host WHERE name = h.host), 0) < :soon"""


class LeasedHost(NamedTuple):
    host: str
    spent: int
    is_suspect: bool  # a worker died while it had this host


def hand_over(db: Database, run_id: int, queue: str, *, counts_hosts: bool) -> None:
    """Gives a run to the workers."""
    visits, now = Visits(db, run_id), db.now()
    queued, spent = set(visits.queued_hosts()), visits.spent_by_host(0) if counts_hosts else {}
    db.execute("DELETE FROM run_host WHERE run_id = ?", [run_id])
    rows = [(run_id, host, host in queued, spent.get(host, 0), now) for host in queued | spent.keys()]
    db.put("run_host", "run_id, host, has_work, spent, served_at", rows)
    db.execute(
        "UPDATE run SET queue = ?, handed_at = ?, timed_from = NULL, served_at = 0 WHERE id = ?", [queue, now, run_id]
    )


def unserved_runs(db: Database, queue: str) -> list[int]:
    """Gives the handed runs that have free hosts with work, or no lease, the one that has waited longest first."""
    free = "SELECT 1 FROM run_host WHERE run_id = run.id AND has_work AND lease_id IS NULL"
    leased = "SELECT 1 FROM lease WHERE run_id = run.id"
    sql = f"SELECT id FROM run WHERE queue = ? AND (EXISTS ({free}) OR NOT EXISTS ({leased})) ORDER BY served_at"
    return db.column(sql, [queue])


def count_free_hosts(db: Database, run_id: int, most: int) -> int:
    return int(db.value(f"SELECT count(*) FROM (SELECT 1 {_FREE} LIMIT :most) free", _free(db, run_id, most, 0)))


def has_work(db: Database, run_id: int) -> bool:
    return bool(db.value("SELECT 1 FROM run_host WHERE run_id = ? AND has_work AND lease_id IS NULL LIMIT 1", [run_id]))


def count_leases(db: Database, run_id: int) -> tuple[int, int, int]:
    """Counts the run's leases, the hosts that they hold, and the pages that they have reserved."""
    hosts = "SELECT count(*) FROM run_host WHERE lease_id = lease.id"
    sql = f"SELECT count(*), coalesce(sum(({hosts})), 0), coalesce(sum(reserved), 0) FROM lease WHERE run_id = ?"
    leases, held, reserved = db.rows(sql, [run_id])[0]
    return leases, held, reserved


def begin_lease(db: Database, run_id: int, worker: str) -> int:
    now = db.now()
    db.execute("UPDATE run SET served_at = ?, timed_from = coalesce(timed_from, ?) WHERE id = ?", [now, now, run_id])
    sql = "INSERT INTO lease (run_id, worker, process, expires_at) VALUES (?, ?, ?, ?)"
    return db.insert(sql, [run_id, worker, os.getpid(), now + TERM])


def renew(db: Database, lease_id: int) -> bool:
    now = db.now()
    return bool(
        db.execute("UPDATE lease SET expires_at = ? WHERE id = ? AND expires_at > ?", [now + TERM, lease_id, now])
    )


def update_lease(db: Database, lease_id: int, reserved: int, uncommitted: int) -> bool:
    """Adds to its reserved pages. False if it has been taken away."""
    sql = "UPDATE lease SET reserved = reserved + ?, uncommitted = ? WHERE id = ?"
    return bool(db.execute(sql, [reserved, uncommitted, lease_id]))


def uncommitted_pages(db: Database, run_id: int) -> int:
    return int(db.value("SELECT coalesce(sum(uncommitted), 0) FROM lease WHERE run_id = ?", [run_id]))


def take_hosts(db: Database, run_id: int, lease_id: int, most: int, waited: int = 0) -> list[LeasedHost]:
    rows = db.rows(
        "UPDATE run_host SET lease_id = :lease, has_work = FALSE WHERE run_id = :run "
        f"AND host = ANY(ARRAY(SELECT host {_FREE} ORDER BY served_at LIMIT :most)) RETURNING host, spent, is_suspect",
        _free(db, run_id, most, waited) | {"lease": lease_id},
    )
    return list(map(LeasedHost._make, rows))


def take_news(db: Database, lease_id: int) -> list[str]:
    """Gives a lease's hosts for which others have queued URLs since it last asked."""
    return db.column("UPDATE run_host SET has_work = FALSE WHERE lease_id = ? AND has_work RETURNING host", [lease_id])


def note_hosts(db: Database, run_id: int, with_work: Collection[str], spent: Counter[str]) -> None:
    now = db.now() if with_work else 0
    db.put(
        "run_host",
        "run_id, host, has_work, spent, served_at",
        [(run_id, host, host in with_work, spent[host], now) for host in {*with_work, *spent}],
        "ON CONFLICT (run_id, host) DO UPDATE SET has_work = run_host.has_work OR excluded.has_work, "
        "spent = run_host.spent + excluded.spent, "
        "served_at = CASE WHEN run_host.has_work THEN run_host.served_at ELSE excluded.served_at END",
    )


def release_hosts(db: Database, lease_id: int, hosts: Collection[str]) -> None:
    sql = f"UPDATE run_host h SET lease_id = NULL, is_suspect = FALSE, served_at = ?, {_HAS_WORK} WHERE lease_id = ?"
    if hosts:
        db.execute(f"{sql} AND host = ANY(?)", [db.now(), lease_id, list(hosts)])


def end_lease(db: Database, run_id: int, lease_id: int, *, has_died: bool) -> None:
    """Ends a lease.

    The hosts of a worker that died become suspect, and what it was asking of suspect hosts gets a strike.
    """
    with db.transaction(topic_of(run_id)):
        if db.execute("DELETE FROM lease WHERE id = ?", [lease_id]):
            db.execute(
                f"UPDATE run_host h SET lease_id = NULL, is_suspect = ?, served_at = ?, {_HAS_WORK} WHERE lease_id = ?",
                [has_died, 0 if has_died else db.now(), lease_id],
            )
            sql = "UPDATE suspect SET strikes = strikes + ?, lease_id = NULL WHERE run_id = ? AND lease_id = ?"
            db.execute(sql, [int(has_died), run_id, lease_id])


def end_expired_leases(db: Database) -> list[str]:
    """Gives their workers' names."""
    expired = db.rows("SELECT run_id, id, worker FROM lease WHERE expires_at < ?", [db.now()])
    for run_id, lease_id, _ in expired:
        end_lease(db, run_id, lease_id, has_died=True)
    return [worker for *_, worker in expired]


def strikes_in(db: Database, run_id: int) -> dict[int, int]:
    """Gives a run's strikes, by the URL's ID."""
    return dict(db.rows("SELECT url_id, strikes FROM suspect WHERE run_id = ? AND strikes > 0", [run_id]))


def mark_suspect(db: Database, run_id: int, url_id: int, lease_id: int) -> None:
    db.execute(
        f"INSERT INTO suspect VALUES (?, ?, ?, 0) {overwriting('run_id, url_id', 'lease_id')}",
        [run_id, url_id, lease_id],
    )


def clear_suspect(db: Database, run_id: int, url_id: int) -> None:
    db.execute("DELETE FROM suspect WHERE run_id = ? AND url_id = ?", [run_id, url_id])


def _free(db: Database, run_id: int, most: int, waited: int) -> dict[str, object]:
    now = db.now()
    return {"run": run_id, "most": most, "since": now - waited, "soon": now / 1000 + _HORIZON}
