import time
from pathlib import Path

from support.running import assert_store_is_sound, cli, crawl, error_of, records, rows_in, segments, write_files
from support.site import in_turn, links, redirect, reply, with_etag

import keepnet
from keepnet import clock

DATE = "Sun, 01 Mar 2026 09:30:00 GMT"


def outcomes(rows):
    return {path: row["outcome"] for path, row in rows.items()}


def test_a_second_run_asks_conditionally_and_still_walks_the_site(site):
    site["/"] = with_etag("<title>Home</title>" + links("/dated", "/same", "/new"))
    site["/dated"] = lambda request: (
        b"HTTP/1.1 304 X\r\n\r\n"
        if request.headers.get("if-modified-since") == DATE
        else reply(links("/deep"), headers={"Last-Modified": DATE})
    )
    site.update({"/same": "same", "/deep": "deep", "/new": in_turn("one", "two")})
    first = crawl(site)
    for _ in range(2):
        second = crawl(site)
    assert set(outcomes(second).values()) == {"unchanged"}
    for field in ("status", "title", "text_len", "size", "encoding"):
        assert second["/"][field] == first["/"][field]
    revisits = [record.rec_headers for kind, url, record, _ in records() if kind == "revisit" and url == site.url]
    (original,) = (record.rec_headers for kind, url, record, _ in records() if kind == "response" and url == site.url)
    assert [one["WARC-Refers-To"] for one in revisits] == [original["WARC-Record-ID"]] * 2
    assert (cli("show", site.url + "same").out, cli("show", site.url + "new").out) == ("same", "two")
    assert_store_is_sound()


def test_max_age_asks_for_nothing_fresh(site):
    site.update({"/": links("/a", "/r", "/down"), "/a": "<title>A</title>", "/r": redirect("/b"), "/b": "b"})
    site["/down"] = reply(status=500)
    first = crawl(site, "--max-retries", 0)
    site.log.clear()
    rows = crawl(site, "--max-age", "1h", "--max-retries", 0)
    assert [request.path for request in site.log] == ["/down"]
    assert outcomes(rows) == dict.fromkeys(("/", "/a", "/r", "/b"), "cached") | {"/down": "fetched"}
    assert (rows["/a"]["title"], rows["/a"]["fetched_at"]) == ("A", first["/a"]["fetched_at"])


def test_wider_settings_find_more_behind_an_unchanged_page(site):
    site.update({"/": with_etag('<img src="/i.png">' + links("/a")), "/a": "a"})
    assert crawl(site, "--exclude", "/a$").keys() == {"/"}
    assert crawl(site).keys() == {"/", "/a"}
    assert crawl(site, "-p").keys() == {"/", "/a", "/i.png"}


def test_retry_failed_asks_only_for_what_failed(site):
    site.update(
        {"/": links("/a", "/flaky", "/gone"), "/a": "a", "/flaky": in_turn(reply(status=500), links("/behind"))}
    )
    crawl(site, "--max-retries", 0, "--name", "s")
    site.log.clear()
    cli("crawl", "--name", "s", "--retry-failed", "-o", "all.jsonl")
    assert site.requested == ["/behind", "/flaky"]
    assert sorted(row["status"] for row in rows_in("all.jsonl")) == [200, 200, 200, 404, 404]


def test_flags_on_a_saved_crawl_hold_for_one_run(site):
    site.update({"/": links("/a", "/b"), "/a": "a"})
    keepnet.crawl(site.url, name="s", exclude="/b")
    assert keepnet.crawl(name="s", depth=0).visited == 1
    with keepnet.open() as store:
        assert len(list(store.pages("s"))) == 2
    assert keepnet.crawl(name="s").visited == 2


def test_a_default_name_is_not_taken_over(site):
    site.update({"/docs/": "a", "/docs": "b"})
    assert keepnet.crawl(site.url + "docs/").crawl == f"127-0-0-1-{site.port}-docs"
    assert "--name" in error_of("crawl", site.url + "docs")


def test_a_failed_start_leaves_the_last_output_alone(dead_url):
    Path("pages.jsonl").write_text("precious")
    assert "connection was refused" in error_of("crawl", dead_url, "-o", "pages.jsonl", "--max-retries", 0)
    assert Path("pages.jsonl").read_text() == "precious"


def test_a_page_whose_record_is_lost_is_fetched_whole(site):
    site["/"] = with_etag("home")
    crawl(site)
    segments()[0].unlink()
    assert site.url in cli("verify", status=2).out
    assert "keepnet verify" in error_of("show", site.url)
    crawl(site)
    assert cli("show", site.url).out == "home"


def test_a_bare_crawl_runs_what_is_due(site):
    site["/"] = "home"
    write_files(
        {"jobs.toml": f'[crawl.due]\nurls = "{site.url}"\nschedule = "0 0 29 2 *"\n[crawl.idle]\nurls = "{site.url}"'}
    )
    cli("apply", "jobs.toml")
    assert "due, run 1" in cli("crawl").err
    assert "Nothing is unfinished or due" in cli("crawl").err
    assert site.requested == ["/"]


def test_a_page_from_a_clock_that_was_ahead_is_asked_for_again(site, monkeypatch):
    site["/"] = "old"
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: int(time.time() + 3600) * 1000)
        crawl(site)
    assert crawl(site)["/"]["outcome"] == "unchanged"
