"""Pages as rows. Text and Markdown are made on demand, on all cores."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from keepnet.page.document import WHOLE, Part
from keepnet.store.reading.fields import FieldMaker
from keepnet.store.reading.gaps import Gaps
from keepnet.store.reading.pages import FIELDS, REQUEST_FIELDS, Page

log = logging.getLogger("keepnet")

_TYPES = {"fetched_at": "time", "truncated": "boolean", "links": "text[]", "published": "date"}
_TYPES |= dict.fromkeys(("meta", "headers", "data"), "json")
_TYPES |= dict.fromkeys(("status", "text_len", "elapsed_ms", "depth", "size", "run"), "integer")
_NAMES = (*FIELDS, "crawl", "run", *REQUEST_FIELDS)


def page_columns(extras: Sequence[str]) -> list[tuple[str, str]]:
    return [(name, _TYPES.get(name, "text")) for name in (*_NAMES, *extras)]


def page_tuples(pages: Iterable[Page], extras: Sequence[str], part: Part = WHOLE) -> Iterator[tuple[Any, ...]]:
    return (row for _, row in tagged_tuples(((None, page) for page in pages), extras, part))


def tagged_tuples(
    pages: Iterable[tuple[str | None, Page]], extras: Sequence[str], part: Part
) -> Iterator[tuple[str | None, tuple[Any, ...]]]:
    """Yields each page's row with its tag. A page tagged `removed` has no views."""
    gaps = Gaps()
    with closing(FieldMaker(extras, part)) as maker:
        for (tag, page), views in maker.fields(
            ((tag, page), None if tag == "removed" else page) for tag, page in pages
        ):
            if views is not None:
                gaps.note(page)
            yield tag, (*(getattr(page, name) for name in _NAMES), *(views or maker.blank))
    for line in gaps.cut_warnings():
        log.warning("%s", line)
