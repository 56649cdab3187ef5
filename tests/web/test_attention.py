"""What the dashboard leads with, and what a page's versions say."""

import re

import pytest
from support.admin import serving
from support.pdfs import pdf, served
from support.running import cli, crawl, wait_until, write_files
from support.shops import MAINTENANCE, RULE, Hook, Shop, save_alert
from support.site import links, redirect, reply

pytestmark = pytest.mark.slow


def concerns(admin, path="/dashboard/"):
    return re.findall(r'<div class="concern .*?<b>(.*?)</b>', admin.get(path).text, re.DOTALL)


def test_each_trouble_is_named_until_it_is_over(site, other, dead_url, monkeypatch):
    shop, hook = Shop(site), Hook(other)
    save_alert(hook.url)
    shop.crawl()
    other["/"] = links("/a", "/b", "/c")
    with serving() as admin:
        admin.log_in()
        assert "Nothing needs attention" in admin.get("/dashboard/").text
        shop.prices["Rod"], hook.status = 1, 500
        shop.crawl()
        shop.instead["*"] = reply(MAINTENANCE)
        shop.crawl("--min-pages", "2", status=3)
        check = admin.post("/crawls/new/check/", urls=other.url, name="docs", run="").url
        admin.wait_for(check, "finished")
        admin.wait_for(
            admin.post("/crawls/new/crawl/", urls=dead_url, name="dead", max_retries=0, run="").url, "failed"
        )
        assert sorted(concerns(admin)) == [
            "Run 3 of shop is quarantined",
            "The alert watch could not send 2 messages",
            "The crawl dead could not start",
            "docs found 3 broken links in run 1",
        ]
        assert re.search(r"Link report.*of run 1, \d{4}-\d\d-\d\d", admin.get(check).text)
        assert re.findall(
            r'/">(\w+)</a>', admin.get("/crawls/?state=needs+attention&q=D").text.partition("<tbody>")[2]
        ) == [
            "dead",
            "docs",
        ]

        hook.status = 200
        admin.post("/alerts/watch/act/", action="retry")
        admin.post("/crawls/1/act/", action="accept")
        wait_until(lambda: not {"Run", "alert"} & {*" ".join(concerns(admin)).split()}, pause=0.2)
        assert ("changed", "Rod") in hook.events()


def test_a_rule_that_lost_a_field_says_so_wherever_it_is_shown(site):
    shop = Shop(site)
    for shop.look in ("old", "new price"):
        shop.crawl()
    write_files({"rule.toml": RULE})
    cli("apply", "rule.toml")
    with serving() as admin:
        admin.log_in()
        wait_until(lambda: concerns(admin), pause=0.2)
        for path in ("/dashboard/", "/rules/products/", "/rules/products/items/"):
            assert concerns(admin, path) == ["The rule products went empty in run 2 of shop"]
        assert "went empty" in admin.get("/rules/").text


def test_work_that_waits_with_no_worker(site, make_shared_store):
    make_shared_store("folder")
    with serving() as admin:
        admin.log_in()
        admin.post("/crawls/new/crawl/", urls=site.url, run="")
        wait_until(lambda: concerns(admin) == ["1 page to fetch, and no worker to do it"], pause=0.2)


def test_a_diff_says_when_a_pdf_or_a_redirect_changed(site):
    site.update({"/": links("/terms.pdf", "/moved"), "/a": "a", "/b": "b"})
    for days, target in ((30, "a"), (14, "b")):
        site["/terms.pdf"], site["/moved"] = served(pdf(f"Returns within {days} days")), redirect(f"/{target}")
        crawl(site)
    with serving() as admin:
        admin.log_in()
        found = (admin.get(f"/pages/?q={site.url}{path}").markup for path in ("terms.pdf", "moved"))
        terms, moved = (admin.get(re.search(r"/pages/\d+/", text)[0] + "?tab=versions").text for text in found)
    assert "The PDF changed." in terms and "within <mark>14</mark> days" in terms
    assert f"redirected to {site.url}a with 302. Now it redirected to {site.url}b" in moved
