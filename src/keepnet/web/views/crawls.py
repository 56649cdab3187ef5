"""Crawls and checks: the list, one of them with its runs or its report, its form, and its buttons."""

import threading
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from keepnet.api.resources import attention, crawls, pages, rules
from keepnet.api.stores import Store
from keepnet.api.types import CHECK, CRAWL, FAULTS, SKIPS
from keepnet.checking.formats.words import name as shown_name
from keepnet.errors import NotFoundError
from keepnet.settings.schedules import check_schedule, in_words, six_field_warning
from keepnet.settings.schema import options_of
from keepnet.settings.spelling import lines_of
from keepnet.web.access import number, page, part
from keepnet.web.forms.crawls import CrawlForm
from keepnet.web.forms.labels import LABELS
from keepnet.web.supervisor import the_supervisor

_RUNS_SHOWN, _LINKS_SHOWN, _CRAWLS_SHOWN, _URLS_SHOWN = 30, 100, 100, 12
_FILTERS: dict[str, Callable[[crawls.Overview], bool]] = {
    "needs attention": lambda one: one.needs_attention,
    "running": lambda one: one.is_active,
    "stopped": lambda one: one.state == "stopped",
    "scheduled": lambda one: one.next_due is not None,
    "never run": lambda one: one.run is None,
}
_starting = threading.Lock()  # so that the second of a double click sees what the first did


def listing(request: HttpRequest, store: Store) -> HttpResponse:
    text, kind, state = (request.GET.get(name, "").strip() for name in ("q", "kind", "state"))
    every, start = crawls.list_crawls(store), number(request, "from") or 0
    named = [
        one
        for one in every
        if text.lower() in " ".join([one.name, *one.starts.head]).lower() and kind in ("", one.kind)
    ]
    shown, onward = list[crawls.Overview](), None
    for at, crawl in enumerate(named[start:], start):
        if len(shown) == _CRAWLS_SHOWN:
            onward = at
            break
        overview = the_supervisor().overview(store, crawl)
        shown += [overview] * _FILTERS.get(state, bool)(overview)
    context = {"crawls": shown, "has_crawls": bool(every), "onward": onward, "filters": list(_FILTERS)}
    return page(request, "crawls", "Crawls and checks", text=text, kind=kind, state=state, **context)


def show(request: HttpRequest, store: Store, crawl_id: int) -> HttpResponse:
    crawl = crawls.get(store, crawl_id)
    overview, last = the_supervisor().overview(store, crawl), crawls.last_finished_run(store, crawl)
    verdict, options = request.GET.get("verdict") or None, options_of(crawls.settings_type(crawl.kind))
    links = crawls.reported_links(store, crawl, verdict, number(request, "after") or 0, _LINKS_SHOWN)
    is_going = overview.run is not None and overview.run.finished_at is None
    newest = pages.newest_of_run(store, overview.run.id, _URLS_SHOWN) if overview.run and is_going else []
    return page(
        request,
        "crawl",
        f"{crawl.kind.capitalize()} {crawl.name}",
        one=overview,
        concerns=[one for one in attention.of_crawl(overview) if one.kind != "links"],
        newest=[(pages.id_of(one), one) for one in newest],
        schedule=crawl.schedule and in_words(crawl.schedule),
        settings=[
            (LABELS[name], ["yes"] if value is True else lines_of(options[name], value))
            for name, value in crawl.settings.items()
        ],
        rules=rules.names_for(store, crawl) if crawl.kind == CRAWL else [],
        runs=crawls.recent_runs(store, crawl, _RUNS_SHOWN),
        last=last,
        skipped=[(count, SKIPS[reason].sentence()) for reason, count in last.skipped.items()] if last else [],
        errors=[(count, FAULTS[error].sentence()) for error, count in last.errors.items()] if last else [],
        verdict=verdict,
        links=[(shown_name(saved.link.url), saved.link, saved.places) for _, saved in links],
        after=links[-1][0] if len(links) == _LINKS_SHOWN else None,
    )


def edit(request: HttpRequest, store: Store, crawl_id: int | None = None, kind: str = CRAWL) -> HttpResponse:
    saved = None if crawl_id is None else crawls.get(store, crawl_id)
    kind = saved.kind if saved else kind
    if kind not in (CRAWL, CHECK):
        raise NotFoundError("There are crawls and checks, and nothing else.")
    form = CrawlForm(request.POST if request.method == "POST" else None, store, kind, saved)
    if not (form.is_valid() and (crawl := form.save())):
        title = f"Edit {saved.name}" if saved else "New crawl" if kind == CRAWL else "New link check"
        sections = form.sections()
        facts = {
            "settings_count": sum(one[2] for one in sections),
            "has_wrong_setting": any(one[3] for one in sections),
        }
        return page(request, "crawl_form", title, form=form, saved=saved, sections=sections, **facts)
    messages.success(request, f"Saved {crawl.name}.")
    for line in form.edit.warnings:
        messages.warning(request, line)
    if "run" in request.POST and crawl.starts:
        with _starting:
            overview = the_supervisor().overview(store, crawl)
            if overview.runs_on_old_settings or (overview.state == "starting" and saved not in (None, crawl)):
                the_supervisor().stop(store, crawl, then_run=True)
                messages.info(request, "It was running, and goes on with the new settings in a moment.")
            elif not overview.is_active:
                the_supervisor().launch(("crawl", crawl.id), "run")
            elif saved:
                messages.info(request, "It is already running with these settings.")
    return redirect(f"/crawls/{crawl.id}/")


def times(request: HttpRequest, store: Store) -> HttpResponse:
    """Says a schedule in words, with its next times."""
    schedule, zone = (request.GET.get(name, "").strip() or None for name in ("schedule", "timezone"))
    check_schedule(schedule, zone)
    if schedule is None:
        return part(request, "times")
    following = [
        one.strftime("%a %d %b %Y, %H:%M" + ":%S" * bool(one.second)) for one in crawls.next_times(schedule, zone, 3)
    ]
    return part(
        request,
        "times",
        words=in_words(schedule),
        times=following,
        zone=zone or "UTC",
        doubt=six_field_warning(schedule),
    )


def act(request: HttpRequest, store: Store, crawl_id: int) -> HttpResponse:
    crawl, action = crawls.get(store, crawl_id), request.POST.get("action")
    if action == "delete":
        crawls.delete(store, crawl)
        messages.success(request, f"Deleted {crawl.name}.")
        return redirect("/crawls/")
    if action in ("stop", "apply"):
        the_supervisor().stop(store, crawl, then_run=action == "apply")
    elif action == "accept":
        messages.success(request, f"Run {crawls.accept(store, crawl).number} of {crawl.name} is now believed.")
    elif action in ("run", "restart", "retry") and crawl.starts and not crawl.has_files:
        is_started = not crawls.is_running(store, crawl) and the_supervisor().launch(("crawl", crawl.id), action)
        if not is_started:
            messages.warning(request, f"{crawl.name} is already running.")
    return redirect(f"/crawls/{crawl.id}/")
