"""Finds each URL that HTML or CSS names. Links, reports and mirrors all read this one table."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from turbohtml import Element, Node

from keepnet.model import Use
from keepnet.urls.normal import MAX_LENGTH

_REQUISITES = {
    "img": ("src", "srcset"),
    "source": ("src", "srcset"),
    "script": ("src",),
    "video": ("src", "poster"),
    "audio": ("src",),
    "track": ("src",),
    "embed": ("src",),
    "object": ("data",),
    "input": ("src",),
    "image": ("href", "xlink:href"),
    "use": ("href", "xlink:href"),
    "body": ("background",),
}
_PAGES = {"a": "href", "area": "href", "frame": "src", "iframe": "src"}
_CITING = ("blockquote", "q", "ins", "del")
OTHER_TAGS = ("area", "frame", "iframe", "link", "meta", *_REQUISITES, *_CITING, "style")
STYLED = "[style*='url(' i], [style*='image-set(' i], table[background], td[background], th[background]"

# Where scripts keep an image until it comes into view, and the attribute that they then set.
LAZY = {
    **dict.fromkeys(("data-src", "data-lazy-src", "data-original", "data-lazy", "data-lazyload", "data-echo"), "src"),
    **dict.fromkeys(("data-srcset", "data-lazy-srcset", "data-original-set"), "srcset"),
    **dict.fromkeys(("data-bg", "data-background", "data-background-image", "data-bg-image"), "style"),
    "data-poster": "poster",
}
WITH_LAZY = ", ".join(f"[{name}]" for name in LAZY)
MEDIA = ("img", "source", "video", "audio", "iframe")
_ANY_PATH = re.compile(r"(?!#)(?=.*[./])[^{}<>]*", re.DOTALL)
_IMAGE_PATH = re.compile(r"[^{}<>]*\.(?:avif|gif|jpe?g|png|svg|webp)(?:\?[^{}<>]*+)?\s*+", re.IGNORECASE)

_PAGE_RELS = frozenset({"next", "prev", "previous", "alternate"})
_REQUISITE_RELS = frozenset(
    {"stylesheet", "icon", "apple-touch-icon", "mask-icon", "manifest", "preload", "modulepreload"}
)
# These name a connection or a protocol's endpoint, and answer no GET.
_NO_LINK_RELS = frozenset({"dns-prefetch", "preconnect", "pingback", "webmention", "profile"})
_CARDS = re.compile(r"(og:(url|image|video|audio)(:url|:secure_url)?|twitter:(image|image:src|player|url))", re.I)
_REFRESH = re.compile(r"""\s*[\d.]++(?:\s*+[;,]\s*+|\s++)(?:url\s*+=\s*+)?(?:'([^']*)|"([^"]*)|(.*))""", re.I | re.S)
_CANDIDATE = re.compile(r"([^\s,]++(?:,++[^\s,]++)*+)(?:\([^)]*+\)?|[^,(]++)*+")
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)"""
_CSS = re.compile(
    rf"""/\*.*?(?:\*/|\Z)|@namespace[^;]*+
    |(?:(?<![\w-])url\(\s*+|@import\s*+|image-set\(\s*+|(?<=\dx),\s*+)(?P<quoted>{_STRING})
    |(?<![\w-])url\(\s*+(?P<bare>(?:[^\s)"'\\]|\\.)++)
    |{_STRING}""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))", re.DOTALL)


class Reference(NamedTuple):
    """A URL as it is written, at `start:end` of an attribute's value or, with no attribute, of the text."""

    value: str
    use: Use
    attribute: str | None
    start: int
    end: int


def elements_with_references(tree: Node, tags: tuple[str, ...]) -> Iterator[Element]:
    yield from tree.iter_elements(tags)
    yield from (element for element in tree.select(STYLED) if element.tag not in tags)


def may_lead_to_page(element: Element) -> bool:
    """Says whether an element may link to a page, which is far cheaper to ask than what it refers to."""
    if (tag := element.tag) == "meta":
        return element.attr("http-equiv") is not None
    return _use_of_link(element.attr("rel")) is Use.PAGE if tag == "link" else tag in _PAGES


def drop_unloaded(tree: Node) -> None:
    """Takes out what a browser asks nothing for, such as a template that a script has yet to fill in."""
    for element in list(tree.iter_elements(("template", "input"))):
        if element.tag == "template" and element.attr("shadowrootmode") is None:
            element.clear()
        elif element.attr("src") is not None and (element.attr("type") or "").lower() != "image":
            del element.attrs["src"]


def is_empty_anchor(element: Element) -> bool:
    """Says whether a link has text and no address. Themes link to the page itself that way, but with classes."""
    is_in_menu = isinstance(parent := element.parent, Element) and parent.attr("class") is not None
    is_plain = {*element.attrs} <= {"href", "title"} and not is_in_menu
    return element.attr("href") == "" and is_plain and bool(element.text.strip())


def references_in(element: Element) -> Iterator[Reference]:
    tag = element.tag
    if attribute := _PAGES.get(tag):
        yield from _whole(element, attribute, Use.PAGE)
    elif tag == "link":
        if (use := _use_of_link(element.attr("rel"))) is not None:
            yield from _whole(element, "href", use)
            yield from _candidates(element, "imagesrcset")
    elif tag == "meta":
        yield from _meta(element)
    elif tag == "style":
        yield from css_references(element.text)
    elif tag in _CITING:
        yield from _whole(element, "cite", Use.MENTION)
    else:
        for attribute in _REQUISITES.get(tag, ("background",)):
            yield from (
                _candidates(element, "srcset") if attribute == "srcset" else _whole(element, attribute, Use.REQUISITE)
            )
    if style := element.attr("style"):
        yield from css_references(style, "style")


def lazy_references_in(element: Element) -> Iterator[Reference]:
    """Yields what a script would load. Pages keep other things in these attributes, so a value must look like a URL."""
    shape = _ANY_PATH if element.tag in MEDIA else _IMAGE_PATH
    for attribute in (name for name in element.attrs if name in LAZY):
        value = element.attr(attribute) or ""
        if "url(" in value:
            yield from css_references(value, attribute)
            continue
        use = Use.PAGE if element.tag == "iframe" else Use.REQUISITE
        found = _candidates(element, attribute) if LAZY[attribute] == "srcset" else _whole(element, attribute, use)
        yield from (one for one in found if len(one.value) <= MAX_LENGTH and shape.fullmatch(one.value))


def css_references(css: str, attribute: str | None = None) -> Iterator[Reference]:
    for match in _CSS.finditer(css):
        if match.lastgroup is None:
            continue
        start, end = match.span(match.lastgroup)
        if match.lastgroup == "quoted":
            start, end = start + 1, end - (end - start > 1 and css[end - 1] == css[start])
        value = _CSS_ESCAPE.sub(_unescape, css[start:end]).strip()
        if value and not value.startswith("#"):
            yield Reference(value, Use.REQUISITE, attribute, start, end)


def _whole(element: Element, attribute: str, use: Use) -> Iterator[Reference]:
    value = element.attr(attribute)
    if value and value.strip() and not (use is Use.REQUISITE and value.startswith("#")):
        yield Reference(value, use, attribute, 0, len(value))


def _candidates(element: Element, attribute: str) -> Iterator[Reference]:
    for match in _CANDIDATE.finditer(element.attr(attribute) or ""):
        yield Reference(match[1], Use.REQUISITE, attribute, *match.span(1))


@lru_cache(maxsize=64)
def _use_of_link(rel: str | None) -> Use | None:
    rels = set((rel or "").lower().split())
    if rels & _REQUISITE_RELS:
        return Use.REQUISITE
    if rels & _PAGE_RELS:
        return Use.PAGE
    return None if rels & _NO_LINK_RELS or any(one.startswith("schema.") for one in rels) else Use.MENTION


def refresh_target(value: str) -> str | None:
    """Gives the reference in a Refresh header."""
    return match[match.lastindex] if (match := _REFRESH.match(value)) and match.lastindex else None


def _meta(element: Element) -> Iterator[Reference]:
    if (element.attr("http-equiv") or "").strip().lower() == "refresh":
        if (match := _REFRESH.match(element.attr("content") or "")) and match.lastindex and match[match.lastindex]:
            yield Reference(match[match.lastindex], Use.PAGE, "content", *match.span(match.lastindex))
    elif _CARDS.fullmatch(element.attr("property") or element.attr("name") or ""):
        yield from _whole(element, "content", Use.MENTION)


def _unescape(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[2].strip("\n")
    code = int(match[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
