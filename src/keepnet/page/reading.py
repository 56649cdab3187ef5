"""From a response to what the store keeps about it."""

import hashlib
from typing import NamedTuple

from msgspec import Struct

from keepnet.model import MORE_LINKS, PAGE_KINDS, Content, Cut, Kind, Response, digest_text, is_success
from keepnet.page import sitemaps
from keepnet.page.decoding import GZIP_MAGIC, Decoded
from keepnet.page.document import Document, sniff_kind
from keepnet.page.forms import asks_password
from keepnet.page.headers import charset_of, declared_size, kind_of, media_type_of
from keepnet.page.links import Links, Reach, links_of, links_of_entries, says_nofollow


class ParseOptions(Struct, frozen=True):
    reach: Reach = Reach.FOLLOWED
    max_size: int = 10 * 1024**2
    encoding: str | None = None
    content_selector: str | None = None
    agent: str = "keepnet"
    maybe_sitemap: bool = False  # true of start URLs too
    render: str = "never"

    @property
    def signature(self) -> str:
        """Stored links can be replayed only under options with the same signature."""
        return f"{self.reach}|{self.render}|{self.encoding or ''}|{self.content_selector or ''}"


class Reading(NamedTuple):
    content: Content
    links: Links | None
    is_shell: bool = False
    asks_password: bool = False
    limit: str | None = None  # the one that kept part of it from being read


def read(response: Response, options: ParseOptions, payload_digest: str | None = None) -> Reading:
    """`payload_digest` is that of the body as it was sent, if it is known already."""
    media_type = media_type_of(response.headers)
    if options.maybe_sitemap and is_success(response.status) and (sitemap := _read_sitemap(response, options)):
        return sitemap
    if kind_of(media_type) is Kind.OTHER or (response.cut and not response.size):
        return Reading(_describe_file(response, media_type), None)
    decoded = Decoded(response.pieces(), response.headers.get("content-encoding"))
    body, has_more = decoded.up_to(options.max_size)
    kind = sniff_kind(media_type, body)
    if kind is Kind.OTHER or (has_more and kind is Kind.TEXT):
        return Reading(_describe_file(response, media_type), None)
    document = Document(response.url, body, kind, options.encoding or charset_of(response.headers))
    is_cut = has_more or decoded.is_damaged or response.cut is not None
    text = document.text(options.content_selector) or ""
    is_as_sent = not has_more and "content-encoding" not in response.headers
    digest = payload_digest if payload_digest and is_as_sent else digest_text(hashlib.sha256(body))
    identity = _identity(digest, media_type, document.encoding, is_cut, options.content_selector)
    content = Content(identity, kind, media_type, document.encoding, len(body), is_cut, document.title, len(text))
    if not is_success(response.status) or kind in (Kind.TEXT, Kind.MARKDOWN):
        return Reading(content, None)
    links = links_of(document, options.reach)
    links.nofollow = says_nofollow(document, response.headers, options.agent)
    if is_cut:
        links.anchors = None
    is_shell = options.render != "never" and kind in PAGE_KINDS and _is_shell(document, len(text))
    wants_login = options.maybe_sitemap and asks_password(document)
    return Reading(content, links, is_shell, wants_login, _limit_met(links, has_more))


def _read_sitemap(response: Response, options: ParseOptions) -> Reading | None:
    """Names and headers mislead, so the first bytes decide."""
    coding, media_type = response.headers.get("content-encoding"), media_type_of(response.headers)
    start = Decoded(response.pieces(), coding).up_to(8192)[0]
    opening = sitemaps.unpack([start], None)[0].lstrip()
    is_list = opening[:8].lower().startswith(("http://", "https://")) and kind_of(media_type) not in PAGE_KINDS
    if not is_list and sitemaps.root_of(opening) not in ("urlset", "sitemapindex", "rss", "feed", "rdf"):
        return None
    source, is_cut = sitemaps.unpack(response.pieces(), coding)
    if is_cut or response.cut:
        source = source[: max(source.rfind(">"), source.rfind("\n")) + 1]  # half a URL is no URL
    content = _describe_file(response, media_type)
    content.truncated |= is_cut
    if not start.startswith(GZIP_MAGIC):
        document = Document(response.url, start, Kind.TEXT if is_list else Kind.XML, charset_of(response.headers))
        content.kind, content.encoding = document.kind, document.encoding
        content.digest = hashlib.sha256(content.digest + b"sitemap").digest()
    links = links_of_entries(response.url, sitemaps.entries_in(source, as_sitemap=True), options.reach)
    return Reading(content, links, limit=_limit_met(links, is_cut))


def _limit_met(links: Links, is_too_large: bool) -> str | None:
    return MORE_LINKS if links.has_more else Cut.LENGTH if is_too_large else None


def _describe_file(response: Response, media_type: str | None) -> Content:
    digest = hashlib.sha256()
    for piece in response.pieces():
        digest.update(piece)
    size, is_cut, evidence = response.size, response.cut is not None, None
    if response.cut in (Cut.UNWANTED, Cut.LENGTH) and not response.size:
        # With no bytes to compare, the headers tell one version from the next.
        size = declared_size(response.headers) or 0
        evidence = (size, response.headers.get("etag"), response.headers.get("last-modified"))
    return Content(
        _identity(digest_text(digest), media_type, is_cut, evidence),
        Kind.OTHER,
        media_type,
        None,
        size,
        is_cut,
        None,
        None,
    )


def _identity(*facts: object) -> bytes:
    """The same bytes are another content when they are read another way."""
    return hashlib.sha256(repr(facts).encode()).digest()


def _is_shell(document: Document, text_len: int) -> bool:
    """A page that scripts have yet to fill."""
    if text_len > 2000 or document.tree.select_one("script") is None:
        return False
    mounts = document.tree.select("#root, #app, #__next, #__nuxt, app-root, [data-reactroot], [ng-app], main")
    if any(len(mount.to_text().strip()) < 30 for mount in mounts):
        return True
    notices = sum(len(notice.text) for notice in document.tree.select("noscript"))
    return text_len - notices < 200
