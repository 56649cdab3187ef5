"""What the processes and threads of one worker share."""

import logging
import mmap
import os
import socket
import time
from typing import Any

from keepnet import broker
from keepnet.store.cluster.workers import open_for_worker
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")

news = logging.getLogger("keepnet.worker")  # a line for each turn, where `log` has one for each URL

_REPEAT_AFTER = 60.0


class Node:
    def __init__(self, place: str, app: Any) -> None:
        self.place, self._app = place, app
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        # Celery signals only its main process, and this byte is shared with the processes that it forks.
        self._leaving = mmap.mmap(-1, 1)
        self._said: dict[str, float] = {}

    @property
    def is_leaving(self) -> bool:
        return bool(self._leaving[0])

    def leave(self) -> None:
        self._leaving[0] = 1

    def open(self) -> Storage:
        return open_for_worker(self.place)

    def wake(self, queue: str, task: str = broker.WORK, argument: object = None) -> None:
        if not self.is_leaving and not broker.send(self._app, task, queue, argument or queue):
            self.complain("The broker does not answer. No work is lost, and it goes on when the broker is back.")

    def complain(self, trouble: object) -> None:
        """Logs a trouble, at most once a minute, since an outage meets every try."""
        now = time.monotonic()
        self._said = {text: at for text, at in self._said.items() if at > now - _REPEAT_AFTER}
        if (text := str(trouble).replace(": run it again.", ".")) not in self._said:
            self._said[text] = now
            log.warning("%s", text)
