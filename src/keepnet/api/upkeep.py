"""Stops and accepts runs, and deletes, prunes and compacts what a store holds."""

import time
from datetime import timedelta

from keepnet import clock
from keepnet.api import alerting
from keepnet.errors import NotFoundError, StoreError, UsageError
from keepnet.settings import values
from keepnet.settings.files import Pathish
from keepnet.store.alerts.definitions import delete_alert, saved_alerts
from keepnet.store.maintenance import compaction, pruning
from keepnet.store.maintenance.locking import MaintenanceReport
from keepnet.store.places import archive_place
from keepnet.store.reading.summaries import Run, describe_run
from keepnet.store.rows import crawls, rules, runs
from keepnet.store.storage import Storage

_STOP_TIMEOUT = 30.0


def stop(storage: Storage, crawl: str) -> bool:
    running = [one for one in crawls.crawls_matching(storage.db, crawl, None) if storage.is_running(one.id)]
    deadline = time.monotonic() + _STOP_TIMEOUT
    for one in running:
        while storage.is_running(one.id):
            if time.monotonic() > deadline:
                raise StoreError(f"{one.name} was asked to stop, and has not. End its process; it can be resumed.")
            runs.request_stop(storage.db, one.id)
            time.sleep(0.05)
    return bool(running)


def accept(storage: Storage, crawl: str, *, sends_alerts: bool = True) -> Run:
    db = storage.db
    saved = crawls.crawl_named(db, crawl)
    with storage.holding(saved.id, saved.name):
        if (run := next((one for one in runs.runs_of(db, saved.id, 2) if one.finished_at), None)) is None:
            raise NotFoundError(f"{crawl} has no finished run. Run it first: keepnet crawl --name {crawl}")
        if run.quarantine:
            runs.accept_run(db, run.id)
    if sends_alerts:
        alerting.dispatch_after_run(storage, lambda: None)
    return describe_run(storage, saved, runs.run_with_id(db, run.id))


def delete(storage: Storage, name: str) -> MaintenanceReport:
    db = storage.db
    chosen = [one for one in crawls.all_crawls(db, None) if one.name == name]
    if not chosen and name in rules.saved_rules(db):
        delete_rule(storage, name)
        return MaintenanceReport()
    if not chosen and name in saved_alerts(db):
        delete_alert(db, name)
        return MaintenanceReport()
    return pruning.delete_crawls(storage, chosen or [crawls.crawl_named(db, name)])


def delete_rule(storage: Storage, name: str) -> None:
    alerts = saved_alerts(storage.db)
    if watchers := [key for key, saved in alerts.items() if saved.alert.rule == name and key != name]:
        raise UsageError(f"An alert watches {name}. Delete that first: keepnet delete {watchers[0]}")
    rules.delete_rule(storage.db, name)


def prune(storage: Storage, older_than: object, crawl: str | None, *, dry_run: bool) -> MaintenanceReport:
    chosen = crawls.crawls_matching(storage.db, crawl, None)
    return pruning.prune(storage, chosen, _cutoff(older_than), dry_run=dry_run)


def compact(storage: Storage, older_than: object, to: Pathish | None, *, pack: bool) -> MaintenanceReport:
    place = None if to is None else archive_place(to)
    return compaction.compact(storage, None if older_than is None else _cutoff(older_than), place, pack=pack)


def _cutoff(age: object) -> int:
    """Reads an age such as 90d, or a time."""
    if isinstance(age, timedelta):
        return clock.now() - int(age.total_seconds() * 1000)
    if str(age).replace(".", "").isdigit() and len(str(age)) != 8:
        raise UsageError(f"--older-than {age} has no unit. Write {age}d for days, or a date such as 2026-03-01.")
    return values.moment(age)
