"""Sitemaps and feeds, read as a stream of tags with no tree and no entity expansion.

Real ones are too often ill-formed for an XML parser, which would lose every URL after the first fault.
"""

import html
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from keepnet.model import Kind, Use
from keepnet.page.http import charsets
from keepnet.page.http.decoding import GZIP_MAGIC, Decoded

# The limits of the sitemaps protocol.
MAX_BYTES = 50 * 1024**2
MAX_URLS = 50_000

_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^\[>]|\[.*?\])*+>)*+<(?:\w+:)?(\w+)", re.DOTALL)
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)"
    r"|<(?:(?P<prefix>\w+):)?(?P<name>loc|link|enclosure|url|sitemap)(?![\w:-])(?P<attributes>[^<>]*+)>"
    r"(?P<text>(?:<!\[CDATA\[[^<>]*?\]\]>|[^<]++)*+)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s(href|url|rel)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_TEXT = re.compile(r"<!\[CDATA\[(.*?)\]\]>|&#?\w+;", re.DOTALL)
_LINE = re.compile(r"^[ \t]*(https?://\S+)[ \t\r]*$", re.MULTILINE | re.IGNORECASE)
_EXTENSIONS = ("image", "video", "news")


class Entry(NamedTuple):
    value: str
    use: Use
    offset: int


def root_of(source: str) -> str | None:
    root = _ROOT.match(source[:8192])
    return root[1].lower() if root else None


def is_sitemap(source: str) -> bool:
    return root_of(source) in ("urlset", "sitemapindex")


def unpack(pieces: Iterable[bytes], content_encoding: str | None) -> tuple[str, bool]:
    """Gives the text of a sitemap, however often it was gzipped, and whether it ran past the size limit."""
    body, is_cut = Decoded(pieces, content_encoding).up_to(MAX_BYTES)
    for _ in range(2):
        if body.startswith(GZIP_MAGIC):
            body, is_cut = Decoded([body], "gzip").up_to(MAX_BYTES)
    return charsets.decode(body, charsets.declared_encoding(body, Kind.XML, None) or "UTF-8"), is_cut


def entries_in(source: str, *, as_sitemap: bool) -> Iterator[Entry]:
    """Yields what a sitemap, an index or a feed lists.

    With `as_sitemap`, plain text with a URL on each line counts too.
    """
    root = root_of(source)
    if root in ("urlset", "sitemapindex"):
        yield from _locations(source, Use.SITEMAP if root == "sitemapindex" else Use.ENTRY)
    elif root in ("rss", "feed", "rdf"):
        yield from _feed_links(source, Use.ENTRY if as_sitemap else Use.PAGE)
    elif root is None and as_sitemap:
        yield from (Entry(line[1], Use.ENTRY, line.start(1)) for line in _LINE.finditer(source))


def _locations(source: str, use: Use) -> Iterator[Entry]:
    for tag in _TAG.finditer(source):
        # Some indexes leave out <loc> and put the URL straight into <sitemap>.
        is_location = tag["name"] == "loc" or (tag["name"] == "sitemap" and "://" in tag["text"])
        if is_location and tag["prefix"] not in _EXTENSIONS and (value := _text(tag["text"])):
            yield Entry(value, use, tag.start("text"))


def _feed_links(source: str, use: Use) -> Iterator[Entry]:
    for tag in _TAG.finditer(source):
        if tag["name"] not in ("link", "enclosure"):
            continue
        attributes = {name: _text(double or single) for name, double, single in _ATTRIBUTE.findall(tag["attributes"])}
        value = attributes.get("href") or attributes.get("url") or _text(tag["text"])
        rel = attributes.get("rel", "enclosure" if tag["name"] == "enclosure" else "alternate")
        if value and rel != "hub":
            is_page = rel in ("alternate", "next", "prev", "previous", "prev-archive")
            yield Entry(value, use if is_page else Use.MENTION, tag.start())


def _text(raw: str) -> str:
    return _TEXT.sub(lambda part: html.unescape(part[0]) if part[1] is None else part[1], raw).strip()
