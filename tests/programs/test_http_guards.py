"""What the HTTP API refuses, and that it keeps to its document."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.admin import Api, browsing, serving
from support.running import cli, error_of, everything_in, write_files
from support.shops import RULE, Shop

pytestmark = pytest.mark.slow

URL = "http://127.0.0.1:1/"


@pytest.fixture
def api(site):
    shop = Shop(site)
    for shop.prices["Rod"] in (12, 9):
        shop.crawl()
    cli("check", site.url, "--name", "shop", "--store", "keepnet-store", "--offline", "--all")
    write_files({"shop.toml": RULE.replace("products", "shop") + f'[alert.shop]\nrule = "shop"\nnotify = "{site.url}"'})
    cli("apply", "shop.toml")
    with serving("--allow-env", "ALLOWED", ALLOWED="x", HIDDEN="a hidden value") as admin:
        api = Api(admin, "tests", "--can-change")
        api.server = admin
        yield api


def operations(api):
    paths = api.admin.get("/api/v1/openapi.json").json()["paths"]
    return [(method.upper(), path.removeprefix("/api/v1/")) for path, own in paths.items() for method in own]


def test_every_route_needs_a_token_and_every_change_needs_the_right(api):
    reader, routes = Api(api.admin, "reader"), operations(api)
    assert len(routes) > 25
    for method, template in routes:
        path, query = template.format(name="shop", number=1), {"page": {"url": URL}, "search": {"q": "rod"}}
        assert api.admin.get(f"/api/v1/{path}", method=method).status == 401
        answer = reader.ask(method, path, {"query": "SELECT 1"} if method != "GET" else None, **query.get(path, {}))
        assert answer.status == (404 if path == "page" else 200 if method == "GET" or path == "sql" else 403), path
    assert [len(list(api.rows(path))) for path in ("crawls", "crawls/shop/runs", "rules", "alerts")] == [1, 2, 1, 1]


def test_tokens_are_hashed_listed_revoked_and_throttled(api):
    assert api.token.encode() not in everything_in("keepnet-store")
    assert re.search(r"tests +read and change", cli("token").out)
    with browsing(api.server) as page:
        page.click("text=API tokens")
        page.fill("[name=name]", "reports")
        page.click("text=Make a token")
        other, api.token = api.token, page.inner_text("#made")
        api("GET", "crawls")
        api("DELETE", "crawls/shop", status=403)
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("[name=revoke][value=reports]")
        page.wait_for_selector("text=Revoked reports")
        page.goto("/api/v1/docs")
        page.wait_for_selector("text=List a rule's items")
    assert [api.ask("GET", "crawls").status for _ in range(51)] == [401] * 50 + [429]
    api.token = other
    api("GET", "crawls")
    cli("token", "tests", "--revoke")
    assert api.ask("GET", "crawls").status != 200
    assert "no token tests" in error_of("token", "tests", "--revoke")


def test_what_the_operator_has_not_allowed_is_refused(api, site, other):
    for setting, value, words in (
        ("load_cookies", "/etc/passwd", "--allow-path"),
        ("mirror", "out", "--allow-path"),
        ("json", "@/etc/hostname", "can't be named"),
        ("JSON", "@/etc/hostname", "Did you mean json"),
        ("json", {"a": "env:HIDDEN"}, "--allow-env HIDDEN"),
        ("header", {"X-A": "env:HIDDEN"}, "--allow-env HIDDEN"),
        ("header", ["Authorization: typed"], "A secret is not saved"),
        ("follow", "python:os:system", "--allow-module os"),
        ("browser", "/bin/sh", "only from the command line"),
        ("input_file", "/etc/passwd", "no setting"),
        ("urls", ["file:///etc/passwd"], "urls: "),
        ("depth", "deep", "depth: can't use 'deep'"),
    ):
        assert words in api("POST", "crawls", {"urls": [URL], setting: value}, status=400)["error"]
        assert words in api("PATCH", "crawls/shop", {setting: value}, status=400)["error"]
    api("PATCH", "crawls/shop", {"header": ["X-A: env:ALLOWED"]})
    api("PUT", "checks/files", {"urls": ["/etc"]}, status=400)
    api("PUT", "checks/files", {"urls": [URL], "root_dir": "/etc"}, status=400)
    api("PUT", "alerts/shop", {"rule": "shop", "notify": ["env:HIDDEN"]}, status=400)
    api("GET", "page", url=site.url, json="@/etc/hostname", status=400)
    for query in ("SELECT * FROM read_text('/etc/passwd')", "SELECT getenv('HIDDEN')", "SELECT * FROM token"):
        assert "hidden value" not in api("POST", "sql", {"query": query}, status=400)["error"]

    write_files({"own.toml": f'[crawl.own]\nurls = "{site.url}"\nheader = "X-A: env:HIDDEN"'})
    cli("apply", "own.toml")
    api("PATCH", "crawls/own", {"urls": [site.url], "depth": 0})
    assert "--allow-env HIDDEN" in api("PATCH", "crawls/own", {"urls": [other.url]}, status=400)["error"]


def test_bad_requests_get_an_error_in_json(api):
    assert "Did you mean history" in api("GET", "crawls/shop/pages", histroy=1, status=400)["error"]
    assert api("GET", "crawls/shop/pages", limit=0, status=400)["error"].startswith("limit: ")
    assert "Did you mean shop" in api("GET", "crawls/shopp", status=404)["error"]
    assert "100,000 rows" in api("POST", "sql", {"query": "FROM range(100001)"}, status=400)["error"]
    for body in (b"", b"[]", b"[" * 100_000, b'{"urls": "\\ud800"}', b'{"urls": "a\\u0000"}', b"\xff"):
        assert api("POST", "crawls", body, status=400)["error"]
    assert api("GET", "nothing", status=404)["error"] and api("PUT", "sql", status=405)["error"]
    assert api("GET", "crawls", cursor="x", status=400)["error"].startswith("cursor: ")
    where = urlsplit(api.admin.origin)
    with socket.create_connection((where.hostname, where.port)) as connection:
        connection.sendall(b"POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
        assert re.search(rb' 413 .*\{"error":".* 2 MB', connection.makefile("rb").read(), re.DOTALL)


def test_schemathesis_finds_no_crash_and_nothing_undocumented(api, site):
    """Made-up URLs and addresses would be asked for once saved, so a hook puts our own in their place."""
    hooks = f"""
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict):
        case.body.update({{key: [{site.url!r}] for key in ("urls", "notify") if key in case.body}})
        for key in ("proxy", "login_url"):
            case.body.pop(key, None)
    if case.method != "DELETE" and "name" in (case.path_parameters or {{}}) and len(str(case.path_parameters)) % 3:
        case.path_parameters["name"] = "shop"
"""
    write_files({"hooks.py": hooks})
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.admin.origin}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {api.token}", "--checks", checks, "--phases", "examples,fuzzing"]
    command += ["--seed", os.environ.get("KEEPNET_SEED", "1"), "--generation-database", "none"]
    command += ["--max-examples", os.environ.get("KEEPNET_EXAMPLES", "8")]
    hooked = os.environ | {"SCHEMATHESIS_HOOKS": str(Path("hooks.py").absolute())}
    done = subprocess.run(command, capture_output=True, text=True, env=hooked)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(rf"Tested: +{len(operations(api))}\b", done.stdout), done.stdout
