"""Parses a response into what the store keeps about it."""

import hashlib
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct

from keepnet.model import MORE_LINKS, PAGE_KINDS, Content, Cut, Kind, Response, digest_text, is_success
from keepnet.page.document import WHOLE, Document, Part, sniff_kind
from keepnet.page.forms import asks_password
from keepnet.page.http.decoding import GZIP_MAGIC, Decoded
from keepnet.page.http.headers import LINKLESS, charset_of, declared_size, kind_of, media_type_of
from keepnet.page.linking import manifests, sitemaps
from keepnet.page.linking.links import Links, Reach, links_of, links_of_entries, says_nofollow
from keepnet.page.linking.scripts import is_script
from keepnet.page.pdf import is_pdf
from keepnet.page.views import views_of


class ParseOptions(Struct, frozen=True):
    reach: Reach = Reach.FOLLOWED
    max_size: int = 10 * 1024**2
    encoding: str | None = None
    part: Part = WHOLE
    agent: str = "keepnet"
    render: str = "never"
    keeps_routes: bool = False
    views: tuple[str, ...] = ()  # the fields of --with, if they are wanted at crawl time

    @property
    def signature(self) -> str:
        """Names the options that links depend on. Stored links can be replayed only under the same signature."""
        reach = "1+" if self.reach is Reach.REQUISITES else self.reach  # format 1 took fewer of those
        return f"{reach}|{self.render}|{self.encoding or ''}|{'|'.join([self.part.selector or '', *self.part.drop])}"

    def reads_links_in(self, media_type: str | None) -> bool:
        if is_script(media_type):
            return self.reach is Reach.REQUISITES
        return kind_of(media_type) not in (None, *LINKLESS)


class Reading(NamedTuple):
    content: Content
    links: Links | None
    is_shell: bool = False
    asks_password: bool = False
    limit: str | None = None  # the one that kept part of it from being read
    views: list[Any] | None = None


def read_page(response: Response, options: ParseOptions, payload_digest: str | None = None) -> Reading:
    """Parses a body once, for all that is wanted of it. `payload_digest` is that of the whole body as it was sent."""
    return _read(response, options, payload_digest)[0]


def read_entry_point(response: Response, options: ParseOptions, payload_digest: str | None = None) -> Reading:
    """Parses the answer to a start URL or a sitemap's, which may be a sitemap, or a login form in place of the site."""
    if is_success(response.status) and (sitemap := _read_sitemap(response, options, payload_digest)):
        return sitemap
    reading, document = _read(response, options, payload_digest)
    return reading._replace(asks_password=bool(document and reading.links and asks_password(document)))


def _read(response: Response, options: ParseOptions, payload_digest: str | None) -> tuple[Reading, Document | None]:
    media_type = media_type_of(response.headers)
    is_manifest = options.reach is Reach.EVERYTHING and manifests.is_manifest(response.url)
    if is_manifest and kind_of(media_type) is Kind.OTHER:  # many servers don't know its extension
        media_type = manifests.MEDIA_TYPE
    if kind_of(media_type) is Kind.OTHER or (response.cut and not response.size):
        return Reading(_describe_file(response, media_type, payload_digest), None), None
    decoded = Decoded(response.pieces(), response.headers.get("content-encoding"))
    body, has_more = decoded.up_to(options.max_size)
    kind = sniff_kind(media_type, body)
    if kind is Kind.OTHER or (has_more and kind is Kind.TEXT):
        return Reading(_describe_file(response, media_type, payload_digest), None), None
    document = Document(response.url, body, kind, options.encoding or charset_of(response.headers))
    is_cut = has_more or decoded.is_damaged or response.cut is not None
    text = document.text(options.part) or ""
    is_as_sent = not has_more and "content-encoding" not in response.headers
    digest = payload_digest if payload_digest and is_as_sent else digest_text(hashlib.sha256(body))
    identity = _identity(digest, media_type, document.encoding, is_cut, options.part.selector, *options.part.drop)
    content = Content(identity, kind, media_type, document.encoding, len(body), is_cut, document.title, len(text))
    views = _views(document, options, response.headers) if options.views else None
    if not is_success(response.status) or (
        kind in LINKLESS and not (is_manifest or options.reads_links_in(media_type))
    ):
        return Reading(content, None, views=views), document
    links = links_of(document, options.reach, keeps_routes=options.keeps_routes)
    links.nofollow = says_nofollow(document, response.headers, options.agent)
    if is_cut:
        links.anchors = None
    is_shell = options.render != "never" and kind in PAGE_KINDS and _is_shell(document, len(text))
    return Reading(content, links, is_shell, False, _limit_met(links, has_more), views), document


def _views(document: Document, options: ParseOptions, headers: dict[str, str]) -> list[Any] | None:
    """Gives None if they can't be made now. They are then made from the archive, or their lack is reported."""
    with suppress(ValueError):
        return None if is_pdf(document.body) else views_of(document, options.views, options.part, headers)
    return None


def _read_sitemap(response: Response, options: ParseOptions, payload_digest: str | None) -> Reading | None:
    """Reads a sitemap, or gives None if this is none. Names and headers mislead, so the first bytes decide."""
    coding, media_type = response.headers.get("content-encoding"), media_type_of(response.headers)
    start = Decoded(response.pieces(), coding).up_to(8192)[0]
    opening = sitemaps.unpack([start], None)[0].lstrip()
    is_list = opening[:8].lower().startswith(("http://", "https://")) and kind_of(media_type) not in PAGE_KINDS
    if not is_list and sitemaps.root_of(opening) not in ("urlset", "sitemapindex", "rss", "feed", "rdf"):
        return None
    source, is_cut = sitemaps.unpack(response.pieces(), coding)
    if is_cut or response.cut:
        source = source[: max(source.rfind(">"), source.rfind("\n")) + 1]  # half a URL is no URL
    content = _describe_file(response, media_type, payload_digest)
    content.truncated |= is_cut
    if not start.startswith(GZIP_MAGIC):
        document = Document(response.url, start, Kind.TEXT if is_list else Kind.XML, charset_of(response.headers))
        content.kind, content.encoding = document.kind, document.encoding
        content.digest = hashlib.sha256(content.digest + b"sitemap").digest()
    links = links_of_entries(response.url, sitemaps.entries_in(source, as_sitemap=True), options.reach)
    return Reading(content, links, limit=_limit_met(links, is_cut))


def _limit_met(links: Links, is_too_large: bool) -> str | None:
    return MORE_LINKS if links.has_more else Cut.LENGTH if is_too_large else None


def _describe_file(response: Response, media_type: str | None, payload_digest: str | None) -> Content:
    size, is_cut, evidence = response.size, response.cut is not None, None
    if response.cut in (Cut.UNWANTED, Cut.LENGTH) and not response.size:
        # With no bytes to compare, the headers tell one version from the next.
        size = declared_size(response.headers) or 0
        evidence = (size, response.headers.get("etag"), response.headers.get("last-modified"))
    return Content(
        _identity(payload_digest or response.digest(), media_type, is_cut, evidence),
        Kind.OTHER,
        media_type,
        None,
        size,
        is_cut,
        None,
        None,
    )


def _identity(*facts: object) -> bytes:
    """Digests a content's facts. The same bytes are another content when they are read another way."""
    return hashlib.sha256(repr(facts).encode()).digest()


def _is_shell(document: Document, text_len: int) -> bool:
    """Says whether scripts have yet to fill a page."""
    if text_len > 2000 or document.tree.select_one("script") is None:
        return False
    mounts = document.tree.select("#root, #app, #__next, #__nuxt, app-root, [data-reactroot], [ng-app], main")
    if any(len(mount.to_text().strip()) < 30 for mount in mounts):
        return True
    notices = sum(len(notice.text) for notice in document.tree.select("noscript"))
    return text_len - notices < 200
