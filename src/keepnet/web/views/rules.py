"""Saved rules: their health and versions, and the editor with its live preview."""

from itertools import islice
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from keepnet import clock
from keepnet.errors import KeepnetError, NotFoundError, UsageError
from keepnet.model import PAGE_KINDS
from keepnet.output.writers import cell_of
from keepnet.procpool.pool import Pool
from keepnet.scraping.choosing import rules_in
from keepnet.scraping.extraction import Extractor, columns_of, extract
from keepnet.scraping.health import Health
from keepnet.settings.config import Config
from keepnet.settings.rules import Rule, as_toml
from keepnet.store.reading import browsing
from keepnet.store.reading.pages import Page, is_readable, pages_with_ids, stored
from keepnet.store.rows import rules
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.rows.rule_progress import backlog_of, failures_of, fills_of
from keepnet.store.storage import Storage
from keepnet.urls.patterns import Patterns
from keepnet.web import charts
from keepnet.web.access import number, page
from keepnet.web.supervisor import the_supervisor

_PREVIEW_ROWS = 50


def listing(request: HttpRequest, storage: Storage) -> HttpResponse:
    saved = rules.saved_rules(storage.db).values()
    return page(request, "rules", "Rules", rules=[(one, backlog_of(storage.db, one)) for one in saved])


def show(request: HttpRequest, storage: Storage, name: str) -> HttpResponse:
    saved = saved_rule(storage, name)
    is_busy, fills = the_supervisor().is_busy(("rule", saved.id)), fills_of(storage.db, saved.id)
    rates = {
        field.name: [(fill.started_at, 100 * fill.filled.get(field.name, 0) / (fill.matches or 1)) for fill in fills]
        for field in saved.rule.fields
    }
    return page(
        request,
        "rule",
        f"Rule {name}",
        saved=saved,
        is_busy=is_busy,
        trouble=rules.rule_trouble(storage.db, saved.id),
        backlog=backlog_of(storage.db, saved),
        fill=charts.lines(rates, top=100, unit="%"),
        failures=failures_of(storage.db, saved.id, 100),
        versions=[
            (version, clock.to_datetime(at), as_toml(rule))
            for version, at, rule in rules.versions_of_rule(storage.db, name)
        ],
    )


def edit(request: HttpRequest, storage: Storage, name: str | None = None) -> HttpResponse:
    rule = None if name is None else saved_rule(storage, name).rule
    samples = _samples(storage, number(request, "page"), rule)
    text, error = request.POST.get("text"), None
    if text is not None:
        try:
            new = _read(text)
            if new.name != name and new.name in rules.saved_rules(storage.db):
                raise UsageError(f"There is already a rule named {new.name}. Choose another name, or edit that one.")
            saved = rules.save_rule(storage.db, new)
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
    options = [(stored(one).capture_id, one) for one in samples]
    return page(request, "rule_form", f"Edit {name}" if name else "New rule", text=text, error=error, samples=options)


def preview(request: HttpRequest, storage: Storage) -> HttpResponse:
    context: dict[str, Any] = {}
    try:
        rule = _read(request.POST.get("text", ""))
        health, chosen = Health(rule), pages_with_ids(storage, filter(None, [number(request, "page")]))
        with Pool(extract, 0) as pool:
            rows = list(Extractor(storage.db, rule, None, pool).rows(chosen, health))
        width = len(rule.fields)
        context["columns"] = [name for name, _ in columns_of(rule)[:width]]
        context["rows"] = [[cell_of(value) for value in row[:width]] for row in islice(rows, _PREVIEW_ROWS)]
        context |= {"count": len(rows), "warnings": health.warnings if chosen else []}
    except KeepnetError as error:
        context["error"] = str(error)
    return render(request, "keepnet/parts/preview.html", context)


def act(request: HttpRequest, storage: Storage, name: str) -> HttpResponse:
    saved, action = saved_rule(storage, name), request.POST.get("action")
    if action == "delete":
        rules.delete_rule(storage.db, name)
        messages.success(request, f"Deleted {name}.")
        return redirect("/rules/")
    if action in ("replay", "retry-failures") and not the_supervisor().launch(("rule", saved.id), action):
        messages.warning(request, f"{name} is already being replayed.")
    return redirect(f"/rules/{name}/")


def saved_rule(storage: Storage, name: str) -> rules.SavedRule:
    if (saved := rules.saved_rules(storage.db).get(name)) is None:
        raise NotFoundError(f"The store has no rule {name}.")
    return saved


def _read(text: str) -> Rule:
    found = rules_in(Config("The rule", text.replace("\r\n", "\n")))
    if len(found) != 1:
        raise UsageError("Write one rule here, starting with a line such as [rule.products]")
    return next(iter(found.values()))


def _samples(storage: Storage, first_id: int | None, rule: Rule | None) -> list[Page]:
    """Pages to try a rule on: the one that was asked for, and then recent ones that the rule covers."""
    first = pages_with_ids(storage, filter(None, [first_id]))
    pattern = first[0].crawl if first else (rule and rule.crawl) or "*"
    match = Patterns([rule.match] if rule and rule.match else [])
    crawls = crawls_covered(storage.db, pattern)[-3:]
    recent = [
        one
        for crawl in crawls
        for one in browsing.search(storage, browsing.Filter(crawl_id=crawl.id, status="2xx"), None).pages
    ]
    recent.sort(
        key=lambda one: (
            bool(match) and not match.match(one.url),
            stored(one).body.kind not in PAGE_KINDS,
            one.depth or 0,
        )
    )
    by_url: dict[str, Page] = {}
    for one in filter(is_readable, [*first, *recent]):
        by_url.setdefault(one.url, one)
    return list(by_url.values())
