"""The engine has its own thread and event loop, so the blocking calls work in a notebook too."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from keepnet.crawling.run.progress import Control, StoppedError
from keepnet.errors import KeepnetError
from keepnet.model import StopReason

T = TypeVar("T")


def start(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except StoppedError as stop:
            future.set_exception(KeepnetError(f"It was stopped ({stop}), and what it had done is saved."))
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, name="keepnet", daemon=True).start()
    return future


def blocking(work: Callable[[], T], control: Control) -> T:
    """Runs work on its own thread and waits for it.

    On Ctrl-C the work is saved, and then the KeyboardInterrupt goes on.
    """
    future = start(work)
    try:
        while not wait([future], 0.2).done:
            pass
    except BaseException:
        control.stop(StopReason.SIGINT)
        wait([future])
        raise
    return future.result()


async def awaited(future: Future[T], control: Control) -> T:
    """Waits for work on another thread. On cancellation the work is saved first."""
    watched = asyncio.wrap_future(future)
    try:
        await asyncio.wait([watched])
    except asyncio.CancelledError:
        control.stop(StopReason.CANCELLED)
        await asyncio.gather(watched, return_exceptions=True)
        raise
    return watched.result()
