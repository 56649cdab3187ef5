import http.client
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from html import unescape

import pytest
from support.programs import browser_page
from support.running import crawl, error_of, process
from support.site import links, redirect, reply, reset, with_etag
from support.stored import import_pages

import keepnet
from keepnet import clock
from keepnet.api.resources.replaying import replay_server

SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="9"><a href="{}"><rect width="9" height="9"/></a></svg>'
)


def image(width, link=""):
    return reply(SVG.format(width, link), type="image/svg+xml")


class Replay:
    def __init__(self, url):
        self.url = url

    def get(self, path, **headers):
        connection = http.client.HTTPConnection(self.url.split("/")[2])
        connection.request("GET", path, headers=headers)
        answer = connection.getresponse()
        answer.text = answer.read().decode("utf-8", "replace")
        connection.close()
        return answer

    def link(self, text, pattern):
        return self.get(unescape(re.search(pattern + r'="([^"]*)"', text)[1]))


@contextmanager
def replaying(name=None, at=None):
    with keepnet.open() as store, replay_server(store, name, at, "127.0.0.1:0") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Replay(server.url)
        finally:
            server.shutdown()


def now():
    time.sleep(0.003)
    stamp = clock.stamp(at := clock.now()) + f"{at % 1000:03}"
    time.sleep(0.003)
    return stamp


def test_a_page_and_its_parts_come_from_the_same_run(site, any_store):
    stamps = [now()]
    for day in range(1, 4):
        site["/"] = with_etag(f'<link rel=stylesheet href="s.css"><h1>Edition {min(day, 2)}</h1>')
        site["/s.css"] = with_etag(f'@import "t.css"; h1 {{ order: {day} }}', type="text/css")
        crawl(site, "--name", "s", "-p")
        stamps.append(now())
    with replaying() as replay:
        early = replay.get(f"/{stamps[0]}/{site.url}")
        assert (early.status, "not captured by then" in early.text) == (404, True)
        for day, stamp in enumerate(stamps[1:], 1):
            page = replay.get(f"/{stamp}/{site.url}").text
            assert f"Edition {min(day, 2)}" in page and f"Version {min(day, 2)} of 2" in page
            assert re.fullmatch(
                rf'@import "/\d+/{site.url}t.css"; h1 {{ order: {day} }}', replay.link(page, "<link[^>]* href").text
            )
        older = replay.link(page, 'rel="prev" href').text
        assert "Edition 1" in older and "Edition 2" in replay.link(older, 'rel="next" href').text
        assert "Edition 2" in replay.link(replay.get("/").text, "<li><a href").text


def test_each_thing_that_is_missing_says_why(site):
    paths = ("/moved", "/flaky", "/big.png", "/dropped", "/404", "/a?id=1&utm=2")
    site.update({"/": links(*paths), "/moved": redirect("/"), "/flaky": "Up", "/dropped": "Here", "/a?id=1": "Plain"})
    site["/big.png"] = reply(bytes(9000), type="image/png")
    crawl(site, *(flags := ["--name", "s", "--max-size", "2KB", "--drop-param", "utm"]))
    site.update({"/": links(*(set(paths) - {"/dropped"})), "/flaky": reset})
    crawl(site, *flags, "--max-retries", 0)
    with replaying("s") as replay:
        for path, status, words in [
            ("never<b>", 404, "This was not captured"),
            ("big.png", 404, "Only the headers of"),
            ("dropped", 404, "no longer linked"),
            ("404", 404, "Not here"),
            ("flaky", 200, "Up"),
            ("a?id=1&utm=2", 200, "Plain"),
        ]:
            answer = replay.get(f"/2999/{site.url}{path}")
            assert (answer.status, words in answer.text, "<b>" in answer.text) == (status, True, False), path
        assert replay.get(f"/2999/{site.url}moved").headers["Location"] == f"/2999/{site.url}"
        assert "is not a time" in replay.get(f"/20261399/{site.url}").text
        assert replay.get("/favicon.ico").status == 404
        assert replay.get("/", Host="rebound.example").status == 403


def test_the_days_of_an_import(tmp_path):
    with keepnet.open(create=True) as store:
        for day in (1, 5):
            import_pages(store, tmp_path, {"http://a.test/": f"<h1>Day {day}</h1>"}, day=day)
    with replaying(at="2026-01-04") as replay:
        assert "Day 1" in replay.link(replay.get("/").text, "<li><a href").text
        assert "Day 5" in replay.get("/20260105000000/http:/a.test").text
        assert replay.get("/?url=a.test&at=2026-01-02").headers["Location"] == "/20260102235959/http://a.test/"
        assert replay.get("/*/http://a.test/").text.count("<li>") == 2


def test_the_command(site):
    assert "no store" in error_of("replay").lower()
    site["/"] = "<h1>Kept</h1>"
    crawl(site, "--name", "shop")
    assert "Did you mean shop?" in error_of("replay", "shp")
    assert "only on this machine" in error_of("replay", "--bind", "0.0.0.0:8401")
    assert "Can't listen" in error_of("replay", "--bind", f"127.0.0.1:{site.port}")
    with process("replay", "--bind", "127.0.0.1:0", stdout=subprocess.PIPE) as child:
        url = re.fullmatch(r"Replaying shop at (\S+)\n", child.stdout.readline())[1]
        assert "<h1>Kept</h1>" in Replay(url).get(f"/2999/{site.url}").text


@pytest.mark.slow
def test_a_browser_shows_it_whole_and_reaches_nothing_live(site, other):
    live = other.url
    site["/"] = f"""<base href="/"><meta http-equiv=refresh content="0;url={live}">
        <link rel="preconnect stylesheet" href="{live}">
        <link rel=stylesheet href=s.css integrity=sha256-x crossorigin><style>p {{ background: u\\72l({live}) }}</style>
        <h1 onclick="this.remove()">Kept</h1><script>document.querySelector("h1").textContent = "Ran"</script>
        <img id=plain src="a (1).svg"><img id=lazy src="data:," data-src=b.svg style="opacity: 0">
        <img src="{live}i.png">
        <iframe id=own src=frame></iframe><iframe srcdoc='<img src="{live}">'></iframe><object data="b.svg"></object>
        <p><a id=out href="{live}" ping="{live}">out</a><a id=in href=next#part>in</a>
        <a id=picture href=b.svg>picture</a>
        <form action="{live}"><button>Send</button></form>
        <svg><a href="{live}"><set attributeName=href to="{live}"/></a></svg>"""
    site.update(
        {"/s.css": reply("@import url(t.css);", type="text/css"), "/frame": "<b>Framed</b>", "/next": "<h1>Next</h1>"}
    )
    site.update(
        {
            "/t.css": reply("h1 { color: rgb(1, 2, 3) }", type="text/css"),
            "/a%20(1).svg": image(11),
            "/b.svg": image(22, live),
        }
    )
    crawl(site, "-p")
    site.log.clear()
    with replaying() as replay, browser_page() as page:
        page.goto(home := f"{replay.url}2999/{site.url}", wait_until="networkidle")
        page.click("h1")
        page.click("button", no_wait_after=True)
        assert page.locator("h1").evaluate("(h1) => [h1.innerText, getComputedStyle(h1).color]") == [
            "Kept",
            "rgb(1, 2, 3)",
        ]
        sizes = "(all) => all.map((one) => [one.naturalWidth, getComputedStyle(one).opacity])"
        assert page.locator("#plain, #lazy").evaluate_all(sizes) == [[11, "1"], [22, "1"]]
        assert page.frame_locator("#own").locator("body").inner_text() == "Framed"
        assert page.get_by_text("Version 1 of 1").is_visible()
        for link, words in (("#in", "Next"), ("#out", "This was not captured")):
            page.goto(home)
            page.click(link)
            page.get_by_role("heading", name=words).wait_for()
        page.goto(home + "b.svg")
        assert page.locator("img").evaluate("(one) => one.naturalWidth") == 22
    assert other.log == site.log == []
