import time

import pytest
from support.running import cli, crawl, error_of, write_files
from support.site import links, reply, reset

import keepnet
from keepnet import clock


def run(site, *flags):
    """Gives a moment after this run and before the next."""
    crawl(site, "--name", "s", "--max-retries", 0, *flags)
    moment = clock.iso(clock.now())
    time.sleep(0.003)
    return moment


def view(site, **which):
    with keepnet.open() as store:
        return {
            page.url.removeprefix(site.origin): page.text for page in store.pages("s", **which) if page.status == 200
        }


@pytest.fixture
def first(site):
    site.update({"/": links("/list", "/b", "/c"), "/list": links("/a"), "/a": "a1", "/b": "b1", "/c": "c1"})
    return run(site)


def test_which_pages(site, first):
    site.update({"/": links("/list", "/b", "/d"), "/a": "a2", "/d": "d1"})
    del site["/b"]
    run(site)
    assert {path: text for path, text in view(site).items() if text[-1].isdigit()} == {"/a": "a2", "/d": "d1"}
    assert view(site, at=first) == view(site, run=1) == view(site, until=first)
    assert view(site, at=first)["/c"] == "c1"
    assert len(cli("export", "s", "--history").rows()) == 10
    assert {row["run"] for row in cli("export", "s", "--since", clock.iso(clock.now() + 1000)).rows()} == set()
    assert "no run 9" in error_of("export", "s", "--run", 9)
    assert "one way" in error_of("export", "s", "--run", 1, "--history")


@pytest.mark.parametrize("trouble", [reset, reply(status=503), reply(status=429)], ids=["reset", "503", "429"])
def test_trouble_hides_neither_a_page_nor_what_lies_behind_it(site, first, trouble):
    before = view(site)
    site["/list"] = trouble
    for _ in range(2):
        run(site)
        assert view(site) == before
    assert cli("export", "s", "--changed-since", 1).rows() == []


def test_a_partial_run_removes_nothing_and_a_page_can_come_back(site, first):
    before, home = view(site), links("/list", "/b", "/c")
    run(site, "--max-pages", 1)
    assert view(site) == before
    site["/"] = "empty"
    run(site)
    assert view(site) == {"/": "empty"}
    site["/"] = home
    run(site)
    assert view(site) == before
    changes = [(one["change"], one["first_run"]) for one in cli("history", site.url + "a", "--format", "json").json()]
    assert changes == [("added", 1), ("removed", 3), ("added", 4)]


def test_versions_and_show_at(site, first):
    for page in ("a1", "<!-- token -->a1", reset, "a2"):
        site["/a"] = page
        run(site)
    with keepnet.open() as store:
        versions = [(one.change, one.first_run, one.last_run) for one in store.history(site.url + "a")]
    assert versions == [("added", 1, 2), ("markup", 3, 3), ("failed", 4, 4), ("changed", 5, 5)]
    assert "1-2" in cli("history", site.url + "a").out
    assert (cli("show", site.url + "a", "--at", first).out, cli("show", site.url + "a").out) == ("a1", "a2")


def test_changed_since_feeds_an_index(site, first):
    site.update({"/": links("/list", "/b", "/d"), "/a": "<h1>New</h1>", "/b": "<!-- token -->b1", "/d": "d1"})
    run(site)
    rows = cli("export", "s", "--changed-since", 1, "--with", "markdown").rows()
    assert {row["url"].removeprefix(site.origin): (row["change"], row["markdown"]) for row in rows} == {
        "/": ("changed", " ".join(f"[link]({site.url}{path})" for path in ("list", "b", "d"))),
        "/a": ("changed", "# New"),
        "/c": ("removed", None),
        "/d": ("added", "d1"),
    }


def test_diff_of_text_and_of_items(site):
    write_files(
        {
            "r.toml": "[rule.r]\neach = 'li'\nkey = 'name'\n"
            "[rule.r.fields]\nname = 'b'\nprice = { css = 'i', type = 'number' }"
        }
    )
    cli("apply", "r.toml")
    site["/"] = "<li><b>net</b> <i>5</i><li><b>rod</b> <i>9</i><li><b>hook</b> <i>1</i>"
    run(site)
    assert "no earlier run" in error_of("diff", "s")
    site["/"] = "<li><b>hook</b> <i>1</i><li><b>net</b> <i>6</i><li><b>\x1b[2Jreel</b> <i>7</i>"
    run(site)
    found = cli("diff", "s", "--format", "json").json()
    assert [(item["key"]["name"][-3:], item["change"]) for item in found["items"]] == [
        ("net", "changed"),
        ("rod", "removed"),
        ("eel", "added"),
    ]
    text = cli("diff", "s").out
    assert "~ net  price: 5 → 6" in text and "- rod 9" in text.replace("* ", "") and "\x1b" not in text
    assert "\x1b[31m" in cli("diff", "s", "--color", "always").out
