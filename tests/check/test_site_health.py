"""The recipes in docs/site-health.md, on a site with one of each fault."""

import re
import shlex

from support.running import ROOT, cli
from support.site import links, redirect, reply

PAGE = (ROOT / "docs/site-health.md").read_text()


def test_each_recipe_finds_its_fault_and_nothing_else(site):
    def ask(heading):
        rows = cli("sql", re.search(rf"## {heading}.*?```sql\n(.*?)```", PAGE, re.DOTALL)[1]).out
        return sorted(re.sub(r'"\w+": ?|[{}" ]', "", row).replace(site.origin, "") for row in rows.splitlines())

    def listing(root, tag, *paths):
        return reply(f"<{root}>" + "".join(f"<{tag}>{site.origin}{path}</{tag}>" for path in paths), type="text/xml")

    site.update(
        {
            "/": "<title>Home</title>" + links("/a", "/b", "/untitled", "/one", "/loop", "/file", "/gone"),
            "/a": '<title>Same</title><link rel=canonical href="/a"><img src="/bare.png"><img src="/b.png" alt="">'
            '<meta name=robots content="max-image-preview:none">',
            "/b": '<title>Same</title><link rel=canonical href="/gone"><meta name=ROBOTS content="NoIndex, follow">',
            "/untitled": "<title> </title>",
            "/one": redirect("/two"),
            "/two": redirect("/end"),
            "/loop": redirect("/loop"),
            "/end": "<title>End</title>",
            "/file": reply("%PDF", type="application/pdf", headers={"X-Robots-Tag": "noindex"}),
            "/sitemap.xml": listing("urlset", "loc", "/", "/a", "/end", "/orphan"),
            "/orphan": '<title>Orphan</title><link rel=alternate href="/feed">' + links("/orphan#top", "/a"),
            "/feed": listing("rss", "link", "/orphan"),
        }
    )
    assert "1 page only in a sitemap" in cli("crawl", site.url, "--name", "site", "--sitemaps").err
    assert ask("Missing") == ["Same,[/a,/b]", "null,[/untitled]"]
    assert ask("Canonicals") == ["/b,/gone,404"]
    assert ask("Pages marked") == ["/b,metatag", "/file,header"]
    assert ask("Redirect") == ["/one,2,/end"]
    assert ask("Images") == ["/a,[/bare.png]"]
    assert ask("Orphans") == ["/orphan"]

    site.update(
        {
            "/a": redirect("/en/?a", 301),
            "/en/?a": "Home",
            "/b": redirect("/new", 301),
            "/new": "B",
            "/end": redirect("/gone"),
        }
    )
    del site["/untitled"]
    for line in re.findall(r"\$ keepnet (.*)", PAGE.partition("## URLs")[2]):
        cli(*shlex.split(line))
    assert ask("URLs") == ["/a,/en/?a,200", "/end,/gone,404", "/untitled,/untitled,404"]
