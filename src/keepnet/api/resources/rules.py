"""Saved rules: their health, their items a part at a time, and trying one before it is saved."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from keepnet.alerts.validation import check_against_rules
from keepnet.api import remote, upkeep
from keepnet.api.stores import Store, storage_of
from keepnet.crawling.run.progress import Control
from keepnet.errors import ConflictError, NotFoundError, UsageError
from keepnet.history.item_history import ItemHistory, Key
from keepnet.page.extract.items import compiled
from keepnet.scraping.emptiness import Break, breaks_of
from keepnet.scraping.items import Items, shared_with_workers
from keepnet.scraping.replay import RECENT_RUNS
from keepnet.scraping.samples import Cursor, Sample, sample_of, slice_of
from keepnet.scraping.saving import losses_of
from keepnet.settings.rules.definition import Rule, read_rule
from keepnet.store import BATCH
from keepnet.store.alerts.definitions import saved_alerts
from keepnet.store.cluster import backlog as batches
from keepnet.store.cluster.workers import SCRAPE
from keepnet.store.reading import browsing
from keepnet.store.reading.pages import Page
from keepnet.store.reading.selection import Selection
from keepnet.store.rows import rule_progress, rules
from keepnet.store.rows.crawls import SavedCrawl, crawl_named, crawls_covered
from keepnet.store.rows.rules import SavedRule

_FAILURES_SHOWN = 100


class RuleStatus(NamedTuple):
    fills: list[rule_progress.Fill]
    failures: list[tuple[str, str]]
    versions: list[tuple[int, int, Rule]]


def list_rules(store: Store) -> dict[str, SavedRule]:
    return rules.saved_rules(storage_of(store).db)


def get(store: Store, name: str) -> SavedRule:
    if (saved := list_rules(store).get(name)) is None:
        raise NotFoundError(f"The store has no rule {name}.")
    return saved


def checked(name: str, table: object) -> Rule:
    """Reads a rule from the keys that it has in TOML."""
    compiled(rule := read_rule(name, table))
    return rule


def names_for(store: Store, crawl: SavedCrawl) -> list[str]:
    return [saved.rule.name for saved in rules.rules_for_crawl(storage_of(store).db, crawl.name)]


def has_crawl(store: Store, rule: Rule) -> bool:
    return bool(crawls_covered(storage_of(store).db, rule.crawl))


def losses(store: Store, rule: Rule) -> list[str]:
    """Says what saving a rule would take from earlier runs."""
    return losses_of(storage_of(store), rule)


def save(store: Store, rule: Rule, *, over: int | None = None) -> SavedRule:
    """Saves a new version. With `over`, it refuses if the newest is another than that; 0 is none."""
    db = storage_of(store).db
    for alert in (one.alert for one in saved_alerts(db).values() if one.alert.rule == rule.name):
        try:
            check_against_rules(alert, {rule.name: rule})
        except UsageError as error:
            raise UsageError(f"The alert {alert.name} would break, so change that first. Its {error}") from error
    with db.transaction("rules"):
        known = rules.saved_rules(db)
        alike = (one for name, one in known.items() if name.lower() == rule.name.lower())  # one table, to SQL
        newest = known.get(rule.name) or next(alike, None)
        if newest and newest.rule != rule and (over == 0 or newest.rule.name != rule.name):
            raise UsageError(
                f"There is already a rule named {newest.rule.name}. Choose another name, or edit that one."
            )
        if newest and newest.rule != rule and over not in (None, newest.version):
            raise ConflictError(f"{rule.name} was changed since you opened it, and is now at version {newest.version}.")
        saved, replaced = rules.add_version(db, rule)
    rules.forget_work(db, replaced)
    return saved


def delete(store: Store, name: str) -> None:
    upkeep.delete_rule(storage_of(store), name)


def breaks(store: Store, saved: SavedRule) -> list[Break]:
    return list(breaks_of(storage_of(store).db, saved))


def runs_missed(store: Store, saved: SavedRule) -> tuple[int, ...]:
    return tuple(rule_progress.runs_missed(storage_of(store).db, saved, RECENT_RUNS))


def backlog(store: Store, saved: SavedRule) -> int:
    return rule_progress.backlog_of(storage_of(store).db, saved)


def pages_waiting(store: Store, saved: SavedRule) -> int:
    """Counts the pages that workers have yet to take a rule through."""
    return batches.pages_waiting(storage_of(store).db, saved.id)


def trouble(store: Store, saved: SavedRule) -> str | None:
    return rules.rule_trouble(storage_of(store).db, saved.id)


def status(store: Store, saved: SavedRule) -> RuleStatus:
    db = storage_of(store).db
    return RuleStatus(
        rule_progress.fills_of(db, saved.id),
        rule_progress.failures_of(db, saved.id, _FAILURES_SHOWN),
        rules.versions_of_rule(db, saved.rule.name),
    )


def try_on(store: Store, rule: Rule, pages: list[Page]) -> Sample:
    """Runs a rule on some pages, and saves nothing."""
    return sample_of(storage_of(store), rule, None, pages)


def items(store: Store, saved: SavedRule, *, history: bool) -> Items:
    return Items(storage_of(store), saved.rule, Selection(history=history))


def some_items(store: Store, saved: SavedRule, start: Cursor, wanted: int) -> Sample:
    return slice_of(storage_of(store), saved.rule, saved.id, start, wanted, browsing.TIME_ALLOWED)


def try_next_pages(store: Store, rule: Rule, start: Cursor, wanted: int, seconds: float) -> Sample:
    """Runs a rule on the next of its pages, and saves nothing."""
    return slice_of(storage_of(store), rule, None, start, wanted, seconds)


def item_history(store: Store, saved: SavedRule, crawl: str, key: Key) -> ItemHistory:
    storage = storage_of(store)
    return ItemHistory(storage, saved, crawl_named(storage.db, crawl), key)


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
