"""Times are tested as lower bounds from a moment before the requests, which a busy machine can't break."""

import socket
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from support.running import PATIENCE, cli, crawl, error_of, process, reason_for, wait_until
from support.site import after, assert_spaced, hang, in_turn, links, numbered_pages, redirect, reply

import keepnet
from keepnet.crawling.download.robots import Robots


def robots(text):
    return reply(text, type="text/plain")


def assert_all_spaced(site, started, interval):
    """Counts from the start, which covers robots.txt, and again from its request, which leaves start-up out."""
    assert_spaced(site.log, started, interval)
    assert_spaced(site.log[1:], site.log[0].at, interval)


def test_the_check_of_spacing_fails_for_a_burst_after_a_slow_start():
    site = SimpleNamespace(log=[SimpleNamespace(at=60 + turn * 0.01) for turn in range(6)])
    with pytest.raises(AssertionError):
        assert_all_spaced(site, 0, 0.2)


def test_robots_rules(site):
    rules = (
        b"User-agent: *\n# gr\xfc\xdfe\nDisallow: /*?sort=\nDisallow: /*.bak$\nDisallow: /shop/\nAllow: /shop/help\n"
    )
    site["/robots.txt"] = robots(b"\xef\xbb\xbf" + rules)
    site["/"], site["/go"] = (
        links("/l?sort=a", "/x.bak", "/shop/cart", "/x.bak.html", "/shop/help", "/go"),
        redirect("/shop/x"),
    )
    assert "4 barred by robots.txt" in crawl(site).summary
    assert site.requested == ["/", "/go", "/shop/help", "/x.bak.html"]
    assert (len(site.requests_for("/robots.txt")), reason_for(site.url + "x.bak")) == (1, "robots")
    assert cli("show", site.url + "robots.txt").data.endswith(rules)
    assert "/x.bak" in crawl(site, "--ignore-robots")


def test_robots_is_read_for_our_name_through_redirects(site, other):
    site["/robots.txt"], site["/"] = redirect(other.url + "r"), links("/a", "/b")
    other["/r"] = robots("User-agent: Keepnet/1.0\nDisallow: /a\n\nUser-agent: foobot\nDisallow: /b\n")
    assert crawl(site).keys() == {"/", "/b"}
    assert crawl(site, "--user-agent", "Mozilla/5.0 (compatible; FooBot/1.0)").keys() == {"/", "/a"}


@pytest.mark.parametrize("answer", [reply("<h1>Down</h1>", 503), hang], ids=["503", "stall"])
def test_nothing_is_crawled_while_robots_is_unavailable(site, answer):
    site["/robots.txt"], site["/"] = answer, "home"
    assert "robots.txt could not be read" in error_of("crawl", site.url, "--timeout", "1s", "--max-retries", 0)
    assert site.requested == []


def test_a_dead_host_fails_and_is_not_called_barred(site, dead_url):
    site["/"] = links(dead_url + "x")
    assert crawl(site, "--span-hosts", "--max-retries", 0)[dead_url + "x"]["error"] == "connection-refused"


def test_the_rate_covers_robots_redirects_and_retries(site):
    site.update({"/": links("/a", "/b", "/c"), "/a": redirect("/d"), "/b": in_turn(reply(status=500), "ok")})
    started = time.time()
    crawl(site, "--rate", "300/m")
    assert_all_spaced(site, started, 0.2)


def test_crawl_delay_only_slows(site):
    numbered_pages(site, 4)
    site["/robots.txt"] = robots("User-agent: *\nCrawl-delay: 0.3\n")
    started = time.time()
    crawl(site, "--rate", "100/s")
    assert_all_spaced(site, started, 0.3)


@pytest.mark.slow
def test_two_processes_share_one_rate(site):
    numbered_pages(site, 20)
    gate = threading.Event()
    site["/"] = after(gate, links("/p/0"))
    with (
        process("crawl", site.url, "--name", "a", "--rate", "15/s") as one,
        process("crawl", site.url, "--name", "b", "--rate", "15/s") as two,
    ):
        wait_until(lambda: len(site.requests_for("/")) == 2)
        started = time.time()
        gate.set()
        assert (one.wait(PATIENCE), two.wait(PATIENCE)) == (0, 0)
    assert_spaced([request for request in site.log if request.path.startswith("/p/")], started, 1 / 15)


def test_requests_in_flight_are_capped(site):
    lock, counts = threading.Lock(), {"now": 0, "most": 0}
    full = threading.Event()

    def slow(request):
        with lock:
            counts["now"] += 1
            counts["most"] = max(counts.values())
            if counts["now"] == 3:
                full.set()
        full.wait(60)
        time.sleep(0.02)
        with lock:
            counts["now"] -= 1
        return "ok"

    site.update({"/": links(*(f"/{n}" for n in range(20)))} | {f"/{n}": slow for n in range(20)})
    crawl(site, "--host-concurrency", 3)
    assert counts["most"] == 3


@pytest.mark.parametrize("form", ["seconds", "with a unit", "date"])
@pytest.mark.slow
def test_retry_after_is_waited_out(site, form):
    def throttle(request):
        value = {"seconds": "2", "with a unit": "2s", "date": formatdate(request.at + 3, usegmt=True)}[form]
        return reply(status=429, headers={"Retry-After": value})

    site["/"] = in_turn(throttle, "ok")
    assert crawl(site)["/"]["status"] == 200
    first, second = site.requests_for("/")
    assert second.at - first.at >= 1.99


def test_a_paused_host_holds_up_no_other(site, other):
    """The paused host's wait is longer than any test, so the other can only finish beside it."""
    site["/"] = reply(status=503, headers={"Retry-After": "250"})
    paths = numbered_pages(other, 30)
    with process("crawl", site.url, other.url, "--concurrency", 1):
        wait_until(lambda: other.requested == paths and site.requested)
    assert site.requested == ["/"]


def test_a_host_that_sends_us_away_is_left_alone(site):
    site["/"] = links(*(f"/{n}" for n in range(40)))
    site.update({f"/{n}": reply(status=429, headers={"Retry-After": "86400"}) for n in range(40)})
    run = keepnet.crawl(site.url, host_concurrency=1)
    assert (run.statuses[429], run.skipped) == (5, {"throttled": 35})


@pytest.mark.slow
def test_hosts_that_never_answer_make_way_for_one_that_does(site, make_site):
    """They take every slot, and without room being made the healthy site would wait out an hour."""
    dead = [make_site() for _ in range(3)]
    for one in dead:
        one["/"] = hang
    site.update({f"/{number}": links(f"/{number + 1}") for number in range(20)})
    with process(
        "crawl", site.url + "0", *(one.url for one in dead), "--name", "s", "--concurrency", 3, "--timeout", "1h"
    ):
        wait_until(lambda: "/20" in site.requested)
    assert all(len(one.requested) <= 2 for one in dead)


def test_a_robots_file_that_left_the_cache_is_not_asked_for_again(make_site, monkeypatch):
    monkeypatch.setattr("keepnet.crawling.download.robots._CACHE_SIZE", 2500)
    sites, sizes, remember = [make_site() for _ in range(5)], [], Robots._remember
    monkeypatch.setattr(Robots, "_remember", lambda *given: (remember(*given), sizes.append(len(given[0]._known)))[0])
    for one in sites:
        one["/robots.txt"], one["/"] = robots("User-agent: *\nDisallow: /b"), links("/a", "/b")
    keepnet.crawl([one.url for one in sites], name="s")
    assert [sorted(request.path for request in one.log) for one in sites] == [["/", "/a", "/robots.txt"]] * 5
    assert (max(sizes), len(sizes) > 5) == (2, True)


@pytest.mark.parametrize("dead", [12, 200])
def test_names_that_are_slow_to_fail_hold_up_no_other_host(site, monkeypatch, dead):
    """They fail only once the live host has been crawled."""
    is_done, look_up = threading.Event(), socket.getaddrinfo

    def fake(name, *rest, **options):
        if name == "live.test":
            return look_up("127.0.0.1", *rest, **options)
        is_done.wait(PATIENCE)
        raise socket.gaierror(socket.EAI_NONAME, "no such name")

    monkeypatch.setattr(socket, "getaddrinfo", fake)
    site["/"], site["/last"] = links("/last"), lambda request: is_done.set() or "last"
    urls = [*(f"http://dead{number}.test/" for number in range(dead)), f"http://live.test:{site.port}/"]
    started = time.monotonic()
    run = keepnet.crawl(urls, name="s", max_retries=0, timeout="1h", rate="off", allow_private=dead > 20, processes=1)
    assert (run.pages, run.errors, time.monotonic() - started < PATIENCE) == (2, {"no-such-host": dead}, True)
