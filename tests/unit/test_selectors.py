"""Selectors mean what they do in Scrapy, and work on feeds and on JSON within a page."""

import json
import random
import re
import tomllib

import parsel
import pytest
from support.programs import docs

from keepnet.errors import UsageError
from keepnet.model import Kind
from keepnet.page.document import Document
from keepnet.page.extract.items import compiled
from keepnet.page.extract.selectors import Selector
from keepnet.page.extract.xpath import xpath_values
from keepnet.scraping.health import Health
from keepnet.settings.rules.definition import as_toml, read_rule

CSS = [
    *("p::text", "p ::text", "p *::text", "p > *::text", "div::text", "li > ::text", "h1::text, h2::text", "::text"),
    *("a::attr(href)", "div ::attr(href)", "::attr(id)", "a::attr(href), link::attr(href)", "td:first-child::text"),
    *("dt + dd ::text", "a[href$='.html']::text", "h2::text, a::attr(href)", "div:not(.section) > p::text"),
]
XPATH = [
    *("//dt/following-sibling::dd[1]//a/@href", "//h2/following-sibling::*[2]/text()", "//p/text()", "//a/@href"),
    *("//dd/preceding-sibling::dt[1]//text()", "//p[following-sibling::pre[1]]/text()", "//*[local-name()='h1']/@*"),
    *("//p/text()[1]/following-sibling::code[1]/text()", "(//p/following-sibling::p[1])[2]/text()"),
]
PAGE = """<h1 id=t>Nets</h1>
<div id=a>one<div>two <a href=/1.html>1</a></div>three<p><del>$30</del> $20<code>c</code></p>
<p>next<pre>x</pre></div><h2>Rods</h2><dl>
<dt>a<div><dl><dt>b<dd><a href=/in>in</a></dl></div></dt><dd><a href=/out>out</a></dl>
<ul><li><b>x</b>y</ul>"""
FEED = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:own="urn:x">
<entry><title>Nets</title><dc:creator own:role="editor">Desk</dc:creator><own:size>3</own:size></entry></feed>"""


def folded(values):
    return [" ".join(value.split()) for value in values if value.strip()]


def assert_same_as_parsel(html):
    tree = Document("http://h/", html, Kind.HTML, "utf-8").tree
    theirs = parsel.Selector(tree.html)  # with every tag closed, so that both parsers build one tree
    for css in CSS:
        assert folded(Selector(css).values(tree)) == folded(theirs.css(css).getall()), css
    for xpath in XPATH:
        assert folded(xpath_values(xpath, tree)) == folded(theirs.xpath(xpath).getall()), xpath
    for ours, their in list(zip(tree.select("li, a"), theirs.css("li, a"), strict=True))[:50]:
        for css in ("::text", "a::attr(href)", "a ::text", "::attr(href)"):
            if not ours.closest("a") or ours.tag == "a":
                assert folded(Selector(css).values(ours)) == folded(their.css(css).getall()), css


def scraped(body, kind=Kind.HTML, each=None, **fields):
    rule = read_rule("r", {"each": each, "fields": fields})
    result, health = compiled(rule).extract(Document("http://h/", body.encode(), kind)), Health(rule, 1, 1)
    health.add("c", 1, result)
    return result.items, " ".join(health.warnings)


def with_json_ld(*things):
    return "".join(f'<script type="application/ld+json">{json.dumps(thing)}</script>' for thing in things)


def test_selectors_agree_with_parsel():
    assert_same_as_parsel(PAGE.encode())
    assert scraped(PAGE, price={"css": "p::text", "type": "number"}, link="div ::attr(href)")[0] == [[20, "/1.html"]]


@pytest.mark.slow
@pytest.mark.parametrize("package", ["postgresql-doc-15", "python3.11-doc", "git-doc", "sqlite3-doc"])
def test_selectors_agree_with_parsel_on_real_pages(package):
    pages = sorted(path for path in docs(package).rglob("*.html") if path.is_file() and path.stat().st_size < 100_000)
    for path in random.Random(1).sample(pages, 15):
        assert_same_as_parsel(path.read_bytes())


@pytest.mark.parametrize(
    ("selector", "value"),
    [
        *[("dc:creator", "Desk"), ("entry > dc|creator", "Desk"), (r"own\:size", "3"), ("xpath://entry/title", "Nets")],
        *[("xpath://dc:creator", "Desk"), ("xpath://*[local-name()='creator']", "Desk"), ("xpath://own:*", "3")],
        *[("xpath://@own:role", "editor"), ("xpath://*[local-name(.)='title']", "Nets")],
        *[("xpath:concat('dc:x ', //entry/child::dc:creator)", "dc:x Desk")],
    ],
)
def test_feeds_need_no_namespaces(selector, value):
    assert scraped(FEED, Kind.XML, value=selector) == ([[value]], "")


@pytest.mark.parametrize(
    ("selector", "advice"), [("li:frist", "not a CSS"), ("own:size", "escape"), ("a::text,", "CSS")]
)
def test_a_wrong_selector_is_refused(selector, advice):
    with pytest.raises(UsageError, match=advice):
        Selector(selector)


def test_a_sibling_far_away_is_found():
    html = "<dl><dt>a" + "<dt>b" * 200 + "<dd>far</dl>"
    assert scraped(html, each="dt", value="xpath:following-sibling::dd[1]")[0] == [["far"]] * 201


def test_json_ld_gives_what_the_page_is_about_and_says_so():
    shop, net, rod = (
        {"@type": kind, "name": name}
        for kind, name in [("Organization", "Shop"), *zip(["Product"] * 2, "NR", strict=True)]
    )
    items, warning = scraped(with_json_ld(shop, net), name="json:name")
    assert items == [["N"]]
    assert "(Product, Organization), and the Product's was taken" in warning
    advice = re.search(r"such as (.*)", warning)[1]
    assert scraped(with_json_ld(shop, net), name={"json": advice}) == ([["N"]], "")
    items, warning = scraped(with_json_ld({"@graph": [shop, net, rod]}), name="json:name")
    assert (items, "so it is null" in warning) == ([[None]], True)
    assert scraped(with_json_ld(net, net), name="json:name") == ([["N"]], "")
    assert scraped(with_json_ld(shop, net), name={"json": "name", "many": True}) == ([[["Shop", "N"]]], "")


def test_json_reads_what_a_regex_found():
    html = '<script>window.STATE = {"rows": [{"sku": "AB-1"}, {"sku": "AB-2"}]}; var cut = {rows: 1};</script>'
    each = {"regex": r"STATE = (\{.*?\});", "json": "rows"}
    assert scraped(html, each=each, number={"json": "sku", "regex": r"\d"}) == ([["1"], ["2"]], "")
    assert "can't be read as JSON" in scraped(html, rows={"regex": r"cut = (\{.*?\})", "json": "rows"})[1]


def test_each_takes_the_prefixes_of_a_field():
    assert scraped('{"rows": [{"n": 1}]}', Kind.TEXT, "json:rows", n="json:n")[0] == [["1"]]
    assert scraped(PAGE, each="xpath://h2", name=":scope")[0] == [["Rods"]]


def test_a_column_is_found_by_its_heading_wherever_it_stands():
    html = """<table><tr><th>Kind<th>Name<th> Unit  price</tr>
    <tr><td rowspan=2>Nets<td><a href=/small>Small</a><td>$7.52<tr><td><a href=/large>Large</a><td>$9.10</table>
    <table><tr><th>Unit price<th>Name<tr><td>$3<td><a href=/cork>Cork</a></table>"""
    fields = {"link": {"column": "name", "css": "a@href"}, "price": {"column": "Unit price", "type": "number"}}
    assert scraped(html, each="tr:has(> td)", kind_of="column:Kind", **fields)[0] == [
        ["Nets", "/small", 7.52],
        ["Nets", "/large", 9.1],
        [None, "/cork", 3],
    ]


def test_otherwise_tries_selectors_of_another_kind_with_the_fields_type():
    price = {"css": "b.cost", "type": "number", "otherwise": ["xpath://i", {"css": "p", "regex": r"now (\S+)"}]}
    pages = {"<b class=cost>$1</b><i>$2</i>": 1, "<i>$2</i><p>now $3": 2, "<p>was $9, now $3": 3, "<p>none": None}
    assert {html: scraped(html, price=price)[0][0][0] for html in pages} == pages
    with pytest.raises(UsageError, match=r"price.*there is no key type"):
        scraped("", price={"css": "b", "otherwise": {"css": "i", "type": "url"}})


@pytest.mark.parametrize("otherwise", ["i", ["i", "u"], {"css": ["i", "u"]}, {"regex": "a\xa0\\d'\"\u200b"}])
def test_a_rule_is_written_as_it_is_read(otherwise):
    rule = read_rule("r", {"each": {"css": ["li", "tr"]}, "fields": {"a b": {"column": "A", "otherwise": otherwise}}})
    assert read_rule("r", tomllib.loads(as_toml(rule))["rule"]["r"]) == rule
