"""`--fix`."""

import json
import subprocess
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.running import cli, error_of, write_files
from support.site import links, redirect, reply

import keepnet

# $ is an address that is to change, and % the same where it is to stay.
MARKDOWN = [
    "[a]($)",
    '[%]($#part "%")',
    "![é](<$>)",
    "[a `]` b]( $ )",
    "[![a]($)]($)",
    "<$>",
    "See $.",
    "`%` and ``[a](%)``",
    "```\n[a](%)\n```",
    "text\n\n    %",
    "> - [a\n>   b]($#part)",
    "| a | b |\n|---|---|\n| [%]($) | `%` [c]($) |",
    "[a][r] [r]\n\n[r]: $ '%'",
    "[a][s]\n\n[s]:\n  <$#part>",
    '<div title="%">\n  <a data-x="%" HREF = \'$\'>%</a>\n</div>',
    "<!-- % -->",
    "# Żółw  \t",
]
HTML = [
    '<a title="%" href="$#part">%</a>',
    "<img src=$ alt=é>",
    '<img srcset="$ 1x,\n $ 2x">',
    "<p style=\"background: url('$')\">",
    "<style>\n/* url(%) */ a { b: url($) }</style>",
    "<pre>%</pre><!-- <a href='%'> -->",
    "<script>'%'</script>\t ",
]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(MARKDOWN), min_size=1, unique=True),
    st.lists(st.sampled_from(HTML), min_size=1, unique=True),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1250"]),
)
def test_nothing_changes_but_the_addresses_and_nothing_the_second_time(site, markdown, html, line_end, encoding):
    site["/old"], site["/newer/page"] = redirect("/newer/page", 301), "<p id=part>"

    def files(address):
        texts = {"a.md": "\n\n".join(markdown), "a.html": "\n".join(html)}
        texts = {
            name: text.replace("$", site.url + address).replace("%", site.url + "old") for name, text in texts.items()
        }
        cells = [{"cell_type": "markdown", "source": texts["a.md"].splitlines(keepends=True)}]
        texts["a.ipynb"] = json.dumps({"cells": cells}, indent=1)
        return {name: text.replace("\n", line_end).encode(encoding) for name, text in texts.items()}

    write_files(files("old"))
    for is_first in (True, False):
        report = keepnet.check(".", fix=True, strict=True, rate="1000/s", processes=1)
        assert {name: Path(name).read_bytes() for name in files("old")} == files("newer/page")
        assert report.ok and bool(report.fixes) == (is_first and "$" in "".join(markdown + html))


def test_only_a_permanent_chain_that_ends_well_is_followed(site, other):
    left = {
        "/half": redirect("/temporary", 301),
        "/temporary": redirect("/page", 302),
        "/dead": redirect("/gone", 301),
        "/moved/out": redirect("/", 301),
        "/to/language": redirect("/en-us/", 301),
        "/docs/section/old": redirect("/docs/section/", 301),
        "/private": redirect("/users/sign_in", 301),
        "/docs/auth/tokens": redirect("/users/sign_in", 301),
        "/issues/404": redirect("/oops", 301),
        "/members": redirect("/door", 301),
        "/sorry": redirect("/oops", 301),
        "/anchored": redirect("/page#b", 301),
    }
    site.update(left | dict.fromkeys(("/", "/page", "/en-us/", "/docs/section/", "/users/sign_in"), "A page"))
    site.update({"/door": "<input type=password>", "/oops": "<title>Page not found</title>"})
    site["/twice"], site["/once"] = redirect("/once", 308), redirect("/a_(b?c=1&copy=2", 301)
    site["/a_(b?c=1&copy=2"] = "A page"
    other["/soft"], other["/else"] = redirect("/else", 301), "Nothing here"
    other["/keepnet-probe-for-a-page-that-does-not-exist"] = "Nothing here"
    kept = "".join(f"[a]({url})\n" for url in (*(site.origin + path for path in left), other.url + "soft"))
    write_files({"a.md": f"{kept}[b]({site.url}twice)", "a.html": links(site.url + "twice")})
    out = cli("check", ".", "--fix", "--rate", "1000/s", status=1).out
    assert Path("a.md").read_text() == f"{kept}[b]({site.url}a_%28b?c=1&copy=2)"
    assert Path("a.html").read_text() == links(site.url + "a_(b?c=1&amp;copy=2")
    assert "to a login. It leads to" in out and f"Use {site.url}users" not in out
    assert f"Left {site.url}private as it is, since it leads to a login." in out


def test_a_dry_run_prints_a_patch_and_a_file_keeps_its_mode(site):
    site["/old"], site["/new"] = redirect("/new", 301), "A page"
    write_files({"docs/a.md": (text := f"# Café\r\n\r\n[a]({site.url}old)".encode("latin-1"))})
    Path("docs/a.md").chmod(0o640)
    patch = cli("check", "docs", "--fix", "--dry-run")
    assert Path("docs/a.md").read_bytes() == text and "Would rewrite 1 link in 1 file." in patch.err
    cli("check", "docs", "--fix", "--strict")
    assert [(path.name, path.stat().st_mode & 0o777) for path in Path("docs").iterdir()] == [("a.md", 0o640)]
    subprocess.run(["git", "apply", "--reverse"], input=patch.data, check=True)
    assert Path("docs/a.md").read_bytes() == text
    assert "Add --fix" in error_of("check", "docs", "--dry-run")
    assert "--offline" in error_of("check", "docs", "--fix", "--offline")
    assert "--sources" in error_of("check", site.url, "--fix")


def test_a_served_site_is_fixed_in_its_sources_where_they_are_sure(site):
    site["/"] = '<a href="/post">Post</a><a href="/old">Old</a> <a href="/theme">Theme</a>'
    site["/post"] = reply('<a href="/old#top">Again</a><a href="/theme">Theme</a>')
    site.update({"/old": redirect("/new", 301), "/theme": redirect("/new", 301), "/new": "A page"})
    sources = {"src/index.md": "[Old](/old)", "src/post.md": "[Again](/old#top)", "src/other.md": "[Theme](/theme)"}
    write_files(sources)
    report = keepnet.check(site.url, sources="src", fix=True)
    assert [Path(name).read_text() for name in sources] == ["[Old](/new)", "[Again](/new#top)", "[Theme](/theme)"]
    assert [(link.url, link.places[0].page) for link in report.links] == [(site.url + "theme", site.url)]


def test_what_only_looks_like_a_link_in_a_source_is_not_rewritten(site):
    site["/old"], site["/new"], url = redirect("/new", 301), "A page", site.url + "old"
    sources = {
        "a.md": "---\nsource: %\n---\n[a]($)",
        "b.rst": "$ :code:`%`\n\n.. testcode::\n\n   x = '%'\n",
        "c.rst": "+---+\n| % |\n+---+\n",
        "d.rst": "% and :unknown:`%`",
    }
    write_files({f"src/{name}": text.replace("%", url).replace("$", url) for name, text in sources.items()})
    write_files({f"out/{name[0]}.html": f'<a href="{url}">{"a" if name == "a.md" else url}</a>' for name in sources})
    keepnet.check("out", sources="src", fix=True)
    for name, text in sources.items():
        assert Path("src", name).read_text() == text.replace("%", url).replace("$", site.url + "new")
