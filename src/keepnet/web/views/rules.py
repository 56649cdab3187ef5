"""Saved rules: their health and versions, and mending one."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from keepnet import clock
from keepnet.api.resources import alerts, attention, rules
from keepnet.api.sandbox import running as sandbox
from keepnet.api.stores import Store
from keepnet.api.types import SavedRule
from keepnet.errors import UsageError
from keepnet.settings.rules.definition import CELLS, as_toml
from keepnet.web import charts
from keepnet.web.access import in_sandbox, page, part
from keepnet.web.setup import this_server
from keepnet.web.supervisor import the_supervisor
from keepnet.web.tables import table_of


def listing(request: HttpRequest, store: Store) -> HttpResponse:
    rows = [
        (
            saved,
            [_shown(one.name) for one in saved.rule.fields],
            _state_of(store, saved, list(attention.of_rule(store, saved))),
        )
        for saved in rules.list_rules(store).values()
    ]
    return page(request, "rules", "Rules", rules=rows)


def show(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    saved = rules.get(store, name)
    is_busy = _is_busy(store, saved)  # asked first, since a job that ends after that has written all that is read below
    status, concerns = rules.status(store, saved), list(attention.of_rule(store, saved))
    matched = {fill.crawl for fill in status.fills if fill.matches}
    fills = [fill for fill in status.fills if fill.crawl in matched]
    rates = {
        _shown(field.name): [
            (fill.started_at, 100 * fill.filled.get(field.name, 0) / (fill.matches or 1)) for fill in fills
        ]
        for field in saved.rule.fields
    }
    return page(
        request,
        "rule",
        f"Rule {name}",
        saved=saved,
        state="replaying" if is_busy else _state_of(store, saved, concerns),
        concerns=concerns,
        backlog=rules.backlog(store, saved),
        fill=charts.lines(rates, top=100, unit="%"),
        has_run=bool(status.fills),
        failures=status.failures,
        alerts=[one.name for one in alerts.list_alerts(store).values() if one.rule == name],
        versions=[(version, clock.to_datetime(at), as_toml(rule)) for version, at, rule in status.versions],
    )


def mend(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    return page(request, "mend", f"Mend {name}", saved=rules.get(store, name))


def mended(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    """Gives what mending would change, and saves nothing."""
    saved, found = rules.get(store, name), in_sandbox(request, sandbox.MEND, name=name)
    is_changed = any(not one["evidence"]["doubt"] for one in found["repairs"])
    return part(
        request, "mended", saved=saved, is_changed=is_changed, table=table_of(found["columns"], found["rows"]), **found
    )


def act(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    saved, action = rules.get(store, name), request.POST.get("action")
    if action == "delete":
        try:
            rules.delete(store, name)
        except UsageError:
            messages.error(request, f"An alert watches {name}. Delete that first.")
            return redirect(f"/rules/{name}/")
        messages.success(request, f"Deleted {name}.")
        return redirect("/rules/")
    if action in ("replay", "retry-failures") and not the_supervisor().launch(("rule", saved.id), action):
        messages.warning(request, f"{name} is already being replayed.")
    return redirect(f"/rules/{name}/")


def _is_busy(store: Store, saved: SavedRule) -> bool:
    return the_supervisor().is_busy(("rule", saved.id)) or (
        this_server().has_workers and rules.pages_waiting(store, saved) > 0
    )


def _state_of(store: Store, saved: SavedRule, concerns: list[attention.Concern]) -> str:
    if concerns:
        return "empty" if concerns[0].kind == "empty" else "failed"
    return "replaying" if _is_busy(store, saved) else "saved"


def _shown(field: str) -> str:
    return "the tables' columns" if field == CELLS else field
