"""Named locks that end with the process that holds them: the OS's on files, or PostgreSQL's on a connection."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from filelock import FileLock, Timeout

from keepnet.clock import keep_trying
from keepnet.errors import UnreachableError, UnwritableError, disk_error

if TYPE_CHECKING:
    from keepnet.store.db.postgres import Postgres

Release = Callable[[], None]


class Locks(Protocol):
    def take(self, name: str, timeout: float = 0) -> Release | None:
        """Takes a lock, or gives None if another has it."""

    def is_held(self, name: str) -> bool: ...

    def forget(self, name: str) -> None:
        """Removes what is left of a lock whose name will not be used again."""


class FileLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def take(self, name: str, timeout: float = 0) -> Release | None:
        lock = FileLock(self._folder / name, thread_local=False)
        try:
            lock.acquire(timeout=timeout, poll_interval=0.02)
        except Timeout:
            return None
        except OSError as error:
            raise disk_error(error, self._folder) from error
        return lock.release

    def is_held(self, name: str) -> bool:
        # A look takes the lock for a moment. Those who look take turns, so that none mistakes another for a holder.
        try:
            with ExitStack() as taken:
                if end_turn := self.take("looking", 1.0):
                    taken.callback(end_turn)
                if release := self.take(name):
                    release()
                return release is None
        except UnwritableError:
            return False

    def forget(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / name).unlink()


class DatabaseLocks:
    def __init__(self, db: "Postgres") -> None:
        from keepnet.store.db.postgres import LOCK_KEY

        self._db, self._key = db, LOCK_KEY
        self._held: set[str] = set()  # PostgreSQL would grant a connection its own lock again

    def take(self, name: str, timeout: float = 0) -> Release | None:
        def attempt() -> bool:
            return name not in self._held and self._db.value(f"SELECT pg_try_advisory_lock({self._key})", [name])

        def release() -> None:
            self._held.discard(name)
            with suppress(UnreachableError):  # it ended with the connection
                self._db.rows(f"SELECT pg_advisory_unlock({self._key})", [name])

        if not keep_trying(attempt, timeout):
            return None
        self._held.add(name)
        return release

    def is_held(self, name: str) -> bool:
        sql = (
            "SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database WHERE datname = current_database() "
            f"AND locktype = 'advisory' AND granted AND (classid::bigint << 32) | objid::bigint = {self._key}"
        )
        return bool(self._db.value(sql, [name]))

    def forget(self, name: str) -> None:
        """Does nothing, since these locks leave nothing behind."""
