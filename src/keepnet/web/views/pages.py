"""Stored pages: the search, and one page from each side."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from keepnet.errors import KeepnetError, NotFoundError
from keepnet.history.changes import text_diff
from keepnet.history.versions import versions_in
from keepnet.model import Kind, Outcome
from keepnet.page.display import for_display
from keepnet.store.reading import browsing
from keepnet.store.reading.pages import Page, pages_with_ids, stored
from keepnet.store.reading.selection import newest_page
from keepnet.store.rows.captures import crawl_id_of
from keepnet.store.rows.crawls import all_crawls
from keepnet.store.storage import Storage
from keepnet.web.access import number, page

_TABS = ("page", "text", "headers", "links out", "links in", "versions")
_MOST_TEXT = 200_000
# The frame keeps its origin so that the rule editor can see clicks in it. With no scripts, it can do nothing with that.
_FRAME_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)


def listing(request: HttpRequest, storage: Storage) -> HttpResponse:
    text, outcome, status = (request.GET.get(name, "").strip() for name in ("q", "outcome", "status"))
    wanted = browsing.Filter(text, number(request, "crawl"), number(request, "run"), outcome, status)
    found = browsing.search(storage, wanted, number(request, "before"))
    rows = [(stored(one).capture_id, one) for one in found.pages]
    context = {
        "rows": rows,
        "before": found.before,
        "wanted": wanted,
        "crawls": all_crawls(storage.db, None),
        "outcomes": list(Outcome),
    }
    return page(request, "pages", "Pages", **context)


def show(request: HttpRequest, storage: Storage, capture_id: int) -> HttpResponse:
    one = _page(storage, capture_id)
    tab = request.GET.get("tab", "")
    tab = tab if tab in _TABS else _TABS[0]
    context: dict[str, Any] = {"one": one, "id": capture_id, "tabs": _TABS, "tab": tab}
    context["is_readable"] = stored(one).body.kind is not Kind.OTHER
    if tab == "text":
        context["text"] = (one.text or "")[:_MOST_TEXT]
    elif tab == "headers":
        context["headers"] = one.headers
    elif tab == "links out":
        context["links"] = one.links[:2000]
    elif tab == "links in":
        context["sources"], context["after"] = browsing.linking_to(storage.db, one, number(request, "after") or 0)
    elif tab == "versions":
        crawl_id = crawl_id_of(storage.db, capture_id)
        context["versions"] = versions_in(storage, one.url, crawl_id)[::-1]
        context["old"], context["new"] = old, new = number(request, "old"), number(request, "new")
        if old and new:
            context["diff"] = text_diff(_page(storage, old), _page(storage, new), None) or [" The text is the same."]
    return page(request, "page", one.title or one.url, **context)


def frame(request: HttpRequest, storage: Storage, capture_id: int) -> HttpResponse:
    one = _page(storage, capture_id)

    def stored_sheet(url: str) -> str | None:
        try:
            body = stored(newest_page(storage, url, one.crawl, None)).body
            return body.document().source if body.kind is Kind.CSS else None
        except KeepnetError:
            return None

    html = for_display(stored(one).body.document(), stored_sheet).encode("utf-8", "replace")
    headers = {
        "Content-Security-Policy": _FRAME_POLICY,
        "X-Frame-Options": "SAMEORIGIN",
        "X-DNS-Prefetch-Control": "off",
    }
    return HttpResponse(html, headers=headers)


def _page(storage: Storage, capture_id: int) -> Page:
    for found in pages_with_ids(storage, [capture_id] * (capture_id < 2**62)):
        return found
    raise NotFoundError("The store has no such page. It may have been pruned.")
