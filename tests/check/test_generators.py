"""Sites that real generators build from sources with planted faults."""

import subprocess
from pathlib import Path

import pytest
from support.planted import assert_found_as_planted, lines_with, planted
from support.programs import nginx, peer, program
from support.running import cli, write_files
from support.site import redirect

import keepnet

pytestmark = pytest.mark.slow

MKDOCS = {
    "mkdocs.yml": """\
site_name: Fish
exclude_docs: drafts/
theme: {name: material, font: false}
markdown_extensions:
  [admonition, attr_list, def_list, footnotes, md_in_html, pymdownx.details, pymdownx.superfences, pymdownx.tabbed]
""",
    "docs/img/rod.png": "",
    "docs/my file.md": "",
    "docs/drafts/a.md": "",
    "docs/guide/index.md": "[up](../index.md#fish) [FAULT](../gone.md)\n",
    "docs/guide/usage.md": """\
# Q & A
## Usage
## Usage
## Żółw, `a.b()` and -- more
## Own {#api.call}
## Wide { #wide .big }
#Tight

A block.
{: #block }

An *inline*{#inline} one.[](){#empty}

!!! tip

    ## Inside

[a](../../img/rod.png) <img src="../../img/rod.png"> [b](../) [c](../../my%20file/) [d](/guide/usage/#usage)
<img src="../img/rod.png" alt="FAULT">
![](../img/rod.png) <a href="../../guide/">up</a>
<a href="../guide/">up</a><!-- FAULT -->
<a href="index.md">FAULT</a>
[FAULT](../drafts/a.md)
[FAULT](../gone.md)
""",
    "docs/index.md": """\
# Fish
[a](guide/usage.md#q-a) [b](guide/usage.md#usage_1) [c](guide/usage.md#zow-ab-and-more) [d](guide/usage/#api.call)
[e](guide/usage.md#wide) [f](guide/usage.md#tight) [g](guide/usage.md#block) [h](guide/usage.md#inline)
[i](guide/usage.md#empty) [j](guide/usage.md#inside) [k](my file.md) [l][late] [m](guide/) note[^1]
[late]: guide/index.md

[FAULT](guide/usage.md#q--a)
[FAULT](guide/usage.md#usage-1)
[FAULT](guide/usage.md#own)
[FAULT](guide/usage.md#Usage)
[FAULT]()

!!! note "A title"
    First [FAULT](note.md).

    Then ![FAULT](img/gone.png).

        [code](no.md)

    ???+ tip

        Nested [FAULT](nested.md).

=== "Tab"

    ```
    [code](no.md)
    ```

    - In a list, [FAULT](tab.md)

Term

:   Its meaning.

    More [FAULT](term.md)

<div class="grid" markdown>
[FAULT](grid.md)
</div>

[^1]: A [FAULT](foot.md).
""",
}

HUGO = {
    "config.toml": """\
baseURL = "https://fish.test/"
disableKinds = ["taxonomy", "term"]
[permalinks]
posts = "/:year/:slug/"
[languages.en]
weight = 1
[languages.de]
weight = 2
[[menu.main]]
name = "About"
url = "/abut/" # FAULT
""",
    "static/logo.png": "",
    "layouts/_default/baseof.html": """\
<link rel="canonical" href="{{ .Permalink }}">
<link rel="stylesheet" href="{{ "css/FAULT.css" | relURL }}">
{{/* <a href="/imprint/">Imprint</a> */}}
{{ range site.Menus.main }}<a href="{{ .URL }}">{{ .Name }}</a>{{ end }}
{{ block "main" . }}{{ end }}{{ range .Translations }}<a href="{{ .RelPermalink }}">{{ .Lang }}</a>{{ end }}
<a href="/imprint/">Imprint, FAULT</a>
""",
    "layouts/_default/single.html": '{{ define "main" }}{{ .Content }}{{ end }}',
    "layouts/_default/list.html": '{{ define "main" }}{{ range site.RegularPages }}'
    '<a href="{{ .RelPermalink }}">{{ .Title }}</a>{{ .Content }}{{ end }}{{ end }}',
    "content/about.md": "---\ntitle: About\naliases: [/old/]\n---\n## Team\n[FAULT, twice](/gone/)\n",
    "content/about.de.md": "---\ntitle: Über\n---\n\n\n\n[FAULT, twice](/gone/)\n",
    "content/posts/a/index.md": """\
---
title: A
slug: first
date: 2020-01-01
---
[a]({{< ref "about.md#team" >}}) ![b](/logo.png) [c](/old/#team)

[It's a *FAULT*]({{< relref "about.md#crew" >}})
[FAULT, twice](/gone/)
[FAULT](/old/#staff)
{{< figure src="/FAULT.png" >}}

    [code](/gone/)
""",
}

SPHINX = {
    "conf.py": 'project = "Fish"\nhtml_theme = "classic"\ntemplates_path = ["_templates"]\n',
    "_templates/layout.html": '{% extends "!layout.html" %}\n'
    '{% block footer %}<a href="/legal.html">FAULT</a>{% endblock %}',
    "index.rst": """\
Fish
====

.. toctree::

   guide/usage

See :doc:`guide/usage`, `a part <guide/usage.html#usage>`_, and ``guide/gone.html``::

    `code <guide/gone.html>`_

.. A comment on guide/gone.html

A `FAULT <guide/gone.html>`_ and a named_ one.

.. _named: guide/usage.html#FAULT
""",
    "guide/usage.rst": """\
Usage
=====

.. note::

   Read `this FAULT <gone.html>`_.

.. image:: FAULT.png

.. code-block:: html

   <img src="other.png">""",
}


def build(files, *command):
    write_files(files)
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize("folder_urls", [True, False])
def test_mkdocs_sources_and_site_have_the_same_faults(folder_urls):
    files = MKDOCS | {"mkdocs.yml": MKDOCS["mkdocs.yml"] + f"use_directory_urls: {str(folder_urls).lower()}\n"}
    build(files, peer("generators", "bin/mkdocs"), "build")
    built = keepnet.check("site", sources=".", offline=True)
    assert lines_with(built) == lines_with(keepnet.check("docs", offline=True))
    if folder_urls:
        assert lines_with(built) == planted(files)
        with nginx(Path("site").absolute()) as site:
            assert lines_with(keepnet.check(site.url, sources=".", offline=True), "broken") <= planted(files)
        for format in ("text", "json", "csv", "junit", "sarif", "github", "markdown", "html"):
            assert "docs/index.md" in built.render(format)


def test_hugo():
    build(HUGO, program("hugo"), "--minify")
    assert_found_as_planted(HUGO, "public", sources=".", base_url="https://fish.test/")
    with nginx(Path("public").absolute()) as site:
        served = keepnet.check(site.url, sources=".", offline=True, remap=f"https://fish.test {site.origin}")
    assert lines_with(served) == planted(HUGO)
    assert lines_with(keepnet.check(["content", "layouts"], offline=True)) == set()


def test_sphinx_and_a_fix_through_its_sources(site):
    site["/old"], site["/new"] = redirect("/new", 301), "<p id=a>"
    moved = "\n\nSee `it <{0}#a>`_, {0}, and not ``{1}``.\n"
    files = SPHINX | {"guide/usage.rst": SPHINX["guide/usage.rst"] + moved.format(site.url + "old", site.url + "old")}
    build(files, peer("generators", "bin/sphinx-build"), ".", "_build")
    assert_found_as_planted(files, "_build", sources=".")
    assert "Rewrote 2 links in 1 file." in cli("check", "_build", "--sources", ".", "--fix", status=1).out
    assert Path("guide/usage.rst").read_text().endswith(moved.format(site.url + "new", site.url + "old"))
