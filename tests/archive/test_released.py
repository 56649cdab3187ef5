"""A store of each released format opens whole, gives the answers that it gave then, and can be carried on."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.released import CHECK, FIXTURES, RELEASED, sample_site
from support.running import PATIENCE, assert_store_is_sound, cli, error_of, process

from keepnet.store.db import schema
from keepnet.store.db.locks import FileLocks
from keepnet.store.db.postgres import Postgres
from keepnet.store.db.sqlite import Sqlite

OLDER = pytest.mark.parametrize("released", [one for one in RELEASED if one < schema.FORMAT], indirect=True)


@pytest.fixture(params=RELEASED, ids="format {}".format)
def released(request):
    home = FIXTURES / f"format-{request.param}"
    shutil.copytree(home / "store", "keepnet-store")
    return json.loads((home / "answers.json").read_text())


def known_part(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


def assert_same_answers(released, *store):
    for question, answer in released["answers"]:
        assert answer, question
        assert known_part(cli(*question, *store).json(), answer) == answer, question


def test_it_gives_the_same_answers(released):
    assert_same_answers(released)
    assert_store_is_sound()
    for flags in ((), ("--pack",)):
        cli("compact", *flags)
        assert_same_answers(released)


@pytest.mark.parametrize("released", RELEASED[1:], indirect=True)
def test_it_keeps_its_token_and_its_quarantine(released):
    assert "reader" in cli("token").out
    assert "quarantined" in cli("export", "posts").err


def test_it_can_be_copied_to_postgres(released, postgres):
    cli("init", "--store", place := postgres.new_database(), "--archive", "pages")
    cli("copy", "keepnet-store", place)
    assert_same_answers(released, "--store", place)


def test_its_crawls_and_its_check_go_on(released):
    with sample_site() as site:
        site.day = 2
        assert {row["outcome"] for row in cli("crawl", "--name", "shop", "-o", "-").rows()} == {"unchanged"}
        assert "run 1 (resumed): finished" in cli("crawl", "--name", "blog", "--rate", "off").err
        report = cli(*CHECK, "--store", "keepnet-store", status=1).json()
    broken = [
        {link["url"]: link["broken_since"] for link in one["links"] if link["verdict"] == "broken"}
        for one in (report, released["report"])
    ]
    assert broken[0] == broken[1] != {}
    assert_store_is_sound()


def format_of(path="keepnet-store/keepnet.db"):
    with closing(sqlite3.connect(path)) as db:
        return int(db.execute("SELECT value FROM meta WHERE key = 'format'").fetchone()[0])


def test_format_1_on_postgres_is_upgraded_by_init(postgres):
    home, place = FIXTURES / "format-1", postgres.new_database()
    shutil.copytree(home / "store", "old")
    with closing(Sqlite(Path("old/keepnet.db"))) as old, closing(Postgres(place)) as db:
        schema._MIGRATIONS[0](db)
        for table in old.tables() - {"sqlite_sequence"}:
            db.put(table, ", ".join(old.columns_of(table)), old.rows(f"SELECT * FROM {table}"))
        for table, last in old.rows("SELECT name, seq FROM sqlite_sequence"):
            db.rows(f"SELECT setval('{table}_id_seq', ?)", [last])
        db.execute("UPDATE segment SET place = ?", [str(Path("old/archive").absolute())])
        schema.set_meta(db, "archive", str(Path("old/archive").absolute()))
    assert "upgrade it with: keepnet init" in error_of("status", "--store", place)
    cli("init", "--store", place)
    assert_same_answers(json.loads((home / "answers.json").read_text()), "--store", place)
    with sample_site():
        assert "(resumed): finished" in cli("crawl", "--name", "blog", "--rate", "off", "--store", place).err
    assert_store_is_sound(place)


@pytest.mark.parametrize("statement", (4, 7, 12, 19))
@pytest.mark.slow
def test_a_kill_within_the_upgrade_leaves_the_older_format(statement):
    shutil.copytree(FIXTURES / "format-1" / "store", "keepnet-store")
    killer = f"""if True:
        import itertools, os, keepnet.store.db.sqlite as module
        count, execute = itertools.count(1), module.Sqlite.execute
        module.Sqlite.execute = lambda *a: os.kill(os.getpid(), 9) if next(count) == {statement} else execute(*a)"""
    with process("status", prelude=killer) as child:
        assert (child.wait(PATIENCE), format_of()) == (-9, 1)
    assert_same_answers(json.loads((FIXTURES / "format-1" / "answers.json").read_text()))


@OLDER
def test_a_store_is_not_upgraded_under_an_older_crawl(released):
    before, release = format_of(), FileLocks(Path("keepnet-store/locks")).take("crawl-1")
    assert ("older Keepnet is running shop" in error_of("status"), format_of()) == (True, before)
    release()
    assert ("shop" in cli("status").out, format_of()) == (True, schema.FORMAT)


@OLDER
def test_a_long_upgrade_shows_progress(released, monkeypatch):
    monkeypatch.setattr(schema, "_PROGRESS_PERIOD", -1)
    assert "to format 2: 50%" in cli("status").err
