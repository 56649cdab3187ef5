"""A segment that is torn or missing, a disk that fills, and a helper that is killed."""

import os
import random
import shutil
import signal
import threading
from pathlib import Path

import pytest
from support.running import PATIENCE, assert_store_is_sound, cli, crawl, error_of, process, segments, wait_until
from support.site import after, in_turn, links, numbered_pages, redirect, with_etag


def history():
    rows = cli("sql", "SELECT run, url, text, error FROM pages WHERE redirect IS NULL", "--history").rows()
    return {(row["run"], row["url"].rpartition("/")[2]): row["error"] or row["text"] for row in rows}


@pytest.fixture
def two_days(site):
    site.update({"/": links("/same", "/changed", "/moved"), "/same": with_etag("same"), "/moved": redirect("/same")})
    site["/changed"] = in_turn("first", "second")
    crawl(site, "--name", "s")
    (first,) = segments()
    crawl(site, "--name", "s")
    site.log.clear()
    return first


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: os.truncate(path, 300), lambda path: path.write_bytes(b"x" * 9999)]
)
def test_verify_names_the_pages_and_repair_fetches_them(site, two_days, harm):
    before = history()
    harm(two_days)
    found = cli("verify", status=2)
    assert (site.url + "same" in found.out, "keepnet repair" in found.err) == (True, True)
    said = cli("repair", status=2).err
    assert site.requested == ["/", "/same"]
    assert (site.url + "changed" in said, "--write-off" in said) == (True, True)
    cli("repair", "--write-off")
    third = {(3, name): text for (run, name), text in before.items() if run == 2}
    assert (history(), site.requested) == (before | third | {(1, "changed"): "record-lost"}, ["/", "/same"])
    assert_store_is_sound()
    assert "nothing to repair" in cli("repair").err


def test_repair_keeps_the_whole_records_of_a_torn_segment(site):
    paths = numbered_pages(site, 40)
    crawl(site)
    before = history()
    os.truncate(segments()[0], segments()[0].stat().st_size - 5)
    site.log.clear()
    cli("repair")
    assert (len(site.requested), len(before), before.items() <= history().items()) == (1, len(paths), True)
    assert_store_is_sound()


@pytest.mark.parametrize("is_site_up", [True, False])
@pytest.mark.slow
def test_repair_gives_up_nothing_that_is_only_unmounted(site, two_days, is_site_up):
    before = history()
    cli("compact", "--to", "cold")
    shutil.move("cold", "elsewhere")
    assert "Mount it" in error_of("repair")
    Path("cold").mkdir()
    _ = is_site_up or site.close()
    assert "Still lost" in cli("repair", status=2).err
    shutil.copytree("elsewhere", "cold", dirs_exist_ok=True)
    cli("verify")
    assert {key: text for key, text in history().items() if key[0] < 3}.items() <= before.items()
    assert history()[1, "changed"] == "first"


@pytest.mark.parametrize("room", [20_000, 300_000, 600_000])
@pytest.mark.slow
def test_a_disk_that_fills_and_is_freed(site, room):
    """A limit on the size of files stands in for the disk. Each size is first met by another file."""
    paths = numbered_pages(site, 300, padding=10)
    site["/p/299"] = random.Random(0).randbytes(700_000).hex()
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    for command in (
        ("crawl", site.url, "--processes", 1),
        ("crawl", site.url, "--processes", 2, "--max-size", "9MB", "--name", "other"),
        ("compact", "--to", "cold"),
        ("export", "other", "-o", "out.warc"),
    ):
        with process(*command, prelude=limit) as child:
            message = child.communicate(timeout=PATIENCE)[1]
        assert (child.returncode, message.count("\n"), "is full" in message) == (2, 1, True), message
        cli(*command)
    assert sorted(row["url"] for row in cli("export", "other", "--history").rows()) == [
        site.origin + one for one in paths
    ]
    assert_store_is_sound()


def test_a_helper_that_is_killed_is_replaced(site):
    paths, is_killed = numbered_pages(site, 400), threading.Event()
    site["/p/120"] = after(is_killed, links("/p/361", "/p/362", "/p/363"))
    with process("crawl", site.url, "--processes", 2, "--timeout", "1h") as child:

        def helpers():
            return [
                int(pid)
                for one in Path(f"/proc/{child.pid}/task").glob("*/children")
                for pid in one.read_text().split()
            ]

        wait_until(helpers)
        os.kill(helpers()[0], signal.SIGKILL)
        is_killed.set()
        assert child.wait(PATIENCE) == 0
    assert site.requested == paths
    assert cli("sql", "SELECT DISTINCT outcome, status FROM pages").rows() == [{"outcome": "fetched", "status": 200}]
