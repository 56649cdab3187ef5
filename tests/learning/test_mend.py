"""From a rule that broke to one that answers for all of history; or to a refusal."""

from pathlib import Path

import pytest
from support.redesigns import redesigned
from support.running import cli, write_files
from support.shops import MAINTENANCE, PRICES, RULE, Shop
from support.site import reply
from support.stored import import_pages

import keepnet


@pytest.fixture
def shop(site):
    write_files({"rule.toml": RULE})
    return Shop(site)


def prices_by_run(rule="products"):
    rows = cli("scrape", rule, "--history", "--format", "jsonl").rows()
    return {
        run: {row["name"]: row["price"] for row in rows if row["_run"] == run} for run in {row["_run"] for row in rows}
    }


def mended_details(before, after, fields):
    """Each is a function from a page's number to its HTML."""
    with keepnet.open("keepnet-store", create=True) as store:
        for day, make in enumerate((before, after), 1):
            import_pages(store, ".", {f"http://shop.example/{n}": make(n) for n in range(10)}, day=day)
        store.scrape(name="it", fields=fields, save=True)
        mended = store.mend("it", processes=1)
        return mended, sorted(mended.items, key=lambda row: row["_url"])


PRICE = {"price": {"css": ".price", "type": "number"}}


def old_page(number):
    return f'<h1>Rod {number}</h1><p class="price">${20 + number}.00</p><p>Postage <i>$4.00</i>'


def test_a_redesign_after_bad_days_is_mended_for_all_of_history(shop, any_store):
    cli("apply", "rule.toml")
    shop.crawl()
    assert "has not broken" in cli("mend", "products").err
    for shop.instead, status in (({"*": reply("Down", 503)}, 2), ({"*": MAINTENANCE}, 0)):
        shop.crawl(status=status)
    shop.instead, shop.look, shop.prices["Rod"] = {}, "new", 9
    assert "products went empty" in shop.crawl().err
    said = cli("mend", "products").err
    assert "price broke in run 4 of shop, and worked in run 1" in said
    assert "7 are the same, 1 changed" in said and "Rod: $12.00 → $9.00" in said
    assert 4 not in prices_by_run()
    cli("mend", "products", "--save")
    assert prices_by_run() == {1: PRICES, 4: shop.prices}
    assert "has not broken" in cli("mend", "products").err


def test_two_redesigns_are_mended_in_a_file(shop):
    for shop.look in ("old", "new price", "new"):
        shop.crawl()
    others = '# Ours\n[crawl.shop]\nurls = "http://shop.example/"\n'
    write_files({"rule.toml": others + RULE.replace('key = "name"', 'key = "name"  # unique')})
    cli("mend", "rule.toml", "-o", "rule.toml")
    assert Path("rule.toml").read_text().startswith(others) and "# unique" in Path("rule.toml").read_text()
    assert prices_by_run("rule.toml") == dict.fromkeys((1, 2, 3), PRICES)


def test_a_bad_day_that_has_passed_is_no_break(shop):
    for shop.instead in ({}, {"/2": MAINTENANCE}, {}):
        shop.crawl()
    assert "has not broken" in cli("mend", "rule.toml").err


@pytest.mark.parametrize(
    "decoy", ["<del>{}</del>", '<span class="price-old">{}</span>', "<span>Was {}</span>", '<span class="x1">{}</span>']
)
def test_an_old_price_is_not_taken_for_the_price(decoy):
    def new_page(number):
        was = decoy.format(f"${20 + number}.00") * (number % 3 == 0)
        return f'<h2>Rod {number}</h2><div>{was}<span class="x2">${20 + number - 5 * bool(was)}.00</span></div>'

    mended, rows = mended_details(old_page, new_page, PRICE)
    assert mended.is_sure
    assert [row["price"] for row in rows] == [20 + number - 5 * (number % 3 == 0) for number in range(10)]


@pytest.mark.parametrize(
    "new_page",
    [
        lambda n: f"<h2>Rod {n}</h2><p>Ask us",
        lambda n: f'<h2>Rod {n}</h2><div><span class="a">${20 + n}.00</span> <span class="b">${15 + n}.50</span></div>',
        lambda n: f'<meta itemprop="price" content="{20 + n}.00"><h2>Rod {n}</h2><b>${40 + n}.00</b>',
    ],
    ids=["gone", "two prices", "a stale copy"],
)
def test_a_price_in_doubt_is_not_mended(new_page):
    mended, rows = mended_details(old_page, new_page, PRICE)
    assert not mended.is_sure and {row["price"] for row in rows} == {None}
    assert "Not mended" in cli("mend", "it", "--save", status=1).err
    with keepnet.open() as store, pytest.raises(keepnet.UsageError, match="price was not mended"):
        store.mend("it", save=True)
    assert cli("status", "--format", "json").json()["rules"] == [{"name": "it", "version": 1}]


def test_a_field_that_now_reads_its_neighbour_is_mended():
    def page(cells):
        return lambda n: "<table><tr>" + "".join(f"<td>{one} {n}" for one in cells) + "</table>"

    mended, rows = mended_details(page("ab"), page("cd"), {"first": "td"})
    assert not mended.repairs  # its values changed, and that is all
    cli("delete", "site")
    mended, rows = mended_details(
        lambda n: f"<p>Maker {n}<p>Town {n}", lambda n: f"<p>Town {n}<p class=m>Maker {n}", {"maker": "p"}
    )
    assert mended.is_sure and [row["maker"] for row in rows] == [f"Maker {n}" for n in range(10)]


def test_cents_in_an_element_of_their_own_are_kept():
    mended, rows = mended_details(
        lambda n: f'<h1>Rod {n}</h1><p class="price">${20 + n}.{n % 2 * 5}0',
        lambda n: f'<h1>Rod {n}</h1><p class="amount">$<b>{20 + n}</b><sup>{n % 2 * 5}0</sup>',
        PRICE,
    )
    assert mended.is_sure and [row["price"] for row in rows] == [20 + n + n % 2 / 2 for n in range(10)]


def test_a_field_under_another_heading_has_broken_though_it_is_filled():
    mended, _ = mended_details(
        lambda n: f"<table><tr><th>Name<th>Price<tr><td>Rod {n}<td>{20 + n}</table>",
        lambda n: f"<table><tr><th>Name<th>Code<th>Price<tr><td>Rod {n}<td>{900 + n}<td>{40 + n}</table>",
        {"price": {"css": "td:nth-child(2)", "type": "number"}},
    )
    assert not mended.is_sure


def test_a_sale_that_ended_is_not_mended_into_the_price():
    mended, rows = mended_details(
        lambda n: f'<h1>Rod {n}</h1><b class="was">${30 + n}</b> <b class="price">${20 + n}</b>',
        lambda n: f'<h1>Rod {n}</h1><b class="price">${30 + n}</b>',
        PRICE | {"was": {"css": ".was", "type": "number"}},
    )
    assert [(row["price"], row["was"]) for row in rows] == [(30 + n, None) for n in range(10)]
    assert not any(one.evidence.added for one in mended.repairs)


@pytest.mark.parametrize("seed", range(6))
def test_generated_redesigns_are_mended_rightly_or_refused(seed):
    def page(n):
        return (
            f'<title>Rod {n}x</title><div class="top"><a href="/">Shop</a> <span class="crumb">Rod {n}x</span></div>'
            f'<div class="main"><h1 class="name">Rod {n}x</h1><div class="buy"><span class="price">${20 + n}.00</span>'
            f'<p class="note">Postage $4.00</p></div></div>'
        )

    xpaths = {"name": "//h1[@class='name']", "price": "//span[@class='price']"}
    before, after, truth = redesigned({n: page(n) for n in range(10)}, xpaths, seed)
    mended, rows = mended_details(before.get, after.get, {name: {"xpath": one} for name, one in xpaths.items()} | PRICE)
    assert mended.is_sure
    assert [(row["name"], f"${row['price']:.2f}") for row in rows] == [
        (*one["name"], *one["price"]) for one in truth.values()
    ]


def test_saving_a_version_that_empties_earlier_runs_warns(shop):
    cli("apply", "rule.toml")
    for shop.look in ("old", "new price"):
        shop.crawl()
    write_files({"rule.toml": RULE.replace("span.price", "b.amount")})
    for command in (("apply", "rule.toml", "--dry-run"), ("scrape", "rule.toml", "--save")):
        assert "would empty price in run 1 of shop" in cli(*command).err
