"""A rule's items, from a choice of stored pages."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from keepnet.errors import UsageError
from keepnet.output.producers import Generated
from keepnet.output.rows import Rows
from keepnet.page.extract.items import compiled
from keepnet.procpool.pool import Pool, helpers_for
from keepnet.scraping.extraction import Extractor, columns_of, extract
from keepnet.scraping.health import Health
from keepnet.settings.rules.definition import CELLS, Rule
from keepnet.store.reading.pages import is_readable, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.reading.summaries import describe_run
from keepnet.store.rows.crawls import crawls_matching
from keepnet.store.rows.rules import add_temporary_rule, saved_rules
from keepnet.store.rows.runs import runs_of
from keepnet.store.storage import Storage

_MOST_HEADINGS = 2000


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
        headings: Sequence[str] | None = None,
    ) -> None:
        """`headings` are the columns of a rule for tables, if they are known."""
        compiled(rule)  # a wrong selector is reported before any page is read
        select_pages(storage, rule.crawl, selection)
        self._storage, self._rule, self._selection = storage, rule, selection
        self._processes, self._retry_failed = processes, retry_failed
        self._shared_as: int | None = None
        self.health = Health(rule)
        self._headings = headings
        super().__init__(Generated(self._columns, self._tuples))

    def _found_headings(self) -> Sequence[str]:
        """Gives the headings of a rule's tables, which takes a pass over the pages. Its own fields replace them."""
        if self._headings is None:
            found: dict[str, str] = {}
            for cells, *_ in self._unspread() if self._rule.auto == "table" else ():
                found |= {name.lower(): name for name in cells if name.lower() not in found}
                if len(found) > _MOST_HEADINGS:
                    raise UsageError(
                        f"The tables have more than {_MOST_HEADINGS:,} different headings. "
                        "Choose among them with --each or --match."
                    )
            own = {field.name.lower() for field in self._rule.fields}
            self._headings = [name for key, name in found.items() if key not in own]
        return self._headings

    def _columns(self) -> list[tuple[str, str]]:
        columns = columns_of(self._rule)
        return [*((name, "text") for name in self._found_headings()), *columns[self._rule.auto == "table" :]]

    def _tuples(self) -> Iterator[tuple[Any, ...]]:
        if self._rule.auto != "table":
            yield from self._unspread()
            return
        keys = [name.lower() for name in self._found_headings()]
        for cells, *rest in self._unspread():
            yield (*map({name.lower(): text for name, text in cells.items()}.get, keys), *rest)

    def _unspread(self) -> Iterator[tuple[Any, ...]]:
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


def headings_of(items: Items) -> Sequence[str]:
    return items._found_headings()


def typed_columns(items: Items) -> list[tuple[str, str]]:
    return items._columns()


def own_names(items: Items) -> list[str]:
    """Gives the names of the columns that come from the page."""
    return [
        *headings_of(items),
        *(field.name for field in items._rule.fields if not (field.is_auto and field.name == CELLS)),
    ]


def tuples_of(items: Items) -> Iterator[tuple[Any, ...]]:
    return items._tuples()
