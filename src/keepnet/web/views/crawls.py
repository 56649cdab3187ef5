"""Crawls and checks: the list, one of them with its runs or its report, its form, and its buttons."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from keepnet import clock
from keepnet.checking.formats.words import name as shown_name
from keepnet.checking.saved import report_head, reported_links
from keepnet.crawling.run.explanations import FAULTS, SKIPS
from keepnet.errors import NotFoundError, UsageError
from keepnet.settings.schema import key_of
from keepnet.store.maintenance.pruning import delete_crawls
from keepnet.store.reading.summaries import describe_run
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.tallies import tally_of
from keepnet.store.storage import Storage
from keepnet.web.access import number, page
from keepnet.web.forms import CrawlForm
from keepnet.web.supervisor import the_supervisor
from keepnet.web.views.overview import overview_of

_RUNS_SHOWN = 30
_LINKS_SHOWN = 100


def listing(request: HttpRequest, storage: Storage) -> HttpResponse:
    return page(
        request,
        "crawls",
        "Crawls and checks",
        crawls=[overview_of(storage, one) for one in crawls.all_crawls(storage.db, None)],
    )


def show(request: HttpRequest, storage: Storage, crawl_id: int) -> HttpResponse:
    db, crawl = storage.db, crawls.crawl_with_id(storage.db, crawl_id)
    overview, recent = overview_of(storage, crawl), runs.runs_of(db, crawl.id, _RUNS_SHOWN)
    last = next((describe_run(storage, crawl, run) for run in recent if run.finished_at), None)
    verdict = request.GET.get("verdict") or None
    links = reported_links(db, crawl.id, verdict, number(request, "after") or 0, _LINKS_SHOWN)
    return page(
        request,
        "crawl",
        f"{crawl.kind.capitalize()} {crawl.name}",
        one=overview,
        settings=[
            (key_of(name), ", ".join(map(str, value)) if isinstance(value, list) else value)
            for name, value in crawl.settings.items()
        ],
        runs=[(run, clock.to_datetime(run.started_at), tally_of(db, run.id).progress) for run in recent],
        last=last,
        skipped=[(count, SKIPS[reason].sentence()) for reason, count in last.skipped.items()] if last else [],
        errors=[(count, FAULTS[error].sentence()) for error, count in last.errors.items()] if last else [],
        report=report_head(db, crawl.id),
        verdict=verdict,
        links=[(shown_name(saved.link.url), saved.link, saved.places) for _, saved in links],
        after=links[-1][0] if len(links) == _LINKS_SHOWN else None,
    )


def edit(request: HttpRequest, storage: Storage, crawl_id: int | None = None, kind: str = crawls.CRAWL) -> HttpResponse:
    saved = None if crawl_id is None else crawls.crawl_with_id(storage.db, crawl_id)
    kind = saved.kind if saved else kind
    if kind not in (crawls.CRAWL, crawls.CHECK):
        raise NotFoundError("There are crawls and checks, and nothing else.")
    if saved and saved.has_files:
        raise UsageError("This check reads local files, so it is run and changed from the command line.")
    form = CrawlForm(request.POST if request.method == "POST" else None, storage.db, kind, saved)
    if not form.is_valid():
        return page(request, "crawl_form", f"Edit {saved.name}" if saved else f"New {kind}", form=form)
    crawl = form.save()
    messages.success(request, f"Saved {crawl.name}.")
    if "run" in request.POST:
        the_supervisor().launch(("crawl", crawl.id), "run")
    return redirect(f"/crawls/{crawl.id}/")


def act(request: HttpRequest, storage: Storage, crawl_id: int) -> HttpResponse:
    crawl, action = crawls.crawl_with_id(storage.db, crawl_id), request.POST.get("action")
    if action == "delete":
        delete_crawls(storage, [crawl])
        messages.success(request, f"Deleted {crawl.name}.")
        return redirect("/crawls/")
    if action == "stop":
        runs.request_stop(storage.db, crawl.id)
        the_supervisor().stop(("crawl", crawl.id))
    elif action in ("run", "restart", "retry") and crawl.starts and not crawl.has_files:
        is_started = not storage.is_running(crawl.id) and the_supervisor().launch(("crawl", crawl.id), action)
        if not is_started:
            messages.warning(request, f"{crawl.name} is already running.")
    return redirect(f"/crawls/{crawl.id}/")
