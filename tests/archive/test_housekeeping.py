import shutil
import time
from itertools import count
from pathlib import Path

import pytest
from support.running import PATIENCE, assert_store_is_sound, cli, crawl, error_of, everything_in, process, segments
from support.site import links, reset, with_etag

from keepnet import clock

# Ends the process with SIGKILL at its Nth step that touches the disk.
KILLER = """
import os, pathlib, itertools
from keepnet.store.db.sqlite import Sqlite
steps = itertools.count(1)
def deadly(function, applies=lambda *_: True):
    def call(*arguments, **options):
        if applies(*arguments) and next(steps) == {step}:
            os.kill(os.getpid(), 9)
        return function(*arguments, **options)
    return call
os.fsync, pathlib.Path.unlink = deadly(os.fsync), deadly(pathlib.Path.unlink)
Sqlite.execute = deadly(Sqlite.execute, lambda _, sql, *__: sql == "COMMIT")
"""


def answers(*flags):
    return cli("sql", "SELECT url, text, run FROM pages ORDER BY ALL", *flags).rows()


@pytest.fixture
def cutoff(site):
    """Three runs, and a moment between the second and the third."""
    site.update({"/": with_etag(links("/same", "/moving", "/flaky")), "/same": "always", "/flaky": "before it failed"})
    for number in range(3):
        time.sleep(0.003)
        moment = clock.iso(clock.now())
        site["/moving"] = f"version-{number}"
        crawl(site, "--name", "s", "--max-retries", 0)
        site["/flaky"] = reset
    return moment


def test_prune_keeps_every_body_that_is_still_needed(site, cutoff):
    now, then = answers(), answers("--at", cutoff)
    assert "Would remove" in cli("prune", "--older-than", cutoff, "--dry-run").err
    assert b"version-0" in everything_in("keepnet-store/archive")
    cli("prune", "--older-than", cutoff)
    assert (answers(), answers("--at", cutoff)) == (now, then)
    assert b"version-0" not in everything_in("keepnet-store/archive")
    cli("prune", "--older-than", "0s")
    assert answers() == now
    assert "no run 1" in error_of("export", "s", "--changed-since", 1)
    assert crawl(site, "--name", "s", "--max-retries", 0)["/same"]["outcome"] == "unchanged"
    assert_store_is_sound()
    assert "no unit" in error_of("prune", "--older-than", 30)


def test_compact_and_cold_storage(cutoff):
    before = answers("--history")
    assert "nothing to move" in cli("compact", "--older-than", "1d", "--to", "cold").err
    cli("compact", "--older-than", cutoff, "--to", "cold")
    assert (len(segments()), len(list(Path("cold").rglob("*.warc.gz"))), answers("--history")) == (1, 1, before)
    Path("cold").rename("unmounted")
    assert "Can't read" in error_of("scrape", "--field", "a=a", "--rule", "r", "--save")
    Path("unmounted").rename("cold")
    assert len(cli("scrape", "r").rows()) == 4
    cli("compact", "--to", "keepnet-store/archive")
    cli("compact")
    assert answers("--history") == before
    assert_store_is_sound()
    assert "a folder or s3://" in error_of("compact", "--to", "gs://bucket")


def test_small_segments_are_merged_and_a_store_can_move(cutoff):
    before = answers("--history")
    assert "Rewrote 3 segments as 1" in cli("compact").err
    Path("keepnet-store").rename("moved")
    assert (len(segments("moved")), answers("--history", "--store", "moved")) == (1, before)


@pytest.mark.parametrize(
    "command",
    [("compact", "--to", "cold"), ("compact", "--pack"), ("prune", "--older-than", "0s")],
    ids=["compact", "pack", "prune"],
)
@pytest.mark.slow
def test_a_kill_at_every_step_loses_nothing(cutoff, command):
    before = answers()
    shutil.copytree("keepnet-store", "pristine")
    for step in count(1):
        for folder in ("keepnet-store", "cold"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree("pristine", "keepnet-store")
        with process(*command, prelude=KILLER.format(step=step)) as child:
            status = child.wait(PATIENCE)
        assert answers() == before
        cli(*command)
        found = cli("verify", "--format", "json").json()
        assert found["segments"] == len(segments()) + len(list(Path("cold").rglob("*.warc.gz")))
        if status == 0:
            break
        assert status == -9
    assert step > 5


def test_delete_takes_one_crawl_and_its_bytes(site, other):
    site["/"], other["/"] = "doomed words", "kept words"
    crawl(site, "--name", "doomed")
    crawl(other, "--name", "kept")
    cli("compact")
    assert "Did you mean doomed?" in error_of("delete", "domed")
    cli("delete", "doomed")
    assert [row["text"] for row in answers()] == ["kept words"]
    assert b"doomed words" not in everything_in("keepnet-store/archive")
    assert_store_is_sound()
