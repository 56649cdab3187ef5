"""Begins or resumes a run, and queues its start URLs."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.referrals import Referral
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.run.progress import Control
from keepnet.crawling.run.request import scope_of
from keepnet.crawling.run.schedule import NotDueError
from keepnet.errors import UsageError
from keepnet.model import FAILURES, Skip, StopReason, Use, Via
from keepnet.page.linking.links import Details
from keepnet.settings.following import following_in
from keepnet.store import Database, in_batches
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.activity import forget_old_activity
from keepnet.store.rows.robots import forget_robots
from keepnet.store.rows.visits import Visit, Visits
from keepnet.urls.keys import key_for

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
        details = None if (body := plan.policy.following.body) is None else Details(body)
        discovery.offer([key_for(url, body) for url in part], Referral(Use.PAGE, 0, Via.START, details=details))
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
        runs.note_start(db, run_id, crawl.starts.id, is_partial=plan.is_partial)
        if resumed:
            forget_robots(db, run_id)
        queued = _starts_queued(plan, crawl, resumed)
        if must_revise := queued == runs.UNJUDGED or plan.retry_failed:
            runs.note_starts_queued(db, run_id, queued)
        else:
            queue_starts(queued)
    if must_revise:
        if queued == runs.UNJUDGED:
            _judge_again(db, plan, discovery)
        if plan.retry_failed:
            troubled = (one for one in discovery.visits.troubled() if one.reason not in (Skip.LIMIT, Skip.HOST_LIMIT))
            _in_turns(db, discovery, discovery.ask_again, troubled)
        with db.transaction(runs.topic_of(run_id)):
            queue_starts(queued := max(queued, 0))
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
    is_same_crawl = is_same_crawl and following_in(last.settings if last else {}).body == plan.policy.following.body
    if plan.retry_failed and not is_same_crawl:
        raise UsageError(f"{plan.name} has no run to mend yet. Run it without --retry-failed first.")
    goes_on = last and is_same_crawl and not plan.restart and (last.finished_at is None or plan.retry_failed)
    # Whoever starts this may have seen the crawl as due before it was stopped, so that is asked again under its lock.
    may_resume = last and goes_on and (plan.resumes_stopped or not runs.is_stop_requested(db, last.id))
    if plan.due_at is not None and not (crawls.claim_due_time(db, crawl.id, plan.due_at) or may_resume):
        raise NotDueError
    crawls.note_trouble(db, crawl.id, None)
    if last and goes_on:
        is_cut_short = last.finished_at is not None and last.stopped_by not in FAILURES
        runs.reopen_run(db, last, plan.run_settings, last.stopped_by if is_cut_short else last.earlier_limit)
        return last.id, last
    if last and last.finished_at is None:
        runs.end_run(db, last.id, StopReason.RESTART, is_complete=False)
    run_id = runs.begin_run(db, crawl.id, crawl.starts.id, plan.run_settings, clock.now()).id
    forget_old_activity(db, crawl.id, run_id, clock.now())
    return run_id, None


def _starts_queued(plan: Plan, crawl: crawls.SavedCrawl, resumed: runs.SavedRun | None) -> int:
    if resumed is None:
        return 0
    has_new_scope = scope_of(plan.run_settings) != scope_of(resumed.settings)
    if resumed.starts_queued == runs.UNJUDGED or (has_new_scope and not plan.retry_failed):
        return runs.UNJUDGED
    return resumed.starts_queued if resumed.starts == crawl.starts and not has_new_scope else 0


def _judge_again(db: Database, plan: Plan, discovery: Discovery) -> None:
    """Judges all that is not yet visited anew, from the stored links."""
    visits, policy = discovery.visits, plan.policy
    visits.forget_unvisited()
    runs.forget_budgets_and_robots(db, visits.run_id)
    _in_turns(db, discovery, discovery.follow_again if discovery.reads_pages else discovery.replay, visits.done())
    # Sitemaps come from visiting a start URL; and links that were read another way won't do.
    starts = visits.starts() if policy.settings.sitemaps else ()
    for asked_again in (starts, visits.read_otherwise(policy.reading.signature)):
        _in_turns(db, discovery, discovery.ask_again, asked_again)


def _in_turns(db: Database, discovery: Discovery, step: Callable[[Visit], None], visits: Iterable[Visit]) -> None:
    def write(batch: list[Visit]) -> None:
        for visit in batch:
            step(visit)
        discovery.settle()

    db.write_in_turns(in_batches(visits), write, runs.topic_of(discovery.visits.run_id))
