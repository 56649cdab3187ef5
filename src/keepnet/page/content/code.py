"""Rewrites each block of code as `<pre><code class="language-…">` with plain text, however a highlighter made it."""

import re
from itertools import islice, pairwise

from turbohtml import Element, Node, Text

from keepnet.page.content.markup import BLOCK_TAGS, elements_after

_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush:\s*|sourceCode |src-)([\w+#.-]{1,30})")
_NO_LANGUAGE = frozenset(
    {"default", "none", "auto", "undefined", "nohighlight", "rouge", "wrap", "wrapper", "container"}
)
_GUTTER = re.compile(r"line-?_?n[ou]|gutter|\bln[t-]?\b|\bnums?\b|user-select:\s*none", re.I)
_CODE_TABLE = re.compile(r"code|highlight|hljs|line-?n[ou]|gutter", re.I)
_LINE_CLASSES = ("line", "code-line", "token-line", "ec-line")
_LINES = ",".join(f".{name}" for name in _LINE_CLASSES) + ",[data-line]"
_MAYBE_GUTTER = "[class*=line i], [class*=gutter i], [class*=num i], .ln, .lnt, [style*=user-select]"


def tidy_code(root: Node) -> None:
    for table in root.select("table"):
        _unwrap_numbered(table)
    for editor in root.select("div.cm-content, div.CodeMirror-code"):
        editor.tag = "pre"
    for code in root.select(":is(div, figure, section, article, main, body) > code:only-child"):
        if code.closest("pre") is None and _stands_alone(code) and "\n" in _text_of(code).strip():
            code.wrap(Element("pre"))
    for pre in [one for one in root.iter_elements("pre") if not any(map(_is_pre, one.ancestors))]:
        if any(isinstance(one, Element) and _is_gutter(one) and _is_before_code(one) for one in (pre, pre.parent)):
            pre.extract()
            continue
        language = _language_of(pre)
        pre.remove("button")
        for gutter in filter(_is_gutter, pre.select(_MAYBE_GUTTER)):
            gutter.extract()
        text = _text_of(pre) if pre.select_one(f"br, div, p, li, tr, pre, {_LINES}") else pre.text
        code = Element("code", {"class": f"language-{language}"} if language else {})
        code.text = text.replace("\xa0", " ").replace("\u200b", "").lstrip("\n").rstrip()
        pre.clear()
        pre.append(code) if code.text else pre.extract()


def _is_pre(node: Node) -> bool:
    return isinstance(node, Element) and node.tag == "pre"


def _stands_alone(code: Element) -> bool:
    return not any(isinstance(one, Text) and one.data.strip() for one in (code.previous_sibling, code.next_sibling))


def _is_gutter(element: Element) -> bool:
    names = f"{element.attr('class')} {element.attr('style')}"
    is_token = element.tag == "code" or "token" in names or "hljs-number" in names
    return bool(_GUTTER.search(names)) and not is_token and _counts_up([element])


def _is_before_code(element: Element) -> bool:
    after = next(elements_after(element), None)
    return after is not None and next(after.iter_elements("pre", True), None) is not None


def _counts_up(elements: list[Element]) -> bool:
    """Says whether elements hold nothing but numbers, each one more than the last."""
    words = [word.rstrip(".:") for one in elements for text in one.stripped_strings for word in text.split()]
    is_numbers = all(word.isdecimal() and len(word) < 8 for word in words)
    return is_numbers and all(after == before + 1 for before, after in pairwise(map(int, words)))


def _unwrap_numbered(table: Element) -> None:
    """Replaces a table of line numbers and code, in one row or in a row for each line, by the code."""
    if (first := table.select_one("td")) is None or not _counts_up([first]):
        return
    rows = [cells for row in table.select("tr") if (cells := row.select(":scope > td"))]
    titles = table.select("th, caption")
    if len(titles) > 1 or any(len(cells) != 2 for cells in rows) or not _counts_up([cells[0] for cells in rows]):
        return
    names = " ".join(one.attr("class") or "" for one in (table, *rows[0]))
    has_pre = len(rows) == 1 and rows[0][1].select_one("pre") is not None
    if not (_CODE_TABLE.search(names) or table.closest("pre, code") or (has_pre and first.text.strip())):
        return
    lines = [cells[1] for cells in rows]
    pre = Element("pre", {"class": table.attr("class") or ""})
    for line in lines[0].select("pre") if has_pre else lines:
        line.tag = "div"
        pre.append(line)
    table.replace_with(*(Element("p", children=[Text(title.text)]) for title in titles), pre)


def _language_of(pre: Element) -> str | None:
    inner = pre.select("code, :scope > div")[:2]
    above = [one for one in islice(pre.ancestors, 3) if isinstance(one, Element) and one.tag in ("div", "figure")]
    for element in (*inner, pre, *above):
        named = element.attr("data-language") or element.attr("data-lang")
        for name in _LANGUAGE.findall(f"{f'lang-{named}' if named else ''} {element.attr('class') or ''}"):
            if name.lower() not in _NO_LANGUAGE and name != "sourceCode":
                return str(name).lower()
    return None


def _text_of(root: Element) -> str:
    """Gives code's text. An element that is a line ends with one line feed, whether or not the markup has it."""
    pieces = ["\n"]
    stack: list[Node | int] = [*reversed(root.children)]
    owes_break = False
    while stack:
        node = stack.pop()
        if isinstance(node, int):  # the end of a line that began with that many pieces
            if len(pieces) == node:
                pieces.append("")
            owes_break = not pieces[-1].endswith("\n")
            continue
        is_line = isinstance(node, Element) and (node.tag in BLOCK_TAGS or node.matches(_LINES))
        text = node.data if isinstance(node, Text) else "\n" * (isinstance(node, Element) and node.tag == "br")
        if (owes_break and (is_line or text) and not text.startswith("\n")) or (is_line and pieces[-1][-1:] != "\n"):
            pieces.append("\n")
        owes_break = owes_break and not (is_line or text)
        if text:
            pieces.append(text)
        elif isinstance(node, Element):
            stack += [*[len(pieces)] * is_line, *reversed(node.children)]
    return "".join(pieces[1:])
