"""Runs a rule on a page."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import turbohtml
from msgspec import Struct
from turbohtml import Element, Node

from keepnet.errors import UsageError
from keepnet.page.dates import read_date
from keepnet.page.document import Document, markdown_of
from keepnet.page.numbers import AmbiguousError, locale_named, read_number
from keepnet.page.selectors import Selector, compile_xpath, folded_text
from keepnet.records import Kind
from keepnet.settings.rules import Field, Rule, label_of
from keepnet.urls.normal import resolve
from keepnet.urls.patterns import compile_pattern
from keepnet.wording import one_line

_REGEX_PATIENCE = 10.0


class Extracted(Struct, array_like=True):
    """What a rule made of one page. Dates are ISO 8601 text here."""

    items: list[list[Any]]
    dropped: int  # for want of a required field
    filled: list[int]  # for each field, in how many matches of `each`
    warnings: list[tuple[str, str, str]]  # field, "ambiguous" or "unreadable", the text


class _Json(Struct):
    """A JSON value, told apart from text that was taken from markup."""

    value: Any


class _Page:
    def __init__(self, document: Document) -> None:
        self.document = document

    @cached_property
    def data(self) -> list[Any]:
        """A JSON response; or each thing that the page's JSON-LD describes."""
        if not self.document.has_tree:
            return _parsed(self.document.source)
        things: list[Any] = []
        for script in self.document.tree.select("script[type='application/ld+json' i]"):
            for block in _parsed(script.text):
                things += block if isinstance(block, list) else [block]
        graphs = (thing.get("@graph") for thing in things if isinstance(thing, dict))
        return things + [one for graph in graphs if isinstance(graph, list) for one in graph]


Match = Node | str | _Json | _Page
Step = Callable[[Match], Iterable[Match]]


class Extractor:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._each = _steps_of(rule.each) if rule.each else None
        self._fields = [(field, _steps_of(field)) for field in rule.fields]
        if rule.locale:
            try:
                locale_named(rule.locale)
            except UsageError as error:
                raise UsageError(f"locale: {error}") from error

    def extract(self, document: Document) -> Extracted:
        page = _Page(document)
        result = Extracted([], 0, [0] * len(self._fields), [])
        scopes = [page] if self._each is None else _matches(self._each, page, lambda match: match)
        for scope in scopes:
            item = [self._value(field, steps, scope, document, result) for field, steps in self._fields]
            is_dropped = False
            for index, value in enumerate(item):
                if value is not None and value != []:
                    result.filled[index] += 1
                elif self._fields[index][0].required:
                    is_dropped = True
            if is_dropped:
                result.dropped += 1
            else:
                result.items.append(item)
        return result

    def _value(self, field: Field, steps: list[list[Step]], scope: Match, document: Document, result: Extracted) -> Any:
        def convert(match: Match) -> Any:
            try:
                value, trouble = _converted(match, field.type, document, self._rule.locale), "unreadable"
            except AmbiguousError:
                value, trouble = None, "ambiguous"
            if value is None and field.type != "text" and (text := _text(match)):
                result.warnings.append((field.name, trouble, one_line(text, 60)))
            return value

        values = _matches(
            steps, scope, convert, first=not field.many, skips_empty=field.type in ("text", "html", "markdown", "url")
        )
        return values if field.many else values[0] if values else None


@lru_cache(maxsize=64)
def extractor_for(rule: Rule) -> Extractor:
    return Extractor(rule)


def _matches(
    steps: list[list[Step]],
    scope: Match,
    convert: Callable[[Match], Any],
    *,
    first: bool = False,
    skips_empty: bool = True,
) -> list[Any]:
    """The values from the first fallback that gives any."""
    for step in steps[0]:
        values = []
        for match in step(scope):
            if len(steps) > 1:
                values += _matches(steps[1:], match, convert, first=first, skips_empty=skips_empty)
            elif (value := convert(match)) is not None:
                values.append(value)
            elif first and not skips_empty and _text(match):
                break  # a later match is another price, not a better reading of this one
            if first and values:
                break
        if values:
            return values
    return []


def _steps_of(field: Field) -> list[list[Step]]:
    kinds = ((_css, field.css), (_xpath, field.xpath), (_jmespath, field.json), (_regex, field.regex))
    try:
        return [[make(source) for source in sources] for make, sources in kinds if sources]
    except UsageError as error:
        raise UsageError(f"{label_of(field.name)}: {error}") from error


def _css(source: str) -> Step:
    selector = Selector(source)

    def step(scope: Match) -> Iterator[Match]:
        # The first match is nearly always the one wanted, and finding it need not walk the whole page.
        node, attribute = _node(scope), selector.attribute
        for is_first in (True, False):
            elements = selector.elements(node, first=is_first)[not is_first :]
            for element in elements:
                if (found := element if attribute is None else element.attr(attribute)) is not None:
                    yield found
            if not elements:
                return

    return step


def _xpath(source: str) -> Step:
    compiled = compile_xpath(source)

    def step(scope: Match) -> list[Match]:
        found = compiled(_node(scope))
        if isinstance(found, float):  # not text, so no locale applies
            return [_Json(int(found) if found.is_integer() else found)] if math.isfinite(found) else []
        return [*found] if isinstance(found, list) else [found if isinstance(found, str) else _Json(found)]

    return step


def _jmespath(source: str) -> Step:
    import jmespath

    try:
        compiled = jmespath.compile(source)
    except jmespath.exceptions.JMESPathError as error:
        hint = ' Put a name such as "@type" in double quotes.' if "@" in source else ""
        raise UsageError(f"not a JMESPath: {error}{hint}") from error

    def search(root: Any, *, is_one_of_many: bool = False) -> list[Match]:
        try:
            found = compiled.search(root)
        except jmespath.exceptions.JMESPathTypeError:
            if not is_one_of_many:
                raise
            return []
        return [_Json(value) for value in (found if isinstance(found, list) else [found]) if value is not None]

    def step(scope: Match) -> list[Match]:
        if isinstance(scope, _Page) and scope.document.has_tree:
            # In each thing; or else in the list of them all, for a filter such as [?"@type" == 'Product'].
            found = [match for thing in scope.data for match in search(thing, is_one_of_many=True)]
            return found or search(scope.data, is_one_of_many=True)
        roots = (
            scope.data
            if isinstance(scope, _Page)
            else [scope.value]
            if isinstance(scope, _Json)
            else _parsed(_raw(scope))
        )
        return [match for root in roots for match in search(root)]

    return step


def _regex(source: str) -> Step:
    pattern = compile_pattern(source)

    def step(scope: Match) -> list[Match]:
        is_code = isinstance(scope, _Page) or (isinstance(scope, Element) and scope.tag in ("script", "style"))
        try:
            found = list(pattern.finditer(_raw(scope) if is_code else _text(scope), timeout=_REGEX_PATIENCE))
        except TimeoutError:
            raise ValueError(f"the pattern {source} backtracks without end") from None
        return [next((group for group in match.groups() if group is not None), match[0]) for match in found]

    return step


def _node(scope: Match) -> Node:
    if isinstance(scope, _Page):
        return scope.document.tree
    return scope if isinstance(scope, Node) else turbohtml.parse_fragment(_raw(scope))  # markup within JSON, say


def _raw(match: Match) -> str:
    if isinstance(match, _Page):
        return match.document.source
    if isinstance(match, _Json):
        text = match.value if isinstance(match.value, str) else json.dumps(match.value, ensure_ascii=False)
        return text.encode("utf-8", "replace").decode()  # JSON can spell half a surrogate pair
    return match if isinstance(match, str) else match.text


def _text(match: Match) -> str:
    return folded_text(match) if isinstance(match, Node) else " ".join(_raw(match).split())


def _parsed(text: str) -> list[Any]:
    try:
        return [json.loads(text, strict=False)]
    except (ValueError, RecursionError):
        return []


def _reference(match: Match, document: Document) -> str | None:
    """An element's link, or the first within it. In HTML, its text will do only if that is a URL."""
    if not isinstance(match, Element):
        return _text(match)
    for element in filter(None, (match, match.select_one("[href], [src]"))):
        if named := element.attr("href") or element.attr("src"):
            return named
    return text if re.match(r"\w+://|/", text := _text(match)) or document.kind is Kind.XML else None


def _converted(match: Match, kind: str, document: Document, locale: str | None) -> Any:
    if kind == "text":
        return _text(match) or None
    if kind == "html":
        return (match.html if isinstance(match, Node) else _raw(match)) or None
    if kind == "markdown":
        return markdown_of(_node(match), document.base) or None
    if kind == "url":
        reference = _reference(match, document)
        url = resolve(document.base, reference, document.encoding) if reference else None
        return url and url + "".join((reference or "").strip().partition("#")[1:])
    if kind == "date":
        day = read_date((match.attr("datetime") if isinstance(match, Element) else None) or _text(match), locale)
        return day and day.isoformat()
    text = _text(match)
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
    is_machine_made = isinstance(match, _Json) and re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", text) is not None
    number = read_number(text, "en" if is_machine_made else locale, whole=kind == "integer" and not is_machine_made)
    return None if kind == "integer" and not isinstance(number, int) else number
