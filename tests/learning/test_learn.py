"""From example values to a rule."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import SAVED_FORMS, cli, error_of, write_files
from support.site import links, reply
from support.stored import import_pages
from support.table_sites import directory_site, table_site

import keepnet
from keepnet.demo.site import PRODUCTS, price_of
from keepnet.settings.rules.examples import examples_in_csv

URL = "http://shop.example/"


@pytest.fixture
def store():
    with keepnet.open("keepnet-store", create=True) as opened:
        yield opened


def learnt(store, pages, *arguments):
    import_pages(store, ".", pages if isinstance(pages, dict) else {URL: pages})
    rule = store.learn(*arguments, processes=1)
    rule.write("rule.toml")
    rows = [{name: value for name, value in row.items() if name[0] != "_"} for row in store.scrape("rule.toml")]
    return rule, rows


def test_one_row_gives_a_rule_for_the_whole_shop(shop, any_store):
    cli("crawl", shop.url, "--name", "shop")
    examples = ["--example", f"name={PRODUCTS[0]}", "--example", f"price={price_of(0, 0)}"]
    said = cli("learn", shop.url + "shop/", *examples, "--name", "products", "-o", "rule.toml").err
    assert "24 items from 3 pages. Filled: name 100%, price 100%" in said and PRODUCTS[1] in said
    assert cli("status", "--format", "json").json()["rules"] == []
    rows = cli("scrape", "rule.toml", "--format", "jsonl").rows()
    assert {row["name"]: row["price"] for row in rows} == {name: price_of(at, 0) for at, name in enumerate(PRODUCTS)}
    toml = cli("learn", shop.url + "shop/", *examples, "--name", "products", "--save").out
    assert 'key = "name"' in toml and 'price = { css = "span.price", type = "number" }' in toml
    assert cli("sql", "SELECT count(*) AS n FROM products", "--format", "jsonl").rows() == [{"n": 24}]


@pytest.mark.parametrize("make", [table_site, directory_site])
@pytest.mark.parametrize("seed", range(4))
def test_two_pages_of_a_site_of_tables_give_the_rest(store, make, seed):
    pages, truth = make(seed, size=20)
    examples = [{"_url": url} | {f"{name}:text": one for name, one in truth[url].items()} for url in [*truth][:2]]
    import_pages(store, ".", pages)
    found = {row["_url"]: row for row in store.learn(examples, processes=1).items}
    assert found.keys() == truth.keys()
    pairs = [(found[url][name], value) for url, values in truth.items() for name, value in values.items()]
    assert sum(one == other for one, other in pairs) >= 0.95 * len(pairs)


def test_a_missing_value_does_not_slip_into_the_next_row(store):
    cards = [("Rod", "<i>£12.00</i>"), ("Reel", ""), ("Net", "<del>£9.00</del> <i>£8.00</i>"), ("Line", "<i>£5.50</i>")]
    page = "".join(
        f'<div class="c"><a href="/{name}"><img src="/{name}.png"><b>{name}</b></a>{price}</div>'
        for name, price in cards
    )
    rule, rows = learnt(store, page, URL, {"name": "rod", "price": "12", "link": "/Rod", "image": URL + "Rod.png"})
    assert [row["price"] for row in rows] == [12, None, 8, 5.5]
    assert rows[1] == {"name": "Reel", "price": None, "link": URL + "Reel", "image": URL + "Reel.png"}
    assert rule.rule.key == ("link",)


def test_structured_data_and_labels_come_before_positions_and_generated_names(store):
    def page(number):
        data = json.dumps({"@type": "Product", "name": f"Rod {number}", "sku": f"R-{number}7"})
        return (
            f'<script type="application/ld+json">{data}</script><h1>Rod {number}</h1>'
            f'<p class="css-1x9k2">R-{number}7</p>'
            f'<table><tr><td>Maker:</td><td class="css-8a7b3">Works {number}</td></tr></table>'
        )

    rule, rows = learnt(
        store,
        {f"{URL}p/{n}": page(n) for n in range(5)},
        URL + "p/0",
        {"name": "Rod 0", "sku": "R-07", "maker": "Works 0"},
    )
    assert 'schema = "Product.sku"' in rule.toml and "Maker:" in rule.toml and "css-" not in rule.toml
    assert {row["maker"] for row in rows} == {f"Works {number}" for number in range(5)}


def test_a_type_is_guessed_from_the_whole_column(store):
    table = [
        ("a", "1.9", "1.234,50 €", "03/04/2026", "10115"),
        ("b", "1.10", "7,00 €", "25/04/2026", "01067"),
        ("c", "2.0.1", "12,10 €", "01/05/2026", "80331"),
    ]
    page = "<table><tr><th>N<th>V<th>P<th>D<th>Z" + "".join("<tr><td>" + "<td>".join(row) for row in table) + "</table>"
    _, rows = learnt(store, page, URL, dict(zip(("name", "version", "price", "day", "zip"), table[0], strict=True)))
    assert [row["version"] for row in rows] == ["1.9", "1.10", "2.0.1"]
    assert (rows[0]["price"], str(rows[0]["day"]), rows[1]["zip"]) == (1234.5, "2026-04-03", "01067")


def test_json_is_learnt_from_too(site):
    things = [{"title": name, "offer": {"cost": cost}} for name, cost in (("Rod", 12.5), ("Reel", 30), ("Net", 8))]
    site["/api"] = reply(json.dumps({"total": 3, "results": things}), type="application/json")
    cli("crawl", site.url + "api")
    cli("learn", site.url + "api", "--example", "name=Reel", "--example", "price=30", "-o", "rule.toml")
    assert [row["price"] for row in cli("scrape", "rule.toml", "--format", "jsonl").rows()] == [12.5, 30, 8]


def test_with_no_example_the_main_list_is_proposed(shop):
    cli("crawl", shop.url)
    cli("learn", shop.url + "trending", "-o", "rule.toml")
    rows = cli("scrape", "rule.toml", "--format", "jsonl").rows()
    assert len(rows) == 6 and {"name", "language", "stars"} <= rows[0].keys()
    assert "has no list or table" in error_of("learn", shop.url + "shop/item/1")


def test_a_field_that_is_not_on_the_page_is_named_and_left_out(shop):
    cli("crawl", shop.url)
    done = cli("learn", shop.url + "shop/", "--example", f"name={PRODUCTS[0]}", "--example", "colour=Mauve")
    assert 'colour is left out: "Mauve" is not' in done.err and "colour" not in done.out
    assert "No field could be learnt" in error_of("learn", shop.url + "shop/", "--example", "colour=Mauve")


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("separator", ",;\t")
def test_examples_as_people_save_them(site, form, separator):
    site.update(
        {"/": links("/b/1", "/b/2", "/b/3")} | {f"/b/{n}": f"<h1>Café {n}</h1><p>Pages: {n}00" for n in (1, 2, 3)}
    )
    cli("crawl", site.url)
    rows = [["My examples"], ["_URL", "Name", "pages:integer"], [site.url + "b/1", "Café 1", "100"], ["", "", ""]]
    write_files({"examples.csv": SAVED_FORMS[form]("\n".join(map(separator.join, rows)))})
    cli("learn", "examples.csv", "-o", "rule.toml")
    assert sorted(row["pages"] for row in cli("scrape", "rule.toml", "--format", "jsonl").rows()) == [100, 200, 300]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("url,name\nhttp://a.example/,x", "has no _url column"),
        ("_url,name\nhttp://a.example/,x,y", "line 2: 'y' is under no heading"),
        ("_url,name\n,x", "line 2: it has no _url"),
        ("_url,name:colour\nhttp://a.example/,x", "The type of name"),
        ('_url,name\nhttp://a.example/,"x', "a quote left open"),
        ("_url,name\nhttp://a.example/,x", "keepnet why http://a.example/"),
    ],
)
def test_wrong_examples_are_refused_with_their_place(shop, text, said):
    cli("crawl", shop.url + "trending", "--depth", "0")
    write_files({"examples.csv": text})
    assert said in error_of("learn", "examples.csv")


@given(st.lists(st.text("ab,;\"' é", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4))
def test_any_value_that_csv_can_hold_is_read_back(values):
    quoted = ",".join('"' + one.replace('"', '""') + '"' for one in values)
    examples = examples_in_csv("_url," + ",".join(f"f{at}" for at in range(len(values))) + f"\n{URL},{quoted}", "e.csv")
    assert [*examples.rows[0][1].values()] == [(" ".join(one.split()),) for one in values]


def test_a_page_s_words_stay_text_in_a_selector(store):
    label = 'It\'s "odd"] | //x[\\'
    pages = {f"{URL}{n}": f"<h1>T{n}</h1><p><b>{label}:</b> value {n}</p>" for n in range(4)}
    _, rows = learnt(store, pages, URL + "0", {"it": "value 0"})
    assert sorted(row["it"] for row in rows) == [f"value {n}" for n in range(4)]


CARS = [
    {
        "model": f"Car {letter}",
        "miles": None if at == 3 else 9000 + at,
        "colour": None if at == 2 else f"Shade {letter}",
    }
    | {"price": 500 + at, "extras": [f"{one} {letter}" for one in ("Roof", "Radio", "Jack")[: 1 + (at + 1) % 3]]}
    for at, letter in enumerate("ABCDEFGH")
]


def _facts(car, form):
    return "".join(form.format(name.title(), car[name]) for name in ("miles", "colour", "price") if car[name])


@pytest.mark.parametrize(
    "layout",
    [
        lambda car: f"<p>{_facts(car, '{}: {}<br>')}<b>Extras:</b> {', '.join(car['extras'])}</p>",
        lambda car: f"<dl><dt>Extras<dd>{'<dd>'.join(car['extras'])}{_facts(car, '<dt>{}<dd>{}')}</dl>",
        lambda car: (
            f"<table><tr>{_facts(car, '<th>{0}')}<th>Extras<tr>{_facts(car, '<td>{1}')}<td>{'<br>'.join(car['extras'])}"
        ),
    ],
    ids=["lines", "terms", "columns"],
)
def test_facts_that_come_and_go_and_lists_of_values(store, layout):
    pages = {f"{URL}car/{at}": f"<h1>{car['model']}</h1>{layout(car)}" for at, car in enumerate(CARS)}
    _, rows = learnt(store, pages, [{"_url": url} | car for url, car in zip(pages, CARS[:2], strict=False)])
    assert sorted(rows, key=lambda row: row["model"]) == CARS


@pytest.mark.parametrize(
    "row", ["<tr><td>{model}<td>{colour}<td>{price}", "<tr><td><b>{model}</b><td>{price}{second_row}"]
)
def test_a_table_without_classes_gives_an_item_for_each_row(store, row):
    def html(car):
        second_row = f"<tr><td colspan=2><i>{car['colour']}</i>" * bool(car["colour"])
        return row.format(**car | {"colour": car["colour"] or "", "second_row": second_row})

    wanted = [{name: car[name] for name in ("model", "colour", "price")} for car in CARS]
    assert learnt(store, f"<table>{''.join(map(html, CARS))}</table>", URL, wanted[0])[1] == wanted


def test_an_example_settles_how_dates_are_written(store):
    pages = {f"{URL}{day}": f"<h1>Film {day}</h1><p>Out on <b>0{day}/02/2005</b>" for day in (1, 3, 4)}
    _, rows = learnt(store, pages, URL + "1", {"out": "2005-02-01"})
    assert sorted(str(row["out"]) for row in rows) == ["2005-02-01", "2005-02-03", "2005-02-04"]
