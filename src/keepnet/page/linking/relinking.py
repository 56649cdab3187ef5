"""Rewrites a page's links, for a copy that is read from disk."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from keepnet.model import Kind
from keepnet.page.document import Document
from keepnet.page.linking import references
from keepnet.page.linking.links import NOT_LINKS, SPACE
from keepnet.urls.normal import resolve


def relinked(document: Document, link_to: Callable[[str], str]) -> bytes:
    """Rewrites a page's links, as UTF-8 that says so, since a file has no header. `link_to` maps each absolute URL."""
    base, encoding = document.base, document.encoding

    def spliced(text: str, found: Iterable[references.Reference]) -> str:
        pieces, position = [], 0
        for reference in found:
            link, mark, fragment = reference.value.strip(SPACE).partition("#")
            url = resolve(base, link, encoding) if link or base != document.url else None
            if url is not None and not url.startswith(NOT_LINKS):
                # Unquoted in CSS or in srcset, these would end the URL.
                new = link_to(url).replace("(", "%28").replace(")", "%29").replace("'", "%27")
                pieces += [text[position : reference.start], new, mark, fragment]
                position = reference.end
        return "".join(pieces) + text[position:]

    if document.kind is Kind.CSS:
        css = spliced(document.source, references.css_references(document.source))
        return css.encode("utf-8" if css.isascii() else "utf-8-sig")
    tags = ("a", *references.OTHER_TAGS)
    for element in list(references.elements_with_references(document.tree, tags)):
        by_attribute: dict[str | None, list[references.Reference]] = defaultdict(list)
        for reference in references.references_in(element):
            by_attribute[reference.attribute].append(reference)
        for attribute, found in by_attribute.items():
            if attribute is None:
                element.text = spliced(element.text, found)
            else:
                element.attrs[attribute] = spliced(element.attr(attribute) or "", found)
        # A changed file fails its checksum, and a file has no origin to ask from.
        for attribute in ("integrity", "crossorigin") if by_attribute else ():
            element.attrs.pop(attribute, None)
    document.tree.remove("base[href]")
    return document.clean_html().encode("utf-8", "replace")
