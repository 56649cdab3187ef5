"""The SQL console."""

import io
from typing import Any
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse

from keepnet.api.resources import rules
from keepnet.api.sandbox import running as sandbox
from keepnet.api.stores import Store
from keepnet.errors import UsageError
from keepnet.output.writers import write_csv
from keepnet.query.rewrite import table_name
from keepnet.settings.rules.definition import PLAIN_TABLES
from keepnet.web.access import in_sandbox, page, part
from keepnet.web.tables import LONGEST_CELL, table_of

_ROWS_SHOWN, _ROWS_DOWNLOADED = 1000, 100_000
_EXAMPLE = "SELECT crawl, status, count(*) AS pages\nFROM pages GROUP BY ALL ORDER BY ALL"


def console(request: HttpRequest, store: Store) -> HttpResponse:
    query, at = request.POST.get("query", _EXAMPLE), request.POST.get("at", "").strip()
    history, is_download = "history" in request.POST, "download" in request.POST
    context: dict[str, Any] = {}
    if request.method == "POST":
        which = {"history": history, "until" if history else "at": at or None}
        limits = (
            {"most_rows": _ROWS_DOWNLOADED} if is_download else {"most_rows": _ROWS_SHOWN, "longest": LONGEST_CELL + 1}
        )
        try:
            result = in_sandbox(request, sandbox.QUERY, sql=query.replace("\r\n", "\n"), which=which, **limits)
            if is_download and result["is_cut"]:
                raise UsageError("That is too much to download from here. Run it with `keepnet sql -o FILE`.")
        except UsageError as error:
            context = {"error": str(error)}
        else:
            if is_download:
                return _as_csv(result)
            context = result | {"table": table_of(result["columns"], result["rows"])}
    if request.headers.get("X-Requested-With") == "fetch":
        return part(request, "result", **context)
    tables = [*PLAIN_TABLES, *map(table_name, rules.list_rules(store))]
    return page(request, "sql", "SQL", query=query, at=at, history=history, tables=tables, **context)


def _as_csv(result: dict[str, Any]) -> HttpResponse:
    file = io.BytesIO()
    write_csv(file, result["columns"], map(tuple, result["rows"]))
    headers = {
        "Content-Disposition": 'attachment; filename="rows.csv"',
        "Keepnet-Warnings": quote("\n".join(result["warnings"])[:2000]),
    }
    return HttpResponse(file.getvalue(), "text/csv; charset=utf-8", headers=headers)
