"""Starts runs that are due or were interrupted, each in a child process, so that a crash takes nothing else down.

It may start too many: whether a due time is still unclaimed is settled by the child, under the crawl's lock.
"""

import logging
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import cache

from keepnet import clock
from keepnet.crawling.run.schedule import due_time
from keepnet.errors import KeepnetError
from keepnet.model import StopReason
from keepnet.procpool.process import child_environment
from keepnet.store.rows.crawls import SavedCrawl, all_crawls, note_trouble
from keepnet.store.rows.runs import last_run, note_interruption
from keepnet.store.storage import Storage
from keepnet.web.setup import this_server

log = logging.getLogger("keepnet")

_TICK = 1.0
_MOST_RUNS = 8
_MOST_CRASHES = 3
_TIME_TO_SAVE = 10.0
Key = tuple[str, int]  # "crawl" or "rule", and its ID


class Supervisor:
    def __init__(self, store: str) -> None:
        self._store = store
        self._children: dict[Key, subprocess.Popen[bytes]] = {}
        self._stopped: set[Key] = set()
        self._crashes: Counter[int] = Counter()
        self._tried: dict[int, int] = {}  # the last due time for each crawl, so that one that can't start is not spun
        self._to_resume: set[int] | None = None
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._ticked_at = time.monotonic()
        self._thread = threading.Thread(target=self._keep_ticking, name="keepnet-schedules", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def is_ticking(self) -> bool:
        return time.monotonic() - self._ticked_at < 120

    def is_busy(self, key: Key) -> bool:
        return (child := self._children.get(key)) is not None and child.poll() is None

    def launch(self, key: Key, action: str) -> bool:
        """False if that crawl or rule already has a child at work."""
        with self._lock:
            if self.is_busy(key) or self._closing.is_set():
                return False
            self._stopped.discard(key)
            command = [sys.executable, "-P", "-m", "keepnet.web.job", action, str(key[1])]
            environment = child_environment() | {"KEEPNET_STORE": self._store}  # an argument would show its password
            self._children[key] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, env=environment, start_new_session=True
            )
        log.info("%s %s: %s", *key, action)
        return True

    def stop(self, key: Key) -> None:
        """Also reaches a child that has not begun its run yet."""
        with self._lock:
            if self.is_busy(key):
                self._stopped.add(key)
                self._children[key].terminate()

    def close(self) -> None:
        """Children save their work, and the next start resumes it."""
        with self._lock:
            self._closing.set()
            for child in self._children.values():
                child.terminate()
            for child in self._children.values():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_TIME_TO_SAVE)
                child.kill()

    def _keep_ticking(self) -> None:
        while not self._closing.is_set():
            try:
                with Storage(self._store) as storage, self._lock:
                    self._tick(storage)
                self._ticked_at = time.monotonic()
            except (KeepnetError, OSError) as error:
                log.warning("Schedules are waiting: %s", error)
                self._closing.wait(30)
            self._closing.wait(_TICK)

    def _tick(self, storage: Storage) -> None:
        crawls = [crawl for crawl in all_crawls(storage.db, None) if crawl.starts and not crawl.has_files]
        if self._to_resume is None:
            self._to_resume = {crawl.id for crawl in crawls if _was_interrupted(storage, crawl)}
        self._reap(storage, self._to_resume)
        for crawl in crawls:
            due = due_time(storage.db, crawl, clock.now())
            is_new = due is not None and due != self._tried.get(crawl.id)
            if not (is_new or crawl.id in self._to_resume) or len(self._children) >= _MOST_RUNS:
                continue
            if not storage.is_running(crawl.id) and self.launch(("crawl", crawl.id), "due" if is_new else "resume"):
                self._tried[crawl.id] = due or 0
                self._to_resume.discard(crawl.id)

    def _reap(self, storage: Storage, to_resume: set[int]) -> None:
        for (kind, target), child in [item for item in self._children.items() if item[1].poll() is not None]:
            del self._children[kind, target]
            if (kind, target) in self._stopped:
                self._stopped.discard((kind, target))
                if run := last_run(storage.db, target):
                    note_interruption(storage.db, run.id, StopReason.STOP)
                continue
            if kind != "crawl":
                continue
            self._crashes[target] = self._crashes[target] + 1 if child.returncode else 0
            if child.returncode:
                note_trouble(
                    storage.db,
                    target,
                    f"Its process ended with status {child.returncode}. The server's log may say why.",
                )
                if self._crashes[target] < _MOST_CRASHES:
                    to_resume.add(target)


def _was_interrupted(storage: Storage, crawl: SavedCrawl) -> bool:
    """One that a person stopped stays stopped."""
    run = last_run(storage.db, crawl.id)
    return (
        run is not None
        and run.finished_at is None
        and run.queue is None
        and run.stopped_by
        not in (StopReason.STOP, StopReason.TROUBLE, StopReason.SIGINT, StopReason.CANCELLED, StopReason.CLOSED_OUTPUT)
    )


@cache
def the_supervisor() -> Supervisor:
    return Supervisor(this_server().store)
