from pathlib import Path

import duckdb
import pytest
from support.running import SAVED_FORMS, cli, crawl, error_of, write_files
from support.site import numbered_pages

import keepnet
from keepnet.demo.server import SampleServer
from keepnet.demo.site import PRODUCTS, price_of
from keepnet.store.reading.bodies import Body

LIST = "`shop.div#listtable ul li`"


@pytest.fixture(scope="module")
def shop_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "rule.toml").write_text("[rule.products]\neach = 'li'\n[rule.products.fields]\nname = '.name'")
    with SampleServer() as server:
        for server.day in range(3):
            keepnet.crawl(server.url + "shop/", name="shop", no_parent=True, store=folder / "store")
    with keepnet.open(folder / "store") as store:
        store.apply(folder / "rule.toml")
    return folder / "store"


@pytest.fixture
def ask(shop_store, monkeypatch):
    monkeypatch.setenv("KEEPNET_STORE", str(shop_store))
    with keepnet.open() as store:
        yield lambda query, **which: [tuple(row.values()) for row in store.sql(query, **which)]


@pytest.fixture
def reads(monkeypatch):
    """The URLs whose bodies this process reads."""
    urls, real = [], Body.document
    monkeypatch.setattr(Body, "document", lambda body, **options: urls.append(body.url) or real(body, **options))
    return urls


def test_the_query_of_the_contract(ask):
    rows = cli("sql", "SELECT `span.name`, `span.price` FROM `shop.div#listtable ul li `").rows()
    assert rows == [
        {"span.name": name, "span.price": f"${price_of(index, 2):.2f}"} for index, name in enumerate(PRODUCTS)
    ]


QUERIES = {
    f"SELECT count(*) FROM {LIST} WHERE `span.name` LIKE 'Keepnet%'": [(3,)],
    f"SELECT count(*) FROM {LIST} GROUP BY _url": [(8,)] * 3,
    f"SELECT max(number(`span.price`)) FROM {LIST}": [(max(price_of(index, 2) for index in range(24)),)],
    f"SELECT count(*) FROM {LIST} a JOIN {LIST} b ON a.`.name` < b.`span.name`": [(24 * 23 // 2,)],
    f"SELECT count(*) FROM {LIST} l JOIN `shop.main` m ON m.`h1` = l.`.name` JOIN pages p ON p.url = m._url": [(24,)],
    f"SELECT count(*) FROM {LIST} a JOIN {LIST} b USING (`.name`)": [(24,)],
    f"WITH t AS (SELECT * FROM {LIST}) SELECT min(`.name`) FROM t": [("Bait bucket, large",)],
    f"WITH pages AS (SELECT `a@href` AS `the link` FROM {LIST}) SELECT `the link` FROM pages LIMIT 1": [
        ("/shop/item/0",)
    ],
    f"SELECT rank() OVER (ORDER BY `.name`) AS r FROM {LIST} ORDER BY r DESC LIMIT 1": [(24,)],
    f"SELECT `.name`, `.NAME` FROM {LIST} LIMIT 1": [("Landing net, small", None)],
    f"SELECT count(*) FROM pages p LEFT JOIN {LIST} l ON l._url = p.url WHERE l._url IS NULL": [(24,)],
    f"SELECT count(*) FROM pages p WHERE EXISTS (SELECT 1 FROM {LIST} WHERE `.name` = p.title)": [(24,)],
    "SELECT count(*) FROM pages a, pages b WHERE a.url LIKE '%/0' AND b.url LIKE '%/1_'": [(10,)],
    "SELECT count(*) FROM (SELECT 1 FROM pages WHERE url LIKE '%/0' UNION ALL SELECT 1 FROM pages)": [(28,)],
    "SELECT '`not.a table`' AS x -- nor `this`\n;": [("`not.a table`",)],
    "SELECT status, count(*) FROM `pages` WHERE crawl = 'shop' GROUP BY 1": [(200, 27)],
    "SELECT count(*) FROM main.pages WHERE markdown LIKE '%# Cork float%' AND text LIKE '%Made to last%'": [(3,)],
    "SELECT run, count(*) FROM captures GROUP BY 1 ORDER BY 1": [(1, 27), (2, 27), (3, 27)],
    "SELECT count(*) FROM links WHERE target LIKE '%/item/%'": [(24,)],
    "SELECT run, state, pages FROM runs WHERE run = 2": [(2, "finished", 27)],
    "SELECT count(name) FROM products WHERE _fetched_at <= now()": [(24,)],
    "SELECT number('1 299,00 zł'), number('1.299', 'de'), number('1.299'), number(1.299)": [(1299, 1299, None, 1.299)],
    "SELECT (SELECT count(*) FROM main.pages) FROM pages WHERE url LIKE '%/0'": [(27,)],
    "WITH Pages AS (SELECT url FROM pages LIMIT 1) SELECT count(*) FROM pages, pages other": [(1,)],
    "PIVOT `shop.main` ON _run IN (3) USING count(`h1`) GROUP BY _crawl": [("shop", 27)],
    "SELECT _text FROM `shop.title` LIMIT 1": [("Shop, page 1",)],
}


@pytest.mark.parametrize("query", QUERIES)
def test_sql(ask, query):
    assert ask(query) == QUERIES[query]


def test_history_and_frames(ask):
    query = f"SELECT number(`.price`) AS price FROM {LIST} WHERE `.name` = '{PRODUCTS[1]}' ORDER BY _fetched_at"
    prices = [price_of(1, day) for day in range(3)]
    with keepnet.open() as store:
        rows = store.sql(query, history=True)
        assert (
            [row["price"] for row in rows]
            == list(rows.to_pandas()["price"])
            == list(rows.to_polars()["price"])
            == prices
        )
    cli("sql", query, "--run", 1, "-o", "out.parquet")
    assert duckdb.read_parquet("out.parquet").fetchall() == [(prices[0],)]


def test_conditions_on_url_and_time_spare_the_other_bodies(ask, reads):
    assert len(ask(f"SELECT `.name` FROM {LIST} WHERE _url LIKE '%page=2' AND `.name` != ''")) == 8
    assert len(reads) == 1
    assert ask(f"SELECT `.name` FROM {LIST} WHERE _fetched_at < '2001-01-01'", history=True) == []
    assert len(ask(f"SELECT text FROM pages WHERE url = '{reads[0]}'", history=True)) == 3
    assert len(reads) == 4


def test_limit_stops_the_scan(site, reads):
    numbered_pages(site, 1500)
    crawl(site, "--name", "big")
    assert len(cli("sql", "SELECT `title` FROM `big.head` LIMIT 2", "--processes", 1).rows()) == 2
    assert len(reads) < 200


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_query_from_a_file_or_standard_input(ask, form):
    write_files({"q.sql": (data := SAVED_FORMS[form]("-- count\nselect count(*) as n\nfrom PAGES;\n"))})
    assert cli("sql", "--file", "q.sql").rows() == cli("sql", stdin=data).rows() == [{"n": 27}]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELEC 1", ["syntax error", "^"]),
        ("SELECT titel FROM pages", ["title", "^"]),
        ("SELECT 1 FROM page", ["The tables are pages"]),
        ("SELECT `a[` FROM `shop.li`", ["`a[`", "not a CSS selector"]),
        ("SELECT 1 FROM `shpo.li`", ["Did you mean shop?"]),
        ("SELECT `a FROM pages", ["never closed"]),
        ("DROP TABLE pages", ["one SELECT"]),
        ("SELECT number('1', 'xx')", ["no locale"]),
        ("SELECT title::INT FROM pages", ["Could not convert"]),
    ],
)
def test_a_wrong_query_is_explained_and_the_old_output_stays(ask, query, words):
    Path("out.csv").write_text("old")
    message = error_of("sql", query, "-o", "out.csv")
    assert [word for word in words if word not in message] == []
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_show_and_describe(ask):
    assert {"pages", "products"} <= {name for (name,) in ask("SHOW TABLES")}
    assert ask("DESCRIBE pages")[0][:2] == ("url", "VARCHAR")
