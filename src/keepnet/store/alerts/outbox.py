"""Messages that alerts have decided on, with a row for each address."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keepnet import clock
from keepnet.store.db.database import Database, id_list

TOPIC = "alerts"
_KEPT_FOR = 90 * 86_400_000  # once sent


class Unsent(NamedTuple):
    id: int
    alert: str
    address: str
    attempts: int
    due_at: int
    error: str | None


def add_message(db: Database, alert: str, message_id: str, payload: bytes, addresses: Sequence[str]) -> None:
    now = clock.now()
    db.execute("DELETE FROM outbox WHERE alert = ? AND sent_at < ?", [alert, now - _KEPT_FOR])
    rows = [(alert, message_id, address, payload, now) for address in addresses]
    db.put("outbox", "alert, message, address, payload, decided_at", rows)


def unsent(db: Database) -> Iterator[Unsent]:
    """Yields what waits, the oldest first."""
    sql = f"SELECT {', '.join(Unsent._fields)} FROM outbox WHERE sent_at IS NULL AND id > :after ORDER BY id"
    return map(Unsent._make, db.scan(sql, {}))


def is_any_due(db: Database, now: int) -> bool:
    return bool(db.value("SELECT 1 FROM outbox WHERE sent_at IS NULL AND due_at <= ? LIMIT 1", [now]))


def payload_of(db: Database, row_id: int) -> bytes | None:
    """Gives None for one that no longer waits."""
    payload: bytes | None = db.value("SELECT payload FROM outbox WHERE id = ? AND sent_at IS NULL", [row_id])
    return payload


def note_sent(db: Database, row_id: int) -> None:
    sql = "UPDATE outbox SET sent_at = ?, error = NULL, attempts = attempts + 1 WHERE id = ?"
    db.execute(sql, [clock.now(), row_id])


def note_failure(db: Database, row_ids: Sequence[int], error: str, due_at: int) -> None:
    sql = f"UPDATE outbox SET error = ?, due_at = ?, attempts = attempts + 1 WHERE id IN ({id_list(row_ids)})"
    db.execute(sql, [error, due_at])


def count_sent(db: Database, alert: str) -> tuple[int, int | None]:
    """Counts the messages that reached an address, and gives when the last did."""
    sql = "SELECT count(DISTINCT message), max(sent_at) FROM outbox WHERE alert = ? AND sent_at IS NOT NULL"
    count, last = db.rows(sql, [alert])[0]
    return count, last


def readdress(db: Database, alert: str, old: Sequence[str], new: Sequence[str]) -> None:
    """Hands what waits for addresses that were taken out to those that were put in, as a mended one would be."""
    waiting: dict[str, tuple[int, bytes, int]] = {}
    for address in set(old) - set(new):
        sql = """DELETE FROM outbox WHERE alert = ? AND address = ? AND sent_at IS NULL
            RETURNING message, id, payload, decided_at"""
        waiting |= {row[0]: row[1:] for row in db.rows(sql, [alert, address])}
    rows = [
        (alert, message_id, address, payload, at)
        for message_id, (_, payload, at) in sorted(waiting.items(), key=lambda pair: pair[1][0])
        for address in new
        if address not in old
    ]
    db.put("outbox", "alert, message, address, payload, decided_at", rows)


def make_due(db: Database, alert: str) -> None:
    db.execute("UPDATE outbox SET due_at = 0 WHERE alert = ? AND sent_at IS NULL", [alert])
