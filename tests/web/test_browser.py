"""Whole jobs in the admin, in real Chromium: on a laptop's store, and on PostgreSQL with workers."""

import csv
import io
import re
from pathlib import Path

import lxml.html
import pandas
import pytest
from support.admin import RuleEditor, browsing, log_in, serving
from support.programs import browser_page, docs, nginx
from support.running import cli, crawl, wait_until, write_files
from support.shops import Hook
from support.site import reply
from support.workers import Worker, wait_for_workers

from keepnet.demo.site import PRODUCTS, REDESIGNED, price_of

pytestmark = pytest.mark.slow

# Each is a page of PostgreSQL's manual, and the title of a table on it.
TABLES = {
    "datatype-character": "Character Types",  # of three rows, in a manual with thousands
    "datatype-numeric": "Numeric Types",
    "errcodes-appendix": "PostgreSQL Error Codes",  # codes that look like numbers, and rows that are titles
    "datatype-datetime": "Date Input",  # one of several, with dates that must stay as written
    "gist-builtin-opclasses": "Built-in GiST Operator Classes",  # row spans
    "explicit-locking": "Conflicting Lock Modes",  # two rows of headings, and empty cells
    "multibyte": "PostgreSQL Character Sets",
    "transaction-iso": "Transaction Isolation Levels",
    "limits": "PostgreSQL Limitations",
    "functions-math": "Mathematical Operators",  # one column
}


@pytest.fixture(params=["sqlite", "workers"])
def page(request):
    """Logged in to a server with an empty store."""
    if request.param == "sqlite":
        with serving() as admin, browsing(admin) as page:
            yield page
        return
    request.getfixturevalue("make_shared_store")("folder")
    with Worker() as worker, serving() as admin, browsing(admin) as page:
        wait_for_workers(worker)
        yield page


def start_crawl(page, urls, name, reach):
    page.goto("/crawls/")
    page.click("text=New crawl")
    page.fill("[name=urls]", urls)
    page.fill("[name=name]", name)
    page.click(f"text={reach}")
    page.click("text=Save and run")
    page.wait_for_selector("#state:text-is('finished')")
    return page.url


def run_again(page, path, number):
    page.goto(path)
    page.click("text=Run now")
    page.wait_for_selector(f"h2:text-is('Run {number}')")


def downloaded(page, rule):
    page.goto(f"/rules/{rule}/items/")
    with page.expect_download() as download:
        page.click("text=Download CSV")
    with download.value.path().open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_price_is_picked_followed_watched_and_mended(page, shop, site):
    def saved_prices():
        return {row["name"]: (float(row["price"]), row["link"]) for row in downloaded(page, "products")}

    def true_prices():
        return {name: (price_of(at, shop.day), f"{shop.url}shop/item/{at}") for at, name in enumerate(PRODUCTS)}

    hook, days = Hook(site), [REDESIGNED.start - before for before in (7, 4, 1, 0)]
    shop.day = days[0]
    path = start_crawl(page, shop.url + "shop/", "shop", "This folder")
    page.click("text=Make rows from its pages")
    editor = RuleEditor(page)
    editor.pick("span.name", 2)
    editor.press("Take its link")
    editor.pick("span.price", 5)
    assert editor.count() == "24 rows from 3 pages"
    editor.press("this page")
    assert editor.count() == "8 rows from 1 page"
    editor.press("Undo")
    editor.save("products")
    assert saved_prices() == true_prices()

    shop.day = days[1]
    run_again(page, path, 2)
    page.click("text=Items of products")
    page.click(f"tr:has-text('{PRODUCTS[1]}') >> text=History")
    first, second, third = (price_of(1, day) for day in days[:3])
    assert [text.split()[0] for text in page.locator("#history td:nth-child(3)").all_inner_texts()] == [
        str(second),
        str(first),
    ]
    assert page.locator("svg.plot circle").count() == 2

    page.click("text=Set an alert on it")
    page.click("text=price changes")
    page.wait_for_selector(f"#sent:not([aria-busy]) >> text=price: {first} → {second}")
    page.fill("[name=notify]", hook.url)
    page.click("text=Save the alert")
    page.wait_for_selector("text=It begins with the next run")
    shop.day = days[2]
    run_again(page, path, 3)
    wait_until(lambda: hook.taken)
    ((event,),) = (message["events"] for message in hook.taken)
    assert (event["key"], event["old"]["price"], event["new"]["price"]) == (PRODUCTS[1], second, third)

    shop.day = days[3]
    run_again(page, path, 4)
    page.goto("/dashboard/")
    page.click(".concern:has-text('products went empty in run 4') >> text=Mend")
    page.wait_for_selector(f"#mended td:text-is('{price_of(1, shop.day)}')")
    assert cli("scrape", "products").rows() == [], "nothing is saved yet"
    page.click("text=Save the mended rule")
    page.wait_for_selector("#state:text-is('saved')")
    assert saved_prices() == true_prices()
    page.goto("/dashboard/")
    page.wait_for_selector("text=Nothing needs attention")

    page.goto("/pages/?q=wading+boots+-lasting")
    assert page.inner_text("#words .hit >> nth=0 >> mark >> nth=0").lower() == "wading"


def squeezed(value):
    return re.sub(r"\s", "", "" if value is None else str(value))


def true_rows(path, title):
    """Reads a table with pandas, which fills in spans in its own way."""
    (table,) = lxml.html.parse(path).xpath("//table[@summary=$title]", title=title)
    markup = io.StringIO(lxml.html.tostring(table, encoding="unicode"))
    (frame,) = pandas.read_html(markup, keep_default_na=False, thousands=None)
    return [list(map(squeezed, row)) for row in frame.to_numpy()]


def test_ten_tables_of_a_real_manual(page):
    manual = docs("postgresql-doc-15")
    for name in (*(f"{name}.html" for name in TABLES), "stylesheet.css"):
        write_files({f"site/{name}": (manual / name).read_bytes()})
    with nginx(Path("site").absolute()) as site:
        start_crawl(page, " ".join(f"{site.url}{name}.html" for name in TABLES), "manual", "Only this page")
    for number, (name, title) in enumerate(TABLES.items()):
        editor, truth = RuleEditor.on(page, f"{site.url}{name}.html"), true_rows(manual / f"{name}.html", title)
        cells = f"table[summary='{title}'] > tbody > tr:nth-child({1 + (name == 'errcodes-appendix')}) > td"
        if number % 3 == 0:
            editor.press(f"Table: {title}")
        elif number % 3 == 1 and all(truth[0]):
            for column in range(len(truth[0])):
                editor.pick(cells, column)
        else:
            editor.pick(cells)
            editor.press("Take the whole table")
        assert editor.count() == f"{len(truth)} rows from 1 page"
        editor.save(name)
        rows = [[value for key, value in row.items() if key[0] != "_"] for row in cli("scrape", name).rows()]
        assert [list(map(squeezed, row)) for row in rows] == truth


def test_the_editor_works_from_the_keyboard_and_hides_an_overlay(site):
    items = "".join(f"<li><b>Rod {n}</b> <i>${n}.50</i>" for n in range(1, 4))
    site["/"] = f"<ul>{items}</ul><div style='position: fixed; inset: 0; background: grey'><p>Cookies?</p></div>"
    crawl(site)
    with serving() as admin, browsing(admin) as page:
        editor = RuleEditor.on(page, site.url)
        editor.press("Hide an overlay")
        editor.pick("p")
        page.focus("#undo")
        for key in ("Tab", "ArrowDown", "Enter", "ArrowDown", "Enter"):
            page.keyboard.press(key)
            editor.wait()
        page.locator("#fields [data-is=name]").first.fill("rod")
        page.keyboard.press("Enter")
        editor.wait()
        page.focus("#name")
        page.keyboard.press("Enter")
        page.wait_for_url("**/rules/items/")
    assert [(row["rod"], row["price"]) for row in cli("scrape", "items").rows()] == [
        (f"Rod {n}", n + 0.5) for n in range(1, 4)
    ]


def test_a_stored_page_runs_and_loads_nothing(site, other):
    site["/"] = f"""<meta http-equiv=refresh content="0;url={other.url}refresh">
        <link rel=prefetch href="{other.url}hint"><link rel=stylesheet href="/s.css">
        <style>@import "{other.url}css"; p {{ background: url({other.url}bg) }}</style>
        <h1 onclick="this.remove()">Kept</h1><p><a href="{other.url}link">link</a></p><img src="{other.url}i.png">
        <img id=own data-src="/i.svg"><iframe src="{other.url}frame"></iframe>
        <script>document.querySelector("h1").textContent = "Ran"</script>"""
    site["/s.css"] = reply('@import "t.css";', type="text/css")
    site["/t.css"] = reply("h1 { color: rgb(1, 2, 3) } /* </style><img src=x> */", type="text/css")
    site["/i.svg"] = reply('<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>', type="image/svg+xml")
    crawl(site, "-p")
    site.log.clear()
    with serving() as admin, browser_page(admin.origin) as page:
        # Unlike an outside host, the other server could be reached, so its silence means something.
        log_in(page, admin.origin)
        page.goto("/pages/?q=" + site.url)
        page.click("tbody a")
        stored = page.frame_locator("iframe")
        stored.locator("a").click()
        stored.locator("h1").click()
        page.wait_for_load_state("networkidle")
        assert stored.locator("h1").inner_text() == "Kept"
        assert stored.locator("h1").evaluate("(h1) => getComputedStyle(h1).color") == "rgb(1, 2, 3)"
        assert stored.locator("#own").evaluate("(image) => image.naturalWidth") == 7
        page.goto(page.url + "frame/", wait_until="networkidle")
        assert page.inner_text("h1") == "Kept"
    assert other.log == site.log == []
