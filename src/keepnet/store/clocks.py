"""One clock for each host, shared by every process that uses the store.

They live in a file of their own, so that no long transaction delays a request. Losing it loses nothing.
"""

from pathlib import Path

from keepnet.errors import StoreError
from keepnet.store.database import Database

# A time further ahead than this comes from a system clock that has since been set back.
_HORIZON = 86400.0


class Clocks:
    """Times here are seconds since 1970."""

    def __init__(self, store: Path) -> None:
        path = store / "clocks.db"
        try:
            self._db = _open(path)
        except StoreError as error:
            if "damaged" not in str(error):
                raise
            for part in store.glob("clocks.db*"):
                part.unlink(missing_ok=True)
            self._db = _open(path)

    def take(self, host: str, now: float, interval: float) -> float | None:
        """Takes the host's next turn, or says when to ask again."""
        with self._db.transaction():
            row = self._db.row("SELECT last_at, next_at FROM host WHERE name = ?", [host])
            due = max(row[0] + interval, row[1]) if row and row[0] < now + 60 and row[1] < now + _HORIZON else 0.0
            if due > now:
                return float(due)
            # A timer that fires a little late must not lower the rate.
            turn = max(due, now - min(interval / 4, 0.002))
            self._db.execute("INSERT OR REPLACE INTO host VALUES (?, ?, ?)", [host, turn, turn + interval])
        return None

    def hold(self, host: str, until: float) -> None:
        self._db.execute(
            "INSERT INTO host VALUES (?, 0, ?) "
            "ON CONFLICT (name) DO UPDATE SET next_at = max(next_at, excluded.next_at)",
            [host, until],
        )

    def close(self) -> None:
        self._db.close()


def _open(path: Path) -> Database:
    db = Database(path)
    try:
        db.use_write_ahead_log("OFF")
        db.execute("CREATE TABLE IF NOT EXISTS host (name TEXT PRIMARY KEY, last_at REAL, next_at REAL) WITHOUT ROWID")
    except StoreError:
        db.close()
        raise
    return db
