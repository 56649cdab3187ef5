"""How many connections a run may have, within the limit on open files."""

import sys
from typing import NamedTuple

_WANTED_FILES = 10_240
_OTHER_FILES = 100
_RUN_FILES = 12  # libcurl's own, the selector, the segment and its lock
_KEPT_FOR_A_REQUEST = 16  # at 4 requests a second and 60 ms an answer, 4 hosts keep a slot busy; the rest is room


class Connections(NamedTuple):
    in_flight: int
    kept: int  # open ones, and so the hosts that can be worked on together without a handshake for each request


def connections_for(concurrency: int) -> Connections:
    room = spare_files()
    in_flight = min(concurrency, room // 4)  # a request that is connecting takes up to three files more
    return Connections(in_flight, min(max(_KEPT_FOR_A_REQUEST * in_flight, 256), room - 3 * in_flight))


def spare_files() -> int:
    """Gives how many files a process may open for all its runs together."""
    return max(_open_files() - _OTHER_FILES, 4)


def files_for(requests: int, concurrency: int) -> int:
    """Gives the most files that a run takes for hosts which allow so many requests at once in all."""
    in_flight, kept = connections_for(concurrency)
    return _RUN_FILES + min(requests, kept) + 3 * min(requests, in_flight)


def _open_files() -> int:
    if sys.platform == "win32":
        return 512  # what its event loop can watch
    import resource

    # Systems allow a process 256 or 1,024 unless it asks for more.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(_WANTED_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return max(soft, wanted)
