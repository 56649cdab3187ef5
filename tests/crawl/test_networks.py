"""Proxies, resolvers and servers that fail are not taken for the page."""

import socket
import ssl
from pathlib import Path

import pytest
from support.running import check, crawl, error_of, verdicts
from support.site import hang, links, reply, reset

from keepnet.fetch.guard import guard_for
from keepnet.fetch.identity import Identity
from keepnet.settings.crawl import CrawlSettings

ONCE = ("--max-retries", 0)


def with_protocol_error(request):
    settings, stream_reset = "000000 04 00 00000000", "000004 03 00 00000001 00000001"
    request.connection.sendall(bytes.fromhex(settings + stream_reset))
    hang(request)


def test_a_proxy_that_wants_a_login_is_not_the_page(site, other):
    other.fallback = reply("Log in", 407, headers={"Proxy-Authenticate": "Basic"})
    other[site.origin + "/robots.txt"], other[site.url] = reply(status=404), links("/a")
    row = crawl(site, "--proxy", other.origin, *ONCE)["/a"]
    assert (row["status"], row["error"], site.log) == (None, "proxy-error", [])


def test_a_proxy_answers_for_ftp_in_http(site, other):
    files = f"ftp://127.0.0.1:{site.port}"
    other.update({site.url: links(f"{files}/there", f"{files}/gone"), f"{files}/there": reply("x", type="text/plain")})
    found = verdicts(check(site, {"proxy": other.origin}))
    assert (found.get(f"{files}/there"), found[f"{files}/gone"]) == (None, "broken http-404")


def test_trust_reaches_a_proxy_over_tls(site, tls_site):
    proxy = tls_site()
    proxy[site.url] = "home"
    assert "--proxy" in error_of("crawl", site.url, "--proxy", proxy.origin, *ONCE)
    for flags in (["--cacert", "ca.pem"], ["--insecure"]):
        assert crawl(site, "--proxy", proxy.origin, *flags)["/"]["status"] == 200


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"])
def test_the_environment_names_whom_to_trust(tls_site, monkeypatch, variable):
    secure = tls_site()
    secure["/"] = "home"
    Path("trusted").mkdir()
    Path("trusted/0a1b2c3d.0").write_bytes(Path("ca.pem").read_bytes())
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    monkeypatch.setenv(variable, "trusted" if variable == "SSL_CERT_DIR" else "ca.pem")
    assert crawl(secure)["/"]["status"] == 200


def test_no_proxy_takes_ranges(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://proxy.test")
    monkeypatch.setenv("no_proxy", "inner.test, 192.0.2.0/24,2001:db8::/32")
    hosts = ["a.inner.test", "192.0.2.7:8080", "[2001:db8::1]", "198.51.100.7", "outer.test"]
    identity = Identity(CrawlSettings(), [], {})
    assert [bool(identity.proxy_for(f"http://{host}/")) for host in hosts] == [False] * 3 + [True] * 2


@pytest.mark.parametrize(
    ("code", "verdict"),
    [(socket.EAI_AGAIN, "unverified dns-unavailable"), (socket.EAI_NONAME, "broken no-such-host")],
)
def test_a_resolvers_outage_breaks_no_link(site, monkeypatch, code, verdict):
    def fail(*_, **__):
        raise socket.gaierror(code, "as the test says")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    site["/"] = links("http://elsewhere.test/")
    assert verdicts(check(site, {"processes": 1, "max_retries": 0})) == {"http://elsewhere.test/": verdict}


@pytest.mark.parametrize(("answer", "retries"), [(with_protocol_error, 0), (reset, 1)], ids=["an error", "hanging up"])
def test_broken_http2_is_tried_again_on_http1(make_site, authority, answer, retries):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    context.set_alpn_protocols(["h2", "http/1.1"])
    secure = make_site(tls=context)
    secure.update({"/": links("/a"), "/a": "a", "*": answer})
    assert [row["status"] for row in crawl(secure, "--cacert", "ca.pem", "--max-retries", retries).values()] == [
        200,
        200,
    ]
    assert len(secure.requests_for("*")) == 1  # HTTP/2's greeting


@pytest.mark.parametrize("address", ["fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16"])
def test_a_clouds_credentials_are_guarded_as_link_local_addresses_are(address):
    guard = guard_for(["http://127.0.0.1/"], allow_private=False)
    assert (guard.allows("name.test", "fd12::1"), guard.allows("name.test", address)) == (True, False)
