"""Routes for rules and their items, and for alerts. A body has the keys that TOML has."""

import tomllib

import msgspec
from django.http import HttpRequest, HttpResponseBase
from ninja import Query

from keepnet.api.alerting import AlertStatus, Waiting
from keepnet.api.lists import contents
from keepnet.api.lists.parts import Listing, Row, by_name
from keepnet.api.resources import alerts, attention, rules
from keepnet.api.stores import Store
from keepnet.api.types import SavedRule
from keepnet.errors import blaming
from keepnet.settings import values
from keepnet.settings.alerts import CHANGES, Alert
from keepnet.settings.rules.definition import AUTO_FIELDS, as_toml
from keepnet.web import guards
from keepnet.web.http.access import store_of
from keepnet.web.http.crawls import DELETED, Deleted
from keepnet.web.http.lists import Paging, PagingWhich, listed
from keepnet.web.http.routing import answer, definition_in, many, one, route, schema_of, warnings_of
from keepnet.web.supervisor import the_supervisor

_TEXT, _TEXTS = {"type": ["string", "null"]}, {"type": ["array", "string"], "items": {"type": "string"}}
_SELECTOR = {"type": ["string", "array", "object"]}
_RULE_KEYS = {
    "name": {"type": "string"},
    "version": {"type": "integer", "description": "If it is sent, the rule is saved only over that version."},
    **dict.fromkeys(("crawl", "match", "locale"), _TEXT),
    "each": _SELECTOR,
    "key": _TEXTS,
    "auto": {"enum": [*AUTO_FIELDS]},
    "fields": {"type": "object", "additionalProperties": _SELECTOR},
}
_RULE = {
    "type": "object",
    "properties": _RULE_KEYS,
    "examples": [{"each": "li", "fields": {"name": "a", "price": {"css": ".price", "type": "number"}}}],
}
_ALERT_KEYS = {
    "name": {"type": "string"},
    **dict.fromkeys(("rule", "crawl", "check", "when", "secret"), _TEXT),
    "on": {"type": "array", "items": {"enum": [*CHANGES]}},
    "notify": _TEXTS,
}
_ALERT = {
    "type": "object",
    "properties": _ALERT_KEYS,
    "required": ["notify"],
    "examples": [{"rule": "products", "when": "new.price < old.price", "notify": ["env:HOOK"]}],
}
_SENDING = {"sent": {"type": "integer"}, "last_sent": _TEXT, "waiting": schema_of(list[Waiting])}
_SAVED_ALERT = {"allOf": [_ALERT, {"properties": _SENDING}]}


@route("GET", "rules", many(_RULE))
def list_rules(request: HttpRequest, query: Query[Paging]) -> HttpResponseBase:
    """List the rules."""
    saved = rules.list_rules(store_of(request))
    return listed(
        request,
        query,
        lambda start: Listing(lambda: [*_RULE_KEYS], by_name(saved, lambda one: _rule_row(saved[one]), start)),
    )


@route("GET", "rules/{name}", one(_RULE))
def get_rule(request: HttpRequest, name: str) -> HttpResponseBase:
    """Get a rule, with a warning if it has gone empty."""
    saved = rules.get(store := store_of(request), name)
    warnings_of(request).extend(map(str, attention.of_rule(store, saved)))
    return answer(request, _rule_row(saved))


@route("PUT", "rules/{name}", one(_RULE), takes=_RULE, status_201="It is new")
def save_rule(request: HttpRequest, name: str) -> HttpResponseBase:
    """Save a rule, or a new version of it. Its items can be asked for at once."""
    store, table = store_of(request), definition_in(request, name, ())
    with blaming("version"):
        over = None if (version := table.pop("version", None)) is None else values.whole(0)(version)
    rule, before = rules.checked(name, table), rules.list_rules(store).get(name)
    warnings_of(request).extend(rules.losses(store, rule))
    saved = rules.save(store, rule, over=over)
    if not rules.has_crawl(store, rule):
        warnings_of(request).append(f"The store has no crawl {rule.crawl or 'at all'} yet, so the rule has no items.")
    elif saved != before and not the_supervisor().is_full:
        the_supervisor().launch(("rule", saved.id), "replay")
    return answer(request, _rule_row(saved), 200 if before else 201)


@route("DELETE", "rules/{name}", DELETED)
def delete_rule(request: HttpRequest, name: str) -> HttpResponseBase:
    """Delete a rule. The pages stay."""
    rules.delete(store := store_of(request), rules.get(store, name).rule.name)
    return answer(request, Deleted(name))


@route("GET", "rules/{name}/items", many({"type": "object", "required": ["_url", "_fetched_at", "_crawl", "_run"]}))
def list_items(request: HttpRequest, name: str, query: Query[PagingWhich]) -> HttpResponseBase:
    """List a rule's items."""
    saved = rules.get(store := store_of(request), name)
    return listed(request, query, lambda start: contents.items(store, saved, query.which, start, query.wanted))


@route("GET", "alerts", many(_SAVED_ALERT))
def list_alerts(request: HttpRequest, query: Query[Paging]) -> HttpResponseBase:
    """List the alerts."""
    saved = alerts.list_alerts(store := store_of(request))
    statuses, columns = {status.name: status for status in store.alerts()}, [*_ALERT_KEYS, *_SENDING]
    rows = {name: _alert_row(alert, statuses[name]) for name, alert in saved.items() if name in statuses}
    return listed(request, query, lambda start: Listing(lambda: columns, by_name(rows, rows.__getitem__, start)))


@route("GET", "alerts/{name}", one(_SAVED_ALERT))
def get_alert(request: HttpRequest, name: str) -> HttpResponseBase:
    """Get an alert, with what it has sent and what waits."""
    return answer(request, _saved_alert(store_of(request), name))


@route("PUT", "alerts/{name}", one(_SAVED_ALERT), takes=_ALERT, status_201="It is new")
def save_alert(request: HttpRequest, name: str) -> HttpResponseBase:
    """Save an alert. A new one begins with the next run."""
    store, given = store_of(request), definition_in(request, name, (*_SENDING,))
    alert = alerts.checked(store, name, {key: value for key, value in given.items() if value is not None})
    guards.check_alert(alert, before := alerts.list_alerts(store).get(name))
    alerts.save(store, alert)
    return answer(request, _saved_alert(store, name), 200 if before else 201)


@route("DELETE", "alerts/{name}", DELETED)
def delete_alert(request: HttpRequest, name: str) -> HttpResponseBase:
    """Delete an alert."""
    alerts.delete(store_of(request), name)
    return answer(request, Deleted(name))


def _rule_row(saved: SavedRule) -> Row:
    (table,) = tomllib.loads(as_toml(saved.rule))["rule"].values()
    return {"name": saved.rule.name, "version": saved.version, **table}


def _saved_alert(store: Store, name: str) -> Row:
    return _alert_row(alerts.get(store, name), store.alerts(name)[0])


def _alert_row(alert: Alert, status: AlertStatus) -> Row:
    return msgspec.structs.asdict(alert) | {key: getattr(status, key) for key in _SENDING}
