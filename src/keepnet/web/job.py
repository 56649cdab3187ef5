"""One run or replay, in a process of its own: `python -m keepnet.web.job STORE ACTION ID`."""

import signal
import sys
from contextlib import closing

from keepnet import clock
from keepnet.api.running import Crawl
from keepnet.checking.checker import Checker
from keepnet.checking.inputs import Inputs
from keepnet.crawling.control import Control, StoppedError
from keepnet.crawling.orders import Order
from keepnet.crawling.schedules import NotDueError, due_time
from keepnet.errors import BusyError, KeepnetError
from keepnet.scraping.replay import replay
from keepnet.settings.check import CheckSettings
from keepnet.settings.schema import build, read_values
from keepnet.settings.starts import Starts
from keepnet.store.crawls import CRAWL, crawl_with_id, note_trouble
from keepnet.store.folder import Folder
from keepnet.store.rules import note_rule_trouble, saved_rules

# The other actions are for a crawl or a check: run, restart, retry, due and resume.
RULE_ACTIONS = ("replay", "retry-failures")


def main(store: str, action: str, target: int) -> None:
    with Folder(store) as folder:
        if action in RULE_ACTIONS:  # a kill loses nothing here, so SIGTERM needs no handler
            for saved in (saved for saved in saved_rules(folder.db).values() if saved.id == target):
                try:
                    note_rule_trouble(folder.db, saved.id, None)
                    replay(folder, saved, retry_failed=action == "retry-failures")
                except KeepnetError as error:
                    note_rule_trouble(folder.db, saved.id, str(error))
            return
        control = Control()
        signal.signal(signal.SIGTERM, lambda *_: control.stop("SIGTERM"))
        try:
            _run(folder, action, target, control)
        except (NotDueError, BusyError, StoppedError):  # another server was first, or this one is ending
            return
        except KeepnetError as error:
            note_trouble(folder.db, target, str(error))


def _run(folder: Folder, action: str, crawl_id: int, control: Control) -> None:
    crawl = crawl_with_id(folder.db, crawl_id)
    due_at = (due_time(folder.db, crawl, clock.now()) or 0) if action in ("due", "resume") else None
    restart = action == "restart"
    if crawl.kind == CRAWL:
        order = Order(Starts(), crawl.name, restart=restart, retry_failed=action == "retry", due_at=due_at)
        with closing(Crawl(order, folder.path, None)) as job:
            job.run(control)
    else:
        settings = build(CheckSettings, read_values(CheckSettings, crawl.settings))
        checker = Checker(Inputs(crawl.urls), settings, control, restart=restart, name=crawl.name, due_at=due_at)
        checker.run(folder.path)


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    except KeepnetError as error:
        sys.exit(f"Error: {error}")
