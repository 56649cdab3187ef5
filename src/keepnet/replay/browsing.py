"""What `keepnet replay` answers at each address."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple
from urllib.parse import parse_qs

from keepnet import clock
from keepnet.errors import KeepnetError, UsageError
from keepnet.model import PAGE_KINDS, Kind, is_success
from keepnet.page.display import Addresses, refresh_of
from keepnet.replay import markup
from keepnet.replay.addresses import address_of, exact_stamp, keys_in, stamp_of, time_in
from keepnet.replay.choosing import choose, find_timeline, versions_in
from keepnet.replay.replies import BROWSING_POLICY, OWN_POLICY, Reply, file_reply, page_reply, text_reply, why_not_whole
from keepnet.settings import values
from keepnet.store.reading.pages import Page, pages_with_ids, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.reading.timeline import TimelineEntry
from keepnet.store.rows.crawls import SavedCrawl, crawls_matching
from keepnet.store.rows.runs import runs_of
from keepnet.store.storage import Storage
from keepnet.urls.normal import NETWORK_SCHEMES

_RUNS_SHOWN, _PAGES_SHOWN, _SEARCHED = 8, 5, 2000
_NOT_CAPTURED = "No crawl has stored it. `keepnet why URL` says what kept it out. Images and styles need `-p`."


class ReplayRequest(NamedTuple):
    target: str  # the path and the query
    is_shown: bool  # in a window or a frame, and not loaded by a page
    is_part: bool  # of a page, as an image or a frame is


class Browsing:
    def __init__(self, storage: Storage, pattern: str | None, at: int | None) -> None:
        self._storage, self._crawls = storage, crawls_matching(storage.db, pattern)
        self._stamp = stamp_of(clock.now() if at is None else at)

    def reply_to(self, request: ReplayRequest) -> Reply:
        first, _, rest = request.target[1:].partition("/")
        try:
            if not first or first.startswith("?"):
                return self._home(parse_qs(request.target.partition("?")[2]))
            if first == "*" or (first.isascii() and first.isdigit()):
                return self._stored(request, first, rest) if rest else _redirect("/")
            if first.lower() in NETWORK_SCHEMES:
                return _redirect(address_of(self._stamp, request.target[1:]))
            return notice(404, "There is no such page", "An address here has the form /20260301093000/URL.")
        except KeepnetError as error:
            return notice(400 if isinstance(error, UsageError) else 500, "That can't be shown", str(error))

    def _home(self, query: dict[str, list[str]]) -> Reply:
        if keys := keys_in(query.get("url", [""])[0]):
            at = query.get("at", [""])[0].strip()
            stamp = at if at.isascii() and at.isdigit() else at and stamp_of(values.moment(at, end_of_day=True))
            return _redirect(address_of(stamp or self._stamp, self._find(keys)[0]))
        return _own(text_reply(200, markup.home(list(map(self._summary_of, self._crawls)), self._stamp)))

    def _summary_of(self, crawl: SavedCrawl) -> markup.CrawlSummary:
        db = self._storage.db
        keys = [key for key in crawl.starts.head if any(one.is_page for one in find_timeline(db, [crawl], key))]
        runs = [run for run in runs_of(db, crawl.id, _RUNS_SHOWN) if not run.is_withheld]
        times = [(run.number, run.finished_at) for run in runs if run.finished_at]
        return markup.CrawlSummary(crawl.name, keys or list(islice(self._first_pages(crawl), _PAGES_SHOWN)), times)

    def _first_pages(self, crawl: SavedCrawl) -> Iterator[str]:
        for page in islice(pages_of_crawl(self._storage, crawl, Selection()), _SEARCHED):
            if stored(page).body.kind in PAGE_KINDS and is_success(page.status) and page.request_body is None:
                yield page.url

    def _find(self, keys: list[str]) -> tuple[str, list[TimelineEntry]]:
        found = ((key, timeline) for key in keys if (timeline := find_timeline(self._storage.db, self._crawls, key)))
        return next(found, (keys[0], []))

    def _stored(self, request: ReplayRequest, stamp: str, written: str) -> Reply:
        if not (keys := keys_in(written)):
            raise UsageError(f"{written} is not a URL. Write one such as https://example.com/docs/")
        key, timeline = self._find(keys)
        versions = versions_in(timeline)
        if not timeline:
            return notice(404, "This was not captured", _NOT_CAPTURED, key)
        if stamp == "*":
            return _own(text_reply(200, markup.notice("Versions", "", key, versions)))
        if (shown := choose(timeline, at := time_in(stamp), is_part=request.is_part)) is None:
            text = f"The store has nothing for it from {markup.time_text(at)} or before. It has these versions:"
            return _own(text_reply(404, markup.notice("This was not captured by then", text, key, versions)))
        if shown.is_gone:
            text = f"By {markup.time_text(shown.at)}, no page of the site led to it. The store has these versions:"
            return _own(text_reply(404, markup.notice("This was no longer linked", text, key, versions)))
        (page,) = pages_with_ids(self._storage, [shown.capture_id])
        if page.redirect is not None and page.redirect != key:
            return _redirect(address_of(stamp, page.redirect))
        if cause := why_not_whole(page):
            return notice(404, "This was not captured whole", cause)
        addresses = Addresses(partial(address_of, exact_stamp(shown.at)), partial(address_of, stamp))
        footer = "" if request.is_part else markup.banner(key, shown, versions, _notes_on(page, stamp))
        reply = _reply_of(page, request, addresses, footer)
        return reply._replace(headers=reply.headers | {"Content-Security-Policy": BROWSING_POLICY})


def _reply_of(page: Page, request: ReplayRequest, addresses: Addresses, footer: str) -> Reply:
    kind = stored(page).body.kind
    if kind in PAGE_KINDS or (request.is_shown and kind is not Kind.OTHER):
        return page_reply(page, addresses, footer)
    if request.is_shown and (page.content_type or "").startswith("image/"):  # on its own, an SVG has live links
        return text_reply(200, markup.picture(addresses.resource(page.url), footer))
    return file_reply(page, addresses)


def _notes_on(page: Page, stamp: str) -> Iterator[str]:
    if not is_success(page.status):
        yield f"HTTP {page.status}"
    if page.truncated:
        yield "Only its start was kept"
    if stored(page).body.kind in PAGE_KINDS and (page.text_len or 0) < 1000:
        target = refresh_of(stored(page).body.document())
        if target and target != page.url and target.startswith(NETWORK_SCHEMES):
            yield markup.link(address_of(stamp, target), "It sends its reader on ›")


def notice(status: int, title: str, text: str, key: str | None = None) -> Reply:
    return _own(text_reply(status, markup.notice(title, text, key)))


def _own(reply: Reply) -> Reply:
    return reply._replace(headers=reply.headers | {"Content-Security-Policy": OWN_POLICY})


def _redirect(address: str) -> Reply:
    reply = text_reply(302, "")
    return reply._replace(headers=reply.headers | {"Location": address})
