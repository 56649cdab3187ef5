"""Pages for a person who leafs through the store. Each call does a bounded amount of work, and says where to go on."""

import time
from typing import NamedTuple

from keepnet.page.linking.links import unpack_links
from keepnet.store.db.database import Database, id_list
from keepnet.store.reading.pages import Page, pages_with_ids, stored
from keepnet.store.reading.selection import LISTED
from keepnet.store.rows.urls import keys_at
from keepnet.store.storage import Storage
from keepnet.urls.keys import url_of

PAGE_SIZE = 50
TIME_ALLOWED = 0.15
_STRIDE = 10_000


class Filter(NamedTuple):
    text: str = ""  # in the URL or the title
    crawl_id: int | None = None
    run: int | None = None
    outcome: str = ""
    status: str = ""  # a code, or a class such as 4xx


class SearchPage(NamedTuple):
    pages: list[Page]
    before: int | None  # where the next leaf starts; None at the end


def search(storage: Storage, wanted: Filter, before: int | None) -> SearchPage:
    """Finds the pages that match, the newest first."""
    db = storage.db
    runs = "SELECT id FROM run WHERE crawl_id = coalesce(:crawl, crawl_id) AND number = coalesce(:run, number)"
    given: dict[str, object] = {"crawl": wanted.crawl_id, "run": wanted.run, "outcome": wanted.outcome}
    conditions = [LISTED, f"+c.run_id IN ({runs})"] + ["c.outcome = :outcome"] * bool(wanted.outcome)
    if wanted.status:
        given["status"] = wanted.status.lower().replace("x", "_")
        conditions.append("CAST(c.status AS TEXT) LIKE :status")
    spans = db.rows(
        "SELECT (SELECT min(id) FROM capture WHERE run_id = r.id), "
        f"(SELECT max(id) FROM capture WHERE run_id = r.id) FROM ({runs}) r",
        {"crawl": wanted.crawl_id, "run": wanted.run},
    )
    spans = [span for span in spans if span[0] is not None]
    low, high = min((span[0] for span in spans), default=1), max((span[1] for span in spans), default=0)
    high = min(high, before - 1) if before else high
    if url_ids := keys_at(db, wanted.text):  # a whole URL needs no search
        sql = (
            f"SELECT c.id FROM crawl CROSS JOIN capture c ON c.crawl_id = crawl.id AND c.url_id IN ({id_list(url_ids)})"
        )
        conditions.append(f"+c.id <= {high}")
        return _search_page(
            storage,
            [
                row[0]
                for row in db.rows(
                    f"{sql} WHERE {' AND '.join(conditions)} ORDER BY 1 DESC LIMIT {PAGE_SIZE + 1}", given
                )
            ],
            None,
        )
    if wanted.text:
        given["text"] = "%" + wanted.text.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_") + "%"
        conditions.append(
            "((SELECT text FROM url WHERE id = c.url_id) LIKE :text ESCAPE '\\' "
            "OR (SELECT title FROM content WHERE id = c.content_id) LIKE :text ESCAPE '\\')"
        )
    sql = f"SELECT c.id FROM capture c WHERE c.id BETWEEN :low AND :high AND {' AND '.join(conditions)}"
    sql += f" ORDER BY c.id DESC LIMIT {PAGE_SIZE + 1}"
    ids: list[int] = []
    deadline = time.monotonic() + TIME_ALLOWED
    while high >= low and len(ids) <= PAGE_SIZE:
        ids += [row[0] for row in db.rows(sql, given | {"low": max(low, high - _STRIDE + 1), "high": high})]
        high -= _STRIDE
        if time.monotonic() > deadline:
            break
    return _search_page(storage, ids, high + 1 if high >= low else None)


def newest_of_run(storage: Storage, run_id: int, count: int) -> list[Page]:
    sql = f"SELECT id FROM capture c WHERE run_id = ? AND {LISTED} ORDER BY id DESC LIMIT ?"
    return pages_with_ids(storage, storage.db.column(sql, [run_id, count]))[::-1]


def linking_to(db: Database, page: Page, after: int) -> tuple[list[tuple[int, str]], int | None]:
    """Finds pages of the same run that link or redirect to this one.

    Links are packed by page, so each is looked into.
    """
    sql = (
        "SELECT c.id, text, redirect, packed FROM capture c JOIN url ON url.id = url_id "
        "LEFT JOIN links ON links.id = links_id "
        "WHERE run_id = (SELECT run_id FROM capture WHERE id = :id) AND c.id > :after ORDER BY c.id"
    )
    found: list[tuple[int, str]] = []
    key = stored(page).key
    deadline = time.monotonic() + TIME_ALLOWED
    for count, (capture_id, url, redirect, packed) in enumerate(
        db.scan(sql, {"id": stored(page).capture_id}, after), 1
    ):
        if redirect == page.url or (packed and any(key in group.urls for group in unpack_links(packed).groups)):
            found.append((capture_id, url_of(url)))
        if len(found) >= PAGE_SIZE or (count % 500 == 0 and time.monotonic() > deadline):
            return found, capture_id
    return found, None


def _search_page(storage: Storage, ids: list[int], before: int | None) -> SearchPage:
    shown = ids[:PAGE_SIZE]
    return SearchPage(pages_with_ids(storage, shown)[::-1], shown[-1] if len(ids) > PAGE_SIZE else before)
