"""A store on a disk that is full or read-only can be read and copied, and `prune` can free it."""

import random
import shutil
from pathlib import Path

import pytest
from support.disks import Disk, with_own_mounts
from support.running import ROOT, assert_store_is_sound, cli, crawl, error_of, process, wait_until, write_files
from support.site import hang, links

import keepnet
from keepnet.api.lists.hits import hits
from keepnet.api.lists.parts import Cursor

PATHS = [f"/{number}" for number in range(30)]


def publish(site, edition):
    """Some megabytes of pages that can't be compressed much."""
    noise = random.Random(edition)
    site.update({path: f"<h1>{edition}</h1>{noise.randbytes(100_000).hex()}" for path in PATHS})
    site["/"] = links(*PATHS)


def disk_with_store(monkeypatch, megabytes):
    disk = Disk(megabytes)
    monkeypatch.setenv("KEEPNET_STORE", str(disk.path / "store"))
    return disk


def editions():
    return {row["h"] for row in cli("scrape", "--field", "h=h1").rows()} - {None}


@pytest.mark.parametrize("harm", [Disk.fill, Disk.make_read_only], ids=["full", "read-only"])
@with_own_mounts
def test_a_store_is_read_and_copied(site, monkeypatch, harm):
    disk = disk_with_store(monkeypatch, 16)
    publish(site, 1)
    crawl(site, "--name", "s")
    write_files({"rule.toml": '[rule.r.fields]\nh = "h1"'})
    cli("apply", "rule.toml")
    harm(disk)
    assert (editions(), len(cli("scrape", "r").rows()), len(cli("export", "s").rows())) == ({"1"}, 31, 31)
    assert cli("sql", "SELECT count(*) AS n FROM r").rows() == [{"n": 31}]
    assert len(cli("search", "1", "--limit", 0).rows()) >= 30
    if harm is Disk.make_read_only:
        with keepnet.open() as store:
            assert len(list(hits(store, "1", None, {}, Cursor(), 50, print, 0).entries)) >= 30
    for command in (["status"], ["verify"], ["why", site.url], ["show", site.url]):
        cli(*command)
    cli("copy", disk.path / "store", "elsewhere")
    assert_store_is_sound("elsewhere")
    assert ("is full" if harm is Disk.fill else "Can't use") in error_of("crawl", "--name", "s")


@pytest.mark.parametrize("harm", [Disk.fill, Disk.make_read_only], ids=["full", "read-only"])
@with_own_mounts
def test_a_store_of_format_1_is_read_without_being_upgraded(monkeypatch, harm):
    disk = disk_with_store(monkeypatch, 16)
    for place in (disk.path / "store", "upgraded"):
        shutil.copytree(ROOT / "tests/fixtures/format-1/store", place)
    harm(disk)
    assert cli("export", "*", "--history").rows() == cli("export", "*", "--history", "--store", "upgraded").rows() != []


@with_own_mounts
def test_what_a_killed_crawl_committed_is_read_on_a_read_only_disk(site, monkeypatch):
    disk = disk_with_store(monkeypatch, 16)
    site.update({"/": links("/a"), "/a": hang})
    with process("crawl", site.url, "--name", "s"):
        wait_until(lambda: "/a" in site.requested)
    disk.make_read_only()
    assert [row["url"] for row in cli("export", "s").rows()] == [site.url]


@pytest.mark.parametrize("filled_by", ["the crawl", "another program"])
@with_own_mounts
def test_prune_frees_a_full_disk(site, monkeypatch, filled_by):
    disk = disk_with_store(monkeypatch, 22)
    for edition in (1, 2, 3):
        publish(site, edition)
        crawl(site, "--name", "s")
    publish(site, 4)
    if filled_by == "the crawl":
        (disk.path / "other").write_bytes(bytes(disk.free - 3 * 1024**2))
        assert "is full" in error_of("crawl", "--name", "s")
    else:
        disk.fill()
    cli("prune", "--older-than", "0s")
    assert disk.free > 6 * 1024**2
    cli("crawl", "--name", "s")
    assert editions() == {"4"}
    assert_store_is_sound(disk.path / "store")


@with_own_mounts
def test_a_segment_with_no_room_to_rewrite_is_named_and_kept(site, monkeypatch):
    disk = disk_with_store(monkeypatch, 16)
    publish(site, 1)
    crawl(site, "--name", "s")
    site["/0"] = "<h1>2</h1>"
    crawl(site, "--name", "s")
    disk.fill()
    assert "no room to rewrite 1 segment" in cli("prune", "--older-than", "0s").err
    Path(disk.path, "filler").unlink()
    cli("compact")
    assert editions() == {"1", "2"}
    assert_store_is_sound(disk.path / "store")
