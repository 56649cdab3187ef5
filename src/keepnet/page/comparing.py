"""What a page says, in a form that differs only where a reader would see a difference."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import turbohtml
from turbohtml import Element, Node

from keepnet.model import PAGE_KINDS, Kind
from keepnet.page.document import Document
from keepnet.page.extract.matches import parsed_json
from keepnet.page.extract.selectors import Selector
from keepnet.page.views import views_of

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


def comparable_text(document: Document, selector: str | None, views: Sequence[str] = ()) -> ComparableText | None:
    """Gives None for a file with no text. `views` count too, as `--with` names them. The document's tree is changed."""
    if document.kind is Kind.OTHER:
        return None
    if document.kind is Kind.XML:
        document.tree.remove(_FEED_TIMES)
        lines = [line for part in document.parts(selector) for line in _xml_lines(part)]
        return ComparableText(lines, lines)
    if document.kind not in PAGE_KINDS:
        data = parsed_json(document.source) if document.source.lstrip().startswith(("{", "[")) else []
        text = json.dumps(data[0], indent=1, sort_keys=True, ensure_ascii=False) if data else document.source
        return ComparableText(lines := text.splitlines(), lines)
    links = views_of(document, {"links"} & {*views}, selector)
    _remove_hidden(document, selector)
    text, parts = document.text(selector) or "", document.parts(selector)
    markdown = (document.markdown(selector) or "").replace("\\\n", " ").split() if "markdown" in views else None
    return ComparableText(text.splitlines(), (text.split(), [_layout_of(part) for part in parts], markdown, links))


def _remove_hidden(document: Document, selector: str | None) -> None:
    """Removes short hidden texts, such as tokens. What the user chose, and what holds it, stays."""
    chosen = document.parts(selector) if selector else []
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
