"""The SQL console."""

import io
from typing import Any

from django.http import HttpRequest, HttpResponse

from keepnet.api.resources import rules, stores
from keepnet.api.stores import Store
from keepnet.errors import UsageError
from keepnet.output.writers import cell_of, write_csv
from keepnet.settings.rules.definition import PLAIN_TABLES
from keepnet.web import sandbox
from keepnet.web.access import page

_ROWS_SHOWN, _ROWS_DOWNLOADED = 1000, 100_000
_EXAMPLE = "SELECT crawl, status, count(*) AS pages\nFROM pages GROUP BY ALL ORDER BY ALL"


def console(request: HttpRequest, store: Store) -> HttpResponse:
    query, at, history = (
        request.POST.get("query", _EXAMPLE),
        request.POST.get("at", "").strip(),
        "history" in request.POST,
    )
    context: dict[str, Any] = {
        "query": query,
        "at": at,
        "history": history,
        "tables": [*PLAIN_TABLES, *rules.list_rules(store)],
    }
    if request.method == "POST":
        is_download = "download" in request.POST
        which = {"history": history, "until" if history else "at": at or None}
        try:
            result = sandbox.run_query(
                stores.info(store).place,
                query.replace("\r\n", "\n"),
                which,
                _ROWS_DOWNLOADED if is_download else _ROWS_SHOWN,
            )
            if is_download and result.is_cut:
                raise UsageError("That is too much to download from here. Run it with `keepnet sql -o FILE`.")
        except UsageError as error:
            context["error"] = str(error)
        else:
            if is_download:
                return _as_csv(result)
            context |= {
                "result": result,
                "columns": result.columns,
                "rows": [list(map(cell_of, row)) for row in result.rows],
            }
    return page(request, "sql", "SQL", **context)


def _as_csv(result: sandbox.QueryResult) -> HttpResponse:
    file = io.BytesIO()
    write_csv(file, result.columns, map(tuple, result.rows))
    return HttpResponse(
        file.getvalue(), "text/csv; charset=utf-8", headers={"Content-Disposition": 'attachment; filename="rows.csv"'}
    )
