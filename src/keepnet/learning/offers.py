"""What a page has that needs no clicking: products, a list, an article and tables; and pages to try a rule on."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import NamedTuple

from keepnet.errors import StoreError, UsageError
from keepnet.model import PAGE_KINDS
from keepnet.page.auto.tables import tables_in
from keepnet.page.display import elements_of
from keepnet.page.extract.items import compiled
from keepnet.page.extract.matches import WholePage
from keepnet.page.learning.proposal import proposed_row
from keepnet.page.learning.rules import Example, infer
from keepnet.page.learning.scopes import Scope
from keepnet.page.picking.tables import data_rows, title_of
from keepnet.scraping.samples import sample_of
from keepnet.scraping.saving import coverage
from keepnet.settings.rules.definition import Rule, read_rule
from keepnet.settings.rules.examples import Column
from keepnet.store.reading import browsing
from keepnet.store.reading.pages import Page, is_readable, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.rows.rule_progress import urls_with_most
from keepnet.store.rows.rules import SavedRule
from keepnet.store.storage import Storage
from keepnet.urls.generalizing import only_url_in
from keepnet.urls.keys import url_of
from keepnet.wording import one_line, plural

_SHORTEST_ARTICLE, _MOST_TABLES, _SAMPLES = 400, 60, 30
_SECONDS = 0.15  # for finding a rule's pages, and again for trying them


class Offer(NamedTuple):
    kind: str  # product, list, article or table
    label: str
    size: str
    element: int | None = None


def offered_rule(kind: str, page: WholePage) -> Rule:
    if kind != "list":
        return read_rule("items", {"auto": kind})
    row = proposed_row(Scope(page))
    example = Example(page, {name: (text,) for name, text in row.items()})
    if not (row and (rule := infer("items", list(map(Column, row)), [example], [], is_list=True).rule).fields):
        raise UsageError("No rule was found for that list. Click its values instead.")
    return rule


def offers_on(page: Page) -> Iterator[Offer]:
    if (document := stored(page).body.document()).kind not in PAGE_KINDS:
        return
    whole = WholePage(document)
    if products := compiled(offered_rule("product", whole)).extract(document).items:
        yield Offer("product", "Products, with their prices", plural(len(products), "product"))
    elif "link" in (row := proposed_row(Scope(whole))) and len(row) > 2:  # fewer would be a menu
        yield Offer("list", f"List: {one_line(', '.join(row), 80)}", plural(len(row), "field"))
    for title, _, _, text, _ in compiled(offered_rule("article", whole)).extract(document).items:
        if len(text) >= _SHORTEST_ARTICLE:
            yield Offer(
                "article", f"Article: {one_line(title or 'with no title', 80)}", plural(len(text.split()), "word")
            )
    numbers = {element: number for number, element in enumerate(elements_of(document))}
    for table in tables_in(document.tree)[:_MOST_TABLES]:
        if rows := len(data_rows(table)):
            yield Offer("table", f"Table: {one_line(title_of(table), 80)}", plural(rows, "row"), numbers[table])


def pages_for(storage: Storage, asked: Page | None, saved: SavedRule | None, crawl_name: str | None) -> list[Page]:
    """Gives pages to try a rule on: the one that was asked for, then those that the rule finds most on, then others."""
    pattern = asked.crawl if asked else saved.rule.crawl if saved else crawl_name
    crawls = sorted(crawls_covered(storage.db, pattern), key=lambda crawl: -crawl.id)[:3]
    first = [page for crawl in crawls for page in islice(pages_of_crawl(storage, crawl, Selection()), _SAMPLES)]
    first.sort(key=lambda page: stored(page).body.kind not in PAGE_KINDS)
    by_url: dict[str, Page] = {}
    for page in filter(is_readable, [*filter(None, [asked]), *(_pages_of(storage, saved) if saved else ()), *first]):
        by_url.setdefault(page.url, page)
    return list(by_url.values())


def pages_matching(storage: Storage, crawl: str, text: str) -> list[Page]:
    """Gives the newest answer of pages with a text in their URL or title."""
    (own,) = crawls_covered(storage.db, crawl)
    by_url: dict[str, Page] = {}
    for page in filter(is_readable, browsing.search(storage, browsing.Filter(text, own.id), None).pages):
        by_url.setdefault(page.url, page)
    return sorted(by_url.values(), key=lambda page: len(page.url))


def _pages_of(storage: Storage, saved: SavedRule) -> list[Page]:
    rule, deadline = saved.rule, time.monotonic() + _SECONDS
    crawls, only = crawls_covered(storage.db, rule.crawl), only_url_in(rule.match)
    urls = [only] if only else map(url_of, urls_with_most(storage.db, saved.id, _SAMPLES))
    known = [page for url in urls for crawl in crawls for page in pages_of_crawl(storage, crawl, Selection(url=url))]
    others = (page for crawl in crawls for page in pages_of_crawl(storage, crawl, Selection()))
    in_time = takewhile(lambda _: time.monotonic() < deadline + 4 * _SECONDS * (not known), others)
    covered, with_items = list[Page](), list[Page]()
    for page in filter(coverage(rule), chain(known, in_time)):
        covered.append(page)
        with suppress(StoreError):
            with_items += [page] * any(sample_of(storage, rule, saved.id, [page]).health.fill_counts.values())
        if len(with_items) >= _SAMPLES or (with_items and time.monotonic() > deadline):
            break
    return with_items + covered[:_SAMPLES]
