"""Stored pages: the search, and one page from each side."""

from functools import partial
from typing import Any
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from keepnet.api.notices import captured_warnings
from keepnet.api.resources import crawls, pages, replaying
from keepnet.api.stores import Store
from keepnet.api.types import CRAWL, Page
from keepnet.errors import KeepnetError
from keepnet.history.differences import difference_of
from keepnet.model import Outcome
from keepnet.search.query import read_query
from keepnet.search.snippets import marked
from keepnet.web.access import number, page
from keepnet.web.supervisor import the_supervisor

_TABS = ("page", "text", "headers", "links out", "links in", "versions")
_MOST_TEXT, _MOST_LINKS, _HITS = 200_000, 2000, 20


def listing(request: HttpRequest, store: Store) -> HttpResponse:
    text, outcome, status = (request.GET.get(name, "").strip() for name in ("q", "outcome", "status"))
    wanted = pages.Filter(text, number(request, "crawl"), number(request, "run"), outcome, status)
    found = pages.search(store, wanted, number(request, "before"))
    every = crawls.list_crawls(store)
    context = {"rows": [(pages.id_of(one), one) for one in found.pages], "before": found.before, "wanted": wanted}
    searched = [one for one in every if one.kind == CRAWL and wanted.crawl_id in (None, one.id)]
    if text and searched and not ("://" in text or outcome or status or "before" in request.GET):
        context |= _by_words(request, store, wanted, searched[0].name if wanted.crawl_id else None)
    return page(request, "pages", "Pages", crawls=every, outcomes=list(Outcome), **context)


def _by_words(request: HttpRequest, store: Store, wanted: pages.Filter, crawl: str | None) -> dict[str, Any]:
    start = number(request, "from") or 0
    try:
        with captured_warnings() as warnings:
            backlog, found = pages.search_text(store, wanted.text, crawl, wanted.run, start, _HITS)
    except KeepnetError as error:
        return {"has_words": True, "error": str(error)}
    if backlog.crawls:
        the_supervisor().index(backlog.has_ended_runs)
    phrases = read_query(wanted.text).phrases
    hits = [(pages.id_of(one.page), one, marked(one.snippet or "", phrases)) for one in found.hits]
    return {
        "has_words": True,
        "backlog": backlog,
        "hits": hits,
        "warnings": warnings,
        "onward": found.has_more and start + _HITS,
    }


def show(request: HttpRequest, store: Store, capture_id: int) -> HttpResponse:
    one = pages.get(store, capture_id)
    tab = request.GET.get("tab", "")
    tab = tab if tab in _TABS else _TABS[0]
    context: dict[str, Any] = {"one": one, "id": capture_id, "tabs": _TABS, "tab": tab}
    context["is_readable"], context["no_body"] = pages.has_text(one), pages.why_no_body(one)
    context["is_of_crawl"] = pages.crawl_of(store, one).kind == CRAWL  # rules pass over a check's pages
    if tab == "text":
        with captured_warnings() as context["warnings"]:
            text = one.text or ""
        context["text"] = marked(text[:_MOST_TEXT], read_query(request.GET.get("q", "")).phrases) if text else []
        context["is_cut"] = len(text) > _MOST_TEXT
    elif tab == "headers":
        context["headers"] = one.headers
    elif tab == "links out":
        context["links"], context["is_cut"] = one.links[:_MOST_LINKS], len(one.links) > _MOST_LINKS
    elif tab == "links in":
        context["sources"], context["after"] = pages.linking_to(store, one, number(request, "after") or 0)
    elif tab == "versions":
        context |= _versions(request, store, one)
    return page(request, "page", one.title or one.url, **context)


def _versions(request: HttpRequest, store: Store, one: Page) -> dict[str, Any]:
    """Compares two versions: at first, this one with the one before it."""
    versions = pages.versions(store, one)
    ids = [source for source, _ in versions]
    own = max(1, sum(version.first_run <= one.run for _, version in versions) - 1)
    old, new = number(request, "old"), number(request, "new")
    old, new = (old, new) if old and new else ids[own - 1 : own + 1] if len(ids) > 1 else (None, None)
    context: dict[str, Any] = {"versions": versions[::-1], "old": old, "new": new}
    if old and new:
        context["sides"] = sides = pages.get(store, old), pages.get(store, new)
        context["difference"] = difference_of(*sides)
    return context


def frame(request: HttpRequest, store: Store, capture_id: int) -> HttpResponseBase:
    return _response(replaying.framed_page(pages.get(store, capture_id), partial(_resource_at, capture_id)))


def resource(request: HttpRequest, store: Store, capture_id: int) -> HttpResponseBase:
    one, url = pages.get(store, capture_id), request.GET.get("url", "")
    return _response(replaying.framed_resource(store, one, url, partial(_resource_at, capture_id)))


def _resource_at(capture_id: int, url: str) -> str:
    return f"/pages/{capture_id}/resource/?url={quote(url, safe='')}"


def _response(reply: replaying.Reply) -> HttpResponseBase:
    if isinstance(reply.body, list):
        return HttpResponse(reply.body, status=reply.status, headers=reply.headers)
    return StreamingHttpResponse(reply.body, status=reply.status, headers=reply.headers)
