"""From a match to a value of a field's type."""

import re
from typing import Any

from turbohtml import Element, Node

from keepnet.model import Kind
from keepnet.page.auto.tables import pairs_of
from keepnet.page.content.markdown import markdown_of
from keepnet.page.data.json_ld import lenient_json
from keepnet.page.document import Document
from keepnet.page.extract.currencies import currency_in
from keepnet.page.extract.dates import read_date
from keepnet.page.extract.matches import FieldProblem, Json, Match, Warn, WholePage, node_of, raw_of, text_of
from keepnet.page.extract.numbers import read_number
from keepnet.page.extract.selectors import Attribute
from keepnet.page.extract.text import number_text
from keepnet.urls.normal import fragment_of, resolve

_MACHINE_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_YES = frozenset("true yes y on 1 ✓ ✔ ✅ ☑ ja oui sí si sì sim tak да はい 是".split())  # noqa: SIM905
_NO = frozenset("false no n off 0 ✗ ✘ ✕ × ❌ ☐ nein non não nie nee нет いいえ 否".split())  # noqa: SIM905


def converted(match: Match, kind: str, document: Document, locale: str | None) -> Any:
    if kind == "text":
        return text_of(match) or None
    if kind == "html":
        return (match.html if isinstance(match, Node) else str(raw_of(match))) or None
    if kind == "markdown":
        return markdown_of(node_of(match), document.base) or None
    if kind == "boolean":
        return _boolean(match)
    if kind == "json":
        return match.value if isinstance(match, Json) else next(iter(lenient_json(raw_of(match))), None)
    if kind == "pairs":
        return pairs_of(node_of(match)) or None
    if kind == "url":
        reference = _reference(match, document)
        url = resolve(document.base, reference, document.encoding) if reference else None
        return url and url + fragment_of((reference or "").strip())
    if kind == "date":
        text = (match.attr("datetime") if isinstance(match, Element) else None) or text_of(_or_content(match))
        day = read_date(text, locale)
        return day and day.isoformat()
    number = _number(_or_content(match), locale, whole=kind == "integer")
    return None if kind == "integer" and not isinstance(number, int) else number


def currency_of(match: Match, page: WholePage, locale: str | None, warn: Warn) -> str | None:
    code, doubt = currency_in(text := text_of(_or_content(match)), locale or page.locale, page.document.url)
    if text and (doubt or code is None):
        warn(FieldProblem(doubt or FieldProblem.UNREADABLE), text)
    return code


def _boolean(match: Match) -> bool | None:
    """Reads yes or no, a tick or a cross, a checkbox, or whether a thing is in stock. An empty element is true."""
    from keepnet.page.auto import shop_words  # its patterns would slow the start of every crawl

    if isinstance(match, Element) and match.matches("input:is([type=checkbox i], [type=radio i])"):
        return "checked" in match.attrs
    text = text_of(_or_content(match)).casefold().strip(" .!\ufe0f")
    if not text and isinstance(match, Element):
        return not (label := match.attr("href") or match.attr("alt") or match.attr("aria-label")) or _boolean(label)
    if text in _NO or shop_words.OUT_OF_STOCK.search(text):
        return False
    return True if text in _YES or shop_words.IN_STOCK.search(text.rpartition("/")[2]) else None


def _or_content(match: Match) -> Match:
    """Gives the `content` of an element that has no text, such as a <meta>."""
    content = match.attr("content") if isinstance(match, Element) and not text_of(match) else None
    return Attribute.named("content", content) if content else match


def _number(match: Match, locale: str | None, *, whole: bool) -> int | float | None:
    text = number_text(match) if isinstance(match, Node) else text_of(match)
    if not isinstance(match, Json | Attribute) or not _MACHINE_NUMBER.fullmatch(text):
        return read_number(text, locale, whole=whole)
    as_machine = read_number(text, "en")
    # JSON and microdata write their numbers one way, whatever the page's language.
    if isinstance(match, Json) or match.name == "content":
        return as_machine
    as_written = read_number(text, locale, whole=whole)
    is_for_scripts = match.name == "value" or match.name.startswith("data-")
    return None if is_for_scripts and as_written != as_machine else as_written


def _reference(match: Match, document: Document) -> str | None:
    """Gives an element's link, or the first within it. In HTML, its text will do only if that is a URL."""
    if not isinstance(match, Element):
        return text_of(match)
    for element in filter(None, (match, match.select_one("[href], [src]"))):
        if named := element.attr("href") or element.attr("src"):
            return named
    return text if re.match(r"\w+://|/", text := text_of(match)) or document.kind is Kind.XML else None
