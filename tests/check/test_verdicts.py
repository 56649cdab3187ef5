import gzip
import ssl
from datetime import UTC, datetime

import pytest
from support.programs import ftp_server
from support.running import check, cli, error_of, verdicts, write_files
from support.site import PAGE, endless, hang, in_turn, links, raw, redirect, reply, reset

import keepnet
from keepnet.fetch.faults import fault_of

OK = None
# An answer, and its verdict on the site itself and on another.
TABLE = {
    "200": (reply("x"), OK, OK),
    "404": (reply(status=404), "broken http-404", "broken http-404"),
    "410": (reply(status=410), "broken http-410", "broken http-410"),
    "401": (reply(status=401), "broken http-401", "unverified http-401"),
    "403": (reply(status=403), "broken http-403", "unverified http-403"),
    "500": (reply(status=500), "broken http-500", "unverified http-500"),
    "429 for a day": (reply(status=429, headers={"Retry-After": 86400}), "unverified http-429", "unverified http-429"),
    "a challenge": (
        reply(status=403, headers={"cf-mitigated": "challenge"}),
        "unverified bot-wall",
        "unverified bot-wall",
    ),
    "999": (reply(status=999), "unverified bot-wall", "unverified bot-wall"),
    "a reset": (reset, "broken connection-lost", "unverified connection-lost"),
    "no target": (reply(status=302), "broken redirect-without-target", "broken redirect-without-target"),
    "an invalid target": (
        redirect("http://a..invalid/"),
        "broken redirect-to-invalid-url",
        "broken redirect-to-invalid-url",
    ),
    "a loop": (redirect("/case"), "broken redirect-loop", "broken redirect-loop"),
    "301": (redirect("/fine", 301), "warning moved-permanently", "warning moved-permanently"),
    "302": (redirect("/fine"), OK, OK),
    "301 to a 404": (redirect("/gone", 301), "broken http-404", "broken http-404"),
    "an odd 404": (raw(b"HTTP/1.1 404: Gone away\r\n\r\n"), "broken http-404", "broken http-404"),
    "a header with no colon": (
        raw(b"HTTP/1.1 200 OK\r\nX-Mode=1;\r\nContent-Length: 0\r\n\r\n"),
        *["unverified malformed-response"] * 2,
    ),
    "headers past our cap": (reply(headers={"X": "a" * 400_000}), *["unverified headers-too-large"] * 2),
    "a radio stream": (endless("audio/mpeg"), OK, OK),
    "endless HTML": (endless("text/html", pause=0), "warning partly-read", "warning partly-read"),
    "no Range is sent": (lambda request: reply(status=416 if "range" in request.headers else 200), OK, OK),
    "HEAD lies": (lambda request: reply(status=404 if request.method == "GET" else 200), *["broken http-404"] * 2),
    "damaged gzip": (
        reply(gzip.compress(b"x")[:-8], headers={"Content-Encoding": "gzip"}),
        *["warning partly-read"] * 2,
    ),
    "quota left": (reply("x", headers={"RateLimit-Remaining": 499, "RateLimit-Reset": 86400}), OK, OK),
}


@pytest.mark.parametrize("case", TABLE)
def test_the_verdict_table(site, other, case):
    answer, own, outside = TABLE[case]
    site["/"] = links("/case", other.url + "case")
    for server in (site, other):
        server.update({"/case": answer, "/fine": "fine"})
    found = verdicts(check(site, {"max_retries": 0, "max_size": "1MB"}))
    assert (found.get("/case"), found.get(other.url + "case")) == (own, outside)


@pytest.mark.slow
def test_timeouts_and_dead_hosts(site, other, dead_url):
    site["/"], site["/slow"], other["/slow"] = links("/slow", other.url + "slow", dead_url), hang, hang
    assert verdicts(check(site, {"timeout": "3s", "max_retries": 0})) == {
        "/slow": "broken timeout",
        other.url + "slow": "unverified timeout",
        dead_url: "broken connection-refused",
    }
    assert fault_of(6, "Could not resolve host") == "no-such-host"


def test_certificate_faults_are_told_apart(site, authority, tls_site, make_site):
    middle = authority.create_child_ca()
    lone = middle.issue_cert("127.0.0.1")
    write_files({"lone.pem": lone.private_key_pem.bytes() + lone.cert_chain_pems[0].bytes()})
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("lone.pem")
    servers = {
        "ok": tls_site(lone),
        "certificate-untrusted": make_site(tls=context),
        "certificate-expired": tls_site(authority.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC))),
        "certificate-wrong-host": tls_site(authority.issue_cert("x.test")),
    }
    site["/"], servers["ok"]["/"] = links(*(server.url for server in servers.values())), "fine"
    found = check(site, {"cacert": "ca.pem"})
    assert [found[server.url].reason for server in servers.values()] == list(servers)


def test_mixed_content(tls_site, other):
    site = tls_site()
    site["/"], other["/i.png"], other["/p"] = f'<img src="{other.url}i.png">' + links(other.url + "p"), "i", "p"
    assert verdicts(check(site, {"cacert": "ca.pem"})) == {other.url + "i.png": "warning mixed-content"}


def test_chains_and_cookies(site):
    site["/"] = links("/h/1", "/e/1", "/door", "/old")
    site.update({f"/h/{n}": redirect(f"/h/{n + 1}") for n in range(1, 12)} | {"/h/12": "end"})
    site.update({f"/e/{n}": redirect(f"/e/{n + 1}") for n in range(1, 50)})
    site["/door"] = lambda request: "in" if "cookie" in request.headers else redirect("/stamp", 301)
    site["/stamp"] = redirect("/door", headers={"Set-Cookie": "pass=1; Path=/door"})
    site.update({"/old": redirect("/newer", 308), "/newer": redirect("/h/12")})
    found = check(site)
    assert verdicts(found) == {"/e/1": "broken too-many-redirects", "/old": "warning moved-permanently"}
    assert (len(found["/h/1"].redirects), found["/old"].suggestion) == (11, site.url + "newer")


def test_throttling_is_waited_out_and_failures_get_a_last_try(site):
    site["/"] = links("/t1", "/t2", "/flaky")
    site["/t1"] = in_turn(reply(status=429, headers={"Retry-After": 1}), "ok")
    site["/t2"], site["/flaky"] = in_turn(reply(status=429), "ok"), in_turn(reply(status=500), links("/behind"))
    assert verdicts(check(site, {"max_retries": 0})) == {"/behind": "broken http-404"}


def test_soft_404s(site, other, make_site):
    app = make_site()
    site["/"] = links(
        "/gone", "/real", "/", *(server.url + path for server in (other, app) for path in ("gone", "real", ""))
    )
    site.fallback = lambda request: (
        f"<title>Nothing here</title>No {request.path}" if "robots" not in request.path else ""
    )
    other.fallback, app.fallback = redirect("/"), "<div id=root></div>"
    site["/real"] = other["/real"] = other["/"] = "<title>Real</title>"
    assert verdicts(check(site)) == {"/gone": "warning soft-404", other.url + "gone": "warning soft-404"}
    assert [sum("keepnet-probe" in request.path for request in server.log) for server in (site, other)] == [1, 1]


def test_every_kind_of_link(site, other):
    site["/"] = f"""<link rel="dns-prefetch preconnect" href="{other.url}"><link rel="PRECONNECT" href="{other.url}/">
        <link href="/norel"><link rel=canonical href="/canonical"><meta property="og:image" content="/card.png">
        <link rel=alternate href="/feed"><meta http-equiv=refresh content="5; url=/refresh">
        <img srcset="/i/w_8,h_8/a.png 1x,/b.png 2x,"><img srcset="/c.png, /d.png 2x"><iframe src="/frame"></iframe>
        <source srcset="data:image/gif;base64,AAAA 1x"><video src="/v.mp4" poster="/poster.png"></video>
        <style>a{{background:url('/one.png')}}</style><link rel=stylesheet href="/css/s.css">
        <script src="/s.js"></script><p style="x:url(/three.png)">"""
    sheet = (
        '@import "more.css";\n/* url(dead.png) */ b{background:url( "../two.png" )} i{fill:url(#g);content:"url(no)"}'
    )
    site["/css/s.css"] = reply(sheet, type="text/css")
    site["/feed"] = reply("<rss>\n<item><link>/entry</link></item></rss>", type="text/xml")
    found = check(site)
    assert verdicts(found).keys() == {
        *("/norel", "/canonical", "/card.png", "/refresh", "/s.js", "/i/w_8,h_8/a.png", "/b.png", "/c.png", "/d.png"),
        *("/frame", "/v.mp4", "/poster.png", "/one.png", "/two.png", "/three.png", "/css/more.css", "/entry"),
    }
    assert other.log == []
    assert [
        (place.line, place.column) for url in ("/two.png", "/one.png", "/entry") for place in found[url].places
    ] == [*((2, 40), (6, 34), (2, 7))]


def test_fragments(site, other):
    site["/d"] = other["/d"] = '<p id="a%3Ab"><p id="żuk"><a name="old">'
    site["/f.pdf"], site["/moved"] = reply("PDF", type="application/pdf"), redirect("/d")
    site["/cut"] = raw(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n" + PAGE.encode())
    good = ("#a%3Ab", "#%C5%BCuk", "#żuk", "#old", "#top", "#", "#:~:text=x")
    site["/"] = links(
        *("/d" + one for one in good), "/d#olde", "/f.pdf#page=2", other.url + "d#nope", "#self", "/moved#no"
    )
    site["/leaf"] = "leaf"
    found = check(site)
    assert verdicts(found) == dict.fromkeys(("/d#olde", "/#self", "/moved#no"), "broken missing-fragment") | {
        other.url + "d#nope": "warning missing-fragment"
    }
    assert found["/d#olde"].suggestion == site.url + "d#old"
    assert verdicts(check(site, {"no_fragments": True})) == {}
    site.update({"/own": redirect("/d#old"), "/stub": "<meta http-equiv=refresh content='0;url=/d'>"})
    site["/"] = links("/cut#unseen", "/own#any", "/stub#old")
    assert verdicts(check(site)) == {"/cut": "warning partly-read"}


def test_invalid_urls_mail_and_other_schemes(site):
    invalid = ["http://[your-host/x", "http://site.invalid]", "http://a..invalid/", f"http://{'a' * 64}.invalid/"]
    mail = ["mailto:a@x.test,b@x.test?subject=Hi%20all", "mailto:mailto:a@x.test", "mailto:?body=hi"]
    site["/"], site["/leaf"] = links(*invalid, *mail, "tel:1", "file:///etc/passwd", "https://x.test/") + PAGE, "leaf"
    found = check(site, {"offline": True})
    assert verdicts(found) == dict.fromkeys(invalid, "broken invalid-url") | {
        mail[1]: "broken invalid-mailto",
        "tel:1": "skipped scheme",
        "file:///etc/passwd": "skipped scheme",
        "https://x.test/": "skipped offline",
    }
    assert [found[url].places[0].line for url in invalid] == [1, 2, 3, 4]


def test_ftp_links_are_really_asked(site):
    write_files({"ftp/pub/big.iso": bytes(3_000_000), "ftp/pub/sub/x": ""})
    with ftp_server("ftp") as origin:
        site["/"] = links(*(f"{origin}/{path}" for path in ("pub/big.iso", "pub/", "pub/sub", "pub/gone", "no/")))
        found = verdicts(check(site))
    assert found == {f"{origin}/pub/gone": "broken http-404", f"{origin}/no/": "broken http-404"}


def test_one_request_and_every_place(site):
    site.update(
        {"/": links("/a", "/b"), "/a": "\n\n<a href=/gone>one</a>" + "\n" * 6 + "  <a href='/gone#x'> two\n</a>"}
    )
    site["/b"] = "\n" * 4 + "<p>ż <a href=gone><img alt=three></a>"
    (link,) = cli("check", site.url, "--format", "json", status=1).json()["links"]
    assert link["places"] == [
        {"page": site.url + "a", "line": 3, "column": 1, "text": "one"},
        {"page": site.url + "a", "line": 9, "column": 3, "text": "two"},
        {"page": site.url + "b", "line": 5, "column": 6, "text": "three"},
    ]
    assert (link["status"], link["redirects"], site.requested.count("/gone")) == (404, [], 1)


def test_robots_governs_the_site_and_outside_links_get_one_click(site, other):
    site["/robots.txt"] = other["/robots.txt"] = reply("User-agent: *\nDisallow: /closed", type="text/plain")
    site["/"], site["/out"] = links("/closed", other.url + "closed", "/out"), redirect(other.url)
    other["/closed"] = other["/"] = links("/deep")
    assert verdicts(check(site)) == {"/closed": "skipped robots"}
    assert (other.requested, other.requests_for("/robots.txt")) == (["/", "/closed"], [])


def test_a_moved_start_and_a_trap_are_reported(site, other):
    site["/"], other["/"] = redirect(other.url, 301), links("/t/", "/leaf")
    other.fallback = lambda request: (
        links("x/y/") + request.path if request.path.startswith("/t/") else reply(status=404)
    )
    text = cli("check", site.url, status=1).out
    assert f"redirects to {other.url}" in text and "repeating path segments" in text and other.url + "leaf" in text


@pytest.mark.parametrize("limit", [{"depth": 1}, {"max_pages": 2}])
def test_links_on_the_last_pages_are_still_checked(site, limit):
    site.update({"/": links("/a"), "/a": links("/b", "/gone"), "/b": links("/beyond")})
    assert verdicts(check(site, limit)) == {"/gone": "broken http-404"}


def test_what_fails_a_run(site, other):
    site.update({"/": links(other.url + "gone", other.url + "wall", "/old"), "/old": redirect("/", 301)})
    other["/wall"] = reply(status=403)
    cli("check", site.url, status=1)
    cli("check", site.url, "--fail-on", "internal")
    cli("check", site.url, "--fail-on", "internal", "--strict", status=1)
    cli("check", site.url, "--accept-status", "400-404")
    assert cli("check", site.url, "--exclude", "gone", "-q").out == ""


def test_a_run_that_checked_nothing_never_passes(site, dead_url, tmp_path):
    (tmp_path / "empty").mkdir()
    site["/robots.txt"] = reply("User-agent: *\nDisallow: /closed", type="text/plain")
    assert "no file or folder publik" in error_of("check", "publik")
    assert "no file or folder README.md" in error_of("check", "README.md")
    assert "holds no HTML" in error_of("check", "empty")
    assert "nothing to check" in error_of("check")
    assert "HTTP 404" in error_of("check", site.url)
    assert "robots.txt" in error_of("check", site.url + "closed")
    site["/text"], site["/page"] = reply("[a](b)", type="text/plain"), links("/a")
    assert "not a page" in error_of("check", site.url + "text")
    assert "robots.txt" in error_of("check", site.url + "page", site.url + "closed")
    with pytest.raises(keepnet.StartError, match="refused"):
        keepnet.check(dead_url, max_retries=0)
    assert [path.name for path in tmp_path.iterdir()] == ["empty"]
