"""A saved rule's items: a table, downloads, and a field over time."""

import tempfile
from collections import defaultdict
from pathlib import Path

from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from keepnet.api.resources import rules, stores
from keepnet.api.stores import Store
from keepnet.errors import KeepnetError
from keepnet.output.writers import cell_of
from keepnet.query.rewrite import quoted
from keepnet.scraping.extraction import columns_of
from keepnet.settings.rules.definition import Rule
from keepnet.settings.values import one_of
from keepnet.web import charts
from keepnet.web.access import number, page
from keepnet.web.sandbox import run_query

_ROWS, _MOST_ROWS = 100, 1000
_SERIES = 8


def listing(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    saved = rules.get(store, name)
    start = (number(request, "crawl") or 0, number(request, "after") or 0)
    found, onward = rules.some_items(store, saved, start, _ROWS)
    rows = [[cell_of(value) for value in row[:-2]] for row in found]
    columns = [column for column, _ in columns_of(saved.rule)[:-2]]
    context = {"name": name, "columns": columns, "rows": rows[:_MOST_ROWS], "is_cut": len(rows) > _MOST_ROWS}
    context |= {"onward": onward, "numeric": _numeric(saved.rule)}
    return page(request, "items", f"Items of {name}", **context)


def chart(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    """Charts a field over time. It is fetched after the table, since it reads all of history."""
    rule = rules.get(store, name).rule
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
        for item, shown, moment, value in run_query(stores.info(store).place, sql, {"history": True}, 20_000).rows:
            if item not in titles:
                titles[item] = str(shown) if str(shown) not in titles.values() else f"{shown} ({item})"
            points[titles[item]].append((moment, value))
    except (KeepnetError, IndexError) as error:
        return render(request, "keepnet/parts/preview.html", {"error": str(error)})
    return render(
        request, "keepnet/parts/chart.html", {"chart": charts.lines(points), "empty": "No item has a value for this."}
    )


def download(request: HttpRequest, store: Store, name: str) -> HttpResponseBase:
    format = one_of("csv", "jsonl", "json", "parquet")(request.GET.get("format", "csv"))
    items = rules.items(store, rules.get(store, name), history="history" in request.GET)
    with tempfile.TemporaryDirectory(prefix="keepnet-", ignore_cleanup_errors=True) as scratch:
        items.write(path := Path(scratch, "items"), format)
        return FileResponse(path.open("rb"), as_attachment=True, filename=f"{name}.{format}")


def _numeric(rule: Rule) -> list[str]:
    return [field.name for field in rule.fields if field.type in ("number", "integer") and not field.many]
