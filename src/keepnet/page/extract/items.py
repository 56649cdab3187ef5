"""Runs a rule on a page."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain as chained
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from turbohtml import Element

from keepnet.errors import UsageError
from keepnet.page.auto.records import Record, records_in
from keepnet.page.document import WHOLE, Document, Part
from keepnet.page.extract.conversions import converted, currency_of
from keepnet.page.extract.matches import FieldProblem, Match, Warn, WholePage, text_of
from keepnet.page.extract.numbers import AmbiguousError, locale_named
from keepnet.page.extract.old_values import outdating
from keepnet.page.extract.steps import Chain, alternatives_of, chains_of
from keepnet.settings.rules.definition import Field, Rule
from keepnet.wording import one_line


class Extracted(Struct, array_like=True):
    """What a rule made of one page. Dates are ISO 8601 text here."""

    items: list[list[Any]]
    dropped: int  # for want of a required field
    filled: list[int]  # for each field, in how many matches of `each`
    warnings: list[tuple[str, FieldProblem, str]]  # with the field before it, and the text after


class CompiledRule:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        each = alternatives_of(rule.each) if rule.each else []
        self._each = [chain for one in each for chain in chains_of(one, many=True)]
        self._fields = [
            (field, [(one, chains_of(one, many=field.many)) for one in alternatives_of(field)]) for field in rule.fields
        ]
        if rule.locale:
            try:
                locale_named(rule.locale)
            except UsageError as error:
                raise UsageError(f"locale: {error}") from error

    def extract(self, document: Document, part: Part = WHOLE) -> Extracted:
        """`part` is what an article's text is made from."""
        page = WholePage(document)
        result = Extracted([], 0, [0] * len(self._fields), [])
        scopes: list[Match] = [page]
        if self._each:
            scopes = matches_of(self._each, page, _warner(result, "each"))

        def warn(name: str, problem: FieldProblem, text: str) -> None:
            if any(field.is_auto and field.name == name for field in self._rule.fields):
                _warner(result, name)(problem, text)

        for record in (record for scope in scopes for record in records_in(scope, page, self._rule, part, warn)):
            item = [self._value(field, ways, record, page, result) for field, ways in self._fields]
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

    def _value(
        self, field: Field, ways: list[tuple[Field, list[Chain]]], record: Record, page: WholePage, result: Extracted
    ) -> Any:
        if field.is_auto:
            return record.values[field.name]
        warn, locale = _warner(result, field.name), self._rule.locale

        def convert(match: Match) -> Any:
            if field.type == "currency":
                return currency_of(match, page, locale, warn)
            try:
                value, problem = converted(match, field.type, page.document, locale), FieldProblem.UNREADABLE
            except AmbiguousError:
                value, problem = None, FieldProblem.AMBIGUOUS
            if value is None and field.type != "text" and (text := text_of(match)):
                warn(problem, text)
            return value

        is_textual = field.type in ("text", "html", "markdown", "url")
        is_amount = field.type in ("number", "integer") and not field.many
        search = _Search(convert, warn, wants_one=not field.many, skips_unreadable=is_textual, is_amount=is_amount)
        for one, chains in ways:
            scope = record.data if record.data and one.schema and not (one.css or one.xpath) else record.markup
            if scope is not None and (values := search.values(chains, scope)):
                return values if field.many else values[0]
        return [] if field.many else None


@lru_cache(maxsize=64)
def compiled(rule: Rule) -> CompiledRule:
    return CompiledRule(rule)


def matches_of(chains: list[Chain], scope: Match, warn: Warn) -> list[Match]:
    return _Search(lambda match: match, warn).values(chains, scope)


def _warner(result: Extracted, name: str) -> Warn:
    return lambda problem, text: result.warnings.append((name, problem, one_line(text, 60)))


class _Search(NamedTuple):
    convert: Callable[[Match], Any]
    warn: Warn
    wants_one: bool = False
    skips_unreadable: bool = True
    is_amount: bool = False

    def values(self, chains: list[Chain], scope: Match) -> list[Any]:
        return next(filter(None, (self._along(chain, scope) for chain in chains)), [])

    def _along(self, chain: Chain, scope: Match) -> list[Any]:
        """Gives the values from the first fallback that gives any."""
        for step in chain[0]:
            values = []
            matches = step(scope, self.warn)
            for match in self._noting_old(matches) if self.is_amount else matches:
                if len(chain) > 1:
                    values += self._along(chain[1:], match)
                elif (value := self.convert(match)) is not None:
                    values.append(value)
                elif self.wants_one and not self.skips_unreadable and text_of(match):
                    break  # a later match is another price, not a better reading of this one
                if self.wants_one and values:
                    break
            if values:
                return values
        return []

    def _noting_old(self, matches: Iterable[Match]) -> Iterable[Match]:
        """Warns if the first match is marked as an old value, and one soon after it is not."""
        first = list(islice(rest := iter(matches), 3))
        are_old = (isinstance(one, Element) and outdating(one) for one in first)
        if len(first) > 1 and next(are_old) and not all(are_old):
            self.warn(FieldProblem.OUTDATED, text_of(first[0]))
        return chained(first, rest)
