"""From the picks of one field to its selectors, its name and its type."""

import re
from collections.abc import Collection, Sequence

from msgspec.structs import replace
from turbohtml import Element

from keepnet.errors import UsageError
from keepnet.page.auto.tables import cells_of
from keepnet.page.content.markup import is_data_table
from keepnet.page.extract.matches import Match, WholePage, text_of
from keepnet.page.extract.old_values import outdating
from keepnet.page.learning.columns import is_ambiguous, locale_for, type_of
from keepnet.page.learning.names import lasting_classes, lineage
from keepnet.page.learning.paths import paths_to
from keepnet.page.learning.proposal import name_for
from keepnet.page.learning.ranking import choose
from keepnet.page.learning.rules import with_fallbacks
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import has_currency, kind_of
from keepnet.page.picking.counterparts import counterpart_in
from keepnet.page.picking.picks import Pick, scope_holding, scopes_of, sources_of
from keepnet.page.picking.tables import has_headings
from keepnet.sampling import spread
from keepnet.settings.rules.definition import Field, Rule
from keepnet.wording import unique_name

_MOST_ITEMS = 100  # without an example, on which selectors are tried
_CODE_NAME = re.compile(
    r"(?:^|_)(?:code|o?id|zip|postcode|phone|sku|isbn|ean|gtin|version|release|no|ref|sqlstate)s?(?:_|$)"
)
ScopedPicks = list[tuple[Scope, Pick]]


def selectors_for(rule: Rule, name: str, picks: Sequence[Pick], others: Sequence[WholePage]) -> Field:
    """Gives a field that finds each pick in its item. Several picks in one item make it a list."""
    scopes = {page: scopes_of(rule, page) for page in dict.fromkeys([*(pick.page for pick in picks), *others])}
    held = [(scope, pick) for pick in picks if (scope := scope_holding(pick, scopes[pick.page]))]
    if not held:
        return _from_the_page(name, picks[0])
    for scope, _ in held:
        if len(own := [pick for other, pick in held if other is scope]) > 1:
            return _as_list(name, scope, own)
    rest = [one for own in scopes.values() for one in own if all(one is not scope for scope, _ in held)]
    if len(headings := {heading_of(*pair) for pair in held}) == 1 and (heading := headings.pop()):
        return _in_column(name, heading, held, spread(rest, _MOST_ITEMS))
    field = _by_vote(name, held, rest := spread(rest, _MOST_ITEMS))
    # One example fits many selectors that other items would rule out, so those items give examples too.
    counterparts = [(scope, other) for scope in rest if (other := counterpart_in(scope, *held[0]))]
    if implied := spread(_missed(field, counterparts), 2):
        second = _by_vote(name, [*held, *implied], [one for one in rest if one not in dict(implied)])
        if len(_missed(second, counterparts)) < len(_missed(field, counterparts)) and not _missed(second, held):
            field = second
    return _past_old_prices(_narrowed(field, held, rest), held[0][1])


def _missed(field: Field, held: ScopedPicks) -> ScopedPicks:
    return [(scope, pick) for scope, pick in held if not any(map(pick.is_in, sources_of(field, scope)))]


def _narrowed(field: Field, held: ScopedPicks, others: Sequence[Scope]) -> Field:
    """Replaces a selector that only finds its example first: where that is missing, it would take the next match."""
    scope, pick = held[0]
    matches = sources_of(replace(field, many=True), scope)
    if pick.attribute or field.regex or all(text_of(one) == pick.text or outdating(one) for one in matches):
        return field
    found = [(one, sources) for one in others if (sources := sources_of(field, one))]
    paths = paths_to(pick.element, scope.element if scope.is_item else None, field.name)
    for path in sorted({one for one in paths if ":" not in one.css}, key=lambda one: (one.cost, one.css))[:40]:
        narrow = Field(field.name, css=(path.css,))
        is_alone = all(sources_of(replace(narrow, many=True), own) == [one.element] for own, one in held)
        if is_alone and sum(sources_of(narrow, one) == sources for one, sources in found) >= 2 / 3 * len(found):
            return narrow
    return field


def _past_old_prices(field: Field, pick: Pick) -> Field:
    """Has a price's selectors pass over the struck-out one that a later sale will put before it."""
    if pick.attribute or not has_currency(pick.text) or outdating(pick.element):
        return field
    return replace(
        field, css=tuple(css if re.search(r"@|::|:not\(|,", css) else f"{css}:not(del *)" for css in field.css)
    )


def heading_of(scope: Scope, pick: Pick) -> str | None:
    """Gives the heading of a pick's column, if its item is a row of a table of data."""
    cells = cells_of(scope.element) if scope.is_item and scope.element else {}
    line = lineage(pick.element)
    heading = next((name for name, cell in cells.items() if cell in line), None)
    table = cells[heading].closest("table") if heading else None
    return heading if table and (has_headings(table) or _is_plain_grid(table)) else None


def _is_plain_grid(table: Element) -> bool:
    """Says whether a table's cells are told apart by their columns alone, and not by classes."""
    return is_data_table(table) and not any(map(lasting_classes, table.select("td")[:50]))


def _by_vote(name: str, held: ScopedPicks, others: Sequence[Scope]) -> Field:
    for as_text in (False, True):
        if choice := choose(name, [(scope, pick.wanted(as_text=as_text)) for scope, pick in held], others):
            return with_fallbacks(Field(name), choice.chain)
    raise UsageError("No selector finds just that. Try the element around it, or write one in the TOML tab.")


def _in_column(name: str, heading: str, held: ScopedPicks, others: Sequence[Scope]) -> Field:
    """Goes by the heading, since a cell that spans rows shifts the positions of the others."""

    def cell(row: Scope) -> Scope | None:
        found = cells_of(row.element).get(heading) if row.element else None
        return Scope(row.page, found) if found else None

    cells = [(own, pick) for row, pick in held if (own := cell(row))]
    if all(not pick.attribute and pick.text == text_of(own.root) for own, pick in cells):
        return Field(name, column=(heading,))
    within = _by_vote(name, cells, list(filter(None, map(cell, others))))
    return replace(within, column=(heading,), otherwise=())


def _as_list(name: str, scope: Scope, picks: list[Pick]) -> Field:
    elements, end = {pick.element for pick in picks}, f"@{picks[0].attribute}" * bool(picks[0].attribute)
    paths = {path for pick in picks for path in paths_to(pick.element, scope.element if scope.is_item else None, name)}
    found = [
        (len(own), path.cost, path.css)
        for path in paths
        if elements <= {*(own := scope.matches(Field("", css=(path.css,))))}
    ]
    if not found:
        raise UsageError("Those two are not alike, so no one selector finds both. Make a field of each.")
    depths = {len(lineage(one)) for one in elements}
    # Of the selectors that find only such elements, the one that finds most: the picks are a sample of the list.
    parents = {one.parent for one in elements} | {one.parent.parent for one in elements if one.parent}

    def strays(css: str) -> int:
        matches = [one for one in scope.matches(Field("", css=(css,))) if isinstance(one, Element)]
        return sum(len(lineage(one)) not in depths or parents.isdisjoint(one.ancestors) for one in matches)

    _, _, css = min(found, key=lambda one: (strays(one[2]), -one[0], *one[1:]))
    return Field(name, css=(css + end,), many=True)


def _from_the_page(name: str, pick: Pick) -> Field:
    """Gives a field for what lies outside the items, such as the page's heading. Every row then has it."""
    scope, end = Scope(pick.page), f"/@{pick.attribute}" * bool(pick.attribute)
    for path in sorted({*paths_to(pick.element, None, name)}, key=lambda one: (one.cost, one.xpath)):
        if scope.matches(Field("", xpath=(path.xpath,)))[:1] == [pick.element]:
            return Field(name, xpath=(path.xpath + end,))
    raise UsageError("No selector finds just that. Try the element around it, or write one in the TOML tab.")


def name_of(pick: Pick, scope: Scope | None, taken: Collection[str]) -> str:
    if pick.attribute:
        return free_name("link" if pick.attribute == "href" else "image", taken)
    line = lineage(pick.element, scope.element if scope and scope.is_item else None)
    if heading := scope and heading_of(scope, pick):
        return free_name(heading, taken)
    is_title = pick.element.closest("h1, h2, h3") and "name" not in taken and not has_currency(pick.text)
    guess = "name" if is_title else name_for(pick.element, line, pick.text, taken)
    return free_name(guess if guess[0].isalpha() else "text", taken)


def free_name(wanted: str, taken: Collection[str]) -> str:
    stem = re.sub(r"[\W_]+", "_", wanted.lower()).strip("_")[:40].rstrip("_") or "text"
    return unique_name(stem, {name.lower() for name in taken})


def typed(rule: Rule, field: Field, pick: Pick) -> tuple[Field, str | None]:
    """Gives a field with the type that its values on the pick's page have, and the locale that they call for."""
    if pick.attribute:
        return replace(field, type="url"), rule.locale
    cells: list[Match] = [one for scope in scopes_of(rule, pick.page) for one in sources_of(field, scope)]
    return typed_by(field, cells, pick.page, rule.locale, None if field.column else pick.wanted().kind)


def typed_by(
    field: Field, cells: Sequence[Match], page: WholePage, locale: str | None, kind: str | None = None
) -> tuple[Field, str | None]:
    """Without the `kind` of an example, every cell must be of the type. A code stays text, whatever it looks like."""
    filled = [one for one in cells if text_of(one)]
    kind = kind or kind_of([*map(text_of, filled)])
    is_code = (
        kind == "number" and _CODE_NAME.search(field.name) and not any(has_currency(text_of(one)) for one in filled)
    )
    is_stamped = kind == "date" and all(isinstance(one, Element) and one.tag == "time" for one in filled)
    kind = "text" if is_code or kind == "url" else type_of(kind, filled, is_verbatim=not is_stamped)
    own = locale or locale_for([(kind, filled)], page.locale)
    if any(is_ambiguous(text_of(one), kind, own) for one in filled) and not is_stamped:
        return replace(field, type="text"), locale
    return replace(field, type=kind), own
