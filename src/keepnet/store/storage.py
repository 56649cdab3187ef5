"""An open store: its database, where its archive lies, and the locks on its crawls."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from keepnet.errors import BusyError, FormatError, NotFoundError, StoreError, disk_error, need_cluster_extra
from keepnet.settings.files import Pathish
from keepnet.store.db import schema
from keepnet.store.db.database import Database
from keepnet.store.db.locks import DatabaseLocks, FileLocks, Locks
from keepnet.store.db.opening import closing_on_error, open_database
from keepnet.store.places import NO_STORE, is_postgres, place_of, store_folder
from keepnet.store.reserve import keep_reserve

_DATABASE = "keepnet.db"
_WITH_WORKERS = """
    SELECT 1 FROM run WHERE crawl_id = ? AND finished_at IS NULL
    AND (queue IS NOT NULL OR EXISTS (SELECT 1 FROM lease WHERE run_id = run.id AND expires_at > ?))"""


class KeptFolder:
    """Removes a temporary store once nothing refers to this any more."""

    def __init__(self, place: str) -> None:
        weakref.finalize(self, shutil.rmtree, place, ignore_errors=True)


class Storage:
    db: Database
    locks: Locks
    place: str  # opens it again from anywhere, and may hold a password; `db.name` is the one to show
    folder: Path | None = None  # None on PostgreSQL
    is_writable = True
    is_closed = False
    kept_folder: KeptFolder | None = None  # pages hold it, and so can be read after the store is closed

    def __init__(self, given: Pathish | None, *, create: bool = False) -> None:
        place = place_of(given)
        self.is_temporary = place.lower() == NO_STORE
        if is_postgres(place):
            self._open_postgres(place)
        else:
            self._open_folder(place, create or self.is_temporary)
        meta = schema.meta_of(self.db)
        self.id = meta["id"]
        self.archive = meta.get("archive")  # where new segments go; None is the folder's own archive
        self.broker = meta.get("broker")

    def check_format(self) -> None:
        """Raises if a newer release has upgraded the store since it was opened."""
        schema.format_of(self.db)

    def is_running(self, crawl_id: int) -> bool:
        return self.is_with_workers(crawl_id) or self.locks.is_held(f"crawl-{crawl_id}")

    def is_with_workers(self, crawl_id: int) -> bool:
        return bool(self.db.value(_WITH_WORKERS, [crawl_id, self.db.now()]))

    @contextmanager
    def holding(self, crawl_id: int, name: str) -> Iterator[None]:
        """Takes the sole right to change a crawl's runs."""
        release = self.locks.take(f"crawl-{crawl_id}", 1.0)
        try:
            if release is None or self.is_with_workers(crawl_id):
                where = "in another process" if release is None else "on the workers"
                raise BusyError(f"{name} is running {where}. Wait for it, or end it with: keepnet stop {name}")
            if self.folder is None:  # a worker that was only frozen must find its lease gone
                self.db.execute("DELETE FROM lease WHERE run_id IN (SELECT id FROM run WHERE crawl_id = ?)", [crawl_id])
            yield
        finally:
            if release is not None:
                release()

    def keep_reserve(self) -> None:
        if self.folder and not self.is_temporary:
            keep_reserve(self.folder, self.folder / _DATABASE)

    @contextmanager
    def spool(self, crawl_id: int) -> Iterator[Path]:
        """Yields a folder for bodies too large for memory.

        A folder store has it on its own disk, under the crawl's lock.
        """
        path = self.folder / "spool" / str(crawl_id) if self.folder else Path(tempfile.mkdtemp(prefix="keepnet-"))
        try:
            if self.folder:
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir(parents=True, exist_ok=True)
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)
            self.keep_reserve()

    def close(self) -> None:
        self.is_closed = True
        self.db.close()
        if self.is_temporary and self.kept_folder is None:
            shutil.rmtree(self.place, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_postgres(self, url: str) -> None:
        need_cluster_extra("psycopg", "A store on PostgreSQL")
        from keepnet.store.db.postgres import Postgres

        db = Postgres(url)
        self.place, self.db, self.locks = url, db, DatabaseLocks(db)
        with closing_on_error(db):
            if not (found := schema.format_of(db)):
                raise StoreError(f"{db.name} is not a store yet. Set it up with: keepnet init --archive PLACE")
            if found < schema.FORMAT:  # not unasked, since older workers may be using it
                raise FormatError(
                    f"The store {db.name} has format {found}, and this Keepnet writes format {schema.FORMAT}. "
                    "Stop the older workers, and upgrade it with: keepnet init"
                )

    def _open_folder(self, place: str, may_create: bool) -> None:
        folder = self.folder = Path(tempfile.mkdtemp(prefix="keepnet-")) if self.is_temporary else store_folder(place)
        try:
            if not (folder / _DATABASE).is_file() or not (folder / _DATABASE).stat().st_size:
                _create(folder, place, may_create)
        except OSError as error:
            raise disk_error(error, folder) from error
        self.place, self.locks = str(folder), FileLocks(folder / "locks")
        self.db = db = open_database(folder / _DATABASE, self._refuse_upgrade_in_use)
        self.is_writable = db.refusal is None and os.access(folder, os.W_OK)

    def _refuse_upgrade_in_use(self, db: Database) -> None:
        """Raises if an older release is crawling, since that would fail once its tables had changed."""
        for crawl_id, name in db.rows("SELECT id, name FROM crawl"):
            if self.locks.is_held(f"crawl-{crawl_id}") and schema.format_of(db) < schema.FORMAT:
                raise BusyError(
                    f"The store {db.name} needs an upgrade, and an older Keepnet is running {name} in it. "
                    "Wait for that, or end it with Ctrl-C; it can be resumed after the upgrade."
                )


def _create(folder: Path, place: str, may: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise StoreError(f"The store {place} is a file. Name a folder with --store.")
    if any(folder.glob("archive/**/*.warc.*")):
        raise StoreError(
            f"The store {place} has an archive but no database. Restore {_DATABASE} from a backup, or take the "
            f"pages into a new store with: keepnet import {folder / 'archive'} --name NAME --store NEW"
        )
    if not may:
        raise NotFoundError(f"There is no store at {place}. Make one with `keepnet crawl URL`, or give --store.")
    folder.mkdir(parents=True, exist_ok=True)
