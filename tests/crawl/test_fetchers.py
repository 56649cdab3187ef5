"""What must hold when a run's pages are fetched by several processes."""

import os
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from support.running import (
    PATIENCE,
    assert_store_is_sound,
    children_of,
    cli,
    crawl,
    error_of,
    in_every_process,
    process,
    records,
    rows_in,
    segments,
    wait_until,
)
from support.site import (
    InFlight,
    after,
    assert_spaced,
    hang,
    in_turn,
    links,
    redirect,
    reply,
    with_etag,
)

import keepnet

THREE = ("--processes", 3)
NOTE_PARSES = """
    import turbohtml
    def parse(body, parse=turbohtml.parse, **options):
        with open("parses", "a") as file:
            file.write("x" * ("<title>Page" in str(body[:99])))
        return parse(body, **options)
    turbohtml.parse = parse"""


def flat_site(site, count, answer="page"):
    """Its first page shows that the crawl is not small."""
    paths = [f"/{number}" for number in range(count)]
    site.update({"/": links(*paths)} | dict.fromkeys(paths, answer))
    return sorted(["/", *paths])


@pytest.mark.slow
def test_a_small_crawl_starts_no_child_and_a_large_one_as_many_as_it_is_told(site):
    for count, flags, expected in ((40, (), 0), (200, ("--processes", 1), 0), (200, THREE, 3)):
        is_open = threading.Event()
        flat_site(site, count, after(is_open, "page"))
        site.log.clear()
        with process("crawl", site.url, "--timeout", "1h", *flags) as child:
            wait_until(lambda: len(site.requested) == 5)
            assert len(children_of(child.pid)) == expected
            is_open.set()
            assert child.wait(PATIENCE) == 0


def test_each_fetcher_has_its_own_segment_and_robots_is_asked_once(site):
    paths = flat_site(site, 300)
    site["/robots.txt"] = reply("User-agent: *\nDisallow: /299", type="text/plain")
    assert sorted(crawl(site, *THREE)) == site.requested == [path for path in paths if path != "/299"]
    assert (len(segments()), len(site.requests_for("/robots.txt"))) == (4, 1)
    assert_store_is_sound()


@pytest.mark.parametrize("most", [1, 2, 5])
def test_a_hosts_concurrency_holds_over_all_fetchers(site, most):
    counter = InFlight()
    flat_site(site, 200, counter.counting("page"))
    assert len(crawl(site, *THREE, "--host-concurrency", most)) == 201
    assert 1 <= counter.most <= most


def test_the_runs_concurrency_holds_over_all_fetchers(make_site):
    counter, sites = InFlight(), [make_site() for _ in range(8)]
    for one in sites:
        flat_site(one, 40, counter.counting("page", pause=0.02))
    assert keepnet.crawl([one.url for one in sites], name="s", concurrency=12, processes=3).pages == 8 * 41
    assert 1 < counter.most <= 12


@pytest.mark.slow
def test_a_rate_holds_over_all_fetchers(site):
    """Fetchers are let go together, once each has a request waiting."""
    is_open = threading.Event()
    flat_site(site, 250, after(is_open, "page"))
    with process("crawl", site.url, *THREE, "--host-concurrency", 3, "--rate", "201/s", "--timeout", "1h") as child:
        wait_until(lambda: len(site.requested) == 4)
        before, since = len(site.log), time.time()
        is_open.set()
        assert child.wait(PATIENCE) == 0
    assert_spaced(site.log[before:], since, 1 / 201)


@pytest.mark.slow
def test_a_pause_that_one_fetcher_is_told_holds_the_others(site):
    """The other fetcher's request is answered only when the pause has been taken in."""
    is_open, is_paused = threading.Event(), threading.Event()
    flat_site(
        site, 120, in_turn(after(is_open, reply(status=429, headers={"Retry-After": 3})), after(is_paused, "page"))
    )
    with process("crawl", site.url, "--processes", 2, "--host-concurrency", 2, "--timeout", "1h", "-v") as child:
        wait_until(lambda: len(site.requested) == 3)
        before, since = len(site.log), time.time()
        is_open.set()
        while "retrying" not in child.stderr.readline():
            assert child.poll() is None
        is_paused.set()
        wait_until(lambda: len(site.log) > before)
    assert site.log[before].at - since >= 2.99


def test_cookies_reach_every_fetcher_before_the_links_of_their_answer(site):
    def page(number):
        cookie = {"Set-Cookie": f"c{number}=1"}
        return reply(links(*(f"/{number}/{child}" for child in range(8))), headers=cookie)

    site["/"] = reply(links(*(f"/{number}" for number in range(120))), headers={"Set-Cookie": "home=\xe9"})
    site.update({f"/{number}": page(number) for number in range(100, 110)})
    crawl(site, *THREE)
    deep = [request for request in site.log if request.path.count("/") == 2]
    assert len(deep) == 80
    assert all({"home=\xe9", f"c{one.path.split('/')[1]}=1"} <= set(one.headers["cookie"].split("; ")) for one in deep)


def test_a_form_login_holds_for_children_that_start_at_once(site):
    form = "<form method=post><input name=user><input name=password type=password></form>"
    site["/login"] = lambda request: reply("in", headers={"Set-Cookie": "id=1"}) if request.method == "POST" else form
    site.fallback = lambda request: "page" if request.headers.get("cookie") == "id=1" else reply(status=403)
    urls = [f"{site.url}{number}" for number in range(120)]
    run = keepnet.crawl(urls, name="s", login_url=site.url + "login", login_field={"user": "a", "password": "b"})
    assert run.statuses == {200: 120}


def test_links_that_were_sent_as_off_site_count_once_a_start_url_has_moved_there(site, other):
    has_moved, is_linked = threading.Event(), threading.Event()
    flat_site(site, 120, links(other.url + "a"))
    site["/moves"], site["/119"] = after(has_moved, redirect(other.url)), after(is_linked, links(other.url + "a"))
    other.update({"/": lambda request: is_linked.set() or "home", "/a": "a"})
    with process("crawl", site.url, site.url + "moves", "--name", "s", "--timeout", "1h", *THREE) as child:
        wait_until(lambda: len(site.requested) == 122 and "off-site" in cli("status", "--format", "json").out)
        has_moved.set()
        assert child.wait(PATIENCE) == 0
    assert other.requested == ["/", "/a"]


@pytest.mark.slow
def test_a_request_that_hangs_holds_up_none_of_its_fetchers_other_claims(site):
    paths = flat_site(site, 200)
    site["/5"] = hang
    with process("crawl", site.url, "--processes", 2, "--host-concurrency", 2, "--timeout", "1h"):
        wait_until(lambda: site.requested == paths)


@pytest.mark.parametrize("pages", [3, 150], ids=["in the coordinator", "in a child"])
@pytest.mark.parametrize("sabotage", ["os.abort()", "1 / 0"])
def test_a_page_that_crashes_its_parser_fails_alone_and_is_archived(site, monkeypatch, pages, sabotage):
    code = f"""
        import os, turbohtml
        parse = turbohtml.parse
        turbohtml.parse = lambda body, **rest: {sabotage} if "POISON" in str(body[:99]) else parse(body, **rest)"""
    in_every_process(monkeypatch, code)
    paths, poison = flat_site(site, pages), "POISON" * 20_000
    site["/1"] = poison
    rows = crawl(site)
    assert sorted(rows) == paths
    assert {path: row["error"] for path, row in rows.items() if row["outcome"] == "failed"} == {"/1": "unreadable-page"}
    assert cli("show", site.url + "1").out == poison
    assert max(Counter(url for kind, url, _, _ in records() if kind != "warcinfo").values()) == 1
    assert_store_is_sound()


@pytest.mark.slow
def test_a_page_that_hangs_its_fetcher_is_taken_up_by_a_helper(site, monkeypatch):
    code = """
        import sys, turbohtml
        if "keepnet.crawling.processes" in sys.orig_argv:
            import keepnet.crawling.parser
            keepnet.crawling.parser._CPU_LIMIT, parse = 0.5, turbohtml.parse
            turbohtml.parse = lambda body, **rest: sum(range(10**15)) if body == b"hang" else parse(body, **rest)"""
    in_every_process(monkeypatch, code)
    flat_site(site, 100)
    site["/50"] = "hang"
    rows = crawl(site)
    assert (rows["/50"]["text_len"], "A fetcher process died" in rows.summary) == (4, True)


def test_fetchers_that_cant_start_end_the_run_with_one_message(site, monkeypatch):
    in_every_process(monkeypatch, 'import os, sys; "keepnet.crawling.processes" in sys.orig_argv and os._exit(1)')
    paths = flat_site(site, 100)
    assert "--processes 1" in error_of("crawl", site.url)
    assert sorted(crawl(site, "--processes", 1)) == paths


@pytest.mark.slow
def test_a_frozen_fetcher_does_not_keep_a_run_from_stopping(site):
    is_open = threading.Event()
    paths = flat_site(site, 200, after(is_open, "page"))
    with process("crawl", site.url, "--processes", 2, "--timeout", "1h") as child:
        wait_until(lambda: len(site.requested) == 5)
        os.kill((children := children_of(child.pid))[0], signal.SIGSTOP)
        child.terminate()
        assert child.wait(PATIENCE) == 143
    assert not any(Path(f"/proc/{pid}").exists() for pid in children)
    is_open.set()
    assert sorted(crawl(site)) == paths


@pytest.mark.parametrize("serve", [with_etag, str], ids=["304", "the same bytes"])
@pytest.mark.slow
def test_a_page_is_parsed_once_for_all_that_is_wanted_and_not_again_until_it_changes(site, monkeypatch, serve):
    in_every_process(monkeypatch, NOTE_PARSES)
    flat_site(site, 100, serve("<title>Page</title><p>Words</p>" + links("/")))

    def parses(*flags):
        Path("parses").write_text("")
        with process("crawl", site.url, "-o", "pages.jsonl", *flags) as child:
            assert child.wait(PATIENCE) == 0
        return len(Path("parses").read_text())

    assert parses("--with", "text,links") == 100
    first = {row["url"]: (row["text"], row["links"]) for row in rows_in("pages.jsonl")}
    assert (parses(), {row["outcome"] for row in rows_in("pages.jsonl")}) == (0, {"unchanged"})
    parses("--with", "text,links")
    assert {row["url"]: (row["text"], row["links"]) for row in rows_in("pages.jsonl")} == first
    assert first[site.url + "7"] == ("Words\n\nlink", [site.url])


@pytest.mark.parametrize(
    ("headers", "field", "value"),
    [
        ({"Content-Type": "text/html; charset=windows-1251"}, "title", "Г©"),
        ({"Content-Type": "text/plain"}, "title", None),
        ({"X-Robots-Tag": "nofollow"}, "title", "é"),
    ],
)
def test_the_same_bytes_under_other_headers_are_parsed_again(site, headers, field, value):
    body = "<title>é</title>" + links("/behind")
    site.update({"/": links("/page"), "/page": in_turn(body, reply(body, headers=headers), body), "/behind": "x"})
    first, second, third = crawl(site), crawl(site), crawl(site)
    assert (second["/page"][field], "/behind" in second) == (value, "charset" in str(headers))
    assert (third.keys(), third["/page"]["title"]) == (first.keys(), "é")


def test_the_same_bytes_are_parsed_again_when_a_wrong_charset_is_dropped(site):
    body = "<title>é</title>" + links("/")
    site["/"], site["/page"] = (
        links("/page"),
        in_turn(reply(body, type="text/html; charset=koi8-r"), reply(body, type="text/html")),
    )
    assert [crawl(site)["/page"]["title"] for _ in range(2)] == ["ц╘", "é"]


def test_children_know_that_a_host_wants_digest(site):
    challenge = reply(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
    home = links(*(f"/{number}" for number in range(120)))
    site.fallback = lambda request: home if request.headers.get("authorization", "").startswith("Digest") else challenge
    assert keepnet.crawl(site.url, user="me:secret", processes=2).statuses == {200: 121}
    assert sum(request.headers.get("authorization", "").startswith("Basic") for request in site.log) == 1
