"""A file that holds room on a store's disk, since deleting rows takes room before it gives any."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_NAME = "reserve"
_MOST = 4 * 1024**2  # for the log of one batch of deletions, each of which may touch a page of its own
_LEAST = 128 * 1024


def keep_reserve(folder: Path, database: Path) -> None:
    """Grows the reserve to what the database needs, if the disk has twice that to spare."""
    with suppress(OSError), (folder / _NAME).open("ab") as file:
        size = sum(part.stat().st_size for part in folder.glob(f"{database.name}*"))
        lacking = min(_MOST, size + _LEAST) - file.tell()
        if 0 < lacking < shutil.disk_usage(folder).free / 2:
            file.write(os.urandom(lacking))  # a file system that compresses would hold no room for zeros


def release_reserve(folder: Path) -> None:
    """Frees the reserve if the disk is nearly full."""
    with suppress(OSError):
        if shutil.disk_usage(folder).free < 2 * _MOST:
            (folder / _NAME).unlink()
