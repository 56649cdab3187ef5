"""From example rows on some pages to a rule: first the repeating item, then each field, then types and a key."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from keepnet.page.extract.matches import WholePage, text_of
from keepnet.page.learning.columns import is_ambiguous, locale_for, type_of
from keepnet.page.learning.lists import Repeat, Row, item_with, repeat_of
from keepnet.page.learning.places import places_of
from keepnet.page.learning.ranking import Choice, choose, read_chain
from keepnet.page.learning.scopes import Candidate, Scope
from keepnet.page.learning.values import LOCALES, Wanted, kind_of, normal, read_in, readings_of
from keepnet.sampling import spread
from keepnet.settings.rules.definition import SELECTORS, Field, Rule, selectors_of
from keepnet.settings.rules.examples import Column
from keepnet.wording import one_line, plural

_MOST_ITEMS = 150  # without an example, on which candidates are tried
_ROWS_FOR_THE_LIST = 4
COMPARED_AS = {"integer": "number"} | {kind: kind for kind in ("number", "date", "url")}


class Example(NamedTuple):
    page: WholePage
    values: Mapping[str, tuple[str, ...]]


class Inferred(NamedTuple):
    rule: Rule  # with no fields if none could be learnt
    warnings: list[str]


def infer(
    name: str,
    columns: Sequence[Column],
    examples: Sequence[Example],
    others: Sequence[WholePage],
    *,
    is_list: bool | None = None,
) -> Inferred:
    """`others` are pages of the same kind. `is_list` says whether the examples are items of a list, if known."""
    kinds = {column.name: _kind(column, examples) for column in columns}
    pages = {page: Scope(page) for page in (*(one.page for one in examples), *others)}
    rows: list[tuple[Scope, Row]] = [
        (
            pages[one.page],
            {
                col.name: Wanted(texts, kinds[col.name], col.many)
                for col in columns
                if (texts := one.values.get(col.name))
            },
        )
        for one in examples
    ]
    is_list = is_list or max(Counter(page for page, _ in rows).values()) > 1 or is_list
    each, items, warnings = (None, rows, []) if is_list is False else _items_of(rows, bool(is_list))
    scopes = [Scope(page, item) for page in pages for item in pages[page].matches(each)] if each else [*pages.values()]
    learnt: dict[Column, tuple[Choice, Wanted]] = {}
    for column in columns:
        labelled = [(scope, row[column.name]) for scope, row in items if column.name in row]
        unlabelled = [one for one in scopes if all(one.root != scope.root for scope, _ in labelled)]
        choice = choose(column.name, labelled, spread(unlabelled, _MOST_ITEMS)) if labelled else None
        if choice is None:
            warnings.append(_not_found(column.name, examples, each is not None))
        else:
            learnt[column] = choice, labelled[0][1]
            warnings += _reservations(column.name, choice, len(unlabelled), "item" if each else "page")
    if each and not is_list and not _are_peers_filled(items, scopes, learnt):
        return infer(name, columns, examples, others, is_list=False)
    return Inferred(_as_rule(name, each, learnt, items, spread(scopes, 2000)), warnings)


def _are_peers_filled(
    items: list[tuple[Scope, Row]], scopes: list[Scope], learnt: dict[Column, tuple[Choice, Wanted]]
) -> bool:
    """Says whether the examples' pages have other items like them. Tables that only lay a page out are no list."""
    peers = [one for one in scopes if any(one.page is own.page and one.root != own.root for own, _ in items)]
    fills = [sum(bool(read_chain(one.chain, peer, like)) for one, like in learnt.values()) for peer in peers[:60]]
    return 2 * sum(2 * fill > len(learnt) for fill in fills) >= max(1, len(fills))


def _kind(column: Column, examples: Sequence[Example]) -> str:
    if column.type:
        return COMPARED_AS.get(column.type, "text")
    return kind_of([text for one in examples for text in one.values.get(column.name, ())])


def _items_of(
    rows: Sequence[tuple[Scope, Row]], is_list: bool
) -> tuple[Field | None, list[tuple[Scope, Row]], list[str]]:
    """Gives `each`, or None for a rule with an item for each page; and each example row with its scope."""
    if not is_list and any(_is_about(page, row) for page, row in rows):
        return None, list(rows), []
    repeats = [repeat_of(page, row) for page, row in rows[:_ROWS_FOR_THE_LIST]]
    found = [one for one in repeats if one]
    if not found or not (is_list or all(_is_plainly_a_list(one, rows) for one in repeats)):
        return None, list(rows), ["Several rows are given for one page, but no repeating item holds them."] * is_list

    def placed(each: Field) -> list[tuple[Scope, Row]]:
        own = [one.item if one else None for one in repeats] + [None] * len(rows)
        return [
            (Scope(page.page, item), row)
            for (page, row), known in zip(rows, own, strict=False)
            if (item := known if known in page.matches(each) else item_with(row, page, each)) is not None
        ]

    each = max((one.each for one in found), key=lambda each: len(placed(each)))
    items = placed(each)
    strays = len(rows) - len(items)
    return each, items, [f"{plural(strays, 'example row')} lay outside the list that holds the rest."] * bool(strays)


def _is_about(page: Scope, row: Row) -> bool:
    """Says whether a value is the page's heading or most of its title, so that the page itself is the item."""
    headings = page.document.tree.select("h1")
    title = normal(page.document.title or "")
    return any(
        (len(headings) == 1 and text == normal(text_of(headings[0])))
        or (len(text) > 8 and text in title)
        or (len(text) > 3 and title.startswith(text))
        for text in (normal(one.texts[0]) for one in row.values() if one.kind == "text")
    )


def _is_plainly_a_list(repeat: Repeat | None, rows: Sequence[tuple[Scope, Row]]) -> bool:
    if repeat is None or repeat.is_details or any(one.many for one in rows[0][1].values() if len(rows[0][1]) == 1):
        return False
    # One value from each of several pages is most often that page's own.
    return repeat.size > 2 and (repeat.fields > 1 or len(rows) == 1) if len(rows) > 1 or repeat.fields == 1 else True


def _not_found(name: str, examples: Sequence[Example], is_list: bool) -> str:
    page, texts = next((one.page, one.values[name]) for one in examples if name in one.values)
    if places_of(Scope(page), text := texts[0], "text") and not is_list:
        return f"{name} is left out: its example is on {page.document.url}, but no selector was found for just that."
    return (
        f'{name} is left out: "{one_line(text, 60)}" is not {"in the item that has the rest, " * is_list}on '
        f"{page.document.url}. See what was stored with `keepnet show URL`; "
        "a page that scripts fill needs `crawl --render auto`."
    )


def _reservations(name: str, choice: Choice, tried: int, noun: str) -> list[str]:
    lines = []
    if choice.missed:
        where = choice.missed[0].document.url
        lines.append(f"{name} does not give {len(choice.missed)} of its examples, such as that on {where}. Check it.")
    if len(choice.doubted) > min(tried, _MOST_ITEMS) / 10:
        lines.append(
            f"{name} is in doubt on {len(choice.doubted)} of {plural(min(tried, _MOST_ITEMS), noun)} tried. "
            f"Another example would settle it, such as from {choice.doubted[0].document.url}"
        )
    return lines


def _as_rule(
    name: str,
    each: Field | None,
    learnt: dict[Column, tuple[Choice, Wanted]],
    items: list[tuple[Scope, Row]],
    scopes: list[Scope],
) -> Rule:
    readings = {col: [read_chain(one.chain, scope, like) for scope in scopes] for col, (one, like) in learnt.items()}
    values = {
        column: [one for reading in found if reading for one in reading.values] for column, found in readings.items()
    }
    types, verbatim = {}, {}
    for column, (choice, like) in learnt.items():
        verbatim[column] = all(
            normal(reading.text) == normal(row[column.name].texts[0])
            for scope, row in items
            if column.name in row and (reading := read_chain(choice.chain, scope, like))
        )
        types[column] = column.type or type_of(like.kind, values[column], is_verbatim=verbatim[column])
    locale = locale_for(
        [(types[column], values[column]) for column in learnt], items[0][0].page.locale if items else None
    )
    locale = locale or next((one for one in LOCALES if _settles(one, learnt, items)), None)
    for column in learnt:
        is_unread = any(is_ambiguous(text_of(one), types[column], locale) for one in values[column])
        if is_unread and verbatim[column] and not column.type:
            types[column] = "text"
    fields = [
        with_fallbacks(Field(column.name, type=types[column], many=column.many), choice.chain)
        for column, (choice, _) in learnt.items()
    ]
    keys = {
        col.name: [(scope.page, one and one.key) for scope, one in zip(scopes, readings[col], strict=True)]
        for col in learnt
    }
    key = key_among(fields, keys) if each else ()
    has_blanks = each and any(not any(row) for row in zip(*readings.values(), strict=True))
    if has_blanks:  # such as a heading's row, or an advertisement among the cards
        fullest = max(fields, key=lambda field: sum(bool(value) for _, value in keys[field.name]))
        fields = [replace(field, required=True) if field is fullest else field for field in fields]
    return Rule(name, tuple(fields), each=each, key=key, locale=locale)


def _settles(locale: str, learnt: dict[Column, tuple[Choice, Wanted]], items: list[tuple[Scope, Row]]) -> bool:
    """Says whether a locale reads what is ambiguous on the pages as the examples, which are not, have it."""
    pairs = [
        (read_in(locale, reading.text, like.kind), readings_of(row[column.name].texts[0], like.kind))
        for column, (choice, like) in learnt.items()
        for scope, row in items
        if column.name in row and (reading := read_chain(choice.chain, scope, like))
        if is_ambiguous(reading.text, like.kind, None)
    ]
    return bool(pairs) and all({value} == wanted for value, wanted in pairs)


def key_among(fields: Sequence[Field], columns: Mapping[str, Sequence[tuple[object, object]]]) -> tuple[str, ...]:
    """Gives a field that tells a page's items apart: a link if there is one, and otherwise a text."""
    most = max((sum(bool(value) for _, value in column) for column in columns.values()), default=0)
    for field in sorted((one for one in fields if one.type in ("url", "text")), key=lambda one: one.type != "url"):
        filled = [pair for pair in columns[field.name] if pair[1]]
        if not field.many and len(set(filled)) >= 0.98 * most:
            return (field.name,)
    return ()


def with_fallbacks(field: Field, chain: Sequence[Candidate | Field]) -> Field:
    """Gives a field with these selectors in place of its own. Those of one plain kind share a list."""
    first, *rest = (one.field if isinstance(one, Candidate) else one for one in chain)
    for kind in ("css", "xpath", "schema", "json"):
        while rest and all(_is_only(one, kind) for one in (first, rest[0])):
            first = replace(first, **{kind: (*getattr(first, kind), *getattr(rest.pop(0), kind))})
    selectors = {kind: getattr(first, kind) for kind in SELECTORS}
    otherwise = tuple(map(selectors_of, rest))
    return replace(field, **selectors, otherwise=otherwise)


def _is_only(field: Field, kind: str) -> bool:
    return [one for one in SELECTORS if getattr(field, one)] == [kind]
