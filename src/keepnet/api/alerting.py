"""Alerts for the front ends: deciding and sending what is due, and saying how each alert stands."""

import logging
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from keepnet import clock
from keepnet.alerts import channels, deciding
from keepnet.alerts.messages import Event, Message
from keepnet.alerts.sending import Delivery, send_waiting
from keepnet.alerts.validation import alerts_in, check_against_rules
from keepnet.alerts.watches.base import Tick
from keepnet.errors import KeepnetError, NotFoundError, UsageError, did_you_mean
from keepnet.settings.alerts import Alert
from keepnet.settings.config import Config
from keepnet.settings.files import Pathish
from keepnet.store.alerts import outbox
from keepnet.store.alerts.definitions import saved_alerts
from keepnet.store.cluster import backlog, workers
from keepnet.store.rows.rules import saved_rules
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")

_PATIENCE = 600  # seconds that a command waits for another process that is deciding or sending


class Waiting(Struct, frozen=True):
    """The messages that have not reached one address yet."""

    address: str
    messages: int
    attempts: int
    error: str | None
    next_try: datetime | None


class AlertStatus(Struct, frozen=True):
    name: str
    watches: str
    on: list[str]
    when: str | None
    notify: list[str]
    sent: int
    last_sent: datetime | None
    waiting: list[Waiting]


def alerts_named(storage: Storage, name: str | None) -> list[Alert]:
    """Gives one saved alert, or all of them."""
    alerts = {key: saved.alert for key, saved in saved_alerts(storage.db).items()}
    if name is not None and name not in alerts:
        hint = did_you_mean(name, alerts) or " Write an [alert.NAME] table, and save it with: keepnet apply FILE"
        raise NotFoundError(f"The store has no alert {name}.{hint}")
    return [alert for alert in alerts.values() if name in (None, alert.name)]


def statuses(storage: Storage, name: str | None) -> list[AlertStatus]:
    queues = defaultdict[tuple[str, str], list[outbox.Unsent]](list)
    for row in outbox.unsent(storage.db):
        queues[row.alert, row.address].append(row)

    def status(alert: Alert) -> AlertStatus:
        count, last = outbox.count_sent(storage.db, alert.name)
        waiting = [
            Waiting(address, len(rows), rows[0].attempts, rows[0].error, _time(rows[0].due_at))
            for address in alert.notify
            if (rows := queues[alert.name, address])
        ]
        parts = (alert.name, alert.subject, [*alert.on], alert.when, [*alert.notify])
        return AlertStatus(*parts, count, _time(last), waiting)

    return list(map(status, alerts_named(storage, name)))


def replay(storage: Storage, name: Pathish | None) -> Iterator[Message]:
    chosen = _saved_or_in_file(storage, name)
    return (message for alert in chosen for message in deciding.replay(storage, alert, lambda: None))


def _saved_or_in_file(storage: Storage, name: Pathish | None) -> list[Alert]:
    if name is None or not Path(name).suffix:
        return alerts_named(storage, None if name is None else os.fspath(name))
    if not (alerts := alerts_in(config := Config(name))):
        raise UsageError(f"{name} has no [alert.NAME] table.")
    for key, alert in alerts.items():
        with config.blaming(f"alert.{key}"):
            check_against_rules(alert, {rule: saved.rule for rule, saved in saved_rules(storage.db).items()})
    return list(alerts.values())


def send_samples(storage: Storage, name: Pathish | None) -> list[Delivery]:
    """Sends a made-up message to each address, past the outbox."""
    sample = Event(
        "changed", "A sample, from keepnet alerts --test", "https://example.com/", {"price": 12}, {"price": 9}
    )
    return [
        Delivery(alert.name, address, message, channels.send(message, address, alert.secret))
        for alert in _saved_or_in_file(storage, name)
        for message in [Message(uuid.uuid4().hex, alert.name, "test", 0, 1, [sample])]
        for address in alert.notify
    ]


def has_work(storage: Storage) -> bool:
    """Says, quickly, whether a server or a worker has something to decide or to send."""
    is_due = outbox.is_any_due(storage.db, clock.now())
    return is_due or any(not _awaits_scrapers(storage, saved.alert) for saved, _, _ in deciding.undecided(storage))


def dispatch(storage: Storage, tick: Tick = lambda: None, *, unattended: bool = False) -> list[Delivery]:
    """Decides all that is undecided, and sends what waits.

    A command tries every message, and waits its turn. What is `unattended` keeps to the back-off, and comes again.
    """
    if not storage.is_writable or not saved_alerts(storage.db):
        return []
    with _holding(storage, "alerts-deciding", unattended) as is_held:
        for saved, crawl, mark in deciding.undecided(storage) if is_held else ():
            if not (unattended and _awaits_scrapers(storage, saved.alert)):
                try:
                    deciding.decide(storage, saved, crawl, mark, tick)
                except KeepnetError as error:
                    log.warning("The alert %s is not decided yet, and will be tried again: %s", saved.alert.name, error)
    with _holding(storage, "alerts-sending", unattended) as is_held:
        return list(send_waiting(storage.db, tick, only_due=unattended)) if is_held else []


def dispatch_after_run(storage: Storage, tick: Tick, *, unattended: bool = False) -> list[Delivery]:
    """Dispatches, and warns of what was not sent. Nothing here can fail the run."""
    try:
        deliveries = dispatch(storage, tick, unattended=unattended)
    except KeepnetError as error:
        log.warning("Alerts are waiting, and go with the next run or `keepnet alerts --send`: %s", error)
        return []
    for alert, address, error_text in dict.fromkeys((one.alert, one.address, one.error) for one in deliveries):
        if error_text:
            log.warning("The alert %s was not sent to %s: %s. It will be tried again.", alert, address, error_text)
    return deliveries


def _awaits_scrapers(storage: Storage, alert: Alert) -> bool:
    saved = saved_rules(storage.db).get(alert.rule or "") if storage.broker else None
    is_behind = saved is not None and backlog.pages_waiting(storage.db, saved.id) > 0
    return is_behind and workers.processes_on(storage.db, workers.SCRAPE) > 0


@contextmanager
def _holding(storage: Storage, lock: str, unattended: bool) -> Iterator[bool]:
    release = storage.locks.take(lock, 0 if unattended else _PATIENCE)
    try:
        yield release is not None
    finally:
        if release:
            release()


def _time(at: int | None) -> datetime | None:
    return clock.to_datetime(at) if at else None
