import subprocess
import sys
from pathlib import Path

import pytest
from support.prose import framed, paragraph
from support.running import assert_store_is_sound, assert_valid_warc, cli, crawl, error_of, everything_in, segments
from support.site import links, reply, with_etag

from keepnet import clock

PATHS = [f"/{number}" for number in range(60)]


def answers():
    return cli("sql", "SELECT url, text, run, size FROM pages ORDER BY ALL", "--history").rows()


def room():
    return {one["name"]: one["archive_bytes"] for one in cli("status", "--format", "json").json()["crawls"]}


@pytest.fixture
def manual(site):
    site.update({path: with_etag(framed(path, paragraph(path, 9), PATHS)) for path in PATHS})
    site.update({"/": links(*PATHS, "/large"), "/large": reply(bytes(range(256)) * 20_000, type="image/png")})
    return site


def test_packed_pages_answer_as_before_from_half_the_room(manual, any_store):
    for _ in range(2):
        crawl(manual, "--name", "s")
    before, size = answers(), room()["s"]
    assert "which saved" in cli("compact", "--pack").err
    assert (answers(), cli("show", manual.url + "large").data) == (before, bytes(range(256)) * 20_000)
    assert room()["s"] < size / 2
    assert "nothing to pack" in cli("compact", "--pack").err
    assert {row["outcome"] for row in crawl(manual, "--name", "s").values()} == {"unchanged"}
    cli("export", "s", "--history", "-o", "out.warc.gz")
    assert_valid_warc("out.warc.gz")
    assert_store_is_sound(None)


def test_fastwarc_and_import_read_a_packed_segment(manual):
    crawl(manual, "--name", "s")
    cli("compact", "--pack")
    (segment,) = segments()
    assert (segment.name.endswith(".warc.zst"), segment.read_bytes()[:4]) == (True, b"\x5d\x2a\x4d\x18")
    index = subprocess.check_output([Path(sys.executable).with_name("fastwarc"), "index", segment], text=True)
    assert index.count('"response"') == len(PATHS) + 3
    assert abs(room()["s"] - segment.stat().st_size) < 1000
    cli("import", "keepnet-store/archive", "--name", "s", "--store", "copy")
    query = ("sql", "SELECT url, text FROM pages ORDER BY ALL")
    assert cli(*query, "--store", "copy").rows() == cli(*query).rows()


def test_only_old_segments_are_packed_if_asked(manual):
    crawl(manual, "--name", "s")
    between = clock.iso(clock.now())
    crawl(manual, "--name", "s")
    cli("compact", "--pack", "--older-than", between)
    assert {path.suffix for path in segments()} == {".zst", ".gz"}
    cli("compact")
    assert {path.suffix for path in segments()} == {".zst", ".gz"}


def test_no_dictionary_keeps_what_was_pruned(manual):
    manual.update(
        {path: framed(path, "<p>The withdrawn sentence is here.</p>" * 9 + paragraph(path)) for path in PATHS}
    )
    crawl(manual, "--name", "s")
    manual.update({path: framed(path, paragraph(path)) for path in PATHS})
    crawl(manual, "--name", "s")
    cli("compact", "--pack")
    cli("prune", "--older-than", "0s")
    (segment,) = segments()
    from keepnet.store.archive.reader import _dictionary_of

    assert b"withdrawn" not in everything_in("keepnet-store/archive") + _dictionary_of(str(segment)).dict_content
    assert_store_is_sound()


def test_a_damaged_dictionary_or_frame_is_named(manual):
    crawl(manual, "--name", "s")
    cli("compact", "--pack")
    (segment,) = segments()
    whole = segment.read_bytes()
    segment.write_bytes(whole[:-200] + bytes(4) + whole[-196:])
    assert len(cli("verify", "--format", "json", status=2).json()["problems"]) <= 3
    segment.write_bytes(whole[:200] + bytes(4) + whole[204:])
    assert "can't be read" in cli("verify", status=2).out
    assert "dictionary is damaged" in error_of("show", manual.url)
    segment.write_bytes(whole)
    assert_store_is_sound()
