"""Runs that nobody watches: those that a schedule, a worker or the admin starts. Trouble is noted in the store."""

from contextlib import closing
from enum import StrEnum

from keepnet import clock
from keepnet.api import alerting
from keepnet.api.running import Crawl
from keepnet.checking.checker import Checker
from keepnet.checking.inputs import Inputs
from keepnet.crawling.run.progress import Control, StoppedError
from keepnet.crawling.run.request import RunRequest
from keepnet.crawling.run.schedule import NotDueError, due_time
from keepnet.errors import BusyError, KeepnetError
from keepnet.procpool.pool import cores
from keepnet.scraping.replay import replay
from keepnet.settings.check import CheckSettings
from keepnet.settings.schema import build, read_values
from keepnet.settings.starts import Starts
from keepnet.store.rows.crawls import CRAWL, SavedCrawl, all_crawls, crawl_with_id, note_trouble
from keepnet.store.rows.rules import note_rule_trouble, rule_with_id
from keepnet.store.rows.start_lists import start_urls
from keepnet.store.storage import Storage


class Action(StrEnum):
    RUN = "run"
    RESTART = "restart"
    RETRY = "retry"
    DUE = "due"  # only if its due time is still unclaimed, or its last run is unfinished


def run_crawl(place: str | None, crawl_id: int, action: Action, control: Control) -> None:
    """Runs a saved crawl or check."""
    with Storage(place) as storage:
        try:
            _run(storage, crawl_with_id(storage.db, crawl_id), action, control)
        except (NotDueError, BusyError, StoppedError):  # another process was first, or this one is ending
            return
        except KeepnetError as error:
            note_trouble(storage.db, crawl_id, str(error))


def run_rule(place: str | None, rule_id: int, *, retry_failed: bool, only_missed: bool = False) -> None:
    """Replays a saved rule."""
    with Storage(place) as storage:
        if saved := rule_with_id(storage.db, rule_id):
            try:
                note_rule_trouble(storage.db, rule_id, None)
                replay(storage, saved, retry_failed=retry_failed, only_missed=only_missed)
            except KeepnetError as error:
                note_rule_trouble(storage.db, rule_id, str(error))


def index_pages(place: str | None) -> None:
    """Brings the search index up to date, and leaves a core free."""
    from keepnet.search.indexing import Progress, update
    from keepnet.store.index.batches import Index, index_held

    with Storage(place) as storage, index_held(storage):
        for crawl in all_crawls(storage.db):
            update(storage, Index(storage.db), crawl, Progress(), max(1, cores() - 1))


def send_alerts(place: str | None) -> None:
    with Storage(place) as storage:
        alerting.dispatch_after_run(storage, lambda: None, unattended=True)


def _run(storage: Storage, crawl: SavedCrawl, action: Action, control: Control) -> None:
    restart = action is Action.RESTART
    due_at = (due_time(storage.db, crawl, clock.now()) or 0) if action is Action.DUE else None
    if crawl.kind == CRAWL:
        request = RunRequest(Starts(), crawl.name, restart=restart, retry_failed=action is Action.RETRY, due_at=due_at)
        request.detach = storage.broker is not None
        with closing(Crawl(request, storage.place, None)) as job:
            job.run(control)
    else:
        inputs = Inputs(start_urls(storage.db, crawl.starts))
        settings = build(CheckSettings, read_values(CheckSettings, crawl.settings))
        Checker(inputs, settings, control, restart=restart, name=crawl.name, due_at=due_at).run(storage.place)
