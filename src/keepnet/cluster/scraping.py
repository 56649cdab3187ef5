"""A worker process's turn on the scrape queue. Pages are parsed in a helper, so one that kills it fails alone."""

import time
from collections.abc import Iterator
from functools import cached_property

from keepnet.cluster.node import Node, news
from keepnet.errors import DamageError, UsageError
from keepnet.procpool.pool import Pool
from keepnet.scraping.extraction import ExtractionJob, Extractor, extract
from keepnet.scraping.health import Health
from keepnet.scraping.replay import go_through
from keepnet.store.cluster import backlog
from keepnet.store.reading.pages import Page, pages_with_ids
from keepnet.store.rows.extractions import Extraction
from keepnet.store.rows.rule_progress import add_progress
from keepnet.store.rows.rules import note_rule_trouble, rule_with_id
from keepnet.store.storage import Storage
from keepnet.wording import plural

_TURN = 10.0
_KEEP_EVERY = 5.0


class Scraper:
    def __init__(self, node: Node) -> None:
        self._node = node

    @cached_property
    def _pool(self) -> Pool[ExtractionJob, Extraction]:
        return Pool(extract, 1)

    def take_turn(self) -> bool:
        """Says whether another turn may find more to do."""
        deadline, pages = time.monotonic() + _TURN, 0
        with self._node.open() as storage:
            while (
                time.monotonic() < deadline and not self._node.is_leaving and (batch := backlog.take_batch(storage.db))
            ):
                try:
                    self._scrape(storage, batch)
                except UsageError as error:  # the rule is at fault, and would be on every page
                    backlog.drop_backlog(storage.db, batch.rule_id)
                    note_rule_trouble(storage.db, batch.rule_id, str(error))
                    raise
                except DamageError:
                    self._set_damage_apart(storage, batch)
                pages += len(batch.capture_ids)
        if pages:
            news.info("Scraped %s", plural(pages, "page"))
        return time.monotonic() >= deadline

    def _scrape(self, storage: Storage, batch: backlog.Batch) -> None:
        db = storage.db
        if (saved := rule_with_id(db, batch.rule_id)) is None:
            backlog.finish_batch(db, batch)
            return
        extractor = Extractor(db, saved.rule, saved.id, self._pool, inline=0)
        counts = go_through(self._pages(storage, batch), extractor, Health(saved.rule), retry_failed=batch.retry_failed)
        if self._node.is_leaving:
            backlog.return_batch(db, batch)
            return
        with db.transaction(f"rule-{saved.id}"):
            if backlog.finish_batch(db, batch) and batch.run_id is not None:
                add_progress(db, saved.id, batch.run_id, *counts)

    def _set_damage_apart(self, storage: Storage, batch: backlog.Batch) -> None:
        """Splits a batch, so that its halves are tried again until only a page that can't be read is left."""
        db, capture_ids = storage.db, batch.capture_ids
        with db.transaction(f"rule-{batch.rule_id}"):
            if backlog.finish_batch(db, batch) and (middle := len(capture_ids) // 2):
                for half in (capture_ids[:middle], capture_ids[middle:]):
                    backlog.add_to_backlog(db, [batch.rule_id], batch.run_id, half, retry_failed=batch.retry_failed)
            elif len(capture_ids) == 1:
                note_rule_trouble(db, batch.rule_id, "Some pages could not be read. `keepnet verify` names them.")

    def _pages(self, storage: Storage, batch: backlog.Batch) -> Iterator[Page]:
        kept_at = time.monotonic()
        for page in pages_with_ids(storage, batch.capture_ids):
            if self._node.is_leaving:
                return
            if time.monotonic() > kept_at + _KEEP_EVERY:
                kept_at = time.monotonic()
                backlog.keep_batch(storage.db, batch)
            yield page
