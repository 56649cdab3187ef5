"""Signals, kills, full disks and damaged stores lose nothing."""

import errno
import random
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.running import (
    PATIENCE,
    assert_store_is_sound,
    children_of,
    cli,
    crawl,
    error_of,
    is_gone,
    process,
    records,
    rows_in,
    segments,
    wait_until,
)
from support.site import PAGE, hang, in_turn, links, numbered_pages

import keepnet
from keepnet.errors import StoreError


def paths_in(site):
    return sorted(row["url"].removeprefix(site.origin) for row in rows_in("pages.jsonl"))


def visited():
    with keepnet.open() as store:
        return store.status()[-1].visited


@pytest.fixture
def hanging(site):
    """/p/50 hangs the first time, and is the only way to /leaf."""
    paths = numbered_pages(site, 100)
    site["/p/50"], site["/leaf"] = in_turn(hang, PAGE), "leaf"
    with process("crawl", site.url, "--name", "s", "-o", "pages.jsonl", "--timeout", "1h") as child:
        wait_until(lambda: site.requested == paths and visited() == len(paths) - 1)
        yield child, sorted([*paths, "/leaf"])


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_the_same_command_resumes(site, hanging, number, status):
    child, paths = hanging
    child.send_signal(number)
    assert child.wait(PATIENCE) == status
    assert "interrupted" in cli("status").out
    site.log.clear()
    assert "(resumed)" in crawl(site, "--name", "s").summary
    assert (site.requested, paths_in(site)) == (["/leaf", "/p/50"], paths)
    assert_store_is_sound()


@pytest.mark.slow
def test_stop_and_a_second_process(site, hanging):
    assert "running in another process" in error_of("crawl", "--name", "s")
    assert "running" in error_of("delete", "s")
    assert "running" in cli("status").out
    assert "Stopped" in cli("stop", "s").err
    assert hanging[0].wait(PATIENCE) == 143
    assert "not running" in cli("stop", "s").err
    assert "s, run 1 (resumed): finished" in cli("crawl").err


def test_restart_begins_again(site, hanging):
    hanging[0].kill()
    hanging[0].wait()
    site.log.clear()
    assert "run 2" in crawl(site, "--name", "s", "--restart").summary
    assert site.requested == hanging[1]


def test_a_resumed_run_takes_up_new_settings(site, hanging):
    hanging[0].kill()
    hanging[0].wait()
    site.log.clear()
    crawl(site, "--name", "s", "--exclude", "/p/50")
    assert site.requested == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_kills_at_random_moments_lose_and_double_nothing(site, seed):
    paths, chance = numbered_pages(site, 900, padding=300), random.Random(seed)
    # One page never answers, so no run can finish before its kill.
    site["/"], site["/last"] = links("/p/0", "/last"), hang
    for _ in range(5):
        goal = len(site.log) + chance.randrange(1, 200)
        with process("crawl", site.url, "-o", "pages.jsonl", "--timeout", "1h"):
            wait_until(lambda goal=goal: len(site.log) >= goal or len(set(site.requested)) > len(paths))
            threading.Event().wait(chance.random() * 0.02)
    site["/last"] = "last"
    crawl(site)
    assert paths_in(site) == sorted([*paths, "/last"])
    urls = [url for kind, url, _, _ in records() if kind != "warcinfo" and not url.endswith("robots.txt")]
    assert len(urls) == len(set(urls)) == len(paths) + 1
    assert_store_is_sound()


def test_bytes_past_the_last_commit_are_cut_off(site, hanging):
    fetchers = children_of(hanging[0].pid)
    hanging[0].kill()
    hanging[0].wait()
    wait_until(lambda: all(map(is_gone, fetchers)))
    with closing(sqlite3.connect("keepnet-store/keepnet.db")) as db:  # no writer can tear a sealed segment
        unsealed = db.execute("SELECT name FROM segment WHERE state != 'sealed'").fetchall()
    assert unsealed
    for (name,) in unsealed:
        with Path("keepnet-store/archive", name).open("ab") as file:
            file.write(b"\x1f\x8bhalf a record")
    crawl(site, "--name", "s")
    assert_store_is_sound()


@pytest.fixture
def database(site):
    site["/"] = "home"
    crawl(site)
    with closing(sqlite3.connect("keepnet-store/keepnet.db", isolation_level=None)) as connection:
        yield connection


def test_a_newer_store_is_refused_untouched(site, database):
    database.execute("UPDATE meta SET value = '99' WHERE key = 'format'")
    database.close()
    before = Path("keepnet-store/keepnet.db").read_bytes()
    assert "newer Keepnet" in error_of("crawl", site.url)
    assert Path("keepnet-store/keepnet.db").read_bytes() == before


def test_a_locked_store(site, database, monkeypatch):
    monkeypatch.setattr("keepnet.store.db.sqlite.TIMEOUT", 0.1)
    database.execute("BEGIN IMMEDIATE")
    assert "locked" in error_of("crawl", site.url)


@pytest.mark.parametrize("damage", [b"not a database" * 100, b"", None])
def test_a_damaged_store_names_the_way_out(site, database, damage):
    database.close()
    path = Path("keepnet-store/keepnet.db")
    path.unlink() if damage is None else path.write_bytes(damage)
    assert "keepnet import" in error_of("crawl", site.url)
    cli("import", "keepnet-store/archive", "--name", "saved", "--store", "new")
    assert cli("show", site.url, "--store", "new").out == "home"


def test_verify_names_the_page_of_a_damaged_record(site, database):
    data = bytearray(segments()[0].read_bytes())
    data[-20] ^= 0xFF
    segments()[0].write_bytes(data)
    assert [one["where"] for one in cli("verify", "--format", "json", status=2).json()["problems"]] == [site.url]
    with keepnet.open() as store, pytest.raises(StoreError):
        _ = store.show(site.url).body


def test_a_resumed_run_finds_what_wider_settings_want(site):
    site.update({"/": links("/a", "/slow"), "/a": links("/b") + "<img src=/i.png>", "/slow": in_turn(hang, "slow")})
    with process("crawl", site.url, "--timeout", "1h"):
        wait_until(lambda: {"/b", "/slow"} <= set(site.requested))
    crawl(site, "-p", "--sitemaps")
    assert {"/i.png", "/sitemap.xml"} <= set(site.requested)


def test_a_lack_of_files_is_not_saved_as_the_sites_fault(site, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    site["/"] = "home"
    with monkeypatch.context() as patch:
        patch.setattr("keepnet.fetch.handle.socket", SimpleNamespace(socket=refuse))
        assert "ulimit -n" in error_of("crawl", site.url)
    assert "run 1 (resumed): finished" in crawl(site).summary
