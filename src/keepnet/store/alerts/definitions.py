"""Saved alerts."""

from typing import NamedTuple

import msgspec

from keepnet import clock
from keepnet.settings.alerts import Alert
from keepnet.store.alerts.outbox import TOPIC, readdress
from keepnet.store.db.database import Database, overwriting


class SavedAlert(NamedTuple):
    alert: Alert
    since: int  # runs that ended before this set nothing off


def saved_alerts(db: Database) -> dict[str, SavedAlert]:
    rows = db.rows("SELECT name, definition, since FROM alert ORDER BY name")
    return {name: SavedAlert(msgspec.json.decode(text, type=Alert), since) for name, text, since in rows}


def save_alert(db: Database, alert: Alert) -> None:
    """Saves an alert. One that watches the same thing as before goes on from where it was."""
    with db.transaction(TOPIC):
        old, since = saved_alerts(db).get(alert.name), clock.now()
        if old and old.alert.subject == alert.subject:
            since = old.since
        else:
            db.execute("DELETE FROM alert_state WHERE alert = ?", [alert.name])
        if old:
            readdress(db, alert.name, old.alert.notify, alert.notify)
        row = (alert.name, msgspec.json.encode(alert).decode(), since)
        db.put("alert", "name, definition, since", [row], overwriting("name", "definition, since"))


def delete_alert(db: Database, name: str) -> None:
    with db.transaction(TOPIC):
        for table, column in (("alert", "name"), ("alert_state", "alert"), ("outbox", "alert")):
            db.execute(f"DELETE FROM {table} WHERE {column} = ?", [name])
