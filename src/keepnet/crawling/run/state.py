"""The first and the last transaction of a run: new or resumed, and then ended with its reason."""

from itertools import chain
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.frontier.discovery import Discovery, Referral
from keepnet.crawling.run.explanations import why_nothing_started
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.run.request import NON_SCOPE_SETTINGS
from keepnet.crawling.run.schedule import NotDueError
from keepnet.errors import UsageError
from keepnet.model import Skip, StopReason, Use
from keepnet.store import Database
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.absences import mark_absences
from keepnet.store.rows.activity import forget_old_activity
from keepnet.store.rows.tallies import tally_of
from keepnet.store.rows.visits import Via, Visits


class StartedRun(NamedTuple):
    crawl: crawls.SavedCrawl
    run: runs.SavedRun
    discovery: Discovery
    is_resumed: bool


def begin(db: Database, plan: Plan) -> StartedRun:
    """Within a transaction, and under the crawl's lock."""
    settings = crawls.as_saved(plan.run_settings)
    crawl = crawls.save_crawl(db, plan.kind, plan.name, plan.urls, plan.crawl_settings)
    last = runs.last_run(db, crawl.id)
    is_same_crawl = last is not None and set(last.urls) == set(plan.urls)
    if plan.retry_failed and not is_same_crawl:
        raise UsageError(f"{plan.name} has no run to mend yet. Run it without --retry-failed first.")
    resumed = (
        last
        if last and is_same_crawl and not plan.restart and (last.finished_at is None or plan.retry_failed)
        else None
    )
    if plan.due_at is not None and not (crawls.claim_due_time(db, crawl.id, plan.due_at) or resumed):
        raise NotDueError
    crawls.note_trouble(db, crawl.id, None)
    if resumed:
        is_cut_short = resumed.finished_at is not None and resumed.stopped_by != StopReason.START_FAILED
        runs.reopen_run(db, resumed, settings, resumed.stopped_by if is_cut_short else resumed.earlier_limit)
        run_id = resumed.id
    else:
        if last and last.finished_at is None:
            Visits(db, last.id).leave_queued(StopReason.RESTART)
            runs.end_run(db, last.id, StopReason.RESTART, is_complete=False)
        run_id = runs.begin_run(db, crawl.id, plan.urls, settings, clock.now()).id
        forget_old_activity(db, crawl.id, run_id, clock.now())
    runs.note_start(db, run_id, is_partial=plan.is_partial)
    discovery = Discovery(db, Visits(db, run_id), plan.policy)
    discovery.catch_up()
    if resumed:
        _take_up(plan, discovery, has_new_scope=_scope_of(settings) != _scope_of(resumed.settings))
    discovery.offer(plan.urls, Referral(Use.PAGE, 0, Via.START))
    discovery.offer(plan.mentions, Referral(Use.MENTION, 1, Via.LINK))
    discovery.settle()
    return StartedRun(crawl, runs.run_with_id(db, run_id), discovery, resumed is not None)


def end(db: Database, crawl: crawls.SavedCrawl, run: runs.SavedRun, limit: StopReason | None) -> str | None:
    """Within a transaction. Gives the reason, if no start URL gave a page."""
    visits, limit, now = Visits(db, run.id), limit or run.earlier_limit, clock.now()
    if limit is not None:
        visits.leave_queued(limit)
    elif Skip.HOST_LIMIT in tally_of(db, run.id).skipped:
        limit = StopReason.MAX_PAGES_PER_HOST
    failure = why_nothing_started(db, visits) if run.urls else None
    is_complete = limit is None and failure is None and not run.is_partial
    if is_complete and run.number > 1 and crawl.kind == crawls.CRAWL:
        mark_absences(db, crawl.id, run.id, now)
    runs.end_run(db, run.id, limit or (StopReason.START_FAILED if failure else None), is_complete=is_complete, at=now)
    return failure


def _scope_of(settings: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in settings.items() if key not in NON_SCOPE_SETTINGS}


def _take_up(plan: Plan, discovery: Discovery, *, has_new_scope: bool) -> None:
    visits, policy = discovery.visits, plan.policy
    if plan.retry_failed:
        for visit in visits.troubled():
            if visit.reason not in (Skip.LIMIT, Skip.HOST_LIMIT):
                discovery.ask_again(visit)
    elif has_new_scope:  # all that is not yet visited is judged again, from the stored links
        visits.forget_unvisited()
        for visit in visits.done():
            discovery.replay(visit)
        discovery.settle()
        # Sitemaps come from visiting a start URL; and links that were read another way won't do.
        starts = visits.starts() if policy.settings.sitemaps else ()
        for visit in chain(starts, visits.read_otherwise(policy.reading.signature)):
            discovery.ask_again(visit)
