"""Long jobs leave room for others, and a store says what it lacks."""

import shutil
import sqlite3
import threading
from pathlib import Path

import psycopg
import pytest
from support.running import ROOT, assert_store_is_sound, cli, crawl, error_of, process, segments, wait_until
from support.site import links, numbered_pages, reply

import keepnet
from keepnet.crawling.run import state
from keepnet.errors import StoreError, UnreachableError
from keepnet.store.archive import s3
from keepnet.store.db import database
from keepnet.store.db.postgres import Postgres
from keepnet.store.db.sqlite import Sqlite
from keepnet.store.maintenance import unused_rows, verification
from keepnet.store.maintenance.locking import records_held
from keepnet.store.storage import Storage


@pytest.fixture
def changes_by_turn(monkeypatch):
    """Makes each batch of ten rows a turn, and gathers the number of rows that each transaction changes."""
    monkeypatch.setattr(database, "_SHORT_TRANSACTION", 0)
    monkeypatch.setattr(database, "BATCH", 10)
    counts, execute = [], Sqlite.execute

    def counting(db, sql, values=()):
        if sql == "BEGIN IMMEDIATE":
            db.began_at = db._connection.total_changes
        elif sql == "COMMIT" and "scratch" not in str(db._path):
            counts.append(db._connection.total_changes - db.began_at)
        return execute(db, sql, values)

    monkeypatch.setattr(Sqlite, "execute", counting)
    monkeypatch.setattr(Sqlite, "let_others_write", lambda _: None)
    return counts


@pytest.mark.parametrize(
    "command",
    [("prune", "--older-than", "0s"), ("delete", "s"), ("compact",), ("copy", "keepnet-store", "other")],
    ids=lambda command: command[0],
)
def test_no_transaction_grows_with_the_store(site, request, command):
    for padding in (1, 2):
        numbered_pages(site, 200, padding)
        crawl(site, "--name", "s")
    counts = request.getfixturevalue("changes_by_turn")
    cli(*command)
    assert max(counts) < 100 < sum(counts)
    if command[0] != "delete":
        assert_store_is_sound("other" if command[0] == "copy" else "keepnet-store")


def test_an_import_saves_its_revisits_in_turns(site, request, monkeypatch):
    monkeypatch.setattr("keepnet.transfer.warcs.importing._BATCH", 10)
    numbered_pages(site, 200)
    for _ in range(2):
        crawl(site, "--name", "s")
    cli("export", "s", "--history", "-o", "all.warc.gz")
    counts = request.getfixturevalue("changes_by_turn")
    cli("import", "all.warc.gz", "--name", "t", "--store", "other")
    assert max(counts) < 100 < sum(counts)
    assert len(cli("export", "t", "--history", "--store", "other").rows()) == 402


@pytest.mark.parametrize("flags", [("--exclude", "none"), ("--retry-failed",)], ids=["scope", "retry"])
def test_a_resumed_run_revises_its_frontier_in_turns(site, request, monkeypatch, flags):
    site["/"] = links(*(f"/{number}" for number in range(200)))
    site.update({f"/{number}": reply("", 500) for number in range(200)})
    crawl(site, "--name", "s", "--max-retries", 0)
    with Storage(None) as storage:
        storage.db.execute("UPDATE run SET finished_at = NULL")
    counts, begin, most = request.getfixturevalue("changes_by_turn"), state.begin, []
    monkeypatch.setattr(state, "begin", lambda *given: (begin(*given), most.extend(counts))[0])
    cli("crawl", "--name", "s", *flags)
    assert max(most) < 100 and len(most) > 20


@pytest.mark.parametrize("turns", [1, 4])
def test_a_kill_while_new_settings_are_applied_loses_no_url(site, turns):
    site["/"] = links(*(f"/{number}" for number in range(40)))
    site.update({f"/{number}": "page" for number in range(40)})
    crawl(site, "--name", "s", "--exclude", r"/\d+$")
    with Storage(None) as storage:
        storage.db.execute("UPDATE run SET finished_at = NULL")
    killer = f"""if True:
        import os, keepnet.store.db.database as rows, keepnet.store.db.sqlite as db
        rows.BATCH, rows._SHORT_TRANSACTION, turns = 10, 0, iter(range(1, 99))
        db.Sqlite.let_others_write = lambda _: next(turns) < {turns} or os.kill(os.getpid(), 9)"""
    with process("crawl", site.url, "--name", "s", prelude=killer) as child:
        assert child.wait() == -9
    run = keepnet.crawl(site.url, name="s")
    assert (run.number, run.complete, run.pages, run.queued, run.skipped) == (1, True, 41, 0, {})


def test_a_row_that_another_crawl_takes_up_during_a_delete_stays(site, any_store, monkeypatch):
    site.update({"/": links("/a", "/skipped"), "/a": "the same"})
    crawl(site, "--name", "old", "--exclude", "skipped")
    find = unused_rows._unused_ids

    def with_a_crawl_between(db, table, last_id):
        for ids in find(db, table, last_id):
            if table == taken_up:
                crawl(site, "--name", f"new-{table}", "--exclude", "skipped")
            yield ids

    monkeypatch.setattr(unused_rows, "_unused_ids", with_a_crawl_between)
    for name, taken_up in (("old", "content"), ("new-content", "url")):
        cli("delete", name)
        assert [row["size"] > 0 for row in cli("export", f"new-{taken_up}").rows()] == [True, True]
        assert "exclude" in cli("why", site.origin + "/skipped").out
        cli("verify")


@pytest.mark.parametrize("command", [("delete", "s"), ("copy", "other", "keepnet-store")], ids=["delete", "copy"])
def test_a_crawl_is_hidden_while_it_is_not_whole(site, command):
    numbered_pages(site, 30)
    crawl(site, "--name", "s", "--store", "other" if command[0] == "copy" else "keepnet-store")
    crawl(site, "--name", "kept", "--depth", 0)
    killer = """if True:
        import os, keepnet.store.db.database as rows, keepnet.store.db.sqlite as db
        rows.BATCH, rows._SHORT_TRANSACTION, turns = 10, 0, iter(range(9))
        db.Sqlite.let_others_write = lambda _: next(turns) < 2 or os.kill(os.getpid(), 9)"""
    with process(*command, prelude=killer) as child:
        assert child.wait() == -9
    assert {row["crawl"] for row in cli("export", "*", "--history").rows()} == {"kept"}
    cli("verify")
    cli(*(command if command[0] == "copy" else ["compact"]))
    with Storage("keepnet-store") as storage:
        assert storage.db.value("SELECT count(*) FROM visit WHERE state = 1") == (32 if command[0] == "copy" else 1)
    assert_store_is_sound()


@pytest.mark.parametrize("is_of_format_1", [False, True])
def test_the_database_shrinks(site, is_of_format_1):
    if is_of_format_1:
        shutil.copytree(ROOT / "tests/fixtures/format-1/store", "keepnet-store")
    site["/"] = links(*(f"http://elsewhere.invalid/{number:0100}" for number in range(10_000)))
    crawl(site, "--name", "s")
    size = Path("keepnet-store/keepnet.db").stat().st_size
    cli("delete", "s")
    assert Path("keepnet-store/keepnet.db").stat().st_size < size / 3


@pytest.mark.parametrize("job", ["verify", "compact"])
def test_verify_and_compact_take_turns(site, any_store, caplog, job):
    site["/"] = "home"
    crawl(site)

    def run():
        with keepnet.open() as store:
            getattr(store, job)()

    with Storage(None) as storage, records_held(storage):
        (thread := threading.Thread(target=run)).start()
        wait_until(lambda: "Waiting for a verify" in caplog.text)
        assert thread.is_alive()
    thread.join()


def test_verify_blames_no_record_that_is_committed_while_it_reads(site, monkeypatch):
    numbered_pages(site, 5)
    crawl(site)
    with Storage(None) as storage:
        start, length = storage.db.row("SELECT max(start), (SELECT length FROM segment) FROM record")
        storage.db.execute("UPDATE segment SET length = ?, state = 'open'", [start])
        monkeypatch.setattr(verification, "recover", lambda _: None)
        monkeypatch.setattr(verification, "size_of", lambda _: start)
        assert start < length and verification.verify(storage).ok


def test_a_query_that_passes_over_lost_pages_says_so(site):
    site["/"] = "<h1>one</h1>"
    crawl(site, "--name", "s")
    site["/"] = "<h1>two</h1>"
    crawl(site, "--name", "s")
    max(segments(), key=lambda path: path.stat().st_mtime_ns).unlink()
    cli("verify", status=2)
    for command in (("scrape", "--field", "h=h1"), ("sql", "SELECT _text FROM `s.h1` WHERE _url LIKE 'http%'")):
        assert "Left out 1 page that the archive has lost" in cli(*command).err


def test_a_long_trap_does_not_stop_a_crawl(site, any_store):
    noise = "".join(f"{number * 7919 % 10007:x}" for number in range(1000))[:3200]
    site["/"] = links(f"/{noise}/a/a/a/a/")
    assert "repeating path" in crawl(site).summary


def test_only_a_lost_connection_is_an_outage(postgres):
    db = Postgres(url := postgres.new_database())
    db.execute("SET statement_timeout = 1")
    with pytest.raises(StoreError, match="statement timeout") as caught:
        db.rows("SELECT pg_sleep(5)")
    assert not isinstance(caught.value, UnreachableError)
    db.close()
    db = Postgres(url)
    with pytest.raises(UnreachableError):
        db.rows("SELECT pg_terminate_backend(pg_backend_pid())")
    db.close()


@pytest.mark.parametrize(("theirs", "ours"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_durable_whatever_the_server_says(postgres, theirs, ours):
    with psycopg.connect(url := postgres.new_database(), autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET synchronous_commit = {theirs}")
    db = Postgres(url)
    assert db.value("SHOW synchronous_commit") == ours
    db.close()


@pytest.mark.parametrize("has_statistics", [False, True])
def test_the_newest_view_reads_rows_in_step_with_its_pages(site, postgres, monkeypatch, has_statistics):
    def rows_read_a_page(count):
        monkeypatch.setenv("KEEPNET_STORE", postgres.new_database())
        cli("init", "--archive", "pages")
        numbered_pages(site, count)
        with Storage(None) as storage:
            storage.db.execute("ALTER TABLE capture SET (autovacuum_enabled = FALSE)")
            crawl(site, "--name", "s", "--host-concurrency", 16)
            if has_statistics:
                storage.db.execute("ANALYZE")
        read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname LIKE 'capture%'"
        with keepnet.open() as store, (db := store._storage.db).transaction("reading"):
            assert sum(1 for _ in store.pages("s")) == count + 1
            return db.value(read) / count

    assert rows_read_a_page(500) * 1.2 > rows_read_a_page(3000)


@pytest.mark.parametrize(
    ("status", "code", "kind", "advice"),
    [(400, "RequestTimeout", UnreachableError, "server is up"), (403, "InvalidObjectState", StoreError, "Glacier")],
)
def test_s3_errors_that_are_not_about_keys(site, monkeypatch, status, code, kind, advice):
    site["/bucket/key"] = reply(f"<Error><Code>{code}</Code></Error>", status, "application/xml")
    for name, value in {"ENDPOINT_URL": site.origin, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with pytest.raises(kind, match=advice):
        list(s3.read("s3://bucket/key", 0, 10))


def test_an_old_sqlite_is_refused_in_one_line(site, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs SQLite 3.35" in error_of("crawl", site.url)
