"""Where a page's links stand. Only pages that a report names are read this closely."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from turbohtml import Element

from keepnet.model import PAGE_KINDS, Kind
from keepnet.page.document import Document
from keepnet.page.linking import references, sitemaps
from keepnet.page.linking.joining import Resolver
from keepnet.page.linking.links import SPACE
from keepnet.page.markdown import read_markdown
from keepnet.wording import one_line

_MAX_TEXT = 200


class LinkPosition(NamedTuple):
    link: str  # in normal form with its fragment, or as written if it is invalid
    line: int
    column: int
    text: str


LinkOf = Callable[[str], str | None]


def positions_in(document: Document, is_wanted: Callable[[str], bool]) -> Iterator[LinkPosition]:
    """Yields where the wanted links stand. The document must have been made with `positions`."""
    resolve = Resolver(document.base, document.encoding)

    @cache
    def link_of(written: str) -> str | None:
        value = written.strip(SPACE)
        reference, _, fragment = value.partition("#")
        url = resolve(reference)
        link = value if url is None else f"{url}#{fragment}" if fragment else url
        return link if (reference or fragment) and is_wanted(link) else None

    for position in _written(document, link_of):
        if link := link_of(position.link):
            yield position._replace(link=link, text=one_line(position.text, _MAX_TEXT))


def _written(document: Document, link_of: LinkOf) -> Iterator[LinkPosition]:
    if document.kind in PAGE_KINDS:
        yield from _in_html(document, link_of, 1, 1)
    elif document.kind is Kind.CSS:
        counter = _LineCounter(document.source, 1, 1)
        for found in references.css_references(document.source):
            yield LinkPosition(found.value, *counter.position(found.start), "")
    elif document.kind is Kind.MARKDOWN:
        for mark in read_markdown(document.source)[0]:
            if mark.tag == "html":
                raw = Document(document.url, mark.value.encode(), Kind.HTML, "UTF-8", positions=True)
                yield from _in_html(raw, link_of, mark.line, mark.column)
            else:
                yield LinkPosition(mark.value, mark.line, mark.column, mark.text)
    else:
        source = sitemaps.unpack([document.body], None)[0] if document.kind is Kind.OTHER else document.source
        counter = _LineCounter(source, 1, 1)
        for entry in sitemaps.entries_in(source, as_sitemap=True):
            yield LinkPosition(entry.value, *counter.position(entry.offset), "")


def _in_html(document: Document, link_of: LinkOf, first_line: int, first_column: int) -> Iterator[LinkPosition]:
    tags = ("a", *references.OTHER_TAGS)
    for element in references.elements_with_references(document.tree, tags):
        if element.tag == "a" and not link_of(element.attr("href") or "") and element.attr("style") is None:
            continue
        if (position := element.position) is None:
            continue  # a copy that the parser made of a misnested tag
        for found in references.references_in(element):
            line, column = position[0], position[1] + 1
            if found.attribute is None and (location := element.source_location):
                start = location.start_tag
                line, column = _LineCounter(element.text, start.end_line, start.end_col + 1).position(found.start)
            shifted = column + first_column - 1 if line == 1 else column
            yield LinkPosition(found.value, line + first_line - 1, shifted, _label(element))


def _label(element: Element) -> str:
    if element.tag != "a":
        return element.attr("alt") or element.attr("title") or ""
    if text := element.text.strip():
        return text
    image = element.select_one("img[alt]")
    return (image.attr("alt") if image else element.attr("aria-label") or element.attr("title")) or ""


class _LineCounter:
    """Turns rising offsets into lines and columns."""

    def __init__(self, text: str, line: int, column: int) -> None:
        self._text, self._line, self._column, self._offset = text, line, column, 0

    def position(self, offset: int) -> tuple[int, int]:
        if breaks := self._text.count("\n", self._offset, offset):
            self._line += breaks
            self._column = offset - self._text.rfind("\n", self._offset, offset)
        else:
            self._column += offset - self._offset
        self._offset = offset
        return self._line, self._column
