"""The library's warnings, for the page that caused them. In a log, nobody would see them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def captured_warnings(*, every_thread: bool = False) -> Iterator[list[str]]:
    """Collects what this thread, or any, logs meanwhile."""
    lines, thread = list[str](), threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (every_thread or record.thread == thread) and record.getMessage() not in lines:
                lines.append(record.getMessage())

    logging.getLogger("keepnet").addHandler(collector := Collector(logging.WARNING))
    try:
        yield lines
    finally:
        logging.getLogger("keepnet").removeHandler(collector)
