"""An element that was pointed at, and the items and values that a rule finds around it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace
from turbohtml import Element

from keepnet.errors import UsageError
from keepnet.page.auto.records import records_in
from keepnet.page.document import WHOLE
from keepnet.page.extract.matches import WholePage, text_of
from keepnet.page.extract.steps import alternatives_of
from keepnet.page.learning.candidates import run_after
from keepnet.page.learning.names import lineage
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import Wanted, kind_of
from keepnet.settings.rules.definition import Field, Rule

_IMAGE_SOURCES = ("data-src", "data-original", "data-lazy-src", "src")
_CSS_VALUE = re.compile(r"(?<!\\)@[\w:.-]+\s*$|::(text|attr\(.*\))\s*$")
_XPATH_VALUE = re.compile(r"/(@[\w:.-]+|text\(\)(\[[^/]*\])?)$")


class Pick(NamedTuple):
    page: WholePage
    element: Element
    attribute: str | None = None  # that holds a URL. Without one, the value is the text

    @property
    def text(self) -> str:
        return self.element.attr(self.attribute) or "" if self.attribute else text_of(self.element)

    def is_in(self, source: Element) -> bool:
        """Says whether an element gives this value."""
        is_related = source in lineage(self.element) or self.element in lineage(source)
        return source == self.element or (is_related and not self.attribute and text_of(source) == self.text)

    def wanted(self, *, as_text: bool = False) -> Wanted:
        kind = "text" if as_text else "date" if self.element.tag == "time" else kind_of([self.text])
        kind = "url" if self.attribute else "text" if kind == "url" else kind
        return Wanted((self.text,), kind, False, self.element, self.attribute)


def value_at(page: WholePage, element: Element) -> Pick:
    """Gives an element's text, or else the address of its image or its link."""
    if text_of(element):
        return Pick(page, element)
    image = element if element.tag == "img" else element.select_one("img")
    for name in _IMAGE_SOURCES:
        if image and not (image.attr(name) or "data:").startswith("data:"):
            return Pick(page, image, name)
    if link := link_at(page, element):
        return link
    raise UsageError("That has no text, image or link. Click something that does; or if it covers the page, hide it.")


def link_at(page: WholePage, element: Element) -> Pick | None:
    link = element.closest("a[href]") or element.select_one("a[href]")
    return Pick(page, link, "href") if link and link.attr("href") else None


def scopes_of(rule: Rule, page: WholePage) -> list[Scope]:
    """Gives where a rule seeks its fields on a page: in each of its items."""
    whole = Scope(page)
    found = next(filter(None, map(whole.matches, alternatives_of(rule.each))), []) if rule.each else [page]
    records = (record for one in found for record in records_in(one, page, rule, WHOLE, lambda *_: None))
    return [Scope(page, record.markup) for record in records if record.markup is not None]


def scope_holding(pick: Pick, scopes: list[Scope]) -> Scope | None:
    """Gives the item that an element lies in, or follows as a description does its term."""
    by_element = {scope.element: scope for scope in scopes}
    line = lineage(pick.element)[::-1]
    if within := next((by_element[one] for one in line if one in by_element), None):
        return within
    runs = {scope: list(_run_of(scope, by_element)) for scope in scopes}
    has_runs = sum(map(bool, runs.values())) > max(1, len(scopes) / 2)
    return next((scope for scope, run in runs.items() if has_runs and not set(run).isdisjoint(line)), None)


def _run_of(scope: Scope, items: dict[Element | None, Scope]) -> Iterator[Element]:
    for sibling in run_after(scope):
        if sibling in items:
            return
        yield sibling


def sources_of(field: Field, scope: Scope) -> list[Element]:
    """Gives the elements that a field takes its value from in an item."""
    for one in alternatives_of(field):
        css = tuple(_CSS_VALUE.sub("", text).strip() or ":scope" for text in one.css)
        bare = Field("", one.column, css, tuple(_XPATH_VALUE.sub("", text) for text in one.xpath))
        found = scope.matches(replace(bare, many=True)) if bare != Field("") else []
        if elements := [match for match in found if isinstance(match, Element)]:
            return elements if field.many else [next(filter(text_of, elements), elements[0])]
    return []
