"""A saved rule's items: a table, downloads, a field over time, and one item's history."""

import json
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase

from keepnet import clock
from keepnet.api.resources import attention, rules
from keepnet.api.sandbox import running as sandbox
from keepnet.api.stores import Store
from keepnet.errors import KeepnetError, UsageError
from keepnet.history.item_history import NOT_SOUGHT, Key, Observation, keys_among
from keepnet.output.writers import cell_of
from keepnet.query.rewrite import quoted
from keepnet.scraping.samples import Item
from keepnet.settings.rules.definition import Rule
from keepnet.settings.values import one_of
from keepnet.web import charts
from keepnet.web.access import in_sandbox, number, page, part
from keepnet.web.tables import Cell, cell, table_of

_ROWS, _MOST_ROWS = 100, 1000
_SERIES = 8
_QUICK_SEARCH, _LONG_SEARCH = 0.3, 60  # seconds, for an item that has left its page


class Span(NamedTuple):
    """Runs that saw an item the same."""

    first: Observation
    last: Observation
    cells: list[tuple[Cell, str]]  # each with how it differs from the span before


def listing(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    saved, text = rules.get(store, name), request.GET.get("q", "").strip()
    start = (number(request, "crawl") or 0, number(request, "after") or 0)
    sample = rules.some_items(store, saved, start, 100 * _ROWS if text else _ROWS)
    names = [*sample.names, "_url"]
    found = [one for one in sample.items if text.lower() in " ".join(cell_of(one.get(key)) for key in names).lower()]
    table = table_of(names, ([item.get(key) for key in names] for item in found[:_MOST_ROWS]))
    links = [
        urlencode({"crawl": one["_crawl"], "url": one["_url"], "key": json.dumps(key)})
        for one, key in zip(found[:_MOST_ROWS], keys_among(found, sample, saved.rule), strict=False)
    ]
    context = {"table": table, "rows": list(zip(links, table.rows, strict=True)), "is_cut": len(found) > _MOST_ROWS}
    context |= {"onward": sample.onward, "numeric": saved.rule.numeric_names, "text": text}
    context["concerns"] = list(attention.of_rule(store, saved))
    is_news = sample.onward is None and start == (0, 0) and not context["concerns"]
    warnings = [line for line in sample.health.warnings if is_news or not line.startswith("No items")]
    return page(request, "items", f"Items of {name}", name=name, warnings=warnings, **context)


def history(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    saved, key, crawl = rules.get(store, name), key_in(request), request.GET.get("crawl", "")
    finder = rules.item_history(store, saved, crawl, key)
    seen = finder.observations(request.GET.get("url", ""), _LONG_SEARCH if "further" in request.GET else _QUICK_SEARCH)
    items = [one.item for one in seen if one.item]
    names = [
        *dict.fromkeys(column for item in items for column in item if not column.startswith("_") and column not in key)
    ]
    believed = [(clock.from_datetime(one.at), one.item) for one in seen if one.item and not one.note]
    plots = [
        (
            field,
            charts.lines(
                {field: [(at, item[field]) for at, item in believed if item[field] is not None]}, is_zoomed=True
            ),
        )
        for field in saved.rule.numeric_names[:4]
        if field in names
    ]
    return page(
        request,
        "item",
        title := title_of(items[-1] if items else {}, key, saved.rule),
        name=name,
        crawl=crawl,
        key=key,
        alert=urlencode({"rule": name, "key": json.dumps(key), "title": title}),
        url=items[-1]["_url"] if items else None,
        names=names,
        spans=_spans_of(seen, names)[::-1],
        plots=plots,
        has_duplicates=finder.has_duplicates,
        is_unsearched=any(one.note == NOT_SOUGHT for one in seen),
    )


def key_in(request: HttpRequest) -> Key:
    try:
        return msgspec.json.decode(request.GET.get("key", "{}"), type=dict[str, str])
    except msgspec.MsgspecError:
        raise UsageError("That address names no item. Open the item from its rule's list.") from None


def title_of(item: Item, key: Key, rule: Rule) -> str:
    texts = [item.get(field.name) for field in rule.fields if field.type == "text" and not field.many]
    named = [value for name, value in key.items() if value and "://" not in value]
    return str(next(filter(None, [", ".join(named[:2]), *texts, *key.values()]), "An item"))[:100]


def _spans_of(seen: list[Observation], names: list[str]) -> list[Span]:
    spans, before = [], dict[str, Any]()
    for _, group in groupby(seen, lambda one: (one.note, one.item and repr([one.item.get(name) for name in names]))):
        first, *rest = group
        values = {name: first.item.get(name) for name in names} if first.item else {}
        cells = [(cell(value), _change(before[name], value) if before else "") for name, value in values.items()]
        spans.append(Span(first, rest[-1] if rest else first, cells))
        before = values if values and not first.note else before
    return spans


def _change(old: Any, new: Any) -> str:
    if old != new and type(old) in (int, float) and type(new) in (int, float):
        return f"{'▲' if new > old else '▼'} {abs(new - old):,.10g}"
    return "changed" if old != new else ""


def chart(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    """Charts a field over time. It is fetched after the table, since it reads all of history."""
    rule = rules.get(store, name).rule
    try:
        field = (
            next((one for one in rule.numeric_names if one == request.GET.get("field")), None) or rule.numeric_names[0]
        )
        texts = [one.name for one in rule.fields if one.type == "text" and not one.many]
        keys = rule.key or ["_url"] * rule.has_one_item_a_page
        label = " || ', ' || ".join(f"{quoted(key)}::VARCHAR" for key in keys) or "'mean'"
        title = f"min({quoted(texts[0])})" if keys and texts else "NULL"
        wanted = request.GET.get("item", "").lower().replace("'", "''")
        sql = f"""WITH points AS (SELECT {label} AS item, {title} AS title, min(epoch_ms(_fetched_at)) AS moment,
                avg({quoted(field)}) AS value FROM {quoted(name)}
                WHERE {quoted(field)} IS NOT NULL GROUP BY 1, _crawl, _run)
            SELECT item, coalesce(title, item), moment, value FROM points
            WHERE contains(lower(concat(item, ' ', title)), '{wanted}')
            QUALIFY dense_rank() OVER (ORDER BY item) <= {_SERIES} ORDER BY item, moment"""
        points = defaultdict(list)
        titles: dict[str, str] = {}
        found = in_sandbox(request, sandbox.QUERY, sql=sql, which={"history": True}, most_rows=20_000)
        for item, shown, moment, value in found["rows"]:
            if item not in titles:
                titles[item] = str(shown) if str(shown) not in titles.values() else f"{shown} ({item})"
            points[titles[item]].append((moment, value))
    except (KeepnetError, IndexError) as error:
        return part(request, "notices", error=str(error))
    return part(request, "chart", chart=charts.lines(points), label=field, empty="No item has a value for this.")


def download(request: HttpRequest, store: Store, name: str) -> HttpResponseBase:
    format = one_of("csv", "jsonl", "json", "parquet")(request.GET.get("format", "csv"))
    items = rules.items(store, rules.get(store, name), history="history" in request.GET)
    with tempfile.TemporaryDirectory(prefix="keepnet-", ignore_cleanup_errors=True) as scratch:
        items.write(path := Path(scratch, "items"), format)
        return FileResponse(path.open("rb"), as_attachment=True, filename=f"{name}.{format}")
