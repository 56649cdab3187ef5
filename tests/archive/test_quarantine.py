"""A bad day must not erase a site."""

from pathlib import Path

import pytest
from support.running import assert_store_is_sound, cli, crawl, error_of, write_files
from support.site import links, redirect, reply

import keepnet
from keepnet import clock

HOUR = 3_600_000
PATHS = [f"/p/{number}" for number in range(30)]
CLOSED = "<title>Back soon</title>We are closed for maintenance"


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on by some hours."""
    real, ahead = clock.now, [0]
    monkeypatch.setattr(clock, "now", lambda: real() + sum(ahead))
    return lambda hours: ahead.append(hours * HOUR)


def serve(site):
    site.update({"/": links("/list"), "/list": links(*PATHS)})
    site.update({path: f"<title>{path}</title><b>{path}</b>" for path in PATHS})


def run(site, *flags, status=0):
    crawl(site, "--name", "s", "--max-retries", 0, *flags, status=status)
    with keepnet.open() as store:
        return store.status("s")[-1]


def view(**which):
    with keepnet.open() as store:
        return {page.url: page.body for page in store.pages("s", **which) if page.status == 200}


@pytest.fixture
def good(site):
    serve(site)
    run(site)
    return view()


BAD_DAYS = {
    "a notice": {"/": CLOSED},
    "an empty page": {"/": ""},
    "a redirect to a notice": {"/": redirect("/closed"), "/closed": CLOSED},
    "an empty list": {"/list": "Nothing here"},
    "404s": dict.fromkeys(PATHS, reply(status=404)),
    "redirects home": dict.fromkeys(PATHS, redirect("/")),
    "one notice everywhere": dict.fromkeys(PATHS, CLOSED),
    "a notice with a token": {path: f"{CLOSED}<!-- {path} -->" for path in PATHS},
    "empty pages": dict.fromkeys(PATHS, ""),
}


@pytest.mark.parametrize("day", BAD_DAYS)
def test_a_bad_day_replaces_and_removes_nothing(site, good, day):
    site.update(BAD_DAYS[day])
    summary = crawl(site, "--name", "s").summary
    assert "run 2: quarantined" in summary and "keepnet accept s" in summary and "--max-loss is 50%" in summary
    last = cli("status", "s", "--format", "json").json()["crawls"][0]["runs"][-1]
    assert ("of 32 pages" in last["quarantined"], last["complete"]) == (True, False)
    assert view() == good != view(run=2)
    changes = cli("export", "s", "--changed-since", 1)
    assert (changes.rows(), "Run 2 of s is quarantined" in changes.err) == ([], True)
    assert cli("diff", "s", "--format", "json").json()["pages"] == []
    assert cli("show", site.url).data == good[site.url]
    assert "removed" not in cli("history", site.url + "p/1").out
    assert "quarantined" in cli("why", site.url + "p/1").out
    cli("prune", "--older-than", "0s")
    assert view() == good
    serve(site)
    recovered = run(site)
    assert (recovered.quarantined, recovered.complete, recovered.outcomes) == (None, True, {"unchanged": 32})
    assert (view(), cli("export", "s", "--changed-since", 1).rows()) == (good, [])


def test_accept_believes_the_newest_run(site, any_store):
    serve(site)
    run(site)
    assert "not quarantined" in cli("accept", "s").err
    site["/"] = CLOSED
    assert run(site).quarantined
    accepted = cli("accept", "s", "--format", "json").json()
    assert (accepted["number"], accepted["quarantined"], accepted["complete"]) == (2, None, True)
    assert view() == {site.url: CLOSED.encode()}
    assert [row["change"] for row in cli("export", "s", "--changed-since", 1).rows()].count("removed") == 31
    assert run(site, "--retry-failed").quarantined is None
    assert_store_is_sound(None)


def test_a_loss_is_believed_after_three_runs_over_a_day(site, good, wait):
    site["/list"] = links(*PATHS[:5])
    for _ in range(4):
        assert run(site).quarantined
        wait(7)
    assert (run(site).quarantined, len(view())) == (None, 7)


def test_two_runs_are_not_enough_nor_are_runs_that_disagree(site, good, wait):
    for kept in (PATHS[:12], PATHS[:12], PATHS[12:24], PATHS[12:24]):
        site["/list"] = links(*kept)
        assert run(site).quarantined
        wait(30)
    assert (run(site).quarantined, len(view())) == (None, 14)


@pytest.mark.parametrize(
    ("kept", "flags", "is_believed"),
    [
        (14, (), True),
        (13, (), False),
        (0, ("--max-loss", "100%"), True),
        (20, ("--max-loss", "10%"), False),
        (21, ("--max-loss", "0%"), True),
    ],
)
def test_how_much_may_be_lost(site, good, kept, flags, is_believed):
    site["/list"] = links(*PATHS[:kept])
    assert (run(site, *flags).quarantined is None) == is_believed
    assert len(view()) == (kept + 2 if is_believed else 32)


def test_a_share_needs_its_sign(site):
    assert "from 0% to 100%" in error_of("crawl", site.url, "--max-loss", 50)


@pytest.mark.parametrize("flags", [("--exclude", "/list"), ("--exclude", "/p/"), ("--depth", 1)])
def test_what_the_users_settings_leave_out_is_no_loss(site, good, flags):
    assert (run(site, *flags).quarantined, len(view()) <= 2) == (None, True)


def test_new_settings_do_not_excuse_a_bad_day(site, good):
    site["/"] = CLOSED
    assert "lose 30 of 31 pages" in run(site, "--exclude", "/p/7").quarantined
    assert view() == good


def test_too_few_pages_are_never_believed_by_themselves(site, good, wait):
    site.update({"/list": links(*PATHS[:25]), "/p/0": "changed"})
    for _ in range(4):
        assert "27 pages answered" in run(site, "--min-pages", 30, status=3).quarantined
        wait(24)
    assert view() == good


def test_a_first_run_that_is_quarantined_still_answers(site):
    serve(site)
    assert keepnet.crawl(site.url, name="s", min_pages=99).quarantined
    assert len(view()) == 32


def test_too_few_items(site, good):
    assert "none covers s" in error_of("crawl", "--name", "s", "--min-items", 5)
    cli("scrape", "--each", "b", "--field", "name=:scope", "--rule", "names", "--save")
    assert run(site, "--min-items", 30).quarantined is None
    site.update({path: f"<title>{path}</title><i>{path}</i>" for path in PATHS[2:]})
    assert "found 2 items" in run(site, "--min-items", 30, status=3).quarantined
    assert len(cli("scrape", "names").rows()) == 30


def test_a_quarantined_run_leaves_the_mirror_alone(site):
    serve(site)
    run(site, "--mirror", "m")
    site["/"] = CLOSED
    run(site, "--mirror", "m")
    assert [path.read_text() for path in Path("m").glob("*/index.html")] == [links("/list")]


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_trouble_until_it_has_lasted(site, good, wait, status):
    site["/list"] = reply(status=status)
    for _ in range(2):
        assert (run(site).quarantined, view()) == (None, good)
        wait(13)
    assert f"HTTP {status}" in cli("why", site.url + "p/3").out
    assert [one["change"] for one in cli("history", site.url + "list", "--format", "json").json()] == [
        "added",
        "failed",
    ]
    assert (run(site).quarantined, list(view())) == (None, [site.url])


def test_trouble_after_a_bad_day_hides_what_the_good_day_had(site, good):
    site["/list"] = CLOSED
    run(site)
    site["/list"] = reply(status=503)
    assert (run(site).quarantined, view()) == (None, good)


def test_trouble_hides_nothing_whose_link_had_a_dropped_parameter(site):
    site.update({"/": links("/list?ref=1"), "/list": links("/a?ref=2"), "/a": links("/b?ref=3"), "/b": "b"})
    run(site, "--drop-param", "ref")
    before, site["/list"] = view(), reply(status=503)
    run(site, "--drop-param", "ref")
    assert (view(), len(before)) == (before, 4)
    for path in ("b", "b?ref=3"):
        assert f"behind {site.url}list" in (said := cli("why", site.url + path).out) and "HTTP 503" in said


def test_trouble_hides_nothing_that_is_too_deep_by_any_other_way(site):
    site.update({"/": links("/list", "/x"), "/list": links("/a"), "/x": links("/y"), "/y": links("/a")})
    site.update({"/a": links("/b"), "/b": "b"})
    run(site, "--depth", 3)
    before, site["/list"] = view(), reply(status=503)
    run(site, "--depth", 3)
    assert (view(), site.url + "b" in before) == (before, True)
    assert "HTTP 503" in cli("why", site.url + "b").out


def test_history_has_the_pages_that_pruned_runs_still_hold(site, good):
    site["/"] = reply(status=503)
    for _ in range(2):
        cli("crawl", "--name", "s", "--max-retries", 0, status=2)
    cli("prune", "--older-than", "0s")
    assert view(history=True) == view() == good


def test_a_bot_wall_is_not_called_a_login(site):
    site["/"] = reply("Just a moment", 403, headers={"cf-mitigated": "challenge"})
    assert "bot wall" in (said := error_of("crawl", site.url)) and "login" not in said
    assert "bot wall" in cli("why", site.url).out


def test_the_limits_can_be_saved_in_a_file(site, good):
    write_files({"keepnet.toml": f'[crawl.s]\nurls = ["{site.url}"]\nmax-loss = "99%"'})
    site["/"] = CLOSED
    assert "quarantined" not in cli("crawl", "--name", "s").err


def test_diff_names_the_run_that_it_compares_with(site, good):
    site["/"] = CLOSED
    run(site)
    serve(site)
    run(site)
    diff = cli("diff", "s", "--format", "json").json()
    assert (diff["from_run"], diff["to_run"], diff["pages"]) == (1, 3, [])
