"""Main content, wherever text is made."""

import json
import pickle
import time
from pathlib import Path

import pytest
import turbohtml
import yaml
from support.programs import docs
from support.prose import document, framed, paragraph
from support.running import cli, crawl, error_of, rows_in
from support.site import reply

import keepnet
from keepnet.page.content.reader import Reader

NOTICE = "This guide is offered as it stands, and the harbour takes no blame for nets that are lost by following it."
PATHS = ["/", *(f"/guide/{number}.html" for number in range(5))]


def guide(path, notice=NOTICE, more="", **frame):
    content = f"<p>{paragraph(path)}<h2>Examples</h2><p>{paragraph(path * 2)}{more}<p>In stock<p>{notice}"
    return framed(f"Guide {path}", content, PATHS, **frame)


def publish(site, **changes):
    site.update({path: guide(path, **changes) for path in PATHS})


def exported(*flags):
    return cli("export", "s", *flags).rows()


def changed(*flags):
    return [page["url"].rpartition("/")[2] for page in cli("diff", "s", "--format", "json", *flags).json()["pages"]]


def files_in(folder):
    return sorted(path.name for path in Path(folder).rglob("*.md"))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (framed("Nets", f"<p>{paragraph(1)}<p>{paragraph(2)}"), f"Nets\n\n{paragraph(1)}\n\n{paragraph(2)}"),
        ("<p>Hi", "Hi"),
        ("<nav><a href=/>Only a link</a></nav>", "Only a link"),
        ("<title>Nothing</title>", ""),
        ("<frameset></frameset>", ""),
        ("<div>" * 3000 + "Deep", "Deep"),
    ],
    ids=["article", "word", "menu", "no body", "frames", "deep"],
)
def test_a_page_with_any_text_has_main_text(source, expected):
    assert Reader(document(source)).main_text == expected


def test_headings_code_tables_and_images_stay_with_their_text():
    table = "<table><tr><th>Size<th>Mesh<tr><td>S<td>2</table>"
    content = f"<p>{paragraph(1)}<h2>Use</h2><pre>x</pre>{table}<p><img src=/n.png alt=Net><p>{paragraph(2)}"
    text = Reader(document(framed("Nets", content))).main_markdown
    assert (
        "## Use\n\n```\nx\n```\n\n| Size | Mesh |\n| --- | --- |\n| S | 2 |\n\n![Net](https://shop.example/n.png)"
        in text
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "content", "menus"),
    [
        ("postgresql-doc-15", "body > div:not(.navheader, .navfooter)", ("Prev", "Home")),
        ("python3.11-doc", "div[role=main]", ("Previous topic", "Report a Bug", "Show Source", "Navigation")),
    ],
)
def test_a_real_manual_loses_its_navigation_and_nothing_else(package, content, menus):
    for path in sorted(docs(package).rglob("*.html"))[::9]:
        main, parts = Reader(document(path.read_text())).main, turbohtml.parse(path.read_text()).select(content)
        for tags in ("h1, h2, h3, h4, h5, h6", "pre", "table"):
            assert len(main.select(tags)) == sum(len(part.select(tags)) for part in parts), (path, tags)
        assert {*menus}.isdisjoint(
            {*main.stripped_strings} - {text for part in parts for text in part.stripped_strings}
        )


def test_what_recurs_across_a_site_is_left_out_everywhere(site, any_store):
    publish(site)
    lines = crawl(site, "--name", "s", "--with", "main_text")
    expected = f"Guide /\n\n{paragraph('/')}\n\nExamples\n\n{paragraph('//')}\n\nIn stock"
    assert NOTICE in Reader(document(guide("/"))).main_text
    assert lines["/"]["main_text"] == exported("--with", "main_text")[0]["main_text"] == expected
    assert cli("sql", "SELECT main_text FROM pages WHERE depth = 0").rows() == [{"main_text": expected}]
    assert cli("show", site.origin, "--as", "main").out.startswith(f"# Guide /\n\n{paragraph('/')}\n\n## Examples")
    with keepnet.open() as store:
        first, *_ = store.pages()
    assert pickle.loads(pickle.dumps(first)).main_text == first.main_text == expected


def test_one_page_under_many_urls_is_no_template(site):
    site.update({f"/?ref={name}": guide("/", more=f"<p>{paragraph(name)}") for name in "abcd"})
    cli("crawl", *(f"{site.origin}/?ref={name}" for name in "abcd"), "--depth", 0, "--name", "s")
    assert [paragraph("/") in row["main_text"] for row in exported("--with", "main_text")] == [True] * 4


def test_a_changed_template_is_no_change_to_main_content(site):
    publish(site)
    crawl(site, "--name", "s")
    publish(site, notice=NOTICE.replace("harbour", "town"), footer="Copyright 2027")
    site[PATHS[1]] = guide(PATHS[1], more=" It was mended.")
    crawl(site, "--name", "s")
    assert len(changed()) == len(exported("--changed-since", 1, "--with", "text,main_text")) == 6
    assert changed("--main") == ["0.html"]
    assert [row["url"] for row in exported("--changed-since", 1, "--with", "main_markdown")] == [site.origin + PATHS[1]]


def test_a_bodys_main_text_is_the_same_in_a_run_of_one_page(site):
    publish(site)
    crawl(site, "--name", "s")
    crawl(site, "--name", "s", "--max-pages", 1)
    first, second = (exported("--run", run, "--with", "main_text")[0]["main_text"] for run in (1, 2))
    assert first == second


def test_changed_since_takes_a_time_or_an_age_and_compares_what_is_exported(site):
    site["/"] = guide("/", head="<meta name=description content=Old>")
    crawl(site, "--name", "s", "--depth", 0)
    between = keepnet.clock.iso(keepnet.clock.now() + 1)
    time.sleep(0.005)
    site["/"] = guide("/", head="<meta name=description content=New>")
    crawl(site, "--name", "s")
    assert exported("--changed-since", between, "--with", "text") == []
    assert [row["description"] for row in exported("--changed-since", between, "--with", "description")] == ["New"]
    assert [row["change"] for row in exported("--changed-since", "7d")] == ["added"]
    assert "--changed-since: Can't read the time 'soon'" in error_of("export", "s", "--changed-since", "soon")


def test_a_selector_and_drops_shape_every_text(site):
    def page(time):
        return f"<nav>Menu</nav><div id=c><p>Net <span class=time>{time}</span></p><p class=ad>Buy</div>"

    site["/"] = page(1)
    flags = ("--content-selector", "#c", "--drop", ".time", "--drop", ".ad")
    names = ("text", "markdown", "main_text", "main_markdown")
    row = crawl(site, "--name", "s", "--with", ",".join(names), *flags)["/"]
    assert ([row[name] for name in names], row["text_len"]) == (["Net"] * 4, 3)
    site["/"] = page(2)
    cli("crawl", "--name", "s")
    assert changed() == changed("--main") == []
    assert changed("--drop", ".ad") == [""]
    assert cli("sql", "SELECT text, main_text FROM pages").rows() == [{"text": "Net", "main_text": "Net"}]
    assert cli("sql", "SELECT text FROM pages", "--content-selector", "nav").rows() == [{"text": "Menu"}]
    assert cli("show", site.origin, "--as", "main", "--drop", "span").out == "Net\n\nBuy\n"
    assert [len(cli("search", word).rows()) for word in ("net", "buy", "menu")] == [1, 0, 0]
    for command in (["crawl", site.origin], ["export", "s"], ["show", site.origin]):
        assert "--drop: not a CSS selector" in error_of(*command, "--drop", "a[")


def test_the_other_fields_are_in_rows_in_sql_and_on_pages(site):
    head = """<meta name=description content=" Of  nets "><meta name=author content="By A. Mender">
        <meta property="article:published_time" content="2026-03-01T09:00:00Z"><link rel=canonical href=/nets>"""
    site["/"] = reply(guide("/", head=head).replace("lang=en", "lang=en_gb"), headers=[("X-Tide", "high")])
    expected = {"description": "Of nets", "author": "A. Mender", "published": "2026-03-01", "language": "en-GB"}
    expected["canonical"] = f"{site.origin}/nets"
    names = ",".join([*expected, "headers", "data"])
    crawled = crawl(site, "--name", "s", "--depth", 0, "--with", names)["/"]
    for row in (crawled, *exported("--with", names)):
        assert {name: row[name] for name in expected} == expected
        assert (row["headers"]["x-tide"], row["data"][0]["@type"]) == ("high", "OpenGraph")
    query = "SELECT year(published) AS year, headers->>'x-tide' AS tide, data->>'$[0].\"@syntax\"' AS syntax FROM pages"
    assert cli("sql", query).rows() == [{"year": 2026, "tide": "high", "syntax": "opengraph"}]
    with keepnet.open() as store:
        page = store.show(site.origin)
    assert {name: str(getattr(page, name)) for name in expected} == expected
    cli("export", "s", "--with", names, "-o", "pages.parquet")
    assert Path("pages.parquet").stat().st_size


def test_a_query_with_its_own_use_for_a_new_columns_name_means_what_it_did(site):
    site["/"] = "<title>Nets</title><meta name=author content=Meta><b>Rule</b>"
    crawl(site, "--name", "s")
    cli("scrape", "--rule", "r", "--field", "author=b", "--save")
    assert cli("sql", "SELECT author FROM pages JOIN r ON url = _url").rows() == [{"author": "Rule"}]
    assert cli("sql", "SELECT title AS author FROM pages WHERE author = 'Nets'").rows() == [{"author": "Nets"}]
    assert cli("sql", "SELECT author FROM pages").rows() == [{"author": "Meta"}]


def test_a_folder_of_markdown_is_kept_in_step(site):
    publish(site)
    site["/"] = guide("/").replace("<title>Guide /", '<title>A: "b"\n---')
    crawl(site, "--name", "s")
    assert "Wrote 6 pages" in cli("export", "s", "--format", "markdown", "-o", "out").err
    (root,) = Path("out").glob("127*")
    _, front, text = (root / "index.md").read_text().split("---\n", 2)
    assert {"url": f"{site.origin}/", "title": 'A: "b" ---'}.items() <= yaml.safe_load(front).items()
    assert text.startswith("\n# Guide /\n")
    (root / "guide/notes.md").write_text("mine")
    (root / "guide/2.md").write_text("edited")
    untouched = (root / "guide/4.md").stat()
    site[PATHS[1]] = guide(PATHS[1], more=" It was mended.")
    site[PATHS[2]] = site[PATHS[3]] = reply(status=404)
    crawl(site, "--name", "s")
    assert "Left 1 file alone" in cli("export", "s", "--format", "markdown", "-o", "out").err
    assert files_in("out") == ["0.md", "2.md", "3.md", "4.md", "index.md", "notes.md"]
    assert "mended" in (root / "guide/0.md").read_text()
    assert ((root / "guide/2.md").read_text(), (root / "guide/4.md").stat().st_ino) == ("edited", untouched.st_ino)


def test_a_folder_of_markdown_spares_other_crawls_other_files_and_all_outside_it(site, other):
    site["/"], other["/"] = guide("/"), guide("/")
    for name, one in (("s", site), ("t", other)):
        crawl(one, "--name", name, "--depth", 0)
    theirs = Path("out", other.origin.removeprefix("http://"), "index.md")
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    cli("export", "s", "--format", "markdown", "-o", "out")
    (entry,) = rows_in("out/.keepnet-files.jsonl")
    Path("outside.md").write_bytes(Path("out", entry["path"]).read_bytes())
    with Path("out/.keepnet-files.jsonl").open("a") as manifest:
        manifest.write(json.dumps(entry | {"path": "../outside.md", "crawl": "t"}) + "\n{torn")
    assert "Left 1 file alone" in cli("export", "t", "--format", "markdown", "-o", "out").err
    assert (files_in("."), theirs.read_text()) == (["index.md", "index.md", "outside.md"], "mine")
    assert "give -o DIR" in error_of("export", "s", "--format", "markdown")
