import csv
import io
from datetime import date
from pathlib import Path

import duckdb
import pytest
from support.running import ROOT, SAVED_FORMS, cli, crawl, error_of, write_files
from support.site import links, numbered_pages, reply

import keepnet
from keepnet.demo.site import PRODUCTS, price_of

RULE = """\
[rule.products]
each = "div#listtable ul li"
key = "name"

[rule.products.fields]
name = "span.name"
price = { css = ["span.price", "b.cost"], type = "number" }
"""


def listing(name, price, tag="span class=price"):
    return f"<div id=listtable><ul><li><span class=name>{name}</span> <{tag}>{price}</li></ul></div>"


def scraped(**options):
    with keepnet.open() as store:
        items = store.scrape(**options)
        return [{name: value for name, value in item.items() if name[0] != "_"} for item in items], items.health


@pytest.mark.parametrize(
    ("encoding", "name", "price"),
    [
        ("utf-8", "Żółw 網", "${}.00"),
        ("shift_jis", "たも網", "１，{}円"),
        ("euc-jp", "たも網", "1,{}円"),
        ("windows-1251", "Садок", "1 {},00 руб."),
        ("iso-8859-2", "Siatka żółta", "1\xa0{},00 zł"),
    ],
)
@pytest.mark.parametrize("declared_in", ["header", "meta"])
def test_a_rule_written_after_three_runs_gives_the_series(site, encoding, name, price, declared_in):
    for amount in (980, 980, 750):
        page = f"<meta charset={encoding}>" * (declared_in == "meta") + listing(name, price.format(amount))
        site["/"] = reply(page.encode(encoding), type="text/html" + f"; charset={encoding}" * (declared_in == "header"))
        crawl(site, "--name", "shop")
    site.close()
    write_files({"rule.toml": RULE})
    rows, base = cli("scrape", "rule.toml", "--history").rows(), 1000 * (encoding != "utf-8")
    assert [(row["name"], row["price"] - base, row["_run"]) for row in rows] == [
        (name, 980, 1),
        (name, 980, 2),
        (name, 750, 3),
    ]
    assert rows[0]["_fetched_at"] < rows[1]["_fetched_at"] < rows[2]["_fetched_at"]
    assert (rows[0]["_url"], rows[0]["_crawl"]) == (site.url, "shop")


def test_every_kind_of_field(site):
    site["/"] = """<script type="application/ld+json">
        {"@graph": [{"@type": "Product", "offers": {"price": 1.299}}]}</script>
        <script>var stock = {"left": 7};</script>
        <table><tr><td><h1> Big<br>net<script>x</script></h1><em>a</em><em>b</em><a href="/p#x">more</a>
        <time datetime="2026-03-01">today</time><p class="md:flex">SKU <b>AB-12</b></p></table>"""
    crawl(site, "--depth", 0)
    fields = {
        "name": "body > table > tbody > tr > td:nth-child(1) > h1",
        "tags": {"xpath": ".//em", "many": True},
        "count": {"xpath": "count(//em)", "type": "integer"},
        "link": {"css": "a", "type": "url"},
        "href": "a::attr(href)",
        "day": {"css": "time", "type": "date"},
        "sku": {"css": r"p.md\:flex", "regex": r"[A-Z]+-(\d+)", "type": "integer"},
        "price": {"json": "offers.price", "type": "number"},
        "left": {"regex": r'"left": (\d+)', "type": "integer"},
        "html": {"css": "b", "type": "html"},
        "markdown": {"css": "p", "type": "markdown"},
        "second": ["h6", "em"],
        "nothing": "h6",
    }
    expected = ["Big net", ["a", "b"], 2, site.url + "p#x", "/p#x", date(2026, 3, 1), 12, 1.299, 7, "<b>AB-12</b>"]
    assert list(scraped(fields=fields)[0][0].values()) == [*expected, "SKU **AB-12**", "a", None]


def test_json_responses_and_feeds(site):
    site["/"] = links("/api", "/feed")
    site["/api"] = reply('{"items": [{"n": "a", "p": 1.5}, {"n": "b", "p": null}]}', type="application/json")
    site["/feed"] = reply(
        "<rss><item><title>T <![CDATA[&]]> U&nbsp;</title><pubDate>Sun, 01 Mar 2026 09:30</pubDate></item></rss>",
        type="text/xml",
    )
    crawl(site)
    fields = {"n": {"json": "n"}, "p": {"json": "p", "type": "number"}}
    assert scraped(each={"json": "items"}, fields=fields)[0] == [{"n": "a", "p": 1.5}, {"n": "b", "p": None}]
    fields = {"title": "title", "day": {"css": "pubDate", "type": "date"}}
    assert scraped(each="item", fields=fields)[0] == [{"title": "T & U", "day": date(2026, 3, 1)}]


def test_health_says_what_is_missing_and_why(site):
    site["/"] = listing("a", "1.299") + listing("b", "call us") + listing("c", "5")
    crawl(site, "--name", "shop")
    flags = ("scrape", "--each", "li", "--field", "name=.name", "--field", "price:number=.price")
    result = cli(*flags)
    assert [row["price"] for row in result.rows()] == [None, None, 5]
    assert all(words in result.err for words in ("name 100%, price 33%", "give the rule a locale", '"call us"'))
    assert cli(*flags, "--locale", "de").rows()[0]["price"] == 1299
    items, health = scraped(each="li", fields={"price": {"css": ".price", "type": "number", "required": True}})
    assert (len(items), health.dropped) == (1, 2)
    assert "`match` (nope)" in cli(*flags, "--match", "nope").err
    assert "`each` found nothing" in cli(*flags, "--each", "dd", "--min-items", 1, status=3).err
    assert "has no page" in cli(*flags, "--at", "2001-01-01").err


def test_history_names_the_run_of_a_redesign(site):
    for page in (listing("a", 1), listing("a", 2), listing("a", 3, "i"), "<p>New look"):
        site["/"] = page
        crawl(site, "--name", "shop")
    write_files({"rule.toml": RULE})
    said = cli("scrape", "rule.toml", "--history").err
    assert "price went empty in run 3 of shop" in said and "`each` found nothing in run 4" in said


def test_saved_rules_run_on_arrival_once_and_are_replayed_when_changed(site):
    count = len(numbered_pages(site, 150))
    write_files({"rule.toml": '[rule.titles.fields]\ntitle = "title"'})
    cli("apply", "rule.toml")
    assert f"titles: {count} items" in crawl(site).summary
    crawl(site)
    for _ in range(2):
        items, health = scraped(rule="titles", history=True)
        assert (len(items), health.parsed) == (2 * count, 0)
    write_files({"rule.toml": '[rule.titles.fields]\ntitle = "a"'})
    items, health = scraped(rule="rule.toml", history=True, save=True)
    assert (items[0], len(items), health.parsed) == ({"title": "link"}, 2 * count, count)
    assert "titles (version 2)" in cli("status").out
    assert scraped(fields={"title": "title"}, history=True)[1].parsed == count
    cli("delete", "titles")
    assert "no rule titles" in error_of("scrape", "titles")


def test_a_failing_rule_fails_no_crawl_and_only_failures_are_retried(site):
    site["/"], site["/bad"] = links("/bad"), reply('{"n": "text"}', type="application/json")
    write_files({"rule.toml": "[rule.r.fields]\nn = { json = 'n && abs(n)' }"})
    cli("apply", "rule.toml")
    assert "failed on 1 page" in crawl(site).summary
    assert [
        (health.failed, health.parsed)
        for retry in (False, True)
        for _, health in [scraped(rule="r", retry_failed=retry)]
    ] == [*((1, 0), (1, 1))]


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_rule_file_as_people_save_it(site, form):
    site["/"] = listing("a", 5)
    crawl(site)
    write_files({"rule.toml": SAVED_FORMS[form](RULE.replace("each", "Each").replace('"number"', '"Number"'))})
    assert scraped(rule="rule.toml")[0] == [{"name": "a", "price": 5}]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"span.name"', '"span..name"', ["line 6", "field name", "span..name\n         ^"]),
        ('"span.name"', "{ regex = '(a' }", ["line 6", "missing )"]),
        ('"span.name"', "{ xpath = '//a[' }", ["line 6", "XPath"]),
        ('"span.name"', "{ json = 'a..b' }", ["line 6", "JMESPath"]),
        ('"number"', '"numbr"', ["line 7", "Did you mean number?"]),
        ("each", "eatch", ["line 2", "Did you mean each?"]),
        ('key = "name"', 'key = "nam"', ["line 3", "Did you mean name?"]),
        ('key = "name"', 'locale = "xx"', ["line 3", "no locale"]),
        ('key = "name"', 'key = "name', ["line 3", "^"]),
        ("[rule.products]", "[rules.products]", ["Did you mean rule?"]),
    ],
)
def test_a_mistake_is_pointed_at(old, new, words):
    write_files({"rule.toml": RULE.replace(old, new, 1)})
    message = error_of("apply", "rule.toml")
    assert [word for word in ["rule.toml", *words] if word not in message] == []
    assert not Path("keepnet-store").exists()


def test_formats_and_frames(site):
    site["/"] = listing("=cmd()", "-5") + listing("\x1b[31mred", "2.5") + "<time>2026-03-01</time>"
    crawl(site)
    flags = (
        "scrape",
        "--each",
        "li",
        "--field",
        "name=.name",
        "--field",
        "price:number=.price",
        "--field",
        "all[]=span",
    )
    flags += ("--field", "day:date=xpath://time")
    rows = list(csv.DictReader(io.StringIO(cli(*flags, "--format", "csv").out)))
    assert (rows[0]["name"], rows[0]["price"], rows[0]["all"]) == ("'=cmd()", "-5", '["=cmd()","-5"]')
    assert cli(*flags, "--format", "json").json() == cli(*flags).rows()
    assert "\x1b" not in cli(*flags, "--format", "table").out
    cli(*flags, "-o", "items.parquet")
    table = duckdb.read_parquet("items.parquet")
    assert list(map(str, table.types))[:6] == [
        "VARCHAR",
        "DOUBLE",
        "VARCHAR[]",
        "DATE",
        "VARCHAR",
        "TIMESTAMP WITH TIME ZONE",
    ]
    assert table.fetchall()[0][:4] == ("=cmd()", -5, ["=cmd()", "-5"], date(2026, 3, 1))
    with keepnet.open() as store:
        items = store.scrape(each="li", fields={"price": {"css": ".price", "type": "number"}})
        assert list(items.to_pandas()["price"]) == list(items.to_polars()["price"]) == [-5, 2.5]
        assert len(store.scrape(each="dd", fields={"x": "x"}).to_polars()) == 0


def test_the_examples_run_on_the_sample_site(shop):
    for name in ("shop", "trending"):
        write_files(
            {
                "example.toml": (ROOT / "examples" / f"{name}.toml")
                .read_text()
                .replace("http://127.0.0.1:8000/", shop.url)
            }
        )
        assert cli("apply", "example.toml", "--dry-run").out.count("would be added") == 2
        cli("apply", "example.toml")
        assert cli("apply", "example.toml").out.count("unchanged") == 2
    cli("crawl")
    cli("crawl", "--name", "shop")
    assert {row["name"]: row["price"] for row in cli("scrape", "products").rows()} == {
        name: price_of(index, 0) for index, name in enumerate(PRODUCTS)
    }
    stars = [row["stars"] for row in cli("scrape", "trending").rows()]
    assert len(stars) == 6 and stars == sorted(stars, reverse=True)


def test_values_that_are_easy_to_misread(site):
    site["/"] = """<script type="application/ld+json">[{"name": "Org"}, {"name": "Net", "tags": ["a", "b"]}]</script>
        <p>$1,219<sup>99</sup></p><a>Sold out</a><div><a href="/real">A net</a></div>"""
    crawl(site, "--depth", 0)
    fields = {
        "names": {"json": "name", "many": True},
        "tags": {"json": "join('+', tags)"},
        "price": {"css": "p", "type": "number"},
        "ratio": {"xpath": "1234 div 1000", "type": "number"},
        "none": {"css": "body > a", "type": "url"},
        "link": {"css": "div", "type": "url"},
    }
    assert list(scraped(fields=fields, locale="de")[0][0].values()) == [
        ["Org", "Net"],
        "a+b",
        1219.99,
        1.234,
        None,
        site.url + "real",
    ]
