"""What each origin's robots.txt said, kept while a run goes on so that no fetcher or worker asks twice."""

from typing import NamedTuple

from keepnet import clock
from keepnet.store.db.database import Database, overwriting


class SavedRobots(NamedTuple):
    expires_at: int
    body: bytes
    bar: str | None = None  # the skip or the fault, if it could not be read
    detail: str | None = None


_COLUMNS = ", ".join(SavedRobots._fields)


def saved_robots(db: Database, run_id: int, origin: str) -> SavedRobots | None:
    sql = f"SELECT {_COLUMNS} FROM robots WHERE run_id = ? AND origin = ? AND expires_at > ?"
    row = db.row(sql, [run_id, origin, clock.now()])
    return SavedRobots(*row) if row else None


def save_robots(db: Database, run_id: int, origin: str, robots: SavedRobots) -> None:
    db.put(
        "robots", f"run_id, origin, {_COLUMNS}", [(run_id, origin, *robots)], overwriting("run_id, origin", _COLUMNS)
    )


def forget_robots(db: Database, run_id: int) -> None:
    db.execute("DELETE FROM robots WHERE run_id = ?", [run_id])


def forget_unavailable_robots(db: Database, run_id: int) -> None:
    db.execute("DELETE FROM robots WHERE run_id = ? AND bar IS NOT NULL", [run_id])
