"""Runs that nobody watches: those that a schedule, a worker or the admin starts. Trouble is noted in the store."""

from contextlib import closing

from keepnet import clock
from keepnet.api.running import Crawl
from keepnet.checking.checker import Checker
from keepnet.checking.inputs import Inputs
from keepnet.crawling.run.progress import Control, StoppedError
from keepnet.crawling.run.request import RunRequest
from keepnet.crawling.run.schedule import NotDueError, due_time
from keepnet.errors import BusyError, KeepnetError
from keepnet.scraping.replay import replay
from keepnet.settings.check import CheckSettings
from keepnet.settings.schema import build, read_values
from keepnet.settings.starts import Starts
from keepnet.store.rows.crawls import CRAWL, crawl_with_id, note_trouble
from keepnet.store.rows.rules import note_rule_trouble, rule_with_id
from keepnet.store.rows.start_lists import start_urls
from keepnet.store.storage import Storage


def run_crawl(storage: Storage, crawl_id: int, action: str, control: Control) -> None:
    """A crawl or a check. The action is run, restart, retry, due or resume."""
    try:
        crawl, restart = crawl_with_id(storage.db, crawl_id), action == "restart"
        due_at = (due_time(storage.db, crawl, clock.now()) or 0) if action in ("due", "resume") else None
        if crawl.kind == CRAWL:
            request = RunRequest(Starts(), crawl.name, restart=restart, retry_failed=action == "retry", due_at=due_at)
            request.detach = storage.broker is not None
            with closing(Crawl(request, storage.place, None)) as job:
                job.run(control)
        else:
            settings = build(CheckSettings, read_values(CheckSettings, crawl.settings))
            checker = Checker(
                Inputs(start_urls(storage.db, crawl.starts)),
                settings,
                control,
                restart=restart,
                name=crawl.name,
                due_at=due_at,
            )
            checker.run(storage.place)
    except (NotDueError, BusyError, StoppedError):  # another process was first, or this one is ending
        return
    except KeepnetError as error:
        note_trouble(storage.db, crawl_id, str(error))


def run_rule(storage: Storage, rule_id: int, *, retry_failed: bool) -> None:
    if saved := rule_with_id(storage.db, rule_id):
        try:
            note_rule_trouble(storage.db, rule_id, None)
            replay(storage, saved, retry_failed=retry_failed)
        except KeepnetError as error:
            note_rule_trouble(storage.db, rule_id, str(error))
