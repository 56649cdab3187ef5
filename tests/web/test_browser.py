"""The admin, in real Chromium."""

import csv
from contextlib import contextmanager

import pytest
from support.admin import PASSWORD, serving
from support.programs import browser_page
from support.running import crawl
from support.site import links, reply

from keepnet.demo.site import PRODUCTS, price_of

pytestmark = pytest.mark.slow


@contextmanager
def logged_in():
    with serving() as admin, browser_page() as page:
        errors = []
        page.on("pageerror", errors.append)
        page.on(
            "request", lambda request: request.url.startswith((admin.origin, "data:")) or errors.append(request.url)
        )
        page.goto(admin.origin)
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", PASSWORD)
        page.click("[type=submit]")
        page.wait_for_url("**/dashboard/")
        yield page, admin.origin, errors


def test_from_an_empty_store_to_a_csv_and_a_query(shop):
    with logged_in() as (page, origin, errors):
        page.click("text=New crawl")
        page.fill("[name=urls]", shop.url + "shop/")
        page.fill("[name=name]", "shop")
        page.click("summary:text-is('Scope')")
        page.check("[name=no_parent]")
        page.click("text=Save and run")
        page.wait_for_selector("#state:text-is('finished')")

        page.goto(origin + "/rules/-/new/")
        page.wait_for_selector("#stored[data-ready^='/pages']")
        stored = page.frame_locator("#stored")
        for selector in ("span.name", "span.price"):
            stored.locator(selector).nth(2).click()
            assert page.input_value("#selector") == selector
            page.click("#add")
        page.wait_for_selector(f"#preview td:text-is('{price_of(0, 0)}')")
        assert 'each = "div#listtable ul > li"' in page.input_value("#text")
        page.click("button:text-is('Save')")
        page.wait_for_selector("#state:text-is('saved')")

        page.click("a:text-is('Items')")
        page.wait_for_selector("#series svg")
        with page.expect_download() as download:
            page.click("text=Download CSV")
        with download.value.path().open(newline="") as file:
            assert {row["name"]: float(row["price"]) for row in csv.DictReader(file)} == {
                name: price_of(index, 0) for index, name in enumerate(PRODUCTS)
            }

        page.goto(origin + "/sql/")
        page.fill("[name=query]", "SELECT count(*) FROM items")
        page.click("button:text-is('Run')")
        assert page.inner_text("#result td") == "24"
        page.goto(origin + "/dashboard/")
        page.wait_for_selector("svg.plot")
        assert errors == []


LISTS = {
    "table": "<table><tr><th>Name<th>Size</tr>" + "<tr><td><u>a</u><td>b</tr>" * 4,
    "cards": "<div class=card><p>a<p><u>b</u><p>c</div>" * 4,
    "stripes": "<ul>" + "<li class=odd><u>a</u><li class=even><u>b</u>" * 2,
    "nested": "<ul>" + ("<li>group<ul>" + "<li><u>a</u>" * 3 + "</ul>") * 3,
    "ids": "".join(f"<article><u id=title-{number}>a</u></article>" for number in range(4)),
}


def test_a_click_finds_every_item_of_a_list(site):
    site.update({"/": links(*LISTS)} | {f"/{name}": page for name, page in LISTS.items()})
    crawl(site)
    with logged_in() as (page, origin, errors):
        for name, markup in LISTS.items():
            page.goto(f"{origin}/pages/?q={site.url}{name}")
            page.click("tbody a")
            page.click("text=Make a rule")
            page.wait_for_selector("#stored[data-ready^='/pages']")
            for _ in range(2):
                page.frame_locator("#stored").locator("u").nth(1).click()
                page.click("#add")
            page.wait_for_selector("#preview th:nth-child(2)")
            assert sum(map(bool, page.locator("#preview td:first-child").all_inner_texts())) == markup.count("</u>"), (
                name
            )
        assert errors == []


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
    with serving() as admin, browser_page() as page:
        # Unlike an outside host, the other server could be reached, so its silence means something.
        page.goto(admin.origin + "/login/?next=/pages/%3Fq=" + site.url)
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", PASSWORD)
        page.click("[type=submit]")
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
