import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
from support.admin import ENDLESS, Client, serving
from support.running import cli, crawl, error_of, process, wait_until, write_files
from support.site import hang, in_turn, links, reply

import keepnet
from keepnet.api.sandbox import running as sandbox
from keepnet.demo.server import SampleServer

pytestmark = pytest.mark.slow

URL = "http://127.0.0.1:1/"
RULE = "[rule.products]\ncrawl = 'shop'\neach = 'li'\nkey = 'name'\n[rule.products.fields]\nname = '.name'\n"
RULE += "price = { css = '.price', type = 'number' }\n"
TABS = ("page", "text", "headers", "links+out", "links+in", "versions")
PATHS = [
    "/dashboard/",
    "/crawls/",
    "/crawls/1/",
    "/crawls/1/edit/",
    "/crawls/new/check/",
    "/pages/",
    "/pages/2/frame/",
    "/sql/",
]
PATHS += [
    "/rules/",
    "/rules/-/new/",
    "/alerts/",
    "/alerts/-/new/",
    *(f"/rules/products/{page}" for page in ("", "edit/", "items/", "chart/", "download/", "mend/")),
]
PATHS += [f"/pages/2/?tab={tab}" for tab in TABS]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A server that its tests do not change."""
    folder = tmp_path_factory.mktemp("admin")
    store = folder / "store"
    (folder / "rule.toml").write_text(RULE)
    with SampleServer() as shop:
        for shop.day in range(3):
            keepnet.crawl(shop.url + "shop/", name="shop", no_parent=True, store=store)
            cli("apply", folder / "rule.toml", "--store", store)
    flags = (
        "--store",
        store,
        "--allow-path",
        folder / "allowed",
        "--allow-env",
        "ALLOWED",
        "--allow-module",
        "textwrap",
    )
    with serving(*flags, ALLOWED="x", HIDDEN="a hidden value", KEEPNET_SQL_SECONDS="100") as admin:
        admin.log_in()
        admin.store, admin.shop = store, shop.url
        yield admin


def test_every_page_needs_a_login_and_a_change_needs_its_token(full):
    stranger = Client(full.origin)
    for path in PATHS:
        assert (full.get(path).status, full.get(path).url) == (200, path)
        assert stranger.get(path).url.startswith("/login/")
    assert stranger.post("/sql/", query="SELECT 1").url.startswith("/login/")
    assert full.post("/crawls/1/act/", action="delete", csrfmiddlewaretoken="x").status == 403
    assert full.get("/dashboard/", headers={"Host": "rebound.test"}).status == 400
    assert [full.get(path).status for path in ("/pages/99999999999999999999999/", "/crawls/9/", "/rules/x/", "/x")] == [
        404
    ] * 4


def test_a_read_only_user_can_look_and_change_nothing(full):
    guest = Client(full.origin)
    with process("password", "guest", "--store", full.store, stdout=subprocess.PIPE) as child:
        guest.log_in("guest", child.communicate()[0].strip())
    assert [path for path in PATHS if guest.get(path).url != path] == []
    assert "Run now" not in guest.get("/crawls/1/").text
    for path in (
        "/crawls/1/act/",
        "/crawls/1/edit/",
        "/crawls/new/crawl/",
        "/rules/-/new/",
        "/rules/products/act/",
        "/alerts/-/new/",
        "/auth/user/add/",
    ):
        refusal = guest.post(path, action="run", urls=URL, text=RULE)
        assert refusal.status == 403 and "An administrator can give you that right" in refusal.text
    assert ">27</td>" in guest.post("/sql/", query="SELECT count(*) FROM pages").text
    assert "guest" in full.get("/auth/user/").text


def test_failed_logins_are_throttled(full):
    answers = [Client(full.origin).log_in("nobody", "wrong") for _ in range(6)]
    assert [one.status for one in answers] == [200] * 5 + [429]
    assert "<title>Wait a little | Keepnet</title>" in answers[-1].text


def test_behind_a_proxy_each_client_has_its_own_throttle():
    def status_for(address):
        fields = urlencode({"username": "admin", "password": "wrong"}).encode()
        return admin.get("/login/", fields, {"X-Forwarded-For": f"forged, {address}"}).status

    with serving("--public-url", "https://keepnet.test") as admin:
        assert [status_for(f"192.0.2.{last}") == 429 for last in "1111112"] == [False] * 5 + [True, False]


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("urls", "not a url", "is not a URL"),
        ("urls", "http://me:pw@127.0.0.1/", "not saved"),
        ("name", "shop", "already a crawl named shop"),
        ("schedule", "every day", "cron expression"),
        ("timezone", "Europe/Warszawa", "Europe/Warsaw"),
        ("include", "(?L)(?u)a", "not a regular expression"),
        ("rate", "fast", "--rate: can't read 'fast'; write a rate such as 5/s"),
        ("exclude", "ok\n(", "missing )"),
        ("content_selector", "a[", "not a CSS selector"),
        ("wait_for", "h1", "Add --render"),
        ("cacert", "/etc/passwd", "--allow-path"),
        ("mirror", "{allowed}/../out", "--allow-path"),
        ("load_cookies", "{allowed}/none.txt", "Can't read"),
        ("header", "X-A: env:HIDDEN", "--allow-env HIDDEN"),
        ("proxy", "env:HIDDEN", "--allow-env HIDDEN"),
        ("user", "me:typed-out", "env:NAME"),
        ("json", "@/etc/hostname", "Paste the JSON"),
        ("json", '{{"token": "env:HIDDEN"}}', "--allow-env HIDDEN"),
        ("form", "password=typed-out", "env:NAME"),
        ("follow", "python:os:system", "--allow-module os"),
        ("follow", "python:textwrap:re.compile", "only a public function"),
        ("follow", "python:textwrap:nothing", "has no function nothing"),
        ("follow", "json:a[", "not a JMESPath"),
        ("next", "page=+1", "no number page"),
    ],
)
def test_a_mistake_is_a_message_beside_its_field(full, field, value, words):
    answer = full.post(
        "/crawls/new/crawl/", **{"urls": URL, field: value.format(allowed=full.store.parent / "allowed")}
    )
    assert words in re.search(rf'id="id_{field}_error">(.*?)</p>', answer.text, re.DOTALL)[1]


def test_a_wrong_rule_is_explained_and_not_saved(full):
    wrong = RULE.replace("'.name'", "'a['")
    for path in ("/rules/-/preview/?page=2", "/rules/products/edit/"):
        assert "line 6, [rule.products]: field name: not a CSS selector" in full.post(path, text=wrong).text
    assert "already a rule named products" in full.post("/rules/-/new/", text=RULE + "b = 'b'").text
    assert "Version 1;" in full.get("/rules/products/").text


def test_pages_are_searched_and_compared(full):
    def found(query):
        return re.findall(r'href="/pages/(\d+)/"', full.get(f"/pages/?{query}").markup)

    assert [
        len(found(query))
        for query in ("", "q=CORK+float", "q=%25", "status=4xx", "run=2&q=page%3D", "outcome=fetched&run=3")
    ] == [*(50, 9, 0, 0, 2, 3)]
    assert len(found(f"before={found('')[-1]}")) == 31
    new, _, old = found(f"q={full.shop}shop/")
    assert re.search(
        r"<del>[^<]*\$<mark>[\d.]+</mark>", full.get(f"/pages/{new}/?tab=versions&old={old}&new={new}").text
    )
    item = found(f"q={full.shop}shop/item/9")[0]
    assert f">{full.shop}shop/?page=2<" in full.get(f"/pages/{item}/?tab=links+in").text


def test_the_chart_has_a_series_for_each_key(full):
    chart = full.get("/rules/products/chart/?item=cork").markup
    assert (chart.count("<polyline"), chart.count("<circle")) == (3, 9)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT * FROM read_text('/etc/passwd')", "disabled"),
        ("SELECT * FROM glob('/*')", "disabled"),
        ("COPY (SELECT 1) TO 'x.csv'", "one SELECT"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("SET enable_external_access = true", "one SELECT"),
        ("SELECT * FROM range(1000000000)", "The first 1,000 rows"),
        ("SELECT length(repeat('x', 2000000000))", "emory|more than 1024 MB"),
        ("SELECT `.name` FROM `shop.li` LIMIT 1", "Landing net, small"),
    ],
)
def test_the_console_is_fenced(full, query, words):
    text = full.post("/sql/", query=query).text
    assert re.search(words, text.partition("</textarea>")[2]) and "root:" not in text


def test_the_console_downloads_and_has_a_time_limit(full, monkeypatch):
    assert full.post("/sql/", query="SELECT '=1' AS a, -2 AS b", download="").markup == "a,b\r\n'=1,-2\r\n"
    monkeypatch.setattr(sandbox, "SECONDS", 2)
    with pytest.raises(keepnet.UsageError, match="stopped after 2 s"):
        sandbox.run(sandbox.QUERY, full.store, {"sql": ENDLESS, "which": {}, "most_rows": 1})


def test_metrics_and_health(full):
    stranger = Client(full.origin)
    assert stranger.get("/healthz", headers={"Host": "10.test"}).markup == "ok\n"
    text = stranger.get("/metrics").markup
    for line in (
        'pages_total{outcome="unchanged"} 48.0',
        "request_seconds_count 81.0",
        "scrape_backlog_pages 0.0",
        'seconds{crawl_id="1"}',
    ):
        assert line in text
    assert "127.0.0.1" not in text and "shop" not in text


def test_behind_a_proxy_metrics_need_a_token():
    with serving("--public-url", "https://keepnet.test", KEEPNET_METRICS_TOKEN="sesame") as admin:
        assert [
            admin.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status for token in ("x", "sesame")
        ] == [401, 200]
        assert "Secure" in admin.get("/login/", headers={"Host": "keepnet.test"}).headers["Set-Cookie"]
    with serving("--public-url", "https://keepnet.test") as admin:
        assert admin.get("/metrics").status == 401


def test_the_first_password_is_shown_once_and_a_port_in_use_is_one_line(site):
    assert error_of("serve", "--bind", f"127.0.0.1:{site.port}").count("\n") == 1
    assert not Path("keepnet-store").exists()
    with serving(password="") as admin:
        password = re.search(r"password (\S+)", admin.said)[1]
    with serving(password="") as admin:
        assert "password" not in admin.said.partition("Serving")[0]
        assert admin.log_in(password=password).url == "/dashboard/"
        assert [path for path in PATHS if admin.get(path).status not in (200, 404)] == []


def test_stop_resume_retry_edit_and_delete(site):
    site.update({"/": links("/slow", "/flaky"), "/slow": in_turn(hang, "slow"), "/flaky": reply(status=500)})
    with serving() as admin:
        admin.log_in()
        form = {"urls": site.url, "timeout": "1h", "max_retries": "0", "exclude": "a{1,2}x\r\nb$"}
        path = admin.post("/crawls/new/crawl/", run="", **form).url
        wait_until(lambda: "/slow" in site.requested)
        assert "already running" in admin.post(path + "act/", action="run").text
        admin.post(path + "act/", action="stop")
        admin.wait_for(path, "stopped")
        admin.post(path + "edit/", user_agent="Edited", **form)
        admin.post(path + "act/", action="run")
        admin.wait_for(path, "finished")
        site["/flaky"] = "mended"
        admin.post(path + "act/", action="retry")
        admin.wait_for(path, "finished")
        (saved,) = cli("status", "--format", "json").json()["crawls"]
        assert [(run["number"], run["pages"]) for run in saved["runs"]] == [(1, 3)]
        assert saved["settings"] == {
            "user_agent": "Edited",
            "timeout": 3600,
            "max_retries": 0,
            "exclude": ["a{1,2}x", "b$"],
        }
        assert site.log[-1].headers["user-agent"] == "Edited"
        assert 'value="1h"' in admin.get(path + "edit/").markup
        admin.post(path + "edit/", urls=site.url + "nothing", run="")
        admin.wait_for(path, "failed")
        assert "HTTP 404" in admin.get(path).text
        assert "no crawl yet" in admin.post(path + "act/", action="delete").text


def test_what_the_operator_saved_can_be_scheduled_but_not_sent_elsewhere(site, other, monkeypatch):
    monkeypatch.setenv("TOKEN", "x")
    site["/"] = "home"
    crawl(site, "--header", "X-Token: env:TOKEN")
    with serving() as admin:
        admin.log_in()
        form = {"header": "X-Token: env:TOKEN", "schedule": "17 3 29 2 *"}
        assert admin.post("/crawls/1/edit/", urls=site.url, **form).url == "/crawls/1/"
        assert "--allow-env" in admin.post("/crawls/1/edit/", urls=other.url, **form).text
        assert "--allow-env" in admin.post("/crawls/1/edit/", urls=site.url, proxy=other.url, **form).text


def test_a_checks_report_says_since_when(site):
    site["/"] = '<a href="/gone">&lt;b&gt;bold</a>'
    with serving() as admin:
        admin.log_in()
        path = admin.post("/crawls/new/check/", urls=site.url, run="").url
        admin.wait_for(path, "finished")
        report = admin.get(path + "?verdict=broken").markup.partition("<tbody>")[2].partition("</tbody>")[0]
    assert site.url + "gone" in report and "&lt;b&gt;bold" in report and re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", report)


def test_what_a_page_says_stays_text(site):
    tag = "&lt;img src=x&gt;"
    site["/"] = reply(f"<title>{tag}</title><h1>{tag}</h1>", headers={"X": "<img src=x>"})
    crawl(site)
    with serving() as admin:
        admin.log_in()
        answers = [admin.get(path) for path in ("/pages/", *(f"/pages/2/?tab={tab}" for tab in TABS))]
        answers.append(admin.post("/sql/", query="SELECT title FROM pages"))
        answers.append(admin.post("/rules/-/preview/?page=2", text="[rule.r.fields]\nh = 'h1'"))
    assert all(
        tag in answer.markup and "<img src=x" not in answer.markup and "&amp;lt;" not in answer.markup
        for answer in answers
    )


def test_a_rules_versions_failures_and_replay(site):
    site["/"], site["/bad"] = links("/bad"), reply('{"n": "text"}', type="application/json")
    crawl(site)
    write_files(
        {
            "r.toml": "[rule.r.fields]\nn = { json = 'n && abs(n)' }\n"
            "'a b' = { css = ['a', '[x=\"\\\\\"]'], many = true }"
        }
    )
    cli("apply", "r.toml")
    with serving() as admin:
        admin.log_in()
        assert "2 pages in its backlog" in admin.get("/rules/r/").text
        for action in ("replay", "retry-failures"):
            admin.post("/rules/r/act/", action=action)
            admin.wait_for("/rules/r/", "saved")
        text = admin.get("/rules/r/").text
        assert "0 pages in its backlog" in text and site.url + "bad" in text and "<circle" in text
        written = re.search(r'<textarea id="text".*?>(.*?)</textarea>', admin.get("/rules/r/edit/").text, re.DOTALL)[1]
        assert "Saved version 1" in admin.post("/rules/r/edit/", text=written).text
        assert "Saved version 2" in admin.post("/rules/r/edit/", text=written.replace("abs", "length")).text


def test_rules_with_like_or_odd_names_are_told_apart(site):
    site["/"] = "<b>1</b><i>2</i><u>3</u>"
    crawl(site)
    tags = {"items": "b", "Items": "i", "my-rule": "u"}
    rule = "[rule.{}.fields]\nn = {{ css = '{}', type = 'number' }}\n"
    write_files({"r.toml": "".join(rule.format(*pair) for pair in tags.items())})
    cli("apply", "r.toml")
    with serving() as admin:
        admin.log_in()
        shown = re.findall(r'class="chip">(.*?)<', admin.get("/sql/").text)[-3:]
        found = {table: admin.post("/sql/", query=f"SELECT n FROM {table}", download="").text for table in shown}
        assert {table.strip('"'): text.split()[1] for table, text in found.items()} == {
            "items": "1",
            "Items": "2",
            "my-rule": "3",
        }
        for value, name in enumerate(tags, 1):
            assert re.search(rf": {value}\b[^<]*</title></circle>", admin.get(f"/rules/{name}/chart/").text)


def test_the_only_administrator_stays_one(full):
    for kept in ("is_active", "is_superuser"):
        assert (
            "the only user who may change" in full.post("/auth/user/1/change/", username="admin", **{kept: "on"}).text
        )
