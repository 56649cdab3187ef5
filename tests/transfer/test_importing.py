import gzip
import io
import re
import zipfile
from pathlib import Path

import lz4.frame
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import assert_store_is_sound, cli, error_of, records, write_files
from warcio.warcwriter import WARCWriter

import keepnet
from keepnet.page.http.decoding import zstd
from keepnet.transfer.warcs.records import Stretch, records_in

URL = "http://site.test/"


def record(kind, url, block, day=1, **fields):
    fields = {"WARC-Type": kind, "WARC-Target-URI": url, "WARC-Date": f"2026-03-{day:02}T09:30:00Z"} | {
        "WARC-" + name.replace("_", "-"): value for name, value in fields.items()
    }
    fields |= {"Content-Type": "text/html" if kind == "resource" else "application/http", "Content-Length": len(block)}
    return (
        ("WARC/1.0\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items()) + "\r\n").encode()
        + block
        + b"\r\n\r\n"
    )


def http(body, *lines):
    return "\r\n".join(["HTTP/1.1 200 OK", "Content-Type: text/html", *lines, "", ""]).encode() + body


def chunked(body, size=7):
    pieces = (body[at : at + size] for at in range(0, len(body), size))
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n"


LARGE = b"<title>Large</title>" + b"word " * 600_000
RECORDS = [
    record("revisit", URL + "copy", http(b""), day=3, Payload_Digest="sha1:A"),
    record("request", URL, b"GET / HTTP/1.1\r\n\r\n"),
    record("response", f"<{URL}>", http(b"<title>Home</title>", "Set-Cookie: id=sesame"), Payload_Digest="sha1:A"),
    record(
        "response",
        URL + "c",
        http(chunked(gzip.compress(b"<title>Chunks</title>")), "Transfer-Encoding: chunked", "Content-Encoding: gzip"),
    ),
    record("response", URL + "d", http(b"<title>Dechunked</title>", "Transfer-Encoding: chunked")),
    record("resource", URL + "r", b"<title>Resource</title>"),
    record("response", "dns:site.test", b"x"),
    record("revisit", URL, b"", day=2, Refers_To_Target_URI=URL),
    record("response", URL + "large", http(chunked(LARGE, 70_001), "Transfer-Encoding: chunked")),
]


def titles(*flags):
    return sorted((row["title"], row["fetched_at"][8:10]) for row in cli("export", "old", *flags).rows())


def each(pack):
    return lambda records: b"".join(map(pack, records))


def in_blocks(records):
    data = b"".join(records)
    return b"".join(gzip.compress(data[at : at + 65_280], 1) for at in range(0, len(data), 65_280))


PACKINGS = {
    "plain": b"".join,
    "gzip": each(gzip.compress),
    "one gzip": lambda records: gzip.compress(b"".join(records), 1),
    "gzip in blocks": in_blocks,
    "zstd": each(zstd.compress),
    "lz4": each(lz4.frame.compress),
    "padded": lambda records: each(gzip.compress)(records) + bytes(512),
    "blank lines": lambda records: b"\r\n".join([b"", *records]),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_other_tools_records_import_whole_and_once(packing):
    write_files({"old.warc": PACKINGS[packing](RECORDS)})
    assert "7 captures (2 revisits)" in cli("import", "old.warc", "--name", "old").err
    assert "7 were there already" in cli("import", "old.warc", "--name", "old").err
    expected = [
        ("Chunks", "01"),
        ("Dechunked", "01"),
        ("Home", "01"),
        ("Home", "02"),
        ("Home", "03"),
        ("Large", "01"),
        ("Resource", "01"),
    ]
    assert titles("--history") == expected
    assert ("Home", "01") in titles("--at", "2026-03-01")
    assert cli("show", URL + "large").data == LARGE
    assert "REDACTED" in cli("show", URL, "--as", "headers").out
    assert_store_is_sound()


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.slow
def test_a_warc_that_is_cut_anywhere_imports_what_is_whole(pack):
    whole, last = pack(RECORDS[2]), pack(RECORDS[3])
    for cut in range(1, len(last) - 12, 7):
        write_files({"cut.warc": whole + last[:cut]})
        with keepnet.open("none") as store:
            done = store.import_warc("cut.warc", name="old")
            assert [page.title for page in store.pages()] == ["Home"], cut
        assert "cut short" in done.problems[0], cut
    assert "cut.warc is cut short" in cli("import", "cut.warc", "--name", "old", status=2).err


def test_what_is_no_warc_is_refused_before_a_store_is_made():
    write_files({"page.html": "<html>", "a.wacz": b"PK\x03\x04", "empty/notes.txt": "a"})
    with zipfile.ZipFile("b.wacz", "w") as package:
        package.writestr("datapackage.json", "{}")
    assert "not a WARC" in error_of("import", "page.html", "--name", "x")
    assert "Unzip" in error_of("import", "a.wacz", "--name", "x")
    assert "no WARC in it" in error_of("import", "b.wacz", "--name", "x")
    assert "holds no WARC" in error_of("import", "empty", "--name", "x")
    assert not Path("keepnet-store").exists()


def test_a_warc_from_warcio():
    with Path("w.warc.gz").open("wb") as file:
        writer = WARCWriter(file)
        writer.write_record(writer.create_warc_record(URL, "response", io.BytesIO(http(b"<h1>Hi</h1>"))))
    cli("import", "w.warc.gz", "--name", "old")
    assert cli("sql", "SELECT `h1` FROM `old.body`").rows() == [{"h1": "Hi"}]


def test_a_revisit_gets_its_own_body_or_none():
    bodies = [
        record("response", URL, http(b"<title>V%d</title>" % day), day=day, Payload_Digest=f"sha1:{day}")
        for day in (1, 2)
    ]
    part = record("response", URL, http(b"<title>Part</title>").replace(b"200 OK", b"206 Part"), day=9)
    revisits = [
        record("revisit", URL, http(b""), day=day, Payload_Digest=digest)
        for day, digest in ((3, "sha1:1"), (4, "sha1:9"))
    ]
    write_files({"a.warc": b"".join([*bodies, part]), "b.warc": b"".join(revisits)})
    cli("import", "a.warc", "a.warc", "--name", "old")
    assert "1 revisit records refer" in cli("import", "b.warc", "--name", "old", status=2).err
    assert titles("--history") == [("V1", "01"), ("V1", "03"), ("V2", "02")]


def page(path, title, *lines, **fields):
    return record("response", URL + path, http(f"<title>{title}</title>".encode(), *lines), **fields)


def with_length(data, change):
    return re.sub(
        rb"Content-Length: (\d+)", lambda found: b"Content-Length: %d" % (int(found[1]) + change), data, count=1
    )


def imported(data, status=0, name="old.warc"):
    write_files({name: data})
    return cli("import", name, "--name", "old", status=status).err


@pytest.mark.parametrize("packing", ["plain", "gzip", "one gzip"])
@pytest.mark.parametrize("change", [-30, -9, -2, -1, 1, 2, 4, 7])
def test_a_wrong_length_costs_nothing(packing, change):
    said = imported(PACKINGS[packing]([page("a", "A"), with_length(page("b", "B"), change), page("c", "C")]))
    assert f"Content-Length was mended in 1 record, such as that of {URL}b" in said
    assert titles() == [("A", "01"), ("B", "01"), ("C", "01")]
    assert cli("show", URL + "b").data == b"<title>B</title>"


@given(st.lists(st.tuples(st.binary(max_size=40), st.sampled_from([0, 0, 0, -3, -1, 1, 2, 3, 30])), max_size=5))
def test_each_block_comes_back_whatever_length_is_stated(blocks):
    blocks = [(b"<" + block + b">>>", change) for block, change in blocks] + [(b"last", 0)]
    data = b"".join(with_length(record("resource", URL, block), change) for block, change in blocks)
    found = [(one.up_to(99), one.is_mended) for one in records_in(Stretch(io.BytesIO(data), len(data)))]
    assert found == [(block, bool(change)) for block, change in blocks]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress], ids=["plain", "gzip", "zstd"])
@pytest.mark.parametrize("harm", [lambda data: data[:30], lambda data: b"????" + data[4:]], ids=["cut", "overwritten"])
def test_damage_within_a_file_costs_only_its_own_record(pack, harm):
    said = imported(pack(page("a", "A")) + harm(pack(page("b", "B"))) + pack(page("c", "C")), status=2)
    assert f"damaged after response 1, for {URL}a" in said
    assert titles() == [("A", "01"), ("C", "01")]


def test_a_body_that_fails_its_checksum_is_not_believed():
    middle = gzip.compress(page("b", "Price 10"), 0).replace(b"Price 10", b"Price 99")
    imported(gzip.compress(page("a", "A")) + middle + gzip.compress(page("c", "C")), status=2)
    assert titles() == [("A", "01"), ("C", "01")]


def test_half_a_body_never_passes_for_whole():
    short = page("short", "Short", "Content-Length: 900")
    broken = record(
        "response", URL + "chunks", http(chunked(b"<title>Chunks</title>abc")[:-9], "Transfer-Encoding: chunked")
    )
    assert "shorter than its headers say in 2 records" in imported(short + broken + page("whole", "Whole"))
    assert {row["title"]: row["truncated"] for row in cli("export", "old").rows()} == {
        "Short": True,
        "Chunks": True,
        "Whole": False,
    }


def segments_of(block):
    last = {"Segment_Number": 3, "Segment_Total_Length": len(block)}
    return [
        record("response", URL, block[:60], Record_ID="<a>", Segment_Number=1),
        record("continuation", URL, block[60:70], Segment_Origin_ID="<a>", Segment_Number=2),
        record("continuation", URL, block[70:], Segment_Origin_ID="<a>", **last),
    ]


def test_continuations_are_joined_across_files_in_any_order():
    body = b"<title>Split</title>" + b"0123456789" * 9
    write_files(dict(zip(("w/2.warc", "w/3.warc", "w/1.warc"), segments_of(http(body)), strict=True)))
    assert "continuation is missing" in cli("import", "w/2.warc", "w/1.warc", "--name", "old", status=2).err
    assert [row["truncated"] for row in cli("export", "old").rows()] == [True]
    cli("import", "w", "--name", "old")
    assert (cli("show", URL).data, [row["truncated"] for row in cli("export", "old").rows()]) == (body, [False])


def request(method, body=b"", **fields):
    return record("request", URL, f"{method} / HTTP/1.1\r\nHost: site.test\r\n\r\n".encode() + body, **fields)


def test_only_the_answer_to_get_is_the_page():
    imported(
        page("", "Page")
        + request("GET")
        + request("OPTIONS", day=2)
        + page("", "Options", day=2)
        + page("", "Posted", day=3, Record_ID="<post>")
        + page("other", "Other", day=3)
        + request("POST", b"q=1", day=3, Concurrent_To="<post>")
        + record("response", URL, http(b"", "Content-Length: 19"), day=4)
        + record("response", URL, http(b"<title>Part</title>").replace(b"200 OK", b"206 Part"), day=5)
    )
    assert titles("--history") == [("Other", "03"), ("Page", "01"), ("Posted", "03")]
    assert cli("show", URL).out == "<title>Page</title>"
    assert cli("show", URL, "--form", "q=1").out == "<title>Posted</title>"
    cli("export", "old", "-o", "again.warc")
    assert {b"<title>Options</title>", b"<title>Part</title>"} < {body for *_, body in records("again.warc")}
    cli("import", "again.warc", "--name", "old", "--store", "copy")
    cli("import", "keepnet-store/archive", "--name", "old", "--store", "recovered")
    assert titles("--store", "copy") == titles("--store", "recovered") == titles()


def arc_record(url, block, media_type="text/html"):
    return f"{url} 127.0.0.1 20260301093000 {media_type} {len(block)}\n".encode() + block + b"\n"


@pytest.mark.parametrize("packing", ["plain", "gzip"])
def test_an_arc(packing):
    legend = b"1 0 Tool\nURL IP-address Archive-date Content-type Archive-length\n\n"
    entries = [
        arc_record("filedesc://old.arc", legend, "text/plain"),
        arc_record("dns:site.test", b"20260301093000\nsite.test. 1 IN A 127.0.0.1\n", "text/dns"),
        arc_record(URL + "a b", http(b"<title>A</title>\n")),
        arc_record(URL + "old", b"<title>Without headers</title>"),
    ]
    assert imported(PACKINGS[packing](entries), name="old.arc.gz").count("\n") == 1
    assert titles() == [("A", "01"), ("Without headers", "01")]
    assert cli("show", URL + "a%20b").data == b"<title>A</title>\n"


def test_a_folder_gives_its_archives_and_not_their_indexes():
    write_files(
        {"c/a.WARC.gz": gzip.compress(page("a", "A")), "c/a.warc.cdx.gz": gzip.compress(b" CDX N b"), "c/._a.warc": "x"}
    )
    with zipfile.ZipFile("c/b.wacz", "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("archive/1.warc", page("b", "B"))
        package.writestr("archive/2.warc.gz", gzip.compress(page("c", "C")))
        package.writestr("indexes/index.cdx.gz", gzip.compress(b"x"))
    cli("import", "c", "--name", "old")
    assert titles() == [("A", "01"), ("B", "01"), ("C", "01")]


def test_the_days_of_one_import_are_compared_by_time():
    imported(page("a", "One") + page("a", "Two", day=2) + page("b", "New", day=3) + page("a", "Three", day=4))
    assert "Give --from a time" in error_of("diff", "old")
    found = cli("diff", "old", "--from", "2026-03-01", "--to", "20260303093000", "--format", "json").json()
    assert [(one["change"], one["diff"]) for one in found["pages"]] == [
        ("changed", ["-Title: One", "+Title: Two"]),
        ("added", []),
    ]
    assert cli("diff", "old", "--from", "2026-03-03").out.startswith("old: 2026-03-03 23:59:59 UTC to run 1\nPages: ")
    assert "all of it counts as added" in cli("diff", "old", "--from", "2026-02-01").err
    assert "has nothing from 2026-02-01" in error_of("diff", "old", "--to", "2026-02-01")
    assert "--from: Can't read the time" in error_of("diff", "old", "--from", "then")


def test_what_a_file_says_of_a_capture_is_checked():
    def facts(text):
        fields = {"Concurrent_To": "<a>"}
        return record("metadata", URL, b"Keepnet-Capture: " + text + b"\r\n", **fields)

    said = imported(
        page("", "A", Record_ID="<a>") + facts(b'{"at":1,"fetched_at":1,"standing":"answer","error":"mine"}')
    )
    assert ("can't be read" in said, titles()) == (True, [("A", "01")])
