"""Ends a run: works out what it says about the site and whether that is believed, and then saves it at a stroke."""

from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.run.absences import gone_urls
from keepnet.crawling.run.explanations import why_nothing_started
from keepnet.crawling.run.quarantine import ItemCounter, has_lasted, quarantine_of
from keepnet.crawling.run.request import saved_settings
from keepnet.errors import KeepnetError
from keepnet.model import FAILURE_NOTES, Skip, StopReason
from keepnet.store import Database
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.absences import believe_refusals, mark_gone, refusals_in
from keepnet.store.rows.tallies import tally_of
from keepnet.store.rows.visits import Visits


class Conclusion(NamedTuple):
    limit: StopReason | None
    failure: str | None  # why no start URL gave a page
    is_complete: bool
    stopped_by: StopReason | None
    quarantine: runs.Quarantine | None = None

    @property
    def is_withheld(self) -> bool:
        return self.quarantine is not None and self.quarantine.is_withheld


def conclude(db: Database, run: runs.SavedRun, limit: StopReason | None, count_items: ItemCounter) -> Conclusion:
    """Judges a run that has stopped fetching. This may take long, so call it outside any transaction."""
    limit, now = limit or run.earlier_limit, clock.now()
    if limit is None and Skip.HOST_LIMIT in tally_of(db, run.id).skipped:
        limit = StopReason.MAX_PAGES_PER_HOST
    failure = why_nothing_started(db, Visits(db, run.id)) if run.starts else None
    noted = (StopReason(note) for note in FAILURE_NOTES if Visits(db, run.id).noted(note, 0)[0])
    stopped_by = limit or (StopReason.START_FAILED if failure else next(noted, None))
    conclusion = Conclusion(limit, failure, stopped_by is None and not run.is_partial, stopped_by)
    if crawls.crawl_with_id(db, run.crawl_id).kind != crawls.CRAWL:
        return conclusion

    def mark_absences() -> None:
        if run.number > 1:
            mark_gone(db, run, gone_urls(db, run) if conclusion.is_complete else (), now)

    mark_absences()
    if quarantine := quarantine_of(db, run, saved_settings(run), count_items, now):
        return conclusion._replace(quarantine=quarantine)
    # After the judgement, since these losses have waited as long as a quarantine would have them wait.
    if lasting := [one for one in refusals_in(db, run.id) if has_lasted(one.times, one.first_at, now)]:
        believe_refusals(db, run.id, lasting)
        mark_absences()
    return conclusion


def end(db: Database, run: runs.SavedRun, conclusion: Conclusion) -> None:
    visits, (limit, _, is_complete, stopped_by, quarantine) = Visits(db, run.id), conclusion
    if limit is not None:
        runs.note_limit(db, run.id, limit)  # so that a kill while the queue is given up can't make the run complete
        visits.leave_queued(limit)
    if not visits.has_queued():
        runs.forget_budgets_and_robots(db, run.id)
    with db.transaction(runs.topic_of(run.id)):
        if visits.has_queued():
            name = crawls.crawl_with_id(db, run.crawl_id).name
            raise KeepnetError(f"{name} still has URLs queued, so its run was not ended. Run it again to go on.")
        runs.set_quarantine(db, run.id, quarantine)
        runs.end_run(db, run.id, stopped_by, is_complete=is_complete)
