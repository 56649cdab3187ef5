"""Rewrites a page's links, for a copy that is read from disk or from the store."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from turbohtml import Element

from keepnet.model import Kind
from keepnet.page.document import Document
from keepnet.page.linking import references
from keepnet.page.linking.links import NOT_LINKS, SPACE
from keepnet.urls.normal import resolve

Rewrite = Callable[[references.Reference], str | None]  # gives what takes its place, or None to leave it


def relinked(document: Document, link_to: Callable[[str], str]) -> bytes:
    """Rewrites a page's links, as UTF-8 that says so, since a file has no header. `link_to` maps each absolute URL."""
    base, encoding = document.base, document.encoding

    def rewrite(reference: references.Reference) -> str | None:
        link, mark, fragment = reference.value.strip(SPACE).partition("#")
        url = resolve(base, link, encoding) if link or base != document.url else None
        if url is None or url.startswith(NOT_LINKS):
            return None
        # Unquoted in CSS or in srcset, these would end the URL.
        return link_to(url).replace("(", "%28").replace(")", "%29").replace("'", "%27") + mark + fragment

    if document.kind is Kind.CSS:
        css = spliced(document.source, references.css_references(document.source), rewrite)
        return css.encode("utf-8" if css.isascii() else "utf-8-sig")
    for element in list(references.elements_with_references(document.tree, ("a", *references.OTHER_TAGS))):
        if rewrite_in(element, references.references_in(element), rewrite):
            # A changed file fails its checksum, and a file has no origin to ask from.
            for attribute in ("integrity", "crossorigin"):
                element.attrs.pop(attribute, None)
    for element in document.tree.select(references.WITH_LAZY):
        rewrite_in(element, references.lazy_references_in(element), rewrite)
    document.tree.remove("base[href]")
    return document.clean_html().encode("utf-8", "replace")


def rewrite_in(element: Element, found: Iterable[references.Reference], rewrite: Rewrite) -> set[str | None]:
    """Rewrites an element's references, and gives the attributes that they are in."""
    by_attribute: dict[str | None, list[references.Reference]] = defaultdict(list)
    for reference in found:
        by_attribute[reference.attribute].append(reference)
    for attribute, own in by_attribute.items():
        if attribute is None:
            element.text = spliced(element.text, own, rewrite)
        else:
            element.attrs[attribute] = spliced(element.attr(attribute) or "", own, rewrite)
    return set(by_attribute)


def spliced(text: str, found: Iterable[references.Reference], rewrite: Rewrite) -> str:
    pieces, position = [], 0
    for reference in found:
        if (new := rewrite(reference)) is not None:
            pieces += [text[position : reference.start], new]
            position = reference.end
    return "".join(pieces) + text[position:]
