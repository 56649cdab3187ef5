"""One clock for each host, shared by every process and machine that uses the store. Losing them loses no page.

In a folder they have a file of their own, so that no long transaction delays a request.
"""

import time
from pathlib import Path
from typing import NamedTuple

from keepnet.errors import CorruptDatabaseError
from keepnet.store.db.database import IF_NEW, Database
from keepnet.store.db.sqlite import Sqlite
from keepnet.store.storage import Storage

TABLE = "host (name TEXT PRIMARY KEY, last_at DOUBLE PRECISION, next_at DOUBLE PRECISION, slowdown DOUBLE PRECISION)"
# A time further ahead than this comes from a system clock that has since been set back.
_HORIZON = 86400.0
_SLOWDOWN_LASTS = 600.0
_REMEMBERED = 10_000


class _Clock(NamedTuple):
    last_at: float
    next_at: float
    slowdown: float  # the gap that a host which throttles has earned


class Turn(NamedTuple):
    due: float | None  # when to ask again; None if the turn was taken
    slowdown: float = 0


def eased(slowdown: float) -> float:
    return slowdown * 0.8 if slowdown > 0.02 else 0


class Clocks:
    """Times here are seconds since 1970 on this machine. The table has the database's."""

    def __init__(self, storage: Storage) -> None:
        self._is_own = storage.folder is not None
        self._db = _open_or_replace(storage.folder) if storage.folder else storage.db
        self._offset = 0.0 if self._is_own else self._db.now() / 1000 - time.time()
        self._seen: dict[str, _Clock] = {}

    def take(self, host: str, now: float, interval: float) -> Turn:
        """Takes a host's turn, if it is due.

        That is mostly one statement: the row changes only if it is as last seen.
        """
        now += self._offset
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        while True:
            seen = self._seen.get(host) or self._read(host)
            is_sane = seen.last_at < now + 60 and seen.next_at < now + _HORIZON
            slowdown = seen.slowdown if now < seen.next_at + _SLOWDOWN_LASTS else 0
            due = max(seen.last_at + interval, seen.next_at) if is_sane else 0.0
            if due > now:
                return Turn(due - self._offset, slowdown)
            # A timer that fires a little late must not lower the rate.
            turn = max(due, now - min(interval / 4, 0.002))
            new = _Clock(turn, turn + max(interval, slowdown), eased(slowdown))
            if self._db.execute(
                "UPDATE host SET last_at = ?, next_at = ?, slowdown = ? "
                "WHERE name = ? AND last_at = ? AND next_at = ? AND slowdown = ?",
                [*new, host, *seen],
            ):
                self._seen[host] = new
                return Turn(None, new.slowdown)
            del self._seen[host]

    def hold(self, host: str, until: float, slowdown: float) -> None:
        """Pauses a host that has throttled a request."""
        sql = "UPDATE host SET next_at = greatest(next_at, ?), slowdown = ? WHERE name = ?"
        self._db.execute(sql, [until + self._offset, slowdown, host])

    def close(self) -> None:
        if self._is_own:
            self._db.close()

    def _read(self, host: str) -> _Clock:
        while not (row := self._db.row("SELECT last_at, next_at, slowdown FROM host WHERE name = ?", [host])):
            self._db.execute(f"INSERT INTO host VALUES (?, 0, 0, 0) {IF_NEW}", [host])
        self._seen[host] = _Clock(*row)
        return self._seen[host]


def _open_or_replace(folder: Path) -> Database:
    try:
        return _open(folder)
    except CorruptDatabaseError:
        for part in folder.glob("clocks.db*"):
            part.unlink(missing_ok=True)
        return _open(folder)


def _open(folder: Path) -> Database:
    db = Sqlite(folder / "clocks.db")
    try:
        db.use_write_ahead_log("OFF")
        db.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} WITHOUT ROWID")
    except BaseException:
        db.close()
        raise
    return db
