"""`--auto product`, `article` and `table`."""

import json

import pytest
from support.prose import document, framed, paragraph
from support.running import cli, crawl, error_of, write_files
from support.site import links

from keepnet.page.extract.items import compiled
from keepnet.settings.rules.definition import as_toml, read_rule

BUY = "<button>Add to cart</button>"
CARDS = "".join(
    f'<li class=card><a href="/{name}"><img src=/{name}.png>{name}</a><span class=price>£{price}</span>{BUY}</li>'
    for name, price in (("reel", 3), ("line", 4))
)


def script(thing):
    return f'<script type="application/ld+json">{json.dumps(thing)}</script>'


def product(name, price, **more):
    return {"@type": "Product", "name": name, "offers": {"price": price, "priceCurrency": "GBP"}, **more}


def items(source, auto="product", url="https://shop.example/rods/one", **keys):
    rule = read_rule("r", {"auto": auto, **keys})
    found = compiled(rule).extract(document(source, url)).items
    return [dict(zip((field.name for field in rule.fields), item, strict=True)) for item in found]


def prices(source, **keys):
    return [(item["name"], item["price"]) for item in items(source, **keys)]


def test_a_product_comes_from_structured_data_first():
    offer = {"price": "1299.50", "priceCurrency": "eur", "availability": "http://schema.org/OutOfStock"}
    rod = product("Rod", 0, offers=[offer], sku=17, gtin13="4006381333931", brand={"name": "Reed"}, image=["/r.png"])
    assert items(f"<h1>Rod</h1><p class=price>£5</p>{BUY}{script(rod)}") == [
        {
            "name": "Rod",
            "price": 1299.5,
            "currency": "EUR",
            "sku": "17",
            "gtin": "4006381333931",
            "brand": "Reed",
            "availability": "OutOfStock",
            "image": "https://shop.example/r.png",
            "url": "https://shop.example/rods/one",
        }
    ]


def test_a_product_comes_from_the_page_otherwise():
    source = """<html lang=de><header>Warenkorb: 0,00 €</header><h1>Rute</h1><img src=/r.png><p>Art.-Nr.: R-17</p>
        <p class=preis>1.299 €</p><p>Auf Lager</p><table><tr><td>Marke<td>Reed<tr><td>EAN<td>4006381333931</table>"""
    assert list(items(source)[0].values())[:8] == [
        *("Rute", 1299, "EUR", "R-17", "4006381333931", "Reed", "InStock", "https://shop.example/r.png")
    ]


@pytest.mark.parametrize(
    "markup",
    [
        "<p class=price><del>£20.00</del> £14.99",
        '<p><span class=price style="text-decoration: line-through">£20</span> <span class=price>£14.99</span>',
        "<p><span class=old-price>£20.00</span><span class=price>£14.99</span>",
        '<div class="price-was"><span class=price>£20</span></div><div class=price>£14.99</div>',
        "<p class=price>Was £20.00, now £14.99",
        "<p class=price>RRP: <b>£20.00</b></p><p class=price>Save £5.01</p><p class=price>£14.99",
        "<p>Free delivery over £50</p><p>£14.99</p><p>£2.50 per month",
        "<p class=price><span>£</span><span>14</span><sup>99</sup>",
        "<p class=price hidden>£1</p><p class=regular-price>£20</p><p class=sale-price>£14.99",
        f"<ul>{CARDS}</ul><p class=price>£14.99",
    ],
)
def test_the_price_is_what_it_costs_now(markup):
    assert prices(f"<h1>Rod</h1><div>{markup}</div>{BUY}") == [("Rod", 14.99)]


@pytest.mark.parametrize(
    "neighbours",
    [
        f"<ul>{CARDS}</ul>",
        "<div class=related-products><span class=price>£3</span></div>",
        "<h2>You may also like</h2><p>Reel <span class=price>£3</span>",
        "<aside><span class=price>£3</span></aside>",
        "<div><h3><a href=/reel>Reel</a></h3><span class=price>£3</span></div>",
        "<p class=price><s>£3</s>",
    ],
)
def test_a_product_with_no_price_never_takes_another(neighbours):
    (item,) = items(f"<main><h1>Rod</h1><p>Sold out</p>{neighbours}</main>")
    assert (item["price"], item["availability"]) == (None, "OutOfStock")


def test_stock_is_assumed_only_with_a_warning():
    rule, page = read_rule("r", {"auto": "product"}), "<h1>Rod</h1><p class=price>£12"
    assert items(page)[0]["availability"] is None
    assert items(f"{page}<button disabled>Add to cart</button>")[0]["availability"] is None
    found = compiled(rule).extract(document(f"{page}<button>Prynu</button>"))
    assert ("InStock" in found.items[0], [problem for _, problem, _ in found.warnings]) == (True, ["no-sign-of-stock"])


def test_the_main_product_is_first_and_once():
    related = product("Reel", 3, url="/reel")
    microdata = (
        "<div itemscope itemtype=http://schema.org/Product><h1 itemprop=name>Rod</h1><b itemprop=sku>R1</b></div>"
    )
    source = script([related, product("Rod", 9, isRelatedTo=product("Line", 4))]) + microdata
    assert prices(source) == [("Rod", 9), ("Reel", 3), ("Line", 4)]
    assert [item["sku"] for item in items(source)] == ["R1", None, None]
    assert prices(f"<h1>Rod</h1><p class=price>£9</p>{script(related)}") == [("Rod", 9), ("Reel", 3)]


def test_the_variant_is_the_one_that_the_url_names():
    group = {"@type": "ProductGroup", "name": "Rod", "hasVariant": [product("S", 5, sku="s"), product("L", 7, sku="l")]}
    assert prices(script(group)) == [("Rod", 5)]
    assert prices(script(group), url="https://shop.example/rod?size=l") == [("Rod", 7)]


def test_a_list_has_no_main_product_and_each_finds_its_cards():
    source = f"<h1>Tackle</h1><ul>{CARDS}</ul>"
    assert prices(source) == prices(framed("News", f"<p>{paragraph(1)} It cost £3.")) == []
    assert prices(source, each="li") == [("reel", 3), ("line", 4)]
    listed = {"@type": "ItemList", "itemListElement": [{"item": product("Reel", 3)}, {"item": product("Line", 4)}]}
    assert prices(source + script(listed)) == [("Reel", 3), ("Line", 4)]


def test_a_rules_own_fields_add_and_replace_and_stay_with_their_product():
    source = "<h1>Rod</h1><i>blue</i><b>8</b>" + script([product("Rod", 9, mpn="a"), product("Reel", 3, mpn="b")])
    fields = {"colour": "i", "mpn": "schema:Product.mpn", "price": {"css": "b", "type": "number"}}
    found = [(item["name"], item["price"], item["colour"], item["mpn"]) for item in items(source, fields=fields)]
    assert found == [("Rod", 8, "blue", "a"), ("Reel", None, None, "b")]
    assert as_toml(read_rule("r", {"auto": "product", "fields": {"colour": "i"}})).split("\n")[1:5] == [
        *('auto = "product"', "", "[rule.r.fields]", 'colour = "i"')
    ]


@pytest.mark.parametrize(
    ("head", "byline"),
    [
        (script({"@type": "NewsArticle", "author": [{"name": "A. Mender"}], "datePublished": "2026-03-01T09:00"}), ""),
        ("", "<p class=byline>By A. Mender | <time datetime=2026-03-01>Sunday</time>"),
    ],
)
def test_an_article(head, byline):
    (item,) = items(framed("Tides", f"{byline}<p>{paragraph(1)}", head=head), "article")
    assert (item["title"], item["author"], item["published"]) == ("Tides", "A. Mender", "2026-03-01")
    assert item["text"].endswith(paragraph(1))
    assert item["markdown"].startswith("# Tides")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            "<tr><th rowspan=2>Net<th colspan=2>Size<tr><th>Min<th>Max<tr><td rowspan=2>A<td colspan=2>1<tr><td>2<td>",
            [{"Net": "A", "Size Min": "1", "Size Max": "1"}, {"Net": "A", "Size Min": "2", "Size Max": None}],
        ),
        (
            "<tr><th colspan=99>Nets<tr><th><th>A<th>a<tr><td><td><tr><th>x<td>1<td>2<tr><th><th>A<th>a",
            [{"column_1": "x", "A": "1", "a_2": "2"}],
        ),
        ("<tr><td>1<td>2<tr><td>3", [{"column_1": "1", "column_2": "2"}, {"column_1": "3", "column_2": None}]),
        ("<tr><td><b>A</b><td><b>B</b><tr><td>1<td>2", [{"A": "1", "B": "2"}]),
        ("<tfoot><tr><td>9<td>9</tfoot><thead><tr><td>A<td>B</thead>", [{"A": "9", "B": "9"}]),
        (
            "<tr><th>Size<td>S<tr><th>Mesh<td>",
            [{"column_1": "Size", "column_2": "S"}, {"column_1": "Mesh", "column_2": None}],
        ),
    ],
)
def test_a_tables_rows_go_by_its_heading(rows, expected):
    assert [item["_cells"] for item in items(f"<table>{rows}</table>", "table", each="table")] == expected


def test_spans_past_all_reason_are_refused():
    with pytest.raises(ValueError, match="spans cover more than"):
        items("<table><tr><td colspan=1000 rowspan=0>a<td>b" + "<tr><td>c" * 2000, "table")


def test_tables_of_many_pages_make_one_table_in_files_sql_and_diffs(site, any_store):
    def table(heading, *rows):
        return f"<table><tr><th>Net<th>{heading}" + "".join(f"<tr><td>{net}<td>{value}" for net, value in rows)

    site.update({"/": links("/a", "/b"), "/a": table("Price", ("A", "£5")), "/b": table("Mesh", ("B", 2))})
    crawl(site, "--name", "s")
    lines = cli("scrape", "--auto", "table", "--format", "csv").out.splitlines()
    assert sorted(line.split(",http")[0] for line in lines) == [
        *("A,£5,", "B,,2", "Net,Price,Mesh,_url,_fetched_at,_crawl,_run,_meta")
    ]
    rule = '[rule.t]\nauto = "table"\nkey = "Net"\nmatch = "/a"\n[rule.t.fields]\n'
    write_files({"t.toml": rule + 'price = { css = "td + td", type = "number" }'})
    cli("scrape", "t.toml", "--save")
    site["/a"] = table("Price", ("A", "£6"))
    crawl(site, "--name", "s")
    assert cli("sql", "SELECT net, price + 1 AS more FROM t").rows() == [{"Net": "A", "more": 7}]
    (change,) = cli("diff", "s", "--format", "json").json()["items"]
    assert (change["key"], change["before"]["price"], change["after"]["price"]) == ({"Net": "A"}, 5, 6)


def test_a_saved_rule_for_products_shows_a_change_of_price(site):
    for price in (9, 8):
        site["/"] = script([product("Rod", price), product("Reel", 3)])
        crawl(site, "--name", "s")
        cli("scrape", "--auto", "product", "--rule", "p", "--save")
    assert "price: 9 → 8" in cli("diff", "s").out
    assert "there is no table on 1 page" in cli("scrape", "--auto", "table").err
    assert "product, article, table" in error_of("scrape", "--auto", "recipe")


def test_a_table_for_navigation_gives_no_rows():
    table = "<table><tr><th>{}<th>b<tr><td>1<td>2</table>"
    found = items(f"<div class=navheader>{table.format('Up')}</div>{table.format('a')}", "table")
    assert found == [{"_cells": {"a": "1", "b": "2"}}]


def test_an_articles_title_has_no_permalink_or_name_of_the_site():
    page = f"<title>Knots | Site</title><main><h1>Knots<a href=#k>¶</a></h1><p>{paragraph(1)}</main>"
    assert items(page, "article")[0]["title"] == "Knots"


def test_a_fallback_reads_markup_or_data_as_its_own_kind_does():
    page = script(product("Rod", 9, color="green")) + script(product("Reel", 3, color="red")) + "<h1>Rod</h1><i>oak</i>"
    fields = {"colour": {"css": "u", "otherwise": "schema:color"}, "wood": {"schema": "material", "otherwise": "i"}}
    assert [(one["colour"], one["wood"]) for one in items(page, fields=fields)] == [("green", "oak"), ("red", None)]
