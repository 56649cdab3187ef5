"""Pairs the items of a page before a redesign with those after it, and finds `each` again."""

from collections import Counter, defaultdict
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
from keepnet.settings.rules.definition import Field

_LONG_LIST, _MOST_MATCHED = 300, 500_000  # items; and selectors times items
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
        haystacks = {item: _haystack(item.root) for item in items_in(page, each)}
        count, taken = count + len(haystacks), set[Scope]()
        scored = [(old, _scores(old.row, haystacks)) for old in olds if old.new_page is page]
        # Those with most to go by choose first, so that an item which has gone takes no other's place.
        for old, scores in sorted(scored, key=lambda pair: -max(pair[1].values(), default=0)):
            if (item := _partner(old, {one: score for one, score in scores.items() if one not in taken})) is not None:
                taken.add(item)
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
    for each in sorted(costs, key=costs.__getitem__)[: max(100, _MOST_MATCHED // len(olds))]:
        found = tuple(tuple(map(_identity, page.matches(each))) for page in tally.pages)
        if found not in best:
            best[found] = tally.faults(each), each
    return [each for _, each in sorted(best.values(), key=lambda pair: pair[0])[:_MOST_LISTS]]


class Tally:
    """Says quickly how far a selector's matches are from the old items."""

    def __init__(self, olds: Sequence[OldItem], bare: Sequence[tuple[Scope, Scope]]) -> None:
        """`bare` are pages, before and after, that had no items."""
        self.pages = {old.new_page: Scope(old.scope.page) for old in olds} | {new: old for old, new in bare}
        self._sizes = Counter(old.new_page for old in olds)
        self._needles = {page: _telling([old.row for old in olds if old.new_page is page]) for page in self.pages}
        self._known: dict[object, tuple[frozenset[int], bool]] = {}

    def faults(self, each: Field) -> int:
        """Counts the rows that are in no match or in several, and the strays."""
        count = 0
        for page in self.pages:
            held = [own for item in page.matches(each) if (own := self._about(page, item)[0])]
            covered = len(frozenset().union(*held))
            count += self._sizes[page] - covered + abs(len(held) - covered)
        return count + len(self.strays(each))

    def strays(self, each: Field) -> list[Match]:
        """Gives the matches that were on the old page too, and were no items there."""
        return [item for page in self.pages for item in page.matches(each) if self._about(page, item)[1]]

    def _about(self, page: Scope, item: Match) -> tuple[frozenset[int], bool]:
        """Gives the rows that an item has a telling value of, and whether it is a stray."""
        if (key := (page, _identity(item))) not in self._known:
            needles, old = self._needles[page], self.pages[page]
            words = [normal(one.data) for one in words_in(item.descendants)] if isinstance(item, Element) else []
            text = _haystack(item)
            # A long list's items are first looked up by their texts, since a search for every row in each is slow.
            found = [one for one in words if one in needles] if len(needles) > _LONG_LIST else []
            rows = frozenset(at for one in found or filter(text.__contains__, needles) for at in needles[one])
            old_text = old.normal_text(old.element) if old.element else ""
            self._known[key] = rows, bool(words) and not rows and all(one in old_text for one in words)
        return self._known[key]


def _identity(match: Match) -> object:
    return match if isinstance(match, Element) else raw_of(match)


def _telling(rows: list[Row]) -> dict[str, list[int]]:
    """Gives the rows by those of their values that the fewest others share."""
    counts, found = Counter(one for row in rows for one in _needles(row)), defaultdict(list)
    for at, needles in enumerate(map(_needles, rows)):
        for one in needles:
            if counts[one] == min(map(counts.__getitem__, needles)):
                found[one].append(at)
    return dict(found)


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


def _scores(row: Row, haystacks: dict[Scope, str]) -> dict[Scope, float]:
    """Scores the items that have some of a row's values. A value counts for less, the more items have it."""
    scores = defaultdict[Scope, float](float)
    for needle, kind in {normal(wanted.texts[0]): wanted.kind for wanted in row.values()}.items():
        having = [item for item, text in haystacks.items() if needle in text]
        for item in having:
            scores[item] += (0.5 if kind == "number" else 1) / len(having)
    return scores


def _partner(old: OldItem, scores: dict[Scope, float]) -> Scope | None:
    likely = sorted(scores, key=lambda item: -scores[item])[:8]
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
