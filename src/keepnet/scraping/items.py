"""A rule's items, from a choice of stored pages."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from keepnet.output.producers import Generated
from keepnet.output.rows import Rows
from keepnet.page.extract.items import compiled
from keepnet.procpool.pool import Pool, helpers_for
from keepnet.scraping.extraction import Extractor, columns_of, extract
from keepnet.scraping.health import Health
from keepnet.settings.rules import Rule
from keepnet.store.reading.pages import is_readable, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.reading.summaries import describe_run
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.rows.rules import add_temporary_rule, saved_rules
from keepnet.store.rows.runs import runs_of
from keepnet.store.storage import Storage


class Items(Rows):
    """Rows, and after a pass over them the rule's `health`."""

    def __init__(
        self,
        storage: Storage,
        rule: Rule,
        selection: Selection,
        *,
        processes: int | None = None,
        retry_failed: bool = False,
    ) -> None:
        compiled(rule)  # a wrong selector is reported before any page is read
        select_pages(storage, rule.crawl, selection)
        self._storage, self._rule, self._selection = storage, rule, selection
        self._processes, self._retry_failed = processes, retry_failed
        self._shared_as: int | None = None
        self.health = Health(rule)
        super().__init__(Generated(columns_of(rule), self._tuples))

    def _tuples(self) -> Iterator[tuple[Any, ...]]:
        rule, selection = self._rule, self._selection
        self.health = Health(rule, _is_history=selection.history)
        with Pool(extract, helpers_for(self._processes)) as pool:
            extractor = Extractor(self._storage.db, rule, self._shared_as or self._saved_as(), pool)
            yield from extractor.rows(
                select_pages(self._storage, rule.crawl, selection),
                self.health,
                retry_failed=self._retry_failed,
                has_repeats=selection.history,
            )

    def _saved_as(self) -> int | None:
        rule, saved = self._rule, saved_rules(self._storage.db).get(self._rule.name)
        # What a rule makes of a page does not depend on which crawl or URLs it is pointed at.
        is_alike = saved and replace(saved.rule, crawl=rule.crawl, match=rule.match, key=rule.key) == rule
        return saved.id if saved and is_alike else None


def shared_with_workers(items: Items) -> tuple[int, Iterator[int]]:
    """Gives the ID by which workers can find the rule, and the captures that it is to run on."""
    storage, rule = items._storage, items._rule
    saved = saved_rules(storage.db).get(rule.name)
    is_saved = saved is not None and saved.rule.match == rule.match and items._saved_as()
    items._shared_as = saved.id if saved and is_saved else add_temporary_rule(storage.db, rule).id
    items._retry_failed = False  # they do that
    pages = filter(is_readable, select_pages(storage, rule.crawl, items._selection))
    return items._shared_as, (stored(page).capture_id for page in pages)


def pages_ahead(items: Items) -> int:
    """Estimates how many pages a pass will go through."""
    db, selection = items._storage.db, items._selection
    counts = [
        [
            run.pages
            for saved in runs_of(db, crawl.id)
            if selection.run in (None, saved.number) and (run := describe_run(items._storage, crawl, saved))
        ]
        for crawl in crawls_matching(db, items._rule.crawl)
    ]
    return sum(sum(pages) if selection.history else max(pages, default=0) for pages in counts)


def tuples_of(items: Items) -> Iterator[tuple[Any, ...]]:
    return items._tuples()
