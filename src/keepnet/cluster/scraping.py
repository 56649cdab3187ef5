"""A worker process's turn on the scrape queue. Pages are parsed in a helper, so one that kills it fails alone."""

import time
from collections.abc import Iterator
from functools import cached_property

from keepnet.cluster.node import Node
from keepnet.errors import DamageError, UsageError
from keepnet.helpers.pool import Pool
from keepnet.scraping.extraction import Extractor, Job, extract
from keepnet.scraping.health import Health
from keepnet.scraping.replay import go_through
from keepnet.store import backlog
from keepnet.store.extractions import Extraction
from keepnet.store.pages import Page, pages_with_ids
from keepnet.store.rule_progress import add_progress
from keepnet.store.rules import note_rule_trouble, rule_with_id
from keepnet.store.storage import Storage

_TURN = 10.0
_KEEP_EVERY = 5.0
_MOST_TRIES = 3


class Scraper:
    def __init__(self, node: Node) -> None:
        self._node = node

    @cached_property
    def _pool(self) -> Pool[Job, Extraction]:
        return Pool(extract, 1)

    def take_turn(self) -> bool:
        """Whether another turn may find more to do."""
        deadline = time.monotonic() + _TURN
        with self._node.open() as storage:
            while time.monotonic() < deadline:
                if self._node.is_leaving or (batch := backlog.take_batch(storage.db)) is None:
                    return False
                try:
                    self._scrape(storage, batch)
                except DamageError as error:  # a segment that is being moved is there at the next try
                    if batch.tries >= _MOST_TRIES:
                        backlog.finish_batch(storage.db, batch)
                        note_rule_trouble(storage.db, batch.rule_id, str(error))
                    raise
                except UsageError as error:
                    backlog.drop_backlog(storage.db, batch.rule_id)
                    note_rule_trouble(storage.db, batch.rule_id, str(error))
                    raise
        return True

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

    def _pages(self, storage: Storage, batch: backlog.Batch) -> Iterator[Page]:
        kept_at = time.monotonic()
        for page in pages_with_ids(storage, batch.capture_ids):
            if self._node.is_leaving:
                return
            if time.monotonic() > kept_at + _KEEP_EVERY:
                kept_at = time.monotonic()
                backlog.keep_batch(storage.db, batch)
            yield page
