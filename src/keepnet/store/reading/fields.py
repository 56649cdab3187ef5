"""Makes the fields of `--with` from the archive, on all cores."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from keepnet.page.document import WHOLE, Part
from keepnet.page.views import MAIN_VIEWS
from keepnet.procpool.pool import Pool, helpers_for
from keepnet.store.reading.bodies import Source
from keepnet.store.reading.pages import Page, source_of

log = logging.getLogger("keepnet")

Tag = TypeVar("Tag")
_INLINE_PAGES = 30


class FieldMaker:
    """Close it, to end its helpers."""

    def __init__(self, names: Sequence[str], part: Part = WHOLE) -> None:
        self.names, self._part = names, part
        self._pool = Pool(_views, helpers_for(None))

    @property
    def blank(self) -> list[Any]:
        return [[] if name in ("links", "data") else None for name in self.names]

    def fields(self, pages: Iterable[tuple[Tag, Page | None]]) -> Iterator[tuple[Tag, list[Any] | None]]:
        """Yields each tag with its page's fields. They are None for no page, and with a warning for one that fails."""
        wants_main = bool(MAIN_VIEWS & {*self.names})
        work = (
            (
                (tag, page),
                (source_of(page, self._part, with_template=wants_main), self.names) if page and self.names else None,
            )
            for tag, page in pages
        )
        for (tag, page), answer in self._pool.map(work, _INLINE_PAGES, lambda job: job[0].body.size):
            if page and isinstance(answer, Exception):
                log.warning("%s has no %s: %s.", page.url, " or ".join(self.names), answer)
            elif page and isinstance(answer, tuple) and answer[1]:
                log.warning("%s has no text: %s.", page.url, answer[1])
            yield tag, answer[0] if isinstance(answer, tuple) else None

    def close(self) -> None:
        self._pool.close()


def _views(job: tuple[Source, Sequence[str]]) -> tuple[list[Any], str | None]:
    return job[0].views(job[1])
