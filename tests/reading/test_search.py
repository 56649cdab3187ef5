"""`keepnet search`."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.prose import framed, paragraph
from support.running import cli, crawl, error_of, process
from support.site import links, reply

import keepnet
from keepnet.api.stores import search_with_progress
from keepnet.search.indexing import Progress
from keepnet.search.query import read_query
from keepnet.search.snippets import snippet_of
from keepnet.store.index import batches, postings

PAGES = {
    "/title": framed("Torque", f"<p>{paragraph(1)}"),
    "/valve": framed("Pump", f"<p>{paragraph(2)} Set the torque on the relief valve first. {paragraph(3)}"),
    "/draft": framed("Notes", "<p>A draft: the valve gives relief from torque, and from os.path in C++."),
    "/footer": framed("Other", f"<p>{paragraph(4)}", footer="Torque is a word in this footer."),
    "/pl": framed("Miasto", "<p>Łódź, Straße, CAFÉ and the ﬁrst Acme™ ΆΛΦΑ, हिन्दी."),
    "/ja": framed("案内", "<p>東京都の天気はガラスのように晴れ。京、都。ＡＢＣ商店"),
    "/zh": framed("新闻", "<p>我们在北京大学学习中文。"),
    "/notes.txt": reply("plain sprocket", type="text/plain"),
    "/gone": reply("sprocket", status=404),
}
ANSWERS = {
    "torque": ["/title", "/draft", "/valve", "/footer"],
    'torque "relief valve"': ["/valve"],
    "“valve relief”": [],
    "relief-valve": ["/valve"],
    "valve -draft": ["/valve"],
    'valve -"relief valve"': ["/draft"],
    "draft OR sprocket": ["/notes.txt", "/draft"],
    "os.path c++": ["/draft"],
    "c": [],
    "lodz STRASSE cafe first acme αλφα हिन्दी": ["/pl"],
    "東京 天気 abc": ["/ja"],
    "ｶﾞﾗｽ": ["/ja"],
    "カラス": [],
    "京都の": ["/ja"],
    "大学 京": ["/zh"],
    "menu": [],
    '"relief valve': ["/valve"],
    "(valve*) draft:": ["/draft"],
    "-draft": [],
    "": [],
    "'; DROP TABLE url; -- \0 \udcff": [],
}


def publish(site, pages):
    site.update({"/": links(*pages), **pages})
    crawl(site, "--name", "s")


def found(*arguments):
    return ["/" + row["url"].split("/", 3)[3] for row in cli("search", *arguments).rows()]


def indexed(**options):
    with keepnet.open() as store:
        search_with_progress(store, "x", progress := Progress(), crawl=None, limit=1, processes=None, **options)
    return progress.done


def index_bytes():
    with closing(sqlite3.connect("keepnet-store/keepnet.db")) as db:
        return db.execute("SELECT count(*), total(length(postings)) FROM search_shard").fetchone()


def test_each_query_has_the_same_answer_in_any_store(site, any_store):
    publish(site, PAGES)
    assert {query: found(query) for query in ANSWERS} == ANSWERS


def test_rows_have_a_snippet_and_a_falling_score(site):
    publish(site, PAGES)
    with keepnet.open() as store:
        rows = list(store.search("torque", limit=3))
        assert store.search("torque").to_pandas().shape == (4, 6)
    assert list(rows[0]) == ["url", "title", "snippet", "score", "crawl", "fetched_at"]
    assert rows[0]["score"] > rows[1]["score"] > rows[2]["score"] > 0
    assert "Set the torque on the relief valve first." in rows[2]["snippet"]
    assert len(rows[2]["snippet"]) < 240


def test_the_shells_words_are_taken_as_typed(site):
    publish(site, PAGES)
    assert found("valve", "-old", "-draft") == found("torque", "relief valve") == found("-draft valve") == ["/valve"]
    assert not Path("ld").exists()
    assert "No such option" in error_of("search", "valve", "--limt", 1)
    assert "no crawl named t" in error_of("search", "valve", "--crawl", "t")
    assert "up to 1,000 words" in error_of("search", "a-" * 1001)
    assert "no word to look for" in cli("search", "-draft").err


def test_any_time_can_be_searched_and_only_new_bodies_are_read(site, any_store):
    publish(site, {"/a": "<p>old net", "/b": "<p>kept net", "/c": "<p>lost net", "/d": "<p>more", "/e": "<p>most"})
    assert (indexed(), indexed()) == (6, 0)
    between = keepnet.clock.iso(keepnet.clock.now())
    site.update({"/a": "<p>new net", "/c": reply(status=404)})
    crawl(site, "--name", "s")
    assert indexed() == 1
    assert (sorted(found("net")), found("old")) == (["/a", "/b"], [])
    assert sorted(found("net", "--at", between)) == sorted(found("net", "--run", 1)) == ["/a", "/b", "/c"]
    assert sorted(found("net", "--history")) == ["/a", "/a", "/b", "/c"]
    assert found("new", "--until", between) == found("old", "--run", 2) == []
    cli("prune", "--older-than", "0s")
    assert (found("old", "--history"), sorted(found("net")), indexed()) == ([], ["/a", "/b"], 0)
    cli("delete", "s")
    publish(site, {"/a": "<p>third net"})
    assert found("net", "--history") == ["/a"]


def test_a_quarantined_run_is_searched_once_it_is_accepted(site):
    publish(site, {"/a": "<p>old"})
    site["/a"] = "<p>new"
    crawl(site, "--name", "s", "--min-pages", 9, status=3)
    assert (found("old"), found("new")) == (["/a"], [])
    cli("accept", "s")
    assert (found("old"), found("new")) == ([], ["/a"])


def test_pruned_and_deleted_words_leave_the_index(site):
    publish(site, {"/a": " ".join(f"w{number}" for number in range(2000))})
    indexed()
    publish(site, {"/a": "<p>short"})
    assert index_bytes()[1] > 16_000
    cli("prune", "--older-than", "0s")
    assert index_bytes()[1] < 1000
    cli("delete", "s")
    assert index_bytes() == (0, 0)


def test_small_batches_are_merged(site, monkeypatch):
    monkeypatch.setattr(batches, "_MOST_SMALL", 2)
    for number in range(5):
        publish(site, {"/a": f"<p>net version{number}"})
        assert found(f'"net version{number}"') == ["/a"]
    assert index_bytes()[0] <= 2
    assert len(found("net", "--history")) == 5


@pytest.mark.slow
def test_two_searches_at_once_index_each_page_once(site, any_store):
    publish(site, {f"/{number}": f"<p>net {paragraph(number)}" for number in range(120)})
    with process("search", "net") as first, process("search", "net") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert (indexed(), len(found("net", "--limit", 0))) == (0, 120)


@given(st.lists(st.lists(st.sampled_from([0, 1, 2**32, 2**63, 2**64 - 1]), min_size=3, max_size=30), min_size=1))
def test_a_batch_gives_back_every_position(bodies):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postings, "_WORDS_IN_A_SHARD", 4)
        entries = [postings.Entry(1, 2, 3, 0, [1, 1, len(one) - 2], np.array(one, np.uint64)) for one in bodies]
        table, shards = postings.pack(entries)
    assert [one.words.tolist() for one in postings.entries_in(np.frombuffer(table, postings.BODY), shards)] == bodies
    flat = [word for one in bodies for word in one]
    for word in {*flat, 7}:
        shard = shards[postings.shard_of(np.array([word], np.uint64), len(shards))[0]]
        assert postings.positions_in(shard, word).tolist() == [at for at, one in enumerate(flat) if one == word]


@given(st.integers(0, 900), st.integers(0, 900), st.sampled_from([("word ", "Žába "), ("漢", "東京")]))
def test_a_snippet_shows_the_match_wherever_it_is(before, after, words):
    filler, needle = words
    snippet = snippet_of([filler * 5 * before + needle + filler * after], read_query(needle).phrases)
    assert needle.strip() in snippet
    assert len(snippet) < 270
