"""One item through a crawl's runs, even where it has moved from page to page."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from keepnet import clock
from keepnet.history.item_changes import key_names_of
from keepnet.output.writers import cell_of
from keepnet.page.learning.rules import key_among
from keepnet.scraping.health import Health
from keepnet.scraping.samples import Item, Sample, items_on
from keepnet.settings.rules.definition import Field, Rule
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl, pages_of_run
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.rules import SavedRule
from keepnet.store.rows.runs import SavedRun, runs_with_captures
from keepnet.store.storage import Storage

Key = Mapping[str, str]  # an item's values as text, by name
NOT_SOUGHT = "not on its usual page"
LONGEST_PART = 300  # of a key, which travels in a URL


class Observation(NamedTuple):
    run: int
    at: datetime
    item: Item | None
    note: str | None = None  # why there is none, or why it is in doubt


def identifying_fields(rule: Rule, sample: Sample) -> Sequence[str]:
    """Gives the names that tell a rule's items apart: its key; or else a field that does so here; or else all."""
    if rule.key or rule.has_one_item_a_page or rule.auto == "product":
        return key_names_of(rule, [*sample.names, *rule.key])
    own = {field.name: field for field in rule.fields}
    fields = [own.get(name, Field(name)) for name in sample.names]
    columns = {name: [(one["_url"], cell_of(one.get(name))) for one in sample.items] for name in sample.names}
    return key_among(fields, columns) or sample.names


def keys_among(items: Iterable[Item], sample: Sample, rule: Rule) -> Iterator[Key]:
    """Yields each item's key, with its page's URL where an item on another page has the same one."""
    names, pages = identifying_fields(rule, sample), defaultdict(set)
    for item in sample.items:
        pages[item["_crawl"], *key_of(item, names).values()].add(item["_url"])
    for item in items:
        is_shared = len(pages[item["_crawl"], *key_of(item, names).values()]) > 1
        yield key_of(item, [*names, *["_url"] * is_shared])


def key_of(item: Item, names: Iterable[str]) -> dict[str, str]:
    return {name: cell_of(item.get(name))[:LONGEST_PART] for name in names}


class ItemHistory:
    def __init__(self, storage: Storage, saved: SavedRule, crawl: SavedCrawl, key: Key) -> None:
        self._storage, self._saved, self._crawl, self._key = storage, saved, crawl, key
        self._pages: dict[str, dict[int, list[Page]]] = {}  # on which it was seen, by URL and run
        self.has_duplicates = False  # on one page

    def observations(self, url: str, seconds: float) -> list[Observation]:
        """Gives one for each run since it was first seen. Other pages are searched only until the time is up."""
        deadline, found = time.monotonic() + seconds, []
        self._add_url(url)
        for run in reversed(runs_with_captures(self._storage.db, self._crawl.id)):
            usual = [page for by_run in self._pages.values() for page in by_run[run.number]]
            health = Health(self._saved.rule)
            item, is_searched = self._find(usual, health), "_url" in self._key
            if item is None and not is_searched:
                rest = takewhile(lambda _: time.monotonic() < deadline, pages_of_run(self._storage, run.id))
                item = self._find(rest, health, stops=True)
                is_searched = time.monotonic() < deadline
            if item is not None:
                self._add_url(item["_url"])
                found.append(
                    Observation(run.number, item["_fetched_at"], item, "quarantined" if run.is_withheld else None)
                )
            elif run.finished_at and not run.is_pruned:
                note = _why_not(run, usual, health) if is_searched else NOT_SOUGHT
                found.append(Observation(run.number, clock.to_datetime(run.started_at), None, note))
        while found and found[-1].item is None and found[-1].note != NOT_SOUGHT:
            found.pop()
        return found[::-1]

    def _add_url(self, url: str) -> None:
        if url not in self._pages:
            self._pages[url] = defaultdict(list)
            for page in pages_of_crawl(self._storage, self._crawl, Selection(history=True, url=url)):
                self._pages[url][page.run].append(page)

    def _find(self, pages: Iterable[Page], health: Health, *, stops: bool = False) -> Item | None:
        matches = self._matches(pages, health)
        first = next(matches, None)
        if first and not stops:
            self.has_duplicates |= any(one["_url"] == first["_url"] for one in matches)
        return first

    def _matches(self, pages: Iterable[Page], health: Health) -> Iterator[Item]:
        items = items_on(self._storage, self._saved.rule, self._saved.id, pages, health)
        return (item for item in items if key_of(item, self._key) == self._key)


def _why_not(run: SavedRun, usual: list[Page], health: Health) -> str:
    if run.is_withheld:
        return "quarantined"
    if any(not stored(page).is_believed or health.has_failed_on(page.url) for page in usual):
        return "its page failed"
    return "not found" if usual or run.is_complete else "its page was not reached"
