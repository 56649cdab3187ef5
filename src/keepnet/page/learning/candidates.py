"""Makes the selectors that could give a value, from each place where it stands."""

from collections.abc import Iterable, Iterator
from itertools import islice

from turbohtml import Element, Text

from keepnet.page.auto.tables import cells_of
from keepnet.page.content.markup import elements_after
from keepnet.page.extract.matches import Json
from keepnet.page.learning.data import data_values
from keepnet.page.learning.label_paths import NOT_BLANK, label_paths, own_label_paths, text_step
from keepnet.page.learning.names import lineage
from keepnet.page.learning.parts import patterns_for, patterns_for_list
from keepnet.page.learning.paths import paths_to
from keepnet.page.learning.places import Place, places_of
from keepnet.page.learning.scopes import Candidate, Family, Scope
from keepnet.page.learning.values import Wanted, normal, readings_of
from keepnet.settings.rules.definition import Field

_MOST_PLACES = 24
_MOST_FOR_A_PART = 14  # selectors that each pattern is tried with
LONGEST_RUN = 4  # siblings that make one item, as a term and its description do


def candidates_for(scope: Scope, wanted: Wanted, hint: str) -> list[Candidate]:
    """Gives the candidates that find the wanted value in this scope. `hint` is the field's name."""
    text, kind = wanted.texts[0], wanted.kind
    if wanted.element is not None:
        made = cheapest(_at(Place(wanted.element, wanted.attribute), scope, wanted, hint))
        return [one for one in made if finds(one, scope, wanted)]
    places = places_of(scope, text, kind) or places_of(scope, text, kind, run_after(scope))
    made = [one for place in places[:_MOST_PLACES] for one in _at(place, scope, wanted, hint)]
    values = readings_of(text, kind, scope.document)
    made += [one for one, value in data_values(scope) if values & readings_of(Json(value), kind, scope.document)][:20]
    return [one for one in cheapest(made) if finds(one, scope, wanted)]


def finds(candidate: Candidate, scope: Scope, wanted: Wanted) -> bool:
    reading = scope.read(candidate, wanted)
    if reading is None or not wanted.is_met_by(reading.values, scope.document):
        return False
    source = reading.source
    return wanted.element is None or not isinstance(source, Element) or source in lineage(wanted.element)


def cheapest(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Gives each candidate once, the cheapest first."""
    found: dict[Field, Candidate] = {}
    for one in sorted(candidates, key=lambda one: (one.cost, len(spelling := repr(one.field)), spelling)):
        found.setdefault(one.field, one)
    return list(found.values())


def run_after(scope: Scope) -> list[Element]:
    """Gives the siblings after an item that may belong to it."""
    return list(islice(elements_after(scope.element), LONGEST_RUN - 1)) if scope.is_item and scope.element else []


def _at(place: Place, scope: Scope, wanted: Wanted, hint: str) -> Iterator[Candidate]:
    extra = place.cost - 0.8 * (wanted.kind == "url")
    selectors = [one._replace(cost=one.cost + extra) for one in _selectors(place, scope, hint, wanted.many)]
    if place.around is None:
        yield from selectors
        return
    ranked = cheapest(selectors)
    item = scope.element if scope.is_item else None
    for xpath, cost in own_label_paths(place.node, place.around[0], item) if not place.attribute else ():
        for pattern, pattern_cost, _ in (one for one in patterns_for(*place.around) if one[2]):
            yield Candidate(Field("", xpath=(xpath,)), Family.LABEL, cost + pattern_cost + extra - 1, pattern)
    source = "".join(place.around)
    leading = [one for one in ranked if finds(one, scope, Wanted((source,)))]
    chosen = [one for family in Family for one in [one for one in leading if one.family is family][:5]]
    patterns = patterns_for_list(*place.around) if wanted.many else ()
    for pattern, cost, is_labelled in dict.fromkeys([*patterns, *patterns_for(*place.around)]):
        # A pattern with a label finds its own way among the matches of a loose selector.
        for one in (*chosen, *ranked[:4] * is_labelled)[: _MOST_FOR_A_PART + 4]:
            family = Family.LABEL if is_labelled and one.family is not Family.DATA else one.family
            yield Candidate(one.selector, family, (0.6 * one.cost if is_labelled else one.cost) + cost + 0.4, pattern)


def _selectors(place: Place, scope: Scope, hint: str, many: bool) -> Iterator[Candidate]:
    item = scope.element if scope.is_item else None
    targets: list[Element | Text] = [place.node]
    if isinstance(place.node, Element) and not place.attribute:
        wrappers = lineage(place.node, item and item.parent)[-2:-5:-1]
        targets += [one for one in wrappers if normal(one.text) == normal(place.node.text) and one.tag != "head"]
    for depth, target in enumerate(targets):
        for one in _leading_to(target, place.attribute, item, hint, many):
            yield one._replace(cost=one.cost + 0.05 * depth)
            if many and isinstance(target, Text) and one.selector.xpath[0].endswith(f"/{NOT_BLANK}[1]"):
                yield one._replace(selector=Field("", xpath=(one.selector.xpath[0].removesuffix("[1]"),)))


def _leading_to(
    target: Element | Text, attribute: str | None, item: Element | None, hint: str, many: bool
) -> Iterator[Candidate]:
    element = (line := lineage(target))[-1]
    last = f"/@{attribute}" if attribute else f"/{text_step(target)}" if isinstance(target, Text) else ""
    if item is not None and item not in line:
        offset, sibling = next((at, one) for at, one in enumerate(elements_after(item), 1) if one in line)
        for path in paths_to(element, sibling, hint):
            xpath = f"following-sibling::*[{offset}]/self::{sibling.tag}{path.xpath[1:]}{last}"
            yield Candidate(Field("", xpath=(xpath,)), path.family, path.cost + 1)
        return
    for path in paths_to(element, item, hint):
        if isinstance(target, Text):
            yield Candidate(Field("", xpath=(path.xpath + last,)), path.family, path.cost + 1 + (last[-3:] != "[1]"))
        else:
            css = f"{path.css.removeprefix(':scope')}@{attribute}" if attribute else path.css
            yield Candidate(Field("", css=(css,)), path.family, path.cost)
    if target != item and element.closest("head") is None:
        for xpath, cost in label_paths(target, item, hint, many=many):
            yield Candidate(Field("", xpath=(xpath + last * bool(attribute),)), Family.LABEL, cost + 0.6 * bool(item))
    for heading, cell in cells_of(item).items() if item and isinstance(target, Element) else ():
        if cell in line and not heading.startswith("column_"):
            for path in paths_to(element, cell, hint):
                css = path.css.removeprefix(":scope") + f"@{attribute}" * bool(attribute)
                yield Candidate(Field("", column=(heading,), css=(css,) * bool(css)), Family.LABEL, 0.4 * path.cost)
