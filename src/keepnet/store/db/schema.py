"""The store's format, and the numbered migrations that lead to it. One script serves both databases."""

import uuid
from importlib.resources import files

from keepnet.errors import FormatError, StoreError
from keepnet.store.db.database import IF_NEW, Database, overwriting

FORMAT = 1


def format_of(db: Database) -> int:
    """0 for an empty database. A newer store is refused before anything is written."""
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
    scripts = sorted(files("keepnet.store.db").joinpath("migrations").iterdir(), key=lambda script: script.name)
    with db.transaction():
        for script in scripts[format_of(db) :]:  # asked again: another process may have come first
            db.run_script(script.read_text("utf-8"))
        set_meta(db, "format", str(FORMAT))
        db.put("meta", "key, value", [("id", uuid.uuid4().hex)], IF_NEW)


def meta_of(db: Database) -> dict[str, str]:
    return dict(db.rows("SELECT key, value FROM meta"))


def set_meta(db: Database, key: str, value: str) -> None:
    db.put("meta", "key, value", [(key, value)], overwriting("key", "value"))
