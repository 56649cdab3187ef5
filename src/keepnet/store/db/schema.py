"""The store's format, and the numbered migrations that lead to it. One script serves both databases."""

import json
import logging
import time
import uuid
from pathlib import Path

from keepnet.errors import FormatError, StoreError
from keepnet.store.db.database import IF_NEW, Database, overwriting
from keepnet.store.rows.start_lists import PackedStarts, add_start_list
from keepnet.store.rows.tallies import recount_archive_bytes

log = logging.getLogger("keepnet")

FORMAT = 2
_PROGRESS_PERIOD = 1.0


def format_of(db: Database) -> int:
    """Gives a store's format, which is 0 for an empty database. A newer one is refused before anything is written."""
    if not (tables := db.tables()):
        return 0
    found = str(meta_of(db).get("format")) if {"meta", "capture"} <= tables else ""
    if not found.isdigit():
        raise StoreError(f"The database of {db.name} is not Keepnet's. Name an empty one, or another store.")
    if int(found) > FORMAT:
        raise FormatError(
            f"The store {db.name} has format {found}, from a newer Keepnet; this one reads up to "
            f"format {FORMAT}. Upgrade Keepnet. The store was not changed."
        )
    return int(found)


def migrate(db: Database) -> None:
    """Brings the store to this release's format. It is one transaction, so a kill leaves the older format whole."""
    with db.transaction():
        for migration in _MIGRATIONS[format_of(db) :]:  # asked again: another process may have come first
            migration(db)
        set_meta(db, "format", str(FORMAT))
        db.put("meta", "key, value", [("id", uuid.uuid4().hex)], IF_NEW)


def meta_of(db: Database) -> dict[str, str]:
    return dict(db.rows("SELECT key, value FROM meta"))


def set_meta(db: Database, key: str, value: str) -> None:
    db.put("meta", "key, value", [(key, value)], overwriting("key", "value"))


def _to_format_1(db: Database) -> None:
    _run_script(db, "0001_initial.sql")


def _to_format_2(db: Database) -> None:
    _run_script(db, "0002_tables.sql")
    owners = [(table, key) for table in ("crawl", "run") for key in db.column(f"SELECT id FROM {table} ORDER BY id")]
    last_text, list_id, said_at = None, 0, time.monotonic()
    for done, (table, key) in enumerate(owners):
        if (text := db.value(f"SELECT urls FROM {table} WHERE id = ?", [key])) != last_text:
            last_text, list_id = text, add_start_list(db, PackedStarts(json.loads(text)))
        db.execute(f"UPDATE {table} SET start_list_id = ?, urls = '' WHERE id = ?", [list_id, key])
        if time.monotonic() > said_at + _PROGRESS_PERIOD:
            said_at = time.monotonic()
            log.warning("Upgrading %s to format 2: %d%%", db.name, 100 * done // len(owners))
    db.run_script("ALTER TABLE crawl DROP COLUMN urls;\nALTER TABLE run DROP COLUMN urls;\n")
    recount_archive_bytes(db)


def _run_script(db: Database, name: str) -> None:
    db.run_script(Path(__file__).with_name("migrations").joinpath(name).read_text("utf-8"))


_MIGRATIONS = (_to_format_1, _to_format_2)
