"""Input past each limit in docs/crawling.md, met by a process that has little memory and little time."""

import gzip
import zlib

import brotli
import pytest
from support.running import PATIENCE, cli, error_of, process, rows_in
from support.site import endless, links, numbered_pages, raw, reply

from keepnet.crawling import commit

pytestmark = pytest.mark.slow

# CPU time, which a busy machine does not stretch. Each input would take many times both if its limit failed.
CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (900 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""


def capped(site, *flags):
    with process(
        "crawl", site.url, "-o", "pages.jsonl", "--processes", 1, "--max-pages", 3, *flags, prelude=CAPS
    ) as child:
        said = child.communicate(timeout=PATIENCE)[1]
    assert (child.returncode, "Traceback" in said) == (0, False), said
    run = cli("status", "--format", "json").json()["crawls"][0]["runs"][0]
    return {row["url"].removeprefix(site.origin): row for row in rows_in("pages.jsonl")}, run, said


def gigabytes_of_zeros(count):
    packer = zlib.compressobj(9, wbits=31)
    start = packer.compress(b"<p>") + packer.flush(zlib.Z_FULL_FLUSH)
    return start + (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)) * 1024 * count


@pytest.mark.parametrize(
    "answer",
    [
        lambda: endless("text/html", b"word " * 50_000, pause=0),
        lambda: reply(gigabytes_of_zeros(4), headers={"Content-Encoding": "gzip"}),
        lambda: reply(gzip.compress(gigabytes_of_zeros(20)), headers={"Content-Encoding": "gzip, gzip"}),
        lambda: reply(brotli.compress(gigabytes_of_zeros(20), quality=1), headers={"Content-Encoding": "gzip, br"}),
    ],
    ids=["endless", "bomb", "bomb in a bomb", "bomb in brotli"],
)
def test_a_body_is_cut(site, answer):
    site["/"] = answer()
    rows, _, said = capped(site)
    assert (rows["/"]["truncated"], rows["/"]["size"], "--max-size" in said) == (True, 10 * 2**20, True)
    assert "--max-size" in cli("why", site.url).out


@pytest.mark.parametrize(
    ("opening", "type"),
    [("<div>", "text/html"), ("<b><table>", "text/html"), ("<a><svg>", "text/html"), ("<x>", "application/xml")],
)
def test_nesting_is_flattened(site, opening, type):
    site["/"] = reply(opening * 400_000 + "deep" + links("/leaf"), type=type)
    rows, _, _ = capped(site, "--with", "text,markdown")
    assert (rows["/"]["error"], "deep" in rows["/"]["text"]) == (None, True)


def test_links_past_the_limit_are_left(site):
    site["/"] = "".join(f"<a href={number}></a>" for number in range(400_000))
    _, run, said = capped(site)
    assert (run["visited"] + run["skipped"]["limit"], "limit on links" in said) == (100_001, True)


def test_a_long_url_is_skipped(site):
    site["/"] = links("/" + "a" * 5_000_000, "/" + "b/" * 4000 + "?" + "c=1&" * 4000)
    assert capped(site)[1]["skipped"] == {"url-too-long": 2}


@pytest.mark.parametrize(
    "headers", [b"X: " + b"a" * 50_000_000 + b"\r\n", b"X: a\r\n" * 5_000_000], ids=["long", "many"]
)
def test_large_headers_are_refused(site, headers):
    site.update({"/": links("/large"), "/large": raw(b"HTTP/1.1 200 OK\r\n" + headers + b"\r\n")})
    assert capped(site)[0]["/large"]["error"] == "headers-too-large"


@pytest.mark.parametrize("filler", [0, 2000], ids=["many", "large"])
def test_a_sitemap_is_read_as_far_as_its_limits(site, filler):
    entries = (f"<url><loc>{site.url}{number}</loc>{' ' * filler}</url>" for number in range(60_000))
    site["/"], site["/sitemap.xml"] = (
        "home",
        reply(gzip.compress(f"<urlset>{''.join(entries)}</urlset>".encode(), 1), type=""),
    )
    _, run, said = capped(site, "--sitemaps")
    assert 25_000 < run["skipped"]["limit"] < (26_000 if filler else 50_001)
    assert ("--max-size" if filler else "limit on links") in said


def test_a_pattern_that_backtracks_ends_a_crawl_at_once(site):
    site["/"] = links(*(f"/{'a' * 60}!{number}" for number in range(1000)))
    assert "backtracks without end" in error_of("crawl", site.url, "--exclude", r"(a|aa)+$")
    assert cli("crawl", site.url).status == 0


def test_a_pattern_that_backtracks_ends_a_rule_and_not_its_crawl(site):
    paths = numbered_pages(site, 2000)
    site.update({path: "a" * 60 + "!" + links(*paths[1:] * (path == "/")) for path in paths})
    cli("crawl", site.url, "--max-pages", 1)
    rule = ("scrape", "--rule", "r", "--field", r"x=regex:(a|aa)+$")
    assert "backtracks without end" in cli(*rule, "--save").err
    said = cli("crawl", site.url).err
    assert ("backtracks without end" in said, "finished" in said) == (True, True)
    assert "backtracks without end" in error_of(*rule)


def test_pages_with_many_links_are_followed_in_bounded_transactions(site, monkeypatch):
    monkeypatch.setattr(commit, "_MOST_LINKS", 1000)
    sizes, follow = [], commit.Committer._follow_links

    def noting(committer):
        before = committer._unfollowed_links
        follow(committer)
        sizes.append(before - committer._unfollowed_links)

    monkeypatch.setattr(commit.Committer, "_follow_links", noting)
    site["/"] = links(*(f"/{page}" for page in range(60)))
    site.update({f"/{page}": links(*(f"/item/{page}/{item}" for item in range(400))) for page in range(60)})
    cli("crawl", site.url, "--depth", 1, "--host-concurrency", 32)
    run = cli("status", "--format", "json").json()["crawls"][0]["runs"][0]
    assert (run["visited"], run["skipped"]) == (61, {"depth": 60 * 400})
    assert max(sizes) <= 3 * 400
