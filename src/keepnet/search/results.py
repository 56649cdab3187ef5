"""A search, from its query to its rows."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from keepnet.errors import BusyError, UnwritableError
from keepnet.output.producers import Generated
from keepnet.output.rows import Rows
from keepnet.page.content.zones import zones_of
from keepnet.procpool.pool import Pool, helpers_for
from keepnet.search.indexing import Progress, runs_behind, update
from keepnet.search.query import Phrase, read_query
from keepnet.search.ranking import Ranked, rank
from keepnet.search.snippets import snippet_of
from keepnet.store.index.batches import Batch, Index, index_held, index_if_free, temporary_index
from keepnet.store.index.captures import chosen_captures
from keepnet.store.index.postings import State
from keepnet.store.reading.bodies import NoTextError, Source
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
_AT_ONCE, _INLINE_PAGES, _FEW_PAGES = 500, 50, 100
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


class Found(NamedTuple):
    hits: list[Hit]
    has_more: bool
    behind: list[str]  # the crawls with pages that are not indexed yet
    will_catch_up: bool  # some of those are of runs that have ended


class Search:
    def __init__(
        self, storage: Storage, text: str, pattern: str | None, selection: Selection, processes: int | None
    ) -> None:
        self._storage, self._selection, self._processes = storage, selection, processes
        self._query = read_query(text)
        select_pages(storage, pattern, selection)  # says so if there is no such crawl or run
        self._crawls = crawls_matching(storage.db, pattern)

    def rows(self, limit: int, progress: Progress) -> Rows:
        """Indexes what is new, and gives the best pages. A limit of 0 is none."""
        if not self._query.wanted:
            log.warning("The search has no word to look for. Give at least one without a - before it.")
        ranked = self._ranked(progress) if self._query.wanted else None

        def tuples() -> Iterator[tuple[Any, ...]]:
            for page, title, snippet, score in self._hits(ranked, 0, limit or None):
                yield page.url, title, snippet, score, page.crawl, page.fetched_at

        return Rows(Generated(lambda: _COLUMNS, tuples))

    def without_waiting(self, start: int, limit: int) -> Found:
        """Searches what is indexed, and waits for nothing. Only a few new pages are indexed first."""
        db, index = self._storage.db, Index(self._storage.db)
        behind = [(crawl, run) for crawl in self._crawls for run in runs_behind(db, crawl)]
        if 0 < sum(tally_of(db, run.id).progress.done or 1 for _, run in behind) <= _FEW_PAGES:
            with suppress(UnwritableError), index_if_free(self._storage) as is_held:
                for crawl in self._crawls if is_held else ():
                    update(self._storage, index, crawl, Progress(), self._processes)
                behind = [] if is_held else behind
        try:
            ranked = self._ranked_as_it_is(index) if self._query.wanted else None
        except BusyError:  # its batches were merged meanwhile, which is seldom
            ranked = self._ranked_as_it_is(index)
        hits = list(self._hits(ranked, start, start + limit + 1))
        names = [*dict.fromkeys(crawl.name for crawl, _ in behind)]
        return Found(hits[:limit], len(hits) > limit, names, any(run.finished_at for _, run in behind))

    def _hits(self, ranked: Ranked | None, start: int, stop: int | None) -> Iterator[Hit]:
        hits = islice(self._chosen(ranked), start, stop) if ranked else ()
        work = ((hit, None if stored(hit[0]).is_lost else (source_of(hit[0]), self._query.phrases)) for hit in hits)
        with Pool(_described, helpers_for(self._processes)) as pool:
            for (page, score), answer in pool.map(work, _INLINE_PAGES):
                title, snippet = answer if isinstance(answer, tuple) else (None, None)
                yield Hit(page, page.title or title, snippet, float(f"{score:.5g}"))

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

    def _chosen(self, ranked: Ranked) -> Iterator[tuple[Page, float]]:
        """Yields the pages that the selection has, of those that were ever indexed."""
        for capture_ids, scores in self._captures(ranked):
            pages = {stored(page).capture_id: page for page in pages_with_ids(self._storage, capture_ids)}
            yield from ((pages[one], score) for one, score in zip(capture_ids, scores, strict=True) if one in pages)

    def _captures(self, ranked: Ranked) -> Iterator[tuple[list[int], list[float]]]:
        for start in range(0, len(ranked.scores), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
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


def _described(job: tuple[Source, Sequence[Phrase]]) -> tuple[str | None, str] | None:
    """Gives a page's title, which only its body has if it is a PDF, and its snippet."""
    source, phrases = job
    try:
        zones = zones_of(source.body.readable(), source.part)
    except NoTextError:
        return None
    return zones.title or None, snippet_of([zones.main, zones.rest], phrases)
