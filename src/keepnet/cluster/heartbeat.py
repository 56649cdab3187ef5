"""Renews a process's leases, on a thread and a connection of its own, since the engines' may wait for a lock."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from keepnet.cluster.lease import Lease
from keepnet.cluster.node import Node
from keepnet.errors import StoreError
from keepnet.store.cluster import leases

_PERIOD = 2.0


def keep_renewing(node: Node, held: Callable[[], list[Lease]], has_leases: threading.Event) -> None:
    """Runs for ever. It holds a connection only while `has_leases` is set."""
    while has_leases.wait():
        with suppress(StoreError), node.open() as storage:
            while has_leases.is_set():
                for lease in held():
                    asked_at = (time.monotonic(), time.time())
                    if leases.renew(storage.db, lease.id):
                        lease.note_renewal(*asked_at)
                time.sleep(_PERIOD)
        time.sleep(0.5)
