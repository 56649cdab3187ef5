"""A field's selectors, compiled. Each step leads from one match to the next ones."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from turbohtml import Element

from keepnet.errors import UsageError
from keepnet.page.extract.matches import Json, Match, WholePage, node_of, parsed_json, raw_of, text_of
from keepnet.page.extract.selectors import Selector, compile_xpath
from keepnet.settings.rules import Field, label_of
from keepnet.urls.patterns import compile_pattern

_REGEX_PATIENCE, _PATIENCE_AFTER_THAT = 5.0, 0.2
BACKTRACKS = "backtracks without end"


Step = Callable[[Match], Iterable[Match]]


def steps_of(field: Field) -> list[list[Step]]:
    kinds = ((_css, field.css), (_xpath, field.xpath), (_jmespath, field.json), (_regex, field.regex))
    try:
        return [[make(source) for source in sources] for make, sources in kinds if sources]
    except UsageError as error:
        raise UsageError(f"{label_of(field.name)}: {error}") from error


def _css(source: str) -> Step:
    selector = Selector(source)

    def step(scope: Match) -> Iterator[Match]:
        # The first match is nearly always the one wanted, and finding it need not walk the whole page.
        node, attribute = node_of(scope), selector.attribute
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
        found = compiled(node_of(scope))
        if isinstance(found, float):  # not text, so no locale applies
            return [Json(int(found) if found.is_integer() else found)] if math.isfinite(found) else []
        return [*found] if isinstance(found, list) else [found if isinstance(found, str) else Json(found)]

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
        return [Json(value) for value in (found if isinstance(found, list) else [found]) if value is not None]

    def step(scope: Match) -> list[Match]:
        if isinstance(scope, WholePage) and scope.document.has_tree:
            # In each thing; or else in the list of them all, for a filter such as [?"@type" == 'Product'].
            found = [match for thing in scope.data for match in search(thing, is_one_of_many=True)]
            return found or search(scope.data, is_one_of_many=True)
        roots = (
            scope.data
            if isinstance(scope, WholePage)
            else [scope.value]
            if isinstance(scope, Json)
            else parsed_json(raw_of(scope))
        )
        return [match for root in roots for match in search(root)]

    return step


def _regex(source: str) -> Step:
    pattern, timeout = compile_pattern(source), _REGEX_PATIENCE

    def step(scope: Match) -> list[Match]:
        nonlocal timeout
        is_code = isinstance(scope, WholePage) or (isinstance(scope, Element) and scope.tag in ("script", "style"))
        try:
            found = list(pattern.finditer(raw_of(scope) if is_code else text_of(scope), timeout=timeout))
        except TimeoutError:
            timeout = _PATIENCE_AFTER_THAT
            raise ValueError(f"the pattern {source} {BACKTRACKS}") from None
        return [next((group for group in match.groups() if group is not None), match[0]) for match in found]

    return step
