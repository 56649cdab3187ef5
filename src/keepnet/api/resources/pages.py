"""Stored pages by their ID: searching them, and seeing one from each side."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from keepnet.api.stores import Store, storage_of
from keepnet.errors import NotFoundError
from keepnet.history.versions import Version, versions_in
from keepnet.model import Kind
from keepnet.store import NO_LIMIT
from keepnet.store.archive.reader import RecordReader
from keepnet.store.reading import browsing
from keepnet.store.reading.browsing import Filter as Filter
from keepnet.store.reading.pages import Page, has_only_headers, headers_only_notice, pages_with_ids, pieces_of, stored
from keepnet.store.reading.selection import Selection, pages_of_url, selection_of
from keepnet.store.rows.captures import crawl_id_of
from keepnet.store.rows.crawls import SavedCrawl, crawl_with_id

if TYPE_CHECKING:
    from keepnet.search.results import Backlog, Found

_LONGEST_SOURCE = 64 * 1024**2


def search(store: Store, wanted: Filter, before: int | None) -> browsing.SearchPage:
    return browsing.search(storage_of(store), wanted, before)


def search_text(
    store: Store, text: str, crawl: str | None, run: int | None, start: int, limit: int
) -> tuple["Backlog", "Found"]:
    """Searches pages' words, as far as they are indexed."""
    from keepnet.search.results import Search

    search = Search(storage_of(store), text, crawl, Selection(run=run), 1)
    return search.index_if_few(), search.indexed(start, limit)


def newest_of_run(store: Store, run_id: int, count: int) -> list[Page]:
    return browsing.newest_of_run(storage_of(store), run_id, count)


def find(store: Store, page_id: int | None) -> Page | None:
    found = pages_with_ids(storage_of(store), [page_id]) if page_id and page_id < NO_LIMIT else []
    return found[0] if found else None


def get(store: Store, page_id: int) -> Page:
    if (page := find(store, page_id)) is None:
        raise NotFoundError("The store has no such page. It may have been pruned.")
    return page


def id_of(page: Page) -> int:
    return stored(page).capture_id


def caveats(store: Store, page: Page, at: object) -> list[str]:
    """Says why a page that `show` gave may not be what the site had at that time."""
    until, own = selection_of(at=at).at or NO_LIMIT, stored(page)
    answers = pages_of_url(storage_of(store), crawl_of(store, page).id, own.key)
    last = next((one for one in reversed(answers) if own.at < stored(one).at <= until), None)
    lines = [f"Run {page.run} of {page.crawl}, which this is from, is quarantined."] * own.is_withheld
    if last and last.outcome is None:
        lines.append(f"By run {last.run} of {page.crawl}, no page linked to it any more.")
    elif last and stored(last).is_withheld:
        lines.append(f"Run {last.run} of {page.crawl} has a newer answer, and is quarantined.")
    elif last:
        lines.append(f"In run {last.run} of {page.crawl} it failed, with {last.error or last.status}.")
    return lines + ["Only a part of it was kept."] * page.truncated


def crawl_of(store: Store, page: Page) -> SavedCrawl:
    db = storage_of(store).db
    return crawl_with_id(db, crawl_id_of(db, id_of(page)))


def has_text(page: Page) -> bool:
    return stored(page).body.kind is not Kind.OTHER


def why_no_body(page: Page) -> str | None:
    return headers_only_notice(page) if has_only_headers(page) else None


def raw_head(page: Page) -> bytes:
    """Gives the status line and headers as they are archived, or nothing for what did not come over HTTP."""
    return RecordReader(raw).head if (raw := stored(page).raw) else b""


def raw_body(page: Page) -> Iterator[bytes]:
    return pieces_of(page)


def raw_source(page: Page) -> str:
    """Decodes the body that the server sent, even where there is a rendered one."""
    body = stored(page).body
    return body._replace(location=stored(page).raw, size=max(body.size, _LONGEST_SOURCE)).document().source


def linking_to(store: Store, page: Page, after: int) -> tuple[list[tuple[int, str]], int | None]:
    return browsing.linking_to(storage_of(store).db, page, after)


def versions(store: Store, page: Page) -> list[tuple[int, Version]]:
    """Gives the versions of a page's URL in its crawl, each with its page's ID."""
    storage = storage_of(store)
    return versions_in(storage, stored(page).key, crawl_id_of(storage.db, id_of(page)))
