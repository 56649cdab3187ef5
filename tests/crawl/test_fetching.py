import gzip
import random
import zlib
from pathlib import Path

import brotli
import pytest
from support.programs import is_listening, nginx, program, server
from support.running import assert_store_is_sound, cli, crawl, error_of, everything_in, records, segments, write_files
from support.site import PAGE, endless, hang, in_turn, links, raw, redirect, reply, reset

import keepnet
from keepnet.page.http.decoding import zstd

BODY = PAGE.encode()
HTML = b"Content-Type: text/html\r\n"


def coded(body, coding):
    return reply(body, headers={"Content-Encoding": coding})


READABLE = {
    "gzip": coded(gzip.compress(BODY), "gzip"),
    "zlib deflate": coded(zlib.compress(BODY), "deflate"),
    "raw deflate": coded(zlib.compress(BODY, wbits=-15), "deflate"),
    "brotli": coded(brotli.compress(BODY), "br"),
    "zstd": coded(zstd.compress(BODY), "zstd"),
    "two codings": coded(brotli.compress(gzip.compress(BODY)), "gzip, br"),
    "gzip with noise after it": coded(gzip.compress(BODY) + b"\n<!-- 3ms -->", "gzip"),
    "gzip with no trailer": coded(gzip.compress(BODY)[:-8], "gzip"),
    "gzip with a wrong checksum": coded(gzip.compress(BODY)[:-8] + bytes(8), "gzip"),
    "plain, called gzip": coded(BODY, "gzip"),
    "no content type": reply(BODY, type=None),
    "a huge header": reply(BODY, headers={"Content-Security-Policy": "a" * 20_000}),
    "150 cookies": reply(BODY, headers={"Set-Cookie": "\r\nSet-Cookie: ".join(f"k{n}=v" for n in range(150))}),
    "a control byte in a header": reply(BODY, headers={"Set-Cookie": "k=a\x01b"}),
    "no reason phrase": raw(b"HTTP/1.1 200\r\n" + HTML + b"Connection: close\r\n\r\n" + BODY),
    "bare line feeds": raw(b"HTTP/1.0 200 OK\nServer: tiny\r\nContent-Type: text/html\n\n" + BODY),
    "early hints": raw(b"HTTP/1.1 103 Early Hints\r\nLink: </s.css>\r\n\r\n" + reply(BODY)),
    "chunks with no end": raw(
        b"HTTP/1.1 200 OK\r\n" + HTML + b"Transfer-Encoding: chunked\r\n\r\n15\r\n" + BODY + b"\r\n"
    ),
    "a length that is too great": raw(
        reply(gzip.compress(BODY + b" " * 2000), headers={"Content-Encoding": "gzip", "Content-Length": 2021})
    ),
    "a redirect with no body": raw(b"HTTP/1.1 301 Moved\r\nLocation: /leaf\r\nContent-Length: 300\r\n\r\n"),
}


@pytest.mark.parametrize("case", READABLE)
def test_what_a_browser_reads_is_read(site, case):
    site.update({"/": links("/case"), "/case": READABLE[case], "/leaf": "leaf"})
    assert crawl(site)["/leaf"]["status"] == 200
    cli("verify")


def test_every_odd_answer_makes_a_valid_record(site):
    site.update({f"/{number}": answer for number, answer in enumerate(READABLE.values())})
    site["/"] = links(*(f"/{number}" for number in range(len(READABLE))))
    crawl(site)
    crawl(site)
    assert_store_is_sound()


def test_a_line_has_the_fields_of_the_contract(site):
    site.update({"/": links("/a"), "/a": "<title> A\n page </title><p>żółw<script>no</script>"})
    row = crawl(site)["/a"]
    assert isinstance(row.pop("elapsed_ms"), int)
    assert len(row.pop("fetched_at")) == len("2026-03-01T09:30:00.123Z")
    assert row == {
        "url": site.url + "a",
        "outcome": "fetched",
        "status": 200,
        "title": "A page",
        "text_len": 4,
        "depth": 1,
        "parent": site.url,
        "content_type": "text/html",
        "encoding": "UTF-8",
        "size": 53,
        "truncated": False,
        "redirect": None,
        "error": None,
        "method": "GET",
        "request_body": None,
        "meta": {},
    }


def test_more_fields_come_from_the_chosen_part(site):
    site["/"] = "<nav>Menu</nav><main><h1>Nets</h1><a href='a#b'>more</a></main>"
    row = crawl(site, "--with", "text,markdown,links", "--content-selector", "main", "--depth", 0)["/"]
    assert row["text"].split() == ["Nets", "more"]
    assert (row["markdown"], row["links"]) == (f"# Nets\n\n[more]({site.url}a#b)", [site.url + "a"])


def test_the_archive_has_the_bytes_as_sent_without_chunks(site):
    packed = gzip.compress(BODY)
    head = (
        b"HTTP/1.1 200 OK\r\n"
        + HTML
        + b"Content-Encoding: gzip\r\nX-Name: caf\xe9\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    site["/"] = head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed)
    crawl(site, "--depth", 0)
    assert [body for _, url, _, body in records() if url == site.url] == [packed]
    assert b"X-Name: caf\xe9\r\nX-Crawler-Transfer-Encoding: chunked" in everything_in("keepnet-store")
    assert cli("show", site.url).data == BODY


def test_pages_are_cut_at_the_limit_and_files_keep_their_headers(site):
    site["/"] = links("/long", "/file", "/bomb", "/stream", "/radio")
    site["/long"] = PAGE + "x" * 300_000
    site["/file"] = reply(bytes(300_000), type="application/zip")
    site["/bomb"] = coded(gzip.compress(b" " * 50_000_000), "gzip")
    site["/stream"] = endless("text/html", pause=0)
    site["/radio"] = endless("audio/mpeg", pause=0)
    rows = crawl(site, "--max-size", "100KB")
    for path in ("/long", "/bomb", "/stream"):
        assert (rows[path]["size"], rows[path]["truncated"]) == (102_400, True)
    assert (rows["/file"]["size"], rows["/file"]["truncated"], rows["/radio"]["status"]) == (300_000, True, 200)
    assert "/leaf" in rows
    assert len(cli("show", site.url + "bomb").data) == 102_400
    file = next(found for found in records() if found[1] == site.url + "file")
    assert (file[0], file[2].rec_headers["WARC-Truncated"]) == ("metadata", "length")
    assert file[3].endswith(b"Content-Length: 300000\r\n\r\n")


def test_a_body_too_large_for_memory_is_kept_whole(site):
    body = bytes(range(256)) * 12_000
    site.update({"/": links("/file"), "/file": reply(body, type="application/zip")})
    crawl(site)
    assert crawl(site)["/file"]["outcome"] == "unchanged"
    assert cli("show", site.url + "file").data == body
    assert not list(Path("keepnet-store/spool").iterdir())
    assert_store_is_sound()


@pytest.mark.slow
def test_no_page_can_hang_a_run(site):
    site["/"] = links("/silent", "/drip", "/steady")
    site.update(
        {"/silent": hang, "/drip": endless("text/html", b"x", 0.5), "/steady": endless("text/html", pause=0.05)}
    )
    rows = crawl(site, "--timeout", "3s", "--max-retries", 0)
    assert (rows["/silent"]["outcome"], rows["/silent"]["status"], rows["/silent"]["error"]) == (
        "failed",
        None,
        "timeout",
    )
    assert rows["/drip"]["truncated"] and rows["/steady"]["truncated"]


def test_passing_trouble_is_retried_and_lasting_trouble_is_named(site):
    site["/"] = links("/reset", "/busy", "/down", "/gone", "/noise")
    site.update({"/reset": in_turn(reset, "ok"), "/busy": in_turn(reply(status=502), "ok"), "/down": reply(status=500)})
    site["/noise"] = raw(b"not HTTP at all")
    rows = crawl(site, "--max-retries", 1)
    assert {path: row["status"] for path, row in rows.items()} == {
        "/": 200,
        "/reset": 200,
        "/busy": 200,
        "/down": 500,
        "/gone": 404,
        "/noise": None,
    }
    assert rows["/noise"]["error"] == "malformed-response"
    assert (len(site.requests_for("/down")), len(site.requests_for("/gone"))) == (2, 1)


def test_head_gets_only_pages_and_confirms_bad_answers(site):
    site["/"] = links("/file", "/liar", "/chatty")
    site["/file"] = reply("PDF", type="application/pdf")
    site["/liar"] = lambda request: reply(status=404) if request.method == "HEAD" else reply("x", type="image/png")
    site["/chatty"] = lambda request: request.connection.sendall(reply(PAGE)) or b""
    site["/leaf"] = "leaf"
    rows = crawl(site, "--head", "--concurrency", 1)
    assert [one.method for one in site.requests_for("/file")] == ["HEAD"]
    assert (rows["/file"]["size"], rows["/liar"]["status"], rows["/leaf"]["status"]) == (3, 200, 200)


def test_a_redirect_that_needs_its_cookie_is_no_loop(site):
    site["/"] = links("/door", "/p")
    site["/door"] = lambda request: PAGE if "pass=1" in request.headers.get("cookie", "") else redirect("/stamp")
    site["/stamp"] = redirect("/door", headers={"Set-Cookie": "pass=1; Path=/"})
    site.update({"/p": redirect("/q"), "/q": redirect("/p")})
    rows = crawl(site)
    assert (rows["/door"]["status"], "/leaf" in rows) == (200, True)
    assert len(site.requests_for("/p")) == 1


def test_redirects_add_no_depth_and_end(site):
    site["/"] = links("/h/1", "/e/1", "/u", "/l", "/nowhere", "/bad")
    site.update({f"/h/{n}": redirect(f"/h/{n + 1}") for n in range(1, 12)} | {"/h/12": "end"})
    site.update({f"/e/{n}": redirect(f"/e/{n + 1}") for n in range(1, 50)})
    site.update({"/u": redirect("/\xc5\xbc", 301), "/l": redirect("/caf\xe9", 301), "/nowhere": reply(status=302)})
    site["/bad"] = redirect("http://[your-host/x")
    rows = crawl(site, "--depth", 1)
    assert (rows["/h/12"]["depth"], rows["/h/1"]["outcome"], rows["/h/1"]["redirect"]) == (
        1,
        "redirected",
        site.url + "h/2",
    )
    assert (rows["/e/21"]["error"], "/e/22" in rows) == ("too-many-redirects", False)
    assert {"/%C5%BC", "/caf%E9"} <= rows.keys()
    assert (rows["/nowhere"]["status"], rows["/nowhere"]["error"]) == (302, "redirect-without-target")
    assert rows["/bad"]["error"] == "redirect-to-invalid-url"


def test_tls_needs_trust(tls_site):
    site = tls_site()
    site["/"] = "safe"
    assert "--cacert" in error_of("crawl", site.url)
    assert crawl(site, "--cacert", "ca.pem")["/"]["status"] == 200
    assert crawl(site, "--insecure")["/"]["status"] == 200


def test_http2(authority, tmp_path):
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("site.pem")
    write_files(
        {"www/index.html": links(*(f"{n}.html" for n in range(9))), **{f"www/{n}.html": PAGE * 99 for n in range(9)}}
    )
    with nginx(tmp_path / "www", tmp_path / "site.pem", "gzip on;") as served:
        assert len(crawl(served, "--cacert", "ca.pem")) == 11
        assert {protocol for _, _, protocol in served.take_log()} == {"HTTP/2.0"}
    assert_store_is_sound()


def test_a_proxy_carries_plain_and_tunnelled_requests(site, tls_site, dead_url):
    secure = tls_site()
    site["/"], secure["/"], secure["/empty"] = "plain", links("/empty"), reply(status=410)

    def command_for(port):
        write_files({"proxy.conf": f"Port {port}\nListen 127.0.0.1\nBasicAuth me hunter2\n"})
        return [program("tinyproxy", "tinyproxy-bin"), "-d", "-c", "proxy.conf"]

    with server(command_for, is_listening) as port:
        proxy = f"http://me:hunter2@127.0.0.1:{port}"
        keepnet.crawl([site.url, secure.url], proxy=proxy, cacert="ca.pem", name="both")
        assert "proxy" in error_of("crawl", secure.url, "--proxy", f"127.0.0.1:{port}", "--max-retries", 0)
    with keepnet.open() as store:
        assert sorted(page.status for page in store.pages("both")) == [200, 200, 410]
    assert "tinyproxy" in site.requests_for("/")[0].headers["via"]
    assert b"hunter2" not in everything_in("keepnet-store")
    assert "--proxy" in error_of("crawl", site.url, "--proxy", dead_url, "--max-retries", 0)


def test_a_body_that_came_compressed_takes_no_more_room_in_the_archive(site):
    body = gzip.compress(b"<p>" + random.Random(1).randbytes(300_000).hex().encode())
    site["/"] = reply(body, headers={"Content-Encoding": "gzip"})
    assert crawl(site)["/"]["size"] == 600_003
    assert sum(path.stat().st_size for path in segments()) < len(body) + 3000
    assert_store_is_sound()
