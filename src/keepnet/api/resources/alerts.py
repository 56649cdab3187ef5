"""Saved alerts: checking and saving one, and what it would have sent."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from keepnet.alerts import deciding
from keepnet.alerts.messages import Message
from keepnet.alerts.validation import check_against_rules, checked_alert, warn_of_doubts
from keepnet.api import alerting
from keepnet.api.resources import rules
from keepnet.api.stores import Store, storage_of
from keepnet.settings.alerts import Alert
from keepnet.settings.rules.definition import Rule
from keepnet.store.alerts import definitions, outbox
from keepnet.store.rows.crawls import CHECK, CRAWL, all_crawls


def list_alerts(store: Store) -> dict[str, Alert]:
    return {name: saved.alert for name, saved in definitions.saved_alerts(storage_of(store).db).items()}


def get(store: Store, name: str) -> Alert:
    return alerting.alerts_named(storage_of(store), name)[0]


def checked(store: Store, name: str, table: Mapping[str, object]) -> Alert:
    """Reads an alert from the keys that it has in TOML."""
    check_against_rules(alert := checked_alert(name, table), _rules_of(store))
    return alert


def save(store: Store, alert: Alert) -> None:
    """Saves an alert, and warns of what would keep it silent."""
    db = storage_of(store).db
    warn_of_doubts(alert, _rules_of(store), *([one.name for one in all_crawls(db, kind)] for kind in (CRAWL, CHECK)))
    definitions.save_alert(db, alert)


def delete(store: Store, name: str) -> None:
    definitions.delete_alert(storage_of(store).db, get(store, name).name)


def retry(store: Store, name: str) -> None:
    """Makes an alert's waiting messages due, for the server or a worker to send."""
    outbox.make_due(storage_of(store).db, name)


def replay(store: Store, alert: Alert, key: Sequence[str] = ()) -> Iterator[Message]:
    """Yields what an alert would have sent. With a `key`, its rule is taken to have that."""
    rule = replace(rules.get(store, alert.rule).rule, key=tuple(key)) if alert.rule and key else None
    return deciding.replay(storage_of(store), alert, lambda: None, rule)


def _rules_of(store: Store) -> dict[str, Rule]:
    return {name: saved.rule for name, saved in rules.list_rules(store).items()}
