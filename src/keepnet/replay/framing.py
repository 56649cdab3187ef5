"""One capture in a frame of the admin: it has its styles and images, and its links lead nowhere."""

from collections.abc import Callable

from keepnet.model import PAGE_KINDS
from keepnet.page.display import Addresses
from keepnet.replay.choosing import choose, find_timeline
from keepnet.replay.replies import Reply, file_reply, page_reply, text_reply, why_not_whole
from keepnet.store.reading.pages import Page, pages_with_ids, stored
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.storage import Storage

_MOST_REDIRECTS = 10


def framed_page(page: Page, address_of: Callable[[str], str]) -> Reply:
    return page_reply(page, Addresses(address_of), is_numbered=True)._replace(status=200)


def framed_resource(storage: Storage, page: Page, url: str | None, address_of: Callable[[str], str]) -> Reply:
    """Gives what a page loads, as its run found it."""
    crawls = crawls_covered(storage.db, page.crawl, None)
    for _ in range(_MOST_REDIRECTS):
        shown = choose(find_timeline(storage.db, crawls, url), stored(page).at, is_part=True) if url else None
        if shown is None:
            break
        (found,) = pages_with_ids(storage, [shown.capture_id])
        if not ((url := found.redirect) or why_not_whole(found) or stored(found).body.kind in PAGE_KINDS):
            return file_reply(found, Addresses(address_of))
    return text_reply(404, "This was not captured.", "text/plain")
