"""A store that is a folder: where its parts lie, and the locks on them."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

from keepnet.errors import BusyError, NotFoundError, StoreError, UsageError, disk_error
from keepnet.settings.files import Pathish
from keepnet.store.database import open_database

DEFAULT_PLACE = "keepnet-store"
NO_STORE = "none"
_DATABASE = "keepnet.db"


def place_of(given: Pathish | None) -> str:
    return os.fspath(given) if given is not None else os.environ.get("KEEPNET_STORE") or DEFAULT_PLACE


def folder_named(place: str) -> Path:
    if "://" in place:
        scheme = place.partition("://")[0]
        raise UsageError(f"This release keeps everything in folders, and can't use {scheme}://. Name a folder.")
    return Path(place).expanduser().absolute()


class Folder:
    def __init__(self, given: Pathish | None, *, create: bool = False) -> None:
        place = place_of(given)
        self.is_temporary = place.lower() == NO_STORE
        self.path = Path(tempfile.mkdtemp(prefix="keepnet-")) if self.is_temporary else folder_named(place)
        self.archive = self.path / "archive"
        try:
            if not (self.path / _DATABASE).is_file() or not (self.path / _DATABASE).stat().st_size:
                self._create(place, create or self.is_temporary)
        except OSError as error:
            raise disk_error(error, self.path) from error
        self.db = open_database(self.path / _DATABASE)

    def lock(self, name: str, patience: float = 0) -> BaseFileLock | None:
        """An OS lock, which ends with the process that holds it. None if another has it."""
        lock = FileLock(self.path / "locks" / name, thread_local=False)
        try:
            lock.acquire(timeout=patience, poll_interval=0.02)
        except Timeout:
            return None
        except OSError as error:
            raise disk_error(error, self.path) from error
        return lock

    def is_running(self, crawl_id: int, patience: float = 0.1) -> bool:
        # Another process that only looks, as this one does, lets go at once.
        lock = self.lock(f"crawl-{crawl_id}", patience)
        if lock is not None:
            lock.release()
        return lock is None

    @contextmanager
    def holding(self, crawl_id: int, name: str) -> Iterator[None]:
        """The sole right to change a crawl's runs."""
        lock = self.lock(f"crawl-{crawl_id}", 1.0)
        if lock is None:
            raise BusyError(f"{name} is running in another process. Wait for it, or end it with: keepnet stop {name}")
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def spool(self, crawl_id: int) -> Iterator[Path]:
        """Room for bodies too large for memory, on the store's own disk. Needs the crawl's lock."""
        path = self.path / "spool" / str(crawl_id)
        shutil.rmtree(path, ignore_errors=True)
        try:
            path.mkdir(parents=True, exist_ok=True)
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def close(self) -> None:
        self.db.close()
        if self.is_temporary:
            shutil.rmtree(self.path, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create(self, place: str, may: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise StoreError(f"The store {place} is a file. Name a folder with --store.")
        if any(self.archive.glob("**/*.warc.gz")):
            raise StoreError(
                f"The store {place} has an archive but no database. Restore {_DATABASE} from a backup, or take the "
                f"pages into a new store with: keepnet import {self.archive} --name NAME --store NEW"
            )
        if not may:
            raise NotFoundError(f"There is no store at {place}. Make one with `keepnet crawl URL`, or give --store.")
        self.path.mkdir(parents=True, exist_ok=True)
