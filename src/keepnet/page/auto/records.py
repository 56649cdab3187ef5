"""What each kind of `auto` finds on a page, with where a rule's own fields are then sought."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from turbohtml import Element

from keepnet.model import PAGE_KINDS
from keepnet.page.auto.tables import records_of, tables_in
from keepnet.page.content.reader import Reader
from keepnet.page.document import Part
from keepnet.page.extract.matches import FieldProblem, Json, Match, WholePage, node_of
from keepnet.page.extract.text import folded_text
from keepnet.settings.rules.definition import CELLS, Rule

WarnOf = Callable[[str, FieldProblem, str], None]  # with the field before it, and the text after


class Record(NamedTuple):
    values: dict[str, Any]
    markup: Match | None  # None where the page's markup may be about another item
    data: Match | None = None  # for `schema` fields, if not the same


def records_in(scope: Match, page: WholePage, rule: Rule, part: Part, warn: WarnOf) -> Iterator[Record]:
    element = scope if isinstance(scope, Element) else None
    if rule.auto is None:
        yield Record({}, scope)
    elif page.document.kind not in PAGE_KINDS:
        return
    elif rule.auto == "table":
        for table in tables_in(node_of(scope)):
            yield from (Record({CELLS: cells}, row) for row, cells in records_of(table))
    elif rule.auto == "product":
        from keepnet.page.auto.products import Products  # its patterns would slow the start of every crawl

        products = Products(page, rule.locale, warn, element)
        for one in products:
            data = Json(one.things, products.things) if one.things else None
            yield Record(one.values, scope if one.is_main else one.element, None if one.is_main and not data else data)
    else:
        yield from _article(
            page if element is None else page.within(element), part if element is None else Part("body"), scope
        )


def _article(page: WholePage, part: Part, scope: Match) -> Iterator[Record]:
    reader, meta = Reader(page.document, part), page.metadata
    if not (text := reader.main_text):
        return
    headings = [folded_text(one) for one in reader.main.select("h1" if isinstance(scope, WholePage) else "h1, h2, h3")]
    declared = meta.things.text(meta.works, "headline") or next(meta.named("og:title"), None) or page.document.title
    # A declared title often ends in the site's name, and a heading may be the site's name alone.
    titles = sorted((one for one in headings if one in (declared or one)), key=len, reverse=True)
    title = next(filter(None, (*titles, *headings, declared)), None)
    day = meta.published
    values = {"title": title, "author": meta.author, "published": day and day.isoformat()}
    yield Record(values | {"text": text, "markdown": reader.main_markdown}, scope)
