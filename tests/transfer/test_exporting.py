"""An export stands alone, has what other tools need, and imports to the same answers."""

import base64
import gzip
import hashlib
import json
import shutil
import zipfile
import zlib
from pathlib import Path

import brotli
import pytest
from support.released import FIXTURES
from support.running import assert_store_is_sound, assert_valid_warc, cli, crawl, error_of, records, write_files
from support.site import links, redirect, reply, reset, with_etag

import keepnet
from keepnet.page.http.decoding import zstd
from keepnet.transfer.warcs import cdxj

PAGES = "SELECT * FROM pages ORDER BY url, run, request_body"


def answers(*store, urls=()):
    return [
        cli("sql", PAGES, *store).rows(),
        cli("sql", PAGES, "--history", *store).rows(),
        sorted(cli("scrape", "--field", "h=h1", "--history", *store).out.splitlines()),
        [cli("history", url, "--format", "json", *store).json() for url in urls],
    ]


def assert_comes_back(name, *, urls=(), store="copy"):
    cli("export", name, "--history", "-o", "all.wacz")
    assert "Passed over" not in cli("import", "all.wacz", "--name", name, "--store", store).err
    assert answers("--store", store, urls=urls) == answers(urls=urls)
    for place in ([], ["--store", store]):
        assert "Imported 0 captures" in cli("import", "all.wacz", "--name", name, *place).err
    assert_store_is_sound(store)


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
    cli("import", name, "--name", "s", "--store", "copy")
    query = ("sql", "--history", "SELECT url, text, status, outcome, depth, fetched_at FROM pages ORDER BY ALL")
    assert cli(*query, "--store", "copy").rows() == cli(*query[::2]).rows()
    cli("export", "s", "--history", "-o", name)
    assert "Imported 0" in cli("import", name, "--name", "s").err
    cli("import", name, "--name", "s", "--store", "copy")
    assert cli(*query, "--store", "copy").rows() == cli(*query).rows()


@pytest.fixture
def eventful(site):
    """Five runs, in which each thing that can become of a page does."""
    paths = ["/same", "/moving", "/flaky", "/dropped", "/moved", "/br", "/large", "/cut", "/old"]
    site.update({path: with_etag(f"<h1>{path}</h1><nav>menu</nav>") for path in paths})
    site["/"], site["/moved"] = links(*paths), redirect("/same")
    site["/br"] = reply(brotli.compress(b"<svg/>"), type="image/svg+xml", headers={"Content-Encoding": "br"})
    site["/large"], site["/cut"] = reply(bytes(9000), type="video/mp4"), "<h1>Cut</h1>" + "word " * 2000
    site["/old"] = reply("<h1>Żółw</h1>".encode("iso-8859-2"), type="text/html; charset=iso-8859-2")
    for day in range(5):
        site["/moving"] = f"<h1>Day {day // 2}</h1>"
        site["/flaky"] = ["<h1>Up</h1>", reset, reply("Down", 503), reply("Gone", 404), "<h1>Up</h1>"][day]
        site["/"] = links(*(path for path in paths if path != "/dropped" or day not in (2, 3)))
        flags = ["--max-age", "1h" if day == 4 else "0s", "--min-pages", 99 if day == 1 else 1]
        crawl(
            site, "--name", "s", "--max-retries", 0, "--max-size", "5KB", "--drop", "nav", *flags, status=3 * (day == 1)
        )
    return [site.origin + path for path in paths]


def test_a_history_comes_back_with_its_runs(eventful):
    assert_comes_back("s", urls=eventful)

    def of_runs(*store):
        changed = cli("diff", "s", "--from", 1, "--to", 3, "--format", "json", *store).json()["pages"]
        return sorted(changed, key=lambda page: page["url"]), cli("sql", "SELECT * FROM runs", *store).rows()

    assert of_runs("--store", "copy") == of_runs()
    assert "It was imported." in cli("why", eventful[0], "--store", "copy").out


def test_a_pruned_history_comes_back(eventful):
    cli("prune", "--older-than", "0s")
    cli("compact", "--pack")
    assert_comes_back("s", urls=[url for url in eventful if not url.endswith("/dropped")])


def test_a_history_comes_back_on_postgres(eventful, postgres):
    cli("init", "--store", place := postgres.new_database(), "--archive", "pages")
    assert_comes_back("s", urls=eventful, store=place)
    cli("export", "s", "--history", "-o", "again.warc.gz", "--store", place)
    cli("import", "again.warc.gz", "--name", "s", "--store", "third")
    assert answers("--store", "third", urls=eventful) == answers(urls=eventful)


def test_an_import_that_was_cut_off_goes_on(eventful, monkeypatch):
    from keepnet.transfer.warcs.runs import ImportedRuns

    def fail(self, run, facts):
        if facts.number == 3:
            raise KeyboardInterrupt
        return end(self, run, facts)

    cli("export", "s", "--history", "-o", "all.warc.gz")
    end = ImportedRuns._end
    with monkeypatch.context() as patch:
        patch.setattr(ImportedRuns, "_end", fail)
        cli("import", "all.warc.gz", "--name", "s", "--store", "copy", status=130)
    assert "into runs 3 to 5" in cli("import", "all.warc.gz", "--name", "s", "--store", "copy").err
    assert answers("--store", "copy", urls=eventful) == answers(urls=eventful)


def test_posts_and_a_hooks_meta_come_back(site):
    site["/"] = lambda request: f"<h1>{request.body.decode() or 'Form'}</h1>"

    def hook(page):
        return [] if page.request_body else [keepnet.Request(site.url, form={"q": n}, meta={"n": n}) for n in "12"]

    for _ in range(2):
        keepnet.crawl(site.url, name="s", follow=hook)
    assert_comes_back("s", urls=[site.url])
    assert [row["meta"] for row in cli("export", "s", "--store", "copy").rows() if row["meta"]] != []


def test_no_revisit_has_the_status_line_of_a_304(site):
    """Format 1 stored it, and replay tools would serve it."""
    shutil.copytree(FIXTURES / "format-1" / "store", "old")
    assert b" 304 " in b"".join(gzip.decompress(path.read_bytes()) for path in Path("old").rglob("*.warc.gz"))
    cli("export", "shop", "--history", "-o", "old.warc.gz", "--store", "old")
    site["/"] = with_etag("Same")
    for _ in range(2):
        crawl(site)
    for found in (records("old.warc.gz"), records()):
        revisits = [one for kind, _, one, _ in found if kind == "revisit"]
        assert revisits
        assert "304" not in {one.http_headers.get_statuscode() for one in revisits if one.http_headers}


@pytest.mark.parametrize(
    ("coding", "pack"), [("br", brotli.compress), ("zstd", zstd.compress), ("deflate", zlib.compress)]
)
def test_a_coding_that_replay_tools_lack_is_undone(site, coding, pack):
    site["/"] = reply(pack(body := b"<h1>Words</h1>" * 50), headers={"Content-Encoding": coding})
    for _ in range(2):
        crawl(site, "--name", "s")
    cli("export", "s", "-o", "out.warc.gz")
    assert_valid_warc("out.warc.gz")
    answers = [
        (one, data) for kind, url, one, data in records("out.warc.gz") if url == site.url and kind[:3] in ("res", "rev")
    ]
    assert [data for _, data in answers] == [body, b""]
    for one, _ in answers:
        assert (one.http_headers["Content-Encoding"], one.http_headers["Content-Length"]) == (None, str(len(body)))
        assert one.rec_headers["WARC-Payload-Digest"] == "sha256:" + hashlib.sha256(body).hexdigest()


def test_requests_are_written_without_their_secrets(site, other, monkeypatch):
    monkeypatch.setenv("KEY", "sesame")
    site["/"], other["/"] = links(other.url), "Elsewhere"
    flags = ("--header", "X-Key: env:KEY", "--header", "X-Mine: sesame", "--header", "Accept-Language: de", "-H")
    crawl(site, "--name", "s", "--user", "ann:sesame", *flags)
    cli("export", "s", "-o", "out.warc")
    data = Path("out.warc").read_bytes()
    assert b"sesame" not in data and base64.b64encode(b"ann:sesame") not in data
    sent = {url: dict(one.http_headers.headers) for kind, url, one, _ in records("out.warc") if kind == "request"}
    assert sent[site.url].items() > {"X-Key": "REDACTED", "Authorization": "REDACTED", "Accept-Language": "de"}.items()
    assert sent[site.url]["User-Agent"] == site.log[0].headers["user-agent"]
    assert sent[other.url]["Referer"] == site.url


def test_a_wacz_lists_its_pages_and_indexes_each_answer(site, monkeypatch):
    monkeypatch.setattr(cdxj, "_IN_MEMORY", 500)
    site.update({"/": "<title>Home</title><img src=z.png>" + links("/B?y=1&x=2", "/lost"), "/B?y=1&x=2": "No title"})
    site["/z.png"] = reply(b"png", type="image/png")
    crawl(site, "--name", "s", "-p")
    assert "Wrote 4 pages" in cli("export", "s", "-o", "s.wacz").err
    with zipfile.ZipFile("s.wacz") as package:
        files = {name: package.read(name) for name in package.namelist()}
        assert {one.compress_type for one in package.infolist() if one.filename.endswith(".gz")} == {zipfile.ZIP_STORED}
    for one in json.loads(files["datapackage.json"])["resources"]:
        assert (one["hash"][7:], one["bytes"]) == (
            hashlib.sha256(files[one["path"]]).hexdigest(),
            len(files[one["path"]]),
        )
    pages = [json.loads(line) for line in files["pages/pages.jsonl"].splitlines()[1:]]
    assert [(one["url"], one["title"]) for one in pages] == [(site.url, "Home"), (site.url + "B?y=1&x=2",) * 2]
    lines = [line.split(" ", 2) for line in gzip.decompress(files["indexes/index.cdx.gz"]).decode().splitlines()]
    assert [key.partition(")")[2] for key, _, _ in lines] == ["/", "/b?x=2&y=1", "/lost", "/robots.txt", "/z.png"]
    for entry in (json.loads(text) for *_, text in lines):
        member = files["archive/data.warc.gz"][int(entry["offset"]) :][: int(entry["length"])]
        assert f"WARC-Target-URI: {entry['url']}\r\n".encode() in gzip.decompress(member)


def test_a_file_is_what_its_name_says(site):
    site["/"] = "A"
    crawl(site, "--name", "s")
    assert "would not make x.wacz a WACZ" in error_of("export", "s", "--format", "warc", "-o", "x.wacz")
    assert "what its name says" in error_of("export", "s", "--format", "wacz", "-o", "x.warc.gz")
    write_files({"piped.wacz": cli("export", "s", "--format", "wacz").data})
    assert "Imported 2 captures" in cli("import", "piped.wacz", "--name", "again").err
