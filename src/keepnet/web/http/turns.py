"""Has requests that only compute run one after another.

Threads hand the GIL over at each call of SQLite or NumPy. Sixteen at once lost a third of their speed to that.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_TURN = 0.05  # seconds, after which the next request runs beside a slow one


class Turns:
    def __init__(self) -> None:
        self._next_in_line, self._last_is_done = threading.Lock(), threading.Event()
        self._last_is_done.set()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._next_in_line:
            self._last_is_done.wait(_LONGEST_TURN)
            is_done = self._last_is_done = threading.Event()
        try:
            yield
        finally:
            is_done.set()
