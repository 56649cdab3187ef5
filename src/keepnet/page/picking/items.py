"""Finds the repeating item around an element that was pointed at."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace
from turbohtml import Element

from keepnet.page.content.markup import HEADINGS
from keepnet.page.extract.matches import text_of
from keepnet.page.learning.labels import words_in
from keepnet.page.learning.lists import (
    Repeat,
    Route,
    as_repeat,
    follow,
    is_alike,
    looks_like,
    peers_of,
    selectors_of_item,
)
from keepnet.page.learning.names import lasting_classes, lineage
from keepnet.page.learning.places import Place
from keepnet.page.learning.rules import with_fallbacks
from keepnet.page.learning.scopes import Scope
from keepnet.page.picking.picks import Pick
from keepnet.settings.rules.definition import Field

_ITEMS = ("li", "tr", "article", "dt")
_LINES = ("p", "span", "b", "i", "u", "em", "strong", "small", "font", "code", "label", "dd", "img", *HEADINGS)
_MOST_SIBLINGS = 200  # that are compared


def repeat_around(pick: Pick, *, is_wanted: bool = False) -> Repeat | None:
    """Gives the nearest thing around an element whose siblings have one like it.

    The lines of a card are not that, where the card itself repeats. Unless a list `is_wanted`, neither are the lines
    of one thing's description.
    """
    levels = list(_repeating_levels(pick))
    chosen = next((one for one in levels if _is_whole_item(one[0])), None) or next(
        (one for one in levels if is_wanted or (one[2] > 2 and (one[0].tag != "p" or lasting_classes(one[0])))), None
    )
    if chosen is None:
        return None
    page, (item, route, _) = Scope(pick.page), chosen
    repeat = as_repeat(page, item, peers_of(page, item, [route]), [route], may_widen=False)
    return repeat if repeat.size and (is_wanted or not repeat.is_details) else None


def _repeating_levels(pick: Pick) -> Iterator[tuple[Element, Route, int]]:
    """Yields the elements around a pick that repeat, the nearest first, each with the way down and their number."""
    line, place, classes = lineage(pick.element), Place(pick.element, pick.attribute), lasting_classes(pick.element)

    def is_counterpart(other: Element) -> bool:
        is_copy = pick.element.closest("h1") and text_of(other) == pick.text  # as for a phone's layout
        return bool(looks_like(other, place) and (not classes or classes & lasting_classes(other)) and not is_copy)

    for height in reversed(range(2, len(line))):
        item, route = line[height], (0, line[height + 1 :], place)
        sides = (islice(side, _MOST_SIBLINGS) for side in (item.previous_siblings, item.next_siblings))
        alike = (one for side in sides for one in side if isinstance(one, Element) and is_alike(item, one))
        count = sum(any(map(is_counterpart, follow(other, route))) for other in alike)
        if count and item.tag not in ("td", "th"):
            yield item, route, count + 1


def _is_whole_item(item: Element) -> bool:
    values = len(list(islice(words_in(item.descendants), 2))) + (item.select_one("img") is not None)
    return item.tag in _ITEMS or (item.tag not in _LINES and values > 1)


def widened(each: Field, item: Element, first: Pick, second: Pick) -> Field:
    """Gives an `each` that also finds the item of a second example. `item` is that of the first."""
    height = len(lineage(first.element, item))
    repeat, line = repeat_around(second, is_wanted=True), lineage(second.element)
    own, page = line[max(2 - len(line), -1 - height)] if len(line) > 2 else line[-1], Scope(second.page)
    if repeat and isinstance(repeat.item, Element) and item not in (repeat.item, *repeat.item.descendants):
        own, peers = repeat.item, page.matches(repeat.each)
    else:
        repeat, peers = None, [own]
    needed = [(page, {*peers, *page.matches(each)}), (before := Scope(first.page), {*before.matches(each)})]
    options = sorted({*selectors_of_item(own, [], True)}, key=lambda option: (option[1], repr(option[0])))
    for option, _ in options:
        if all(set(scope.matches(option)) == wanted for scope, wanted in needed):
            return replace(option, name="each")
    other = repeat.each if repeat else min((one for one, _ in options), key=lambda one: len(page.matches(one)))
    if first.page is second.page and len(each.css) == len(other.css) == 1:
        return replace(each, css=(f"{each.css[0]}, {other.css[0]}",))
    return with_fallbacks(each, [each, *each.otherwise, other])
