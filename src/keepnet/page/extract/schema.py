"""The `schema` step: a path such as `Product.offers.price`, through structured data of any syntax."""

import re
from itertools import groupby
from typing import Any

from keepnet.errors import UsageError
from keepnet.page.data.attributes import Shown, Thing
from keepnet.page.data.things import Things, types_of
from keepnet.page.extract.matches import FieldProblem, Json, Match, Step, Warn, WholePage, node_of


def schema_step(source: str, kind: str, *, many: bool) -> Step:
    """`kind` is the field's type. A path that starts with no type is followed from the thing that `each` found."""
    if not re.fullmatch(r"[@\w-]+(\.[@\w-]+)*", source.strip()):
        raise UsageError(f"{source!r} is not a schema path. Write a type and its properties: Product.offers.price")
    path = source.strip().split(".")
    type_name = path.pop(0) if path[0][0].isupper() else None

    def values_of(thing: Any, things: Things) -> list[Match]:
        values = things.values(thing, *path)
        if path and kind not in ("json", "pairs"):
            values = [_simple(value, things, kind) for value in values]
        return [value if isinstance(value, Shown) else Json(value, things) for value in values]

    def step(scope: Match, warn: Warn) -> list[Match]:
        things = _things_in(scope)
        within = scope.value if isinstance(scope, Json) else None
        found = [
            (thing, path_to, top)
            for thing, path_to, top in things.of_kind(type_name or "", within)
            if type_name or not path_to
        ]
        if type_name is None and within is not None:
            return values_of(within, things)
        having = [(thing, inner, top, values) for thing, inner, top in found if (values := values_of(thing, things))]
        # A page often says the same in two syntaxes.
        having = next((list(group) for _, group in groupby(having, lambda one: one[2].get("@syntax"))), [])
        if not having:
            return scope.nothing_in_data(warn) if isinstance(scope, WholePage) else []
        if many:
            return [value for *_, values in having for value in values]
        nearest = min(len(inner) for _, inner, _, _ in having)
        return _of_one(
            [(thing, values) for thing, inner, _, values in having if len(inner) == nearest], things, scope, warn
        )

    return step


def _things_in(scope: Match) -> Things:
    if isinstance(scope, WholePage):
        return scope.metadata.things
    if isinstance(scope, Json):
        return scope.things or Things(node_of(""), "")
    return Things(node_of(scope), "")


def _simple(value: Any, things: Things, kind: str) -> Any:
    """Gives what stands for a thing, such as a brand's name or an image's URL. One with parts of its own stays."""
    if not isinstance(value, dict) or kind == "each":
        return value
    names = ("url", "contentUrl", "@id") if kind == "url" else ("value", "name", "url")
    return next((one for name in names for one in things.values(value, name) if not isinstance(one, dict)), value)


def _of_one(having: list[tuple[Thing, list[Match]]], things: Things, scope: Match, warn: Warn) -> list[Match]:
    """Gives the values of the thing that the page is about, or none if that is in doubt."""
    if all(values == having[0][1] for _, values in having):
        return having[0][1]
    names = (things.text(thing, "name") or things.text(thing, "headline") for thing, _ in having)
    mains = [
        one
        for one, name in zip(having, names, strict=True)
        if isinstance(scope, WholePage) and scope.metadata.is_titled(name)
    ]
    if mains and all(values == mains[0][1] for _, values in mains):
        return mains[0][1]
    warn(FieldProblem.SEVERAL_OF_A_TYPE, next(iter(types_of(having[0][0])), "thing"))
    return []
