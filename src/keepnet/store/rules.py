"""Saved rules in immutable versions, and what each version has made of each page."""

from typing import NamedTuple

import msgspec

from keepnet import clock
from keepnet.settings.rules import Rule
from keepnet.store.database import Database


class SavedRule(NamedTuple):
    id: int
    version: int
    rule: Rule


def saved_rules(db: Database) -> dict[str, SavedRule]:
    """The newest version of each."""
    rows = db.rows("SELECT name, id, max(version), definition FROM rule GROUP BY name ORDER BY name")
    return {
        name: SavedRule(rule_id, version, msgspec.json.decode(text, type=Rule)) for name, rule_id, version, text in rows
    }


def save_rule(db: Database, rule: Rule) -> SavedRule:
    """A new version, unless the newest is the same."""
    with db.transaction():
        newest = saved_rules(db).get(rule.name)
        if newest is not None and newest.rule == rule:
            return newest
        version = newest.version + 1 if newest else 1
        definition = msgspec.json.encode(rule).decode()
        # Items can always be made again from the archive, so only the newest version's are kept.
        _forget_work(db, rule.name)
        return SavedRule(
            db.insert(
                "INSERT INTO rule VALUES (NULL, ?, ?, ?, ?, NULL)", [rule.name, version, definition, clock.now()]
            ),
            version,
            rule,
        )


def delete_rule(db: Database, name: str) -> None:
    with db.transaction():
        _forget_work(db, name)
        db.execute("DELETE FROM rule WHERE name = ?", [name])


def note_rule_trouble(db: Database, rule_id: int, message: str | None) -> None:
    db.execute("UPDATE rule SET trouble = ? WHERE id = ?", [message, rule_id])


def rule_trouble(db: Database, rule_id: int) -> str | None:
    """Why its last replay under `serve` could not be done."""
    message: str | None = db.value("SELECT trouble FROM rule WHERE id = ?", [rule_id])
    return message


def versions_of_rule(db: Database, name: str) -> list[tuple[int, int, Rule]]:
    """Each with its number and time, the newest first."""
    rows = db.rows("SELECT version, saved_at, definition FROM rule WHERE name = ? ORDER BY version DESC", [name])
    return [(version, at, msgspec.json.decode(text, type=Rule)) for version, at, text in rows]


def _forget_work(db: Database, name: str) -> None:
    for table in ("extraction", "rule_progress"):
        db.execute(f"DELETE FROM {table} WHERE rule_id IN (SELECT id FROM rule WHERE name = ?)", [name])


Key = tuple[int, int]  # content and URL: relative links make items depend on both


class Extraction(NamedTuple):
    result: bytes | None
    error: str | None


class Extractions:
    """A saved rule's work is kept in the store. An unsaved rule's is kept only while this object lives."""

    _BATCH = 200

    def __init__(self, db: Database, rule_id: int | None) -> None:
        self._db, self._rule_id = db, rule_id or 0
        self._is_scratch = rule_id is None
        if self._is_scratch:
            self._db = db.scratch()
            self._db.execute(
                "CREATE TABLE extraction (rule_id, content_id, url_id, result, error, "
                "UNIQUE (rule_id, content_id, url_id))"
            )
        self._unsaved: dict[Key, Extraction] = {}

    def get(self, key: Key) -> Extraction | None:
        if key in self._unsaved:
            return self._unsaved[key]
        sql = "SELECT result, error FROM extraction WHERE rule_id = ? AND content_id = ? AND url_id = ?"
        row = self._db.row(sql, (self._rule_id, *key))
        return Extraction(*row) if row else None

    def put(self, key: Key, extraction: Extraction) -> None:
        self._unsaved[key] = extraction
        if len(self._unsaved) >= self._BATCH:
            self.flush()

    def flush(self) -> None:
        if rows := [(self._rule_id, *key, *extraction) for key, extraction in self._unsaved.items()]:
            with self._db.transaction():
                self._db.execute_many("INSERT OR REPLACE INTO extraction VALUES (?, ?, ?, ?, ?)", rows)
            self._unsaved.clear()

    def close(self) -> None:
        if self._is_scratch:
            self._db.close()
        else:
            self.flush()
