"""Saved rules: their health and versions, and the editor with its live preview."""

from itertools import islice
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from keepnet import clock
from keepnet.api.resources import pages, rules
from keepnet.api.stores import Store
from keepnet.errors import KeepnetError, UsageError
from keepnet.output.writers import cell_of
from keepnet.scraping.extraction import columns_of
from keepnet.settings.rules.definition import as_toml
from keepnet.web import charts
from keepnet.web.access import number, page
from keepnet.web.supervisor import the_supervisor

_PREVIEW_ROWS = 50


def listing(request: HttpRequest, store: Store) -> HttpResponse:
    saved = rules.list_rules(store).values()
    return page(request, "rules", "Rules", rules=[(one, rules.backlog(store, one)) for one in saved])


def show(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    saved = rules.get(store, name)
    is_busy, status = the_supervisor().is_busy(("rule", saved.id)), rules.status(store, saved)
    rates = {
        field.name: [
            (fill.started_at, 100 * fill.filled.get(field.name, 0) / (fill.matches or 1)) for fill in status.fills
        ]
        for field in saved.rule.fields
    }
    return page(
        request,
        "rule",
        f"Rule {name}",
        saved=saved,
        is_busy=is_busy,
        trouble=status.trouble,
        backlog=rules.backlog(store, saved),
        fill=charts.lines(rates, top=100, unit="%"),
        failures=status.failures,
        versions=[(version, clock.to_datetime(at), as_toml(rule)) for version, at, rule in status.versions],
    )


def edit(request: HttpRequest, store: Store, name: str | None = None) -> HttpResponse:
    rule = None if name is None else rules.get(store, name).rule
    samples = rules.sample_pages(store, pages.find(store, number(request, "page")), rule)
    text, error = request.POST.get("text"), None
    if text is not None:
        try:
            new = rules.parse(text)
            if new.name != name and new.name in rules.list_rules(store):
                raise UsageError(f"There is already a rule named {new.name}. Choose another name, or edit that one.")
            for line in rules.losses(store, new):
                messages.warning(request, line)
            saved = rules.save(store, new)
        except UsageError as refusal:
            error = str(refusal)
        else:
            copied = f" That is a new rule; {name} is as it was." if name not in (None, new.name) else ""
            messages.success(request, f"Saved version {saved.version} of {new.name}.{copied}")
            if samples:
                the_supervisor().launch(("rule", saved.id), "replay")
            return redirect(f"/rules/{new.name}/")
    elif rule is not None:
        text = as_toml(rule)
    else:
        text = "[rule.items]\n" + (f'crawl = "{samples[0].crawl}"\n' if samples else "") + "\n[rule.items.fields]\n"
    options = [(pages.id_of(one), one) for one in samples]
    return page(request, "rule_form", f"Edit {name}" if name else "New rule", text=text, error=error, samples=options)


def preview(request: HttpRequest, store: Store) -> HttpResponse:
    context: dict[str, Any] = {}
    try:
        rule = rules.parse(request.POST.get("text", ""))
        chosen = pages.find(store, number(request, "page"))
        rows, health = rules.try_on(store, rule, [chosen] if chosen else [])
        width = len(rule.fields)
        context["columns"] = [name for name, _ in columns_of(rule)[:width]]
        context["rows"] = [[cell_of(value) for value in row[:width]] for row in islice(rows, _PREVIEW_ROWS)]
        context |= {"count": len(rows), "warnings": health.warnings if chosen else []}
    except KeepnetError as error:
        context["error"] = str(error)
    return render(request, "keepnet/parts/preview.html", context)


def act(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    saved, action = rules.get(store, name), request.POST.get("action")
    if action == "delete":
        rules.delete(store, name)
        messages.success(request, f"Deleted {name}.")
        return redirect("/rules/")
    if action in ("replay", "retry-failures") and not the_supervisor().launch(("rule", saved.id), action):
        messages.warning(request, f"{name} is already being replayed.")
    return redirect(f"/rules/{name}/")
