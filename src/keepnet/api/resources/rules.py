"""Saved rules: their health, their items a part at a time, and trying one on a page."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from keepnet.api import remote
from keepnet.api.stores import Store, storage_of
from keepnet.crawling.run.progress import Control
from keepnet.errors import NotFoundError, UsageError
from keepnet.model import PAGE_KINDS
from keepnet.procpool.pool import Pool
from keepnet.scraping.choosing import rules_in
from keepnet.scraping.extraction import Extractor, extract
from keepnet.scraping.health import Health
from keepnet.scraping.items import Items, shared_with_workers
from keepnet.scraping.saving import losses_of
from keepnet.settings.config import Config
from keepnet.settings.rules.definition import Rule
from keepnet.store import BATCH
from keepnet.store.cluster import backlog as batches
from keepnet.store.cluster.workers import SCRAPE
from keepnet.store.reading import browsing
from keepnet.store.reading.pages import Page, is_readable, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows import rule_progress, rules
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.rows.rules import SavedRule
from keepnet.urls.patterns import Patterns

_FAILURES_SHOWN = 100
_LEAST_PAGES = 50

Cursor = tuple[int, int]  # a crawl's ID, and the ID of the last URL that was read in it


class RuleStatus(NamedTuple):
    trouble: str | None
    fills: list[rule_progress.Fill]
    failures: list[tuple[str, str]]
    versions: list[tuple[int, int, Rule]]


def list_rules(store: Store) -> dict[str, SavedRule]:
    return rules.saved_rules(storage_of(store).db)


def get(store: Store, name: str) -> SavedRule:
    if (saved := list_rules(store).get(name)) is None:
        raise NotFoundError(f"The store has no rule {name}.")
    return saved


def parse(text: str) -> Rule:
    """Reads the one rule in a TOML text."""
    found = rules_in(Config("The rule", text.replace("\r\n", "\n")))
    if len(found) != 1:
        raise UsageError("Write one rule here, starting with a line such as [rule.products]")
    return next(iter(found.values()))


def losses(store: Store, rule: Rule) -> list[str]:
    """Says what saving a rule would take from earlier runs."""
    return losses_of(storage_of(store), rule)


def save(store: Store, rule: Rule) -> SavedRule:
    return rules.save_rule(storage_of(store).db, rule)


def delete(store: Store, name: str) -> None:
    rules.delete_rule(storage_of(store).db, name)


def backlog(store: Store, saved: SavedRule) -> int:
    return rule_progress.backlog_of(storage_of(store).db, saved)


def status(store: Store, saved: SavedRule) -> RuleStatus:
    db = storage_of(store).db
    return RuleStatus(
        rules.rule_trouble(db, saved.id),
        rule_progress.fills_of(db, saved.id),
        rule_progress.failures_of(db, saved.id, _FAILURES_SHOWN),
        rules.versions_of_rule(db, saved.rule.name),
    )


def try_on(store: Store, rule: Rule, pages: list[Page]) -> tuple[list[tuple[Any, ...]], Health]:
    """Runs a rule on some pages, and saves nothing."""
    health = Health(rule)
    with Pool(extract, 0) as pool:
        return list(Extractor(storage_of(store).db, rule, None, pool).rows(pages, health)), health


def items(store: Store, saved: SavedRule, *, history: bool) -> Items:
    return Items(storage_of(store), saved.rule, Selection(history=history))


def some_items(
    store: Store, saved: SavedRule, start: Cursor, wanted: int
) -> tuple[list[tuple[Any, ...]], Cursor | None]:
    """Gives the rows of whole pages until there are enough or time is up, and where to go on."""
    storage, deadline = storage_of(store), time.monotonic() + browsing.TIME_ALLOWED
    rows: list[tuple[Any, ...]] = []
    onward: Cursor | None = None

    def pages() -> Iterator[Page]:
        nonlocal onward
        crawls = sorted(crawls_covered(storage.db, saved.rule.crawl), key=lambda crawl: crawl.id)
        for crawl in (crawl for crawl in crawls if crawl.id >= start[0]):
            selection = Selection(after_url_id=start[1] if crawl.id == start[0] else 0)
            for count, page in enumerate(pages_of_crawl(storage, crawl, selection)):
                if len(rows) >= wanted or (count >= _LEAST_PAGES and time.monotonic() > deadline):
                    onward = (crawl.id, stored(page).url_id - 1)
                    return
                yield page

    with Pool(extract, 0) as pool:
        for row in Extractor(storage.db, saved.rule, saved.id, pool).rows(pages(), Health(saved.rule)):
            rows.append(row)
    return rows, onward


def sample_pages(store: Store, asked: Page | None, rule: Rule | None) -> list[Page]:
    """Gives pages to try a rule on: the one that was asked for, and then recent ones that the rule covers."""
    storage, first = storage_of(store), [asked] if asked else []
    pattern = first[0].crawl if first else (rule and rule.crawl) or "*"
    match = Patterns([rule.match] if rule and rule.match else [])
    crawls = crawls_covered(storage.db, pattern)[-3:]
    recent = [
        one
        for crawl in crawls
        for one in browsing.search(storage, browsing.Filter(crawl_id=crawl.id, status="2xx"), None).pages
    ]
    recent.sort(
        key=lambda one: (
            bool(match) and not match.match(one.url),
            stored(one).body.kind not in PAGE_KINDS,
            one.depth or 0,
        )
    )
    by_url: dict[str, Page] = {}
    for one in filter(is_readable, [*first, *recent]):
        by_url.setdefault(one.url, one)
    return list(by_url.values())


def hand_over(store: Store, items: Items, *, retry_failed: bool) -> int:
    """Gives a scrape to the workers, and gives the rule's ID. Once they are done, reading the items parses nothing."""
    remote.check_broker(storage := storage_of(store))
    rule_id, capture_ids = shared_with_workers(items)
    while batch := list(islice(capture_ids, 10 * BATCH)):
        batches.add_to_backlog(storage.db, [rule_id], None, batch, retry_failed=retry_failed)
    remote.wake(storage, SCRAPE)
    return rule_id


def follow(store: Store, rule_id: int) -> Iterator[int]:
    """Yields the pages that are left, every little while, until those that were waiting at first are done."""
    db = (storage := storage_of(store)).db
    last = batches.newest_batch_id(db, rule_id)
    while left := remote.through_outages(storage, lambda: batches.pages_waiting(db, rule_id, last), Control()):
        yield left
        time.sleep(remote.POLL)


def drop_temporary(store: Store, rule_id: int) -> None:
    """Removes an unsaved rule that was handed over, with the workers' work on it."""
    rules.drop_temporary_rule(storage_of(store).db, rule_id)
