"""Structured data in one shape, `schema` fields, and the types that came with them."""

import html
import json

import pytest
from support.prose import document
from support.running import cli, crawl, error_of

from keepnet.page.data.metadata import Metadata
from keepnet.page.extract.items import compiled
from keepnet.settings.rules.definition import field_from_flag, read_rule

ROD = {"@type": "Product", "name": "Rod, ]", "brand": {"@type": "Brand", "name": "Reed"}}
ROD["offers"] = {"@type": "Offer", "price": "1.250"}
JSON = json.dumps(ROD)
SYNTAXES = {
    "json-ld": f'<script type="application/ld+json">{JSON}</script>',
    "microdata": """<div itemscope itemtype="https://schema.org/Product" itemref=o><b itemprop=name>Rod, ]</b>
        <p itemprop=brand itemscope itemtype="http://schema.org/Brand"><a itemprop=name href=/reed>Reed</a></div>
        <p id=o itemprop=offers itemscope itemtype="http://schema.org/Offer">
        <s itemprop=price>9</s><span itemprop=price content="1.250">1,25 €</span>""",
    "rdfa": """<div vocab="https://schema.org/" typeof=Product><b property=name>Rod, ]</b>
        <p property=schema:brand typeof=schema:Brand><i property=name>Reed</i>
        <p property=offers typeof=Offer><meta property=price content="1.250"></div>""",
}


def script(*things):
    return f'<script type="application/ld+json">{json.dumps(things)}</script>'


def scraped(source, *flags, **keys):
    rule = read_rule("r", {"fields": dict(map(field_from_flag, flags)), **keys})
    result = compiled(rule).extract(document(source))
    return result.items, [problem for _, problem, _ in result.warnings]


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_each_syntax_has_one_shape(syntax):
    assert Metadata(document(SYNTAXES[syntax])).data == [{"@syntax": syntax, **ROD}]
    fields = ("price:number=schema:Product.offers.price", "brand=schema:Product.brand", "offer=schema:Offer.PRICE")
    assert scraped(SYNTAXES[syntax], *fields, locale="de") == ([[1.25, "Reed", "1.250"]], [])


@pytest.mark.parametrize(
    "text",
    [
        f"{JSON};",
        JSON.replace("}", ",}"),
        f"[{JSON},]",
        f"<![CDATA[{JSON}]]>",
        f"//<![CDATA[\n{JSON}\n//]]>",
        f"/*<![CDATA[*/{JSON}/*]]>*/",
        f"<!-- made by a plugin -->{JSON}",
        f"<!--\n{JSON}\n-->",
        f"// it's made by a \"plugin\n{JSON}",
        html.escape(JSON),
        f'{{"@type": "WebSite", "name": "it\\\'s a\\b\\q"}}\n{JSON}',
        f'{{"@graph": {JSON}}}',
    ],
)
def test_json_ld_is_read_as_sites_write_it(text):
    source = f'<script type="Application/LD+JSON; charset=utf-8">{text}</script>'
    assert scraped(source, "a=schema:Product.name", "b=json:offers.price") == ([["Rod, ]", "1.250"]], [])


def test_json_ld_past_mending_is_reported():
    source = '<script type="application/ld+json">{"@type": "Product", "name": "6" rod"}</script>'
    assert scraped(source, "a=schema:Product.name", "b=json:name") == ([[None, None]], ["not-json"] * 2)


def test_paths_follow_references_subtypes_and_open_graph():
    graph = [{"@type": "BlogPosting", "author": {"@id": "#a"}}, {"@id": "#a", "@type": "Person", "name": "A &amp; B"}]
    source = script({"@graph": graph}) + '<meta property="og:image" content="/a.png?b&copy=1">'
    items, _ = scraped(source, "by=schema:Article.author.name", "image:url=schema:OpenGraph.image")
    assert items == [["A & B", "https://shop.example/a.png?b&copy=1"]]


def test_of_several_things_the_pages_own_is_taken_or_none():
    source = script(*({"@type": "Product", "name": name, "sku": name[:2]} for name in ("Reel", "Rod")))
    assert scraped("<h1>Rod</h1>" + source, "sku=schema:Product.sku") == ([["Ro"]], [])
    assert scraped(source, "sku=schema:Product.sku") == ([[None]], ["several-of-a-type"])
    assert scraped(source, "sku[]=schema:Product.sku")[0] == [[["Re", "Ro"]]]
    assert scraped(source, "a=schema:sku", "b=schema:Product.sku", each="schema:Product")[0] == [["Re"] * 2, ["Ro"] * 2]


@pytest.mark.parametrize(
    ("type", "content", "value", "warnings"),
    [
        ("boolean", "Yes", True, []),
        ("boolean", "✗", False, []),
        ("boolean", "In stock (3)", True, []),
        ("boolean", "Not in stock", False, []),
        ("boolean", "", True, []),
        ("boolean", "Perhaps", None, ["unreadable"]),
        ("json", '{"a": [1, null],};', {"a": [1, None]}, []),
        ("json", "{a", None, ["unreadable"]),
        ("currency", "12,50 €", "EUR", []),
        ("currency", "usd", "USD", []),
        ("currency", "R$ 5", "BRL", []),
        ("currency", "$5 CAD", "CAD", []),
        ("currency", "$5", "USD", ["assumed"]),
        ("currency", "5 kr", None, ["ambiguous"]),
        ("currency", "5", None, ["unreadable"]),
        ("pairs", "<dl><dt>Size:<dd>S<dd>M<dt>Mesh<dd>2</dl>", {"Size": "S, M", "Mesh": "2"}, []),
        ("pairs", "<table><tr><th>Name<th>Value<tr><th>Size<td>S<tr><td colspan=2>More</table>", {"Size": "S"}, []),
        ("pairs", "No table", None, ["unreadable"]),
    ],
)
def test_types(type, content, value, warnings):
    assert scraped(f"<div>{content}</div>", f"x:{type}=div") == ([[value]], warnings)


def test_a_shared_sign_goes_by_the_country():
    assert scraped("<html lang=sv><b>5 kr", "x:currency=b") == ([["SEK"]], [])
    assert scraped("<b>$5", "x:currency=b", locale="en-AU") == ([["AUD"]], [])


def test_the_types_reach_sql_and_files(site):
    site["/"] = f"<dl><dt>Size<dd>S</dl><b>no</b>{SYNTAXES['json-ld']}"
    crawl(site)
    fields = ("specs:pairs=dl", "ok:boolean=b", "offer:json=schema:Product.offers")
    cli("scrape", "--rule", "r", "--save", *(f"--field={one}" for one in fields), "-o", "r.parquet")
    query = "SELECT specs->>'Size' AS size, offer->>'price' AS price FROM r WHERE NOT ok"
    assert cli("sql", query).rows() == [{"size": "S", "price": "1.250"}]
    assert '"{""Size"":""S""}",false' in cli("scrape", "r", "--format", "csv").out
    assert "not a schema path" in error_of("scrape", "--field", "a=schema:Product[0]")
