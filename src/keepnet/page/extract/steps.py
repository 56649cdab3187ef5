"""A field's selectors, compiled. Each step leads from one match to the next ones."""

import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from turbohtml import Element

from keepnet.errors import UsageError
from keepnet.page.auto.tables import cells_of
from keepnet.page.data.json_ld import lenient_json
from keepnet.page.data.things import main_things, types_of
from keepnet.page.extract.matches import (
    FieldProblem,
    Json,
    Match,
    Step,
    Warn,
    WholePage,
    node_of,
    raw_of,
    text_of,
)
from keepnet.page.extract.schema import schema_step
from keepnet.page.extract.selectors import Selector
from keepnet.page.extract.xpath import compile_xpath
from keepnet.settings.rules.definition import Field, label_of
from keepnet.urls.patterns import compile_pattern

_REGEX_PATIENCE, _PATIENCE_AFTER_THAT = 5.0, 0.2
BACKTRACKS = "backtracks without end"

Chain = Sequence[Sequence[Step]]  # for each kind of selector, its fallbacks


def chains_of(field: Field, *, many: bool) -> list[Chain]:
    """Gives the orders in which to try a field's steps: `regex` may narrow what `json` found, or find the JSON."""
    try:
        markup = [*map(_css, field.css), *map(_xpath, field.xpath)]
        json, regex = [_jmespath(source, many=many) for source in field.json], [*map(_regex, field.regex)]
        json += [
            schema_step(source, "each" if field.name == "each" else field.type, many=many) for source in field.schema
        ]
    except UsageError as error:
        raise UsageError(f"{label_of(field.name)}: {error}" if field.name else str(error)) from error
    orders = [(markup, json, regex), (markup, regex, json)] if json and regex else [(markup, json, regex)]
    columns = [*map(_column, field.column)]
    return [[steps for steps in (columns, *order) if steps] for order in orders]


def alternatives_of(field: Field) -> list[Field]:
    """Gives a field, and then each of its `otherwise` as a field of the same name and type."""
    return [field, *(replace(one, name=field.name, type=field.type) for one in field.otherwise)]


def _column(heading: str) -> Step:
    wanted = " ".join(heading.casefold().split())

    def step(scope: Match, _warn: Warn) -> list[Match]:
        cells = cells_of(scope) if isinstance(scope, Element) else {}
        return [cell for name, cell in cells.items() if name.casefold() == wanted]

    return step


def _css(source: str) -> Step:
    selector = Selector(source)
    return lambda scope, _warn: selector.matches(node_of(scope))


def _xpath(source: str) -> Step:
    compiled = compile_xpath(source)

    def step(scope: Match, _warn: Warn) -> list[Match]:
        found = compiled(node_of(scope))
        if isinstance(found, float):  # not text, so no locale applies
            return [Json(int(found) if found.is_integer() else found)] if math.isfinite(found) else []
        return [*found] if isinstance(found, list) else [found if isinstance(found, str) else Json(found)]

    return step


def _jmespath(source: str, *, many: bool) -> Step:
    import jmespath

    try:
        compiled = jmespath.compile(source)
    except jmespath.exceptions.JMESPathError as error:
        hint = ' Put a name such as "@type" in double quotes.' if "@" in source else ""
        raise UsageError(f"not a JMESPath: {error}{hint}") from error
    if _has_stray_ampersand(compiled.parsed):
        raise UsageError("not a JMESPath: & belongs only before an argument of a function such as sort_by.")

    def search(root: Any, *, is_one_of_many: bool = False) -> list[Match]:
        try:
            found = compiled.search(root)
        except jmespath.exceptions.JMESPathTypeError:
            if not is_one_of_many:
                raise
            return []
        return [Json(value) for value in (found if isinstance(found, list) else [found]) if value is not None]

    def step(scope: Match, warn: Warn) -> list[Match]:
        if isinstance(scope, Json):
            return search(scope.value)
        if not isinstance(scope, WholePage):
            roots = lenient_json(text := raw_of(scope).strip())
            if not roots and text.startswith(("{", "[")) and isinstance(scope, str):
                warn(FieldProblem.NOT_JSON, text)
            return [match for root in roots for match in search(root)]
        if not scope.document.has_tree:
            return [match for root in scope.data for match in search(root)]
        # In each thing; or else in the list of them all, for a filter such as [?"@type" == 'Product'].
        having = [(thing, found) for thing in scope.data if (found := search(thing, is_one_of_many=True))]
        if not having:
            return search(scope.data, is_one_of_many=True) or scope.nothing_in_data(warn)
        return [match for _, found in having for match in found] if many else _of_main_thing(having, warn)

    return step


def _has_stray_ampersand(node: Any, is_argument: bool = False) -> bool:
    """Says whether `&` stands where the grammar forbids it. The library would give its own object as the value."""
    if not isinstance(node, dict):
        return False
    takes_them = node["type"] == "function_expression" and node["value"] in ("map", "max_by", "min_by", "sort_by")
    is_stray = node["type"] == "expref" and not is_argument
    return is_stray or any(_has_stray_ampersand(child, takes_them) for child in node["children"])


def _of_main_thing(having: list[tuple[Any, list[Match]]], warn: Warn) -> list[Match]:
    """Chooses among the things that have a value, or gives none if the page is about several that differ."""
    if all(found == having[0][1] for _, found in having):
        return having[0][1]
    things = [thing for thing, _ in having]
    positions = main_things(things)
    mains = [having[index][1] for index in positions]
    is_clear = bool(mains) and all(found == mains[0] for found in mains)
    names = [next(iter(types_of(thing)), "no type") for thing in things]
    if is_clear:
        names.insert(0, names.pop(positions[0]))
    warn(FieldProblem.CHOSEN if is_clear else FieldProblem.SEVERAL, ", ".join(names))
    return mains[0] if is_clear else []


def _regex(source: str) -> Step:
    pattern, timeout = compile_pattern(source), _REGEX_PATIENCE

    def step(scope: Match, _warn: Warn) -> list[Match]:
        nonlocal timeout
        is_code = isinstance(scope, WholePage) or (isinstance(scope, Element) and scope.tag in ("script", "style"))
        try:
            found = list(pattern.finditer(raw_of(scope) if is_code else text_of(scope), timeout=timeout))
        except TimeoutError:
            timeout = _PATIENCE_AFTER_THAT
            raise ValueError(f"the pattern {source} {BACKTRACKS}") from None
        return [next((group for group in match.groups() if group is not None), match[0]) for match in found]

    return step
