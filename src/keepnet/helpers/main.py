"""A helper: reads batches of calls from standard input and answers each batch. It ends when its parent does."""

import faulthandler
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

from keepnet.errors import KeepnetError


class HelperError(Exception):
    """One item could not be worked on. The others are not affected."""


def call(function: Callable[[Any], object], item: object) -> object:
    """The result, or the error as a value."""
    try:
        return function(item)
    except (KeepnetError, OSError) as error:
        return error
    except Exception as error:
        return HelperError(f"{type(error).__name__}: {error}")


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library's stray print can't garble an answer
    while True:
        try:
            patience, function, items = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # This watchdog needs no GIL, so it also ends a parser that is stuck in C.
        faulthandler.dump_traceback_later(patience, exit=True)
        results = [call(function, item) for item in items]
        faulthandler.cancel_dump_traceback_later()
        answers.write(pickle.dumps(results, pickle.HIGHEST_PROTOCOL))
        answers.flush()
