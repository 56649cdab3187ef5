"""How far each alert has decided in each crawl. A decision and its message are one transaction."""

import zlib
from collections.abc import Sequence

from keepnet.store.alerts.definitions import SavedAlert, saved_alerts
from keepnet.store.alerts.outbox import TOPIC, add_message
from keepnet.store.db.database import Database, overwriting


def marks_of(db: Database, alert: str) -> dict[int, str]:
    """Gives, by crawl ID, what each crawl was like at the last decision."""
    return dict(db.rows("SELECT crawl_id, mark FROM alert_state WHERE alert = ?", [alert]))


def state_of(db: Database, alert: str, crawl_id: int) -> bytes | None:
    packed = db.value("SELECT state FROM alert_state WHERE alert = ? AND crawl_id = ?", [alert, crawl_id])
    return packed and zlib.decompress(packed)


def save_decision(
    db: Database,
    saved: SavedAlert,
    crawl_id: int,
    mark: str,
    states: tuple[bytes | None, bytes],
    messages: Sequence[tuple[str, bytes]],
) -> bool:
    """Moves from one state to the next, with messages by their IDs. False if the alert or its state has changed."""
    name = saved.alert.name
    with db.transaction(TOPIC):
        if saved_alerts(db).get(name) != saved or state_of(db, name, crawl_id) != states[0]:
            return False
        row = (name, crawl_id, mark, zlib.compress(states[1]))
        db.put("alert_state", "alert, crawl_id, mark, state", [row], overwriting("alert, crawl_id", "mark, state"))
        for message_id, payload in messages:
            add_message(db, name, message_id, payload, saved.alert.notify)
    db.make_durable()
    return True
