"""Crawls and checks: the list, one of them with its runs or its report, its form, and its buttons."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from keepnet.api.resources import crawls
from keepnet.api.stores import Store
from keepnet.api.types import CHECK, CRAWL, FAULTS, SKIPS, SavedCrawl
from keepnet.checking.formats.words import name as shown_name
from keepnet.errors import NotFoundError, UsageError
from keepnet.settings.schema import key_of
from keepnet.web.access import number, page
from keepnet.web.forms import CrawlForm
from keepnet.web.supervisor import the_supervisor

_RUNS_SHOWN = 30
_LINKS_SHOWN = 100


def listing(request: HttpRequest, store: Store) -> HttpResponse:
    return page(
        request,
        "crawls",
        "Crawls and checks",
        crawls=[overview_of(store, one) for one in crawls.list_crawls(store)],
    )


def show(request: HttpRequest, store: Store, crawl_id: int) -> HttpResponse:
    crawl = crawls.get(store, crawl_id)
    overview = overview_of(store, crawl)
    last = crawls.last_finished_run(store, crawl)
    verdict = request.GET.get("verdict") or None
    links = crawls.reported_links(store, crawl, verdict, number(request, "after") or 0, _LINKS_SHOWN)
    return page(
        request,
        "crawl",
        f"{crawl.kind.capitalize()} {crawl.name}",
        one=overview,
        settings=[
            (key_of(name), ", ".join(map(str, value)) if isinstance(value, list) else value)
            for name, value in crawl.settings.items()
        ],
        runs=crawls.recent_runs(store, crawl, _RUNS_SHOWN),
        last=last,
        skipped=[(count, SKIPS[reason].sentence()) for reason, count in last.skipped.items()] if last else [],
        errors=[(count, FAULTS[error].sentence()) for error, count in last.errors.items()] if last else [],
        report=crawls.report_head(store, crawl),
        verdict=verdict,
        links=[(shown_name(saved.link.url), saved.link, saved.places) for _, saved in links],
        after=links[-1][0] if len(links) == _LINKS_SHOWN else None,
    )


def edit(request: HttpRequest, store: Store, crawl_id: int | None = None, kind: str = CRAWL) -> HttpResponse:
    saved = None if crawl_id is None else crawls.get(store, crawl_id)
    kind = saved.kind if saved else kind
    if kind not in (CRAWL, CHECK):
        raise NotFoundError("There are crawls and checks, and nothing else.")
    if saved and saved.has_files:
        raise UsageError("This check reads local files, so it is run and changed from the command line.")
    form = CrawlForm(request.POST if request.method == "POST" else None, store, kind, saved)
    if not form.is_valid():
        return page(request, "crawl_form", f"Edit {saved.name}" if saved else f"New {kind}", form=form)
    crawl = form.save()
    messages.success(request, f"Saved {crawl.name}.")
    if "run" in request.POST:
        the_supervisor().launch(("crawl", crawl.id), "run")
    return redirect(f"/crawls/{crawl.id}/")


def act(request: HttpRequest, store: Store, crawl_id: int) -> HttpResponse:
    crawl, action = crawls.get(store, crawl_id), request.POST.get("action")
    if action == "delete":
        crawls.delete(store, crawl)
        messages.success(request, f"Deleted {crawl.name}.")
        return redirect("/crawls/")
    if action == "stop":
        crawls.request_stop(store, crawl)
        the_supervisor().stop(("crawl", crawl.id))
    elif action in ("run", "restart", "retry") and crawl.starts and not crawl.has_files:
        is_started = not crawls.is_running(store, crawl) and the_supervisor().launch(("crawl", crawl.id), action)
        if not is_started:
            messages.warning(request, f"{crawl.name} is already running.")
    return redirect(f"/crawls/{crawl.id}/")


def overview_of(store: Store, crawl: SavedCrawl) -> crawls.Overview:
    # The supervisor is asked first: a child that ends after that has by then written all that the store is asked.
    return crawls.overview(store, crawl, has_job=the_supervisor().is_busy(("crawl", crawl.id)))
