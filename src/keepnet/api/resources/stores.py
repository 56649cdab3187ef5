"""A store as a whole: where it lies, copying it, and the room that it has for the admin."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from keepnet.api.stores import Store, storage_of
from keepnet.errors import StoreError
from keepnet.store.maintenance import setup
from keepnet.store.maintenance.copying import Copied, copy_store

_SETUP_TIMEOUT = 120


class StoreInfo(NamedTuple):
    name: str  # to show, since it holds no password
    place: str  # opens the store again, and may hold one
    folder: Path | None  # None on PostgreSQL
    archive: str | None
    broker: str | None


def info(store: Store) -> StoreInfo:
    storage = storage_of(store)
    return StoreInfo(storage.db.name, storage.place, storage.folder, storage.archive, storage.broker)


def copy(source: Store, target: Store, pattern: str | None, on_crawl: Callable[[str], None]) -> Copied:
    return copy_store(storage_of(source), storage_of(target), pattern, on_crawl)


def shared_database(store: Store) -> setup.SharedDatabase:
    return setup.shared_database(storage_of(store))


@contextmanager
def admin_setup_lock(store: Store) -> Iterator[None]:
    """Lets one server at a time make the admin's tables."""
    if (release := storage_of(store).locks.take("web-setup", _SETUP_TIMEOUT)) is None:
        raise StoreError("Another server is still setting this store up. Try again in a moment.")
    try:
        yield
    finally:
        release()
