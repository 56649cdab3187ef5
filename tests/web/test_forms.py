"""The admin's forms, in Chromium: they change only what was touched, and lose nothing that was typed."""

from contextlib import suppress
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.admin import RuleEditor, browsing, log_in, serving
from support.running import cli, wait_until, write_files
from support.shops import RULE, Hook, Shop, save_alert
from support.site import hang, in_turn, links

import keepnet
from keepnet.api.resources import alerts, crawls, rules
from keepnet.settings import secrets
from keepnet.settings.schema import build, options_of, read_values

pytestmark = pytest.mark.slow

AWKWARD = st.text(st.sampled_from(" \t\r\n\x0b\x85\u2028\xa0a1/,=:<&\"'é😀"), max_size=6)
AMOUNTS = st.one_of(st.integers(0, 1000), st.floats(0, 1000)).map(str)
VALUES = {
    None: st.just(True),
    "N": st.integers(0, 99),
    "T": st.tuples(AMOUNTS, st.sampled_from(["ms", "s", "m", "h", "d"])).map("".join),
    "RATE": st.tuples(AMOUNTS, st.sampled_from(["/s", "/m", "/h"])).map("".join),
    "SIZE": st.tuples(AMOUNTS, st.sampled_from(["", "KB", "MB"])).map("".join),
    "SHARE": st.floats(0, 100).map("{}%".format),
    "URL": st.just("http://127.0.0.1:1/a b"),
    "LIST": st.one_of(AWKWARD, st.sampled_from(["403,500-599", "text"])),
    "K=V": st.one_of(AWKWARD.map("a={}".format), st.just("password=typed")),
    "'K: V'": st.one_of(AWKWARD.map("X-A:{}".format), st.sampled_from(["Authorization: typed", "X-B: env:BARRED"])),
    "BODY": st.sampled_from(['{"a": [1, " "]}', '{\n"token": "env:BARRED"}']),
    "USER:PASSWORD": st.sampled_from(["me:typed", "me:env:BARRED"]),
    "NAME=SELECTOR": st.just("page=+1"),
}


@st.composite
def saved_settings(draw):
    """Any that the command line could have saved, with secrets withheld as it does."""
    kind, readable = draw(st.sampled_from(["crawl", "check"])), {}
    options = options_of(own := crawls.settings_type(kind))
    for name in draw(st.permutations(sorted(options)))[:40]:
        metavar = options[name].metavar
        one = st.sampled_from(metavar.split("|")) if "|" in (metavar or "") else VALUES.get(metavar, AWKWARD)
        value = draw(st.lists(one, min_size=1, max_size=3) if options[name].repeatable else one)
        with suppress(keepnet.UsageError):
            readable |= read_values(own, {name: value})
    return kind, secrets.to_save(build(own, readable))


@pytest.fixture
def crawled(site):
    """To be asked for before `page`, whose event loop leaves no room for a crawl's."""
    Shop(site).crawl("--exclude", "item/1 ", "--rate", "1000/m", "--header", "Authorization: typed")


@pytest.fixture
def page():
    with serving() as admin, browsing(admin) as page:
        yield page


def saved_crawl():
    (saved,) = cli("status", "--format", "json").json()["crawls"]
    return saved


def open_settings(page, path):
    page.goto(path)
    page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")


def save(page, button="[name=save]"):
    with page.expect_navigation():
        page.click(button)
    return page.inner_text("body")


def test_opening_and_saving_leaves_any_settings_as_they_were(page):
    numbers = count()

    @settings(max_examples=12)
    @given(saved_settings())
    def check(drawn):
        kind, values = drawn
        first = crawls.Definition(kind, f"c{next(numbers)}", ["http://127.0.0.1:1/a,b"], values, None, "CET")
        with keepnet.open() as store:
            crawl = crawls.save(store, first, None)
            before = crawls.definition_of(store, crawl)
            page.goto(f"/crawls/{crawl.id}/edit/")
            assert "Saved c" in save(page)
            assert crawls.definition_of(store, crawls.get(store, crawl.id)) == before
            open_settings(page, f"/crawls/{crawl.id}/edit/")
            page.fill("[name=max_redirects]", "777")
            assert "Saved c" in save(page)
            after = crawls.definition_of(store, crawls.get(store, crawl.id))
            assert after == before._replace(settings=before.settings | {"max_redirects": 777})

    check()


def test_a_rule_and_an_alert_are_saved_as_they_were(crawled, page, site):
    when = 'when = " new.price < 1 "\nsecret = "env:BARRED"\non = ["removed", "added"]'
    save_alert([site.url + "hook", "env:BARRED"], when, rule=RULE + '"a b" = { css = ["i", "b"], many = true }')
    with keepnet.open() as store:
        before = alerts.get(store, "watch"), rules.get(store, "products")
        page.goto("/alerts/watch/")
        assert "Saved the alert" in save(page, "text=Save the alert")
        page.goto("/rules/products/edit/")
        RuleEditor(page).save("products")
        assert (alerts.get(store, "watch"), rules.get(store, "products")) == before


def test_a_list_keeps_its_other_lines_and_a_rate_reads_as_written(crawled, page):
    open_settings(page, "/crawls/1/edit/")
    page.fill("[name=exclude]", page.input_value("[name=exclude]") + "\n\n  b$ \n")
    assert "1000/m" in save(page)
    assert saved_crawl()["settings"]["exclude"] == ["item/1 ", "b$"]
    assert 'rate = "1000/m"' in cli("status", "shop").out


def test_a_new_crawl_in_plain_words(page, site):
    page.goto("/crawls/new/crawl/")
    page.fill("[name=urls]", f"{site.url}a v1.2/, {site.url}b/")
    page.click("text=This folder")
    page.select_option("#every", label="By a cron expression")
    page.fill("[name=schedule]", "0 3 * * * *")
    page.wait_for_selector("#times >> text=has six fields")
    page.select_option("#every", label="Every week")
    page.select_option("#weekday", label="on Friday")
    page.fill("#time", "06:30")
    page.fill("[name=timezone]", "Europe/Warsaw")
    page.wait_for_selector("#times >> text=At 06:30 on Friday, in Europe/Warsaw")
    assert [(time[:3], time[-5:]) for time in page.locator("#times li").all_inner_texts()] == [("Fri", "06:30")] * 3

    page.evaluate("document.querySelector('[name=drop]').value = 'a['")
    assert "Nothing was saved" in save(page)
    page.wait_for_function("document.activeElement.name === 'drop'")
    assert 0 < page.locator("#id_drop_error").bounding_box()["y"] < page.viewport_size["height"]
    page.fill("[name=drop]", "")
    save(page)
    saved = saved_crawl()
    assert (saved["urls"], saved["settings"]) == ([f"{site.url}a%20v1.2/", f"{site.url}b/"], {"no_parent": True})
    assert saved["schedule"] == "30 6 * * 5"


def test_an_older_tab_does_not_overwrite_a_newer_edit(crawled, page):
    newer, first = page.context.new_page(), saved_crawl()["settings"]
    for tab, values in ((page, {"depth": "1", "rate": "1/s"}), (newer, {"depth": "2", "timeout": "9s"})):
        open_settings(tab, "/crawls/1/edit/")
        for name, value in values.items():
            tab.fill(f"[name={name}]", value)
    save(newer)
    assert "changed to “2” since you opened the form" in save(page)
    assert saved_crawl()["settings"] == first | {"depth": 2, "timeout": 9}
    save(page)
    assert saved_crawl()["settings"] == first | {"depth": 1, "rate": 1, "timeout": 9}

    write_files({"old.toml": RULE, "new.toml": RULE + 'heading = "b"'})
    cli("apply", "old.toml")
    page.goto("/rules/products/edit/")
    RuleEditor(page).press("this page")
    cli("apply", "new.toml")
    assert 'heading = "b"' in save(page, "#save")
    with keepnet.open() as store:
        assert rules.get(store, "products").version == 2
        assert "Saved version 3" in save(page, "#save")
        assert rules.get(store, "products").rule.match


def test_save_and_run_twice_at_once_and_on_a_running_crawl(site):
    site["/"], site["/slow"] = links("/slow"), in_turn(hang, "done")
    with serving() as admin:
        admin.log_in()
        form = {"urls": site.url, "timeout": "1h", "run": ""}
        assert [admin.post("/crawls/new/crawl/", **form).url for _ in range(2)] == ["/crawls/1/"] * 2
        wait_until(lambda: "/slow" in site.requested)
        del form["run"]
        assert "the settings that it began with" in admin.post("/crawls/1/edit/", user_agent="A", **form).text
        assert "with the new settings" in admin.post("/crawls/1/edit/", user_agent="B", run="", **form).text
        admin.wait_for("/crawls/1/", "finished")
    assert [one.headers["user-agent"][:1] for one in site.requests_for("/slow")] == ["K", "B"]
    assert len(saved_crawl()["runs"]) == 1


def test_unsaved_work_outlasts_a_login_and_a_link(crawled, page, site):
    editor, questions = RuleEditor.on(page, site.url + "2"), []
    editor.pick("span.price")
    page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.dismiss()))
    page.click("text=Back", no_wait_after=True)
    page.context.clear_cookies()
    page.click("#save")
    page.wait_for_selector("#connection >> text=Your login has ended")
    log_in(page.context.new_page(), "/")
    editor.save("kept")
    assert (questions, len(cli("scrape", "kept").rows())) == (["beforeunload"], 8)


def test_an_alert_is_for_its_own_item_and_hears_of_a_return_below_the_limit(site, other):
    def run(first, second):
        item = "<li class=product><span class=name>{}</span><span class=price>${}</span>".format
        site["/"] = links("/2") + item("Rod", first) + item("Net", 1) + item("Line", 1)
        site["/2"] = (item("Rod", second) if second else "") + item("Reel", 1) + item("Float", 1)
        cli("crawl", site.url, "--name", "shop")

    hook = Hook(other)
    write_files({"rule.toml": RULE})
    cli("apply", "rule.toml")
    run(10, 77)
    with serving() as admin, browsing(admin) as page:
        page.goto("/rules/products/edit/")
        page.wait_for_selector("text=The key is repeated on 1 row")
        page.goto("/rules/products/items/")
        page.click("tr:has(td:text-is('77')) >> text=History")
        page.click("text=Set an alert on it")
        page.fill(".amount", "1.000")
        page.wait_for_selector("#unclear")
        page.fill(".amount", "49,50")
        page.fill("[name=notify]", hook.url)
        save(page, "text=Save the alert")
    for prices in ((9, 50), (9, None), (9, 49)):
        run(*prices)
    assert [event["new"]["price"] for message in hook.taken for event in message["events"]] == [49]


def test_a_taken_name_is_refused_and_undo_still_works(crawled, page, site):
    write_files({"rule.toml": RULE})
    cli("apply", "rule.toml")
    editor = RuleEditor.on(page, site.url + "2")
    editor.pick("span.name")
    editor.pick("span.price")
    page.fill("#name", "Products")
    page.click("#save")
    page.wait_for_selector("#refusal >> text=already a rule named Products")
    editor.press("Undo")
    assert page.input_value("#name") == "items"
    editor.press("Undo")
    editor.save("names")
    assert ["name" in row and "price" not in row for row in cli("scrape", "names").rows()] == [True] * 8
