"""Exports, in other people's tools: pywb, ReplayWeb.page, cdxj-indexer and py-wacz.

With KEEPNET_SCREENSHOTS naming a folder, each page that a browser is shown is saved there.
"""

import gzip
import json
import os
import shutil
import subprocess
import urllib.request
import zipfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import brotli
import pytest
from support.programs import browser_page, docs, is_listening, nginx, peer, server
from support.released import FIXTURES
from support.running import cli, write_files
from support.site import Site, reply
from support.stored import import_pages

import keepnet
from keepnet import clock
from keepnet.page.http.decoding import zstd

pytestmark = pytest.mark.slow

PAGE = "tutorial/classes.html"
SHELL = '<title>App</title><div id="root"></div>'
ASK = """const post = {method: "POST", headers: {"Content-Type": "application/json"}};
const ask = (id) => fetch("/api", {...post, body: JSON.stringify({id, all: true})}).then((answer) => answer.json());
const all = () => Promise.all([ask(1), ask(2), fetch("/day.json").then((answer) => answer.json())]);"""
SHOW = '(all) => { document.querySelector("#root").innerHTML = `<h1>${all.join(", ")}</h1>` }'
LOAD = """const chunk = Object.assign(document.createElement("script"), {src: "/chunk.js"});
chunk.onload = () => all().then(window.show);
document.head.append(chunk);"""
CODINGS = {"br": brotli.compress, "zstd": zstd.compress, "gzip": partial(gzip.compress, mtime=0)}
APP = {  # one page as a bundler makes it, and one with modules
    "/": ("br", SHELL + '<a href="/modules"></a><script src="/bundle.js"></script>'),
    "/bundle.js": ("zstd", ASK + LOAD),
    "/chunk.js": ("gzip", f"window.show = {SHOW};"),
    "/modules": ("zstd", SHELL + '<script type="module" src="/main.js"></script>'),
    "/main.js": ("br", f'import {{show}} from "./show.js"; {ASK} all().then(show);'),
    "/show.js": ("gzip", f"export const show = {SHOW};"),
}


class Visit(NamedTuple):
    name: str
    url: str
    stamp: str
    heading: str


def three_days():
    """Sets the clock to each of three past days. Other tools choose a page's parts by time, so runs must lie apart."""
    real = clock.now
    with pytest.MonkeyPatch.context() as patch:
        for day in (1, 2, 3):
            patch.setattr(clock, "now", lambda day=day: real() + (day - 4) * 86_400_000)
            yield day


def crawl_manual(folder):
    """Makes three runs of Python's tutorial, which is edited before the second, and gives the edited page's URL."""
    for name in ("tutorial", "_static"):
        shutil.copytree(docs("python3.11-doc") / name, folder / "site" / name)
    page = folder / "site" / PAGE
    with nginx(folder / "site") as site:
        for day in three_days():
            if day == 2:
                page.write_text(page.read_text().replace("</span>Classes<a", "</span>Classes, revised<a"))
            flags = ["--name", "manual", "-p", "--no-parent", "--processes", 1, "--store", folder / "store"]
            cli("crawl", site.url + "tutorial/index.html", *flags)
    return site.url + PAGE


def crawl_app(folder):
    with Site() as site:
        for path, (coding, text) in APP.items():
            media_type = "text/javascript" if path.endswith(".js") else "text/html"
            site[path] = reply(CODINGS[coding](text.encode()), type=media_type, headers={"Content-Encoding": coding})
        site["/api"] = lambda request: reply(f'"Item {json.loads(request.body)["id"]}"', type="application/json")
        for day in three_days():
            site["/day.json"] = reply(f'"day {day}"', type="application/json")
            flags = ["--name", "app", "--render", "always", "--wait-for", "h1", "--timeout", "100s"]
            cli("crawl", site.url, *flags, "--store", folder / "store")
    return site.url


def index_lines(text):
    return [(*line.split(" ", 2)[:2], json.loads(line.split(" ", 2)[2])) for line in text.splitlines()]


def index_of(path):
    with zipfile.ZipFile(path) as package:
        return index_lines(gzip.decompress(package.read("indexes/index.cdx.gz")).decode())


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """The folder of the exports, and what each must show at the first and the last date. The sites are gone."""
    folder = tmp_path_factory.mktemp("exports")
    page, app = crawl_manual(folder), crawl_app(folder)
    for name in ("manual", "app"):
        for suffix in ("wacz", "warc.gz"):
            cli("export", name, "--history", "-o", folder / f"{name}.{suffix}", "--store", folder / "store")
        cli("export", name, "-o", folder / f"newest-{name}.warc.gz", "--store", folder / "store")
    visits = []
    for name, url, headings in [
        ("manual", page, ["9. Classes", "9. Classes, revised"]),
        *(("app", url, ["Item 1, Item 2, day 1", "Item 1, Item 2, day 3"]) for url in (app, app + "modules")),
    ]:
        first, _, last = (stamp for _, stamp, fields in index_of(folder / f"{name}.wacz") if fields["url"] == url)
        visits += [Visit(name, url, *own) for own in zip((first, last), headings, strict=True)]
    return folder, visits


@contextmanager
def pywb(**collections):
    manager = peer("pywb", "bin/wb-manager")
    for name, path in collections.items():
        for arguments in (["init", name], ["add", *["--unpack-wacz"] * (path.suffix == ".wacz"), name, path]):
            subprocess.run([manager, *arguments], check=True, capture_output=True)
    with server(lambda port: [peer("pywb", "bin/wayback"), "-b", "127.0.0.1", "-p", str(port)], is_listening) as port:
        yield f"http://127.0.0.1:{port}/"


def assert_shown(page, frame, visit, label):
    frame.locator("h1").first.wait_for()
    assert frame.locator("h1").first.inner_text().rstrip("¶") == visit.heading
    if visit.name == "manual":
        loaded = "() => document.readyState === 'complete' || new Promise((done) => addEventListener('load', done))"
        frame.locator("html").evaluate(loaded)
        colour = frame.locator("div.sphinxsidebar").evaluate("(one) => getComputedStyle(one).backgroundColor")
        assert colour == "rgb(238, 238, 238)"
        assert frame.locator("img").first.evaluate("(image) => image.naturalWidth") > 0
    if folder := os.environ.get("KEEPNET_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{label}-{visit.stamp}-{visit.url.rpartition('/')[2]}.png"))


def test_pywb_shows_the_first_and_the_last_date(exports):
    folder, visits = exports
    visits = [one for one in visits if not one.url.endswith("modules")]  # its own rewriting breaks any module
    files = {"manual": "manual.warc.gz", "app": "app.wacz"}
    files |= {f"newest_{name}": f"newest-{name}.warc.gz" for name in files}
    shown = [(one.name, one) for one in visits] + list({f"newest_{one.name}": one for one in visits}.items())
    with pywb(**{name: folder / file for name, file in files.items()}) as origin, browser_page() as page:
        for collection, visit in shown:
            page.goto(f"{origin}{collection}/{visit.stamp}/{visit.url}")
            assert_shown(page, page.frame_locator("#replay_iframe"), visit, f"pywb-{collection}")


def start_service_worker(page, viewer):
    """The viewer opens its frame without waiting for its worker, and on a busy machine the web server answers first."""
    page.goto(viewer.url + "ui.js")
    page.evaluate("""async () => {
        const {installing} = await navigator.serviceWorker.register("/replay/sw.js?serveIndex=1");
        while (installing.state !== "activated") await new Promise((next) => { installing.onstatechange = next });
    }""")


def test_replayweb_page_shows_the_first_and_the_last_date(exports):
    folder, visits = exports
    (folder / "replay").mkdir()
    shutil.copy(peer("replaywebpage", "package/ui.js"), folder)
    shutil.copy(peer("replaywebpage", "package/sw.js"), folder / "replay")
    with nginx(folder) as viewer, browser_page() as page:
        start_service_worker(page, viewer)
        for number, visit in enumerate(visits):
            place = f'source="/{visit.name}.wacz" url="{visit.url}" ts="{visit.stamp}"'
            element = f'<replay-web-page {place} style="height: 700px; display: block">'
            (folder / f"{number}.html").write_text(f'<!doctype html><script src="/ui.js"></script>{element}')
            page.goto(f"{viewer.url}{number}.html")
            frame = page.frame_locator("iframe").frame_locator("iframe.iframe-main")
            assert_shown(page, frame, visit, f"replaywebpage-{visit.name}")


def test_rendered_pages_come_back_from_an_export_and_from_the_bare_archive(exports):
    folder, _ = exports
    query = ("sql", "--history", "SELECT url, text, fetched_at FROM pages WHERE title = 'App' ORDER BY text, url")
    before = cli(*query, "--store", folder / "store").rows()
    assert [row["text"] for row in before] == [f"Item 1, Item 2, day {day}" for day in (1, 1, 2, 2, 3, 3)]
    for store, source in (("exported", "app.wacz"), ("recovered", "store/archive")):
        cli("import", folder / source, "--name", "app", "--store", store)
        assert cli(*query, "--store", store).rows() == before
    assert len(cli("export", "app", "--store", "exported").rows()) == 2


def test_pywb_replays_a_store_of_format_1():
    shutil.copytree(FIXTURES / "format-1" / "store", "keepnet-store")
    cli("export", "shop", "--history", "-o", "old.warc.gz")
    with keepnet.open() as store, pywb(old=Path("old.warc.gz")) as origin:
        unchanged = [page for page in store.pages("shop") if page.outcome == "unchanged"]
        assert unchanged
        for page in unchanged:
            with urllib.request.urlopen(f"{origin}old/2999id_/{page.url}") as answer:
                assert (answer.status, answer.read()) == (200, page.body)


def assert_index_agrees(path):
    with zipfile.ZipFile(path) as package:
        write_files({"data.warc.gz": package.read("archive/data.warc.gz")})
    command = [peer("wacz", "bin/cdxj-indexer"), "--sort", "--post-append", "data.warc.gz"]
    assert index_of(path) == index_lines(subprocess.check_output(command, text=True)) != []


def test_our_index_agrees_with_cdxj_indexer(exports, tmp_path, site):
    for name in ("manual", "app"):
        assert_index_agrees(exports[0] / f"{name}.wacz")
    urls = """http://www.A.example/B/?z=1&a=2&a=10&b https://www2.b.example:8443/a//b/%2e/ http://c.example/%2541%20é?q=a+b%26c%23
        http://d.example/a?PHPSESSID=0123456789abcdef0123456789abcdef&x=1 http://bücher.example/? http://[::1]:81/a;b=1
        http://e.example./(S(abcdefghijklmnopqrstuvwx))/a.aspx?cfid=1&cftoken=2 http://f.example/a%2Fb/%7E|[x]?{y}=^"""
    with keepnet.open(create=True) as store:
        import_pages(store, tmp_path, dict.fromkeys(urls.split(), "A"), name="odd")
    site["/?a=1"] = "Answer"
    cli("crawl", site.url + "?a=1", "--name", "odd", "--form", "q=a b&c", "--form", "é=1")
    cli("crawl", site.url + "?a=1", "--name", "json", "--json", '{"a": [1, {"b": null}, 2.5], "b": "c d", "e": true}')
    cli("export", "*", "--history", "-o", "odd.wacz")
    assert_index_agrees("odd.wacz")


def test_py_wacz_accepts_ours_and_finds_our_pages_and_we_import_its(exports):
    wacz, folder = peer("wacz", "bin/wacz"), exports[0]
    assert "Validation succeeded" in subprocess.check_output(
        [wacz, "validate", "-f", folder / "manual.wacz"], text=True
    )
    subprocess.run(
        [wacz, "create", "--detect-pages", "-o", "theirs.wacz", folder / "newest-manual.warc.gz"], check=True
    )
    with zipfile.ZipFile("theirs.wacz") as package:
        assert b"tutorial/index.html" in package.read("pages/pages.jsonl")
    cli("import", "theirs.wacz", "--name", "manual")
    query = ("sql", "SELECT url, title FROM pages WHERE crawl = 'manual' ORDER BY url")
    assert cli(*query).rows() == cli(*query, "--store", folder / "store").rows()
