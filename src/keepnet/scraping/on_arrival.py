"""Runs saved rules on pages as a crawl commits them: on its own thread and in a helper, so the crawl never waits."""

import logging
import threading

from keepnet.errors import KeepnetError, UsageError
from keepnet.procpool.pool import Pool
from keepnet.scraping.extraction import Extractor, extract
from keepnet.scraping.health import Health
from keepnet.scraping.replay import catch_up
from keepnet.store.rows.rule_progress import forget_progress
from keepnet.store.rows.rules import SavedRule
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")


class OnArrival:
    """The store is the queue. Whatever is left when a crawl is stopped, the next scrape does."""

    def __init__(self, store: str, run_id: int, rules: list[SavedRule]) -> None:
        self._store, self._run_id, self._rules = store, run_id, rules
        self.health = [Health(saved.rule) for saved in rules]
        self._pool = Pool(extract, 1)
        self._news = threading.Event()
        self._is_last_round = self._is_abandoned = False
        self._thread = threading.Thread(target=self._work, name="keepnet-rules", daemon=True)
        self._thread.start()

    def notice(self, pages: object) -> None:
        self._news.set()

    def finish(self, seconds: float) -> bool:
        """Waits a while, and says whether all pages so far are done."""
        self._is_last_round = True
        self._news.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def close(self) -> None:
        self._is_abandoned = True
        self._pool.close()
        self.finish(1)

    def _work(self) -> None:
        try:
            with Storage(self._store) as storage:
                for saved in self._rules:
                    forget_progress(storage.db, saved.id, self._run_id)
                extractors = {
                    index: Extractor(storage.db, saved.rule, saved.id, self._pool, inline=0)
                    for index, saved in enumerate(self._rules)
                }
                through, is_last = [0] * len(self._rules), False
                while not is_last and not self._is_abandoned:
                    self._news.wait()
                    self._news.clear()
                    is_last = self._is_last_round
                    for index, extractor in list(extractors.items()):
                        saved, health = self._rules[index], self.health[index]
                        try:
                            through[index] = catch_up(storage, saved, self._run_id, extractor, health, through[index])
                        except UsageError as error:  # the other rules go on
                            log.warning("%s", error)
                            del extractors[index]
        except KeepnetError as error:
            if not self._is_abandoned:
                log.warning("Saved rules were not run on every page, and the next scrape will do the rest: %s", error)
