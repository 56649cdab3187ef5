from hypothesis import given, settings
from hypothesis import strategies as st
from support.engine_parts import begun_run, link_at

from keepnet.crawling.frontier.referrals import SeenCache, pack_referred, unpack_referred
from keepnet.model import State
from keepnet.store.rows.captures import Capture

SITE = "http://site.test/"


def test_each_link_is_queued_once_or_skipped_with_its_reason():
    with begun_run([SITE], exclude=("private",), depth=1) as run, run.db.transaction():
        links = [SITE + "a", SITE + "a", SITE + "private", "http://other.test/", "mailto:a@b.c", SITE + "x/x/x/x/"]
        run.discovery.offer_links(SITE, [(link_at(1), links), (link_at(2), [SITE + "deep", SITE + "a"])], list, None)
        assert [visit.url for visit in run.discovery.settle()] == [SITE + "a"]
        reasons = [run.visits.find(url).reason for url in (*links[2:], SITE + "deep")]
        assert reasons == ["exclude", "off-site", "scheme", "trap", "depth"]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 6), st.booleans()), max_size=20))
def test_depth_is_the_least_offered_in_any_order(offers):
    with begun_run([SITE], depth=3) as run, run.db.transaction():
        queued = []
        for page, depth, settles in offers:
            run.discovery.offer([f"{SITE}{page}"], link_at(depth))
            queued += run.discovery.settle() if settles else []
        queued += run.discovery.settle()
        least = {f"{SITE}{page}": depth for page, depth, _ in sorted(offers, reverse=True)}
        assert sorted(visit.url for visit in queued) == sorted(url for url, depth in least.items() if depth <= 3)
        for url, depth in least.items():
            visit = run.visits.find(url)
            assert (visit.depth, visit.state) == (depth, State.QUEUED if depth <= 3 else State.SKIPPED)


def test_a_start_url_that_redirects_widens_the_site():
    with begun_run([SITE]) as run, run.db.transaction():
        run.discovery.offer(["http://new.test/a"], link_at(1))
        run.discovery.follow_redirect(
            run.visits.find(SITE), Capture(1, 1, "answer", "redirected", 301, redirect="http://new.test/")
        )
        run.discovery.offer(["http://new.test/a"], link_at(1))
        assert [visit.url for visit in run.discovery.settle()] == ["http://new.test/", "http://new.test/a"]
        assert run.discovery.scope_version == 1


def test_a_fetcher_sends_a_link_again_only_at_a_lesser_depth():
    seen = SeenCache()
    sent = [
        seen.take_new(urls, link_at(depth))
        for urls, depth in ((["a"], 3), (["a", "b"], 3), (["a", "b"], 4), (["b"], 2))
    ]
    assert sent == [["a"], ["b"], [], ["b"]]


@given(st.integers(0, 500))
def test_links_are_the_same_after_packing(count):
    referred = [(link_at(1), [f"{SITE}{number}" for number in range(count)])]
    assert unpack_referred(*pack_referred(referred)) == referred
