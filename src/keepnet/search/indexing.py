"""Brings the index up to date with a crawl, on all cores."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keepnet.page.content.zones import zones_of
from keepnet.page.document import Part
from keepnet.procpool.pool import Pool, helpers_for
from keepnet.search.words import hash_of, words_in
from keepnet.store import Database
from keepnet.store.index.batches import Index
from keepnet.store.index.captures import captures_with_text
from keepnet.store.index.postings import GAP, ZONES, Bodies, Entry, Hashes, State, pack_text
from keepnet.store.reading.bodies import NoTextError, Source
from keepnet.store.reading.pages import Page, pages_with_ids, source_of, stored
from keepnet.store.rows.captures import newest_capture_id, newest_capture_ids
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun, runs_with_captures
from keepnet.store.storage import Storage

VERSION = 1  # of how bodies become words. An index of another version is built again
_INLINE_PAGES = 30


@dataclass
class Progress:
    done: int = 0
    total: int = 0


def update(storage: Storage, index: Index, crawl: SavedCrawl, progress: Progress, processes: int | None) -> None:
    """Reads the bodies that are new at their URLs, in every run of a crawl."""
    done = index.runs_done(crawl.id, signature := _signature_of(crawl))
    runs = runs_with_captures(storage.db, crawl.id)
    newest = {str(run.id): newest_capture_id(storage.db, run.id) for run in runs}
    if not (open_runs := [run.id for run in runs if done.get(str(run.id)) != newest[str(run.id)]]):
        return
    capture_ids = _new_captures(storage, [batch.bodies for batch in index.batches(crawl.id)], open_runs)
    progress.total += sum(map(len, capture_ids))
    pages = (page for ids in capture_ids for page in pages_with_ids(storage, ids))
    index.add(crawl.id, _entries(pages, progress, processes))
    # A run that is under way may still change its rows.
    index.set_runs_done(crawl.id, signature, {str(run.id): newest[str(run.id)] for run in runs if run.finished_at})


def runs_behind(db: Database, crawl: SavedCrawl) -> list[SavedRun]:
    """Gives the runs that may have pages which the index lacks."""
    done = Index(db).runs_noted(crawl.id, _signature_of(crawl)) or {}
    behind = {run_id for run_id, newest in newest_capture_ids(db, crawl.id).items() if done.get(str(run_id)) != newest}
    return [run for run in runs_with_captures(db, crawl.id) if run.id in behind] if behind else []


def _signature_of(crawl: SavedCrawl) -> str:
    return repr((VERSION, *Part(crawl.settings.get("content_selector"), tuple(crawl.settings.get("drop", ())))))


def _new_captures(storage: Storage, indexed: list[Bodies], run_ids: list[int]) -> list[Hashes]:
    """Gives the IDs of the captures to index, in batches."""
    read = [bodies[bodies["state"] != State.LOST] for bodies in indexed]
    known = [np.zeros(1, np.uint64), *(_keys(bodies["url_id"], bodies["content_id"]) for bodies in read)]
    found = []
    for run_id in run_ids:
        known = [ordered := np.sort(np.concatenate(known))]
        for rows in captures_with_text(storage.db, run_id):
            capture_ids, url_ids, content_ids = np.array(rows, np.uint64).T
            keys, firsts = np.unique(_keys(url_ids, content_ids), return_index=True)
            is_new = ordered[np.searchsorted(ordered, keys, "right") - 1] != keys
            known.append(keys[is_new])
            found += [capture_ids[firsts[is_new]]] * bool(is_new.any())
    return found


def _keys(url_ids: Hashes, content_ids: Hashes) -> Hashes:
    return np.asarray((content_ids.astype(np.uint64) << np.uint64(32)) ^ url_ids.astype(np.uint64))


def _entries(pages: Iterator[Page], progress: Progress, processes: int | None) -> Iterator[Entry]:
    work = ((page, None if stored(page).is_lost else source_of(page)) for page in pages)
    with Pool(_words_of, helpers_for(processes)) as pool:
        for page, answer in pool.map(work, _INLINE_PAGES, lambda source: source.body.size):
            where = stored(page)
            if isinstance(answer, tuple):
                state = State.CUT if page.truncated and sum(answer[0]) > ZONES else State.WHOLE
            else:
                state, answer = (
                    State.LOST if where.is_lost else State.UNREADABLE,
                    ([1] * ZONES, np.zeros(ZONES, np.uint64), b""),
                )
            progress.done += 1
            yield Entry(where.url_id, where.content_id or 0, zlib.crc32(where.key.encode()), state, *answer)


def _words_of(source: Source) -> tuple[list[int], Hashes, bytes] | None:
    try:
        texts = zones_of(source.body.readable(), source.part)
    except NoTextError:
        return None
    zones = [[*map(hash_of, words_in(text)), GAP] for text in texts]
    return [*map(len, zones)], np.concatenate([np.array(zone, np.uint64) for zone in zones]), pack_text(texts)
