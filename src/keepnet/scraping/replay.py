"""Runs a saved rule over every run, so that its items, failures and fill rates are there for all of history."""

from keepnet.helpers.pool import Pool, helpers_for
from keepnet.scraping.extraction import Extractor, extract
from keepnet.scraping.health import Health
from keepnet.store.crawls import crawls_matching
from keepnet.store.folder import Folder
from keepnet.store.rule_progress import note_progress
from keepnet.store.rules import SavedRule
from keepnet.store.runs import runs_of
from keepnet.store.selection import LISTED, pages_of_run


def catch_up(
    folder: Folder,
    saved: SavedRule,
    run_id: int,
    extractor: Extractor,
    health: Health,
    after: int,
    *,
    retry_failed: bool = False,
) -> int:
    """Takes the rule through a run's pages past `after`, and gives the ID that it came to."""
    newest: int = folder.db.value("SELECT max(id) FROM capture WHERE run_id = ?", [run_id]) or 0
    pages = pages_of_run(folder, run_id, f"{LISTED} AND c.id <= {newest}", after)
    for _ in extractor.rows(pages, health, retry_failed=retry_failed):
        pass
    note_progress(folder.db, saved.id, run_id, newest, health.items + health.dropped, health.fill_counts)
    return newest


def replay(folder: Folder, saved: SavedRule, *, retry_failed: bool) -> None:
    with Pool(extract, helpers_for(None)) as pool:
        for crawl in crawls_matching(folder.db, saved.rule.crawl):
            for run in runs_of(folder.db, crawl.id):
                extractor = Extractor(folder.db, saved.rule, saved.id, pool)
                catch_up(folder, saved, run.id, extractor, Health(saved.rule), 0, retry_failed=retry_failed)
