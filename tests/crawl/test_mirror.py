import gzip
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from support.running import cli, crawl, error_of
from support.site import in_turn, links, raw, redirect, reply

from keepnet.transfer.layout import System, lay_out
from keepnet.urls.normal import normalize


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def mirror(site, *flags):
    crawl(site, "--mirror", "copy", *flags)
    return files_in(f"copy/127.0.0.1:{site.port}")


def test_wgets_layout_times_and_requisites(site):
    site["/"] = home = (
        links("/docs/", "/q?a=1&b=/2", "/caf%C3%A9.txt", "/gone", "/big") + '<link rel=stylesheet href="/s.css">'
    )
    site["/docs/"] = reply(
        gzip.compress(b"docs"), headers={"Content-Encoding": "gzip", "Last-Modified": "Sun, 09 Sep 2001 01:46:40 GMT"}
    )
    site.update({"/q?a=1&b=/2": "query", "/caf%C3%A9.txt": "text", "/i.png": reply("PNG", type="image/png")})
    site.update(
        {
            "/s.css": reply("a{background:url(i.png)}", type="text/css"),
            "/big": reply(bytes(11 << 20), type="application/zip"),
        }
    )
    expected = {"index.html": home.encode(), "docs/index.html": b"docs", "q?a=1&b=%2F2": b"query", "café.txt": b"text"}
    expected |= {"s.css": b"a{background:url(i.png)}", "i.png": b"PNG", "big": bytes(11 << 20)}
    assert mirror(site) == mirror(site) == expected
    assert Path(f"copy/127.0.0.1:{site.port}/docs/index.html").stat().st_mtime == 1_000_000_000
    cli("export", "*", "--format", "files", "-o", "again")
    assert files_in("again") == files_in("copy")


def test_no_name_escapes_or_is_lost(site):
    paths = ["/a", "/a/b", "/a/", "/a/index.html", "/..%2F..%2Fout", "/x%00y", "/%FF", "//double", "/double"]
    paths += [
        "/" + "n" * 400 + "1.html",
        "/" + "n" * 400 + "2.html",
        "/".join(["", *(f"{n}{'d' * 200}" for n in range(25))]),
    ]
    site.update({"/": links(*(site.origin + path for path in paths))} | {path: f"body of {path}" for path in paths})
    bodies = set(mirror(site).values())
    assert bodies >= {f"body of {path}".encode() for path in paths}
    assert {path.name for path in Path().iterdir()} == {"copy", "keepnet-store", "pages.jsonl"}


def test_a_link_in_the_folder_is_not_written_through(site):
    site.update({"/": links("/sub/x"), "/sub/x": "x"})
    Path("outside").mkdir()
    Path(f"copy/127.0.0.1:{site.port}").mkdir(parents=True)
    Path(f"copy/127.0.0.1:{site.port}/sub").symlink_to(Path("outside").resolve())
    assert "leads out of" in error_of("crawl", site.url, "--mirror", "copy")
    assert files_in("outside") == {}


def test_a_file_that_becomes_a_folder_is_kept(site):
    site.update({"/": links("/a"), "/a": "first"})
    mirror(site)
    site.update({"/": links("/a/b"), "/a/b": "second"})
    assert {b"first", b"second"} <= set(mirror(site).values())


def test_a_body_that_broke_off_is_not_passed_off_as_whole(site):
    site.update(
        {"/": links("/cut.zip"), "/cut.zip": raw(reply("half", type="application/zip", headers={"Content-Length": 99}))}
    )
    assert "1 left out" in crawl(site, "--mirror", "copy").summary
    assert len(files_in("copy")) == 1


def test_the_name_of_a_redirected_file(site):
    site.update(
        {
            "/": links("/latest", "/dir"),
            "/latest": redirect("/v2.zip"),
            "/v2.zip": "zip",
            "/dir": redirect("/dir/"),
            "/dir/": "d",
        }
    )
    assert mirror(site, "--trust-server-names").keys() == {"index.html", "v2.zip", "dir/index.html"}
    assert mirror(site)["latest"] == b"zip"


def test_converted_links(site):
    page = '<base href="/"><a href="d/p?x=1#top">ż</a><a href="out">o</a><img srcset="i.png 1x, /i.png 2x">'
    page += '<link rel=stylesheet href="s?v=1" integrity="x">'
    page += '<p style="background:url(i.png)"><a href="mailto:a@x.test">m</a>'
    site.update(
        {
            "/": links("/d/"),
            "/d/": reply(page.encode("iso-8859-2"), type="text/html; charset=iso-8859-2"),
            "/d/p?x=1": "p",
        }
    )
    site.update(
        {"/i.png": reply("PNG", type="image/png"), "/s?v=1": reply('b{background:url("/i.png")}', type="text/css")}
    )
    files = mirror(site, "--convert-links", "--exclude", "/out")
    converted = files["d/index.html"].decode()
    for part in (
        *(
            '<meta charset="utf-8">',
            'href="p%3Fx%3D1.html#top">ż<',
            f'href="{site.url}out"',
            'srcset="../i.png 1x, ../i.png 2x"',
        ),
        *('href="../s%3Fv%3D1.css">', "url(../i.png)", "mailto:a@x.test"),
    ):
        assert part in converted
    assert "<base" not in converted
    assert (files["s?v=1.css"], "d/p?x=1.html" in files) == (b'b{background:url("i.png")}', True)


PIECES = st.sampled_from(
    ["a", "A", "/", "/", ".", "..", "%2e", "%2F", "%5C", "?", "con", "nul.txt", " ", ":", "*", "index.html", "x" * 150]
)


@given(
    st.lists(st.lists(PIECES, max_size=6).map(lambda parts: normalize("http://h:1/" + "".join(parts))), max_size=12),
    st.booleans(),
)
def test_every_url_gets_a_legal_name_of_its_own(urls, is_windows):
    layout = lay_out([(url, "") for url in set(urls)], System(is_windows, is_windows), lambda parts: False)
    names = [tuple(part.casefold() if is_windows else part for part in parts) for parts in layout.values()]
    assert len(set(names)) == len(set(urls))
    assert not set(names) & {name[:end] for name in names for end in range(len(name))}
    for part in (part for name in names for part in name):
        assert part not in ("", ".", "..") and "/" not in part and len(part.encode()) <= 255
        assert not is_windows or not (
            set(part) & set('\\:*?"<>|') or part[-1] in ". " or part.split(".")[0] in ("con", "nul")
        )


def test_a_wanted_file_behind_a_redirect_and_one_that_broke_off_once(site):
    site.update(
        {"/": links("/a.pdf", "/b.pdf"), "/a.pdf": redirect("/blob/1"), "/blob/1": reply("A", type="application/pdf")}
    )
    site["/b.pdf"] = in_turn(
        raw(reply("B", type="application/pdf", headers={"Content-Length": 9})), reply("BB", type="application/pdf")
    )
    assert mirror(site, "-A", "pdf") == {"a.pdf": b"A", "blob/1": b"A", "b.pdf": b"BB"}


def test_links_lead_to_every_file_that_is_there(site):
    site.update(
        {
            "/": links("/a?utm_x=1", "/d/", "/d/index.html"),
            "/a": in_turn("a", reply(status=500)),
            "/d/": "d",
            "/d/index.html": "d",
        }
    )
    for _ in range(2):
        files = mirror(site, "-k", "--drop-param", "utm_*", "--max-retries", 0)
        assert files.keys() == {"index.html", "a.html", "d/index.html"}
        assert b"http:" not in files["index.html"]
