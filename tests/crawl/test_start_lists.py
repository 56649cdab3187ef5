import sqlite3
from contextlib import closing

import pytest
from support.running import PATIENCE, cli, process, write_files

import keepnet
from keepnet.crawling.run import state
from keepnet.store.db.sqlite import Sqlite
from keepnet.store.rows import start_lists

FLAGS = ("crawl", "--name", "s", "--input-file", "list.txt")


@pytest.fixture
def urls(site):
    site.fallback = "page"
    urls = [f"{site.url}{number}" for number in range(35)]
    write_files({"list.txt": "\n".join(urls)})
    return urls


def lists():
    with closing(sqlite3.connect("keepnet-store/keepnet.db")) as db:
        return db.execute("SELECT count(*) FROM start_list").fetchone()[0]


def test_a_list_is_stored_once_and_read_only_by_what_needs_it(urls, monkeypatch):
    for _ in range(3):
        cli(*FLAGS)
    assert (keepnet.crawl(name="s").pages, lists()) == (35, 1)
    assert cli("status", "--format", "json").json()["crawls"][0]["urls"] == urls
    with monkeypatch.context() as patch:
        patch.setattr(start_lists, "zstd", None)
        assert f"{urls[2]} …" in cli("status", "s").out
        assert ("finished" in cli("status").out, cli("show", urls[7]).out) == (True, "page")
    cli("delete", "s")
    assert lists() == 0


@pytest.mark.parametrize("order", [list, reversed])
def test_a_kill_between_the_parts_of_a_long_list_loses_none_of_it(site, urls, monkeypatch, order):
    killer = """if True:
        import os, keepnet.crawling.run.state as state, keepnet.store.db.sqlite as db
        state._STARTS_AT_ONCE, db.Sqlite.let_others_write = 10, lambda _: os.kill(os.getpid(), 9)"""
    with process(*FLAGS, prelude=killer) as child:
        assert child.wait(PATIENCE) == -9
    (run,) = cli("status", "--format", "json").json()["crawls"][0]["runs"]
    assert (run["state"], run["queued"]) == ("interrupted", 10)
    monkeypatch.setattr(state, "_STARTS_AT_ONCE", 10)
    write_files({"list.txt": "\n".join(order(urls))})
    assert "run 1 (resumed): finished" in cli(*FLAGS).err
    assert site.requested == sorted(url.removeprefix(site.origin) for url in urls)


def test_a_stop_is_obeyed_between_the_parts_of_a_long_list(site, urls, monkeypatch):
    def request_stop(_):
        with closing(sqlite3.connect("keepnet-store/keepnet.db")) as db, db:
            db.execute("UPDATE run SET stop_requested = TRUE")

    monkeypatch.setattr(state, "_STARTS_AT_ONCE", 10)
    monkeypatch.setattr(Sqlite, "let_others_write", request_stop)
    cli(*FLAGS, status=143)
    assert ("interrupted by stop" in cli("status").out, site.log) == (True, [])
