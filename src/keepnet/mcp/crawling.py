"""The tool `crawl`: bounded runs in the background, under names that no other crawl has."""

import hashlib
import threading
from concurrent.futures import Future, wait
from contextlib import closing

from keepnet.api import threads
from keepnet.api.crawls import request_of
from keepnet.api.running import Crawl, Crawled
from keepnet.api.types import FAULTS, SKIPS, Control
from keepnet.errors import OverloadError, StartError, UsageError
from keepnet.mcp.replies import line_of, reply
from keepnet.model import Fault, StopReason
from keepnet.settings.starts import Starts, default_name

MOST_PAGES = 1000
_LIMITS = {"max_time": "10m", "max_size": "5MB", "host_concurrency": 2}
_AT_ONCE = 2
_PATIENCE, _TIME_TO_SAVE = 40, 10  # seconds. Clients often give a tool a minute


class Crawler:
    def __init__(self, place: str, *, allow_private: bool) -> None:
        self._place, self._allow_private, self._lock = place, allow_private, threading.Lock()
        self._jobs: dict[str, tuple[Future[Crawled], Control]] = {}

    def crawl(self, url: str, depth: int | None, max_pages: int) -> str:
        starts = Starts([url])
        if starts.accounts or not starts.urls[0].startswith(("http://", "https://")):
            raise UsageError("url: give an http or https address, with no password in it.")
        # A narrower run under the same name would mark the other pages as gone.
        digest = hashlib.sha256(repr((starts.urls, depth)).encode()).hexdigest()[:6]
        name = f"mcp-{default_name(starts.urls[0])[:60].rstrip('-')}-{digest}"
        options = {"name": name, "depth": depth, "max_pages": max_pages, "no_parent": True, "restart": True}
        future, control = self._job(name, starts.urls, options | _LIMITS | {"public_only": not self._allow_private})
        if not wait([future], _PATIENCE).done:
            return (
                f"The crawl {name} is still running, with {control.done:,} URLs done. What it has can be read and "
                "searched already. Call crawl again with the same arguments to wait for it."
            )
        with self._lock:
            self._jobs.pop(name, None)
        try:
            return _described(future.result())
        except StartError as error:
            if FAULTS[Fault.PRIVATE].sentence().partition(".")[0] in str(error):
                raise UsageError(
                    "That is a private address. Only the operator can allow it, with --allow-private."
                ) from None
            raise

    def close(self) -> None:
        for _, control in self._jobs.values():
            control.stop(StopReason.STOP)
        wait([future for future, _ in self._jobs.values()], _TIME_TO_SAVE)

    def _job(self, name: str, urls: list[str], options: dict[str, object]) -> tuple[Future[Crawled], Control]:
        control = Control()

        def work() -> Crawled:
            with closing(Crawl(request_of(urls, options), self._place, None)) as job:
                return job.run(control)

        with self._lock:
            if name not in self._jobs:
                if sum(not future.done() for future, _ in self._jobs.values()) >= _AT_ONCE:
                    raise OverloadError(f"{_AT_ONCE} crawls are running already. Wait for one of them.")
                self._jobs[name] = threads.start(work), control
            return self._jobs[name]


def _described(crawled: Crawled) -> str:
    run = crawled.run
    ending = "It is complete." if run.complete else f"It is not complete: it ended by {run.stopped_by or 'trouble'}."
    counts = {
        "statuses": run.statuses,
        "errors": run.errors,
        "skipped": {SKIPS[reason].sentence(): count for reason, count in run.skipped.items()},
    }
    lead = f"Run {run.number} of the crawl {run.crawl} has {run.pages:,} pages. {ending}"
    warnings = [*filter(None, [run.quarantined and f"It is quarantined: {run.quarantined}"]), *crawled.notices]
    return reply(
        lead, line_of(counts), warnings, "Use search, read or sql on it. Crawl it again, and diff gives what changed."
    )
