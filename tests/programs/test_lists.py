"""Cursors, and a text in parts."""

from concurrent.futures import ThreadPoolExecutor

from hypothesis import given, settings
from hypothesis import strategies as st
from support.running import PATIENCE
from support.stored import import_pages

import keepnet
from keepnet.api.lists import changes, contents
from keepnet.api.lists.parts import cursor_text, read_cursor, take
from keepnet.api.resources import rules
from keepnet.page.sections import parts_of, sections_of
from keepnet.web.http.turns import Turns


def in_parts(make, limit, seconds):
    text, rows = "", []
    while text is not None:
        some, onward = take(make(read_cursor(text, "it")).entries, limit, seconds)
        assert len(some) <= limit
        text, rows = cursor_text(onward, "it"), rows + some
    return rows


def test_parts_of_any_size_add_up_to_the_list(tmp_path):
    with keepnet.open(create=True) as store:
        for name, day in (("a", 1), ("b", 1), ("a", 2), ("a", 3)):
            pages = {
                f"https://{name}.test/{n}": "<h1>List</h1>"
                + "".join(f"<li>{n} {k} {day * (k == 1)}" for k in range(n % 4))
                for n in range(day, 24 + day)
            }
            import_pages(store, tmp_path, pages, name, day)
        saved = rules.save(store, rules.checked("all", {"each": "li", "fields": {"text": ":scope"}}))
        choices = [{}, {"history": True}, {"run": 1}, {"at": "2026-01-02"}, {"since": "2026-01-02"}]
        diff = store.diff("a")

        @settings(max_examples=12)
        @given(st.sampled_from(choices), st.integers(1, 30), st.sampled_from([-1, 60]))
        def check(which, limit, seconds):
            items = in_parts(lambda start: contents.items(store, saved, which, start, limit), limit, seconds)
            assert items == list(store.scrape("all", **which))
            pages = in_parts(lambda start: contents.pages(store, "a", which, [], start, limit), limit, seconds)
            assert [(one["url"], one["run"]) for one in pages] == [
                (one.url, one.run) for one in store.pages("a", **which)
            ]
            found = in_parts(
                lambda start: changes.changes(store, "a", (None, None), None, start, main=False), limit, 60
            )
            assert [one["key"] or one["url"] for one in found] == [one.url for one in diff.pages] + [
                one.key for one in diff.items
            ]

        check()


@given(st.text(st.sampled_from("# \n\ra語😀`"), max_size=200), st.integers(4, 50))
def test_parts_fit_and_add_up_to_the_text(text, size):
    parts = list(parts_of(text, size))
    assert "".join(parts) == text and all(0 < len(part.encode()) <= size for part in parts)


def test_a_section_has_its_subsections_and_code_has_no_headings():
    text = "# A\n\n## B `b` [link](x)\n\n```\n# not\n```\n\n### C\n\nc\n\n## D\n"
    assert {one.heading: text[one.start : one.end] for one in sections_of(text)[1:]} == {
        "B b link": text[5:-5],
        "C": "### C\n\nc\n\n",
        "D": "## D\n",
    }


def test_a_request_that_is_stuck_holds_up_no_other():
    turns, entered = Turns(), []

    def ask():
        with turns.turn():
            entered.append(True)

    with turns.turn(), ThreadPoolExecutor(3) as pool:
        for asking in [pool.submit(ask) for _ in range(3)]:
            asking.result(PATIENCE)
    assert entered == [True] * 3
