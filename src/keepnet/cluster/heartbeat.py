"""Renews a process's leases, on a thread and a connection of its own, since the engines' may wait for a lock."""

import faulthandler
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from keepnet.cluster.lease import Lease
from keepnet.cluster.node import Node
from keepnet.errors import StoreError
from keepnet.store.cluster import leases

_PERIOD = 2.0
_HUNG = 300


def keep_renewing(node: Node, held: Callable[[], list[Lease]], has_leases: threading.Event) -> None:
    """Runs for ever. It holds a connection only while `has_leases` is set."""
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        while has_leases.wait():
            with suppress(StoreError), node.open() as storage:
                while has_leases.is_set():
                    # Needs no GIL, so it ends a process that is stuck in a parser. Celery starts another.
                    faulthandler.dump_traceback_later(_HUNG, file=nowhere, exit=True)
                    for lease in held():
                        asked_at = (time.monotonic(), time.time())
                        if leases.renew(storage.db, lease.id):
                            lease.note_renewal(*asked_at)
                    time.sleep(_PERIOD)
            faulthandler.cancel_dump_traceback_later()
            time.sleep(0.5)
