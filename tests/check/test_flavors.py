"""Sources, read by each generator's rules. `test_generators.py` holds some of these to the generators themselves."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.planted import assert_found_as_planted
from support.running import SAVED_FORMS, cli, error_of, write_files
from support.site import links, reply

import keepnet
from keepnet.urls.local import shown

BOOK = {
    "book.toml": '[book]\ntitle = "B"\n[output.html.redirect]\n"/old.html" = "one.html"\n',
    "src/SUMMARY.md": "[Intro](README.md)\n\n- [One](one.md)\n- [Two](part/two.md)\n- [Draft]()\n",
    "src/README.md": "# Intro\n",
    "src/unlisted.md": "",
    "src/part/two.md": "## Q & A\n## Q & A\n## Own {#api.call .wide}\n",
    "src/one.md": """\
[a](part/two.html#q--a) [b](part/two.md#q--a-1) [c](index.html#intro) [d](index.md) [e](part/two.md#api.call)
```rust
{{#include ../listing.rs}}
```
[FAULT](part/two.html#own)
[FAULT](part/two.md#Q--A)
[FAULT](three.html)
[FAULT](README.md)
[FAULT](unlisted.md)
[SKIP](../std/index.html)
[SKIP](old.html)
""",
}

DOCUSAURUS = {
    "docusaurus.config.js": "export default {};",
    "static/img/logo.png": "",
    "docs/01-guide/02-setup.mdx": "# Setup\n## Own {#my-id}\n## Newer {/* #new-id */}\n## Plain one\n",
    "docs/draft.md": "---\ndraft: true\n---\n",
    "docs/slugged.md": "---\nslug: /elsewhere\n---\n",
    "docs/intro.md": """\
import Tabs from '@theme/Tabs';
import logo from './no.png';

<img src={logo} /> <img src={require('./no.png').default} alt="a > b" /> {/* [no](no.md) */}

{/*

[no](no.md)

*/}

<Tabs groupId="os" values={[{label: 'A', value: 'a'}]}>
  <TabItem value="a">
    [a](./01-guide/02-setup.mdx#my-id) [b](/docs/guide/setup#new-id) [c](guide/setup#plain-one) [d](/docs/elsewhere)
    [FAULT](./gone.md)
  </TabItem>
  <TabItem value="b">

      [FAULT](01-guide/02-setup.mdx#own)

  </TabItem>
</Tabs>

![a](/img/logo.png) ![b](@site/static/img/logo.png) <img src="/img/logo.png" /> <Link to="/docs/guide/setup">c</Link>
![FAULT](/img/gone.png)
<Link to="/docs/guide/setup#gone">FAULT</Link>
[FAULT](01-guide/02-setup.mdx#setup)
[FAULT](./draft.md)
[SKIP](/docs/category/guide)
""",
}

HUGO = {
    "hugo.toml": "",
    "static/logo.png": "",
    "layouts/index.html": '<link rel=stylesheet href="/SKIP.css">\n<a href="{{ "a" | relURL }}">SKIP</a>\n',
    "content/posts/b.md": "## Here\n",
    "content/posts/a.md": """\
![a](/logo.png) [b](b.md#here)
[SKIP]({{< ref "b.md#here" >}})
[SKIP](/tags/fish/)
[SKIP](../b/)
{{< figure src="SKIP.png" >}}
[SKIP]({% link b.md %})
<a href="{{ site.baseurl }}/b">SKIP</a>
![FAULT](/gone.png)
[FAULT](b.md#gone)

{{< highlight md >}}
[no](no.md)
{{< /highlight >}}
""",
}

MYST = {
    "conf.py": "",
    "index.md": """\
- ```{note}
  A [FAULT](gone.md)
  ```

```{image} FAULT.png
```
```{code-block} md
[no](no.md)
```
[SKIP](a-label)
""",
}

GITHUB = {
    "a.md": """\
## One {#api.call}
## Two {#id .wide}
## Three { #spaced }
A block.
{: #block }

An *inline*{#in_line_} one, [](){#empty}, and `{#code}`.
[1](#api.call) [2](#id) [3](#spaced) [4](#block) [5](#in_line_) [6](#empty)
[FAULT](#code)
See [FAULT][nodef].
And [FAULT][].
[FAULT]()
![FAULT]()
But not a[i][j], [1][2], [a-z][0-9], \\[a][b], `[x][y]`, [^a][^b] or [x][ok].

[ok]: a.md
""",
    "form.html": '<a href="">FAULT</a>\n<a href="" class="tab">b</a>'
    '<input src="no"><template><img src="no"></template>',
    "base.html": '{% extends "x" %}{% block a %}<a href="/SKIP">a</a>{% endblock %}',
    "about.html": '<pre>{% block a %}{% endblock %}</pre>\n<a href="gone">FAULT</a>\n<img src="{{ SKIP }}">',
}


@pytest.mark.parametrize("form", ["clean", "byte-order mark", "CRLF"])
@pytest.mark.parametrize("files", [BOOK, DOCUSAURUS, HUGO, MYST, GITHUB], ids=lambda files: next(iter(files)))
def test_sources_are_read_by_their_generators_rules(files, form):
    write_files({name: SAVED_FORMS[form](text) for name, text in files.items()})
    report = assert_found_as_planted(files, ".")
    assert "--sources" in report.render() and "--sources" in report.links[-1].message


def test_a_flavor_is_named_or_found_and_a_readme_stays_githubs():
    write_files({"docs/a.md": "## Q & A\n[a](#q-a)", "README.md": "[a](docs/a.md#q--a)"})
    assert shown(keepnet.check(".").broken[0].suggestion) == "docs/a.md#q--a"
    assert keepnet.check("docs", flavor="mkdocs").ok
    write_files({"mkdocs.yml": "nav: !ENV x\nmarkdown_extensions:\n- a:\n    b: !!python/name:os.getcwd\n"})
    assert keepnet.check(".").ok and not keepnet.check(".", flavor="github").ok
    write_files({"mkdocs.yml": "a: [b"})
    assert "mkdocs.yml" in error_of("check", ".")


def test_what_a_plugin_may_add_is_skipped():
    files = {
        "mkdocs.yml": "plugins: [mkdocstrings]",
        "docs/api.md": "::: fish.Rod\n",
        "docs/index.md": "[SKIP](api.md#fish.Rod)\n[SKIP][fish.Rod]\n[FAULT](#gone)\n",
    }
    write_files(files)
    assert_found_as_planted(files, "docs")


@pytest.mark.parametrize("ascii_only", [True, False])
def test_a_notebooks_markdown_cells_are_read(ascii_only):
    cells = [
        {"cell_type": "markdown", "source": ["# Żółw 😀 Part One\n", "```\n", "unclosed"]},
        {"cell_type": "code", "metadata": {"source": "x"}, "source": ["# [no](no.md)"]},
        {"cell_type": "markdown", "source": ["[a](#Żółw-😀-Part-One)\n", '😀 "b" [FAULT](gone.md)']},
        {"cell_type": "markdown", "source": "![c](attachment:c.png)\n[FAULT](#gone)"},
    ]
    write_files({"a.ipynb": (text := json.dumps({"cells": cells}, indent=1, ensure_ascii=ascii_only)), "b.ipynb": "{"})
    *found, unreadable = sorted(keepnet.check(".").broken, key=lambda link: link.reason)
    starts = [text.split("\n")[place.line - 1][place.column - 1 :][:7] for link in found for place in link.places]
    assert (starts, unreadable.reason) == (["[FAULT]"] * 2, "unreadable-file")


def test_a_link_is_shown_as_it_was_written_with_the_real_cause():
    write_files({"a.md": "[b](b.md/#b) [c](C.md)", "b.md": "# B", "c.md": "", "d.html": links("e"), "e/f.png": ""})
    out = cli("check", ".", status=1).out
    assert "b.md/  [missing-file]\n    It is a file, so no / may follow its name. Did you mean b.md?\n" in out
    assert 'a.md:1:1  "b"  b.md/#b' in out and "another letter case" in out and "has no index.html" in out


def test_manifests_aliases_and_too_many_steps_up(site):
    files = {
        "index.html": '<link rel=manifest href="app.webmanifest">'
        + links("old.html#here", "old.html#gone", "../new.html"),
        "old.html": '<meta http-equiv=refresh content="0; url=new.html">',
        "new.html": "<p id=here>",
        "app.webmanifest": '{"name": "src", "icons": [\n{"src": "gone.png"}]}',
    }
    write_files({f"site/{name}": text for name, text in files.items()})
    site.update({f"/{name}": text for name, text in files.items()} | {"/": files["index.html"]})
    site["/app.webmanifest"] = reply(files["app.webmanifest"], type="application/octet-stream")
    for given in ("site", site.url):
        found = {link.url.rpartition("/")[2]: link.places[0].line for link in keepnet.check(given).links}
        assert found == {"gone.png": 2, "old.html#gone": 2}


def test_remap(site, tmp_path):
    site["/"], site["/b"] = links("https://live.test/v1/b#gone", "https://cdn.test/x.png"), links("/gone")
    write_files({"a.md": "[a](https://live.test/v1/b) [b](https://cdn.test/y.png)", "cdn/x.png": ""})
    rules = [rf"^https://live\.test/v1/(?P<rest>.*) {site.url}${{rest}}", f"https://cdn.test {tmp_path.as_uri()}/cdn"]
    assert [shown(link.url) for link in keepnet.check("a.md", remap=rules).links] == ["cdn/y.png"]
    served = keepnet.check(site.url, remap=rules, offline=True)
    assert [link.url for link in served.links] == [site.url + "b#gone", site.url + "gone"]
    for rule, cause in (("one", "a space"), ("a $1", "no group"), ("( b", "regular"), ("^.*$ b", "no URL")):
        assert cause in error_of("check", "a.md", "--offline", "--remap", rule)


def test_the_pre_commit_hook_sees_what_a_move_breaks_and_passes_templates():
    def hook():
        subprocess.run(["git", "add", "-A"], check=True)
        return subprocess.run([sys.executable, "-m", "keepnet.cli.pre_commit"], capture_output=True, text=True)

    subprocess.run(["git", "init", "-q"], check=True)
    assert hook().returncode == 0
    write_files({"a.md": "[b](b.md)", "b.md": "", "base.html": GITHUB["base.html"]})
    write_files({".gitignore": "out", "out/a.html": links("gone")})
    assert hook().returncode == 0
    Path("b.md").rename("c.md")
    assert ((done := hook()).returncode, "a.md:1:1" in done.stdout) == (1, True)
