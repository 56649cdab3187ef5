"""Saved rules, in immutable versions."""

from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from keepnet import clock
from keepnet.settings.rules.definition import Rule
from keepnet.store.db.database import Database
from keepnet.store.rows.urls import digest_of

_TEMPORARY_FOR = 7 * 86_400_000  # for which the work on an unsaved rule waits to be collected


class SavedRule(NamedTuple):
    id: int
    version: int
    rule: Rule


def saved_rules(db: Database) -> dict[str, SavedRule]:
    """Gives the newest version of each rule."""
    rows = db.rows(
        "SELECT name, id, version, definition FROM rule WHERE version = "
        "(SELECT max(version) FROM rule later WHERE later.name = rule.name) AND version > 0 ORDER BY name"
    )
    return {
        name: SavedRule(rule_id, version, msgspec.json.decode(text, type=Rule)) for name, rule_id, version, text in rows
    }


def save_rule(db: Database, rule: Rule) -> SavedRule:
    """Saves a new version, unless the newest is the same."""
    with db.transaction("rules"):
        saved, replaced = add_version(db, rule)
    forget_work(db, replaced)  # items can always be made again from the archive, so only the newest version's are kept
    return saved


def add_version(db: Database, rule: Rule) -> tuple[SavedRule, int | None]:
    """Gives the saved rule, and the ID of the version that it replaced. Call it within a transaction."""
    newest = saved_rules(db).get(rule.name)
    if newest is not None and newest.rule == rule:
        return newest, None
    version = newest.version + 1 if newest else 1
    return SavedRule(_add(db, rule.name, version, rule), version, rule), newest.id if newest else None


def add_temporary_rule(db: Database, rule: Rule) -> SavedRule:
    """Puts an unsaved rule where workers can find it, with version 0 and a name that no saved rule can have."""
    name = "~" + digest_of(msgspec.json.encode(rule).decode()).hex()
    for stale in db.column("SELECT name FROM rule WHERE version = 0 AND saved_at < ?", [clock.now() - _TEMPORARY_FOR]):
        delete_rule(db, stale)
    with db.transaction():
        rule_id = db.value("SELECT id FROM rule WHERE name = ?", [name]) or _add(db, name, 0, rule)
    return SavedRule(rule_id, 0, rule)


def drop_temporary_rule(db: Database, rule_id: int) -> None:
    for name in db.column("SELECT name FROM rule WHERE id = ? AND version = 0", [rule_id]):
        delete_rule(db, name)


def rule_with_id(db: Database, rule_id: int) -> SavedRule | None:
    row = db.row("SELECT version, definition FROM rule WHERE id = ?", [rule_id])
    return SavedRule(rule_id, row[0], msgspec.json.decode(row[1], type=Rule)) if row else None


def rules_for_crawl(db: Database, crawl: str) -> list[SavedRule]:
    return [saved for saved in saved_rules(db).values() if fnmatchcase(crawl, saved.rule.crawl or "*")]


def _add(db: Database, name: str, version: int, rule: Rule) -> int:
    sql = "INSERT INTO rule (name, version, definition, saved_at) VALUES (?, ?, ?, ?)"
    return db.insert(sql, [name, version, msgspec.json.encode(rule).decode(), clock.now()])


def delete_rule(db: Database, name: str) -> None:
    for rule_id in db.column("DELETE FROM rule WHERE name = ? RETURNING id", [name]):
        forget_work(db, rule_id)


def note_rule_trouble(db: Database, rule_id: int, message: str | None) -> None:
    db.execute("UPDATE rule SET trouble = ? WHERE id = ?", [message, rule_id])


def rule_trouble(db: Database, rule_id: int) -> str | None:
    """Gives why its last replay under `serve` could not be done."""
    message: str | None = db.value("SELECT trouble FROM rule WHERE id = ?", [rule_id])
    return message


def versions_of_rule(db: Database, name: str) -> list[tuple[int, int, Rule]]:
    """Gives a rule's versions, each with its number and time, the newest first."""
    rows = db.rows("SELECT version, saved_at, definition FROM rule WHERE name = ? ORDER BY version DESC", [name])
    return [(version, at, msgspec.json.decode(text, type=Rule)) for version, at, text in rows]


def forget_work(db: Database, rule_id: int | None) -> None:
    """Drops a version's rows. If it is cut short, the next prune or delete drops the rest."""
    if rule_id is None:
        return
    db.delete_in_turns("backlog", f"rule_id = {rule_id:d}", "id", "rules")
    db.execute("DELETE FROM rule_progress WHERE rule_id = ?", [rule_id])
    db.delete_in_turns("extraction", f"rule_id = {rule_id:d}", "content_id", "rules")
