"""What every store must do: on SQLite and on PostgreSQL, with its archive in a folder and on S3."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support.admin import serving
from support.running import assert_store_is_sound, assert_valid_warc, cli, crawl, error_of, process, wait_until
from support.site import after, hang, in_turn, links, numbered_pages, redirect, with_etag

import keepnet
from keepnet.store.clocks import Clocks
from keepnet.store.storage import Storage

pytestmark = pytest.mark.usefixtures("any_store")

RULE = """
[rule.prices]
each = "li"
key = "name"
[rule.prices.fields]
name = "b"
price = { css = "i", type = "number" }
"""


@pytest.fixture
def history(site):
    """Two runs of a shop, with a saved rule and a check."""
    Path("rule.toml").write_text(RULE)
    cli("apply", "rule.toml")
    site.update({"/": links("/same", "/price", "/old", "/moved", "/404", "mailto:a@b.c"), "/old": "old", "/new": "new"})
    site.update({"/same": with_etag("<title>Żółw 'a' \\u0000</title>"), "/moved": redirect("/same")})
    site["/price"] = "<li><b>net</b><i>5</i>"
    crawl(site, "--name", "shop")
    site.update({"/": links("/same", "/price", "/new", "/moved", "/404"), "/price": "<li><b>net</b><i>6</i>"})
    rows = crawl(site, "--name", "shop")
    cli("check", site.url, status=1)
    return rows


def everything(site, *store):
    commands = [
        ("sql", "SELECT * EXCLUDE (markdown) FROM pages ORDER BY run, url", "--history"),
        ("sql", "SELECT * FROM links ORDER BY ALL"),
        ("scrape", "prices", "--history"),
        ("diff", "shop", "--format", "json"),
        ("why", site.url + "new", "--format", "json"),
        ("history", site.url + "old", "--format", "json"),
        ("status", "--format", "json"),
    ]
    return [cli(*command, *store).out for command in commands]


def test_every_question(site, history):
    assert {path: row["outcome"] for path, row in history.items() if row["outcome"] != "fetched"} == {
        "/same": "unchanged",
        "/moved": "redirected",
        "/404": "unchanged",
    }
    assert history["/same"]["title"] == "Żółw 'a' \\u0000"
    assert [row["price"] for row in cli("scrape", "prices", "--history").rows()] == [5, 6]
    assert cli("sql", "SELECT `i` FROM `shop.li`", "--run", 1).rows() == [{"i": "5"}]
    diff = cli("diff", "shop", "--format", "json").json()
    assert {one["url"].removeprefix(site.origin): one["change"] for one in diff["pages"]} == {
        "/": "changed",
        "/price": "changed",
        "/old": "removed",
        "/new": "added",
    }
    assert [one["change"] for one in cli("history", site.url + "old", "--format", "json").json()] == [
        "added",
        "removed",
    ]
    assert cli("why", site.url + "new", "--crawl", "shop", "--format", "json").json()[0]["depth"] == 1
    assert cli("show", site.url + "same").out.startswith("<title>Żółw")
    first, second = cli("status", "shop", "--format", "json").json()["crawls"][0]["runs"]
    assert (first["skipped"], second["statuses"]) == ({"scheme": 1}, {"200": 4, "302": 1, "404": 1})
    (link,) = cli("check", site.url, "--format", "json", status=1).json()["links"]
    assert link["broken_since"] is not None


def test_export_import_and_upkeep(site, history):
    view = ("sql", "SELECT url, status, text FROM pages WHERE crawl = 'shop' ORDER BY url")
    before = cli(*view).rows()
    cli("export", "shop", "--history", "-o", "shop.warc.gz")
    assert_valid_warc("shop.warc.gz")
    cli("import", "shop.warc.gz", "--name", "again")
    assert "were there already" in cli("import", "shop.warc.gz", "--name", "again").err
    assert cli("show", site.url + "price", "--crawl", "again").out.endswith("<i>6</i>")
    crawl(site, "--name", "shop")
    for command in (("compact",), ("prune", "--older-than", "0s"), ("compact", "--to", "cold"), ("delete", "again")):
        cli(*command)
        assert cli(*view).rows() == before
        assert_store_is_sound(None)
    assert "no run 1" in error_of("scrape", "prices", "--run", 1)
    for name in ("shop", "prices", cli("status", "--format", "json").json()["crawls"][-1]["name"]):
        cli("delete", name)
    with Storage(None) as storage:
        kept = {"meta", "total", "activity", "host", "sqlite_sequence"}
        assert [table for table in storage.db.tables() - kept if storage.db.rows(f"SELECT 1 FROM {table}")] == []


def test_cold_storage_on_s3(site, history, minio):
    before, cold = everything(site), minio.new_place()
    cli("compact", "--to", cold)
    assert (len(minio.objects(cold)), everything(site)) == (1, before)
    minio.client(cold).delete(list(minio.objects(cold)))
    problems = cli("verify", "--format", "json", status=2).json()["problems"]
    assert site.url + "price" in [one["where"] for one in problems]


def test_a_copy_has_all_the_history(site, other, history, postgres, minio):
    shared, place = postgres.new_database(), minio.new_place()
    cli("init", "--store", shared, "--archive", place)
    other["/"] = links(site.url + "new") + "old"
    cli("crawl", other.url, "--name", "first", "--store", shared)  # so that no ID can stay as it was
    with Storage(None) as storage:
        source = storage.place
    assert "Copied 2 crawls" in cli("copy", source, shared).err
    assert "Already there" in cli("copy", source, "--store", shared).err
    cli("delete", "first", "--store", shared)
    cli("copy", shared, "laptop")
    # URLs that the other store knew before keep their places, so rows may come in another order.
    expected = [sorted(text.replace(",", "").splitlines()) for text in everything(site)]
    for store in (shared, "laptop"):
        assert [sorted(text.replace(",", "").splitlines()) for text in everything(site, "--store", store)] == expected
        assert_store_is_sound(store)
    assert crawl(site, "--name", "shop", "--store", shared)["/same"]["outcome"] == "unchanged"
    crawl(site, "--name", "shop")
    assert "another history" in error_of("copy", source, shared)


def test_a_killed_run_is_resumed_and_a_running_one_is_held(site):
    paths = numbered_pages(site, 60)
    site["/p/59"] = in_turn(hang, hang, "last")
    flags = ("crawl", site.url, "--name", "s", "--timeout", "1h")
    with process(*flags):
        wait_until(lambda: "/p/59" in site.requested)
        assert "another process" in error_of(*flags)
    wait_until(lambda: "interrupted" in cli("status").out)
    with process(*flags) as child:
        wait_until(lambda: len(site.requests_for("/p/59")) == 2)
        cli("stop", "s")
        assert child.wait() == 143
    assert sorted(crawl(site, *flags[2:])) == paths
    assert cli("sql", "SELECT count(*) AS n FROM pages", "--history").rows() == [{"n": len(paths)}]
    assert_store_is_sound(None)


def test_a_chain_of_pages_makes_few_segments(site):
    site.update({f"/{number}": links(f"/{number + 1}") for number in range(100)})
    # It comes back to its first page with a cookie, before either has been committed.
    site["/"] = lambda request: links("/0") if "cookie" in request.headers else redirect("/gate")
    site["/gate"] = redirect("/", headers={"Set-Cookie": "a=b"})
    assert len(crawl(site)) == 103
    assert cli("verify", "--format", "json").json()["segments"] < 10


def test_two_crawls_at_once_share_urls_and_bodies(site):
    paths, is_open = numbered_pages(site, 200), threading.Event()
    site["/"] = after(is_open, links("/p/0"))
    with process("crawl", site.url, "--name", "a") as one, process("crawl", site.url, "--name", "b") as other:
        wait_until(lambda: len(site.requested) == 2)
        is_open.set()
        assert (one.wait(), other.wait()) == (0, 0)
    with keepnet.open() as store:
        assert [run.visited for run in store.status()] == [len(paths)] * 2
    assert_store_is_sound(None)


def test_one_clock_for_a_host():
    with Storage(None) as one, Storage(None) as other, closing(Clocks(one)) as ours, closing(Clocks(other)) as theirs:
        now = 2e9
        assert ours.take("h", now, 100).due is None
        assert theirs.take("h", now + 50, 0).due == pytest.approx(now + 100, abs=20)
        assert theirs.take("h", now + 130, 100).due is None
        assert ours.take("h", now + 160, 0).due == pytest.approx(now + 230, abs=20)
        theirs.hold("h", now + 500, 4)
        assert ours.take("h", now + 300, 0) == (pytest.approx(now + 500, abs=20), 4)


@pytest.mark.slow
def test_the_admin(site, history):
    with serving() as admin:
        admin.log_in()
        for path, words in {
            "/dashboard/": "shop",
            "/crawls/1/": "finished",
            "/crawls/2/": "/404",
            "/pages/?q=PRICE": "/price",
            "/pages/?status=4xx&crawl=1&run=2&outcome=unchanged": "/404",
            f"/pages/?q={site.url}new": "/new",
            "/pages/2/?tab=versions": "added",
            "/pages/3/?tab=links+in": site.url,
            "/rules/prices/": "Version",
            "/rules/prices/items/": "net",
            "/rules/prices/chart/": "<svg",
            "/metrics": "keepnet_frontier_urls 0",
        }.items():
            assert words.lower() in admin.get(path).text.lower(), path
        assert "Żółw" in admin.post("/sql/", query="SELECT title, text FROM pages").text
        admin.post("/crawls/1/act/", action="run")
        wait_until(lambda: "Run 3" in cli("status", "shop").out)
        admin.wait_for("/crawls/1/", "finished")


def test_those_who_ask_at_once_whether_a_lock_is_held_do_not_mistake_each_other_for_its_holder():
    def look(_):
        with Storage(None) as storage:
            return {storage.locks.is_held("crawl-1") for _ in range(50)}

    with Storage(None) as holder, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(look, range(4))) == [{False}] * 4
        release = holder.locks.take("crawl-1")
        assert list(pool.map(look, range(4))) == [{True}] * 4
        release()
