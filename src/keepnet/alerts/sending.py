"""Empties the outbox. A row is marked after its message has gone, so a kill sends it twice and never loses it."""

import time
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from keepnet import clock
from keepnet.alerts import channels
from keepnet.alerts.messages import Message
from keepnet.alerts.watches.base import Tick
from keepnet.store import Database
from keepnet.store.alerts import outbox
from keepnet.store.alerts.definitions import saved_alerts

_FIRST_WAIT, _LONGEST_WAIT = 5_000, 3_600_000
_MOST_FAILURES, _SLOW_FAILURE = 5, 3.0  # after either, the rest for that address wait


class Delivery(Struct, frozen=True):
    """One try at sending a message. With an `error`, it failed."""

    alert: str
    address: str
    message: Message
    error: str | None


def send_waiting(db: Database, tick: Tick, *, only_due: bool) -> Iterator[Delivery]:
    queues = defaultdict[str, list[outbox.Unsent]](list)
    for row in outbox.unsent(db):
        queues[row.address].append(row)
    for rows in queues.values():
        if not only_due or any(row.due_at <= clock.now() for row in rows):
            yield from _send_in_order(db, rows, tick)


def _send_in_order(db: Database, rows: list[outbox.Unsent], tick: Tick) -> Iterator[Delivery]:
    alerts, failures = saved_alerts(db), 0
    for index, row in enumerate(rows):
        tick()
        if row.alert not in alerts or (payload := outbox.payload_of(db, row.id)) is None:
            continue
        message, started = msgspec.json.decode(payload, type=Message), time.monotonic()
        error = channels.send(message, row.address, alerts[row.alert].alert.secret)
        failures += error is not None
        is_down = error is not None and (failures >= _MOST_FAILURES or time.monotonic() - started > _SLOW_FAILURE)
        if error is None:
            outbox.note_sent(db, row.id)
        else:
            failed = rows[index:] if is_down else [row]
            wait = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(rows[0].attempts, 20))
            outbox.note_failure(db, [one.id for one in failed], error, clock.now() + wait)
        yield Delivery(row.alert, row.address, message, error)
        if is_down:
            return
