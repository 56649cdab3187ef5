"""The same filters, given to real GNU Wget and to Keepnet, ask for the same URLs."""

from itertools import combinations
from pathlib import Path

import pytest
from support.programs import docs, ftp_server, nginx, wget
from support.running import cli, crawl, reason_for, write_files
from support.site import Site, links, reply

pytestmark = pytest.mark.slow

START = "/pub/docs/index.html"
FILTERS = {
    "level": ("-l", "1"),
    "no-parent": ("-np",),
    "include-directories": ("-I", "/pub/docs,/img"),
    "exclude-directories": ("-X", "/pub/docs/old"),
    "accept": ("-A", "pdf,html"),
    "reject": ("-R", "*.zip,b.html"),
    "accept-regex": ("--accept-regex", "/(pub|img)/"),
    "reject-regex": ("--reject-regex", "v[[:digit:]]"),
    "relative": ("-L",),
    "span-hosts": ("-H",),
    "exclude-domains": ("-H", "--exclude-domains", "127.0.0.2"),
    "follow-tags": ("--follow-tags", "a,img"),
    "ignore-tags": ("--ignore-tags", "area,img"),
    "page-requisites": ("-p",),
}
CASES = [(), *((name,) for name in FILTERS), *combinations(FILTERS, 2)]


@pytest.fixture(scope="module")
def sites():
    with Site() as site, Site(host="127.0.0.2") as other:
        site[START] = (
            links(
                *(
                    "a.html",
                    "b.html",
                    "old/x.html",
                    "../up.html",
                    "/pub/docs/rooted.html",
                    "/public/p.html",
                    "manual.pdf",
                ),
                *("v1.zip", f"{site.origin}/pub/docs/absolute.html", f"{other.origin}/pub/far.html"),
            )
            + '<area href="area.html"><img src="../../img/logo.png"><link rel=stylesheet href="s.css">'
        )
        site["/pub/docs/a.html"] = links("deep/v2.html") + '<img src="a.png">'
        site["/pub/docs/b.html"] = links("behind-b.html")
        site["/pub/docs/deep/v2.html"] = links("v2.pdf", "../../up.html")
        site["/pub/docs/s.css"] = reply("p{background:url(bg.png)}", type="text/css")
        other["/pub/far.html"] = links("farther.html")
        site.fallback = other.fallback = lambda request: reply(
            "leaf", type="text/html" if request.path.endswith(".html") else "application/octet-stream"
        )
        yield site, other


def take_requests(sites):
    found = {site.origin + path for site in sites for path in site.requested}
    for site in sites:
        site.log.clear()
    return found


@pytest.mark.parametrize("names", CASES, ids=lambda names: "+".join(names) or "none")
def test_filters_and_pairs_agree(sites, names):
    flags = [flag for name in names for flag in FILTERS[name]]
    take_requests(sites)
    wget("-r", "-l", "inf", *flags, sites[0].origin + START)
    theirs = take_requests(sites)
    cli("crawl", "-r", *flags, sites[0].origin + START, "--store", "none")
    ours = take_requests(sites)
    if "page-requisites" not in names:
        # wget's -r takes images and styles too. We take them with -p, or where --follow-tags names their tag.
        left_out = (".css", "bg.png") if "follow-tags" in names else (".css", ".png")
        theirs = {url for url in theirs if not url.endswith(left_out)}
    assert ours == theirs


REAL_FILTERS = [
    ("/index.html", "-l", "2"),
    ("/c3ref/intro.html", "-np"),
    ("/docs.html", "-I", "/c3ref,/session"),
    ("/index.html", "-X", "/releaselog,/syntax"),
    ("/index.html", "-L"),
    ("/docs.html", "--accept-regex", "/(lang|c3ref/[a-f])"),
    ("/index.html", "--reject-regex", "[[:digit:]]_[[:digit:]]|syntax"),
]


@pytest.mark.parametrize("case", REAL_FILTERS, ids=lambda case: case[1])
def test_filters_agree_on_the_sqlite_manual(case):
    start, *flags = case
    with nginx(docs("sqlite3-doc")) as site:
        wget("-r", "-l", "inf", "--follow-tags=a", *flags, site.origin + start)
        # One page has href="\", which a browser reads as "/".
        theirs = {path.replace("/%5C", "/") for path in site.take_paths()}
        cli("crawl", "--follow-tags=a", *flags, site.origin + start, "--store", "none")
        ours = set(site.take_paths())
    assert len(ours) > 20
    assert ours == theirs


def test_rejected_pages_are_read_whatever_their_extension(site):
    site.update({"/": links("/list.php", "/big.zip"), "/list.php": links("/paper.pdf")})
    site["/paper.pdf"] = reply("PDF", type="application/pdf")
    assert crawl(site, "-A", "pdf").keys() == {"/paper.pdf"}
    assert site.requested == ["/", "/list.php", "/paper.pdf"]
    assert reason_for(site.url + "big.zip") == "accept"
    assert "left out of the output" in cli("why", site.url + "list.php").out


def test_a_wildcard_stays_in_one_segment_and_covers_the_subtree(site):
    site["/"] = links("/v1/a", "/v1/deep/b", "/x/v1/c")
    assert crawl(site, "-X", "/v*").keys() == {"/", "/x/v1/c"}


def test_domains_imply_spanning_and_keep_the_start_host(site, other):
    near, sub, far = (f"http://{name}localhost:{other.port}/" for name in ("shop.", "eu.shop.", "workshop."))
    site["/"] = links("/own", near, sub, far)
    assert crawl(site, "-D", "shop.localhost").keys() == {"/", "/own", near, sub}
    assert "not in --domains (shop.localhost)" in cli("why", far).out


def test_level_zero_is_no_limit(site):
    site.update({"/": links("/a"), "/a": links("/b")})
    assert len(crawl(site, "-l", "0")) == len(crawl(site, "--level=inf")) == 3


def test_ftp_files_and_folders(site):
    write_files(
        {"ftp/pub/a b.txt": "one", "ftp/pub/sub/c.bin": b"\0\r\n\xff", "ftp/pub/empty": "", "ftp/above.txt": "x"}
    )
    with ftp_server("ftp") as origin:
        site["/"] = links(f"{origin}/pub", f"{origin}/gone.txt")
        assert crawl(site).keys() == {"/"}
        rows = crawl(site, "--follow-ftp", "--mirror", "copy")
        assert cli("crawl", f"{origin}/pub/sub/", "-o", "-").rows()[-1]["size"] == 4
    assert (rows[f"{origin}/gone.txt"]["status"], rows[f"{origin}/pub/empty"]["status"]) == (404, 200)
    copy = Path("copy", origin.removeprefix("ftp://"))
    for name in ("pub/a b.txt", "pub/sub/c.bin", "pub/empty"):
        assert (copy / name).read_bytes() == Path("ftp", name).read_bytes()
    assert int((copy / "pub/a b.txt").stat().st_mtime) == int(Path("ftp/pub/a b.txt").stat().st_mtime)
    assert not (copy / "above.txt").exists()
    cli("verify")
