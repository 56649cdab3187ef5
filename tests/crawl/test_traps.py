import itertools
from datetime import date, timedelta
from urllib.parse import parse_qsl, quote, urlencode

import pytest
from support.running import cli, crawl
from support.site import links, reply

import keepnet

SESSIONS = itertools.count(10**6)


def month(path):
    year, number = map(int, path.split("/")[-2:])
    around = (divmod(year * 12 + number - 1 + step, 12) for step in (-1, 1))
    return f"<h1>{date(year, number, 1):%B %Y}</h1>No events." + links(*(f"/t/{y}/{m + 1:02}" for y, m in around))


def day(path):
    today = date.fromisoformat(path[-10:])
    return f"<h1>{today:%A %d %B}</h1>" + links(*(f"/t?date={today + timedelta(step)}" for step in (-1, 1)))


def facets(path):
    chosen = dict(parse_qsl(path.partition("?")[2]))
    return links(
        *(f"/t?{urlencode(chosen | {key: value})}" for key in ("colour", "size", "brand", "fit") for value in range(6))
    )


TRAPS = {
    "repeating path": ("/t/", lambda path: links("x/y/")),
    "repeating path, two ways": ("/t/", lambda path: links("a/", "b/")),
    "ever-growing query": ("/t?a=1", lambda path: links(path + "&k=1")),
    "ever-growing query, new names": ("/t?a=1", lambda path: links(f"{path}&k{len(path)}=1")),
    "ever-growing query, one value": ("/t?q=a", lambda path: links(path + "a")),
    "ever-growing query, nested": ("/t?next=/", lambda path: links("/t?next=" + quote(path, ""))),
    "session IDs": ("/t", lambda path: links(f"/t?PHPSESSID=ab{next(SESSIONS):x}cd")),
    "session IDs, in the path": ("/t", lambda path: links(f"/t;jsessionid=AB{next(SESSIONS):X}CD")),
    "session IDs, short ones": ("/t", lambda path: links(f"/t?sid=ab{next(SESSIONS):x}")),
    "endless calendar, by timestamp": (
        "/t?ts=1700000000",
        lambda path: "No events" + links(f"/t?ts={int(path[6:]) + 86400}"),
    ),
    "endless calendar, never blank": (
        "/t/2026/03",
        lambda path: month(path).partition("</h1>")[2].split("\n")[1] + path.encode().hex(),
    ),
    "endless calendar": ("/t/2026/03", month),
    "endless calendar, by day": ("/t?date=2026-03-01", day),
    "facet combinations": ("/t", facets),
}


@pytest.mark.parametrize("case", TRAPS)
@pytest.mark.slow
def test_a_trap_ends_and_is_named(site, case):
    entry, page = TRAPS[case]
    site.update({"/": links(entry, "/leaf"), "/leaf": "leaf"})
    site.fallback = lambda request: page(request.path) if request.path.startswith("/t") else reply(status=404)
    run = keepnet.crawl(site.url, max_pages=1000, name="s")
    assert run.stopped_by is None and "/leaf" in site.requested
    assert run.traps[0].pattern.startswith(case.partition(",")[0])
    assert run.traps[0].pattern in cli("status", "s").out
    assert "--not-a-trap" in cli("why", run.traps[0].example).out


def test_one_setting_lets_a_pattern_through(site):
    site.update({"/": links("/a/a/a/a/a", "/b/b/b/b/b")})
    assert crawl(site, "--not-a-trap", "/a/").keys() == {"/", "/a/a/a/a/a"}


def test_html_that_comes_back_for_an_image_is_not_crawled(site):
    site.fallback = '<img src="z/p.png"><a href="deeper">x</a>'
    assert crawl(site, "-p", "--ignore-robots").keys() == {"/", "/z/p.png", "/deeper"}


@pytest.mark.slow
def test_real_lists_are_no_traps(site):
    def archive(number):
        today = date(2020, 1, 1) + timedelta(number)
        return f"/{today:%Y/%m/%d}/"

    listing = "/list?sort=new&lang=en&cat=3&page={}"
    site["/"] = links(listing.format(1), archive(0), "/tiles/1/1/1/1/1", "/post?sid=12345678", "/post?sid=12345679")
    site.update(
        {
            listing.format(n): links(*(listing.format(min(n + step, 10_000)) for step in range(1, 30)))
            for n in range(1, 10_001)
        }
    )
    site.update({archive(n): f"Rate: 4.{n:03}1" + links(archive(n + 1)) for n in range(120)})
    run = keepnet.crawl(site.url)
    assert (run.traps, run.visited) == ([], 1 + 10_000 + 121 + 3)


def test_numbers_and_names_that_only_look_like_dates_and_sessions(site):
    chains = [
        ("/thread/1234/1", "/thread/1234/2"),
        ("/thread/2500/11", "/thread/2500/12"),
        ("/old/1765/04/14", "/old/1765/04/15"),
    ]
    site.update({first: links(second) for first, second in chains})
    site["/"] = links(
        *(first for first, _ in chains), *(f"/bills?session={year}-{year + 1}" for year in range(1990, 2020))
    )
    assert keepnet.crawl(site.url).skipped == {}
