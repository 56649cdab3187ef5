"""A POST is a page like any other."""

import json
from pathlib import Path

import pytest
from support.running import (
    SAVED_FORMS,
    assert_store_is_sound,
    cli,
    crawl,
    error_of,
    everything_in,
    records,
    write_files,
)
from support.site import redirect, reply

import keepnet


def echo(request):
    return f"<h1>{request.method} {request.body.decode().partition('&')[0]}</h1><form method=post action=/never></form>"


def test_it_is_archived_compared_scraped_and_shown(site, any_store):
    site["/s"] = echo
    hook = lambda page: [keepnet.Request("/s", form={"q": word}) for word in ("rods", "żółw")]  # noqa: E731
    keepnet.crawl(site.url + "s", name="s", follow=hook)
    site["/s"] = lambda request: echo(request) + "new" * (b"rods" in request.body)
    assert keepnet.crawl(site.url + "s", name="s", follow=hook).outcomes == {"unchanged": 2, "fetched": 1}
    assert set(site.requested) == {"/s"}
    items = cli("scrape", "--field", "h=h1").rows()
    assert sorted(row["h"] for row in items) == ["GET", "POST q=%C5%BC%C3%B3%C5%82w", "POST q=rods"]
    assert {row["_url"] for row in items} == {site.url + "s"}
    (changed,) = cli("diff", "s", "--format", "json").json()["pages"]
    assert (changed["method"], changed["request_body"]) == ("POST", "q=rods")
    assert "POST q=rods" in cli("show", site.url + "s", "--form", "q=rods").out
    assert "GET" in cli("show", site.url + "s").out
    assert [one["method"] for one in cli("why", site.url + "s", "--format", "json").json()] == ["GET", "POST", "POST"]
    assert len(cli("history", site.url + "s", "--form", "q=rods", "--format", "json").json()) == 2
    assert cli("sql", f"SELECT count(*) n FROM pages WHERE url = '{site.url}s'").rows() == [{"n": 3}]
    cli("compact")
    assert_store_is_sound(None)
    cli("export", "s", "-o", "out.warc.gz")
    sent = [body for kind, _, _, body in records("out.warc.gz") if kind == "request"]
    assert b"q=rods" in sent
    cli("import", "out.warc.gz", "--name", "s", "--store", "again")
    assert "new" in cli("show", site.url + "s", "--form", "q=rods", "--store", "again").out


def test_it_outlasts_a_copy_and_a_prune(site, postgres):
    site.update({"/": "a", "/s": echo})
    for _ in range(2):
        keepnet.crawl(site.url, follow=lambda page: keepnet.Request("/s", json={"a": 1}, meta={"m": 1}))
    cli("init", "--store", place := postgres.new_database(), "--archive", "pages")
    cli("copy", "keepnet-store", place)
    cli("prune", "--older-than", "0s", "--store", place)
    with keepnet.open(place) as store:
        page = store.show(site.url + "s", json={"a": 1})
        assert (page.request_body, page.meta, page.parent) == ('{"a":1}', {"m": 1}, site.url)


@pytest.mark.parametrize(("status", "then"), [(301, "GET"), (302, "GET"), (303, "GET"), (307, "POST"), (308, "POST")])
def test_redirects_follow_rfc_9110(site, status, then):
    site.update({"/": redirect("/b", status), "/b": echo})
    found = crawl(site, "--form", "q=a")
    (second,) = site.requests_for("/b")
    assert (found["/b"]["method"], second.method, second.body) == (then, then, b"q=a" * (then == "POST"))
    assert ("content-type" in second.headers) == (then == "POST")
    assert ("without its body" in " ".join(found.summary.split())) == (status == 301)


@pytest.mark.parametrize(
    "flags", [("--form", "k=env:KEY"), ("--json", '{"a": {"k": "env:KEY"}}'), ("--form", "password=s3cr3t")]
)
def test_a_secret_is_sent_with_every_page_of_a_series_and_never_stored(site, monkeypatch, flags):
    monkeypatch.setenv("KEY", "s3cr3t")
    site.update({"/?p=1": "<p>a", "/?p=2": "<p>b"})
    result = cli("crawl", site.url + "?p=1", *flags, "--next", "p=+1", "-v", "-o", "-")
    assert [b"s3cr3t" in one.body for one in site.log if one.method == "POST"] == [True] * 3
    assert b"s3cr3t" not in everything_in(".") + result.data + result.err.encode()


def test_a_secret_is_not_redirected_to_another_host(site, other, monkeypatch):
    monkeypatch.setenv("KEY", "s3cr3t")
    site["/"] = redirect(other.url, 307)
    assert "with a secret to another host" in " ".join(error_of("crawl", site.url, "--form", "k=env:KEY").split())
    assert other.log == []


def test_a_page_cant_name_a_variable(site, monkeypatch):
    monkeypatch.setenv("KEY", "s3cr3t")
    monkeypatch.setenv("OWN", "mine")
    site.fallback = reply(json.dumps({"next": "env:" + "KEY"}), type="application/json")
    cli("crawl", site.url, "--json", "{}", "--next", "at=json:next")
    keepnet.crawl(
        site.url,
        follow=lambda page: keepnet.Request("/", json={"a": page.json()["next"], "b": "env:OWN"}),
        max_loss="100%",
    )
    assert b"s3cr3t" not in b"".join(one.body for one in site.log)
    assert json.loads(site.log[-1].body) == {"a": "env:KEY", "b": "mine"}


def test_a_hook_may_pass_on_a_pages_key_but_not_type_one_out(site, caplog):
    site.fallback = "<b>public-key</b>"
    assert keepnet.crawl(
        site.url, follow=lambda page: keepnet.Request("/a", form={"api_key": page.css("b")[0]})
    ).complete
    assert not keepnet.crawl(site.url, follow=lambda page: keepnet.Request("/a", form={"password": "s3cr3t"})).complete
    assert "Write it as env:NAME" in caplog.text
    assert b"s3cr3t" not in everything_in(".")


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_body_is_read_as_people_save_it_and_is_saved_with_the_crawl(site, form):
    site["/"] = echo
    write_files({"q.json": SAVED_FORMS[form]('{\n "q": "żółw"\n}\n')})
    cli("crawl", site.url, "--json", "@q.json", "--name", "q")
    Path("q.json").unlink()
    cli("crawl", "--name", "q")
    assert [one.body.decode() for one in site.requests_for("/")] == ['{"q":"żółw"}'] * 2
