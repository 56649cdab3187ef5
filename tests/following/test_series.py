"""Declared following and paging."""

import json
import re
import shlex
from urllib.parse import parse_qsl

import pytest
from support.running import assert_store_is_sound, check, cli, crawl, error_of, reason_for, verdicts
from support.site import in_turn, links, redirect, reply, with_etag

import keepnet

BY_CURSOR = ("--next", "at=json:next")


def as_json(data, **options):
    return reply(json.dumps(data), type="application/json", **options)


def number_in(request, name="page"):
    return int(dict(parse_qsl(request.path.partition("?")[2])).get(name, 1))


def cursors(site, count=5):
    for number in range(count):
        data = {"rows": [number], "next": f"c{number + 1}" if number + 1 < count else None}
        site[f"/?at=c{number}" if number else "/"] = with_etag(json.dumps(data), "application/json")


def rows():
    return sorted(int(row["n"]) for row in cli("scrape", "--each", "json:rows", "--field", "n=json:@").rows())


def said(result):
    return " ".join(getattr(result, "summary", result).split())


def test_a_series_adds_no_depth_and_goes_on_through_unchanged_pages(site, any_store):
    cursors(site)
    assert {row["depth"] for row in crawl(site, *BY_CURSOR, "--depth", 0).values()} == {0}
    cursors(site, 7)
    assert [row["outcome"] for row in crawl(site, *BY_CURSOR).values()] == ["unchanged"] * 4 + ["fetched"] * 3
    site.log.clear()
    assert len(crawl(site, *BY_CURSOR, "--max-age", "1h")) == 7
    assert (site.requested, rows()) == ([], list(range(7)))
    assert list(crawl(site, "--max-loss", "100%")) == ["/"]
    assert_store_is_sound(None)


@pytest.mark.parametrize(
    "failure",
    [reply(status=500), reply(status=403), reply(status=404), "<h1>Back soon", as_json({"error": "quota"}), None],
)
def test_a_failure_removes_nothing_behind_it_and_a_retry_goes_on_from_there(site, failure):
    cursors(site)
    crawl(site, *BY_CURSOR)
    site["/?at=c2"] = failure
    summary = said(crawl(site, *BY_CURSOR, "--max-retries", 0))
    assert "ended (series-broke)" in summary
    assert "?at=c2: A series broke off here" in summary
    assert rows() == list(range(5))
    cursors(site)
    site.log.clear()
    run = keepnet.crawl(site.url, next="at=json:next", max_retries=0, retry_failed=True)
    assert (run.number, run.complete, run.stopped_by) == (2, True, None)
    assert site.requested == ["/?at=c2", "/?at=c3", "/?at=c4"]


def test_a_chain_whose_cursors_are_new_each_run_loses_nothing_when_it_breaks(site):
    site.update({"/": as_json({"rows": [0], "next": "?a"}), "/?a": as_json({"rows": [1], "next": None})})
    crawl(site, "--follow", "json:next")
    site.update({"/": as_json({"rows": [0], "next": "?b"}), "/?b": reply(status=503)})
    assert "series-broke" in crawl(site, "--follow", "json:next", "--max-retries", 0).summary
    assert rows() == [0, 1]


@pytest.mark.parametrize(
    ("past_the_end", "requests"),
    [
        (lambda number: reply(status=404), 4),
        (lambda number: as_json({"rows": [3]}), 4),
        (lambda number: as_json({"rows": [1]}), 4),
        (lambda number: redirect("/?page=1"), 4),
        (lambda number: as_json({"rows": [3], "page": number}), 23),
        (lambda number: as_json({"rows": [], "page": number, "took": number / 7}), 24),
    ],
)
def test_a_counter_ends_however_the_server_does_and_no_row_comes_twice(site, past_the_end, requests):
    site.fallback = lambda request: (
        reply(status=404)
        if "robots" in request.path
        else (as_json({"rows": [number]}) if (number := number_in(request)) <= 3 else past_the_end(number))
    )
    summary = said(crawl(site, "--next", "page=+1", start="/?page=1"))
    assert (rows(), len(site.requested)) == ([1, 2, 3], requests)
    assert ("endless series on" in summary) == (requests > 4)


def test_an_endless_page_is_cut_and_can_be_let_through(site):
    site.fallback = lambda request: f"<h1>Page {number_in(request)}</h1>Nothing here."
    assert "20 pages in a row with nothing new" in said(crawl(site, "--next", "page=+1", start="/?page=1"))
    assert reason_for(site.url + "?page=22") == "trap"
    site.log.clear()
    crawl(site, "--next", "page=+1", "--not-a-trap", "page=", "--max-pages", 40, start="/?page=1")
    assert len(site.requested) == 40


def test_an_endless_chain_of_headers_is_cut(site):
    site.fallback = lambda request: as_json([], headers={"Link": f"</?page={number_in(request) + 1}>; rel=next"})
    assert "endless series" in crawl(site).summary


def test_a_series_goes_on_through_pages_that_links_reached_first(site):
    for number in range(1, 7):
        site[f"/?page={number}"] = f"<p>Row {'x' * number}</p>" + links("/?page=3", "/?page=4") * (number == 1)
    found = crawl(site, "--next", "page=+1", start="/?page=1")
    assert sorted(found) == site.requested == [f"/?page={number}" for number in range(1, 8)]
    assert {row["depth"] for row in found.values()} == {0}
    assert_store_is_sound()


def test_a_start_url_that_has_moved_is_redirected_once(site):
    site["/api?page=1"] = redirect("/api/?page=1", 301)
    site.update({f"/api/?page={number}": as_json({"rows": [number][: number < 3]}) for number in (1, 2, 3)})
    crawl(site, "--next", "page=+1", "--while", "json:rows", start="/api?page=1")
    assert site.requested == ["/api/?page=1", "/api/?page=2", "/api/?page=3", "/api?page=1"]


def test_values_keep_their_types_and_the_rest_of_the_request(site):
    site["/?x=a%20b"] = in_turn(as_json({"hits": [{"sort": [7, "a"]}]}), as_json({"hits": []}))
    flags = ("--json", '{"size": 1, "q": {"n": "007"}}', "--next", "after=json:hits[-1].sort", "--next", "q.n=+1")
    cli("crawl", site.url + "?x=a%20b", *flags)
    assert json.loads(site.log[-1].body) == {"size": 1, "q": {"n": "008"}, "after": [7, "a"]}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--next", "at=json:nxet"), "--next found no value on a series' first page"),
        (("--next", "ta=json:next"), "second page is the same as its first"),
        (("--follow", "json:nxet"), "--follow json:nxet found no URL on any page"),
    ],
)
def test_a_flag_that_had_no_effect_is_named(site, flags, words):
    site.fallback = as_json({"rows": [1], "next": "c"})
    summary = said(crawl(site, *flags))
    assert words in summary
    assert "nothing left to visit" not in summary


def test_json_that_is_cut_short_is_no_last_page(site):
    site["/"] = as_json({"rows": ["x" * 5000], "next": "/b"})
    assert "raise --max-size" in said(crawl(site, "--follow", "json:next", "--max-size", "1KB", status=2))


def test_what_a_selector_finds_passes_through_scope(site, other):
    site["/robots.txt"] = reply("User-agent: *\nDisallow: /barred", type="text/plain")
    cards = "".join(f'<div data-url="{url}"></div>' for url in ("a#x", "/barred", "/skip", other.url, "javascript:x"))
    site.update({"/": cards + links("/plain"), "/a": '<div data-url="/deep">'})
    found = crawl(site, "--follow", "div@data-url", "--follow-only", "--exclude", "skip", "--depth", 1)
    assert list(found) == site.requested == ["/", "/a"]
    reasons = [reason_for(url) for url in (site.url + "barred", site.url + "skip", other.url, site.url + "deep")]
    assert reasons == ["robots", "exclude", "off-site", "depth"]
    assert "--follow-only" in cli("why", site.url + "plain").out


def test_headers_are_followed_and_checked(site):
    header = '</no>; rel=prev, </a,1>; title="x, y; rel=up"; REL="last NEXT", </other>; rel=next; anchor="/z"'
    site.update({"/": reply("a", headers={"Link": header}), "/a,1": as_json([1], headers={"Refresh": "5; url=/gone"})})
    for _ in range(2):
        assert sorted(crawl(site)) == ["/", "/a,1", "/gone"]
    found = check(site)
    assert verdicts(found) == {"/gone": "broken http-404"}
    assert [place.page for place in found["/gone"].places] == [site.url + "a,1"]
    site["/"] = reply("a")
    assert list(crawl(site, "--max-loss", "100%")) == ["/"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--follow", "a["), "--follow a[: not a CSS selector"),
        (("--follow", "json:a["), "--follow json:a[: not a JMESPath"),
        (("--follow", "python:nowhere:f"), "can't import nowhere: there is no such module"),
        (("--follow", "python:json:laods"), "Did you mean loads?"),
        (("--follow", "python:json"), "python:MODULE:FUNCTION"),
        (("--follow", "python:os:getcwd"), "a function that takes a page"),
        (("--next", "page=+1"), "there is no number page to count from"),
        (("--next", "json:next"), "For a whole URL, use --follow"),
        (("--next", "a=xpath://["), "--next xpath://["),
        (("--next", "a=b", "--while", "regex:("), "--while regex:("),
        (("--while", "a"), "--while ends a series"),
        (("--json", "{'a': 1}"), "this is not JSON"),
        (("--json", "@none.json"), "none.json"),
        (("--json", '{"paging": {}}', "--next", "pagign.at=json:a"), "no place for pagign.at. Did you mean paging?"),
        (("--json", '{"query": "query($after: ID) {a}"}', "--next", "variables.aftre=json:a"), "no variable $aftre"),
        (("--json", '{"key": "env:NOT_SET"}'), "NOT_SET"),
        (("--form", "rods"), "NAME=VALUE"),
        (("--form", "a=b", "--json", "{}"), "not both"),
        (("--click", "a["), "--click: not a CSS selector"),
    ],
)
def test_a_mistake_gets_one_message_before_any_request(site, flags, words):
    assert words in said(error_of("crawl", site.url, *flags))
    assert site.log == []


@pytest.mark.parametrize(
    ("start", "first", "second"),
    [
        ("/", {"next": "/b", "rows": [1]}, "/b"),
        ("/", {"_links": {"next": {"href": "/b"}}}, "/b"),
        ("/", {"@odata.nextLink": "/b"}, "/b"),
        ("/", {"rows": [1], "meta": {"next_cursor": "c"}}, "/?cursor=c"),
        ("/", {"items": [1], "nextPageToken": "c"}, "/?pageToken=c"),
        ("/?page=1", {"rows": [1], "has_more": True}, "/?page=2"),
        ("/?offset=0", {"rows": [1, 2], "total": 3}, "/?offset=2"),
        ("/?page=1", [1, 2], "/?page=2"),
    ],
)
def test_the_proposed_flags_reach_the_next_page(site, start, first, second):
    site.update({start: as_json(first), second: as_json({})})
    summary = crawl(site, start=start).summary
    assert "--render" not in summary
    flags = shlex.split(re.search(r"next page\. Try: (.*?)( \(see| Next)", said(summary))[1])
    assert second in crawl(site, *flags, start=start)


@pytest.mark.parametrize(
    "data", [{"next": None, "rows": [1], "count": 9}, {"cursor": "c", "has_more": False}, {"rows": [1], "total": 1}]
)
def test_a_last_page_gets_no_advice(site, data):
    site["/"] = as_json(data)
    assert "try" not in crawl(site).summary.lower().replace("retry", "")


def test_a_button_is_proposed_and_a_link_is_not(site):
    site["/"] = '<a href="/">Load more</a><button aria-expanded=false>More</button>'
    assert "--click" not in crawl(site).summary
    site["/"] = '<button class="btn js-load-more">Show 20 more results</button>'
    assert "Try: --click button.js-load-more" in said(crawl(site))
