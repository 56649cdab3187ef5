from pathlib import Path

import pytest
from support.programs import docs, nginx
from support.running import SAVED_FORMS, cli, write_files
from support.site import links

import keepnet
from keepnet.urls.local import shown


def faults(*inputs, **options):
    report = keepnet.check(inputs, **({"offline": True} | options))
    return {shown(link.url): link for link in report.links if link.verdict != "skipped"}


def test_a_built_site_is_served_as_a_static_host_would(tmp_path):
    good = ("/post/", "/post", "/page", "page.html?x=1", "/", "a%20b.pdf", "post/#here", "//cdn.test/x")
    write_files(
        {
            "public/index.html": links(*good, "/pots/", "/Page.html", "/assets/", "/page#gone", "page.html/"),
            "public/post/index.html": '<h2 id="here"></h2><link rel=stylesheet href="../assets/s.css">',
            "public/assets/s.css": "a{background:url(/missing.png)}",
            "public/page.html": "",
            "public/a b.pdf": "",
            "public/node_modules/x.html": links("nowhere"),
        }
    )
    found = faults("public")
    assert found.keys() == {
        f"public/{name}" for name in ("pots", "Page.html", "assets", "page#gone", "missing.png", "page.html")
    }
    assert (shown(found["public/pots"].suggestion), shown(found["public/Page.html"].suggestion)) == (
        "public/post",
        "public/page.html",
    )
    assert found["public/missing.png"].url == (tmp_path / "public/missing.png").as_uri()
    assert "public/assets/s.css:1:18" in cli("check", "public", "--offline", status=1).out


def test_base_url_and_root_dir():
    own = ("https://blog.test/sub/a.html", "/sub/a.html", "http://www.blog.test/sub/a", "https://blog.test/sub/gone")
    write_files({"public/in/index.html": links(*own, "/elsewhere", "../../up"), "public/a.html": ""})
    report = keepnet.check("public", base_url="https://blog.test/sub", offline=True)
    assert {shown(link.url): link.reason for link in report.links} == {
        "public/gone": "missing-file",
        "https://blog.test/elsewhere": "offline",
        "https://blog.test/up": "offline",
    }
    write_files({"public/in/index.html": links("/a.html")})
    assert (list(faults("public/in")), faults("public/in", root_dir="public")) == (["public/in/a.html"], {})


def test_outside_links_in_files_are_asked(site):
    site["/ok"] = "<p id=here>"
    write_files({"README.md": f"[a]({site.url}ok#here) <{site.url}gone> and {site.url}ok#nope."})
    found = faults("README.md", offline=False)
    assert {url: link.verdict for url, link in found.items()} == {
        site.url + "gone": "broken",
        site.url + "ok#nope": "warning",
    }
    assert site.requested == ["/gone", "/ok"]


GUIDE = """\
---
title: "[no](front-matter.md)"
---
# Getting *started* with `keepnet`!
## Żółw & co_
## Twice
## Twice
<a name="by-hand"></a>
[1](#getting-started-with-keepnet) [2](#żółw--co_) [3](#twice-1) [4](#by-hand) [5](#Twice)
[6](../src/) [7](/README.md#L1)
`[code](no.md)` and [the *gone* one](gone.md "title"), [ref] and ![logo](logo.png)

```
[fenced](no.md)
```

| a | b |
|---|---|
| [x](#twice-2) | <img src="raw.png"> |

[ref]: referred.md
"""


@pytest.mark.parametrize("form", ["clean", "byte-order mark", "CRLF", "UTF-16"])
def test_markdown(form):
    write_files({"docs/guide.md": SAVED_FORMS[form](GUIDE), "README.md": "", "src/x.py": "", ".git/HEAD": ""})
    found = faults("README.md", "docs")
    assert {url: (link.places[0].line, link.places[0].column, link.places[0].text) for url, link in found.items()} == {
        "docs/gone.md": (11, 21, "the gone one"),
        "docs/referred.md": (11, 56, "ref"),
        "docs/logo.png": (11, 66, "logo"),
        "docs/guide.md#twice-2": (19, 3, "x"),
        "docs/raw.png": (19, 19, ""),
    }


def test_inputs_from_a_file_and_many_files():
    write_files(
        {f"site/{n}.html": links(f"{n + 1}.html#x") + "<p id=x>" for n in range(120)}
        | {"list.txt": "# ours\r\nsite\r\n"}
    )
    report = cli("check", "--input-file", "list.txt", "--format", "json", status=1).json()
    assert report["summary"] == {"pages": 120, "ok": 119, "warning": 0, "broken": 1, "unverified": 0, "skipped": 0}
    assert not Path("keepnet-store").exists()


@pytest.mark.parametrize("package", ["sqlite3-doc", "git-doc"])
@pytest.mark.slow
def test_a_real_manual_has_the_same_faults_from_disk_and_from_nginx(package):
    root = docs(package)
    on_disk = keepnet.check(root, offline=True)
    with nginx(root) as site:
        served = keepnet.check(site.url, offline=True, all=True)
    reached = {link.url.replace(site.origin, root.as_uri()) for link in served.links if link.status == 200}
    expected = {link.url for link in on_disk.broken if any(place.page in reached for place in link.places)}
    assert {link.url.replace(site.origin, root.as_uri()) for link in served.broken} == expected != set()


GITHUB = """\
---

# a comment
url: "[no](front.md)"
---
<h2 align="center">Raw head</h2>

# Foo
# Foo
# Foo 1
Use the <title> tag.[^1] URLs start with http://... [a](#raw-head) [b](#foo-1-1) [c](#readme) <a name="x"></a>[d](#x)
> see `[e](gone.md)` and
> then [`e`](gone.md) at https://x.test/__init__.py, [f](#L2-cache)

[^1]: Ibid.

    [g](noted.md)
"""


def test_markdown_as_github_reads_it():
    write_files({"a.md": GITHUB, "b.md": "---\nProse [h](ruled.md)\n\n---\n"})
    report = keepnet.check(["a.md", "b.md"], offline=True)
    assert {shown(link.url): [(place.line, place.column) for place in link.places] for link in report.links} == {
        "gone.md": [(13, 8)],
        "https://x.test/__init__.py": [(13, 26)],
        "a.md#L2-cache": [(13, 54)],
        "noted.md": [(17, 5)],
        "ruled.md": [(2, 7)],
    }


def test_links_that_would_fail_only_once_deployed(tmp_path):
    write_files(
        {
            "pub/index.html": links("img/", "../src/x.html", "docs/p.html", "/a.html"),
            "pub/a.html": "",
            "pub/img/i.png": "",
        }
    )
    write_files({"pub/LICENSE.md": "[a folder](img)", "src/x.html": "", "real/p.html": links("gone.html")})
    (tmp_path / "pub/docs").symlink_to(tmp_path / "real")
    found = faults("pub/a.html", "pub")
    assert {url: link.reason for url, link in found.items()} == {
        "pub/img": "missing-file",
        "src/x.html": "outside-site",
        "pub/docs/gone.html": "missing-file",
    }
    assert (
        faults("pub", base_url="https://b.test/blog/")["https://b.test/a.html"].suggestion
        == "https://b.test/blog/a.html"
    )
