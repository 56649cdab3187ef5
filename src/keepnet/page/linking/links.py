"""A page's links, before any scope is applied, in the form that the store keeps."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import cast

import msgspec
from turbohtml import Element

from keepnet.model import PAGE_KINDS, Kind, Use
from keepnet.page.document import Document
from keepnet.page.http.decoding import zstd
from keepnet.page.linking import listings, manifests, references, scripts, sitemaps
from keepnet.page.linking.joining import Resolver
from keepnet.urls.keys import route_in
from keepnet.urls.normal import has_scheme
from keepnet.urls.traps import has_date

MAX_LINKS = 100_000
SPACE = "".join(map(chr, range(0x21)))
EMPTY_ANCHOR = '<a href="">'  # stands among the invalid links for one that has no address
NOT_LINKS = ("javascript:", "data:", "about:", "blob:")
_DATE_WORDS = re.compile(
    r"(?i)(?<![\d.,])-?(\d{4}|\d\d?)(st|nd|rd|th)?(?![.,]?\d)"
    r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*|[\s|/-]"
)


class Reach(IntEnum):
    """How much is taken from a page. Each covers those before it; a plain crawl pays only for the first."""

    FOLLOWED = 0
    REQUISITES = 1  # and, here alone, those that scripts would load: lazy images and modules
    EVERYTHING = 2  # fragments and anchors too


# In place of a tag, for links that are not in the page's markup. Their groups come first.
FOLLOW_TAG, NEXT_TAG, HEADER_TAG, XHR_TAG = ADDED_TAGS = ("follow", "next", "header", "xhr")
# For links in a style sheet, in a script, and in a web app's manifest.
CSS_TAG, IMPORT_TAG, MANIFEST_TAG = FILE_TAGS = ("css", "import", "manifest")


class Details(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What a hook or a series sends along with a link."""

    body: str | None = None  # of a POST
    meta: str | None = None
    series: str | None = None
    trap: str | None = None  # the name of the endless series that it would go on with


class Group(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Links that every filter treats alike."""

    tag: str
    use: Use
    is_relative: bool
    urls: list[str]  # as keys
    details: Details | None = None


class Links(msgspec.Struct, array_like=True, gc=False):
    groups: list[Group] = []
    invalid: list[str] = []  # as they were written
    fragments: list[str] = []  # URL#fragment
    anchors: list[str] | None = None  # None where they are not known
    nofollow: bool = False
    gist: int | None = None  # of a dated page: the same for pages that differ in their dates alone

    has_more: bool = False  # than the limit on links let in

    @property
    def refresh(self) -> str | None:
        """Gives where a meta refresh leads."""
        return next((group.urls[0] for group in self.groups if group.tag == "meta" and group.use is Use.PAGE), None)

    def urls(self) -> list[str]:
        return list(dict.fromkeys(url for group in self.groups for url in group.urls))

    def pack(self) -> bytes:
        return _compressor.compress(msgspec.msgpack.encode(self), _compressor.FLUSH_FRAME)


_compressor, _decoder = zstd.ZstdCompressor(1), msgspec.msgpack.Decoder(Links)


def unpack_links(packed: bytes) -> Links:
    return _decoder.decode(zstd.decompress(packed))


def unpacked_size(packed: bytes) -> int:
    return zstd.get_frame_info(packed).decompressed_size or 0


Written = dict[tuple[str, Use], list[str]]


def links_of(document: Document, reach: Reach, *, keeps_routes: bool = False) -> Links:
    """Gives the links in a body. With `keeps_routes`, one to a hash route is to a page of its own."""
    written: Written = defaultdict(list)
    anchors = None
    if document.kind in PAGE_KINDS:
        if reach is Reach.EVERYTHING:
            anchors = anchors_in(document)
            references.drop_unloaded(document.tree)
        _read_html(document, reach, written)
    elif reach is Reach.EVERYTHING and manifests.is_manifest(document.url):
        written[MANIFEST_TAG, Use.REQUISITE] = [value for value, _ in manifests.images_in(document.source)]
    elif document.kind is Kind.CSS and reach >= Reach.REQUISITES:
        written[CSS_TAG, Use.REQUISITE] = [found.value for found in references.css_references(document.source)]
    elif document.kind is Kind.TEXT and reach is Reach.REQUISITES:
        written[IMPORT_TAG, Use.REQUISITE] = list(scripts.imports_in(document.source))
    elif document.kind is Kind.XML:
        return links_of_entries(document.url, sitemaps.entries_in(document.source, as_sitemap=False), reach)
    elif document.kind is Kind.LISTING:
        written["a", Use.PAGE] = list(listings.names_in(document.body))
    routes = _take_routes(document, written) if keeps_routes else []
    links = _resolve_all(document.base, document.encoding, written, reach)
    links.groups += routes
    links.anchors = anchors
    if anchors is not None and "" in written["a", Use.PAGE]:
        links.invalid += [EMPTY_ANCHOR] * any(map(references.is_empty_anchor, document.tree.select("a[href='']")))
    if document.kind in PAGE_KINDS and has_date(document.url):
        links.gist = zlib.crc32(_DATE_WORDS.sub("", document.text() or "").encode())
    return links


def links_of_entries(url: str, entries: Iterator[sitemaps.Entry], reach: Reach) -> Links:
    written: Written = defaultdict(list)
    for entry in islice(entries, sitemaps.MAX_URLS):
        written["link", entry.use].append(entry.value)
    links = _resolve_all(url, None, written, reach)
    links.has_more = next(entries, None) is not None
    return links


def says_nofollow(document: Document, headers: dict[str, str], agent: str) -> bool:
    """Finds nofollow in a robots meta tag or an X-Robots-Tag header, for all crawlers or for this one."""
    orders = []
    for line in headers.get("x-robots-tag", "").lower().splitlines():
        addressed = re.match(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:(.*)", line)
        if not addressed or addressed[1] == agent:
            orders.append(addressed[2] if addressed else line)
    if document.kind in PAGE_KINDS:
        for element in document.head_elements:
            if element.tag == "meta" and (element.attr("name") or "").lower() in ("robots", agent):
                orders.append((element.attr("content") or "").lower())
    return any(re.search(r"(?<!:)(?<!: )\b(nofollow|none)\b", order) for order in orders)


def _read_html(document: Document, reach: Reach, written: Written) -> None:
    # Anchors are nearly all of the links, and one XPath call is far quicker than a loop over them.
    written["a", Use.PAGE] += cast("list[str]", document.tree.xpath("//a/@href"))
    if reach is Reach.FOLLOWED:
        elements: Iterator[Element] = filter(references.may_lead_to_page, document.head_elements)
    else:
        elements = references.elements_with_references(document.tree, references.OTHER_TAGS)
    for element in elements:
        for found in references.references_in(element):
            if found.use <= reach:
                written[element.tag, found.use].append(found.value)
    if reach is Reach.REQUISITES:
        for element in document.tree.select(references.WITH_LAZY):
            for found in references.lazy_references_in(element):
                written[element.tag, found.use].append(found.value)
        written["script", Use.REQUISITE] += scripts.imports_of_page(document.tree)


def _take_routes(document: Document, written: Written) -> list[Group]:
    """Takes the anchors that lead to hash routes out of those written."""
    anchors, url_of = written["a", Use.PAGE], Resolver(document.base, document.encoding)
    routed = dict.fromkeys(value for value in anchors if value.partition("#")[2].startswith(("/", "!")))
    written["a", Use.PAGE] = [value for value in anchors if value not in routed]
    resolved = ((url_of(value.strip(SPACE).partition("#")[0]), route_in(value)) for value in islice(routed, MAX_LINKS))
    urls = [url + route for url, route in resolved if url and not url.startswith(NOT_LINKS)]
    return [Group("a", Use.PAGE, True, [*dict.fromkeys(urls)])] if urls else []


def anchors_in(document: Document) -> list[str]:
    names = cast("list[str]", document.tree.xpath("//@id")) + cast("list[str]", document.tree.xpath("//a/@name"))
    return list(dict.fromkeys(names))


def _resolve_all(base: str, encoding: str | None, written: Written, reach: Reach) -> Links:
    links, url_of, room = Links(), Resolver(base, encoding), MAX_LINKS
    for (tag, use), values in written.items():
        if reach is not Reach.EVERYTHING:
            values = [value.partition("#")[0] for value in values]
        distinct = list(dict.fromkeys(values))
        links.has_more, distinct = links.has_more or len(distinct) > room, distinct[:room]
        room -= len(distinct)
        *by_form, others = url_of.plain(distinct)  # by whether they are relative
        for value in others:
            reference, _, fragment = value.strip(SPACE).partition("#")
            if (url := url_of(reference)) is None:
                links.invalid.append(value.strip(SPACE))
            elif not url.startswith(NOT_LINKS):
                if reference:
                    by_form[reference[0] != "/" and not (":" in reference and has_scheme(reference))].append(url)
                if fragment:
                    links.fragments.append(f"{url}#{fragment}")
        links.groups += [
            Group(tag, use, bool(form), [*dict.fromkeys(urls)]) for form, urls in enumerate(by_form) if urls
        ]
    return links
