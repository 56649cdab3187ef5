"""From a match to a value of a field's type."""

import re
from typing import Any

from turbohtml import Element, Node

from keepnet.model import Kind
from keepnet.page.document import Document, markdown_of
from keepnet.page.extract.dates import read_date
from keepnet.page.extract.matches import Json, Match, node_of, raw_of, text_of
from keepnet.page.extract.numbers import read_number
from keepnet.urls.normal import resolve


def converted(match: Match, kind: str, document: Document, locale: str | None) -> Any:
    if kind == "text":
        return text_of(match) or None
    if kind == "html":
        return (match.html if isinstance(match, Node) else raw_of(match)) or None
    if kind == "markdown":
        return markdown_of(node_of(match), document.base) or None
    if kind == "url":
        reference = _reference(match, document)
        url = resolve(document.base, reference, document.encoding) if reference else None
        return url and url + "".join((reference or "").strip().partition("#")[1:])
    if kind == "date":
        day = read_date((match.attr("datetime") if isinstance(match, Element) else None) or text_of(match), locale)
        return day and day.isoformat()
    text = text_of(match)
    if (
        isinstance(match, Element)
        and (cents := match.select_one("sup"))
        and re.fullmatch(r"\d\d", small := cents.text.strip())
    ):
        before = text.rpartition(small)[0].rstrip("., ")
        dollars = read_number(before, locale, whole=True) if before[-1:].isdigit() else None
        if dollars is not None:  # $19⁹⁹
            return float(f"{dollars}.{small}") if kind == "number" else None
    # JSON writes its numbers one way, whatever the page's language.
    is_machine_made = isinstance(match, Json) and re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", text) is not None
    number = read_number(text, "en" if is_machine_made else locale, whole=kind == "integer" and not is_machine_made)
    return None if kind == "integer" and not isinstance(number, int) else number


def _reference(match: Match, document: Document) -> str | None:
    """Gives an element's link, or the first within it. In HTML, its text will do only if that is a URL."""
    if not isinstance(match, Element):
        return text_of(match)
    for element in filter(None, (match, match.select_one("[href], [src]"))):
        if named := element.attr("href") or element.attr("src"):
            return named
    return text if re.match(r"\w+://|/", text := text_of(match)) or document.kind is Kind.XML else None
