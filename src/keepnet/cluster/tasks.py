"""The Celery app. It acknowledges messages at once and keeps no result, since leases do the recovery."""

from typing import Any

from celery import signals
from celery.worker import state

from keepnet import broker
from keepnet.api import jobs
from keepnet.cluster.fetching import Dispatcher
from keepnet.cluster.node import Node
from keepnet.cluster.scraping import Scraper
from keepnet.cluster.ticker import Ticker
from keepnet.errors import KeepnetError, UsageError
from keepnet.procpool.pool import Pool
from keepnet.settings.files import Pathish
from keepnet.store.archive.segments import check_archive
from keepnet.store.cluster.workers import FETCH, QUEUES, SCRAPE
from keepnet.store.storage import Storage


def worker_app(store: Pathish | None) -> Any:
    """Tries the store, the archive and the broker first, so that what is wrong is said once and plainly."""
    with Storage(store) as storage:
        if storage.broker is None:
            raise UsageError(f"The store {storage.db.name} has no broker. Give it one with: keepnet init --broker URL")
        broker.check(url := broker.url_of(storage.broker))
        with Pool(check_archive, 1) as pool:  # the S3 client hangs in a forked child once its parent has used it
            list(pool.map([(None, storage.archive)]))
        app = broker.celery_app(url, storage.id)
        node = Node(storage.place, app)
    app.conf.update(
        task_queues={FETCH: {}, SCRAPE: {}},
        task_default_queue=FETCH,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,  # or a busy process would sit on a message that an idle one could use
        worker_proc_alive_timeout=60,
    )
    dispatcher, scraper, ticker = Dispatcher(node), Scraper(node), Ticker(node, lambda: len(state.active_requests))

    @app.task(name=broker.WORK, shared=False)  # type: ignore[untyped-decorator]
    def work(queue: str) -> None:
        try:
            if queue != SCRAPE:
                dispatcher.take_turn(queue)
            elif scraper.take_turn():
                node.wake(queue)
        except KeepnetError as error:
            node.complain(error)

    @app.task(name=broker.CHECK, shared=False)  # type: ignore[untyped-decorator]
    def check(crawl_id: int) -> None:
        try:
            dispatcher.run_check(crawl_id)
        except KeepnetError as error:
            node.complain(error)

    @app.task(name=broker.ALERTS, shared=False)  # type: ignore[untyped-decorator]
    def alerts(_queue: str) -> None:
        try:
            jobs.send_alerts(node.place)
        except KeepnetError as error:
            node.complain(error)

    def on_ready(sender: Any, **_: object) -> None:
        ticker.start(
            [queue for queue in QUEUES if queue in app.amqp.queues.consume_from], sender.controller.concurrency
        )

    def on_shutdown(**_: object) -> None:
        dispatcher.finish()
        ticker.stop()

    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: node.leave(), weak=False)
    signals.worker_process_shutdown.connect(lambda **_: dispatcher.finish(), weak=False)
    signals.worker_shutdown.connect(on_shutdown, weak=False)
    return app
