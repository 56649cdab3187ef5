"""`repair`: a new run of each crawl that has lost pages, which asks only for what the store lacks."""

from contextlib import closing
from typing import NamedTuple

from keepnet.api.running import Crawl
from keepnet.api.stores import Store, storage_of
from keepnet.crawling.run.progress import Control
from keepnet.crawling.run.request import RunRequest
from keepnet.errors import StartError, UsageError
from keepnet.model import is_success
from keepnet.settings.starts import Starts
from keepnet.store.archive.segments import archive_places, check_archive
from keepnet.store.maintenance.losses import Losses, crawls_with_losses, mend_losses
from keepnet.store.maintenance.verification import Verification, verify
from keepnet.store.reading.pages import stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import CRAWL, SavedCrawl
from keepnet.store.storage import Storage

_ANY_AGE = 100 * 365 * 86400.0


class Repaired(NamedTuple):
    refetched: int
    losses: Losses
    troubles: list[str]
    after: Verification


def repair(store: Store, control: Control, *, write_off: bool) -> Repaired | None:
    """Verifies the store and fetches what it has lost. Gives None if it is sound."""
    storage, refetched, troubles = storage_of(store), 0, []
    for place in archive_places(storage):
        check_archive(place)
    control.stage = "Verifying"
    if verify(storage).ok:
        return None
    for crawl in crawls_with_losses(storage.db):
        if crawl.kind == CRAWL and crawl.starts and (before := _count_lost(storage, crawl)):
            try:
                # A run that was interrupted has to end before another can ask again for what it had.
                if _run_again(storage, crawl, control):
                    _run_again(storage, crawl, control)
            except (StartError, UsageError) as error:
                troubles.append(f"{crawl.name}: {error}")
            refetched += before - _count_lost(storage, crawl)
    control.stage = "Rewriting segments"
    return Repaired(refetched, mend_losses(storage, write_off=write_off), troubles, verify(storage))


def _count_lost(storage: Storage, crawl: SavedCrawl) -> int:
    return sum(stored(page).is_lost and is_success(page.status) for page in pages_of_crawl(storage, crawl, Selection()))


def _run_again(storage: Storage, crawl: SavedCrawl, control: Control) -> bool:
    """Runs a crawl for the pages that it lacks, and says whether that resumed a run."""
    with closing(
        Crawl(RunRequest(Starts(), crawl.name, {"max_age": _ANY_AGE}, local=True), storage.place, None)
    ) as job:
        is_resumed = job.run(control).is_resumed
    control.raise_if_stopped()
    return is_resumed
