"""Runs a rule on a page."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from keepnet.errors import UsageError
from keepnet.page.document import Document
from keepnet.page.extract.conversions import converted
from keepnet.page.extract.matches import Match, WholePage, text_of
from keepnet.page.extract.numbers import AmbiguousError, locale_named
from keepnet.page.extract.steps import Step, steps_of
from keepnet.settings.rules import Field, Rule
from keepnet.wording import one_line


class Extracted(Struct, array_like=True):
    """What a rule made of one page. Dates are ISO 8601 text here."""

    items: list[list[Any]]
    dropped: int  # for want of a required field
    filled: list[int]  # for each field, in how many matches of `each`
    warnings: list[tuple[str, str, str]]  # field, "ambiguous" or "unreadable", the text


class CompiledRule:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._each = steps_of(rule.each) if rule.each else None
        self._fields = [(field, steps_of(field)) for field in rule.fields]
        if rule.locale:
            try:
                locale_named(rule.locale)
            except UsageError as error:
                raise UsageError(f"locale: {error}") from error

    def extract(self, document: Document) -> Extracted:
        page = WholePage(document)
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
                value, trouble = converted(match, field.type, document, self._rule.locale), "unreadable"
            except AmbiguousError:
                value, trouble = None, "ambiguous"
            if value is None and field.type != "text" and (text := text_of(match)):
                result.warnings.append((field.name, trouble, one_line(text, 60)))
            return value

        values = _matches(
            steps, scope, convert, first=not field.many, skips_empty=field.type in ("text", "html", "markdown", "url")
        )
        return values if field.many else values[0] if values else None


@lru_cache(maxsize=64)
def compiled(rule: Rule) -> CompiledRule:
    return CompiledRule(rule)


def _matches(
    steps: list[list[Step]],
    scope: Match,
    convert: Callable[[Match], Any],
    *,
    first: bool = False,
    skips_empty: bool = True,
) -> list[Any]:
    """Gives the values from the first fallback that gives any."""
    for step in steps[0]:
        values = []
        for match in step(scope):
            if len(steps) > 1:
                values += _matches(steps[1:], match, convert, first=first, skips_empty=skips_empty)
            elif (value := convert(match)) is not None:
                values.append(value)
            elif first and not skips_empty and text_of(match):
                break  # a later match is another price, not a better reading of this one
            if first and values:
                break
        if values:
            return values
    return []
