"""What a page says, in a form that differs only where a reader would see a difference."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import turbohtml
from turbohtml import Element, Node

from keepnet.model import PAGE_KINDS, Kind
from keepnet.page.content.markdown import as_markdown
from keepnet.page.content.reader import Reader, main_trees, text_of
from keepnet.page.document import Document, Part
from keepnet.page.extract.matches import parsed_json
from keepnet.page.extract.selectors import Selector
from keepnet.page.views import MAIN_VIEWS, TEXT_VIEWS, views_of

_HIDDEN = "[hidden], [style*='none' i]"
_DISPLAY_NONE = re.compile(r"(?:^|;)\s*display\s*:\s*none", re.I)
# A click shows these, or a script does as the page loads: React streams a page's parts with IDs such as S:1.
_SHOWN_LATER = "[role=tabpanel], [hidden=until-found i], [id^='S:'], html, body, main, :has(h1, main, article)"
_LONGEST_HIDDEN = 200  # characters of text; more is a panel or an answer that a click unfolds, not a token
_FEED_TIMES = "channel > lastBuildDate, channel > pubDate, feed > updated"
_MARKUP = re.compile(r"</?[a-zA-Z][\w-]*(?:\s[^<>]*)?/?>")


class ComparableText(NamedTuple):
    lines: list[str]  # to show in a diff
    normal_form: Any  # to compare


def has_part(document: Document, selector: str) -> bool:
    return not document.has_tree or bool(Selector(selector).elements(document.tree))


def comparable_texts(
    versions: Sequence[Document], part: Part, views: Sequence[str], template: Collection[str] = ()
) -> list[ComparableText | None]:
    """Gives None for a file with no text. The documents' trees are changed.

    `views` are those of `--with`, and count too. If their only texts are main content, only that is compared.
    """
    others = [name for name in views if name not in (*TEXT_VIEWS, "headers")]
    facts = [views_of(document, others, part) for document in versions]
    pages = [document for document in versions if document.kind in PAGE_KINDS]
    for document in pages:
        _remove_hidden(document, part.selector)
    mains = dict(zip(pages, main_trees(pages, part, template), strict=True)) if MAIN_VIEWS & {*views} else {}
    is_main_only = bool(mains) and TEXT_VIEWS & {*views} <= MAIN_VIEWS

    def comparable(document: Document, more: list[Any]) -> ComparableText | None:
        if document.kind not in PAGE_KINDS:
            return _comparable_file(document, part)
        nodes = [mains[document]] if is_main_only else document.nodes(part)
        text = text_of(nodes[0]) if is_main_only else document.text(part) or ""
        layout = [_layout_of(node) for node in nodes]
        markdowns = [Reader(document, part).markdown or ""] if "markdown" in views else []
        markdowns += [as_markdown(mains[document], document.base)] if "main_markdown" in views else []
        marked = [markdown.replace("\\\n", " ").split() for markdown in markdowns]
        return ComparableText(text.splitlines(), (text.split(), layout, marked, more))

    return list(map(comparable, versions, facts))


def _comparable_file(document: Document, part: Part) -> ComparableText | None:
    if document.kind is Kind.OTHER:
        return None
    if document.kind is Kind.XML:
        document.tree.remove(_FEED_TIMES)
        lines = [line for node in document.nodes(part) for line in _xml_lines(node)]
        return ComparableText(lines, lines)
    data = parsed_json(document.source) if document.source.lstrip().startswith(("{", "[")) else []
    text = json.dumps(data[0], indent=1, sort_keys=True, ensure_ascii=False) if data else document.source
    return ComparableText(lines := text.splitlines(), lines)


def _remove_hidden(document: Document, selector: str | None) -> None:
    """Removes short hidden texts, such as tokens. What the user chose, and what holds it, stays."""
    chosen = document.nodes(Part(selector)) if selector else []
    kept = {*chosen, *(above for part in chosen for above in part.ancestors)}
    for element in document.tree.select(_HIDDEN):
        is_hidden = "hidden" in element.attrs or _DISPLAY_NONE.search(element.attr("style") or "")
        if is_hidden and element not in kept and _is_token(element):
            element.extract()


def _is_token(element: Element) -> bool:
    words = element.text.split()
    return (len(words) < 2 or sum(map(len, words)) <= _LONGEST_HIDDEN) and not element.matches(_SHOWN_LATER)


def _layout_of(part: Node) -> object:
    """Gives the white space that has a meaning: that of code, and which of a row's cells are empty."""
    code = [one.text.rstrip() for one in (*[part] * _is_pre(part), *part.select("pre"))]
    rows = [[not cell.text.strip() for cell in row.children if isinstance(cell, Element)] for row in part.select("tr")]
    return code, [row for row in rows if any(row) and not all(row)]


def _is_pre(node: Node) -> bool:
    return isinstance(node, Element) and node.tag == "pre"


def _xml_lines(root: Node) -> list[str]:
    lines: list[str] = []
    for node in (root, *root.descendants):
        if isinstance(node, turbohtml.Text | turbohtml.CData):
            text = turbohtml.parse_fragment(node.data).to_text() if _MARKUP.search(node.data) else node.data
            lines += filter(None, [" ".join(text.split())])
        elif isinstance(node, Element):
            names = sorted(
                name for name in node.attrs if not name.startswith("xmlns") and name not in ("class", "style")
            )
            lines += [f"{node.tag} {name}: {node.attr(name)}" for name in names]
    return lines
