"""The console's queries run in a child process that can open no file, with limits on time, memory and rows."""

import json
import os
import subprocess
import sys
import threading
from itertools import islice
from typing import Any, NamedTuple

from keepnet.errors import KeepnetError, UsageError
from keepnet.procpool.process import child_environment

SECONDS = float(os.environ.get("KEEPNET_SQL_SECONDS") or 30)
MEGABYTES = 1024
_LONGEST_CELL = 100_000
_LARGEST_RESULT = 50_000_000
# The rest of the server's environment may hold the crawls' secrets.
_PASSED_ON = ("PATH", "PYTHONPATH", "LANG", "TMPDIR", "TEMP", "SYSTEMROOT", "HOME", "SSL_CERT_FILE")
_STORE_KEYS = ("PG", "AWS_", "KEEPNET_S3_")
_slots = threading.BoundedSemaphore(2)


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]
    is_cut: bool


def run_query(store: object, sql: str, which: dict[str, Any], most_rows: int) -> QueryResult:
    if not _slots.acquire(timeout=SECONDS):
        raise UsageError("Other queries are still running. Try again in a moment.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "keepnet.web.sandbox"],
            input=json.dumps([str(store), sql, which, most_rows]).encode(),
            capture_output=True,
            timeout=SECONDS,
            env={
                name: value
                for name, value in child_environment().items()
                if name in _PASSED_ON or name.startswith(_STORE_KEYS)
            }
            | {"OPENBLAS_NUM_THREADS": "1"},
        )
    except subprocess.TimeoutExpired:
        raise UsageError(
            f"The query was stopped after {SECONDS:g} s. Narrow it, or run it with `keepnet sql`."
        ) from None
    finally:
        _slots.release()
    if done.returncode:
        raise UsageError(
            f"The query needed more than {MEGABYTES} MB, or crashed. Narrow it, or run it with `keepnet sql`."
        )
    answer = json.loads(done.stdout)
    if isinstance(answer, str):
        raise UsageError(answer)
    return QueryResult(*answer)


def _answer(store: str, sql: str, which: dict[str, Any], most_rows: int) -> QueryResult:
    from keepnet.api.stores import Store, bounded_query
    from keepnet.output.writers import cell_of

    with Store(store) as opened:
        answer = bounded_query(opened, sql, which, MEGABYTES // 2)
        rows: list[list[Any]] = []
        size = 0
        for row in islice(answer.tuples(), most_rows + 1):
            if len(rows) == most_rows or size > _LARGEST_RESULT:
                return QueryResult(answer.names(), rows, True)
            rows.append(
                [
                    value if type(value) in (int, float) or value is None else cell_of(value)[:_LONGEST_CELL]
                    for value in row
                ]
            )
            size += len(str(rows[-1]))
        return QueryResult(answer.names(), rows, False)


def _serve() -> None:
    if sys.platform != "win32":
        import resource

        # DuckDB's own memory limit is not a hard one; and the child must end even if the server is killed.
        resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (600, 600))
    try:
        answer: object = _answer(*json.load(sys.stdin))
    except KeepnetError as error:
        answer = str(error)
    print(json.dumps(answer), flush=True)
    os._exit(0)  # a query that was cut short has nothing to tidy


if __name__ == "__main__":
    _serve()
