"""The links of a check's newest report."""

from collections.abc import Iterator

import msgspec

from keepnet import clock
from keepnet.api.lists.parts import Cursor, Entry, Listing
from keepnet.api.stores import Store, storage_of
from keepnet.checking.results import Link
from keepnet.checking.saved import report_head, reported_links
from keepnet.errors import ConflictError, NotFoundError
from keepnet.store import BATCH
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import last_run


class ReportedLink(Link, kw_only=True):
    """A link, with the first of its places."""

    place_count: int


def report(store: Store, check: SavedCrawl, verdict: str | None, start: Cursor) -> Listing:
    db = storage_of(store).db
    if (head := report_head(db, check.id)) is None:
        raise NotFoundError(f"{check.name} has no report yet. Run it, and wait for the run to finish.")
    versions = (clock.from_datetime(head.made_at) if head.made_at else 0,)

    def entries() -> Iterator[Entry]:
        after = start.skip
        while True:
            links = reported_links(db, check.id, verdict, after, BATCH)
            if report_head(db, check.id) != head or (start.subject and start.versions != versions):
                raise ConflictError(f"{check.name} has a newer report by now. Begin again, without the cursor.")
            for after, saved in links:
                link = msgspec.to_builtins(saved.link) | {"place_count": saved.places}
                yield link, Cursor(skip=after, versions=versions)
            if len(links) < BATCH:
                return

    run, warnings = last_run(db, check.id), list(head.notes)
    if run and head.run and run.number > head.run:
        warnings.append(f"This is the report of run {head.run}. Run {run.number} has made none so far.")
    facts = {"run": head.run, "made_at": head.made_at, "summary": head.summary}
    return Listing(lambda: ReportedLink.__struct_fields__, entries(), facts, lambda: warnings)
