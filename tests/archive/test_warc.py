import gzip
import io
from pathlib import Path

import pytest
from support.running import assert_store_is_sound, assert_valid_warc, cli, crawl, error_of, records, write_files
from support.site import links, with_etag
from warcio.warcwriter import WARCWriter

import keepnet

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


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_other_tools_records_import_whole_and_once(pack):
    write_files({"old.warc": b"".join(map(pack, RECORDS))})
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
    write_files({"page.html": "<html>", "a.wacz": b"PK\x03\x04"})
    assert "not a WARC" in error_of("import", "page.html", "--name", "x")
    assert "Unzip" in error_of("import", "a.wacz", "--name", "x")
    assert not Path("keepnet-store").exists()


def test_a_warc_from_warcio():
    with Path("w.warc.gz").open("wb") as file:
        writer = WARCWriter(file)
        writer.write_record(writer.create_warc_record(URL, "response", io.BytesIO(http(b"<h1>Hi</h1>"))))
    cli("import", "w.warc.gz", "--name", "old")
    assert cli("sql", "SELECT `h1` FROM `old.body`").rows() == [{"h1": "Hi"}]


@pytest.mark.parametrize("name", ["out.warc.gz", "out.warc"])
def test_an_export_stands_alone(site, name):
    site.update({"/": with_etag(links("/a")), "/a": "<title>A</title>"})
    for _ in range(3):
        crawl(site, "--name", "s")
    cli("export", "s", "-o", name)
    assert_valid_warc(name)
    found = records(name)
    ids = {one.rec_headers["WARC-Record-ID"] for _, _, one, _ in found}
    assert {one.rec_headers["WARC-Refers-To"] for kind, _, one, _ in found if kind == "revisit"} < ids
    cli("export", "s", "--history", "-o", name)
    assert "Imported 0" in cli("import", name, "--name", "s").err
    cli("import", name, "--name", "s", "--store", "copy")
    query = ("sql", "--history", "SELECT url, text, status, fetched_at FROM pages ORDER BY ALL")
    assert cli(*query, "--store", "copy").rows() == cli(*query).rows()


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
