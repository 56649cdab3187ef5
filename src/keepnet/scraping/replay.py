"""Runs a saved rule over every run, so that its items, failures and fill rates are there for all of history."""

from collections.abc import Iterable
from contextlib import closing
from itertools import count, islice

from keepnet.procpool.pool import Pool, helpers_for
from keepnet.scraping.extraction import Extractor, extract
from keepnet.scraping.health import Health
from keepnet.store.cluster.backlog import add_to_backlog
from keepnet.store.reading.pages import Page
from keepnet.store.reading.selection import capture_ids_of_run, pages_of_run
from keepnet.store.rows.captures import newest_capture_id
from keepnet.store.rows.crawls import crawl_with_id, crawls_matching
from keepnet.store.rows.rule_progress import add_progress, forget_progress, runs_missed
from keepnet.store.rows.rules import SavedRule, rules_for_crawl
from keepnet.store.rows.runs import SavedRun, runs_of
from keepnet.store.storage import Storage

RECENT_RUNS = 8


def catch_up(
    storage: Storage,
    saved: SavedRule,
    run_id: int,
    extractor: Extractor,
    health: Health,
    after: int,
    *,
    retry_failed: bool = False,
) -> int:
    """Takes the rule through a run's pages past `after`, and gives the ID that it came to."""
    newest = newest_capture_id(storage.db, run_id)
    pages = pages_of_run(storage, run_id, after, newest)
    add_progress(storage.db, saved.id, run_id, *go_through(pages, extractor, health, retry_failed=retry_failed))
    return newest


def go_through(
    pages: Iterable[Page], extractor: Extractor, health: Health, *, retry_failed: bool
) -> tuple[int, int, dict[str, int]]:
    """Gives what it added to the counts of pages, matches and filled fields."""
    matches, filled, numbers = health.items + health.dropped, health.fill_counts, count()
    for _ in extractor.rows((page for page, _ in zip(pages, numbers, strict=False)), health, retry_failed=retry_failed):
        pass
    added = {name: now - filled[name] for name, now in health.fill_counts.items()}
    return next(numbers), health.items + health.dropped - matches, added


def replay(storage: Storage, saved: SavedRule, *, retry_failed: bool, only_missed: bool = False) -> None:
    """Runs a rule over every run, or the recent ones that it has missed. A store that has workers leaves it to them."""
    db = storage.db
    every_run = (run.id for crawl in crawls_matching(db, saved.rule.crawl) for run in runs_of(db, crawl.id))
    with Pool(extract, 1 if only_missed else helpers_for(None)) as pool:
        for run_id in runs_missed(db, saved, RECENT_RUNS) if only_missed else every_run:
            forget_progress(db, saved.id, run_id)
            if storage.broker:
                for capture_ids in capture_ids_of_run(db, run_id):
                    add_to_backlog(db, [saved.id], run_id, capture_ids, retry_failed=retry_failed)
                continue
            extractor = Extractor(db, saved.rule, saved.id, pool)
            catch_up(storage, saved, run_id, extractor, Health(saved.rule), 0, retry_failed=retry_failed)


def count_items(storage: Storage, run: SavedRun, most: int) -> int:
    """Counts the items that a crawl's saved rules find in one of its runs, and stops at `most`."""
    with Pool(extract, 1) as pool:
        rows = (
            row
            for saved in rules_for_crawl(storage.db, crawl_with_id(storage.db, run.crawl_id).name)
            for row in Extractor(storage.db, saved.rule, saved.id, pool, inline=0).rows(
                pages_of_run(storage, run.id), Health(saved.rule)
            )
        )
        with closing(rows):
            return sum(1 for _ in islice(rows, most))
