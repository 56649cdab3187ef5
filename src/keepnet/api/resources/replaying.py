"""Stored pages for a browser: replay's server, and the admin's frame."""

from collections.abc import Callable

from keepnet.api.stores import Store, storage_of
from keepnet.replay import framing
from keepnet.replay.framing import framed_page as framed_page
from keepnet.replay.replies import Reply as Reply
from keepnet.replay.server import ReplayServer
from keepnet.store.reading.pages import Page
from keepnet.store.reading.selection import selection_of


def replay_server(store: Store, crawl: str | None, at: object, bind: str) -> ReplayServer:
    return ReplayServer(storage_of(store), crawl, selection_of(at=at).at, bind)


def framed_resource(store: Store, page: Page, url: str, address_of: Callable[[str], str]) -> Reply:
    return framing.framed_resource(storage_of(store), page, url, address_of)
