"""A browser that scrolls and clicks, and the pages that it used to misread."""

import json

import pytest
from support.programs import program
from support.running import assert_store_is_sound, cli, crawl
from support.site import links, redirect, reply

import keepnet

pytestmark = pytest.mark.slow

ALL = [f"Row {number}" for number in range(500)]
PATIENT = ("--timeout", "100s", "--depth", 0)
GROWING = """<h1>List</h1><div id=box><ul></ul></div><p id=status></p><button id=more>Load more</button><script>
let at = 0, busy = false;
async function load() {
  if (busy || at >= 500) return;
  busy = true, status.textContent = "Loading";
  const rows = (await (await fetch("/rows?at=" + at)).json()).rows;
  document.querySelector("ul").insertAdjacentHTML("beforeend", rows.map((row) => `<li><b>${row}</b></li>`).join(""));
  at += rows.length, busy = false, more.hidden = at >= 500;
  document.querySelector("p").textContent = `${at} of 500`;
}
load(); %s</script>"""
BUTTON = GROWING % "more.onclick = load"
SCROLLING = GROWING % "onscroll = () => innerHeight + scrollY > document.body.scrollHeight - 50 && load()"
RECYCLING = """<h1>List</h1><div id=box style="height: 700px; overflow: auto"><ul style="position: relative;
height: 10000px; margin: 0"></ul></div><p>End</p><script>
const list = document.querySelector("ul"), first = () => Math.floor(box.scrollTop / 20);
const shown = () => Array.from({length: Math.min(38, 500 - first())}, (_, index) => first() + index);
const cells = (n) => `<b>Row ${n}</b><i>same</i><i>${n %% 7}</i>`;
const row = (n) => `<li style="position: absolute; height: 20px; top: ${20 * n}px">${cells(n)}</li>`;
list.innerHTML = shown().map(row).join("");
%s</script>"""
REDRAWN = RECYCLING % 'box.onscroll = () => list.innerHTML = shown().map(row).join("")'
REUSED = (
    RECYCLING
    % """box.onscroll = () => shown().forEach((n) => {
  const one = list.children[n % 38], top = `${20 * n}px`;
  if (one.style.top != top) one.style.top = top, one.innerHTML = cells(n);
})"""
)
AFTER_A_PAUSE = (
    RECYCLING
    % """let timer;
box.onscroll = () => (clearTimeout(timer), timer = setTimeout(() => list.innerHTML = shown().map(row).join(""), 60))"""
)
REPLACED = """<h1>Table</h1><div id=box></div><button id=more>Next</button><script>
let at = 0;
(more.onclick = () => {
  const rows = Array.from({length: Math.min(83, 500 - at)}, (_, n) => `<tr><td><b>Row ${at + n}</b><td>x<td>y`);
  box.innerHTML = `<table><thead><tr><th>Name</thead><tbody>${rows.join("")}</table>`;
  more.disabled = (at += 83) >= 500;
})()</script>"""


@pytest.fixture(autouse=True)
def _needs_chromium(site):
    program("chromium")
    for at in range(0, 500, 50):
        site[f"/rows?at={at}"] = reply(json.dumps({"rows": ALL[at : at + 50]}), type="application/json")


def found(selector="b"):
    return [row["n"] for row in cli("scrape", "--each", selector, "--field", "n=:scope").rows()]


def script(code):
    return reply(code, type="text/javascript")


@pytest.mark.parametrize(
    ("page", "flags"),
    [
        pytest.param(BUTTON, ("--click", "#more"), id="button"),
        pytest.param(SCROLLING, ("--scroll",), id="scrolling"),
        pytest.param(REDRAWN, ("--scroll",), id="redrawn"),
        pytest.param(REUSED, ("--scroll",), id="reused"),
        pytest.param(AFTER_A_PAUSE, ("--scroll",), id="after a pause"),
        pytest.param(REPLACED, ("--click", "#more"), id="replaced"),
    ],
)
def test_a_list_of_500_rows_is_read_whole_and_in_order(site, page, flags):
    site["/"] = page
    assert "nothing left to visit" in crawl(site, *flags, *PATIENT).summary
    assert (found(), len(found("h1"))) == (ALL, 1)


def test_rows_that_change_in_place_come_once(site):
    rows = "".join(f"<li style='height: 99px'><b>{name}</b> <i>waiting</i></li>" for name in ALL[:30])
    site["/"] = f"""<ul>{rows}</ul><script>onscroll = () => document.querySelectorAll("i").forEach(
        (one) => one.textContent = "at " + scrollY)</script>"""
    crawl(site, "--scroll", *PATIENT)
    assert found() == ALL[:30]


def test_a_list_that_is_cut_short_says_so(site):
    site["/"] = BUTTON
    assert "--max-actions is 2" in " ".join(
        crawl(site, "--click", "#more", "--max-actions", 2, *PATIENT).summary.split()
    )
    assert found() == ALL[:150]
    site["/rows?at=100"] = reply(status=403)
    assert "gave HTTP 403" in " ".join(crawl(site, "--click", "#more", *PATIENT).summary.split())
    assert "found nothing to click" in " ".join(crawl(site, "--click", "#less", *PATIENT).summary.split())


def test_a_click_sends_no_form_and_makes_a_link_of_a_new_url(site):
    site["/"] = """<form method=post action=/buy><button>Buy</button></form>
        <button onclick="location = '/b'">B</button>"""
    site["/b"] = "b"
    assert sorted(crawl(site, "--click", "button", "--timeout", "100s")) == site.requested == ["/", "/b"]


def test_what_scripts_fetched_becomes_pages(site, any_store):
    site["/"] = """<p>a</p><a href=/b>b</a>
        <script>fetch("/rows?at=0"); fetch("/q", {method: "POST", body: '{"a":1}'})</script>"""
    site.update({"/b": '<script>fetch("/rows?at=0")</script>', "/item": "item"})
    site["/q"] = reply('{"url": "/item"}', type="application/json")
    for flags in ((), ("--follow", "json:url"), ("--follow", "json:url", "--max-age", "1h")):
        pages = crawl(site, "--keep-xhr", "--timeout", "100s", *flags)
        assert sorted(pages) == sorted(["/", "/b", "/q", "/rows?at=0"] + ["/item"] * bool(flags))
        assert (pages["/q"]["request_body"], pages["/q"]["parent"]) == ('{"a":1}', site.url)
        assert len(cli("scrape", "--each", "json:rows", "--field", "n=json:@").rows()) == 50
    assert len(site.requests_for("/q")) == 2
    assert_store_is_sound(None)


def test_open_shadow_roots_give_their_text_and_links(site):
    site["/"] = """<x-card><span slot=name>Rod</span></x-card><script>
    customElements.define("x-card", class extends HTMLElement { connectedCallback() {
      this.attachShadow({mode: "open"}).innerHTML =
        "<style>a{}</style><h2><slot name=name></slot> 1 &lt; 2</h2><x-in></x-in>" }});
    customElements.define("x-in", class extends HTMLElement { connectedCallback() {
      this.attachShadow({mode: "open"}).innerHTML = "<a href=/inner>in</a>" }})</script>"""
    assert sorted(crawl(site, "--render", "always", "--timeout", "100s")) == ["/", "/inner"]
    assert found("x-card h2") == ["Rod 1 < 2"]


def test_hash_routes_are_pages(site, caplog):
    site["/"] = (
        links("#/c", "#top") + "<h1></h1><script>document.querySelector('h1').textContent = location.hash</script>"
    )
    starts = [site.url + "#/a", site.url + "#!b"]
    assert keepnet.crawl(starts, name="app", render="auto", timeout=100).pages == 3
    assert sorted(found("h1")) == ["#!b", "#/a", "#/c"]
    assert "#/a" in cli("show", site.url + "#/a", "--as", "text").out
    assert keepnet.crawl(starts, name="plain").pages == 1
    assert "hash route" in caplog.text


def test_cookies_pass_between_scripts_and_the_crawler(site):
    def members_only(request):
        cookies = request.headers.get("cookie", "")
        if "pass=1" not in cookies:
            return reply(
                "<script>document.cookie = 'pass=1'; location.reload()</script>", headers={"Set-Cookie": "x=y"}
            )
        return links("/b") + "<b>in</b>"

    site["/"] = members_only
    reading = "<script>document.write(`<b>${document.cookie.includes('x=y')}</b>`)</script>"
    site["/b"] = lambda request: f"<b>{'pass=1' in request.headers['cookie']}</b>{reading}"
    crawl(site, "--render", "always", "--timeout", "100s")
    assert sorted(found()) == ["True", "in", "true"]


def test_a_module_that_redirects_imports_from_where_it_ended(site, other):
    site["/"] = f"""<b></b><b></b><script type=module src=/lib></script>
        <script type=module>import name from "{other.url}pkg";
        document.querySelectorAll("b")[1].textContent = name</script>"""
    site.update({"/lib": redirect("/v1/index.js"), "/v1/dep.js": script("export const name = 'own'")})
    site["/v1/index.js"] = script("import {name} from './dep.js'; document.querySelector('b').textContent = name")
    other.update({"/pkg": redirect("/v2/index.js"), "/v2/dep.js": script("export default 'shared'")})
    other["/v2/index.js"] = script("export {default} from './dep.js'")
    crawl(site, "--render", "always", *PATIENT)
    assert found() == ["own", "shared"]
