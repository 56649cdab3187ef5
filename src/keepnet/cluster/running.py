"""`keepnet worker`: Celery's own worker, with our flags and our logs."""

import logging
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress

from celery import signals
from celery.exceptions import SecurityWarning

from keepnet.cluster.node import log
from keepnet.cluster.tasks import worker_app
from keepnet.crawling.render.browser import find_browser
from keepnet.errors import UnreachableError, UsageError
from keepnet.settings.files import Pathish
from keepnet.store.cluster.workers import RENDER
from keepnet.store.storage import Storage


def run_worker(
    store: Pathish | None,
    queues: tuple[str, ...],
    processes: int,
    handler: logging.Handler,
    on_ready: Callable[[], None],
) -> int:
    """Runs a worker until a signal, whose number it gives."""
    if not queues:
        raise UsageError("--queues: name fetch, scrape or render.")
    if RENDER in queues:
        find_browser(None)
    app, stopped_by = worker_app(store), [0]
    for name in ("celery", "kombu", "multiprocessing"):
        logging.getLogger(name).setLevel(logging.WARNING)
        logging.getLogger(name).addHandler(handler)
    logging.getLogger("keepnet.worker").setLevel(logging.INFO if log.isEnabledFor(logging.WARNING) else logging.NOTSET)
    # About running as root, and about late acknowledgements, which we don't use.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    app.conf.worker_cancel_long_running_tasks_on_connection_loss = True
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: on_ready(), weak=False)
    signals.worker_shutting_down.connect(lambda sig, **_: stopped_by.append(signal.Signals[sig]), weak=False)
    without = dict.fromkeys(("without_gossip", "without_mingle", "without_heartbeat"), True)
    app.Worker(queues=queues, concurrency=processes, quiet=True, redirect_stdouts=False, **without).start()
    with suppress(UnreachableError):  # raises if it has left because the store was upgraded
        Storage(store).close()
    return stopped_by[-1]
