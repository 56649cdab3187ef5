"""What another thread, or a signal handler, can see of a run and do to it."""

import time
from collections import Counter
from dataclasses import dataclass, field

from keepnet.model import StopReason


class StoppedError(BaseException):
    """The work was saved and ended early. Like KeyboardInterrupt, it is no fault."""

    def __init__(self, reason: StopReason) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass
class Control:
    stage: str = "Starting"
    done: int = 0
    done_before: int = 0  # by earlier processes, if the run was resumed
    queued: int = 0
    errors: int = 0
    in_flight: int = 0
    size: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    cut_short: Counter[str] = field(default_factory=Counter)  # pages, by the limit that they passed
    waiting_for: str = ""
    waiting_until: float = 0
    started: float = field(default_factory=time.monotonic)
    stopped_by: StopReason | None = None

    def stop(self, reason: StopReason) -> None:
        self.stopped_by = self.stopped_by or reason

    def raise_if_stopped(self) -> None:
        if self.stopped_by is not None:
            raise StoppedError(self.stopped_by)

    def note_wait(self, cause: str, seconds: float) -> None:
        now = time.monotonic()
        if seconds > 0.05 and (now > self.waiting_until or now + seconds > self.waiting_until):
            self.waiting_for, self.waiting_until = cause, now + seconds
