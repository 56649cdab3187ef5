"""A stored answer as a browser may have it. No header of the site's is passed on but its type."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from keepnet.model import Kind, is_success
from keepnet.page.display import Addresses, css_for_display, html_for_display
from keepnet.store.reading.pages import Page, has_only_headers, headers_only_notice, pieces_of, stored

HTML = "text/html; charset=utf-8"
_SOURCES = (
    "default-src 'none'; img-src 'self' data:; style-src 'self' 'unsafe-inline' data:; font-src 'self' data:; "
    "media-src 'self' data:; base-uri 'none'; frame-ancestors 'self'"
)
# A page keeps its origin so that it may load fonts, and so that the admin's rule editor can see clicks in it.
SAFE_HEADERS = {
    "Content-Security-Policy": f"sandbox allow-same-origin; form-action 'none'; {_SOURCES}",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "X-Frame-Options": "SAMEORIGIN",
}
BROWSING_POLICY = (
    "sandbox allow-same-origin allow-downloads allow-popups allow-top-navigation-by-user-activation; "
    f"form-action 'none'; frame-src 'self'; object-src 'self'; {_SOURCES}"
)
OWN_POLICY = f"form-action 'self'; {_SOURCES}"
_SHOWN_AS_IS = re.compile(r"(image|audio|video|font)/[\w.+-]+", re.ASCII)


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: Iterable[bytes] = ()


def text_reply(status: int, text: str, content_type: str = HTML) -> Reply:
    body = text.encode("utf-8", "replace")
    return Reply(status, SAFE_HEADERS | {"Content-Type": content_type, "Content-Length": str(len(body))}, [body])


def page_reply(page: Page, addresses: Addresses, footer: str = "", *, is_numbered: bool = False) -> Reply:
    """Gives a page, rendered if it was; or any other text, as it is written."""
    where = stored(page)
    is_rendered = where.body.location != where.raw
    text = html_for_display(
        where.body.document(), addresses, is_rendered=is_rendered, footer=footer, is_numbered=is_numbered
    )
    return text_reply(_status_of(page), text)


def file_reply(page: Page, addresses: Addresses) -> Reply:
    """Gives a style sheet with its links rewritten, or else the bytes, under a type that can lead nowhere."""
    body, media_type = stored(page).body, page.content_type or ""
    if body.kind is Kind.CSS:
        return text_reply(_status_of(page), css_for_display(body.document(), addresses), "text/css; charset=utf-8")
    if body.kind is not Kind.OTHER:
        return text_reply(_status_of(page), body.document().source, "text/plain; charset=utf-8")
    headers = {"Content-Type": media_type}
    if not _SHOWN_AS_IS.fullmatch(media_type) or (media_type.endswith("xml") and media_type != "image/svg+xml"):
        content_type = media_type if media_type == "application/pdf" else "application/octet-stream"
        headers = {"Content-Type": content_type, "Content-Disposition": "attachment"}
    return Reply(_status_of(page), SAFE_HEADERS | headers, pieces_of(page))


def why_not_whole(page: Page) -> str | None:
    """Says why a file can't be given. A page or a text that was cut is shown as far as it goes."""
    if stored(page).is_lost:
        return f"The archive has lost {page.url}. Try: keepnet repair"
    if has_only_headers(page):
        return headers_only_notice(page)
    if page.status == 206 or (page.truncated and stored(page).body.kind is Kind.OTHER):
        return f"The store has only a part of {page.url}. If it passed --max-size, crawl it with a larger one."
    return None


def _status_of(page: Page) -> int:
    status = page.status or 200
    return status if 400 <= status < 600 else 200 if is_success(status) else 404
