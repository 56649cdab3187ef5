"""Routes that answer from stored pages: lists, one page, search, changes, link reports and SQL."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from django.http import HttpRequest, HttpResponseBase
from ninja import Field, Query, Schema

from keepnet.api.lists import changes, contents, hits, reports
from keepnet.api.lists.parts import Cursor, Listing
from keepnet.api.resources import crawls, pages
from keepnet.api.sandbox import running as sandbox
from keepnet.api.types import CHECK, CRAWL
from keepnet.errors import UsageError, blaming
from keepnet.output.pages import page_columns
from keepnet.settings import values
from keepnet.settings.crawl import EXTRA_FIELDS
from keepnet.web.access import in_sandbox
from keepnet.web.http.access import store_of
from keepnet.web.http.lists import Format, Paging, PagingWhich, as_written, listed, streamed
from keepnet.web.http.routing import answer, body_of, many, one, route, schema_of, warnings_of
from keepnet.web.supervisor import the_supervisor

_EXTRAS = (*EXTRA_FIELDS, "html")
_WITH = f"More fields: {', '.join(_EXTRAS)}."
_INDEXING_PATIENCE = 30  # seconds
_MOST_ROWS = 100_000
_JSON_TYPES = {"integer": ["integer"], "boolean": ["boolean"], "text[]": ["array"], "json": ["object", "array"]}
_PAGE = {
    "type": "object",
    "properties": {
        name: {"type": [*_JSON_TYPES.get(kind, ["string"]), "null"]} for name, kind in page_columns(_EXTRAS)
    },
    "required": [name for name, _ in page_columns(())],
}


class PagesQuery(PagingWhich):
    extras: list[str] = Field([], alias="with", description=_WITH)


class PageQuery(Schema):
    url: str
    crawl: str | None = Field(None, description="A name or a wildcard. Default: any.")
    at: str | None = Field(None, description="As it stood then.")
    extras: list[str] = Field(["main_markdown"], alias="with", description=_WITH)
    body: str | None = Field(None, alias="json", description="Names the POST that had this JSON.")
    form: list[str] = Field([], description="Names the POST that had these fields, each as K=V.")


class SearchQuery(PagingWhich):
    q: str = Field(description='Words, "a phrase", OR and -word.')
    crawl: str | None = Field(None, description="A name or a wildcard. Default: all.")
    limit: int = Field(10, ge=1, le=1000, description="The most rows in a part.")


class DiffQuery(Paging):
    from_run: str | None = Field(None, alias="from", description="A run or a time. Default: the run before `to`.")
    to_run: str | None = Field(None, alias="to", description="A run or a time. Default: the last run.")
    only: Literal["pages", "items"] | None = None
    main: bool = Field(False, description="Compare only main content.")


class ReportQuery(Paging):
    verdict: Literal["broken", "warning", "unverified", "skipped", "ok"] | None = None


class Sql(msgspec.Struct, forbid_unknown_fields=True):
    """One SELECT. `params` is a list for `?`, or an object for `$name`. The rest chooses pages, as for a list."""

    query: str
    params: list[Any] | dict[str, Any] | None = None
    at: str | None = None
    run: int | None = None
    history: bool = False
    since: str | None = None
    until: str | None = None


@route("GET", "crawls/{name}/pages", many(_PAGE))
def list_pages(request: HttpRequest, name: str, query: Query[PagesQuery]) -> HttpResponseBase:
    """List a crawl's pages."""
    crawls.named(store := store_of(request), name, CRAWL)
    extras = _extras_in(query.extras)
    return listed(request, query, lambda start: contents.pages(store, name, query.which, extras, start, query.wanted))


@route("GET", "page", one(_PAGE))
def get_page(request: HttpRequest, query: Query[PageQuery]) -> HttpResponseBase:
    """Get one page, by default with its main content as Markdown."""
    if (query.body or "").startswith("@"):
        raise UsageError("json: a file can't be named here. Give the JSON itself.")
    store, names = store_of(request), [name for name, _ in page_columns(_extras_in(query.extras))]
    page = store.show(query.url, crawl=query.crawl, at=query.at, json=query.body, form=query.form or None)
    warnings_of(request).extend(pages.caveats(store, page, query.at))
    return answer(request, as_written(contents.row_of(page, names)))


@route("GET", "search", many(schema_of(hits.Hit)))
def search(request: HttpRequest, query: Query[SearchQuery]) -> HttpResponseBase:
    """Search pages by their text, the best first.

    The first search after a run waits up to 30 s for its pages to be indexed, and warns if some still are not.
    """
    asked, index = (store_of(request), query.q, query.crawl, query.which), the_supervisor().index
    return listed(request, query, lambda start: hits.hits(*asked, start, query.wanted, index, _INDEXING_PATIENCE))


@route("GET", "crawls/{name}/diff", many(schema_of(changes.Change), from_run=int | None, to_run=int | None))
def diff(request: HttpRequest, name: str, query: Query[DiffQuery]) -> HttpResponseBase:
    """List what changed between two runs: pages, and then the items of each saved rule."""
    crawls.named(store := store_of(request), name, CRAWL)
    sides = (query.from_run, query.to_run)
    return listed(request, query, lambda start: changes.changes(store, name, sides, query.only, start, main=query.main))


@route(
    "GET",
    "checks/{name}/report",
    many(schema_of(reports.ReportedLink), run=int | None, made_at=datetime | None, summary=dict[str, int]),
)
def get_report(request: HttpRequest, name: str, query: Query[ReportQuery]) -> HttpResponseBase:
    """List the links in a check's newest report."""
    check = crawls.named(store := store_of(request), name, CHECK)
    return listed(request, query, lambda start: reports.report(store, check, query.verdict, start))


@route("POST", "sql", many({"type": "object"}, columns=list[str]), takes=schema_of(Sql))
def sql(request: HttpRequest, query: Query[Format]) -> HttpResponseBase:
    """Query pages and items with SQL.

    It needs no right to change. All rows come at once, so `next` is null; over 100,000 or 50 MB are refused.
    """
    try:
        which = msgspec.structs.asdict(msgspec.convert(body_of(request), Sql))
    except msgspec.ValidationError as error:
        raise UsageError(f'{error}. Write such as {{"query": "SELECT url FROM pages", "params": []}}') from None
    text, params = which.pop("query"), which.pop("params")
    found = in_sandbox(request, sandbox.ROWS, sql=text, params=params, which=which, most_rows=_MOST_ROWS)
    if found["is_cut"]:
        raise UsageError(
            f"That is over {_MOST_ROWS:,} rows or 50 MB. Take it in parts, with ORDER BY, LIMIT and OFFSET."
        )
    warnings_of(request).extend(found["warnings"])
    rows = [dict(zip(found["columns"], row, strict=True)) for row in found["rows"]]
    if query.format == "json":
        return answer(request, {"rows": rows, "next": None, "columns": found["columns"]})
    return streamed(request, query.format, Listing(lambda: found["columns"], ((row, Cursor()) for row in rows)))


def _extras_in(given: list[str]) -> list[str]:
    with blaming("with"):
        return [*dict.fromkeys(values.each(values.one_of(*_EXTRAS), commas=True)(given))]
