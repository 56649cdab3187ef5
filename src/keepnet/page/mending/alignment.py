"""Pairs the items of a page before a redesign with those after it, and finds `each` again."""

from collections.abc import Sequence
from typing import NamedTuple

from turbohtml import Element

from keepnet.page.extract.matches import Match, raw_of
from keepnet.page.extract.steps import alternatives_of
from keepnet.page.learning.lists import Row, held_in, repeat_of
from keepnet.page.learning.places import is_in_frame, places_of
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import Wanted, normal
from keepnet.sampling import spread
from keepnet.settings.rules import Field

_SEEDS = 6  # rows from which `each` is looked for


class OldItem(NamedTuple):
    scope: Scope
    row: Row
    new_page: Scope


class Alignment(NamedTuple):
    pairs: list[tuple[Scope, Scope]]  # each old item with the new one
    items: int  # that `each` finds on the new pages
    outside: list[OldItem]  # whose values are on the new page, and in none of its items


def items_in(page: Scope, each: Field | None) -> list[Scope]:
    if each is None:
        return [page]
    found = next(filter(None, map(page.matches, alternatives_of(each))), [])
    return [Scope(page.page, item) for item in found]


def align(olds: Sequence[OldItem], each: Field | None) -> Alignment:
    if each is None:
        return Alignment([(old.scope, old.new_page) for old in olds], len(olds), [])
    pairs, outside, count = [], [], 0
    for page in dict.fromkeys(old.new_page for old in olds):
        free = {item: _haystack(item.root) for item in items_in(page, each)}
        haystacks, count = list(free.values()), count + len(free)
        own = [old for old in olds if old.new_page is page]
        # Those with most to go by choose first, so that an item which has gone takes no other's place.
        for old in sorted(own, key=lambda old: -max(_scores(old.row, free, haystacks).values(), default=0)):
            if (item := _partner(old, free, haystacks)) is not None:
                del free[item]
                pairs.append((old.scope, item))
            elif _is_still_there(old):
                outside.append(old)
    return Alignment(pairs, count, outside)


def lists_holding(olds: Sequence[OldItem]) -> list[Field]:
    """Gives the selectors of the new pages' lists that have some of the old rows."""
    repeats = (repeat_of(old.new_page, old.row) for old in spread(olds, _SEEDS))
    return list(dict.fromkeys(one.each for one in repeats if one))


def _haystack(item: Match) -> str:
    if not isinstance(item, Element):
        return normal(raw_of(item))
    attributes = (one.attr(name) or "" for one in (item, *item.select("*")) for name in one.attrs if name != "class")
    return normal("|".join([item.text, *attributes]))


def _scores(row: Row, free: dict[Scope, str], haystacks: list[str]) -> dict[Scope, float]:
    """Scores each item by the row's values that it has. A value counts for less, the more items have it."""
    needles = {normal(wanted.texts[0]): 0.5 if wanted.kind == "number" else 1.0 for wanted in row.values()}
    weights = {one: worth / max(1, sum(one in text for text in haystacks)) for one, worth in needles.items()}
    return {item: sum(weight for one, weight in weights.items() if one in text) for item, text in free.items()}


def _partner(old: OldItem, free: dict[Scope, str], haystacks: list[str]) -> Scope | None:
    scores = _scores(old.row, free, haystacks)
    likely = sorted((item for item in free if scores[item]), key=lambda item: -scores[item])[:8]
    held = {item: held_in(item, old.row) for item in likely}
    best = max(likely, key=lambda item: held[item] + scores[item], default=None)
    if best is None:
        return None
    return best if held[best] > 0.6 * len(old.row) or (scores[best] >= 1 and held[best] >= 0.7) else None


def _is_still_there(old: OldItem) -> bool:
    def is_on_page(wanted: Wanted) -> bool:
        places = places_of(old.new_page, wanted.texts[0], wanted.kind)
        return any(not place.around and not is_in_frame(place.element) for place in places)

    return all(map(is_on_page, old.row.values()))
