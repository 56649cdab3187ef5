"""Begins or resumes a run, and queues its start URLs."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.referrals import Referral
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.run.progress import Control
from keepnet.crawling.run.request import scope_of
from keepnet.crawling.run.schedule import NotDueError
from keepnet.errors import UsageError
from keepnet.model import Skip, StopReason, Use, Via
from keepnet.store import Database
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.activity import forget_old_activity
from keepnet.store.rows.robots import forget_robots
from keepnet.store.rows.visits import Visits

_STARTS_AT_ONCE = 10_000


class StartedRun(NamedTuple):
    crawl: crawls.SavedCrawl
    run: runs.SavedRun
    discovery: Discovery
    is_resumed: bool


def begin(
    db: Database, plan: Plan, crawl_id: int, control: Control, on_queued: Callable[[int], None] = lambda run_id: None
) -> StartedRun:
    """Begins or resumes a run, under the crawl's lock. `on_queued` runs in the transaction of its last start URL."""
    starts = plan.starts

    def queue_starts(position: int) -> None:
        part = plan.urls[position : position + _STARTS_AT_ONCE]
        discovery.offer(part, Referral(Use.PAGE, 0, Via.START))
        if is_last := position + len(part) >= len(plan.urls):
            discovery.offer(plan.mentions, Referral(Use.MENTION, 1, Via.LINK))
        discovery.settle()
        runs.note_starts_queued(db, run_id, position + len(part))
        if is_last:
            on_queued(run_id)

    last = runs.last_run(db, crawl_id)
    with db.transaction(f"crawl-{crawl_id}"):
        crawl = crawls.save_crawl(db, plan.kind, plan.name, starts, plan.crawl_settings)
        run_id, resumed = _open_run(db, plan, crawl, last)
        discovery = Discovery(db, Visits(db, run_id), plan.policy)
        discovery.load_adopted()
        has_new_scope = resumed is not None and scope_of(plan.run_settings) != scope_of(resumed.settings)
        if resumed:
            forget_robots(db, run_id)
            _resume(plan, discovery, has_new_scope=has_new_scope)
            discovery.settle()
        queued = resumed.starts_queued if resumed and resumed.starts == crawl.starts and not has_new_scope else 0
        runs.note_start(db, run_id, crawl.starts.id, is_partial=plan.is_partial)
        queue_starts(queued)
    if last and not resumed:
        Visits(db, last.id).leave_queued(StopReason.RESTART)
    for position in range(queued + _STARTS_AT_ONCE, len(plan.urls), _STARTS_AT_ONCE):
        db.let_others_write()
        with db.transaction(runs.topic_of(run_id)):
            if runs.is_stop_requested(db, run_id):
                control.stop(StopReason.STOP)
            if control.stopped_by is None:
                queue_starts(position)
                continue
            runs.note_interruption(db, run_id, control.stopped_by)
        control.raise_if_stopped()
    return StartedRun(crawl, runs.run_with_id(db, run_id), discovery, resumed is not None)


def _open_run(
    db: Database, plan: Plan, crawl: crawls.SavedCrawl, last: runs.SavedRun | None
) -> tuple[int, runs.SavedRun | None]:
    """Gives the run's ID and, if it is resumed, the run as it was."""
    is_same_crawl = last is not None and last.starts.fingerprint == crawl.starts.fingerprint
    if plan.retry_failed and not is_same_crawl:
        raise UsageError(f"{plan.name} has no run to mend yet. Run it without --retry-failed first.")
    goes_on = last and is_same_crawl and not plan.restart and (last.finished_at is None or plan.retry_failed)
    if plan.due_at is not None and not (crawls.claim_due_time(db, crawl.id, plan.due_at) or goes_on):
        raise NotDueError
    crawls.note_trouble(db, crawl.id, None)
    if last and goes_on:
        is_cut_short = last.finished_at is not None and last.stopped_by != StopReason.START_FAILED
        runs.reopen_run(db, last, plan.run_settings, last.stopped_by if is_cut_short else last.earlier_limit)
        return last.id, last
    if last and last.finished_at is None:
        runs.end_run(db, last.id, StopReason.RESTART, is_complete=False)
    run_id = runs.begin_run(db, crawl.id, crawl.starts.id, plan.run_settings, clock.now()).id
    forget_old_activity(db, crawl.id, run_id, clock.now())
    return run_id, None


def _resume(plan: Plan, discovery: Discovery, *, has_new_scope: bool) -> None:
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
