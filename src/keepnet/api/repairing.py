"""`repair`: fetches again what the archive has lost of each crawl's last run, and writes off the rest."""

from contextlib import closing
from typing import NamedTuple

from keepnet.api.running import Crawl
from keepnet.crawling.control import Control
from keepnet.crawling.orders import Order
from keepnet.errors import StartError
from keepnet.settings.starts import Starts
from keepnet.store.crawls import CRAWL
from keepnet.store.losses import crawls_with_losses, write_off_losses
from keepnet.store.runs import last_run
from keepnet.store.segments import check_archive
from keepnet.store.storage import Storage
from keepnet.store.verification import Verification, verify
from keepnet.store.visits import Visits


class Repaired(NamedTuple):
    was_sound: bool
    refetched: int
    restored: int  # older captures of the same bytes
    lost: list[str]
    after: Verification
    troubles: list[str]


def repair(storage: Storage, control: Control) -> Repaired:
    db, refetched, troubles = storage.db, 0, []
    for place in db.column("SELECT DISTINCT place FROM segment"):
        check_archive(place)  # a disk that is not mounted has lost nothing
    control.stage = "Verifying"
    if (found := verify(storage)).ok:
        return Repaired(True, 0, 0, [], found, [])
    for crawl in crawls_with_losses(db):
        run = last_run(db, crawl.id) if crawl.kind == CRAWL else None
        count = sum(1 for _ in Visits(db, run.id).with_lost_bodies()) if run and run.urls == crawl.urls else 0
        if count:
            order = Order(Starts(), crawl.name, retry_failed=True, local=True, is_repair=True)
            with closing(Crawl(order, storage.place, None)) as job:
                try:
                    job.run(control)
                except StartError as error:
                    troubles.append(f"{error} Go on later with: keepnet crawl --name {crawl.name} --retry-failed")
            control.raise_if_stopped()
            refetched += count
    control.stage = "Rewriting segments"
    return Repaired(False, refetched, *write_off_losses(storage), verify(storage), troubles)
