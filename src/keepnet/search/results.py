"""A search, from its query to its rows."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from keepnet.errors import BusyError, UnwritableError
from keepnet.output.producers import Generated
from keepnet.output.rows import Rows
from keepnet.page.content.zones import zones_of
from keepnet.search.indexing import Progress, runs_behind, update
from keepnet.search.query import read_query
from keepnet.search.ranking import Ranked, rank
from keepnet.search.snippets import snippet_of
from keepnet.store import in_batches
from keepnet.store.index.batches import Batch, Index, index_held, index_if_free, temporary_index
from keepnet.store.index.captures import chosen_captures
from keepnet.store.index.postings import State, unpack_text
from keepnet.store.reading.bodies import NoTextError
from keepnet.store.reading.pages import Page, pages_with_ids, source_of, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.rows.tallies import tally_of
from keepnet.store.storage import Storage
from keepnet.wording import plural

log = logging.getLogger("keepnet")

_COLUMNS = [
    ("url", "text"),
    ("title", "text"),
    ("snippet", "text"),
    ("score", "number"),
    ("crawl", "text"),
    ("fetched_at", "time"),
]
_AT_ONCE, _FEW_PAGES = 500, 100
_GAPS = {
    State.CUT: "The store has only part of {}, such as {}. "
    "Unless the server broke off, crawl with a larger --max-size.",
    State.UNREADABLE: "Did not search {} whose text can't be read, such as {}. `keepnet show URL --as text` says why.",
    State.LOST: "Did not search {} that the archive has lost, such as {}. Run `keepnet repair`.",
}


class Hit(NamedTuple):
    page: Page
    title: str | None
    snippet: str | None
    score: float


class Backlog(NamedTuple):
    """The pages that are not indexed yet."""

    crawls: list[str]
    has_ended_runs: bool


class Found(NamedTuple):
    hits: list[Hit]
    has_more: bool


class Search:
    def __init__(
        self, storage: Storage, text: str, pattern: str | None, selection: Selection, processes: int | None
    ) -> None:
        self._storage, self._selection, self._processes = storage, selection, processes
        self._query = read_query(text)
        select_pages(storage, pattern, selection)  # says so if there is no such crawl or run
        self._crawls = crawls_matching(storage.db, pattern)
        if not self._query.wanted:
            log.warning("The search has no word to look for. Give at least one without a - before it.")

    def rows(self, limit: int, progress: Progress) -> Rows:
        """Indexes what is new, and gives the best pages. A limit of 0 is none."""
        ranked = self._ranked(progress) if self._query.wanted else None

        def tuples() -> Iterator[tuple[Any, ...]]:
            for page, title, snippet, score in self._hits(
                islice(self._chosen(ranked), limit or None) if ranked else ()
            ):
                yield page.url, title, snippet, score, page.crawl, page.fetched_at

        return Rows(Generated(lambda: _COLUMNS, tuples))

    def index_if_few(self) -> Backlog:
        """Indexes the new pages if they are few, and waits for nothing."""
        db, index = self._storage.db, Index(self._storage.db)
        if not self._storage.is_writable:  # `indexed` then makes an index of its own
            return Backlog([], False)
        behind = [(crawl, run) for crawl in self._crawls for run in runs_behind(db, crawl)]
        if 0 < sum(tally_of(db, run.id).progress.done or 1 for _, run in behind) <= _FEW_PAGES:
            with suppress(UnwritableError), index_if_free(self._storage) as is_held:
                for crawl in self._crawls if is_held else ():
                    update(self._storage, index, crawl, Progress(), self._processes)
                behind = [] if is_held else behind
        return Backlog([*dict.fromkeys(crawl.name for crawl, _ in behind)], any(run.finished_at for _, run in behind))

    def indexed(self, start: int, limit: int) -> Found:
        """Searches only what is indexed, unless the store is read-only and so never will be."""
        index = Index(self._storage.db)
        find = partial(self._ranked_as_it_is, index) if self._storage.is_writable else partial(self._ranked, Progress())
        try:
            ranked = find() if self._query.wanted else None
        except BusyError:  # its batches were merged meanwhile, which is seldom
            ranked = find()
        chosen = (
            list(islice(self._chosen(ranked, min(_AT_ONCE, start + 2 * limit)), start, start + limit + 1))
            if ranked
            else []
        )
        return Found(list(self._hits(chosen[:limit])), len(chosen) > limit)

    def _hits(self, hits: Iterable[tuple[Page, float]]) -> Iterator[Hit]:
        index, ids = Index(self._storage.db), {crawl.name: crawl.id for crawl in self._crawls}
        for batch in in_batches(hits):
            keys = [(ids[page.crawl], stored(page).content_id or 0) for page, _ in batch]
            texts = index.texts(keys)
            for (page, score), key in zip(batch, keys, strict=True):
                title, *zones = unpack_text(texts[key]) if key in texts else _zones_in(page)
                snippet = snippet_of(zones, self._query.phrases) if zones else None
                yield Hit(page, page.title or title or None, snippet, float(f"{score:.5g}"))

    def _ranked(self, progress: Progress) -> Ranked | None:
        try:
            with index_held(self._storage) if self._storage.is_writable else nullcontext():
                return self._ranked_in(Index(self._storage.db), progress)
        except UnwritableError:
            log.warning("The store is full or read-only, so its pages are indexed anew for each search.")
            with temporary_index() as index:
                return self._ranked_in(index, progress)

    def _ranked_in(self, index: Index, progress: Progress) -> Ranked | None:
        for crawl in self._crawls:
            update(self._storage, index, crawl, progress, self._processes)
        return self._ranked_as_it_is(index)

    def _ranked_as_it_is(self, index: Index) -> Ranked | None:
        if not (batches := [batch for crawl in self._crawls for batch in index.batches(crawl.id)]):
            return None
        self._warn_of_gaps(batches)
        return rank(index, batches, self._query)

    def _chosen(self, ranked: Ranked, first: int = _AT_ONCE) -> Iterator[tuple[Page, float]]:
        """Yields the pages that the selection has, of those that were ever indexed."""
        for capture_ids, scores in self._captures(ranked, first):
            pages = {stored(page).capture_id: page for page in pages_with_ids(self._storage, capture_ids)}
            yield from ((pages[one], score) for one, score in zip(capture_ids, scores, strict=True) if one in pages)

    def _captures(self, ranked: Ranked, first: int) -> Iterator[tuple[list[int], list[float]]]:
        """`first` is the size of the first batch, which is mostly the only one that is read."""
        for start, stop in pairwise([0, *range(first, len(ranked.scores), _AT_ONCE), len(ranked.scores)]):
            some = slice(start, stop)
            crawl_ids, bodies, scores = ranked.crawl_ids[some], ranked.bodies[some], ranked.scores[some]
            chosen = {
                crawl_id: chosen_captures(
                    self._storage.db, crawl_id, self._selection, {*bodies["url_id"][crawl_ids == crawl_id].tolist()}
                )
                for crawl_id in {*crawl_ids.tolist()}
            }
            pairs = bodies[["url_id", "content_id"]].tolist()
            found = [chosen[crawl_id].pop(pair, 0) for crawl_id, pair in zip(crawl_ids.tolist(), pairs, strict=True)]
            yield [*filter(None, found)], scores[np.flatnonzero(found)].tolist()

    def _warn_of_gaps(self, batches: list[Batch]) -> None:
        bodies = np.concatenate([batch.bodies for batch in batches])
        crawl_ids = np.repeat([batch.crawl_id for batch in batches], [len(batch.bodies) for batch in batches])
        for state, message in _GAPS.items():
            has_state = bodies["state"] == state
            flagged = Ranked(crawl_ids[has_state], bodies[has_state], np.zeros(has_state.sum()))
            urls = [page.url for page, _ in self._chosen(flagged) if state is not State.LOST or stored(page).is_lost]
            if urls:
                log.warning("%s", message.format(plural(len({*urls}), "page"), urls[0]))


def _zones_in(page: Page) -> Sequence[str]:
    """Reads a page whose text the store's index lacks, as on a read-only disk."""
    source = source_of(page)
    with suppress(NoTextError):
        return (
            [""]
            if stored(page).is_lost
            else [" ".join(zone.split()) for zone in zones_of(source.body.readable(), source.part)]
        )
    return [""]
