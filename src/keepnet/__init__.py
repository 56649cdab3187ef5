"""Keepnet: a web crawler that keeps what it catches. These names are its whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING

from keepnet.errors import KeepnetError, NotFoundError, StartError, StoreError, UsageError
from keepnet.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from keepnet.api.checks import check
    from keepnet.api.crawls import acrawl, crawl, stream
    from keepnet.api.stores import Store, open
    from keepnet.checking.report import Report
    from keepnet.checking.results import Link
    from keepnet.crawling.following.request import Request
    from keepnet.output.rows import Rows
    from keepnet.scraping.items import Items
    from keepnet.store.reading.pages import Page
    from keepnet.store.reading.summaries import Run

__all__ = [
    "Items",
    "KeepnetError",
    "Link",
    "NotFoundError",
    "Page",
    "Report",
    "Request",
    "Rows",
    "Run",
    "StartError",
    "Store",
    "StoreError",
    "UsageError",
    "__version__",
    "acrawl",
    "check",
    "crawl",
    "open",
    "stream",
]

# Loaded on first use, so that `keepnet --help` is quick.
_HOMES = {
    "api.checks": ("check",),
    "api.crawls": ("acrawl", "crawl", "stream"),
    "api.stores": ("Store", "open"),
    "checking.report": ("Report",),
    "checking.results": ("Link",),
    "crawling.following.request": ("Request",),
    "scraping.items": ("Items",),
    "store.reading.pages": ("Page",),
    "store.reading.summaries": ("Run",),
    "output.rows": ("Rows",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"keepnet.{home}"), name)
        raise AttributeError(f"module 'keepnet' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
