import threading

import pytest
from support.running import cli, crawl, reason_for
from support.site import PAGE, after, links, numbered_pages, redirect, reply

import keepnet

FOUND = {
    "a relative base": ('<base target="_top"><base href="../lib/"><base href="/no/"><a href="x">', ["/a/lib/x"]),
    "frames and areas": ('<iframe src="/i"></iframe><map><area href="/r"></map>', ["/i", "/r"]),
    "rel": (
        '<link rel=next href=/n><link rel="ALTERNATE" href=/f><link rel=stylesheet href=/s><link href=/x>',
        ["/f", "/n"],
    ),
    "no requisites": ('<img src="/i.png"><script src="/s.js"></script>', []),
    "meta refresh": (
        """<meta content="0;URL='/leaf'" http-equiv="Refresh"><meta http-equiv=refresh content=30>""",
        ["/leaf"],
    ),
    "noscript": (
        '<noscript><meta http-equiv=refresh content="0;url=/nojs"></noscript><a href=/real>',
        ["/nojs", "/real"],
    ),
    "invalid links": (links("http://[h/x", "http://a.invalid]", "http://a..invalid/") + PAGE, ["/leaf"]),
    "spellings of one URL": (links("/~x", "/%7ex", "/y/../~x#f", " /~\nx "), ["/~x"]),
    "a mark against the header": (
        reply(b'\xef\xbb\xbf<a href="/\xc5\xbc">', type="text/html; charset=iso-8859-2"),
        ["/%C5%BC"],
    ),
    "a legacy query": (
        reply(b'<a href="/\xbf?q=\xbf"><a href="/s?q=&#9733;">', type="text/html; charset=iso-8859-2"),
        ["/%C5%BC?q=%BF", "/s?q=%26%239733%3B"],
    ),
    "UTF-16": (reply('<a href="a b.pdf">'.encode("utf-16"), type="text/html"), ["/a/b/a%20b.pdf"]),
    "an unknown charset": (reply(PAGE, type="text/html; charset=martian"), ["/leaf"]),
    "XHTML": (reply('<html><head><script src="s"/></head><a href="/x"/></html>', type="application/xhtml+xml"), ["/x"]),
    "RSS": (
        reply("<rss><item><title>a & b</title><link>/r?a=1&amp;b</link></item></rss>", type="text/xml"),
        ["/r?a=1&b"],
    ),
    "Atom": (reply('<feed xmlns="x"><entry><link href="/e"/></entry></feed>', type="application/atom+xml"), ["/e"]),
    "plain text": (reply(PAGE, type="text/plain"), []),
    "an error page": (reply(PAGE, 404), []),
}


@pytest.mark.parametrize("case", FOUND)
def test_which_links_are_followed(site, case):
    site["/"], (site["/a/b/p"], expected) = links("/a/b/p"), FOUND[case]
    crawl(site)
    assert site.requested == sorted(["/", "/a/b/p", *expected])


def test_links_resolve_against_where_a_redirect_ended(site):
    site.update({"/": links("/guide", "/ex/page"), "/guide": redirect("/guide/", 301), "/guide/": links("one")})
    site["/ex/page"] = links("two")
    assert {"/guide/one", "/ex/two"} <= crawl(site).keys()


def test_what_is_not_fetched_is_recorded_with_its_reason(site, other):
    site["/"] = links(
        "mailto:a@x.test", "ftp://127.0.0.1:1/f", other.url, "/out", "/" + "x" * 9000, "javascript:void(0)"
    )
    site["/out"] = redirect(other.url + "moved")
    assert crawl(site).keys() == {"/", "/out"}
    assert other.log == []
    urls = ("mailto:a@x.test", "ftp://127.0.0.1:1/f", other.url, other.url + "moved")
    assert list(map(reason_for, urls)) == ["scheme", "ftp", "off-site", "off-site"]
    assert cli("status", "--format", "json").json()["crawls"][0]["runs"][0]["skipped"]["url-too-long"] == 1


def test_a_start_url_that_moves_takes_the_scope_along(site, other):
    site["/"], other["/"] = redirect(other.url, 301), links("/deep")
    assert f"redirects to {other.url}" in crawl(site).summary
    assert other.requested == ["/", "/deep"]


def test_depth_is_the_shortest_distance_whatever_arrives_first(site):
    long_way_done = threading.Event()
    site.update({"/": links("/slow", "/f1"), "/f1": links("/f2"), "/hub": links("/leaf", "/sign")})
    # /sign shares the hub's depth by way of a redirect, so it is asked for only after the hub is committed.
    site["/f2"] = links("/hub", "/hop")
    site["/hop"] = lambda request: redirect("/sign") if site.requests_for("/hub") else reply(status=500)
    site["/sign"] = lambda request: long_way_done.set() or "sign"
    site["/slow"] = after(long_way_done, links("/hub"))
    rows = crawl(site, "--depth", 3, "--max-retries", 8)
    assert (rows["/hub"]["depth"], rows["/hub"]["parent"], rows["/leaf"]["depth"]) == (2, site.url + "slow", 3)
    assert len(site.requests_for("/hub")) == 1


def test_exclude_wins_and_start_urls_are_exempt(site):
    site["/"] = links("/a/1", "/a/2", "/b")
    assert crawl(site, "--include", "/a/", "--exclude", "/[[:digit:]]$(?<!1)").keys() == {"/", "/a/1"}
    assert (reason_for(site.url + "a/2"), reason_for(site.url + "b")) == ("exclude", "include")


@pytest.mark.slow
def test_a_pattern_that_backtracks_is_an_error_and_no_hang(site):
    site["/"] = links("/" + "a" * 60 + "!")
    assert "backtracks" in cli("crawl", site.url, "--exclude", r"/(a|aa|\w)+\1b$", status=2).err


@pytest.mark.parametrize("limit", ["max-pages", "max-pages-per-host"])
def test_a_limit_ends_the_run_exactly(site, limit):
    numbered_pages(site, 60)
    rows = crawl(site, f"--{limit}", 10)
    assert len(rows) == len(site.requested) == 10
    assert f"ended at --{limit}" in rows.summary
    run = cli("status", "--format", "json").json()["crawls"][0]["runs"][0]
    assert (run["state"], run["stopped_by"], run["complete"]) == ("finished", limit, False)


def test_a_limit_that_is_not_passed_stops_nothing(site):
    assert "nothing left" in crawl(site, "--max-pages", len(numbered_pages(site, 9))).summary


def test_barred_urls_do_not_use_up_a_limit(site):
    site["/robots.txt"] = reply("User-agent: *\nDisallow: /no", type="text/plain")
    site["/"] = links(*(f"/no{n}" for n in range(30)), "/a", "/b", "/c")
    assert len(crawl(site, "--max-pages", 3)) == 3


@pytest.mark.slow
def test_max_time(site):
    site.fallback = lambda request: links(f"/{int(request.path[1:] or 0) + 1}") if request.path[1:2] != "r" else ""
    assert "--max-time" in cli("crawl", site.url, "--max-time", "5s").err


def test_each_url_once_past_every_window_and_cache(site, monkeypatch):
    monkeypatch.setattr("keepnet.crawling.frontier.referrals._CACHED_URLS", 10)
    monkeypatch.setattr("keepnet.crawling.frontier.queue._MOST_WINDOW", 8)
    paths = numbered_pages(site, 600)
    assert sorted(crawl(site)) == site.requested == paths


def test_nofollow(site):
    site["/"] = links("/meta", "/header", "/others", "/preview")
    site["/meta"] = '<meta name="ROBOTS" content="noindex, NOFOLLOW">' + links("/1", "/4")
    site["/header"] = reply(links("/2"), headers={"X-Robots-Tag": "keepnet: none"})
    site["/others"] = reply(links("/3", "/4"), headers={"X-Robots-Tag": "otherbot: nofollow"})
    site["/preview"] = '<meta name=robots content="max-image-preview:none">' + links("/5")
    assert {path for path in crawl(site) if path[1:].isdigit()} == {"/3", "/4", "/5"}
    assert reason_for(site.url + "1") == "nofollow"
    assert {"/1", "/2"} <= crawl(site, "--ignore-robots").keys()


def test_dropped_parameters(site):
    site["/"] = links("/a?utm_source=x&id=1", "/a?id=1&UTM_medium=y", "/b?ref=z")
    assert crawl(site, "--drop-param", "utm_*,ref").keys() == {"/", "/a?id=1", "/b"}
    assert "--drop-param makes it" in cli("why", site.url + "b?ref=z").out


def test_urls_that_robots_bars_use_up_no_limit(site):
    site["/robots.txt"] = reply("User-agent: *\nDisallow: /no", type="text/plain")
    site["/"] = links(*(f"/no/{number}" for number in range(9)), *(f"/{number}" for number in range(8)))
    site.update({f"/{number}": links(f"/{number}/more") for number in range(8)})
    for limit in ("max_pages", "max_pages_per_host"):
        run = keepnet.crawl(site.url, name=limit, **{limit: 9})
        assert (run.pages, run.skipped["robots"]) == (9, 9)
    assert len(keepnet.check(site.url, max_pages=9).broken) == 8
