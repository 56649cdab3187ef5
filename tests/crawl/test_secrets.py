import base64
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.running import SAVED_FORMS, cli, crawl, error_of, everything_in, reason_for, write_files
from support.site import after, links, redirect, reply

from keepnet.fetch.guard import Guard, guard_for
from keepnet.urls.addresses import Network


def test_secrets_reach_only_the_start_host_and_are_never_kept(site, other, monkeypatch):
    monkeypatch.setenv("TOKEN", "from-the-environment")
    site["/"] = reply(links("/a", other.url, "/out"), headers={"Set-Cookie": "id=cookie-value; Path=/"})
    site["/out"] = redirect(other.url + "moved")
    headers = ("Authorization: Bearer typed-out", "X-Token: env:TOKEN", "Accept-Language: pl")
    flags = [part for header in headers for part in ("--header", header)]
    log = crawl(site, "--name", "s", "-H", "-vv", *flags).summary
    sent = site.requests_for("/a")[0].headers
    assert (sent["authorization"], sent["x-token"], sent["cookie"]) == (
        "Bearer typed-out",
        "from-the-environment",
        "id=cookie-value",
    )
    assert other.requested == ["/", "/moved"]
    for request in other.log:
        assert not {"authorization", "x-token"} & request.headers.keys()
        assert request.headers["accept-language"] == "pl"
    kept = everything_in(".") + log.encode()
    assert not any(secret in kept for secret in (b"typed-out", b"from-the-environment", b"cookie-value"))
    assert b"env:TOKEN" in kept
    assert "--header" in error_of("crawl", "--name", "s")
    monkeypatch.delenv("TOKEN")
    assert "TOKEN" in error_of("crawl", site.url, "--header", "X-Token: env:TOKEN")


@pytest.mark.parametrize("way", ["flag", "variable", "URL"])
def test_basic_login(site, other, way, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")
    expected = "Basic " + base64.b64encode(b"me:hunter2").decode()
    site["/"] = lambda request: (
        links(other.url, "/account/log-out") if request.headers.get("authorization") == expected else reply(status=401)
    )
    assert "--user" in error_of("crawl", site.url)
    given = {"flag": [site.url, "--user", "me:hunter2"], "variable": [site.url, "--user", "me:env:PASSWORD"]}
    cli("crawl", *given.get(way, [site.url.replace("//", "//me:hunter2@")]), "-H", "-o", "pages.jsonl")
    assert "authorization" not in other.requests_for("/")[0].headers
    assert reason_for(site.url + "account/log-out") == "logout"
    assert b"hunter2" not in everything_in(".")
    cli("crawl", "--name", f"127-0-0-1-{site.port}", status=0 if way == "variable" else 2)


def test_digest_login(site):
    challenge = reply(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
    site["/"] = lambda request: (
        "in" if request.headers.get("authorization", "").startswith('Digest username="me"') else challenge
    )
    assert crawl(site, "--user", "me:hunter2")["/"]["status"] == 200


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_browsers_cookies(site, form):
    lines = ["# Netscape HTTP Cookie File", "#HttpOnly_127.0.0.1\tFALSE\t/\tfalse\t0\tid\tsesame"]
    lines += ["127.0.0.1\tFALSE\t/\tFALSE\t1\texpired\tx", "elsewhere.test\tTRUE\t/\tFALSE\t4102444800.5\tfar\tx"]
    Path("cookies.txt").write_bytes(SAVED_FORMS[form]("\n".join(lines) + "\n"))
    site["/"] = "home"
    crawl(site, "--load-cookies", "cookies.txt")
    assert site.requests_for("/")[0].headers["cookie"] == "id=sesame"
    assert b"sesame" not in everything_in("keepnet-store")


def test_stale_cookies_archive_no_login_pages(site):
    write_files({"cookies.txt": "127.0.0.1\tFALSE\t/\tFALSE\t0\tid\told\n", "cookies.json": '[{"name": "id"}]'})
    site["/"], site["/login"] = redirect("/login"), "<form><input type=password name=p></form>" + links("/help")
    assert "login did not hold" in error_of("crawl", site.url, "--load-cookies", "cookies.txt")
    assert "/help" not in site.requested
    assert "Netscape" in error_of("crawl", site.url, "--load-cookies", "cookies.json")


@pytest.fixture(scope="module")
def django_site():
    script = Path(__file__).parents[1] / "support" / "django_site.py"
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child.stdout.readline().strip()
        finally:
            child.terminate()


def login(origin, password, field="username"):
    return (
        origin + "/",
        "--login-url",
        origin + "/login/",
        "--login-field",
        f"{field}=member",
        "--login-field",
        f"password={password}",
    )


def test_a_real_django_login(django_site):
    rows = cli("crawl", *login(django_site, "hunter2"), "-o", "-").rows()
    assert sorted(row["title"] for row in rows) == [f"Members' page {number}" for number in range(4)]
    assert reason_for(django_site + "/logout/") == "logout"
    assert b"hunter2" not in everything_in("keepnet-store")
    assert cli("check", *login(django_site, "hunter2"), "--format", "json").json()["summary"]["pages"] == 4


def test_a_failed_login_archives_nothing(django_site):
    assert "Please enter a correct username" in error_of("crawl", *login(django_site, "wrong"))
    assert "csrfmiddlewaretoken, password, username" in error_of("crawl", *login(django_site, "hunter2", "email"))
    assert cli("export", "*").rows() == []


def test_a_form_can_not_send_the_password_elsewhere(site, other):
    site["/login/"] = f"<form method=post action='{other.url}'><input name=username><input name=password></form>"
    assert "not given for" in error_of("crawl", *login(site.origin, "hunter2"))
    assert other.log == []


def test_one_script_serves_the_login_and_the_site_and_a_lost_session_removes_nothing(site):
    form = "<form method=post><input name=username><input type=password name=password></form>"
    site["/w?title=Login"] = lambda request: form if request.method == "GET" else redirect("/")
    site.update({"/": links("/w?title=A", "/w?title=Login&returnto=A"), "/w?title=A": "a"})
    flags = ("--login-url", site.url + "w?title=Login", "--login-field", "username=me", "--login-field", "password=x")
    assert crawl(site, *flags).keys() == {"/", "/w?title=A"}
    site["/w?title=A"] = redirect("/w?title=Login&returnto=A")
    assert crawl(site, *flags)["/w?title=A"]["error"] == "sent-to-login"
    assert cli("export", "*", "--changed-since", 1).rows() == []


PRIVATE = ["127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "0.0.0.0", "::1", "fd00::1"]
DISGUISED = ["::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "localhost", "app.localhost"]
LINK_LOCAL = ["169.254.1.1", "fe80::1%lo"]


@pytest.mark.parametrize("address", PRIVATE + DISGUISED + LINK_LOCAL)
def test_the_guard_as_a_function(address):
    public, local = "http://93.184.216.34/", "http://127.0.0.1/"
    assert not guard_for([public], allow_private=False).allows("x.test", address)
    assert not guard_for([public, local], allow_private=False).allows("x.test", address)
    assert guard_for([local], allow_private=False).allows("x.test", address) is (address not in LINK_LOCAL)
    assert guard_for([public], allow_private=True).allows("x.test", address)
    assert guard_for([public, local], allow_private=False).allows("127.0.0.1", "127.0.0.1")
    assert not guard_for([local], allow_private=True, public_only=True).allows("127.0.0.1", address)
    assert guard_for([local], allow_private=False, public_only=True).allows("x.test", "93.184.216.34")


@pytest.mark.parametrize("sees_names", [True, False], ids=["by name", "by the resolved address"])
def test_the_guard_stops_links_and_redirects_on_loopback(site, other, monkeypatch, sees_names):
    class AsIfPublic(Guard):
        def allows(self, hostname, address):
            return (not sees_names and hostname == address) or super().allows(hostname, address)

    guard = AsIfPublic(Network.PUBLIC, {"127.0.0.1": Network.PRIVATE})
    monkeypatch.setattr("keepnet.crawling.assembly.guard_for", lambda *_, **__: guard)
    inside = f"http://localhost:{other.port}/"
    site["/"], site["/r"] = links(inside + "a", "/r"), redirect(inside + "b")
    rows = crawl(site, "-H")
    assert rows[inside + "a"]["error"] == rows[inside + "b"]["error"] == "private-address"
    assert other.log == []


def test_cookies_can_come_from_a_pipe(site):
    site["/"], (reading, writing) = "home", os.pipe()
    os.write(writing, b"127.0.0.1\tFALSE\t/\tFALSE\t0\tid\tsesame\n")
    os.close(writing)
    crawl(site, "--load-cookies", f"/dev/fd/{reading}")
    os.close(reading)
    assert site.requests_for("/")[0].headers["cookie"] == "id=sesame"


def test_cookies_go_by_the_name_in_a_host_header(site):
    site["/"], site["/a"] = reply(links("/a"), headers={"Set-Cookie": "id=1"}), "a"
    crawl(site, "--header", "Host: Staging.test:8080")
    assert site.requests_for("/a")[0].headers["cookie"] == "id=1"


def test_a_slow_answer_does_not_bring_an_old_cookie_back(site):
    is_renewed = threading.Event()
    site["/"], site["/renew"] = (
        links("/slow", "/renew"),
        reply(links("/renewed"), headers={"Set-Cookie": "id=new; Domain=site.localhost"}),
    )
    site["/renewed"] = lambda request: is_renewed.set() or "ok"
    site["/slow"] = after(is_renewed, reply(links("/last"), headers={"Set-Cookie": "other=1"}))
    Path("cookies.txt").write_text("site.localhost\tTRUE\t/\tFALSE\t0\tid\told\n")
    cli("crawl", f"http://site.localhost:{site.port}/", "--load-cookies", "cookies.txt")
    assert sorted(site.requests_for("/last")[0].headers["cookie"].split("; ")) == ["id=new", "other=1"]
