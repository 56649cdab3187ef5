"""Pages as rows. Text and Markdown are made on demand, on all cores."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from keepnet.page.views import views_of
from keepnet.procpool.pool import Pool, helpers_for
from keepnet.store.reading.gaps import Gaps
from keepnet.store.reading.pages import FIELDS, REQUEST_FIELDS, Body, Page, stored

log = logging.getLogger("keepnet")

_TYPES = {"fetched_at": "time", "truncated": "boolean", "links": "text[]", "meta": "json"} | dict.fromkeys(
    ("status", "text_len", "elapsed_ms", "depth", "size", "run"), "integer"
)
_NAMES = (*FIELDS, "crawl", "run", *REQUEST_FIELDS)
_INLINE_PAGES = 30


def page_columns(extras: Sequence[str]) -> list[tuple[str, str]]:
    return [(name, _TYPES.get(name, "text")) for name in (*_NAMES, *extras)]


def page_tuples(pages: Iterable[Page], extras: Sequence[str], selector: str | None = None) -> Iterator[tuple[Any, ...]]:
    return (row for _, row in tagged_tuples(((None, page) for page in pages), extras, selector))


def tagged_tuples(
    pages: Iterable[tuple[str | None, Page]], extras: Sequence[str], selector: str | None
) -> Iterator[tuple[str | None, tuple[Any, ...]]]:
    """Yields each page's row with its tag. A page tagged `removed` has no views."""
    work = (
        ((tag, page), (stored(page).body, extras, selector) if extras and tag != "removed" else None)
        for tag, page in pages
    )
    blank: list[Any] = [[] if name == "links" else None for name in extras]
    gaps = Gaps()
    with Pool(_views, helpers_for(None)) as pool:
        for (tag, page), views in pool.map(work, _INLINE_PAGES, lambda job: job[0].size):
            if isinstance(views, Exception):
                log.warning("%s has no %s: %s.", page.url, " or ".join(extras), views)
            elif views is not None:
                gaps.note(page)
            yield tag, (*(getattr(page, name) for name in _NAMES), *(views if isinstance(views, list) else blank))
    for line in gaps.cut_warnings():
        log.warning("%s", line)


def _views(job: tuple[Body, Sequence[str], str | None]) -> list[Any]:
    return views_of(job[0].document(), job[1], job[2])
