"""What runs in the sandbox: `python -m keepnet.api.sandbox.tasks` reads a task, and writes its answer, as JSON."""

import json
import math
import os
import sys
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec

from keepnet.api.notices import captured_warnings
from keepnet.api.resources import alerts, rules
from keepnet.api.sandbox.running import MEGABYTES
from keepnet.api.stores import Store, bounded_query
from keepnet.errors import KeepnetError
from keepnet.output.writers import cell_of, json_of, plain
from keepnet.query.parameters import Parameters, with_parameters

_LARGEST_RESULT = 50_000_000
_MESSAGES_SHOWN, _ITEMS_SHOWN = 10, 20


def query(store: Store, sql: str, which: dict[str, Any], most_rows: int, longest: int | None = None) -> dict[str, Any]:
    """Gives columns and rows, and whether there are more. `longest` cuts cells."""
    return _result_of(store, sql, which, most_rows, lambda value: _plain(value, longest))


def rows(store: Store, sql: str, params: Parameters | None, which: dict[str, Any], most_rows: int) -> dict[str, Any]:
    """Gives the same for a program, with each value as the command line writes it in JSON."""
    return _result_of(store, sql if params is None else with_parameters(sql, params), which, most_rows, plain)


def _result_of(
    store: Store, sql: str, which: dict[str, Any], most_rows: int, convert: Callable[[object], object]
) -> dict[str, Any]:
    answer, taken, size = bounded_query(store, sql, which, MEGABYTES // 2), list[list[Any]](), 0
    for row in islice(answer.tuples(), most_rows + 1):
        if len(taken) == most_rows or size > _LARGEST_RESULT:
            return {"columns": answer.names(), "rows": taken, "is_cut": True}
        taken.append(list(map(convert, row)))
        size += len(str(taken[-1]))
    return {"columns": answer.names(), "rows": taken, "is_cut": False}


def alert(store: Store, name: str, table: dict[str, Any], key: list[str]) -> dict[str, Any]:
    """Gives the number of messages that an alert would have sent, and the last few."""
    last = deque(enumerate(alerts.replay(store, alerts.checked(store, name, table), key), 1), _MESSAGES_SHOWN)
    return {"count": last[-1][0] if last else 0, "sent": [(one.title, one.text) for _, one in reversed(last)]}


def mend(store: Store, name: str) -> dict[str, Any]:
    mended = store.mend(name, processes=1)
    sample = rules.try_next_pages(store, mended.rule, (0, 0), _ITEMS_SHOWN, 20)
    rows = [[_plain(item.get(column), 2000) for column in sample.names] for item in sample.items[:_ITEMS_SHOWN]]
    found = {"text": mended.toml, "repairs": msgspec.to_builtins(mended.repairs), "is_sure": mended.is_sure}
    return found | {"columns": sample.names, "rows": rows}


def _plain(value: object, longest: int | None) -> object:
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return value if is_number or value is None else cell_of(value)[:longest]


def _main() -> None:
    if sys.platform != "win32":
        import resource

        # DuckDB's own memory limit is not a hard one; and the child must end even if the server is killed.
        resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (600, 600))
        os.nice(5)
    name, place, arguments = json.load(sys.stdin)
    task: Any = {"query": query, "rows": rows, "alert": alert, "mend": mend}[name]
    try:
        with captured_warnings(every_thread=True) as warnings, Store(place) as store:
            answer: object = task(store, **arguments) | {"warnings": warnings}
    except KeepnetError as error:
        answer = str(error)
    sys.stdout.buffer.write(json_of(answer))
    sys.stdout.flush()
    os._exit(0)  # a query that was cut short has nothing to tidy


if __name__ == "__main__":
    _main()
