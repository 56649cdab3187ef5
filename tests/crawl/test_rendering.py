import json
import os
import uuid
from pathlib import Path

import pytest
from support.programs import program
from support.running import assert_store_is_sound, cli, crawl, error_of, process, records, wait_until
from support.site import hang, links, reply

from keepnet.fetch.guard import Guard
from keepnet.urls.addresses import Network

pytestmark = pytest.mark.slow

SHELL = '<title>App</title><div id="root"></div><script src="/app.js"></script>'
APP = """
const number = Number(location.pathname.split("/")[2] || 0);
fetch("/api", {method: "POST", body: String(number)}).then((answer) => answer.json()).then((item) => {
  document.querySelector("#root").innerHTML =
    `<h1>${item.name}</h1><img src="/i.png">` + item.next.map((next) => `<a href="/item/${next}">more</a>`).join("");
});"""
# Far longer than any wait here, so that a busy machine fails nothing.
PATIENT = ("--timeout", "100s")


@pytest.fixture(autouse=True)
def _needs_chromium():
    program("chromium")


@pytest.fixture
def app(site):
    site.update(
        {"/": SHELL, **{f"/item/{n}": SHELL for n in range(1, 5)}, "/app.js": reply(APP, type="text/javascript")}
    )
    site["/api"] = lambda request: reply(
        json.dumps({"name": f"Item {int(request.body)}", "next": [1, 2, 3, 4] if request.body == b"0" else []}),
        type="application/json",
    )
    return site


def test_a_client_rendered_app_is_crawled_scraped_and_checked(app, monkeypatch):
    monkeypatch.setattr("keepnet.crawling.render.browser.PAGES_FOR_A_BROWSER", 3)
    assert "--render auto" in crawl(app).summary
    assert len(crawl(app, "--render", "auto", "--wait-for", "h1", *PATIENT)) == 5
    assert sorted(row["name"] for row in cli("scrape", "--field", "name=h1").rows()) == [f"Item {n}" for n in range(5)]
    assert cli("sql", "SELECT count(*) AS n FROM pages WHERE text LIKE 'Item %'").rows() == [{"n": 5}]
    assert cli("show", app.url).out == SHELL
    assert "<h1>Item 0</h1>" in cli("show", app.url, "--as", "html").out
    assert sum(kind == "conversion" for kind, *_ in records()) == 5
    assert (app.requested.count("/app.js"), app.requested.count("/item/1"), "/i.png" in app.requested) == (1, 1, False)
    assert_store_is_sound()
    report = cli(
        "check", app.url, "--render", "auto", "--wait-for", "h1", *PATIENT, "--format", "json", status=1
    ).json()
    assert [(link["url"], len(link["places"])) for link in report["links"]] == [(app.url + "i.png", 5)]


def test_auto_leaves_full_pages_alone(site):
    site["/"] = "<p>" + "words " * 100 + """<script>document.write('<a href="/made">x</a>')</script>"""
    assert crawl(site, "--render", "auto").keys() == {"/"}
    assert crawl(site, "--render", "always", *PATIENT).keys() == {"/", "/made"}


def test_the_browser_obeys_the_limiter_robots_and_the_guard(site, other, monkeypatch):
    guard = Guard(Network.PUBLIC, {"127.0.0.1": Network.PRIVATE})
    monkeypatch.setattr("keepnet.crawling.assembly.guard_for", lambda *_, **__: guard)
    inside = f"localhost:{other.port}"
    site["/robots.txt"] = reply("User-agent: *\nDisallow: /secret", type="text/plain")
    site["/"] = f"""<link rel=preconnect href="http://{inside}"><p>{"words " * 50}<script>
        new WebSocket("ws://{inside}/"); new WebSocket("ws://127.0.0.1:{other.port}/");
        const urls = ["/secret", "http://{inside}/", "/1", "/2", "/3", "/4", "/5"];
        Promise.allSettled(urls.map((url) => fetch(url)))
            .then(() => document.body.append(document.createElement("h1")));
        </script>"""
    assert crawl(site, "--render", "always", "--wait-for", "h1", "--rate", "3/s", *PATIENT)["/"]["error"] is None
    assert (site.requested, other.log) == (["/", "/1", "/2", "/3", "/4", "/5"], [])
    times = sorted(request.at for request in site.log[2:])
    assert times[-1] - site.log[1].at >= 1.3


def test_a_hung_page_times_out_and_its_raw_form_stands(site):
    site["/"] = links("/plain.txt") + "<script>for (;;);</script>"
    rows = crawl(site, "--render", "always", "--timeout", "4s")
    assert (rows["/"]["status"], rows["/"]["error"], "/plain.txt" in rows) == (200, "render-failed", True)


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_no_browser_outlives_the_command(site, ending):
    mark = uuid.uuid4().hex

    def survivors():
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            try:
                found += [path] * (mark.encode() in (path / "environ").read_bytes() + (path / "cmdline").read_bytes())
            except OSError:
                continue
        return found

    site["/"], site["/wait"] = '<script>fetch("/wait")</script>', hang
    environment = os.environ | {"KEEPNET_TEST_MARK": mark}
    with process("crawl", site.url, "--render", "always", "--timeout", "1h", env=environment) as child:
        wait_until(lambda: "/wait" in site.requested)
        assert len(survivors()) > 1
        getattr(child, ending)()
        wait_until(lambda: child.poll() is not None and not survivors())
    assert child.returncode == (143 if ending == "terminate" else -9)


def test_what_is_missing_is_one_line(site, monkeypatch):
    assert "no program" in error_of("crawl", site.url, "--render", "auto", "--browser", "/no/chrome")
    monkeypatch.setattr("keepnet.crawling.render.browser._NAMES", ())
    assert "apt install chromium" in error_of("crawl", site.url, "--render", "auto")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert error_of("crawl", site.url, "--render", "auto").endswith("pip install 'keepnet[render]'\n")
    assert site.log == []


def test_a_redirect_by_script_is_a_link_and_a_failed_api_is_trouble(app):
    app["/old"] = '<div id=root></div><script>location.replace("/item/1")</script>'
    crawl(app, "--name", "s", start="/old")
    flags = ("--name", "s", "--render", "auto", "--max-age", "1h", *PATIENT)
    assert crawl(app, *flags, start="/old").keys() == {"/old", "/item/1"}
    app["/api"] = reply(status=500)
    # The page waits for its own answer, so that a slow machine can't take it for ready too soon.
    app["/item/1"] = (
        '<div id=root></div><script>fetch("/api").then(() => root.append(document.createElement("hr")))</script>'
    )
    flags = ("--name", "t", "--render", "auto", "--wait-for", "hr", "--max-retries", 0, *PATIENT)
    assert crawl(app, *flags, start="/item/1")["/item/1"]["error"] == "render-failed"
