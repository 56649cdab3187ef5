import json
import signal
from pathlib import Path

import pytest
from support.running import PATIENCE, SAVED_FORMS, check, cli, error_of, process, verdicts, wait_until, write_files
from support.site import hang, in_turn, links, reply, reset

import keepnet


def test_only_good_outside_links_are_remembered(site, other):
    site["/"] = links(other.url + "f", other.url + "g#here", other.url + "gone", other.url + "file", "/own")
    other.update({"/f": reset, "/g": "<p id=here>", "/file": reply("x", type="application/zip")})
    site["/own"] = "own"
    check(site, {"store": "s", "max_retries": 0})
    other["/f"] = other["/gone"] = "back"
    site.log.clear(), other.log.clear()
    assert verdicts(check(site, {"store": "s"})) == {}
    assert (other.requested, site.requested) == (["/f", "/gone"], ["/", "/own"])
    check(site, {"store": "s", "cache_age": 0})
    assert "/g" in other.requested


def test_broken_since_and_last_seen_working(site):
    site["/"], site["/a"] = links("/a", "/never"), in_turn("fine", reply(status=404))
    first, second, third = (check(site, {"store": "s"}) for _ in range(3))
    assert third["/a"].last_ok == first["/a"].last_ok <= second["/a"].broken_since == third["/a"].broken_since
    assert (third["/never"].broken_since, third["/never"].last_ok) == (first["/never"].broken_since, None)
    assert "Last seen working" in cli("check", site.url, "--store", "s", status=1).out


def test_a_check_resumes_and_never_mixes_with_a_crawl(site):
    site.update({"/": links("/a", "/slow"), "/a": links("/gone"), "/slow": in_turn(hang, links("/behind"))})
    with process("check", site.url, "--store", "s", "--timeout", "1h") as child:
        wait_until(lambda: {"/gone", "/slow"} <= set(site.requested))
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 130
    assert verdicts(check(site, {"store": "s"})).keys() == {"/gone", "/behind"}
    assert site.requested.count("/a") == 1
    assert keepnet.crawl(site.url, store="s", depth=0).number == 1
    assert len(cli("export", "*", "--store", "s").rows()) == 1


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_baseline_fails_only_on_new_faults(form, monkeypatch):
    write_files({"one/README.md": "[a](old.md) [b](mended.md)"})
    monkeypatch.chdir("one")
    flags = ("check", "README.md", "--baseline", "links.json")
    assert "--update-baseline" in error_of(*flags)
    cli(*flags, "--update-baseline")
    Path("links.json").write_bytes(SAVED_FORMS[form](Path("links.json").read_text()))
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    write_files({"mended.md": ""})
    assert "Mended since the baseline: mended.md" in cli(*flags).out
    write_files({"README.md": "[a](old.md) [c](new.md)"})
    text = cli(*flags, status=1).out
    assert "new.md" in text and "old.md" not in text and "1 known from the baseline" in text


def test_a_link_that_could_not_be_checked_is_not_called_mended(site, other):
    site["/"], other["/x"] = links(other.url + "x"), in_turn(reply(status=404), reply(status=403))
    for _ in range(2):
        assert keepnet.check(site.url, baseline="b.json", update_baseline=True).mended == []
    assert len(json.loads(Path("b.json").read_text())["faults"]) == 1


def test_a_fault_on_a_page_that_was_not_read_is_not_called_mended(site):
    write_files({"a.md": "", "b.md": "[x](gone.md)"})
    site.update({"/": links("/a"), "/a": links("/gone")})
    for whole, part, options in ((["a.md", "b.md"], "a.md", {}), (site.url, site.url, {"depth": 0})):
        keepnet.check(whole, baseline="b.json", update_baseline=True)
        assert keepnet.check(part, baseline="b.json", update_baseline=True, **options).mended == []
        assert keepnet.check(whole, baseline="b.json").ok


def test_a_page_that_lacked_an_anchor_is_asked_for_again(site, other):
    site["/"], other["/p"] = links(other.url + "p#new"), in_turn("old", "<p id=new>")
    assert check(site, {"store": "s"})[other.url + "p#new"].last_ok is None
    assert verdicts(check(site, {"store": "s"})) == {}
