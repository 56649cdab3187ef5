"""Makes or upgrades a store, and saves where its archive and its broker are."""

import secrets
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from keepnet.errors import UsageError, disk_error, need_cluster_extra
from keepnet.store import clocks
from keepnet.store.archive import s3
from keepnet.store.db import schema
from keepnet.store.places import is_postgres, is_s3
from keepnet.store.storage import Storage


class SharedDatabase(NamedTuple):
    """What the admin needs to keep its own tables beside a store on PostgreSQL."""

    name: str
    options: dict[str, Any]
    secret_key: str


def set_up_store(place: str, meta: Mapping[str, str], *, drops_broker: bool) -> None:
    if is_postgres(place):
        _make_tables(place, meta)
    with Storage(place, create=True) as storage, storage.db.transaction():
        for key, value in meta.items():
            schema.set_meta(storage.db, key, value)
        if drops_broker:
            storage.db.execute("DELETE FROM meta WHERE key = 'broker'")
            storage.db.execute("UPDATE run SET queue = NULL WHERE queue IS NOT NULL")


def shared_database(storage: Storage) -> SharedDatabase:
    from keepnet.store.db.postgres import connection_options

    db = storage.db
    if "web-key" not in schema.meta_of(db):
        schema.set_meta(db, "web-key", secrets.token_urlsafe(48))
    return SharedDatabase(
        db.value("SELECT current_database()"), connection_options(storage.place), schema.meta_of(db)["web-key"]
    )


def usable_archive(archive: str) -> str:
    """Makes the folder, or proves that the bucket can be written."""
    if is_s3(archive):
        s3.check_bucket(archive)
        s3.upload(f"{archive}/keepnet-probe", b"")
        s3.delete(f"{archive}/keepnet-probe")
        return archive
    try:
        Path(archive).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise disk_error(error, archive) from error
    return archive


def _make_tables(url: str, meta: Mapping[str, str]) -> None:
    need_cluster_extra("psycopg", "A store on PostgreSQL")
    from keepnet.store.db.postgres import Postgres

    with closing(Postgres(url)) as db, db.transaction():
        if not schema.format_of(db) and "archive" not in meta:
            raise UsageError("A store on PostgreSQL needs a place for its pages. Add --archive s3://BUCKET or FOLDER.")
        if (encoding := db.value("SHOW server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise UsageError(f"{db.name} keeps its text in {encoding}. Make one with: createdb -E UTF8 -T template0")
        schema.migrate(db)
        # Unlogged, so that taking a host's turn waits for no disk.
        db.execute(f"CREATE UNLOGGED TABLE IF NOT EXISTS {clocks.TABLE}")
        if "archive" in meta:  # with the tables, so that there is never a store without it
            schema.set_meta(db, "archive", meta["archive"])
