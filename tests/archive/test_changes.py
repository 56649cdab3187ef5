"""A change is a change, and nothing else is."""

import pytest
from support import shops
from support.running import cli, crawl, error_of, write_files
from support.site import links, reply

import keepnet

JSON, FEED = "application/json", "application/rss+xml"
RULE = '[rule.r]\neach = "li"\nkey = "name"\n[rule.r.fields]\nname = "b"\nprice = "i"\n'


def feed(description, built="Mon", link="/a"):
    item = f"<item><description><![CDATA[{description}]]></description><enclosure url='{link}'/></item>"
    return f"<rss><channel><lastBuildDate>{built}</lastBuildDate>{item}</channel></rss>"


def two_runs(site, before, after, type="text/html", flags=()):
    for body in (before, after):
        site["/"] = reply(body, type=type)
        crawl(site, "--name", "s", "--depth", 0, *flags)


def listing(*items):
    return "".join(f"<li><b>{name}</b> <i>{price}</i>" for name, price in items)


def item_changes():
    write_files({"rule.toml": RULE})
    with keepnet.open() as store:
        items = store.diff("s", rule="rule.toml").items
    return sorted((one.change, *((side or {}).get("price", "") for side in (one.before, one.after))) for one in items)


@pytest.mark.parametrize(
    ("before", "after", "type"),
    [
        ('{"a": 1, "b": {"c": 2, "d": 3}}', '{"b":{"d":3,"c":2},\n"a":1}', JSON),
        ("<p>one two<br>three", "<p>one<br>two<br><br>three", "text/html"),
        ("<p>Net<div hidden>f3a9</div>", "<p>Net<div hidden>77c0</div>", "text/html"),
        ("<p>Net<i style='DISPLAY: none'>at 10:30</i>", "<p>Net<i style='DISPLAY: none'>at 10:31</i>", "text/html"),
        (feed("<p class=a>Net</p>"), feed("<div class=b>Net</div>", built="Tue"), FEED),
        ("a\nb\n", "a\r\nb\r\n", "text/plain"),
    ],
)
def test_these_are_no_change(site, before, after, type):
    two_runs(site, before, after, type)
    assert cli("export", "s", "--changed-since", 1, "--with", "markdown,links").rows() == []
    with keepnet.open() as store:
        assert store.diff("s").pages == []
        assert [version.change for version in store.history(site.url)] == ["added", "markup"]


@pytest.mark.parametrize(
    ("before", "after", "type"),
    [
        ('{"a": [1, 2]}', '{"a": [2, 1]}', JSON),
        ("<pre>if wet:\n  wait()\ngo()</pre>", "<pre>if wet:\n  wait()\n  go()</pre>", "text/html"),
        ("<table><tr><td>SSO<td>yes<td></table>", "<table><tr><td>SSO<td><td>yes</table>", "text/html"),
        ("<p>Net<p hidden>Sold out", "<p>Net<p>Sold out", "text/html"),
        ("<div hidden role=tabpanel>v1</div>", "<div hidden role=tabpanel>v2</div>", "text/html"),
        ("<div hidden id=S:0>$5</div>", "<div hidden id=S:0>$6</div>", "text/html"),
        (feed("<p>Net</p>"), feed("<p>Rod</p>"), FEED),
        (feed("Net"), feed("Net", link="/b"), FEED),
    ],
)
def test_these_are_changes(site, before, after, type):
    two_runs(site, before, after, type)
    with keepnet.open() as store:
        assert [(page.change, bool(page.diff)) for page in store.diff("s").pages] == [("changed", True)]


@pytest.mark.parametrize(("view", "count"), [("text", 0), ("markdown", 1), ("links", 1)])
def test_changed_since_compares_what_is_exported(site, view, count):
    two_runs(site, links("/a"), links("/b"))
    assert len(cli("export", "s", "--changed-since", 1, "--with", view).rows()) == count


def test_a_content_selector_that_finds_nothing_hides_no_change(site):
    two_runs(site, "<p>old", "<p>new", flags=("--content-selector", "main"))
    for result in (cli("diff", "s"), cli("export", "s", "--changed-since", 1)):
        assert site.url in result.out
        assert "--content-selector main finds nothing on 1 page" in result.err


def test_items_with_one_key_invent_no_change(site, caplog):
    two_runs(site, listing(("a", 1), ("a", 2), ("b", 3)), listing(("b", 4), ("a", 2), ("a", 1)))
    assert item_changes() == [("changed", "3", "4")]
    assert "1 key is on more than one item" in caplog.text
    two_runs(site, listing(("a", 1), ("a", 2), ("a", 3)), listing(("a", 2), ("a", 5), ("a", 6)))
    assert item_changes() == [("added", "", "5"), ("added", "", "6"), ("removed", "1", ""), ("removed", "3", "")]
    two_runs(site, listing(("a", 1), ("a", 2)), listing(("a", 3), ("a", 1)))
    assert item_changes() == [("changed", "2", "3")]


@pytest.mark.parametrize("flags", [(), ("--max-age", "1h")])
def test_other_request_headers_get_a_whole_answer(site, flags):
    def by_language(request):
        if "if-modified-since" in request.headers:
            return b"HTTP/1.1 304 Not Modified\r\n\r\n"
        headers = {"Last-Modified": "Sun, 01 Mar 2026 09:00:00 GMT", "Vary": "Accept-Language"}
        return reply(f"<title>{request.headers['accept-language']}</title>", headers=headers)

    site["/"] = by_language
    rows = [crawl(site, "--header", f"Accept-Language: {language}", *flags)["/"] for language in ("en", "de", "de")]
    assert [(row["title"], row["outcome"] == "fetched") for row in rows] == [("en", True), ("de", True), ("de", False)]


def test_links_join_with_pages_when_a_parameter_is_dropped(site):
    site.update({"/": links("/p?id=1&ref=list#top"), "/p?id=1": "<h1>Net</h1>"})
    crawl(site, "--name", "s", "--drop-param", "ref")
    assert cli("scrape", "--field", "link:url=a").rows()[0]["link"] == site.origin + "/p?id=1#top"
    assert cli("sql", "SELECT count(*) AS n FROM links JOIN pages ON target = pages.url").rows() == [{"n": 1}]


def test_a_body_past_the_size_limit_is_named_and_is_not_new_bytes(site):
    site.update(
        {
            "/": links("/big.zip", "/long"),
            "/long": "<li>x" * 1000,
            "/big.zip": reply(bytes(10**6), type="application/zip"),
        }
    )
    assert "MB new" not in (summary := crawl(site, "--name", "s", "--max-size", "1KB").summary)
    assert "1.1 KB new" in summary
    for command in (
        ("scrape", "--field", "x=li"),
        ("sql", "SELECT text FROM pages"),
        ("export", "s", "--with", "text"),
    ):
        said = " ".join(cli(*command).err.split())
        assert f"only part of 1 page, such as {site.origin}/long" in said
        assert "--max-size" in said


@pytest.mark.parametrize("format", ["files", "warc"])
def test_with_is_refused_where_it_would_be_ignored(site, format):
    site["/"] = "home"
    crawl(site, "--name", "s")
    assert "--with adds fields" in error_of("export", "s", "--format", format, "-o", "out", "--with", "markdown")


def test_diff_compares_chosen_fields_and_gives_an_exit_code(site):
    shop = shops.Shop(site)
    write_files({"rule.toml": shops.RULE + 'note = "i"\n'})
    cli("apply", "rule.toml")
    for _ in range(2):
        shop.crawl()
    cli("diff", "shop", "--exit-code")
    shop.instead = {"/": '<li class="product"><span class="name">Rod</span><i>New</i></li>' + '<a href="/2">More</a>'}
    shop.crawl()
    shown = cli("diff", "shop", "--field", "PRICE", "--exit-code", status=1).out
    assert "~ Rod  price: 12 → (empty)\n" in shown and "note" not in shown and "Pages" not in shown
    assert "None" not in cli("diff", "shop").out
    assert "Did you mean price?" in error_of("diff", "shop", "--field", "prise")
    shop.instead["/"] = shop.instead["/"].replace("New", "Used")
    shop.crawl()
    cli("diff", "shop", "--field", "price", "--exit-code")
    cli("diff", "shop", "--field", "price", "--field", "note", "--exit-code", status=1)


def test_diff_marks_the_words_that_changed(site):
    for days in ("30", "14"):
        site["/"] = (
            f"<p>Returns are free for {days} days.<p>{'Long before. ' * 60}Within {days} days. {'And after. ' * 60}"
        )
        cli("crawl", site.url, "--name", "terms")
    shown = cli("diff", "terms").out
    assert "~ Returns are free for [-30-]{+14+} days.\n" in shown and "Within [-30-]{+14+} days." in shown
    assert "\x1b[7;32m14\x1b[0m" in cli("diff", "terms", "--color", "always").out
