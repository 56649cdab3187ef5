"""Starts runs that are due or were interrupted, each in a child process, so that a crash takes nothing else down.

It may start too many: whether a due time is still unclaimed is settled by the child, under the crawl's lock.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from keepnet.api.jobs import Action
from keepnet.api.resources import crawls, rules
from keepnet.api.resources.activity import alerts_have_work
from keepnet.api.stores import Store
from keepnet.api.types import SavedCrawl
from keepnet.model import StopReason
from keepnet.procpool.process import child_environment
from keepnet.web.setup import this_server

log = logging.getLogger("keepnet")

_TICK, _BETWEEN_ALERTS, _BETWEEN_RULES, _BETWEEN_INDEXINGS = 1.0, 5.0, 3.0, 15.0
_LEAST_RUNS, _MOST_RUNS = 8, 32  # each holds a connection or two, of the 100 that PostgreSQL allows by default
_RUN_MEMORY = 128 * 1024**2  # of a polite crawl, with its fetcher
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_RESUMED = (None, StopReason.SIGTERM)
_MOST_CRASHES = 3
_TIME_TO_SAVE = 10.0
Key = tuple[str, int]  # "crawl", "rule", "alerts" or "index", and its ID


class Supervisor:
    def __init__(self, store: str) -> None:
        self._store, self._most_runs = store, _most_runs()
        self._children: dict[Key, subprocess.Popen[bytes]] = {}
        self._stopped: set[Key] = set()
        self._to_start: set[int] = set()  # crawls that go on with new settings once they have stopped
        self._missed: dict[int, tuple[int, ...]] = {}  # for each rule, the runs that it was last sent through
        self._crashes: Counter[int] = Counter()
        self._tried: dict[int, int] = {}  # the last due time for each crawl, so that one that can't start is not spun
        self._to_resume: set[int] | None = None
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._ticked_at = self._alerts_at = self._rules_at = self._index_at = time.monotonic()
        self._thread = threading.Thread(target=self._keep_ticking, name="keepnet-schedules", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def is_ticking(self) -> bool:
        return time.monotonic() - self._ticked_at < 120

    @property
    def is_full(self) -> bool:
        return sum(map(self.is_busy, list(self._children))) >= self._most_runs

    def is_busy(self, key: Key) -> bool:
        return (child := self._children.get(key)) is not None and child.poll() is None

    def has_job(self, crawl_id: int) -> bool:
        return crawl_id in self._to_start or self.is_busy(("crawl", crawl_id))

    def overview(self, store: Store, crawl: SavedCrawl) -> crawls.Overview:
        # The children are asked first: one that ends after that has by then written all that the store is asked.
        return crawls.overview(store, crawl, has_job=self.has_job(crawl.id))

    def index(self, is_awaited: bool) -> None:
        """Has new pages indexed. While a crawl runs there always are some, so unless someone waits it is seldom."""
        if (is_awaited or time.monotonic() > self._index_at) and self.launch(("index", 0), "index"):
            self._index_at = time.monotonic() + _BETWEEN_INDEXINGS

    def launch(self, key: Key, action: str) -> bool:
        """Starts a child, and gives False if that crawl or rule already has one at work."""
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

    def stop(self, store: Store, crawl: SavedCrawl, *, then_run: bool = False) -> None:
        """Stops a crawl, wherever it runs, and even if it has not begun its run yet."""
        with self._lock:
            crawls.request_stop(store, crawl)
            self._to_start = self._to_start | {crawl.id} if then_run else self._to_start - {crawl.id}
            if self.is_busy(key := ("crawl", crawl.id)):
                self._stopped.add(key)
                self._children[key].terminate()

    def close(self) -> None:
        """Ends all children. They save their work, and the next start resumes it."""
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
                with Store(self._store) as store, self._lock:
                    self._tick(store)
                self._ticked_at = time.monotonic()
            except Exception as error:  # a server whose ticking had ended would never run a schedule again
                log.warning("Schedules are waiting: %s", error)
                self._closing.wait(30)
            self._closing.wait(_TICK)

    def _tick(self, store: Store) -> None:
        if self._to_resume is None:  # one that a person stopped stays stopped
            self._to_resume = {key for key, reason in crawls.unfinished(store).items() if reason in _RESUMED}
        self._reap(store, self._to_resume)
        self._send_alerts(store)
        self._catch_up(store)
        for crawl in [one for one in crawls.list_crawls(store) if one.id in self._to_start] if self._to_start else ():
            is_free = ("crawl", crawl.id) not in self._children and not crawls.is_running(store, crawl)
            if is_free and self.launch(("crawl", crawl.id), Action.RUN):
                self._to_start.discard(crawl.id)
        for crawl, due in crawls.waiting(store, self._to_resume):
            if crawl.id in self._to_resume and crawls.unfinished(store).get(crawl.id) is StopReason.STOP:
                self._to_resume.discard(crawl.id)  # it ran elsewhere when the server started, and was stopped since
                continue
            is_wanted = crawl.id in self._to_resume or due != self._tried.get(crawl.id)
            if is_wanted and len(self._children) < self._most_runs and self.launch(("crawl", crawl.id), Action.DUE):
                self._tried[crawl.id] = due
                self._to_resume.discard(crawl.id)

    def _send_alerts(self, store: Store) -> None:
        if time.monotonic() > self._alerts_at and alerts_have_work(store) and self.launch(("alerts", 0), "alerts"):
            self._alerts_at = time.monotonic() + _BETWEEN_ALERTS

    def _catch_up(self, store: Store) -> None:
        """Takes one rule at a time through runs that it has missed, so that it can be seen to have gone empty."""
        if time.monotonic() < self._rules_at or any(kind == "rule" for kind, _ in self._children):
            return
        for saved in rules.list_rules(store).values():
            missed = rules.runs_missed(store, saved)
            if not {*missed} <= {*self._missed.get(saved.id, ())} and self.launch(("rule", saved.id), "catch-up"):
                self._missed[saved.id] = missed
                return
        self._rules_at = time.monotonic() + _BETWEEN_RULES

    def _reap(self, store: Store, to_resume: set[int]) -> None:
        for (kind, target), child in [item for item in self._children.items() if item[1].poll() is not None]:
            del self._children[kind, target]
            if (kind, target) in self._stopped:
                self._stopped.discard((kind, target))
                crawls.note_stopped(store, target)
                continue
            if kind != "crawl":
                continue
            self._crashes[target] = self._crashes[target] + 1 if child.returncode else 0
            if child.returncode:
                crawls.note_trouble(
                    store,
                    target,
                    f"Its process ended with status {child.returncode}. The server's log may say why.",
                )
                if self._crashes[target] < _MOST_CRASHES:
                    to_resume.add(target)


def _most_runs() -> int:
    """Gives how many runs fit in half of the memory that this machine or its container has."""
    sizes = []
    with suppress(AttributeError, OSError, ValueError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    return max(_LEAST_RUNS, min(_MOST_RUNS, min(sizes, default=0) // 2 // _RUN_MEMORY))


@cache
def the_supervisor() -> Supervisor:
    return Supervisor(this_server().store)
