"""Handing work to a shared store's workers, and following it. Whoever stops following leaves it running."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from keepnet import broker
from keepnet.crawling.commit import Observer
from keepnet.crawling.run import state
from keepnet.crawling.run.explanations import why_nothing_started
from keepnet.crawling.run.local import crawl_for
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.run.progress import Control
from keepnet.errors import BusyError, KeepnetError, StartError, UnreachableError, UsageError, need_cluster_extra
from keepnet.model import StopReason
from keepnet.settings import secrets
from keepnet.settings.following import can_be_imported
from keepnet.settings.schema import as_flag
from keepnet.store.cluster import leases
from keepnet.store.cluster.workers import FETCH, RENDER, processes_on
from keepnet.store.reading.selection import capture_ids_of_run
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.captures import newest_capture_id
from keepnet.store.rows.tallies import NEW_BYTES, tally_of
from keepnet.store.rows.visits import Visits
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")

T = TypeVar("T")

POLL = 0.2
_OUTAGE = 300.0  # of the database, that a follower sits out


def wake(storage: Storage, queue: str) -> None:
    if not (processes := processes_on(storage.db, queue)):
        log.warning("No worker serves the %s queue, so this waits. Start `%s`, or use --local.", queue, _command(queue))
    with broker.celery_app(broker.url_of(storage.broker or ""), storage.id) as app:
        for _ in range(min(processes, 16)):
            broker.send(app, broker.WORK, queue, queue)


def check_broker(storage: Storage) -> None:
    need_cluster_extra("celery", "A store with a broker")
    broker.check(broker.url_of(storage.broker or ""))


def hand_over(storage: Storage, plan: Plan, control: Control) -> tuple[runs.SavedRun, bool]:
    """Gives the run, and whether it was resumed. The same run again, while the workers have it, is only joined."""
    if secrets.WITHHELD in repr(plan.run_settings):
        raise UsageError(
            "Workers get a crawl from the store, which keeps no secret. Write it as env:NAME and set that variable "
            "on the workers, or add --local to crawl in this process."
        )
    if not all(map(can_be_imported, plan.policy.following.hooks)):
        raise UsageError(
            "Workers import a hook, so it can't be a lambda or a function of a script or a notebook. Put it in a "
            "module that they have, or add local=True to crawl in this process."
        )
    db, settings, crawl = storage.db, plan.policy.settings, crawl_for(storage, plan)
    if (
        (run := runs.last_run(db, crawl.id))
        and run.queue
        and plan.due_at is None
        and not (plan.restart or plan.retry_failed)
    ):
        wanted = crawls.as_saved(plan.run_settings)
        other = [as_flag(key) for key in wanted | run.settings if wanted.get(key) != run.settings.get(key)]
        if not (other := other + ["start URLs"] * (run.starts.fingerprint != plan.starts.fingerprint)):
            return run, True
        raise BusyError(
            f"{plan.name} is running on the workers with other settings ({', '.join(other)}). "
            f"Follow it with `keepnet crawl --name {plan.name}`, or end it with `keepnet stop {plan.name}`."
        )
    queue, counts_hosts = FETCH if settings.render == "never" else RENDER, settings.max_pages_per_host is not None
    with storage.holding(crawl.id, plan.name):
        started = state.begin(
            db, plan, crawl.id, control, lambda run_id: leases.hand_over(db, run_id, queue, counts_hosts=counts_hosts)
        )
    return started.run, started.is_resumed


def newest_before(storage: Storage, name: str) -> int:
    """Gives the ID of a crawl's newest capture. Ask before workers can have its run, or their first are missed."""
    crawl = crawls.find_crawl(storage.db, name)
    last = runs.last_run(storage.db, crawl.id) if crawl else None
    return newest_capture_id(storage.db, last.id) if last else 0


def follow_run(storage: Storage, run: runs.SavedRun, control: Control, observers: list[Observer], newest: int) -> None:
    """Follows a run from past a capture, until it ends or is stopped. Raises what it would have raised here."""
    db, queue, control.stage = storage.db, run.queue or FETCH, "Crawling"
    control.done_before = tally_of(db, run.id).progress.done
    troubles: set[str] = set()

    def look() -> bool:
        nonlocal run, newest
        is_running = storage.is_with_workers(run.crawl_id)  # asked first, so that all it did is seen below
        run, tally = runs.run_with_id(db, run.id), tally_of(db, run.id)
        ahead, (done, queued, control.errors) = leases.uncommitted_pages(db, run.id), tally.progress
        control.done, control.queued, control.size = done + ahead, max(0, queued - ahead), tally[NEW_BYTES]
        control.outcomes = tally.outcomes
        if (trouble := crawls.crawl_with_id(db, run.crawl_id).trouble) and run.queue and trouble not in troubles:
            troubles.add(trouble)
            log.warning("The workers will try again. %s", trouble)
        if cause := run.waiting_for if processes_on(db, queue) else f"a worker: start one with `{_command(queue)}`":
            control.note_wait(cause, 1)
        for capture_ids in capture_ids_of_run(db, run.id, newest) if observers else ():
            for observer in observers:
                observer(dict.fromkeys(capture_ids))
            newest = capture_ids[-1]
        return is_running and run.finished_at is None

    while through_outages(storage, look, control):
        control.raise_if_stopped()
        time.sleep(POLL)
    if run.finished_at is None and run.stopped_by == StopReason.TROUBLE:
        raise KeepnetError(f"A worker could not go on: {crawls.crawl_with_id(db, run.crawl_id).trouble}")
    if run.finished_at is None:
        control.stop(StopReason.STOP)
    elif failure := why_nothing_started(db, Visits(db, run.id)):
        raise StartError(failure)


def _command(queue: str) -> str:
    return "keepnet worker" + " --queues render" * (queue == RENDER)


def through_outages(storage: Storage, ask: Callable[[], T], control: Control) -> T:
    deadline = time.monotonic() + _OUTAGE
    while True:
        try:
            return ask()
        except UnreachableError:
            if time.monotonic() > deadline:
                raise
        control.note_wait("the database", 2)
        control.raise_if_stopped()
        time.sleep(1)
        try:
            storage.db.reconnect()
        except UnreachableError:
            continue
