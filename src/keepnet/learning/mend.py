"""`mend`: goes through a crawl's runs, finds where a rule broke, and mends it from the last run in which it worked."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from keepnet.errors import StoreError
from keepnet.learning.learn import Proposed
from keepnet.page.extract.items import compiled
from keepnet.page.extract.matches import WholePage
from keepnet.page.mending.rules import EACH, Evidence, Redesign
from keepnet.sampling import spread
from keepnet.scraping.saving import coverage
from keepnet.settings.rules.definition import Rule
from keepnet.store.reading.pages import Page, is_readable, stored
from keepnet.store.reading.selection import pages_of_run
from keepnet.store.rows.crawls import SavedCrawl, crawls_matching
from keepnet.store.rows.runs import SavedRun, runs_of
from keepnet.store.storage import Storage

_PAGES, _MOST_BYTES = 120, 24 * 1024**2  # of each run
_EARLIER = 4, 5  # runs, and pages of each, on which a mended rule must give what it gave
_MOST_ATTEMPTS = 6  # at one break. A maintenance page may come before the redesign
_NOT_TRIED = "It was empty in this run too."
_Values = dict[str, list[object]]  # of each field on a page; and under `each`, one for every match


class Repair(Struct, frozen=True):
    """A field that broke, or `each`. With a `doubt`, it was not mended."""

    field: str
    crawl: str
    good_run: int
    broken_run: int
    evidence: Evidence


@dataclass(frozen=True)
class Mended(Proposed):
    repairs: list[Repair]

    @property
    def is_sure(self) -> bool:
        return not any(one.evidence.doubt for one in self.repairs)


def mend(storage: Storage, rule: Rule) -> tuple[Rule, list[Repair]]:
    repairs: list[Repair] = []
    for crawl in crawls_matching(storage.db, rule.crawl):
        history = _History(storage, crawl, rule)
        repairs += history.go_through()
        rule = history.rule
    return rule, repairs


class _Sample:
    """Some pages of a run. They are chosen by a digest of the URL, so that runs have the same ones."""

    def __init__(self, storage: Storage, run: SavedRun, rule: Rule) -> None:
        self.number, self.has_pages, covers = run.number, False, coverage(rule)

        def covered() -> Iterator[Page]:
            for page in filter(is_readable, pages_of_run(storage, run.id)):
                self.has_pages = True
                if covers(page):
                    yield page

        self.pages: dict[str, Page] = {}
        budget = _MOST_BYTES
        for page in heapq.nsmallest(_PAGES, covered(), key=lambda page: crc32(stored(page).key.encode())):
            if budget > 0:
                self.pages[stored(page).key] = page
            budget -= stored(page).body.size


class _History:
    def __init__(self, storage: Storage, crawl: SavedCrawl, rule: Rule) -> None:
        self._storage, self._crawl, self.rule = storage, crawl, rule
        self._good: dict[str, _Sample] = {}  # for each field, the last run in which it worked
        self._sound: list[list[Page]] = []  # a few pages of each run in which all did
        self._open: dict[str, Repair] = {}  # breaks that no later run has ended
        self._attempts = defaultdict[int, int](int)
        self._values: dict[tuple[int | None, int], _Values] = {}

    @cached_property
    def _names(self) -> list[str]:
        return [EACH] * bool(self.rule.each) + [field.name for field in self.rule.fields]

    def go_through(self) -> list[Repair]:
        repairs = []
        for run in reversed(runs_of(self._storage.db, self._crawl.id)):
            if (sample := _Sample(self._storage, run, self.rule)).has_pages:
                repairs += self._compare(sample)
        return repairs + list(self._open.values())

    def _compare(self, sample: _Sample) -> list[Repair]:
        repairs, broken = [], set[str]()
        for good in dict.fromkeys(self._good.values()):
            names = [name for name in self._names if self._good.get(name) is good]
            for name, evidence in self._breaks(good, sample, names).items():
                repair = Repair(name, self._crawl.name, good.number, sample.number, evidence)
                if evidence.doubt:
                    broken |= {*self._names} if name == EACH else {name}
                    if evidence.doubt != _NOT_TRIED or name not in self._open:
                        first = self._open.get(name, repair)
                        self._open[name] = replace(repair, broken_run=first.broken_run)
                else:
                    repairs.append(repair)
        for name in (one for one in self._names if one not in broken):
            if any(self._values_on(page)[name] for page in sample.pages.values()):
                self._good[name] = sample
                self._open.pop(name, None)
        if not broken:
            self._sound.append(spread(list(sample.pages.values()), _EARLIER[1]))
        return repairs

    def _breaks(self, good: _Sample, sample: _Sample, names: list[str]) -> dict[str, Evidence]:
        pairs = [(page, sample.pages[key]) for key, page in good.pages.items() if key in sample.pages]
        if not any(self._values_on(old)[name] for old, _ in pairs for name in names):
            if any(self._values_on(page)[name] for page in sample.pages.values() for name in names):
                return {}
            doubt = f"The pages of run {good.number} are not in run {sample.number}. Did their URLs change?"
            return dict.fromkeys(names[:1] if EACH in names else names, Evidence(doubt=doubt))
        shifts = {name: self._shift(pairs, name) for name in names}
        emptied = [name for name in names if shifts[name][0] >= 0.5]
        if not any(lost > 0.1 or differing > 0.5 for lost, differing in shifts.values()):
            return {}
        autos = [field.name for field in self.rule.fields if field.is_auto and field.name in emptied]
        found = dict.fromkeys(autos, Evidence(doubt="`auto` gives it, and no longer finds it. Give it a selector."))
        if self._attempts[good.number] >= _MOST_ATTEMPTS:
            return dict.fromkeys(emptied[:1] if EACH in emptied else emptied, Evidence(doubt=_NOT_TRIED)) | found
        self._attempts[good.number] += 1
        earlier = (page for pages in spread(self._sound, _EARLIER[0]) for page in pages)
        redesign = Redesign(self.rule, [(_whole(old), _whole(new)) for old, new in pairs], [*map(_whole, earlier)])
        found |= redesign.mend([field.name for field in self.rule.fields if field.name in names and not field.is_auto])
        if redesign.rule != self.rule:
            self.rule, self._values = redesign.rule, {}
        # A list that is shorter, or a field that fewer items have, is no break unless the values can be found again.
        return {
            name: evidence
            for name, evidence in found.items()
            if not evidence.doubt
            or name in emptied
            or shifts.get(name, (0, 0))[1] > 0.5
            or EACH in found.keys() - {name}
        }

    def _shift(self, pairs: list[tuple[Page, Page]], name: str) -> tuple[float, float]:
        """Gives the share of a field's values by which there are fewer, and the share that is no longer given."""
        sides = [(self._values_on(old)[name], self._values_on(new)[name]) for old, new in pairs]
        total = max(1, sum(len(olds) for olds, _ in sides))
        lost = sum(max(0, len(olds) - len(news)) for olds, news in sides)
        return lost / total, sum(len({*map(repr, olds)} - {*map(repr, news)}) for olds, news in sides) / total

    def _values_on(self, page: Page) -> _Values:
        if (key := (stored(page).content_id, stored(page).url_id)) not in self._values:
            items: list[list[object]] = []
            with suppress(ValueError, StoreError):  # which a scrape reports
                items = compiled(_unrequired(self.rule)).extract(stored(page).body.document()).items
            self._values[key] = {
                EACH: [EACH] * len(items),
                **{
                    field.name: [item[at] for item in items if item[at] not in (None, [])]
                    for at, field in enumerate(self.rule.fields)
                },
            }
        return self._values[key]


def _unrequired(rule: Rule) -> Rule:
    return replace(rule, fields=tuple(replace(field, required=False) for field in rule.fields))


def _whole(page: Page) -> WholePage:
    return WholePage(stored(page).body.document())
