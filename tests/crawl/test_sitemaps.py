import gzip

import pytest
from support.running import cli, crawl, reason_for
from support.site import links, reply


def urlset(site, *paths):
    entries = "".join(f"<url><loc>{site.origin}{path}</loc></url>" for path in paths)
    return (
        f'<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'.encode()
    )


def index(*urls):
    return reply(
        "<sitemapindex>" + "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls) + "</sitemapindex>",
        type="text/xml",
    )


FORMS = {
    "plain": lambda site: reply(urlset(site, "/one"), type="application/xml"),
    "gzip as a coding": lambda site: reply(
        gzip.compress(urlset(site, "/one")), type="text/xml", headers={"Content-Encoding": "gzip"}
    ),
    "gzip as a file": lambda site: reply(gzip.compress(urlset(site, "/one")), type="application/x-gzip"),
    "gzip twice": lambda site: reply(gzip.compress(gzip.compress(urlset(site, "/one"))), type="application/x-gzip"),
    "called HTML": lambda site: reply(urlset(site, "/one")),
    "sloppy": lambda site: reply(
        f"\n<?xml version='1.0'?><urlset><url><loc>\n <![CDATA[{site.url}one]]>\n</loc>", type="text/xml"
    ),
    "UTF-16": lambda site: reply(urlset(site, "/one").decode().encode("utf-16"), type="text/xml"),
    "text": lambda site: reply(f"\ufeff{site.url}one\r\n\r\nnot a URL\r\n", type="text/plain"),
    "RSS": lambda site: reply(f"<rss><item><link>{site.url}one</link></item></rss>", type="application/rss+xml"),
    "Atom": lambda site: reply(
        f'<feed><entry><link href="{site.url}one"/></entry></feed>', type="application/atom+xml"
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("named_by", ["robots.txt", "a start URL"])
def test_a_sitemap_is_known_by_its_bytes(site, form, named_by):
    site.update({"/": "home", "/map": FORMS[form](site), "/one": "one"})
    site["/robots.txt"] = reply(f"Sitemap: {site.url}map\n", type="text/plain")
    rows = crawl(site, "--sitemaps") if named_by == "robots.txt" else crawl(site, start="/map")
    assert rows["/one"]["depth"] == 1


def test_the_usual_place_an_index_and_the_count_of_orphans(site, other):
    site.update({"/": links("/linked"), "/linked": "x", "/orphan": links("/orphan", "/behind")})
    site["/sitemap.xml"] = index(site.url + "a.xml", site.url + "sitemap.xml")
    site["/a.xml"] = reply(urlset(site, "/linked", "/orphan", "/private") + urlset(other, "/"), type="text/xml")
    assert crawl(site).keys() == {"/", "/linked"}
    rows = crawl(site, "--sitemaps", "--exclude", "private")
    assert rows.keys() == {"/", "/linked", "/orphan", "/behind", "/sitemap.xml", "/a.xml"}
    assert "1 page only in a sitemap" in rows.summary
    assert (other.log, reason_for(site.url + "private")) == ([], "exclude")
    assert crawl(site, "--sitemaps", "--exclude", "private").keys() == rows.keys()


def test_a_missing_sitemap_is_no_error(site):
    site["/"] = "home"
    assert crawl(site, "--sitemaps").keys() == {"/"}


def test_entities_are_not_expanded_and_nesting_ends(site):
    laughs = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    site["/"] = "home"
    site["/sitemap.xml"] = index(site.url + "bomb", site.url + "nest/0")
    site["/bomb"] = reply(
        f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{laughs}]><urlset><url><loc>{site.url}&e11;</loc></url></urlset>',
        type="text/xml",
    )
    site.update({f"/nest/{n}": index(f"{site.url}nest/{n + 1}") for n in range(30)})
    rows = crawl(site, "--sitemaps")
    assert "/&e11;" in rows and "/nest/3" in rows and "/nest/9" not in rows


def test_a_sitemap_that_fails_removes_nothing(site):
    site.update({"/": "home", "/orphan": "orphan", "/sitemap.xml": reply(urlset(site, "/orphan"), type="text/xml")})
    crawl(site, "--sitemaps")
    site["/sitemap.xml"] = reply(status=500)
    assert crawl(site, "--sitemaps", "--max-retries", 0)["/sitemap.xml"]["status"] == 500
    assert cli("export", "*", "--changed-since", 1).rows() == []
