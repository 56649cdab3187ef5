"""Whole jobs over the HTTP API."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from support.admin import Api, serving
from support.running import cli, wait_until
from support.shops import Hook, Shop
from support.site import hang, in_turn, links, reply
from support.workers import Worker, wait_for_workers

pytestmark = pytest.mark.slow

PRODUCTS = {
    "crawl": "shop",
    "each": "li",
    "key": "name",
    "fields": {"name": ".name", "price": {"css": ".price", "type": "number"}},
}


@pytest.fixture
def api(request):
    with ExitStack() as stack:
        if (kind := getattr(request, "param", "sqlite")) == "postgres":
            request.getfixturevalue("monkeypatch").setenv(
                "KEEPNET_STORE", request.getfixturevalue("postgres").new_database()
            )
            cli("init", "--archive", "pages")
        if kind == "workers":
            request.getfixturevalue("make_shared_store")("folder")
            wait_for_workers(stack.enter_context(Worker()))
        yield Api(stack.enter_context(serving()), "tests", "--can-change")


def stock(site, shift=0):
    """Has 10,000 items on 100 pages, each of which moves on by `shift` places."""
    site["/"] = links(*(f"/{page}" for page in range(100)))
    for page in range(100):
        numbers = ((100 * page + place + shift) % 10_000 for place in range(100))
        site[f"/{page}"] = "".join(f"<li><b class=name>Rod {n}</b><i class=price>${n}.50</i>" for n in numbers)


@pytest.mark.parametrize("api", ["sqlite", "postgres", "workers"], indirect=True)
def test_crawl_follow_scrape_and_page_through_ten_thousand_items(api, site):
    stock(site)
    made = api("POST", "crawls", {"name": "shop", "urls": [site.url], "max_size": "1MB"}, status=201)
    assert (made["state"], made["max_size"]) == ("new", 2**20)
    assert api.run("crawls/shop")["pages"] == 101
    api("PUT", "rules/products", PRODUCTS, status=201)

    rows = api.rows("rules/products/items", limit=730)
    items = [next(rows)]
    stock(site, shift=250)  # a run that lands meanwhile moves every item to another page
    assert api.run("crawls/shop")["number"] == 2
    items += rows
    assert sorted((one["price"], one["name"], one["_run"]) for one in items) == [
        (n + 0.5, f"Rod {n}", 1) for n in range(10_000)
    ]

    lines = api.ask("GET", "rules/products/items", format="jsonl", run=1).markup.splitlines()
    assert sorted(lines) == sorted(cli("scrape", "products", "--run", "1").out.splitlines())
    table = list(csv.DictReader(io.StringIO(api.ask("GET", "rules/products/items", format="csv", history=1).markup)))
    assert (len(table), len({(row["name"], row["_run"]) for row in table})) == (20_000, 20_000)
    assert len({(row["url"], row["run"]) for row in api.rows("crawls/shop/pages", history=True, limit=30)}) == 202
    assert [hit["url"] for hit in api.rows("search", q='"Rod 250"')] == [site.url + "0"]
    asked = {"query": "SELECT count(*) AS n, [min(price)] AS least FROM products WHERE price > ?", "params": [9000]}
    assert api("POST", "sql", asked)["rows"] == [{"n": 1000, "least": [9000.5]}]


@pytest.mark.parametrize("api", ["sqlite", "workers"], indirect=True)
def test_starting_twice_starts_one_and_a_stopped_run_is_resumed(api, site):
    site["/"], site["/slow"] = links("/slow"), in_turn(hang, "done")
    api("POST", "crawls", {"name": "slow", "urls": site.url, "timeout": "1h"}, status=201)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: api.ask("POST", "crawls/slow/runs"), range(4)))
    assert sorted((one.status, one.json()["number"]) for one in answers) == [(200, 1)] * 3 + [(202, 1)]
    wait_until(lambda: "/slow" in site.requested)
    assert api("POST", "crawls/slow/runs")["state"] == "running"
    assert "running" in api("DELETE", "crawls/slow", status=409)["error"]
    assert api("POST", "crawls/slow/stop")["state"] == "interrupted"
    assert api.run("crawls/slow")["number"] == 1
    assert [run["state"] for run in api.rows("crawls/slow/runs")] == [api("POST", "crawls/slow/stop")["state"]]
    assert api("DELETE", "crawls/slow") == {"deleted": "slow"}
    assert api("GET", "crawls") == {"rows": [], "next": None}


def test_what_a_get_gave_can_be_changed_and_sent_back(api, site, dead_url):
    site["/"] = "home"
    cli("crawl", site.url, "--name", "shop", "--header", "Authorization: typed", "--rate", "6000/m", "--with", "text")
    crawl = api("GET", "crawls/shop")
    assert crawl["header"] == ["Authorization: (withheld)"]
    assert api("PATCH", "crawls/shop", crawl | {"depth": 2}).items() >= (crawl | {"depth": 2}).items()
    assert "secret" in api("POST", "crawls/shop/runs", status=409)["error"]
    assert {"header", "depth"}.isdisjoint(api("PATCH", "crawls/shop", {"header": None, "depth": None}))
    assert "already a crawl" in api("POST", "crawls", {"name": "shop", "urls": [dead_url]}, status=409)["error"]

    rule = api("PUT", "rules/products", PRODUCTS, status=201)
    assert rule == PRODUCTS | {"name": "products", "version": 1} == api("PUT", "rules/products", rule)
    assert api("PUT", "rules/products", rule | {"match": "a"})["version"] == 2
    assert "version 2" in api("PUT", "rules/products", rule | {"match": "b"}, status=409)["error"]
    alert = api("PUT", "alerts/watch", {"rule": "products", "notify": [dead_url]}, status=201)
    assert api("PUT", "alerts/watch", alert)["notify"] == [dead_url]
    assert "An alert watches" in api("DELETE", "rules/products", status=400)["error"]
    for path in ("alerts/watch", "rules/products"):
        api("DELETE", path)
        api("GET", path, status=404)


def test_changes_alerts_and_a_bad_day(api, site, other):
    shop, hook = Shop(site), Hook(other)
    api("POST", "crawls", {"name": "shop", "urls": [site.url], "max_retries": 0}, status=201)
    api("PUT", "rules/products", PRODUCTS, status=201)
    api.run("crawls/shop")
    api("PUT", "alerts/cheaper", {"rule": "products", "when": "new.price < old.price", "notify": hook.url}, status=201)
    shop.prices |= {"Rod": 9, "Boots": 70}
    api.run("crawls/shop")
    changes = list(api.rows("crawls/shop/diff", limit=1))
    assert [(one["kind"], one["url"], one["key"]) for one in changes] == [
        ("page", site.url, None),
        ("page", site.url + "2", None),
        ("item", changes[2]["url"], {"name": "Rod"}),
        ("item", changes[3]["url"], {"name": "Boots"}),
    ]
    assert [one["diff"] for one in changes[:2]] == [
        one["diff"] for one in cli("diff", "shop", "--format", "json").json()["pages"]
    ]
    wait_until(lambda: api("GET", "alerts/cheaper")["sent"] == 1, pause=0.1)
    assert hook.events() == [("changed", "Rod")]

    shop.instead["/2"] = reply("Down", 500)
    api.run("crawls/shop")
    page = api("GET", "page", url=site.url + "2")
    assert "$70.00" in page["main_markdown"] and page["warnings"] == ["In run 3 of shop it failed, with 500."]
    shop.look, shop.instead = "new price", {}
    api.run("crawls/shop")
    wait_until(lambda: "went empty in run 4" in str(api("GET", "rules/products/items").get("warnings")), pause=0.1)
    assert "went empty" in api.ask("GET", "rules/products/items", format="csv").headers["Keepnet-Warnings"]

    cursor = api("GET", "rules/products/items", limit=1)["next"]
    assert "another list" in api("GET", "rules/products/items", cursor=cursor, run=1, status=400)["error"]
    api("PUT", "rules/products", PRODUCTS | {"match": "2"})
    assert "has been changed" in api("GET", "rules/products/items", cursor=cursor, status=409)["error"]


def test_a_list_whose_past_is_rewritten_is_refused_and_a_run_that_fell_short_is_named(api, site):
    shop = Shop(site)
    assert "no crawl shop" in api("PUT", "rules/products", PRODUCTS, status=201)["warnings"][0]
    api("POST", "crawls", {"name": "shop", "urls": [site.url], "max_retries": 0}, status=201)
    assert "no body" in api("POST", "crawls/shop/runs", {"max_pages": 1}, status=400)["error"]
    assert "can't be set" in api("PATCH", "crawls/shop", {"state": "paused"}, status=400)["error"]
    api.run("crawls/shop")
    assert "warnings" not in api("GET", "rules/products/items")
    assert "no page from 2020" in api("GET", "search", q="rod", at="2020-01-01")["warnings"][0]
    assert "every row" in api("GET", "crawls/shop/pages", format="csv", limit=1, status=400)["error"]

    shop.instead["/2"] = reply("Down", 500)
    api.run("crawls/shop")
    answers = [api("GET", path) for path in ("crawls/shop/pages", "crawls/shop/diff", "rules/products/items")]
    for answer in (*answers, api("POST", "sql", {"query": "FROM products"})):
        assert answer["warnings"][0].startswith("Run 2 of shop had 1 URL fail.")
    cursor, shop.instead = api("GET", "crawls/shop/pages", limit=1)["next"], {}
    cli("crawl", "--name", "shop", "--retry-failed")
    assert "retried" in api("GET", "crawls/shop/pages", cursor=cursor, status=409)["error"]

    cli("crawl", "--name", "shop", "--min-pages", "99", status=3)
    assert "quarantined" in api("POST", "sql", {"query": "FROM products"})["warnings"][0]
    cursor = api("GET", "rules/products/items", limit=1)["next"]
    cli("accept", "shop")
    assert "accepted" in api("GET", "rules/products/items", cursor=cursor, status=409)["error"]


def test_a_check_and_its_report(api, site):
    site["/"] = links("/a", "/b", "/c")
    api("PUT", "checks/docs", {"urls": [site.url], "offline": True, "strict": True}, status=201)
    assert "strict" not in api("PUT", "checks/docs", {"urls": [site.url], "offline": True})
    api("GET", "checks/docs/report", status=404)
    api.run("checks/docs")
    assert api("GET", "checks/docs/report")["summary"]["broken"] == 3
    report = api.rows("checks/docs/report", verdict="broken", limit=2)
    assert [(link["url"], link["places"][0]["line"]) for link in report] == [
        (site.url + name, line) for line, name in enumerate("abc", 1)
    ]
    assert [json.loads(line)["name"] for line in api.ask("GET", "checks", format="jsonl").markup.splitlines()] == [
        "docs"
    ]
