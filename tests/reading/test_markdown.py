"""Markdown says what the page says."""

import html

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.prose import document

from keepnet.page.content.reader import Reader

CODE = "if wet:\n    wait()\n\ngo()"
LINES = CODE.split("\n")


def markdown(source):
    return Reader(document(source)).markdown


def each_line(form):
    return "".join(form.format(line=line, number=number) for number, line in enumerate(LINES, 1))


@pytest.mark.parametrize(
    "source",
    [
        f'<pre><code class="hljs lang-python">{CODE}</code></pre>',
        f'<div class="highlight-python"><div class="highlight"><pre><span></span>{CODE}\n</pre></div></div>',
        f'<pre class="sourceCode python"><code class="sourceCode python">{CODE}</code></pre>',
        f'<pre data-lang="Python"><button>Copy</button>{CODE.replace(" " * 4, "&nbsp;" * 4)}</pre>',
        '<pre class="language-python">' + each_line('<span class="token-line">{line}<br></span>') + "</pre>",
        '<pre class="language-python">' + each_line('<span class="line">{line}</span>') + "</pre>",
        '<pre class="language-python">' + each_line('<span class="line">{line}</span>\n') + "</pre>",
        '<pre class="language-python">' + each_line("<div><div>{line}</div></div>") + "</pre>",
        '<pre class="language-python">' + each_line('<span class="linenos">{number}</span>{line}\n') + "</pre>",
        '<pre class="language-python">' + each_line('<span style="user-select:none">{number}</span>{line}\n'),
        '<div class="language-python"><table class="highlighttable"><tr><td class="linenos"><pre>1\n2\n3\n4</pre>'
        f'<td class="code"><div><pre><code>{CODE}</code></pre></div></table></div>',
        f'<table><tr><td><pre>1\n2\n3\n4</pre><td><pre><code data-lang="python">{CODE}</code></pre></table>',
        '<table class="highlight lang-python">' + each_line('<tr><td data-line="{number}"><td>{line}') + "</table>",
        f'<div><pre class="line-numbers-gutter">1\n2\n3\n4</pre><pre class="language-python">{CODE}</pre></div>',
        f'<div><code class="language-python">{CODE.replace(chr(10), "<br>")}</code></div>',
    ],
)
def test_code_keeps_its_lines_indents_and_language(source):
    assert markdown(source) == f"```python\n{CODE}\n```"
    assert Reader(document(source)).main_text == CODE


@given(
    st.lists(st.text("ab `~<&*#|\\1", max_size=8), min_size=1, max_size=5), st.sampled_from(["{}\n", "<div>{}</div>"])
)
def test_any_code_survives_a_markdown_parser(lines, form):
    code = "\n".join(["x", *lines, "y"])
    source = "".join(form.format(html.escape(line)) for line in code.split("\n"))
    (fence,) = (token for token in MarkdownIt().parse(markdown(f"<pre>{source}</pre>")) if token.type == "fence")
    assert fence.content == code + "\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('<h2>Knots<a class="headerlink" href="#knots">¶</a></h2>', "## Knots"),
        ('<h2><a href="#knots">Knots</a></h2>', "## Knots"),
        ('<h2>Knots <a class="hash-link" href="#k">\u200b</a></h2>', "## Knots"),
        ('<p>See <a href="#s2">§ 2</a>', "See [§ 2](https://shop.example/rods/one#s2)"),
        ('<p><img src="data:image/png;base64,AAAA" alt="A net">', "A net"),
        ('<img src="data:," data-src="/n.png" alt="A\nnet">', "![A net](https://shop.example/n.png)"),
        ("<p>&nbsp;one&nbsp;</p><p>&emsp;</p><p><b>it’s</b> <b>two:</b>three", "one\n\n**it’s** two:three"),
        ('<p><a href="javascript:go()">Go</a><a href="/x"></a><svg><title>icon</title></svg>', "Go"),
        ("<div><button>Linux</button><button>macOS</button></div>", "Linux macOS"),
        ("<p>10<sup>3</sup> <math alttext='a_1'><mi>a</mi></math>", "10<sup>3</sup> $a_1$"),
        ("<pre>1\n2\n3</pre>", "```\n1\n2\n3\n```"),
        ('<pre class="line-numbers"><code>42</code></pre>', "```\n42\n```"),
        ("<table><tr><td><h1>Top</h1><td><p>Side</table>", "# Top\n\nSide"),
        (
            "<table><tr><th>Rank<th>Call<tr><td>1<td><code>a</code></table>",
            "| Rank | Call |\n| --- | --- |\n| 1 | `a` |",
        ),
        (
            "<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>1<td>2<td><p>x<p>y<tr><td>3<td>4</table>",
            "| A |  | B |\n| --- | --- | --- |\n| 1 | 2 | x<br>y |\n| 1 | 3 | 4 |",
        ),
    ],
)
def test_markup_that_is_not_text_leaves_no_trace(source, expected):
    assert markdown(source) == expected


@pytest.mark.parametrize(
    "source",
    [
        '<div><input type=radio><div class="tabbed-labels"><label>Linux</label><label>macOS</label></div><div>'
        '<div class="tabbed-block"><p>apt</div><div class="tabbed-block"><p>brew</div></div></div>',
        "<div><ul role=tablist><li role=tab>Linux<li role=tab>macOS</ul><div>"
        "<div role=tabpanel>apt</div><div role=tabpanel hidden>brew</div></div></div>",
    ],
)
def test_each_tab_has_its_label(source):
    assert markdown(source) == "**Linux**\n\napt\n\n**macOS**\n\nbrew"


def test_a_table_that_holds_code_keeps_both():
    text = markdown(f"<table><tr><th>Step<th>Code<tr><td>One<td><pre>{CODE}</pre></table>")
    assert f"<td>\n<pre><code>{CODE}\n</code></pre>\n</td>" in MarkdownIt().render(text)


def test_a_pages_words_never_become_markup():
    source = "<keepnet-raw>&lt;script&gt;</keepnet-raw><p><math alttext='<img src=x>'></math> &lt;b&gt; *a* [b](c)"
    rendered = MarkdownIt().render(markdown(source))
    assert "&lt;script&gt;" in rendered
    assert rendered.replace("<p>", "").replace("</p>", "").count("<") == 0


def test_two_groups_of_tabs_side_by_side_each_keep_their_labels():
    group = "<div role=tablist><b role=tab>{0}</b></div><div role=tabpanel>On {0}</div>"
    text = Reader(document(group.format("Linux") + group.format("macOS"))).markdown
    assert text == "**Linux**\n\nOn Linux\n\n**macOS**\n\nOn macOS"


def test_a_table_with_endless_spans_is_written_as_tags():
    text = Reader(document("<table><tr><th>a<th>b" + "<tr><td colspan=1000 rowspan=0>1<td>2" * 200)).markdown
    assert text.count('<td colspan="1000" rowspan="0">') == 200
