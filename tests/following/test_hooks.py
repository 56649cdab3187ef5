"""Python's own logic: hooks, `meta`, `map` and parameters."""

import asyncio
import json
import random
import signal
import threading
from datetime import UTC, date, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.running import assert_store_is_sound, cli, crawl, error_of, process, wait_until, write_files
from support.site import after, links, redirect, reply, with_etag

import keepnet
from keepnet import Request


def metas(site, **options):
    with keepnet.open(**options) as store:
        return {page.url.removeprefix(site.origin): page.meta for page in store.pages()}


def plain(page):
    return [Request(card.attr("data-id"), meta={"name": card.text}) for card in page.select("li")]


def generator(page):
    yield from plain(page)


async def coroutine(page):
    await asyncio.sleep(0)
    return plain(page)


async def async_generator(page):
    for request in plain(page):
        yield request


@pytest.mark.parametrize("hook", [plain, generator, coroutine, async_generator, lambda page: coroutine(page)])
def test_any_kind_of_function_steers_and_runs_for_unchanged_pages(site, hook):
    site.update({"/": with_etag("<li data-id=a>Rod<li data-id=/old>Net</li>" + links("/no")), "/a": "a", "/b": "b"})
    site["/old"] = redirect("/b")
    for _ in range(2):
        assert keepnet.crawl(site.url, follow=hook, follow_only=True).complete
        assert metas(site) == {"/": {}, "/a": {"name": "Rod"}, "/old": {"name": "Net"}, "/b": {"name": "Net"}}
    assert {"name": "Rod"} in [row["_meta"] for row in cli("scrape", "--field", "a=body").rows()]
    assert cli("sql", "SELECT meta->>'name' AS n FROM pages WHERE url LIKE '%/a'").rows() == [{"n": "Rod"}]


def test_a_hook_sees_the_same_page_whether_it_is_fetched_unchanged_or_cached(site):
    site.update({"/": links("/a"), "/a": with_etag('{"a": "ż"}', "application/json")})
    seen = []

    def follow(page):
        if page.depth:
            seen.append((page.run, page.outcome, page.parent, page.json(), page.body, page.headers["content-type"]))

    for age in (0, 0, "1h"):
        keepnet.crawl(site.url, follow=follow, max_age=age)
    facts = (site.url, {"a": "ż"}, '{"a": "ż"}'.encode(), "application/json")
    assert seen == [(1, "fetched", *facts), (2, "unchanged", *facts), (3, "cached", *facts)]


def test_an_async_hook_runs_on_the_callers_loop(site):
    site["/"] = "a"

    async def main():
        loops = []

        async def follow(page):
            loops.append(asyncio.get_running_loop())

        await keepnet.acrawl(site.url, follow=follow)
        assert len([page async for page in keepnet.stream(site.url, follow=follow)]) == 1
        assert loops == [asyncio.get_running_loop()] * 2

    asyncio.run(main())


def test_a_hook_that_raises_is_named_and_can_be_mended(site):
    site.update({"/": "a", "/a": "a", "/b": "b"})
    code = "def follow(page):\n    yield '/a'\n    if page.depth:\n        yield {}\n"
    write_files({"mended.py": code.format("'/b'"), "failing.py": code.format("page.meta['nope']")})
    crawl(site, "--follow", "python:mended:follow")
    summary = crawl(site, "--follow", "python:failing:follow", status=2).summary
    for words in ("ended (follow-failed)", f"{site.url}a:", "failing.py", "line 4, in follow", "KeyError: 'nope'"):
        assert words in " ".join(summary.split())
    assert "hooks.py" not in summary
    assert "/b" in metas(site)
    assert "KeyError" in cli("why", site.url + "a").out
    run = keepnet.crawl(site.url, follow="python:mended:follow", retry_failed=True)
    assert (run.number, run.complete, run.visited) == (2, True, 3)


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        (lambda page: [{"name": "x"}], "Items come from rules"),
        (lambda page: Request("/a", meta={"at": date.min}), "meta is stored as JSON"),
        (lambda page: Request("/a", method="DELETE"), "GET or POST"),
        (lambda page: page.json(), "is not JSON"),
        (lambda page: next(iter(())), "StopIteration"),
        (lambda page: exit(1), "SystemExit"),
        (lambda page: iter(lambda: "/", None), "may yield 100,000"),
    ],
)
def test_a_hooks_mistake_fails_its_run_and_nothing_else(site, caplog, hook, words):
    site["/"] = "a"
    assert keepnet.crawl(site.url, follow=hook).stopped_by == "follow-failed"
    assert words in caplog.text


def test_a_saved_lambda_is_asked_for_again(site):
    site["/"] = "a"
    keepnet.crawl(site.url, name="a", follow=lambda page: None)
    assert "Give it again as follow=" in " ".join(error_of("crawl", "--name", "a").split())
    assert keepnet.crawl(name="a", follow=lambda page: None).number == 2


@pytest.mark.parametrize("late", ["/x", "/y"])
def test_meta_does_not_depend_on_the_order_of_arrival(site, late, any_store):
    reached = threading.Event()
    site.update({"/": links("/x", "/y", "/item"), "/x": "x", "/y": "y", "/item": "item"})
    site[late], site["/leaf"] = after(reached, "late"), lambda request: reached.set() or "leaf"

    def follow(page):
        if page.url.endswith(("x", "y")):
            yield Request("/item", meta={"from": page.url[-1]})
        elif page.url.endswith("item"):
            yield Request("/leaf", meta={"item": page.meta})

    keepnet.crawl(site.url, follow=follow, output="out.jsonl")
    assert (metas(site)["/item"], metas(site)["/leaf"]) == ({"from": "x"}, {"item": {"from": "x"}})
    assert site.requested == ["/", "/item", "/leaf", "/x", "/y"]
    assert_store_is_sound(None)


def test_meta_that_goes_round_in_a_circle_comes_to_rest(site):
    site.update({"/": links("/a", "/b"), "/a": "a", "/b": "b"})

    def follow(page):
        if page.depth:
            yield Request("/b" if page.url.endswith("a") else "/a", meta={"n": page.meta.get("n", 0) + 1})

    assert keepnet.crawl(site.url, follow=follow).complete
    assert site.requested == ["/", "/a", "/b"]


SPIDER = """
import keepnet

def follow(page):
    data = page.json()
    for item in data.get("items", ()):
        yield keepnet.Request("/item", json={"id": item}, meta={"list": data["n"], "category": page.meta})
    if data.get("next"):
        yield keepnet.Request(f"/?at={data['next']}", meta={"n": data["n"] + 1})
"""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--follow", "python:spider:follow"), ("--next", "at=json:next")])
def test_kills_change_neither_pages_nor_meta(site, flags):
    write_files({"spider.py": SPIDER})
    for number in range(60):
        data = {"n": number, "items": list(range(3 * number, 3 * number + 5)), "next": number < 59 and f"c{number + 1}"}
        site[f"/?at=c{number}" if number else "/"] = reply(json.dumps(data), type="application/json")
    site["/item"] = reply("{}", type="application/json")

    def pages(store):
        with keepnet.open(store) as opened:
            assert [run.complete for run in opened.status()] == [True]
            return sorted((one.url, one.request_body or "", json.dumps(one.meta), one.depth) for one in opened.pages())

    with process("crawl", site.url, *flags, "--store", "calm") as child:
        assert child.wait() == 0
    total, moments, kills = len(site.requested), random.Random(7), 0
    site.log.clear()
    while kills < 6:
        with process("crawl", site.url, *flags, "--rate", "60/s") as child:
            target = len(site.log) + moments.randint(2, total // 8)
            wait_until(lambda: len(site.log) >= target)  # noqa: B023
            child.kill()
            kills += child.wait() == -signal.SIGKILL
    with process("crawl", site.url, *flags) as child:
        assert child.wait() == 0
    assert pages("keepnet-store") == pages("calm")
    assert_store_is_sound()


@pytest.fixture
def store(site):
    site.update({"/": "<li>1<li>2<li>&lt;b&gt;3</li>" + links("/gone")})
    keepnet.crawl(site.url, name="s")
    with keepnet.open() as opened:
        yield opened


def test_map_calls_once_for_each_row_and_keeps_late_columns(store):
    calls = []

    def clean(item):
        calls.append(item["n"])
        return {"1": {"n": 1, "tags": []}, "2": {"n": 2.5, "tags": ["a"], "late": {"at": 1}}}.get(item["n"])

    rows = store.scrape(crawl="s", each="li", fields={"n": ":scope"}).map(clean)
    assert list(rows) == [{"n": 1, "tags": [], "late": None}, {"n": 2.5, "tags": ["a"], "late": {"at": 1}}]
    assert [rows.write(name) for name in ("a.csv", "a.parquet")] == [2, 2]
    assert rows.to_polars()["tags"].to_list() == [[], ["a"]]
    assert rows.to_pandas()["n"].tolist() == [1.0, 2.5]
    assert len(calls) == 3
    with pytest.raises(keepnet.UsageError, match="gives a dict"):
        list(rows.map(len))


def test_rows_show_as_a_table_in_which_text_stays_text(store):
    shown = store.scrape(crawl="s", each="li", fields={"<n>": ":scope"})._repr_html_()
    assert ("&lt;b&gt;3</td>" in shown, "&lt;n&gt;</th>" in shown, "3 rows" in shown) == (True, True, True)
    assert "The first 20 rows" in store.sql("SELECT * FROM range(1000000000)")._repr_html_()


def test_parameters(store, site):
    assert list(store.sql("SELECT url FROM pages WHERE status = ?", [404])) == [{"url": site.url + "gone"}]
    query = "SELECT 'ż?' AS \"?\", `:scope` AS n /* ? */ FROM `s.li:not([a='?'])` WHERE _url = $url AND n IN $wanted"
    assert list(store.sql(query, {"url": site.url, "wanted": ["2"]})) == [{"?": "ż?", "n": "2"}]
    assert list(store.sql("SELECT 1-? AS n LIMIT ?", [-1, 1])) == [{"n": 2}]
    for wrong, words in (
        ([], "no value"),
        ([1, 2], "takes 1 parameter"),
        ("a", "a list or a dict"),
        ([object()], "object"),
    ):
        with pytest.raises(keepnet.UsageError, match=words):
            store.sql("SELECT ?", wrong)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text("'\"`\\;-?$«»0\0\n/*a")
    | st.integers(-(2**62), 2**62)
    | st.floats(allow_nan=False)
    | st.binary()
    | st.dates()
    | st.none()
    | st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
)
def test_a_parameter_comes_back_as_it_went_in(store, value):
    assert list(store.sql("SELECT ? AS v", [value])) == [{"v": value}]
