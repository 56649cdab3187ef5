"""One helper process, as its parent sees it."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from keepnet.errors import KeepnetError
from keepnet.procpool.main import receive, send


class Helper:
    """`ask` and `answer` raise OSError once it has died."""

    def __init__(self) -> None:
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "keepnet.procpool"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=child_environment(),
                start_new_session=True,  # keeps Ctrl-C from it
            )
        except OSError as error:
            raise KeepnetError(f"Can't start a helper process: {error.strerror}. Try --processes 1.") from error
        if sys.platform == "linux":  # so that a batch crosses in one write
            import fcntl

            for pipe in filter(None, (self._process.stdin, self._process.stdout)):
                with suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1024**2)

    def ask(self, function: Callable[[Any], object], items: list[object], timeout: float) -> None:
        assert self._process.stdin is not None
        send(self._process.stdin, (timeout, function, items))

    def answer(self) -> list[object]:
        """Waits for the answer to the oldest open question."""
        assert self._process.stdout is not None
        if not (message := receive(self._process.stdout)):
            raise BrokenPipeError
        return list(pickle.loads(message))

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass


def child_environment() -> dict[str, str]:
    """Gives an environment in which `python -P -m keepnet…` finds this very package, and not the working folder's."""
    paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]
    # Each core has a process already, and NumPy's threads would only spin.
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths)), "OPENBLAS_NUM_THREADS": "1"}
