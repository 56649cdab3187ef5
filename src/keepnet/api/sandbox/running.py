"""Runs a task in a child process, with limits on its time and memory, and ends it when nobody waits for it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from keepnet.errors import OverloadError, UsageError
from keepnet.procpool.process import child_environment

SECONDS = float(os.environ.get("KEEPNET_SQL_SECONDS") or 30)
MEGABYTES = 1024
_AT_ONCE = 6
# The rest of the server's environment may hold the crawls' secrets.
_PASSED_ON = ("PATH", "PYTHONPATH", "LANG", "TMPDIR", "TEMP", "SYSTEMROOT", "HOME", "SSL_CERT_FILE")
_STORE_KEYS = ("PG", "AWS_", "KEEPNET_S3_")
_slots = threading.BoundedSemaphore(_AT_ONCE)


class Task(NamedTuple):
    name: str  # of a function in `tasks`
    noun: str
    advice: str  # for when it passes a limit
    patience: int = 1  # times SECONDS


QUERY = Task("query", "query", "Narrow it, or run it with `keepnet sql`.")
ROWS = QUERY._replace(name="rows")
ALERT = Task("alert", "preview", "The alert can still be saved. `keepnet alerts --replay` has no limit.", 4)
MEND = Task("mend", "mending", "Run `keepnet mend`, which has no limit.", 10)


def run(
    task: Task, store: object, arguments: dict[str, Any], is_abandoned: Callable[[], bool] = bool
) -> dict[str, Any]:
    """Gives the task's answer, with its `warnings`."""
    if not _slots.acquire(timeout=2):
        raise OverloadError(f"{_AT_ONCE} other queries are still running. Cancel one, or try again in a moment.")
    try:
        output = _output_of(task, json.dumps([task.name, str(store), arguments]).encode(), is_abandoned)
    finally:
        _slots.release()
    if isinstance(answer := json.loads(output), str):
        raise UsageError(answer)
    return dict(answer)


def _output_of(task: Task, request: bytes, is_abandoned: Callable[[], bool]) -> bytes:
    environment = {
        name: one for name, one in child_environment().items() if name in _PASSED_ON or name.startswith(_STORE_KEYS)
    }
    deadline = time.monotonic() + (seconds := task.patience * SECONDS)
    with tempfile.TemporaryFile() as given:
        given.write(request)
        given.seek(0)
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "keepnet.api.sandbox.tasks"],
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
    with child:
        try:
            while time.monotonic() < deadline and not is_abandoned():
                with suppress(subprocess.TimeoutExpired):
                    output = child.communicate(timeout=0.2)[0]
                    if child.returncode:
                        raise UsageError(f"The {task.noun} needed more than {MEGABYTES} MB, or crashed. {task.advice}")
                    return output
            raise UsageError(f"The {task.noun} was stopped after {seconds:g} s. {task.advice}")
        finally:
            child.kill()
            with suppress(AttributeError, OSError):  # and its helpers, where there are process groups
                os.killpg(child.pid, signal.SIGKILL)
