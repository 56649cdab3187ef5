"""Routes that start, follow and stop runs. Crawls and checks have the same ones."""

import time
from collections.abc import Iterator

import msgspec
from django.http import HttpRequest, HttpResponseBase
from ninja import Field, Query, Schema

from keepnet.api.jobs import Action
from keepnet.api.lists.parts import Cursor, Entry, Listing
from keepnet.api.resources import crawls
from keepnet.api.stores import Store
from keepnet.api.types import CHECK, CRAWL, Run, SavedCrawl
from keepnet.errors import ConflictError, NotFoundError, OverloadError, UsageError
from keepnet.web.http.access import store_of
from keepnet.web.http.lists import Paging, listed
from keepnet.web.http.routing import answer, many, one, route, schema_of, warnings_of
from keepnet.web.supervisor import the_supervisor

_PATIENCE, _POLL = 60.0, 0.03  # seconds, for a process to begin its run or to end it
_RUN = schema_of(Run)


class Start(Schema):
    restart: bool = Field(False, description="Begin a new run, even if the last is unfinished.")
    retry_failed: bool = Field(False, description="Ask again for what failed in the last run.")


def _add_routes(kind: str) -> None:
    @route("GET", f"{kind}s/{{name}}/runs", many(_RUN), name=f"list_{kind}_runs")
    def list_runs(request: HttpRequest, name: str, query: Query[Paging]) -> HttpResponseBase:
        """List the runs, the oldest first."""
        crawl = crawls.named(store := store_of(request), name, kind)

        def entries(start: Cursor) -> Iterator[Entry]:
            for run in crawls.runs_after(store, crawl, start.skip):
                yield msgspec.to_builtins(run), Cursor(skip=run.number)

        return listed(request, query, lambda start: Listing(lambda: Run.__struct_fields__, entries(start)))

    @route("POST", f"{kind}s/{{name}}/runs", one(_RUN), name=f"start_{kind}", status_202="It has begun")
    def start(request: HttpRequest, name: str, query: Query[Start]) -> HttpResponseBase:
        """Start a run, or resume one that was interrupted.

        It answers as soon as the run has begun. If one is under way, it gives that and starts no other.
        """
        crawl = crawls.named(store := store_of(request), name, kind)
        if query.retry_failed and (query.restart or kind == CHECK):
            raise UsageError("retry_failed mends a crawl's last run, and so can't go with restart, or with a check.")
        is_new = _start(
            store, crawl, Action.RESTART if query.restart else Action.RETRY if query.retry_failed else Action.RUN
        )
        return answer(request, _last_run(store, crawl), 202 if is_new else 200)

    @route("GET", f"{kind}s/{{name}}/runs/{{number}}", one(_RUN), name=f"get_{kind}_run")
    def get_run(request: HttpRequest, name: str, number: int) -> HttpResponseBase:
        """Get a run, with its counts so far."""
        crawl = crawls.named(store := store_of(request), name, kind)
        run, view = crawls.described_run(store, crawl, number), the_supervisor().overview(store, crawl)
        if view.failure and view.run and view.run.number == number:
            warnings_of(request).append(view.failure)
        return answer(request, run)

    @route("POST", f"{kind}s/{{name}}/stop", one(_RUN), name=f"stop_{kind}")
    def stop(request: HttpRequest, name: str) -> HttpResponseBase:
        """Stop the run, and give it once it has saved its work."""
        crawl, deadline = crawls.named(store := store_of(request), name, kind), time.monotonic() + _PATIENCE
        if _is_unfinished(store, crawl):
            the_supervisor().stop(store, crawl)
        while the_supervisor().overview(store, crawl).is_active and time.monotonic() < deadline:
            time.sleep(_POLL)
        return answer(request, _last_run(store, crawl))


def _is_unfinished(store: Store, crawl: SavedCrawl) -> bool:
    view = the_supervisor().overview(store, crawl)
    return view.state == "starting" or bool(view.run and view.run.finished_at is None)


def _start(store: Store, crawl: SavedCrawl, action: Action) -> bool:
    """Waits until a run is under way, and says whether this call began it."""
    if crawl.has_files or not crawl.starts:
        raise ConflictError(f"{crawl.name} has no start URL: it reads local files, or was imported.")
    supervisor, deadline, is_launched = the_supervisor(), time.monotonic() + _PATIENCE, False
    before = supervisor.overview(store, crawl).run
    while time.monotonic() < deadline:
        has_job, is_held = supervisor.has_job(crawl.id), crawls.is_running(store, crawl)
        now = supervisor.overview(store, crawls.get(store, crawl.id))
        # A process may hold the crawl and not have resumed its run, as one that only came to see whether it is due.
        is_under_way = is_held and now.run and now.run.finished_at is None and now.run.stopped_by is None
        if is_under_way and not (is_launched and action is Action.RESTART and now.run == before):
            return is_launched
        if now.run and now.run.finished_at and (not before or now.run.finished_at != before.finished_at):
            return is_launched
        if not (has_job or is_held):  # a job that has just ended its run is waited for
            if is_launched:
                raise ConflictError(now.failure or f"{crawl.name} was stopped before it began.")
            if supervisor.is_full:
                raise OverloadError("The server has as many runs under way as it can hold. Try again later.")
            is_launched = supervisor.launch(("crawl", crawl.id), action)
        time.sleep(_POLL)
    raise OverloadError(f"{crawl.name} has not begun yet, and may still. Ask for its runs.")


def _last_run(store: Store, crawl: SavedCrawl) -> Run:
    for run in crawls.described_runs(store, crawl, 1):
        return run
    raise NotFoundError(f"{crawl.name} has not run yet.")


for _kind in (CRAWL, CHECK):
    _add_routes(_kind)
