"""A stored page, made safe to look at: it runs nothing, and all that it loads or leads to is in the store.

This is the second line of defence, behind the sandbox and the Content-Security-Policy, which do not stop a browser
from following a link or warming up a connection. No element that can be seen is removed, and no class is changed, so
that a selector worked out on this copy holds for the page.
"""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

import turbohtml
from turbohtml import Element

from keepnet.model import PAGE_KINDS, Use
from keepnet.page.document import Document
from keepnet.page.linking import references
from keepnet.page.linking.links import SPACE
from keepnet.page.linking.references import Reference
from keepnet.page.linking.relinking import rewrite_in, spliced
from keepnet.urls.keys import route_in
from keepnet.urls.normal import NETWORK_SCHEMES, resolve

_LOADING = frozenset(
    {"href", "xlink:href", "src", "srcset", "srcdoc", "data", "poster", "background", "action", "formaction", "ping"}
    | {"imagesrcset", "integrity", "crossorigin", "attributionsrc", "manifest", "codebase", "download"}
)
_REMOVED = (
    "script, base, template, animate, set, meta:not([name=viewport i]), meta[http-equiv], meta[charset], "
    "link:not([rel~=stylesheet i], [rel~=icon i], [rel~=preload i][as=style i])"
)
_STYLE = (
    ":where(a[data-had-href]){color:#00e;text-decoration:underline}"
    "[data-was-lazy]{opacity:1!important;visibility:visible!important;filter:none!important}"
)
_ENDS_CSS_URL = re.compile(r"""[\s"'()<\\]""")
_FRAMES = ("frame", "iframe")


class Addresses(NamedTuple):
    """Where the copy finds each URL. Without `page`, its links and frames lead nowhere."""

    resource: Callable[[str], str]
    page: Callable[[str], str] | None = None


def html_for_display(
    document: Document, addresses: Addresses, *, is_rendered: bool, footer: str = "", is_numbered: bool = False
) -> str:
    """Gives a page's safe HTML. `footer` is markup of our own, which goes after the page's.

    With `is_numbered`, each element has its place in `elements_of`, so that a click on the copy can be traced.
    """
    if document.kind not in PAGE_KINDS:
        return f"<!doctype html><pre style='white-space: pre-wrap'>{html.escape(document.source)}</pre>{footer}"
    for number, element in enumerate(elements_of(document) if is_numbered else ()):
        element.attrs["data-keepnet"] = str(number)
    tree = _settled(document.tree.html)
    tree.remove(_REMOVED + ", noscript" * is_rendered)
    for element in tree.select(references.WITH_LAZY):
        _load_now(element)
    tree.remove("[data-was-lazy] + noscript")
    for element in list(tree.iter_elements()):
        _rewrite(element, document, addresses)
    if head := tree.select_one("head"):
        head.insert(0, Element("style", None, [turbohtml.Text(_STYLE)]))
    return tree.html + footer


def elements_of(document: Document) -> list[Element]:
    return list(document.tree.iter_elements()) if document.kind in PAGE_KINDS else []


def css_for_display(document: Document, addresses: Addresses) -> str:
    found = references.css_references(document.source)
    return spliced(document.source, found, lambda one: _in_css(_address_of(one, document, addresses.resource)))


def refresh_of(document: Document) -> str | None:
    """Gives where a page sends its reader on to."""
    metas = (one for one in document.head_elements if one.tag == "meta" and references.may_lead_to_page(one))
    found = next((one for meta in metas for one in references.references_in(meta) if one.use is Use.PAGE), None)
    return resolve(document.base, found.value.strip(SPACE), document.encoding) if found else None


def _settled(markup: str) -> turbohtml.Document:
    """Parses until a tree reads back as itself. Some markup does not, and the browser would see other elements."""
    for _ in range(3):
        tree = turbohtml.parse(markup, allow_declarative_shadow_roots=False)
        if markup == (markup := tree.html):
            break
    return tree


def _load_now(element: Element) -> None:
    """Does what a lazy loader would have done."""
    for reference in list(references.lazy_references_in(element)):
        attribute = reference.attribute or ""
        target = references.LAZY[attribute]
        if target == "style" or element.tag not in references.MEDIA:
            image = f'background-image:url("{_in_css(reference.value.strip(SPACE))}")'
            element.attrs["style"] = f"{element.attr('style') or ''};{image}"
        else:
            element.attrs[target] = element.attr(attribute) if target == "srcset" else reference.value
        element.attrs["data-was-lazy"] = ""
    if element.attr("data-was-lazy") is not None and (element.attr("srcset") or "").startswith("data:"):
        del element.attrs["srcset"]


def _rewrite(element: Element, document: Document, addresses: Addresses) -> None:
    tag = element.tag

    def rewrite(reference: Reference) -> str:
        if reference.attribute in (None, "style"):
            return _in_css(_address_of(reference, document, addresses.resource))
        is_link = reference.use is Use.PAGE and tag not in _FRAMES
        return _address_of(reference, document, addresses.page if is_link and addresses.page else addresses.resource)

    if tag == "link" and "preload" in (element.attr("rel") or "").lower():  # which a script makes a style sheet
        element.attrs["rel"] = "stylesheet"
    elif tag == "link":
        element.attrs["rel"] = " ".join(
            {*(element.attr("rel") or "").lower().split()} & {"stylesheet", "icon", "alternate"}
        )
        if "this.media" in (element.attr("onload") or ""):
            element.attrs.pop("media", None)
    found = [one for one in references.references_in(element) if one.use is Use.REQUISITE or addresses.page]
    kept = rewrite_in(element, [one for one in found if one.use is not Use.MENTION], rewrite)
    for name in [name for name in element.attrs if name in _LOADING or name.startswith("on")]:
        value = element.attr(name) or ""
        is_own_part = name.endswith("href") and value.startswith("#") and tag not in ("a", "area", "link")
        if not (is_own_part or (name in kept and value)):
            del element.attrs[name]
            element.attrs["data-had-" + name.rpartition(":")[2]] = ""


def _address_of(reference: Reference, document: Document, address: Callable[[str], str]) -> str:
    """Gives nothing for what is neither on the web nor an inline resource."""
    written = reference.value.strip(SPACE)
    link, mark, fragment = written.partition("#")
    if reference.use is Use.REQUISITE and written[:5].lower() == "data:":
        return written
    if not link and document.base == document.url and not route_in(written):
        return written
    url = resolve(document.base, link, document.encoding)
    if url is None or not url.startswith(NETWORK_SCHEMES):
        return ""
    return address(url + route) if (route := route_in(written)) else address(url) + mark + fragment


def _in_css(address: str) -> str:
    return _ENDS_CSS_URL.sub(lambda found: f"\\{ord(found[0]):06x} ", address)
