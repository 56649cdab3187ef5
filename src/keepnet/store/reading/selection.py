"""Which pages: the newest view, the view at a time, one run, or every run."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import TypedDict, Unpack

from keepnet.errors import NotFoundError, UsageError
from keepnet.model import Standing
from keepnet.settings import values
from keepnet.store.db.database import BATCH, NO_LIMIT, Database
from keepnet.store.reading.pages import SELECT_PAGES, Page, stored
from keepnet.store.reading.view import END_OF_TIME, View, capture_ids_in
from keepnet.store.rows.crawls import SavedCrawl, crawls_matching
from keepnet.store.rows.runs import BELIEVED, run_numbered, runs_of, runs_with_captures
from keepnet.store.rows.urls import find_url, keys_at
from keepnet.store.storage import Storage
from keepnet.urls.keys import request_line, url_of
from keepnet.wording import plural

log = logging.getLogger("keepnet")

LISTED = f"c.standing IN ('{Standing.ANSWER}', '{Standing.TROUBLE}')"
_IS_DOUBTED = f"(run.is_withheld OR c.standing = '{Standing.TROUBLE}' OR coalesce(c.status, 0) = 206)"


class WhichPages(TypedDict, total=False):
    """Times are `datetime`s, dates, ISO 8601 text, or durations before now such as `7d`."""

    at: object
    run: int | None
    history: bool
    since: object
    until: object


@dataclass(frozen=True)
class Selection:
    at: int | None = None
    run: int | None = None
    history: bool = False
    since: int | None = None
    until: int | None = None
    through_run_id: int = END_OF_TIME  # the view as that run left it
    through_capture_id: int = END_OF_TIME  # and before it was taken up again
    # Narrowings, which never change what is chosen for a URL.
    url: str | None = None
    after_url_id: int = 0  # in a view
    after_capture: tuple[int, int] = (0, 0)  # in runs: the IDs of a run, and of a capture in it
    admits: Callable[[Page], bool] | None = None
    batch: int = BATCH  # pages that are read at once

    @property
    def is_view(self) -> bool:
        return not self.history and self.run is None

    def narrowed(self, admits: Callable[[Page], bool]) -> "Selection":
        before = self.admits
        return replace(self, admits=admits if before is None else lambda page: before(page) and admits(page))


def selection_of(**which: Unpack[WhichPages]) -> Selection:
    if unknown := which.keys() - WhichPages.__annotations__.keys():
        raise UsageError(
            f"There is no argument {min(unknown)}. Pages are chosen with at, run, history, since and until."
        )
    at, since, until = (
        None if which.get(name) is None else values.moment(which.get(name), end_of_day=name != "since")
        for name in ("at", "since", "until")
    )
    run = None if which.get("run") is None else values.whole(1)(which["run"])
    history = bool(which.get("history")) or since is not None or until is not None
    if (at is not None) + (run is not None) + history > 1:
        raise UsageError("Choose pages in one way: --at, --run, or --history with --since and --until.")
    if since is not None and until is not None and since > until:
        raise UsageError("--since is later than --until. Swap them.")
    return Selection(at, run, history, since, until)


def select_pages(storage: Storage, pattern: str | None, selection: Selection) -> Iterator[Page]:
    """Raises at once for a crawl or a run that the store lacks."""
    crawls = crawls_matching(storage.db, pattern)
    if selection.run is not None:
        having = [
            crawl for crawl in crawls if any(run.number == selection.run for run in runs_of(storage.db, crawl.id))
        ]
        if not having:
            run_numbered(storage.db, crawls[0], selection.run)
        crawls = having
    return (page for crawl in crawls for page in pages_of_crawl(storage, crawl, selection))


def pages_of_crawl(storage: Storage, crawl: SavedCrawl, selection: Selection) -> Iterator[Page]:
    pages_at = _in_view if selection.is_view else _in_runs
    for url_id in [None] if selection.url is None else keys_at(storage.db, selection.url):
        yield from filter(selection.admits, pages_at(storage, crawl, selection, url_id))


def pages_of_run(storage: Storage, run_id: int, after: int = 0, through: int = NO_LIMIT) -> Iterator[Page]:
    """Gives a run's pages in the order of their commits. `after` and `through` are capture IDs."""
    return _pages_where(storage, run_id, f"{LISTED} AND c.id <= {through:d}", after)


def pages_of_url(storage: Storage, crawl_id: int, url: str) -> list[Page]:
    """Gives a URL's answers and its marks of being gone, the oldest first."""
    is_gone = f"c.standing = '{Standing.GONE}' AND (SELECT {BELIEVED} FROM capture n WHERE n.id = c.id)"
    sql = f"{SELECT_PAGES} WHERE c.crawl_id = ? AND c.url_id = ? AND ({LISTED} OR {is_gone}) ORDER BY c.at, c.id"
    return [Page(storage, row) for row in storage.db.rows(sql, [crawl_id, find_url(storage.db, url)])]


def page_fetched_since(storage: Storage, crawl_id: int, url: str, since: int) -> Page | None:
    sql = f"{SELECT_PAGES} WHERE c.crawl_id = ? AND c.url_id = ? AND c.fetched_at >= ? ORDER BY c.id DESC LIMIT 1"
    row = storage.db.row(sql, [crawl_id, find_url(storage.db, url), since])
    return Page(storage, row) if row else None


def _pages_where(storage: Storage, run_id: int, condition: str, after: int = 0, batch: int = BATCH) -> Iterator[Page]:
    sql = f"{SELECT_PAGES} WHERE c.run_id = :run AND {condition} AND c.id > :after ORDER BY c.id"
    return (Page(storage, row) for row in storage.db.scan(sql, {"run": run_id}, after, batch))


def capture_ids_of_run(db: Database, run_id: int, after: int = 0) -> Iterator[list[int]]:
    """Yields the IDs of a run's pages, in batches."""
    sql = f"SELECT id FROM capture c WHERE run_id = :run AND id > :after AND {LISTED} ORDER BY id"
    return ([capture_id for (capture_id,) in rows] for rows in db.batches(sql, {"run": run_id}, after))


def newest_page(storage: Storage, key: str, pattern: str | None, at: int | None) -> Page:
    """Finds the last answer of any crawl, even if the URL has since gone or is not one of the crawl's pages.

    For a URL that was only POSTed to, it is the answer to the first body that the newest run sent.
    """
    crawls, keys = crawls_matching(storage.db, pattern), keys_at(storage.db, key)
    sql = f"""{SELECT_PAGES} WHERE c.crawl_id = ? AND c.url_id = ? AND c.at <= ? AND c.body_id IS NOT NULL
        ORDER BY {_IS_DOUBTED}, c.at DESC, c.id DESC LIMIT 1"""
    found = [
        Page(storage, row)
        for crawl in crawls
        for url_id in keys
        for row in storage.db.rows(sql, [crawl.id, url_id, END_OF_TIME if at is None else at])
    ]
    if not found:
        url = url_of(key)
        hint = f"from that time. Try: keepnet history {url}" if at is not None else f"for it. Try: keepnet why {url}"
        raise NotFoundError(f"The store has no page {hint}")
    if own := [page for page in found if stored(page).key == key]:
        page = max(own, key=lambda page: (stored(page).is_believed, stored(page).at))
    else:
        page = max(found, key=lambda page: (stored(page).is_believed, stored(page).run_id, -stored(page).at))
    if others := len({stored(one).key for one in found}) - 1:
        log.warning(
            "This is the answer to %s. The store has %s at that URL: name one with --json or --form.",
            request_line(page.url, page.request_body),
            plural(others, "other POST"),
        )
    return page


def _in_view(storage: Storage, crawl: SavedCrawl, selection: Selection, url_id: int | None) -> Iterator[Page]:
    at = END_OF_TIME if selection.at is None else selection.at
    view = View(crawl.id, at, selection.through_run_id, selection.through_capture_id, selection.batch)
    after, last = (selection.after_url_id, END_OF_TIME) if url_id is None else (url_id - 1, url_id)
    for capture_ids in capture_ids_in(storage.db, view, after, last):
        # Sorted here: PostgreSQL, which is told to avoid sorts, would walk the whole crawl to get this order.
        rows = storage.db.rows_for(f"{SELECT_PAGES} WHERE {LISTED} AND c.id IN", capture_ids)
        order = {capture_id: place for place, capture_id in enumerate(capture_ids)}
        yield from (Page(storage, row) for row in sorted(rows, key=lambda row: order[row[0]]))


def _in_runs(storage: Storage, crawl: SavedCrawl, selection: Selection, url_id: int | None) -> Iterator[Page]:
    since, until = selection.since or 0, END_OF_TIME if selection.until is None else selection.until
    condition = f"{LISTED} AND c.at BETWEEN {since} AND {until}"
    if url_id is not None:
        sql = f"{SELECT_PAGES} WHERE c.crawl_id = ? AND c.url_id = ? AND {condition} ORDER BY c.at"
        pages = (Page(storage, row) for row in storage.db.rows(sql, [crawl.id, url_id]))
        yield from (page for page in pages if selection.run in (None, page.run))
        return
    first_id, after = selection.after_capture
    for run in dropwhile(lambda run: first_id not in (0, run.id), runs_with_captures(storage.db, crawl.id)):
        is_in_span = run.started_at <= until and (run.finished_at or END_OF_TIME) >= since
        if is_in_span and selection.run in (None, run.number):
            yield from _pages_where(storage, run.id, condition, after * (run.id == first_id), selection.batch)
