"""A helper: reads batches of calls from standard input and answers each batch. It ends when its parent does."""

import faulthandler
import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import IO, Any

from keepnet.errors import KeepnetError


class HelperError(Exception):
    """One item could not be worked on. The others are not affected."""


def call(function: Callable[[Any], object], item: object) -> object:
    """Gives the result, or the error as a value."""
    try:
        return function(item)
    except (KeepnetError, OSError) as error:
        return error
    except Exception as error:
        return HelperError(f"{type(error).__name__}: {error}")


def send(pipe: IO[bytes], value: object) -> None:
    message = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    """Reads one message, which is empty if the other end has gone."""
    size = int.from_bytes(pipe.read(8))
    return message if len(message := pipe.read(size)) == size else b""


def collect_garbage_seldom() -> None:
    """Tunes the collector in our own processes. A crawl makes few cycles, and looking for them took a tenth of it."""
    gc.set_threshold(20_000)


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library's stray print can't garble an answer
    collect_garbage_seldom()
    batches: SimpleQueue[bytes] = SimpleQueue()

    def take_in() -> None:
        """Reads the next batch while this one is worked on, so that the parent is never stuck writing it."""
        while message := receive(sys.stdin.buffer):
            batches.put(message)
        os._exit(0)

    threading.Thread(target=take_in, daemon=True).start()
    while True:
        timeout, function, items = pickle.loads(batches.get())
        # This watchdog needs no GIL, so it also ends a parser that is stuck in C.
        faulthandler.dump_traceback_later(timeout, exit=True)
        results = [call(function, item) for item in items]
        faulthandler.cancel_dump_traceback_later()
        send(answers, results)
