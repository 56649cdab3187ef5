"""Live displays, and stopping cleanly on a signal."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from keepnet.api.types import Control
from keepnet.cli.terminal import Terminal
from keepnet.model import StopReason
from keepnet.wording import bytes_text, one_line, plural

if TYPE_CHECKING:
    from rich.console import RenderableType

STOP_STATUSES = {StopReason.SIGINT: 130, StopReason.SIGTERM: 143, StopReason.STOP: 143, StopReason.CLOSED_OUTPUT: 141}
_REFRESHES = 4  # a second


@contextmanager
def stopping_on_signals(control: Control) -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        if control.stopped_by is not None:  # asked twice: the store is as safe against this as against kill -9
            signal.signal(number, signal.SIG_DFL)
        control.stop(StopReason(signal.Signals(number).name))

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def live(terminal: Terminal, status: Callable[[], tuple[int, int, str]], *, enabled: bool = True) -> Iterator[None]:
    """Shows a progress bar. `status` gives what is done, the total, and the words beside the bar."""
    if not (enabled and terminal.shows_progress):
        yield
        return
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def render() -> "RenderableType":
        done, total, words = status()
        grid = Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(total or None, done, width=12), Text(words, no_wrap=False))
        return grid

    with Live(
        get_renderable=render,
        console=terminal.console,
        refresh_per_second=_REFRESHES,
        transient=True,
        redirect_stdout=False,
    ):
        yield


def run_status(control: Control) -> Callable[[], tuple[int, int, str]]:
    recent: deque[tuple[float, int]] = deque(maxlen=5 * _REFRESHES)

    def status() -> tuple[int, int, str]:
        now, done = time.monotonic(), control.done
        recent.append((now, done - control.done_before))
        speed = max(0, recent[-1][1] - recent[0][1]) / max(now - recent[0][0], 0.25)
        words = (
            f"{'Stopping' if control.stopped_by else control.stage}: {done:,} done, {control.queued:,} queued, "
            f"{speed:,.{int(speed < 100)}f} pages/s, {plural(control.errors, 'error')}"
            + (f", {bytes_text(control.size)}" if control.size else "")
        )
        if (left := control.waiting_until - now) > -0.3 and control.waiting_for:
            words += f"\nWaiting for {one_line(control.waiting_for)}" + (f", {left:.0f} s" if left > 1.5 else "")
        elif control.in_flight:
            words += f"\nWaiting for {plural(control.in_flight, 'answer')}"
        return done, done + control.queued, words

    return status
