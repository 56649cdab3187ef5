"""A table that was pointed at: a selector for its rows alone, and a field for each column."""

import json
import re
from collections.abc import Iterator

from turbohtml import Element

from keepnet.errors import UsageError
from keepnet.page.auto.tables import cells_of, records_of
from keepnet.page.content.markup import HEADINGS, is_data_table
from keepnet.page.extract.matches import WholePage, text_of
from keepnet.page.learning.names import bare, lineage, literal
from keepnet.page.learning.paths import paths_to, xpath_down
from keepnet.page.learning.scopes import Scope
from keepnet.settings.rules.definition import Field

_UNNAMED = re.compile(r"column_\d+")


def table_around(element: Element) -> Element | None:
    tables = (one for one in reversed(lineage(element)) if one.tag == "table")
    return next((table for table in tables if is_data_table(table) and next(records_of(table), None)), None)


def has_headings(table: Element) -> bool:
    return any(not _UNNAMED.fullmatch(name) for _, cells in records_of(table) for name in cells)


def data_rows(table: Element) -> list[tuple[Element, dict[str, str | None]]]:
    """Leaves out the footer, whose totals would be counted twice."""
    rows = list(records_of(table))
    return [(row, texts) for row, texts in rows if lineage(row)[-2].tag != "tfoot"] or rows


def columns_of(table: Element) -> dict[str, list[Element]]:
    """Gives the cells under each heading."""
    columns: dict[str, list[Element]] = {}
    for row, texts in data_rows(table):
        cells = cells_of(row)
        for heading in texts:
            columns.setdefault(heading, []).extend([cells[heading]] if heading in cells else [])
    return columns


def title_of(table: Element) -> str:
    caption = table.select_one(":scope > caption")
    above = (one for one in table.preceding if isinstance(one, Element) and one.tag in HEADINGS)
    heading = next(above, None)
    named = (caption and text_of(caption)) or table.attr("summary") or table.attr("aria-label")
    return named or (text_of(heading) if heading else "") or ", ".join(columns_of(table))


def rows_selector(page: WholePage, table: Element) -> Field:
    """Gives a selector that finds this table's rows and no other's, with as few heading rows as it can."""
    scope, rows = Scope(page), {row for row, _ in data_rows(table)}
    own = next((one for one in _table_selectors(table) if scope.matches(one) == [table]), None)
    if own is None:
        raise UsageError("No selector tells this table from the others. Write one in the TOML tab.")
    if own.css:
        ends = ("tbody > tr", "tbody > tr:has(> td)", "tbody > tr:not(:first-child)", "* > tr")
        options = [Field("each", css=(f"{own.css[0]} > {end}",)) for end in ends]
    else:
        ends = ("tbody/tr", "tbody/tr[td]", "tbody/tr[position() > 1]", "*/tr")
        options = [Field("each", xpath=(f"{own.xpath[0]}/{end}",)) for end in ends]
    return min(options, key=lambda one: (len(rows - {*scope.matches(one)}), len(scope.matches(one))))


def _table_selectors(table: Element) -> Iterator[Field]:
    """Yields selectors, first those that go by what the table is, and last by where it stands."""
    for name in ("summary", "aria-label"):
        if (value := table.attr(name) or "") and value.isprintable():
            yield Field("", css=(f"table[{name}={json.dumps(value, ensure_ascii=False)}]",))
    paths = sorted({*paths_to(table, None)}, key=lambda one: (one.cost, one.css))
    yield from (Field("", css=(one.css,)) for one in paths if one.cost < 2.5 and "(" not in one.css)
    headings = [one for one in table.select(":scope > caption, :scope > * > tr > th") if one.text.strip()][:8]
    tests = [
        f"{'caption' if one.tag == 'caption' else '*/tr/th'}[normalize-space()={literal(words)}]"
        for one in headings
        for words in [re.sub(r"[ \t\r\n]+", " ", one.text).strip(" ")]
    ]
    for count in range(min(2, len(tests)), len(tests) + 1) if tests else ():
        yield Field("", xpath=(f"//{bare(table).xpath}[{' and '.join(tests[:count])}]",))
    yield from (Field("", css=(one.css,)) for one in paths)
    yield Field("", xpath=(xpath_down(lineage(table), numbered=True),))
