"""A URL's versions: runs that saw the same thing are one."""

from datetime import datetime

from msgspec import Struct

from keepnet import clock
from keepnet.errors import NotFoundError
from keepnet.history.changes import has_same_text
from keepnet.model import is_success
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import pages_of_url
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.rows.urls import keys_at
from keepnet.store.storage import Storage
from keepnet.urls.keys import url_of


class Version(Struct):
    """`change` is added, changed, markup (other bytes, the same text), removed, failed, or same (after a failure)."""

    crawl: str
    change: str
    first_run: int
    last_run: int
    first_seen: datetime
    last_seen: datetime
    status: int | None
    size: int | None
    title: str | None
    note: str | None
    method: str
    request_body: str | None


def versions_of(storage: Storage, url: str, pattern: str | None) -> list[Version]:
    """Gives a page's versions, and then those of each POST to its URL."""
    crawls, keys = crawls_matching(storage.db, pattern), keys_at(storage.db, url).values()
    versions = [version for crawl in crawls for key in keys for _, version in versions_in(storage, key, crawl.id)]
    if not versions:
        bare = url_of(url)
        raise NotFoundError(f"No run has visited {bare}{' with that body' * (url != bare)}. Try: keepnet why {bare}")
    return versions


def versions_in(storage: Storage, url: str, crawl_id: int) -> list[tuple[int, Version]]:
    """Gives each with the ID of its first capture."""
    versions: list[tuple[int, Version]] = []
    last_state, last_answer = None, None
    for page in pages_of_url(storage, crawl_id, url):
        at, is_gone = clock.to_datetime(stored(page).at), page.outcome is None
        state = (is_gone, page.status, page.error, page.redirect, stored(page).content_id, stored(page).is_believed)
        if state == last_state:
            versions[-1][1].last_run, versions[-1][1].last_seen = page.run, at
            continue
        change = "removed" if is_gone else _change(last_answer, page)
        note = "no longer linked" if is_gone else page.error or (page.redirect and f"to {page.redirect}")
        note = "its run is quarantined" if stored(page).is_withheld else note
        facts = (page.status, page.size, page.title, note, page.method, page.request_body)
        version = Version(page.crawl, change, page.run, page.run, at, at, *facts)
        versions.append((stored(page).capture_id, version))
        last_state = state
        if change != "failed":
            last_answer = None if change == "removed" else page
    return versions


def _change(before: Page | None, page: Page) -> str:
    if not stored(page).is_believed:
        return "failed"
    if before is None:
        return "added" if (page.status or 0) < 400 else "failed"
    if (page.status or 0) >= 400:
        return "removed"
    if not (is_success(before.status) and is_success(page.status)):
        return "same" if before.redirect == page.redirect else "changed"
    if stored(before).content_id == stored(page).content_id:
        return "same"
    return "markup" if has_same_text(before, page) else "changed"
