"""Where a page's links stand, and how they are written. A built page is read this closely only if a report names it."""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple, cast

from turbohtml import Element

from keepnet.model import PAGE_KINDS, Kind, Use
from keepnet.page.document import Document
from keepnet.page.lines import LineColumn, Lines
from keepnet.page.linking import manifests, references, sitemaps
from keepnet.page.linking.joining import Resolver
from keepnet.page.linking.links import EMPTY_ANCHOR, SPACE, Links, anchors_in
from keepnet.page.markdown.dialects import Dialect
from keepnet.page.markdown.marks import LinkSyntax, read_markdown
from keepnet.page.markdown.notebooks import cells_in
from keepnet.page.templating import masked, unmasked
from keepnet.wording import one_line

_MAX_TEXT = 200
LinkPosition = tuple[str, int, int, str, str]  # a link, its line, its column, its text, and how it is written
Tags = tuple[str, ...] | None  # the only elements that need be looked at, if that is known

_PLAIN_NAME = re.compile(r"[\w.-]+\.html?", re.ASCII)


class WrittenLink(NamedTuple):
    value: str
    text: str
    start: LineColumn
    address: LineColumn  # of the value, or of the tag if there is an `attribute`
    use: Use = Use.PAGE
    form: LinkSyntax = LinkSyntax.HTML
    attribute: str | None = None


class Wanted(NamedTuple):
    links: frozenset[str]
    tags: Tags = None

    def has(self, link: str) -> bool:
        return link in self.links or link.partition("#")[0] in self.links


class WrittenLinks(NamedTuple):
    links: list[WrittenLink]
    anchors: list[str]
    has_inclusions: bool = False
    is_template: bool = False


def wanted_in(links: Links, listed: Set[str], others: Iterable[str] = ()) -> Wanted:
    """Gives those of a page's links, and of some others, that are listed."""
    of_any_tag = {link for link in chain(others, links.invalid, links.fragments) if link in listed}
    groups = [(group, found) for group in links.groups if (found := [url for url in group.urls if url in listed])]
    is_in_a_style = any(group.tag == "a" and group.use is Use.REQUISITE for group, _ in groups)
    tags = None if of_any_tag or is_in_a_style else tuple({group.tag for group, _ in groups})
    return Wanted(frozenset(of_any_tag.union(*(found for _, found in groups))), tags)


def as_rows(found: Iterable[tuple[str, WrittenLink]]) -> list[LinkPosition]:
    return [(link, *one.start, one_line(one.text, _MAX_TEXT), one.value.strip(SPACE)) for link, one in found]


def link_for(written: str, resolve: Resolver) -> str:
    """Gives a link in normal form with its fragment, or as it is written if it is invalid."""
    value = written.strip(SPACE)
    reference, _, fragment = value.partition("#")
    url = resolve(reference)
    return value if url is None else f"{url}#{fragment}" if fragment else url


def positions_in(document: Document, wanted: Wanted) -> Iterator[tuple[str, WrittenLink]]:
    """Yields the wanted links, each after its normal form. The document must have been made with `positions`."""
    resolve, names = Resolver(document.base, document.encoding), {None, *map(_plain_name_in, wanted.links)}

    @cache
    def link_of(written: str) -> str | None:
        link = written if written == EMPTY_ANCHOR else link_for(written, resolve)
        return link if written.strip(SPACE) not in ("", "#") and wanted.has(link) else None

    def is_wanted(written: str) -> object:
        """Most links end in a plain name that no wanted one has, and need not be resolved."""
        return _plain_name_in(written) in names and link_of(written)

    for found in written_in(document, is_wanted, wanted.tags):
        if link := link_of(found.value):
            yield link, found


def written_in(
    document: Document, is_wanted: Callable[[str], object] = bool, tags: Tags = None
) -> Iterator[WrittenLink]:
    """Yields the links of any document but Markdown. Anchors that are not wanted may be left out."""
    if document.kind in PAGE_KINDS:
        yield from _in_html(document, is_wanted, tags)
        return
    source = sitemaps.unpack([document.body], None)[0] if document.kind is Kind.OTHER else document.source
    if document.kind is Kind.CSS:
        found = ((one.value, one.use, one.start) for one in references.css_references(source))
    elif manifests.is_manifest(document.url):
        found = ((value, Use.REQUISITE, offset) for value, offset in manifests.images_in(source))
    else:
        found = ((one.value, one.use, one.offset) for one in sitemaps.entries_in(source, as_sitemap=True))
    lines = Lines(source)
    yield from (WrittenLink(value, "", spot := lines.line_column(offset), spot, use) for value, use, offset in found)


def written_in_template(source: str) -> Iterator[WrittenLink]:
    for link in _in_html(_html(masked(source)), bool):
        yield link._replace(value=unmasked(link.value), text=unmasked(link.text))


def written_in_markdown(source: str, dialect: Dialect) -> WrittenLinks:
    markdown = read_markdown(source, dialect)
    links, anchors = list[WrittenLink](), markdown.anchors
    for form, value, text, start, address in markdown.marks:
        if form is not LinkSyntax.HTML:
            links.append(
                WrittenLink(value, text, start, address, Use.REQUISITE if form is LinkSyntax.IMAGE else Use.PAGE, form)
            )
        elif not value.startswith("</"):  # each alone: a <title> that prose names would swallow the rest
            anchors += anchors_in(raw := _html(value))
            links += [
                one._replace(
                    value=unmasked(one.value), start=_after(start, one.start), address=_after(start, one.address)
                )
                for one in _in_html(raw, bool)
            ]
    return WrittenLinks(links, anchors, markdown.has_inclusions)


def written_in_notebook(text: str, dialect: Dialect) -> WrittenLinks:
    """Reads its Markdown cells. Positions are those in its JSON."""
    links, anchors, lines = list[WrittenLink](), list[str](), Lines(text)
    for source, offsets in cells_in(text):
        cell, own_lines = written_in_markdown(source, dialect._replace(has_jupyter_anchors=True)), Lines(source)
        anchors += cell.anchors
        for link in cell.links:
            own = (min(own_lines.offset(spot), len(offsets) - 1) for spot in (link.start, link.address))
            start, address = (lines.line_column(offsets[offset]) for offset in own)
            links.append(link._replace(start=start, address=address))
    return WrittenLinks(links, anchors)


def _html(markup: str) -> Document:
    return Document("about:blank", markup.encode("utf-8", "replace"), Kind.HTML, "UTF-8", positions=True)


def _in_html(document: Document, is_wanted: Callable[[str], object], tags: Tags = None) -> Iterator[WrittenLink]:
    references.drop_unloaded(document.tree)
    tree, every_tag = document.tree, ("a", *references.OTHER_TAGS)
    hrefs = set(cast("list[str]", tree.xpath("//a/@href")))
    has_styled_anchor = not tags and tree.select_one("a[style*='(']") is not None
    unwanted = set() if has_styled_anchor else hrefs - {"", *filter(is_wanted, hrefs)}
    for element in tree.iter_elements(tags) if tags else references.elements_with_references(tree, every_tag):
        if (href := element.attr("href")) in unwanted and element.tag == "a":
            continue
        if (position := element.position) is None:
            continue  # a copy that the parser made of a misnested tag
        tag = (position[0], position[1] + 1)
        if href == "" and element.tag == "a" and references.is_empty_anchor(element):
            yield WrittenLink(EMPTY_ANCHOR, _label(element), tag, tag, form=LinkSyntax.EMPTY)
        lines = Lines(element.text) if element.tag == "style" else None
        for found in references.references_in(element):
            start, use = tag, Use.REQUISITE if element.tag in ("frame", "iframe") else found.use
            if lines and found.attribute is None and (location := element.source_location):
                start = _after(
                    (location.start_tag.end_line, location.start_tag.end_col + 1), lines.line_column(found.start)
                )
            yield WrittenLink(found.value, _label(element), start, start, use, LinkSyntax.HTML, found.attribute)


def _after(origin: LineColumn, inner: LineColumn) -> LineColumn:
    """Gives the position of a spot within a piece of text that starts at `origin`."""
    return origin[0] + inner[0] - 1, inner[1] + (origin[1] - 1) * (inner[0] == 1)


def _label(element: Element) -> str:
    if element.tag != "a":
        return element.attr("alt") or element.attr("title") or ""
    if text := element.text.strip():
        return text
    image = element.select_one("img[alt]")
    return (image.attr("alt") if image else element.attr("aria-label") or element.attr("title")) or ""


@lru_cache(maxsize=20_000)
def _plain_name_in(link: str) -> str | None:
    """Gives the file's name that a link ends in, if resolving the link would leave that as it is."""
    return name if _PLAIN_NAME.fullmatch(name := link.partition("#")[0].rpartition("/")[2]) else None
