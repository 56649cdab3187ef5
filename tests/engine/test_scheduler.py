from collections import Counter, defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st
from support.engine_parts import begun_run

from keepnet.crawling.frontier.scheduler import Scheduler


def urls(hosts, pages):
    return [f"http://h{host}.test/{page}" for host in range(hosts) for page in range(pages)]


def shares(assigned):
    return {fetcher: [(one.host, one.share) for one in own] for fetcher, own in assigned.items()}


@settings(max_examples=60)
@given(st.integers(1, 4), st.integers(1, 7), st.sampled_from([0.0, 4.0]), st.integers(1, 4), st.randoms())
def test_each_url_is_finished_once_and_no_host_is_overdrawn(hosts, concurrency, rate, most_hosts, chance):
    """Fetchers come, go, finish claims and give them back, in any order."""
    with begun_run(urls(hosts, 40), host_concurrency=concurrency, rate=rate) as run:
        scheduler, fetchers, now = Scheduler(run.frontier, run.policy, most_hosts), [0], 0.0
        held, share, finished = defaultdict(list), {}, []
        while True:
            now += chance.choice([0.001, 0.2, 3])
            if chance.random() < 0.1:
                fetchers = chance.sample(range(5), chance.randint(1, 4))
            for fetcher, assignments in scheduler.assign(fetchers, now).items():
                for one in assignments:
                    held[fetcher, one.host] += one.visits
                    share[fetcher, one.host] = one.share
            in_flight = Counter()
            for (fetcher, host), visits in held.items():
                in_flight[host] += min(len(visits), share[fetcher, host])
            assert max(in_flight.values()) <= concurrency
            assert len(+in_flight) <= most_hosts
            if scheduler.is_idle:
                break
            visits = chance.choice([visits for visits in held.values() if visits])
            for _ in range(chance.randint(1, len(visits))):
                if len(finished) < 30 and chance.random() < 0.2:
                    run.frontier.requeue(scheduler.take_back(visits.pop().url_id))
                finished += [scheduler.finish(visits.pop().url_id, now).url] if visits else []
                if not visits:
                    break
        assert sorted(finished) == sorted(urls(hosts, 40))


def test_a_host_with_no_rate_is_split_and_a_polite_one_is_not():
    with begun_run(urls(1, 100), host_concurrency=5, rate=0.0) as run:
        scheduler = Scheduler(run.frontier, run.policy, 10)
        assert scheduler.fetchers_wanted() == 5
        assert sorted(shares(scheduler.assign([1, 2], 0)).values()) == [[("h0.test", 2)], [("h0.test", 3)]]
    with begun_run(urls(1, 100), host_concurrency=5, rate=4.0) as run:
        scheduler = Scheduler(run.frontier, run.policy, 10)
        assert scheduler.fetchers_wanted() == 1
        assert list(shares(scheduler.assign([1, 2], 0)).values()) == [[("h0.test", 5)]]


def test_many_polite_hosts_want_many_fetchers():
    with begun_run(urls(100, 1), rate=4.0) as run:
        scheduler = Scheduler(run.frontier, run.policy, 1000)
        assert (scheduler.fetchers_wanted(), len(scheduler.assign([1, 2, 3, 4], 0))) == (4, 4)


def test_a_quick_fetcher_is_given_more_ahead():
    with begun_run(urls(1, 500), host_concurrency=1, rate=0.0) as run:
        scheduler, sizes = Scheduler(run.frontier, run.policy, 10), []
        for _ in range(4):
            (assignment,) = scheduler.assign([1], 0)[1]
            sizes.append(len(assignment.visits))
            for visit in assignment.visits:
                scheduler.finish(visit.url_id, 0)
    assert sizes == [8, 16, 32, 64]


def test_claims_behind_slow_requests_are_recalled_only_if_another_fetcher_could_take_them():
    for fetchers, stalled in (([1], []), ([1, 2], [(1, "h0.test"), (2, "h0.test")])):
        with begun_run(urls(1, 100), rate=0.0) as run:
            scheduler = Scheduler(run.frontier, run.policy, 10)
            scheduler.assign(fetchers, 0)
            assert (scheduler.stalled(1), sorted(scheduler.stalled(10))) == ([], stalled)
