"""Tells all of a run's fetchers at once that some host has asked for a pause. The shared clock says which."""

import mmap
import os
from pathlib import Path

_SIZE = 8


class PauseSignal:
    def __init__(self, spool: Path) -> None:
        with (spool / "pauses").open("a+b") as file:
            file.truncate(_SIZE)
            self._memory = mmap.mmap(file.fileno(), _SIZE)

    @property
    def token(self) -> bytes:
        """Gives a value that changes with each pause."""
        return self._memory[:]

    def announce(self) -> None:
        self._memory[:] = os.urandom(_SIZE)

    def close(self) -> None:
        self._memory.close()
