"""A body, read: its kind, encoding, tree and text."""

import copy
import html
import re
from functools import cached_property
from typing import NamedTuple

import turbohtml
from turbohtml import Element, Node

from keepnet.model import PAGE_KINDS, Kind
from keepnet.page.extract.selectors import Selector, outermost
from keepnet.page.http import charsets
from keepnet.page.http.headers import kind_of
from keepnet.page.markdown.parser import markdown_to_html
from keepnet.urls.normal import resolve

MAX_TITLE = 1000
_LOOKS_LIKE_HTML = re.compile(
    rb"\s*<(!doctype html|html|head|body|script|iframe|h1|div|font|table|a|style|title|b|br|p|meta|!--)[\s>]", re.I
)
_STYLE = re.compile(rb"<\0?[sS]\0?[tT]\0?[yY]")
_SELF_CLOSED = re.compile(r"<(script|title|style|textarea|iframe|a|div|span)\b([^<>]*)/>")
_XML_PART = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&#?\w+;|&|[\x00-\x08\x0b\x0c\x0e-\x1f]", re.DOTALL)


def sniff_kind(media_type: str | None, start: bytes) -> Kind:
    if kind := kind_of(media_type):
        return kind
    start = start[:1024].removeprefix(b"\xef\xbb\xbf")
    if _LOOKS_LIKE_HTML.match(start):
        return Kind.HTML
    if start.lstrip().startswith((b"<?xml", b"<rss", b"<feed")):
        return Kind.XHTML if b"<html" in start else Kind.XML
    return Kind.OTHER if re.search(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]", start) else Kind.TEXT


class Part(NamedTuple):
    """The part of a page that text comes from: `--content-selector`, without each `--drop`."""

    selector: str | None = None
    drop: tuple[str, ...] = ()

    def over(self, saved: "Part") -> "Part":
        """Gives this part, with a crawl's own settings for what it leaves open."""
        return Part(self.selector or saved.selector, self.drop or saved.drop)


WHOLE = Part()


class Document:
    def __init__(self, url: str, body: bytes, kind: Kind, label: str | None = None, *, positions: bool = False) -> None:
        """`label` is the encoding that the header or the user names. `positions` keeps lines and columns."""
        self.url, self.body, self.kind, self._positions = url, body, kind, positions
        self._texts: dict[Part, str] = {}
        self._declared = charsets.declared_encoding(body, kind, label)

    @cached_property
    def encoding(self) -> str | None:
        if self.kind is Kind.OTHER:
            return None
        if self._declared is None and self.kind is Kind.HTML:
            return self.tree.encoding
        return self._declared or charsets.guess_encoding(self.body)

    @property
    def declared_encoding(self) -> str | None:
        """Gives the encoding if the label or the body names it, and None if it has to be guessed."""
        if self._declared is None and self.kind is Kind.HTML and self.tree.encoding_confidence == "certain":
            return self.tree.encoding
        return self._declared

    @cached_property
    def source(self) -> str:
        return charsets.decode(self.body, self.encoding) if self.encoding else ""

    @cached_property
    def tree(self) -> turbohtml.Document:
        """Parses the body. The tree is empty for one that has no markup."""
        return self._parsed()

    def _parsed(self) -> turbohtml.Document:
        if self.kind is Kind.HTML:
            return self._parse(self.body, self._declared)
        if self.kind is Kind.XHTML:
            # The HTML parser would leave these open, and a <script/> would swallow the page.
            return self._parse(_SELF_CLOSED.sub(r"<\1\2></\1>", self.source))
        if self.kind is Kind.MARKDOWN:
            return self._parse(markdown_to_html(self.source))
        if self.kind is Kind.XML:
            try:
                tree = turbohtml.parse_xml(_XML_PART.sub(_mend_xml, self.source.lstrip()))
            except (turbohtml.HTMLParseError, ValueError):
                return self._parse(self.source)
            for element in tree.select("[xmlns]"):
                del element.attrs["xmlns"]  # or `//entry` would find nothing in Atom
            return tree
        return self._parse("")

    @property
    def has_tree(self) -> bool:
        return self.kind in (*PAGE_KINDS, Kind.XML, Kind.MARKDOWN)

    @cached_property
    def head_elements(self) -> list[Element]:
        """Gives the few elements, other than anchors, that every reading of a page looks at.

        One walk finds them all.
        """
        tags = ("title", "base", "meta", "link", "area", "frame", "iframe")
        return list(self.tree.iter_elements(tags)) if self.has_tree else []

    @cached_property
    def base(self) -> str:
        elements = self.head_elements if self.kind in PAGE_KINDS else ()
        element = next((one for one in elements if one.tag == "base" and one.attr("href") is not None), None)
        base = resolve(self.url, element.attr("href") or "") if element else None
        return base if base and not base.startswith(("data:", "javascript:")) else self.url

    @cached_property
    def title(self) -> str | None:
        element = next((one for one in self.head_elements if one.tag == "title"), None)
        if element is None or element.namespace is turbohtml.Namespace.SVG:
            return None
        return " ".join(element.text.split())[:MAX_TITLE]

    def text(self, part: Part = WHOLE) -> str | None:
        """Gives what a reader sees: no scripts or styles, and a line for each block."""
        if self.kind is Kind.OTHER:
            return None
        if self.kind is Kind.XML:
            return "\n".join(line for node in self.nodes(part) for line in node.stripped_strings)
        if self.kind not in PAGE_KINDS:
            return self.source
        if part not in self._texts:
            self._texts[part] = "\n\n".join([node.to_text() for node in self.nodes(part)]).strip()
        return self._texts[part]

    def clean_html(self) -> str:
        """Gives HTML that is well-formed, and declared as the UTF-8 that it will be written in."""
        if self.kind not in PAGE_KINDS:
            return self.source
        tree = turbohtml.parse(self.tree.html)
        tree.remove("meta[charset], meta[http-equiv='content-type' i]")
        if head := tree.select_one("head"):
            head.insert(0, Element("meta", {"charset": "utf-8"}))
        return tree.html

    def nodes(self, part: Part) -> list[Node]:
        """Gives the whole tree, or the outermost elements that the selector finds, without what is dropped."""
        tree = self.new_tree(part) if part.drop else self.tree
        return [tree] if part.selector is None else [*outermost(Selector(part.selector).elements(tree))]

    def new_tree(self, part: Part = WHOLE) -> turbohtml.Document:
        """Gives a tree that the caller may change, without what the part drops."""
        tree = copy.copy(self.tree) if "tree" in vars(self) else self._parsed()
        for element in [one for selector in part.drop for one in Selector(selector).elements(tree)]:
            element.extract()
        return tree

    def _parse(self, markup: str | bytes, encoding: str | None = None) -> turbohtml.Document:
        # Where a tag ends is costly to keep, and needed only for the lines within a <style>.
        has_style = self._positions and (isinstance(markup, str) or _STYLE.search(markup) is not None)
        return turbohtml.parse(
            markup, encoding=encoding, detect_encoding=True, positions=self._positions, source_locations=has_style
        )


def _mend_xml(match: re.Match[str]) -> str:
    """Escapes what would make XML ill-formed.

    Feeds often hold bare ampersands, HTML's entities and control characters. CDATA becomes plain text.
    """
    part = match[0]
    if part.startswith("<"):
        return html.escape(re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", part[9:].removesuffix("]]>")))
    return html.escape(html.unescape(part)) if part.startswith("&") else ""
