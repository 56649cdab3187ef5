import pytest
from support.engine_parts import begun_run, link_at

from keepnet.crawling.commit import Committer
from keepnet.crawling.frontier.referrals import pack_referred
from keepnet.crawling.messages import Durable, Report, Result
from keepnet.crawling.run import ending
from keepnet.errors import KeepnetError, StoreError
from keepnet.model import Response, Skip, State, Use
from keepnet.page.linking.links import Group, Links
from keepnet.store.archive.writer import Checkpoint
from keepnet.store.rows import runs
from keepnet.store.rows.captures import capture_of
from keepnet.store.rows.pending import PendingCapture
from keepnet.store.rows.tallies import tally_of

SITE = "http://site.test/"


@pytest.fixture
def run():
    with begun_run([SITE]) as run:
        run.committer = Committer(run.db, run.run, run.discovery, run.shard, follows_ahead=True)
        yield run


def report(run, url, links=(), *, fetcher=1, serial=1, visit=None):
    visit = visit or run.visits.find(url)
    packed = Links([Group("a", Use.PAGE, False, list(links))]).pack()
    result = Result(visit.url_id, PendingCapture(capture_of(Response(url, 1, 200)), links=packed))
    result.new_links, result.new_link_count = pack_referred([(link_at(visit.depth + 1, visit.url_id), list(links))])
    run.committer.add(fetcher, Report(serial), [(visit, result)])


def test_a_page_and_its_links_commit_together_once_its_record_is_durable(run):
    run.committer = Committer(run.db, run.run, run.discovery, run.shard, follows_ahead=False)
    report(run, SITE, [SITE + "a"])
    assert (run.committer.needs_sync(is_starved=True, is_idle=False), run.committer.commit().queued) == (True, [])
    run.committer.note_durable(1, Durable(1, None))
    commit = run.committer.commit()
    assert [visit.url for visit in commit.released + commit.queued] == [SITE, SITE + "a"]


def test_links_can_be_queued_ahead_while_rows_wait_for_their_records(run):
    report(run, SITE, [SITE + "a"])
    commit = run.committer.commit()
    assert ([visit.url for visit in commit.queued], commit.pages) == ([SITE + "a"], {})
    assert run.visits.find(SITE).state == State.QUEUED
    report(run, SITE + "a", serial=2)
    run.committer.note_durable(1, Durable(1, None))
    assert [visit.url for visit in run.committer.commit().released] == [SITE]
    assert (tally_of(run.db, run.run.id).progress, run.committer.uncommitted) == ((1, 1, 0), 1)


def test_a_dead_fetchers_results_are_dropped_and_anothers_are_kept(run):
    report(run, SITE, [SITE + "a"])
    run.committer.commit()
    report(run, SITE + "a", fetcher=2)
    for fetcher in (1, 2):
        run.committer.note_durable(fetcher, Durable(1, None))
    assert [visit.url for visit, _ in run.committer.drop(1)] == [SITE]
    assert [visit.url for visit in run.committer.commit().released] == [SITE + "a"]
    assert (run.visits.find(SITE).state, run.committer.is_empty) == (State.QUEUED, True)


def test_a_shorter_path_found_in_flight_is_passed_on(run):
    with run.db.transaction():
        run.discovery.offer([SITE + "a"], link_at(5))
        (claim,) = run.discovery.settle()
        run.discovery.offer([SITE + "a"], link_at(1))
        run.discovery.settle()
    report(run, SITE + "a", [SITE + "b"], visit=claim)
    run.committer.note_durable(1, Durable(1, None))
    run.committer.commit()
    assert [run.visits.find(SITE + name).depth for name in "ab"] == [1, 2]


def test_a_skip_is_saved_with_its_reason(run):
    visit = run.visits.find(SITE)
    run.committer.add(1, Report(1), [(visit, Result(visit.url_id, skip=Skip.ROBOTS))])
    run.committer.note_durable(1, Durable(1, None))
    run.committer.commit()
    assert tally_of(run.db, run.run.id).skipped == {"robots": 1}


def test_nothing_is_saved_for_a_segment_that_was_given_up(run):
    report(run, SITE, [SITE + "a"])
    run.committer.note_durable(1, Durable(1, Checkpoint(99, 100)))
    with pytest.raises(StoreError, match="abandoned"):
        run.committer.commit()
    assert tally_of(run.db, run.run.id).progress == (0, 1, 0)


def test_a_run_with_a_queued_url_cant_be_ended_as_complete(run):
    with pytest.raises(KeepnetError, match="still has URLs queued"), run.db.transaction():
        ending.end(run.db, run.run, ending.Conclusion(None, None, is_complete=True, stopped_by=None))
    assert runs.run_with_id(run.db, run.run.id).finished_at is None
