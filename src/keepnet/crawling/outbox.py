"""A fetcher's results on their way to the coordinator: reported in batches, and then made durable."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial

from keepnet.crawling.messages import Claim, Durable, Failed, FromFetcher, Report, Result, Send
from keepnet.errors import StoreError
from keepnet.store.archive.writer import OBJECT_SIZE, Checkpoint, SegmentWriter
from keepnet.store.rows.pending import PendingCapture

_REPORT_PERIOD, _STATUS_PERIOD = 0.03, 0.25
_FILE_PERIOD, _OBJECT_PERIOD = 0.25, 30.0  # an object on S3 can't grow, so each commit takes a whole one
_MOST_UNSYNCED = 5000


class Outbox:
    """A record must be appended in the same step of the event loop as its result is added, or a checkpoint could
    take in a record that no row names.
    """

    def __init__(self, writer: SegmentWriter, send: Send, complete: Callable[[Report], None]) -> None:
        """`complete` adds the state of the fetcher's other parts to a report."""
        self._writer, self._send, self._loop = writer, send, asyncio.get_running_loop()
        self._complete = complete
        self.may_wait = True  # for an archive that is down
        self._report = Report(1)
        self._report_timer = self._loop.call_later(_STATUS_PERIOD, self._send_report)
        self._report_delay = _STATUS_PERIOD
        self._sync_timer: asyncio.TimerHandle | None = None
        self._syncing: asyncio.Future[None] | None = None
        self._is_sync_due = self._is_closed = False
        self._unsynced = self._unsynced_views = 0

    def add(self, result: Result, *, is_awaited: bool) -> None:
        """Adds a result to the next report. `is_awaited` is whether its host is running out of claims."""
        self._report.results.append(result)
        self._unsynced_views += len(result.views or b"")
        self._note_unsynced()
        self._report_within(0 if is_awaited else _REPORT_PERIOD)

    def add_aside(self, key: str, body: str | None, pending: PendingCapture) -> None:
        self._report.asides.append((key, body, pending))
        self._note_unsynced()

    def give_back(self, claim: Claim) -> None:
        self._report.returned.append(claim.visit.url_id)
        self.report_soon()

    def send(self, message: FromFetcher) -> None:
        """Sends a message after all that came before it, such as the cookies that a robots.txt set."""
        if not self._is_closed:
            self._send_report()
            self._send(message)

    def fail(self, error: Exception) -> None:
        self._send(Failed(error))

    def report_soon(self) -> None:
        self._report_within(0)

    async def wait_for_room(self) -> None:
        """Waits while a full batch stands behind one that is not durable yet."""
        while self._syncing is not None and self._is_full:
            await asyncio.wait([self._syncing])

    def sync(self) -> None:
        """Reports, and makes all that was reported durable."""
        if self._is_closed:
            return
        self._send_report()
        self._is_sync_due = self._unsynced > 0
        if not self._is_sync_due or self._syncing is not None:
            return
        if self._sync_timer is not None:
            self._sync_timer.cancel()
        self._sync_timer, self._is_sync_due, self._unsynced, self._unsynced_views = None, False, 0, 0
        try:
            durable = Durable(self._report.serial - 1, self._writer.checkpoint())
        except StoreError as error:
            self._is_closed = True
            self.fail(error)
            return
        self._syncing = self._loop.run_in_executor(
            None, self._writer.make_durable, durable.checkpoint, lambda: self.may_wait
        )
        self._syncing.add_done_callback(partial(self._on_synced, durable))

    def seal(self, checkpoints: Collection[Checkpoint]) -> None:
        self._writer.seal(checkpoints)

    async def close(self) -> None:
        """Drops what is not durable. The writer may be closed afterwards."""
        self._is_closed, self.may_wait = True, False
        for timer in filter(None, (self._report_timer, self._sync_timer)):
            timer.cancel()
        if self._syncing is not None:
            await asyncio.wait([self._syncing])

    @property
    def _is_full(self) -> bool:
        size = self._unsynced_views + self._writer.size * self._writer.commits_whole
        return self._unsynced >= _MOST_UNSYNCED or size >= OBJECT_SIZE

    def _note_unsynced(self) -> None:
        self._unsynced += 1
        if self._sync_timer is None:
            self._sync_timer = self._loop.call_later(
                _OBJECT_PERIOD if self._writer.commits_whole else _FILE_PERIOD, self.sync
            )
        if self._is_full and not self._is_sync_due:
            self.sync()

    def _on_synced(self, durable: Durable, done: "asyncio.Future[None]") -> None:
        self._syncing = None
        if isinstance(error := done.exception(), Exception):
            self._is_closed = True  # a later checkpoint must not vouch for these records
            self.fail(error)
            return
        self._send(durable)
        if self._is_sync_due:
            self.sync()

    def _report_within(self, seconds: float) -> None:
        if seconds < self._report_delay and not self._is_closed:
            self._report_timer.cancel()
            self._report_delay, self._report_timer = seconds, self._loop.call_later(seconds, self._send_report)

    def _send_report(self) -> None:
        self._complete(report := self._report)
        self._report = Report(report.serial + 1)
        self._send(report)
        self._report_timer.cancel()
        self._report_delay, self._report_timer = (
            _STATUS_PERIOD,
            self._loop.call_later(_STATUS_PERIOD, self._send_report),
        )
