"""Stored pages: the search, and one page from each side."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from keepnet.api.resources import crawls, pages
from keepnet.api.stores import Store
from keepnet.history.changes import text_diff
from keepnet.model import Outcome
from keepnet.web.access import number, page

_TABS = ("page", "text", "headers", "links out", "links in", "versions")
_MOST_TEXT = 200_000
# The frame keeps its origin so that the rule editor can see clicks in it. With no scripts, it can do nothing with that.
_FRAME_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)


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
    context["is_readable"] = pages.has_text(one)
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


def frame(request: HttpRequest, store: Store, capture_id: int) -> HttpResponse:
    html = pages.display_html(store, pages.get(store, capture_id)).encode("utf-8", "replace")
    headers = {
        "Content-Security-Policy": _FRAME_POLICY,
        "X-Frame-Options": "SAMEORIGIN",
        "X-DNS-Prefetch-Control": "off",
    }
    return HttpResponse(html, headers=headers)
