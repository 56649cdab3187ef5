"""Pairs the items of a page before a redesign with those after it, and finds `each` again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from statistics import mean
from typing import NamedTuple

from msgspec.structs import replace
from turbohtml import Element

from keepnet.page.extract.matches import Match, raw_of
from keepnet.page.extract.steps import alternatives_of
from keepnet.page.learning.labels import words_in
from keepnet.page.learning.lists import Row, groups_of, held_in, repeat_of, selectors_of_item
from keepnet.page.learning.names import lineage
from keepnet.page.learning.places import is_in_frame, places_of
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import Wanted, normal
from keepnet.page.mending.context import resemblance
from keepnet.sampling import spread
from keepnet.settings.rules import Field

_SEEDS, _MOST_LISTS = 4, 14  # rows from which `each` is looked for; selectors that are then tried in full


class OldItem(NamedTuple):
    scope: Scope
    row: Row
    new_page: Scope


class Alignment(NamedTuple):
    pairs: list[tuple[Scope, Scope]]  # each old item with the new one
    items: int  # that `each` finds on the new pages
    outside: list[OldItem]  # whose values are on the new page, and in none of its items

    @property
    def resemblance(self) -> float:
        sides = ((old.element, new.element) for old, new in spread(self.pairs, 20))
        return mean([resemblance(old, new) for old, new in sides if old and new] or [0])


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


def lists_holding(olds: Sequence[OldItem], tally: "Tally") -> list[Field]:
    """Gives the selectors whose matches come nearest to the old items."""
    costs: dict[Field, float] = {}
    for old in spread(olds, _SEEDS):
        if repeat := repeat_of(old.new_page, old.row):
            costs.setdefault(repeat.each, 0)
        for holder in _holders(old):
            for each, cost in selectors_of_item(holder, [], is_whole=True):
                costs.setdefault(replace(each, name="each"), cost)
    best: dict[object, tuple[int, Field]] = {}
    for each in sorted(costs, key=costs.__getitem__):
        found = tuple(tuple(map(_identity, page.matches(each))) for page in tally.pages)
        if found not in best:
            best[found] = tally.faults(each), each
    return [each for _, each in sorted(best.values(), key=lambda pair: pair[0])[:_MOST_LISTS]]


class Tally:
    """Says quickly how far a selector's matches are from the old items."""

    def __init__(self, olds: Sequence[OldItem], bare: Sequence[tuple[Scope, Scope]]) -> None:
        """`bare` are pages, before and after, that had no items."""
        self.pages = {old.new_page: Scope(old.scope.page) for old in olds} | {new: old for old, new in bare}
        self._rows = {page: [old.row for old in olds if old.new_page is page] for page in self.pages}
        self._counts = {
            page: Counter(one for row in rows for one in _needles(row)) for page, rows in self._rows.items()
        }
        self._known: dict[object, tuple[frozenset[int], bool]] = {}

    def faults(self, each: Field) -> int:
        """Counts the rows that are in no match or in several, and the strays."""
        count = 0
        for page, rows in self._rows.items():
            held = [own for item in page.matches(each) if (own := self._about(page, item)[0])]
            covered = len(frozenset().union(*held))
            count += len(rows) - covered + abs(len(held) - covered)
        return count + len(self.strays(each))

    def strays(self, each: Field) -> list[Match]:
        """Gives the matches that were on the old page too, and were no items there."""
        return [item for page in self.pages for item in page.matches(each) if self._about(page, item)[1]]

    def _about(self, page: Scope, item: Match) -> tuple[frozenset[int], bool]:
        """Gives the rows that an item has a telling value of, and whether it is a stray."""
        if (key := (page, _identity(item))) not in self._known:
            text, counts, old = _haystack(item), self._counts[page], self.pages[page].element
            rows = frozenset(
                at
                for at, row in enumerate(self._rows[page])
                if any(
                    one in text for one in _needles(row) if counts[one] == min(map(counts.__getitem__, _needles(row)))
                )
            )
            words = [normal(one.data) for one in words_in(item.descendants)] if isinstance(item, Element) else []
            was_there = bool(old and words) and all(one in self.pages[page].normal_text(old) for one in words if old)
            self._known[key] = rows, was_there and not rows
        return self._known[key]


def _identity(match: Match) -> object:
    return match if isinstance(match, Element) else raw_of(match)


def _needles(row: Row) -> list[str]:
    """Gives a row's texts, or its numbers if it has none."""
    texts = [normal(one.texts[0]) for one in row.values() if one.kind != "number"]
    return texts or [normal(one.texts[0]) for one in row.values()]


def _holders(old: OldItem) -> Iterator[Element]:
    """Yields the elements that hold all of a row on the new page, and their nearest ancestors."""
    places = {
        name: found for name, one in old.row.items() if (found := places_of(old.new_page, one.texts[0], one.kind))
    }
    for group in islice(groups_of(places), 3):
        lines = zip(*(lineage(place.node) for place in group), strict=False)
        yield from [level[0] for level in takewhile(lambda level: len(set(level)) == 1, lines)][:-5:-1]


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
