"""Notices a rule, or a field of it, that gave values and no longer does."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from keepnet.procpool.pool import Pool
from keepnet.scraping.extraction import Extractor, extract
from keepnet.scraping.health import Health
from keepnet.scraping.saving import coverage
from keepnet.store import Database
from keepnet.store.reading.pages import Page, is_readable
from keepnet.store.reading.selection import Selection, pages_of_crawl, pages_of_run
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.rule_progress import fills_of
from keepnet.store.rows.rules import SavedRule
from keepnet.store.rows.runs import SavedRun, runs_of
from keepnet.store.storage import Storage

WHOLE_RULE = ""  # among the names of fields
_FEWEST = 5  # values whose loss is more than chance, unless half of the items had one
_PAGES, _RUNS = 300, 8  # that a crawl's summary goes by


class Break(NamedTuple):
    crawl: str
    run: int  # the first in which it was so
    fields: list[str]  # or WHOLE_RULE alone


class Counts(NamedTuple):
    """What a rule made of some pages."""

    matches: int
    filled: Mapping[str, int]  # in how many of them, for each field
    has_items: bool  # which are the matches that have each required field


def emptied(before: Health, after: Health) -> list[str]:
    """Names the fields that lost nine tenths of their values, or gives WHOLE_RULE."""
    return emptied_by(*(Counts(one.items + one.dropped, one.fill_counts, one.items > 0) for one in (before, after)))


def emptied_by(before: Counts, after: Counts) -> list[str]:
    had, has = before.filled, after.filled
    if before.has_items and any(had.values()) and not (after.has_items and any(has.values())):
        return [WHOLE_RULE]
    matches = before.matches, after.matches
    return [
        name
        for name, count in had.items()
        if count >= max(1, min(_FEWEST, matches[0] / 2))
        and count * matches[1] / matches[0] >= min(count, _FEWEST) / 2  # and not with the items that had it
        and 10 * has[name] * matches[0] <= count * matches[1]
    ]


def breaks_of(db: Database, saved: SavedRule) -> Iterator[Break]:
    """Yields the crawls in whose newest run a rule lacks what it had in an earlier one, however long ago."""
    required = [field.name for field in saved.rule.fields if field.required]
    for crawl, own in groupby(sorted(fills_of(db, saved.id), key=attrgetter("crawl", "run")), attrgetter("crawl")):
        fills = [one for one in own if one.is_settled]
        # A run that was cut short may not have come to the rule's pages.
        fills = [one for at, one in enumerate(fills) if one.is_complete or 2 * one.pages >= fills[max(0, at - 1)].pages]
        counts = [Counts(one.matches, one.filled, all(one.filled[name] for name in required)) for one in fills]
        for at in reversed(range(len(fills) - 1)):
            before, is_recent = counts[at], at >= len(fills) - _RUNS
            names = emptied_by(before, counts[-1])
            # A field that few items had, such as a discount, may be gone for good.
            if names := [one for one in names if is_recent or not one or 2 * before.filled[one] >= before.matches]:
                yield Break(crawl, fills[at + 1].run, names)
                break


def emptiness_notice(rule: str, names: list[str]) -> str:
    if names == [WHOLE_RULE]:
        loss = f"{rule} went empty: it finds no items where it did before."
    else:
        loss = f"{', '.join(names)} went empty in {rule}."
    return f"{loss} If the site was redesigned, run: keepnet mend {rule}"


def emptied_in_run(storage: Storage, crawl: SavedCrawl, run: SavedRun, rules: Iterable[SavedRule]) -> Iterator[str]:
    """Compares the first of a run's pages with the same pages before it."""
    for saved in rules:
        covers = coverage(saved.rule)
        pages = list(islice(filter(covers, pages_of_run(storage, run.id)), _PAGES))
        if not pages and not any(map(is_readable, pages_of_run(storage, run.id))):
            continue
        after = _health(storage, saved, pages)
        if after.items and min(after.filled.values()) > 0.1:
            continue
        urls, before = {page.url for page in pages}, Health(saved.rule)
        # A maintenance page may have come before the redesign.
        for earlier in [one for one in runs_of(storage.db, crawl.id, _RUNS) if one.id < run.id]:
            view = pages_of_crawl(storage, crawl, Selection(through_run_id=earlier.id))
            compared = (page for page in view if (page.url in urls if urls else run.is_complete and covers(page)))
            if any((before := _health(storage, saved, islice(compared, _PAGES))).fill_counts.values()):
                break
        if names := emptied(before, after):
            yield emptiness_notice(saved.rule.name, names)


def _health(storage: Storage, saved: SavedRule, pages: Iterable[Page]) -> Health:
    health = Health(saved.rule)
    with Pool(extract, 1) as pool:
        for _ in Extractor(storage.db, saved.rule, saved.id, pool, inline=0).rows(pages, health):
            pass
    return health
