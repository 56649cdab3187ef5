"""The rule editor: its page, the steps that its script asks for, and saving."""

from typing import Any

import msgspec
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from msgspec.structs import replace

from keepnet.api.resources import editing, pages, rules
from keepnet.api.stores import Store
from keepnet.api.types import Page
from keepnet.errors import ConflictError, KeepnetError, UsageError
from keepnet.history.item_history import key_of
from keepnet.learning.editor import Step
from keepnet.learning.offers import offers_on
from keepnet.scraping.choosing import rule_in_text
from keepnet.scraping.samples import Sample
from keepnet.settings.rules.definition import TYPES, as_toml
from keepnet.web.access import number, page, part
from keepnet.web.supervisor import the_supervisor
from keepnet.web.tables import table_of
from keepnet.wording import one_line, unique_name

_PREVIEW_ROWS = 50
_COUNTING_SECONDS = 0.7


def edit(request: HttpRequest, store: Store, name: str | None = None) -> HttpResponse:
    saved = None if name is None else rules.get(store, name)
    text, error, version = request.POST.get("text"), None, saved.version if saved else 0
    samples = editing.pages_for(store, pages.find(store, number(request, "page")), saved, request.GET.get("crawl"))
    if text is not None and "draft" not in request.POST:
        opened = int(own) if (own := request.POST.get("version", "")).isdecimal() else version
        try:
            return _save(request, store, text, name, opened, has_pages=bool(samples))
        except ConflictError as refusal:
            theirs = as_toml(saved.rule) if saved else ""
            error = f"{refusal} Its text is below. Save again to replace it with yours.\n\n{theirs}"
        except UsageError as refusal:
            error, version = str(refusal), opened
    taken = {one.lower() for one in rules.list_rules(store)}
    return page(
        request,
        "rule_form",
        f"Edit {name}" if name else "New rule",
        text=text if text is not None else as_toml(saved.rule) if saved else "",
        name=name or unique_name("items", taken),
        taken=" ".join(sorted(taken - {(name or "").lower()})),
        back=f"/rules/{name}/" if name else "/rules/",
        is_unsaved=text is not None,
        version=version,
        error=error,
        samples=list(map(_option, samples)),
        types=TYPES,
        is_nav_sidebar_enabled=False,
        is_fullwidth="1",
    )


def _save(
    request: HttpRequest, store: Store, text: str, name: str | None, opened: int, *, has_pages: bool
) -> HttpResponse:
    if not text.strip():
        raise UsageError("The rule has no field yet. Click a value in the page.")
    rule = rule_in_text(text)
    losses = rules.losses(store, rule)
    saved = rules.save(store, rule, over=opened if rule.name == name else 0)
    copied = f" That is a new rule; {name} is as it was." if name not in (None, rule.name) else ""
    messages.success(request, f"Saved version {saved.version} of {rule.name}.{copied}")
    for line in losses:
        messages.warning(request, line)
    if has_pages:
        the_supervisor().launch(("rule", saved.id), "replay")
    return redirect(f"/rules/{rule.name}/")


def step(request: HttpRequest, store: Store) -> HttpResponse:
    try:
        state, sample = editing.take(store, msgspec.json.decode(request.body, type=Step))
    except (KeepnetError, ValueError, msgspec.MsgspecError) as error:
        return JsonResponse({"error": str(error)})
    rows = render_to_string("keepnet/parts/preview.html", _rows_of(sample)) if sample else ""
    return JsonResponse({"state": msgspec.to_builtins(state), "rows": rows})


def count(request: HttpRequest, store: Store) -> HttpResponse:
    """Counts the pages and rows of a rule for a moment, and says where to go on."""
    start = (number(request, "crawl") or 0, number(request, "after") or 0)
    try:
        rule = rule_in_text(request.POST.get("text", ""))
        sample = rules.try_next_pages(store, rule, start, 20_000, _COUNTING_SECONDS)
    except KeepnetError as error:
        return JsonResponse({"error": str(error)})
    health, with_rows = sample.health, len({(item["_crawl"], item["_url"]) for item in sample.items})
    counts = {"pages": health.matched, "filled": with_rows, "rows": health.items, "failed": health.failed}
    keys = [str(hash((one["_crawl"], *key_of(one, rule.key).values()))) for one in sample.items if rule.key]
    return JsonResponse({"counts": counts, "keys": keys, "onward": sample.onward})


def preview(request: HttpRequest, store: Store) -> HttpResponse:
    """Gives a rule's rows on one page. The editor gets them from `step`, but this route was released."""
    try:
        rule, chosen = rule_in_text(request.POST.get("text", "")), pages.find(store, number(request, "page"))
        sample = rules.try_on(store, replace(rule, match=None), [chosen] if chosen else [])
    except KeepnetError as error:
        return part(request, "notices", error=str(error))
    return part(request, "preview", **_rows_of(sample))


def offers(request: HttpRequest, store: Store) -> HttpResponse:
    return part(request, "offers", offers=list(offers_on(pages.get(store, number(request, "page") or 0))))


def find_pages(request: HttpRequest, store: Store) -> HttpResponse:
    found = editing.pages_matching(
        store, pages.get(store, number(request, "page") or 0), request.GET.get("q", "").strip()
    )
    return JsonResponse({"pages": list(map(_option, found))})


def _option(one: Page) -> tuple[int, str]:
    return pages.id_of(one), one_line(one.url, 150) + f" — {one_line(one.title or '', 60)}" * bool(one.title)


def _rows_of(sample: Sample) -> dict[str, Any]:
    rows = [[item.get(name) for name in sample.names] for item in sample.items[:_PREVIEW_ROWS]]
    warnings = sample.health.warnings if sample.health.pages else []
    return {"table": table_of(sample.names, rows), "count": len(sample.items), "warnings": warnings}
