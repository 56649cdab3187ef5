"""`init`: makes a store, or tells one where its archive and its broker are."""

from contextlib import closing
from pathlib import Path

from keepnet import broker as brokers
from keepnet.errors import UsageError, disk_error
from keepnet.settings.files import Pathish
from keepnet.store import clocks
from keepnet.store.archive import s3
from keepnet.store.db import schema
from keepnet.store.places import archive_place, is_postgres, is_s3, need_cluster_extra, place_of
from keepnet.store.storage import Storage

NO_BROKER = "none"


def set_up(store: Pathish | None, archive: Pathish | None, broker: str | None) -> Storage:
    """All is tried before anything is saved. What is not given stays as it was."""
    place, meta = place_of(store), {}
    if broker is not None and broker.lower() != NO_BROKER:
        if not is_postgres(place):
            raise UsageError("Workers share a store on PostgreSQL. Add --store postgresql://USER@HOST/DATABASE.")
        need_cluster_extra("celery", "A broker")
        brokers.check(brokers.url_of(broker) if broker.startswith("env:") else brokers.checked(broker))
        meta["broker"] = brokers.to_save(broker)
    if archive is not None:
        meta["archive"] = _usable(archive_place(archive))
    if is_postgres(place):
        _make_tables(place, meta)
    storage = Storage(place, create=True)
    with storage.db.transaction():
        for key, value in meta.items():
            schema.set_meta(storage.db, key, value)
        if broker is not None and "broker" not in meta:
            storage.db.execute("DELETE FROM meta WHERE key = 'broker'")
            storage.db.execute("UPDATE run SET queue = NULL WHERE queue IS NOT NULL")
    storage.close()
    return Storage(place)


def _usable(archive: str) -> str:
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


def _make_tables(url: str, meta: dict[str, str]) -> None:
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
