"""A saved rule's items: a table, downloads, and a field over time."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from keepnet.errors import KeepnetError
from keepnet.output.writers import cell_of
from keepnet.procpool.pool import Pool
from keepnet.query.rewrite import quoted
from keepnet.scraping.extraction import Extractor, columns_of, extract
from keepnet.scraping.health import Health
from keepnet.scraping.items import Items
from keepnet.settings.rules import Rule
from keepnet.settings.values import one_of
from keepnet.store.reading.browsing import TIME_ALLOWED
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.storage import Storage
from keepnet.web import charts
from keepnet.web.access import number, page
from keepnet.web.sandbox import run_query
from keepnet.web.views.rules import saved_rule

_ROWS, _MOST_ROWS = 100, 1000
_LEAST_PAGES = 50
_SERIES = 8


def listing(request: HttpRequest, storage: Storage, name: str) -> HttpResponse:
    saved = saved_rule(storage, name)
    start = (number(request, "crawl") or 0, number(request, "after") or 0)
    rows: list[list[str]] = []
    onward: list[tuple[int, int]] = []
    deadline = time.monotonic() + TIME_ALLOWED

    def pages() -> Iterator[Page]:
        """Whole pages, until the table is full or time is up."""
        crawls = sorted(crawls_covered(storage.db, saved.rule.crawl), key=lambda crawl: crawl.id)
        for crawl in (crawl for crawl in crawls if crawl.id >= start[0]):
            selection = Selection(after_url_id=start[1] if crawl.id == start[0] else 0)
            for count, one in enumerate(pages_of_crawl(storage, crawl, selection)):
                if len(rows) >= _ROWS or (count >= _LEAST_PAGES and time.monotonic() > deadline):
                    onward.append((crawl.id, stored(one).url_id - 1))
                    return
                yield one

    with Pool(extract, 0) as pool:
        for row in Extractor(storage.db, saved.rule, saved.id, pool).rows(pages(), Health(saved.rule)):
            rows.append([cell_of(value) for value in row[:-2]])
    columns = [column for column, _ in columns_of(saved.rule)[:-2]]
    context = {"name": name, "columns": columns, "rows": rows[:_MOST_ROWS], "is_cut": len(rows) > _MOST_ROWS}
    context |= {"onward": next(iter(onward), None), "numeric": _numeric(saved.rule)}
    return page(request, "items", f"Items of {name}", **context)


def chart(request: HttpRequest, storage: Storage, name: str) -> HttpResponse:
    """Fetched after the table, since it reads all of history."""
    rule = saved_rule(storage, name).rule
    try:
        field = next((one for one in _numeric(rule) if one == request.GET.get("field")), None) or _numeric(rule)[0]
        texts = [one.name for one in rule.fields if one.type == "text" and not one.many]
        label = " || ', ' || ".join(f"{quoted(key)}::VARCHAR" for key in rule.key) or "'mean'"
        title = f"min({quoted(texts[0])})" if rule.key and texts else "NULL"
        wanted = request.GET.get("item", "").lower().replace("'", "''")
        sql = f"""WITH points AS (SELECT {label} AS item, {title} AS title, min(epoch_ms(_fetched_at)) AS moment,
                avg({quoted(field)}) AS value FROM {quoted(name)}
                WHERE {quoted(field)} IS NOT NULL GROUP BY 1, _crawl, _run)
            SELECT item, coalesce(title, item), moment, value FROM points
            WHERE contains(lower(concat(item, ' ', title)), '{wanted}')
            QUALIFY dense_rank() OVER (ORDER BY item) <= {_SERIES} ORDER BY item, moment"""
        points = defaultdict(list)
        titles: dict[str, str] = {}
        for item, shown, moment, value in run_query(storage.place, sql, {"history": True}, 20_000).rows:
            if item not in titles:
                titles[item] = str(shown) if str(shown) not in titles.values() else f"{shown} ({item})"
            points[titles[item]].append((moment, value))
    except (KeepnetError, IndexError) as error:
        return render(request, "keepnet/parts/preview.html", {"error": str(error)})
    return render(
        request, "keepnet/parts/chart.html", {"chart": charts.lines(points), "empty": "No item has a value for this."}
    )


def download(request: HttpRequest, storage: Storage, name: str) -> HttpResponseBase:
    format = one_of("csv", "jsonl", "json", "parquet")(request.GET.get("format", "csv"))
    items = Items(storage, saved_rule(storage, name).rule, Selection(history="history" in request.GET))
    with tempfile.TemporaryDirectory(prefix="keepnet-", ignore_cleanup_errors=True) as scratch:
        items.write(path := Path(scratch, "items"), format)
        return FileResponse(path.open("rb"), as_attachment=True, filename=f"{name}.{format}")


def _numeric(rule: Rule) -> list[str]:
    return [field.name for field in rule.fields if field.type in ("number", "integer") and not field.many]
