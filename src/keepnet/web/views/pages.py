"""Stored pages: the search, and one page from each side."""

from functools import partial
from typing import Any
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from keepnet.api.resources import crawls, pages, replaying
from keepnet.api.stores import Store
from keepnet.history.changes import text_diff
from keepnet.model import Outcome
from keepnet.web.access import number, page

_TABS = ("page", "text", "headers", "links out", "links in", "versions")
_MOST_TEXT = 200_000


def listing(request: HttpRequest, store: Store) -> HttpResponse:
    text, outcome, status = (request.GET.get(name, "").strip() for name in ("q", "outcome", "status"))
    wanted = pages.Filter(text, number(request, "crawl"), number(request, "run"), outcome, status)
    found = pages.search(store, wanted, number(request, "before"))
    rows = [(pages.id_of(one), one) for one in found.pages]
    context = {
        "rows": rows,
        "before": found.before,
        "wanted": wanted,
        "crawls": crawls.list_crawls(store),
        "outcomes": list(Outcome),
    }
    return page(request, "pages", "Pages", **context)


def show(request: HttpRequest, store: Store, capture_id: int) -> HttpResponse:
    one = pages.get(store, capture_id)
    tab = request.GET.get("tab", "")
    tab = tab if tab in _TABS else _TABS[0]
    context: dict[str, Any] = {"one": one, "id": capture_id, "tabs": _TABS, "tab": tab}
    context["is_readable"], context["no_body"] = pages.has_text(one), pages.why_no_body(one)
    if tab == "text":
        context["text"] = (one.text or "")[:_MOST_TEXT]
    elif tab == "headers":
        context["headers"] = one.headers
    elif tab == "links out":
        context["links"] = one.links[:2000]
    elif tab == "links in":
        context["sources"], context["after"] = pages.linking_to(store, one, number(request, "after") or 0)
    elif tab == "versions":
        context["versions"] = pages.versions(store, one)[::-1]
        context["old"], context["new"] = old, new = number(request, "old"), number(request, "new")
        if old and new:
            context["diff"] = text_diff(pages.get(store, old), pages.get(store, new)) or [" The text is the same."]
    return page(request, "page", one.title or one.url, **context)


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
