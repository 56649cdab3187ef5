"""-p takes what scripts would load, and a file that is too large never passes for an empty one."""

import logging
from pathlib import Path

import pytest
from support.running import cli, crawl, error_of, records
from support.site import reply, with_etag

import keepnet
from keepnet.page.linking.scripts import imports_in

LAZY = """<img src="data:image/gif;base64,R0" data-src="a.png" data-srcset="b.png 1x, c.png 2x">
<picture><source data-lazy-srcset="d.webp"></picture><div data-bg="url('e.jpg')"></div><p data-src="f.jpg?w=2">
<a data-src="#dialog"></a><b data-original="Some text. More"></b><img data-src="{{ item.image }}" data-lazy="true">"""


def script(source):
    return with_etag(source, type="text/javascript")


def test_lazy_images(site):
    site["/"] = LAZY
    assert crawl(site, "--name", "plain").keys() == {"/"}
    assert crawl(site, "-p").keys() == {"/", "/a.png", "/b.png", "/c.png", "/d.webp", "/e.jpg", "/f.jpg?w=2"}


def test_a_mirror_points_lazy_images_at_their_files(site):
    site.update({"/": '<img data-src="/i/a.png">', "/i/a.png": reply(b"png", type="image/png")})
    crawl(site, "--mirror", "copy", "-k")
    assert 'data-src="i/a.png"' in next(Path("copy").rglob("index.html")).read_text()


def test_modules_are_followed_on_every_run(site):
    site["/"] = """<script type=importmap>{"imports": {"ui": "/v/ui.js", "lib/": "/v/lib/"}}</script>
        <script type=module src=/js/main.js></script><script type=module>import "lib/x.js"; import "ui"</script>"""
    site["/js/main.js"] = script('import{a}from"./a.js";import("../lazy.js");new URL("m.wasm",import.meta.url)')
    site["/js/a.js"] = script("export * from './b.js'")
    wanted = {"/", "/v/ui.js", "/v/lib/x.js", "/js/main.js", "/js/a.js", "/js/b.js", "/lazy.js", "/js/m.wasm"}
    assert "/js/a.js" not in crawl(site, "--name", "s", "--follow", "script@src")
    for _ in range(2):
        assert crawl(site, "--name", "s", "-p").keys() == wanted


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("import a, * as b from \"./a.js\"\nimport {\n c as d,\n} from '/b.js'", ["./a.js", "/b.js"]),
        ('x=/["\']/;import(`./c.js`).then(f);export{a}from"./d.js"', ["./c.js", "./d.js"]),
        ('import(/* chunk: "a" */ "./e.js")', ["./e.js"]),
        ('import("./pages/" + name); import(`./${name}.js`); import "react"; export default "/a"', []),
        ("/** @type {import('./t.js')} */\n// import './a.js'\nf(); // import './b.js'\nx.import('./c.js')", []),
    ],
)
def test_what_counts_as_an_import(source, found):
    assert list(imports_in(source)) == found


def test_a_file_past_the_limit_is_never_an_empty_200(site, caplog):
    site.update({"/": "<img src=big.png>", "/big.png": reply(bytes(9000), type="image/png")})
    rows = crawl(site, "--name", "s", "-p", "--max-size", "2KB")
    assert "1 answer passed --max-size, so only the headers were kept" in rows.summary
    assert "Only the headers of" in error_of("show", url := site.url + "big.png")
    assert "Content-Length: 9000" in cli("show", url, "--as", "headers").out
    with keepnet.open() as store, caplog.at_level(logging.WARNING, "keepnet"):
        assert (store.show(url).body, "Only the headers" in caplog.text) == (b"", True)
    cli("export", "s", "-o", "out.warc.gz")
    for found in (records(), records("out.warc.gz")):
        assert "response" not in {kind for kind, own, _, _ in found if own == url}
