"""A rule's items, from a choice of stored pages."""

from collections.abc import Iterator
from typing import Any

from keepnet.helpers.pool import Pool, helpers_for
from keepnet.page.items import extractor_for
from keepnet.scraping.extraction import Extractor, columns_of, extract
from keepnet.scraping.health import Health
from keepnet.settings.rules import Rule
from keepnet.store.crawls import crawls_matching
from keepnet.store.folder import Folder
from keepnet.store.rules import saved_rules
from keepnet.store.runs import describe_run, runs_of
from keepnet.store.selection import Selection, select_pages
from keepnet.tables.rows import Generated, Rows


class Items(Rows):
    """Rows, and after a pass over them the rule's `health`."""

    def __init__(
        self,
        folder: Folder,
        rule: Rule,
        selection: Selection,
        *,
        processes: int | None = None,
        retry_failed: bool = False,
    ) -> None:
        extractor_for(rule)  # a wrong selector is reported before any page is read
        select_pages(folder, rule.crawl, selection)
        self._folder, self._rule, self._selection = folder, rule, selection
        self._processes, self._retry_failed = processes, retry_failed
        self.health = Health(rule)
        super().__init__(Generated(columns_of(rule), self._tuples))

    def _tuples(self) -> Iterator[tuple[Any, ...]]:
        rule, selection = self._rule, self._selection
        self.health = Health(rule, _is_history=selection.history)
        saved = saved_rules(self._folder.db).get(rule.name)
        # What a rule makes of a page does not depend on which crawl or URLs it is pointed at.
        is_saved = saved and (saved.rule.fields, saved.rule.each, saved.rule.locale) == (
            rule.fields,
            rule.each,
            rule.locale,
        )
        with Pool(extract, helpers_for(self._processes)) as pool:
            extractor = Extractor(self._folder.db, rule, saved.id if saved and is_saved else None, pool)
            yield from extractor.rows(
                select_pages(self._folder, rule.crawl, selection),
                self.health,
                retry_failed=self._retry_failed,
                has_repeats=selection.history,
            )


def pages_ahead(items: Items) -> int:
    """About how many pages a pass will go through."""
    db, selection = items._folder.db, items._selection
    counts = [
        [
            run.pages
            for saved in runs_of(db, crawl.id)
            if selection.run in (None, saved.number) and (run := describe_run(items._folder, crawl, saved))
        ]
        for crawl in crawls_matching(db, items._rule.crawl)
    ]
    return sum(sum(pages) if selection.history else max(pages, default=0) for pages in counts)


def tuples_of(items: Items) -> Iterator[tuple[Any, ...]]:
    return items._tuples()
