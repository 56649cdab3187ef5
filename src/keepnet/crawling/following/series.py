"""Decides whether a series goes on, has ended, has broken off or is endless. Nothing here does I/O.

A series is made by `--next`, or is a chain of links: by `Link: rel=next`, or from a JSON answer to its own path.
"""

import json
import re
import zlib
from collections.abc import Collection
from typing import Any

from keepnet.crawling.following.position import Position
from keepnet.model import Standing, Use, is_success
from keepnet.page.extract.matches import WholePage
from keepnet.page.linking.links import Details, Links
from keepnet.store.rows.captures import Capture
from keepnet.urls.keys import url_of
from keepnet.wording import one_line

MOST_PAGES = 100_000
MOST_BLANKS = 20
_REMEMBERED = 8
_NO_SUCH_PAGE = (404, 410)
_NO_SUCH_NUMBER = (*_NO_SUCH_PAGE, 400, 416, 422)  # what servers say to a number past the last
_ABOUT_THE_REQUEST = re.compile(
    r"(?i)next|prev|cursor|page|offset|after|before|start|from|skip|token|link|url|request|time|date|took|elapsed|_ms$"
)


def why_broken(capture: Capture, *, ends_with: Collection[int]) -> str | None:
    """Says why an answer within a series is neither one of its pages nor its end."""
    if is_success(capture.status) and capture.standing != Standing.TROUBLE:
        return None
    if capture.error or capture.is_challenge:
        return capture.error or "a bot wall"
    return None if capture.redirect or capture.status in ends_with else f"HTTP {capture.status}"


def ending_statuses(*, counts: bool, is_chain: bool) -> Collection[int]:
    """Gives the errors that end a series well. Where the server gave the cursor, it had promised another page."""
    return _NO_SUCH_PAGE if is_chain else _NO_SUCH_NUMBER if counts else ()


def json_in(page: WholePage) -> Any:
    """Gives the object or array that a page is, or None."""
    data = None if page.document.has_tree else next(iter(page.data), None)
    return data if isinstance(data, dict | list) else None


def why_no_end(page: WholePage, position: Position) -> str | None:
    """Says why a page that leads no further is not to be believed as its series' last."""
    data = json_in(page)
    if data is None:
        return "the answer is not JSON, or is cut short" if position.follows_json else None
    error = (data.get("errors") or data.get("error")) if isinstance(data, dict) else None
    first = error[0] if isinstance(error, list) and error else error
    message = first.get("message", first) if isinstance(first, dict) else first
    return f"the answer has an error: {one_line(str(message), 200)}" if message else None


def gist_of(page: WholePage, links: Links | None, names: Collection[str] = (), numbers: Collection[str] = ()) -> int:
    """Digests a page less what only says which page it is: fields with these names, and these numbers."""
    if (data := json_in(page)) is not None:
        return zlib.crc32(json.dumps(_substance(data, {name.rpartition(".")[2] for name in names})).encode())
    text = page.document.text() or ""
    if numbers:
        text = re.sub(r"\d+", lambda found: "" if found[0] in numbers else found[0], text)
    path = page.document.url.partition("?")[0]
    groups = (group for group in (links.groups if links else ()) if group.use is not Use.MENTION)
    others = [url for group in groups for url in group.urls if url.partition("?")[0] != path]
    return zlib.crc32(" ".join([text, *others]).encode("utf-8", "replace"))


def _substance(data: Any, names: Collection[str], depth: int = 0) -> Any:
    if not isinstance(data, dict) or depth > 20:
        return data
    return {
        key: _substance(value, names, depth + 1)
        for key, value in data.items()
        if isinstance(value, dict | list) or not (key in names or _ABOUT_THE_REQUEST.search(key))
    }


def details_after(key: str, position: Position, digest: str, gist: int, *, is_json: bool) -> Details:
    """Gives what goes along to the next page of a series."""
    digests = (*position.digests[:1], *position.digests[1:][-_REMEMBERED:], digest)
    blanks = position.blanks + 1 if gist == position.gist else 0
    after = Position(position.number + 1, digests, gist, blanks, is_json)
    cause = None
    if blanks >= MOST_BLANKS:
        cause = f"{MOST_BLANKS} pages in a row with nothing new"
    elif position.number >= MOST_PAGES:
        cause = f"over {MOST_PAGES:,} pages"
    return Details(series=after.text, trap=cause and f"endless series on {url_of(key).partition('?')[0]}: {cause}")
