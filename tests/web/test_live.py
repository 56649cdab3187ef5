"""Pages that change by themselves, and the SQL console, in Chromium."""

import csv
import threading

import pytest
from support.admin import ENDLESS, browsing, log_in, serving
from support.running import children_of, crawl, wait_until
from support.site import after, hang, links

pytestmark = pytest.mark.slow


def test_a_live_page_goes_on_under_focus_and_says_when_it_cannot(site):
    may_answer = threading.Event()
    site.update({"/": links("/held", "/slow"), "/held": after(may_answer, "held"), "/slow": hang})
    with serving() as admin, browsing(admin) as page:
        admin.log_in()
        page.set_viewport_size({"width": 390, "height": 500})
        page.goto(admin.post("/crawls/new/crawl/", urls=site.url, timeout="1h", run="").url)
        page.wait_for_selector(f"#newest a:text-is('{site.url}')")
        page.focus("[value=stop]")
        page.locator("h2:text-is('Runs')").scroll_into_view_if_needed()
        may_answer.set()
        page.wait_for_selector(f"#newest a:text-is('{site.url}held')")
        assert page.evaluate("document.activeElement.value") == "stop"
        assert page.locator("[value=stop]").bounding_box()["y"] < 0, "it is still scrolled"

        page.context.clear_cookies()
        page.wait_for_selector("#connection >> text=Your login has ended. This page is as it was at")
        log_in(page.context.new_page(), "/")
        page.bring_to_front()
        page.wait_for_selector("#connection", state="hidden")
        admin.child.terminate()
        page.wait_for_selector("#connection >> text=The server can't be reached. This page is as it was at")


def test_the_console_cancels_goes_back_and_downloads_whole_cells(site):
    def run(query, button="Run"):
        page.fill("[name=query]", query)
        page.click(f"button:text-is('{button}')")

    site["/"] = "home"
    crawl(site)
    with serving(KEEPNET_SQL_SECONDS="1000") as admin, browsing(admin) as page:
        page.goto("/sql/")
        run(ENDLESS)
        wait_until(lambda: children_of(admin.child.pid))
        admin.log_in()
        assert ">42</td>" in admin.post("/sql/", query="SELECT 42").text, "another goes on meanwhile"
        page.click("text=Cancel")
        page.wait_for_selector("text=The query was cancelled")
        wait_until(lambda: not children_of(admin.child.pid))

        run("DESCRIBE pages")
        page.wait_for_selector("#result td:text-is('text')")
        page.click("#nav-sidebar a[href='/rules/']")
        page.go_back()
        page.wait_for_selector("#result td:text-is('text')")

        with page.expect_download() as download:
            run("SELECT repeat('x', 120000) AS long", "Download CSV")
        with download.value.path().open(newline="") as file:
            assert list(csv.reader(file)) == [["long"], ["x" * 120_000]]
