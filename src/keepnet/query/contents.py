"""The tables that a query can name."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from keepnet import clock
from keepnet.errors import UsageError
from keepnet.output.duck import Columns, Row
from keepnet.output.pages import page_columns, page_tuples
from keepnet.page.document import Part
from keepnet.page.extract.selectors import Selector
from keepnet.query.rewrite import Table
from keepnet.scraping.extraction import columns_of
from keepnet.scraping.items import Items, headings_of, tuples_of, typed_columns
from keepnet.settings.rules.definition import Field, Rule
from keepnet.store.reading.dropped_params import DroppedParams
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.reading.summaries import describe_run
from keepnet.store.rows.captures import get_links
from keepnet.store.rows.crawls import all_crawls
from keepnet.store.rows.runs import runs_of
from keepnet.store.storage import Storage
from keepnet.urls.keys import url_of

log = logging.getLogger("keepnet")

_LINK_COLUMNS = [
    ("url", "text"),
    ("fetched_at", "time"),
    ("crawl", "text"),
    ("run", "integer"),
    ("target", "text"),
    ("tag", "text"),
]
_RUN_COLUMNS = [
    *(("crawl", "text"), ("run", "integer"), ("state", "text"), ("stopped_by", "text"), ("complete", "boolean")),
    *(
        ("started_at", "time"),
        ("finished_at", "time"),
        ("visited", "integer"),
        ("pages", "integer"),
        ("size", "integer"),
        ("quarantined", "text"),
    ),
]


class Contents(NamedTuple):
    columns: Columns
    rows: Callable[[Selection], Iterator[Row]]
    selection: Selection
    crawl: str | None = None
    # What the names of its URL, time, crawl and run columns start with; None if it is not made from pages.
    prefix: str | None = ""


def plain_contents(storage: Storage, name: str, selection: Selection, extras: list[str], part: Part) -> Contents:
    if name == "runs":
        return Contents(_RUN_COLUMNS, lambda _: _runs(storage), selection, prefix=None)
    if name == "links":
        return Contents(_LINK_COLUMNS, lambda chosen: _links(storage, chosen), selection)
    if name == "captures" and selection.run is None and not selection.history:
        selection = replace(selection, history=True, until=selection.at, at=None)
    return Contents(
        page_columns(extras), lambda chosen: page_tuples(select_pages(storage, None, chosen), extras, part), selection
    )


def rule_contents(
    storage: Storage, rule: Rule, selection: Selection, processes: int | None, *, is_named: bool
) -> Contents:
    """A rule for tables takes a pass to learn its columns, and so has them only if the query names it."""
    whole = Items(storage, rule, selection, processes=processes) if rule.auto == "table" and is_named else None
    headings = headings_of(whole) if whole else ()

    def rows(chosen: Selection) -> Iterator[Row]:
        items = Items(storage, rule, chosen, processes=processes, headings=headings)
        yield from tuples_of(items)
        health = items.health
        # A condition may rightly leave no items.
        if health.items or health.failed or health.gaps.warnings() or chosen.admits is None:
            for line in health.warnings:
                log.warning("%s: %s", rule.name, line.replace("`each`", "the selector"))

    return Contents(
        typed_columns(whole) if whole else columns_of(rule)[rule.auto == "table" :], rows, selection, rule.crawl, "_"
    )


def selector_rule(table: Table, words: set[str]) -> Rule:
    crawl, _, each = (part.strip() for part in table.name.partition("."))
    selectors = table.selectors | ({"_text": ":scope"} if "_text" in words or not table.selectors else {})
    for selector in filter(None, (each, *selectors.values())):
        try:
            Selector(selector)
        except UsageError as error:
            raise UsageError(f"In `{table.name}`, `{selector}` is {error}") from error
    fields = tuple(Field(name, css=(selector,)) for name, selector in selectors.items())
    return Rule(f"`{table.name}`", fields, crawl, each=Field("each", css=(each,)) if each else None)


def trace_of(page: Page, prefix: str) -> Row:
    """Gives what conditions are pushed down on. An item's time is its run's, even where the page was cached."""
    fetched_at = clock.to_datetime(stored(page).at) if prefix else page.fetched_at
    return (stored(page).capture_id, page.url, fetched_at, page.crawl, page.run)


def _links(storage: Storage, selection: Selection) -> Iterator[Row]:
    dropped = DroppedParams(storage.db)
    for page in select_pages(storage, None, selection):
        links = get_links(storage.db, stored(page).links_id)
        groups = links.groups if links else []
        pairs = dict.fromkeys(
            (dropped.removed_from(url_of(url), page), group.tag) for group in groups for url in group.urls
        )
        yield from ((page.url, page.fetched_at, page.crawl, page.run, *pair) for pair in pairs)


def _runs(storage: Storage) -> Iterator[Row]:
    for crawl in all_crawls(storage.db):
        for saved in reversed(runs_of(storage.db, crawl.id)):
            run = describe_run(storage, crawl, saved)
            yield tuple(getattr(run, "number" if name == "run" else name) for name, _ in _RUN_COLUMNS)
