"""Finds the repeating item that holds a row of example values, so that a field can't slip into the next row."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace
from turbohtml import Element

from keepnet.page.auto.tables import cells_of
from keepnet.page.content.markup import elements_after
from keepnet.page.extract.matches import Json, Match, raw_of, text_of
from keepnet.page.learning.candidates import LONGEST_RUN, run_after
from keepnet.page.learning.data import jmespath_of, json_roots, leaves_of, nodes_of
from keepnet.page.learning.labels import label_before
from keepnet.page.learning.names import bare, lasting_classes, lineage, literal, names_of
from keepnet.page.learning.paths import paths_to
from keepnet.page.learning.places import Place, is_in_frame, places_of
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import Wanted, likeness, normal, readings_of
from keepnet.settings.rules.definition import Field

Row = Mapping[str, Wanted]
_MOST_TRIES, _MOST_COMPARED = 12, 3000
_FRAME_NAME = re.compile("nav|menu|side|foot|head", re.I)


class Repeat(NamedTuple):
    """An item, and the selector that finds it with the others of its list."""

    each: Field
    item: Match
    size: int  # of the list
    fields: int  # of the row that the item holds
    is_details: bool = False  # its peers have other labels, as the lines of one thing's specification do


def repeat_of(page: Scope, row: Row) -> Repeat | None:
    """Gives the longest list with an item that holds the row."""
    places = {name: found for name, one in row.items() if (found := places_of(page, one.texts[0], one.kind))}
    repeats = [one for group in groups_of(places) for one in _repeats(page, group)]
    in_markup = max(repeats, key=lambda one: (not _is_aside(one), one.size), default=None)
    in_json = max(_json_repeats(page, row), key=lambda one: (one.fields, one.size), default=None)
    return in_json if in_json and in_json.fields > len(places) else in_markup


def item_with(row: Row, page: Scope, each: Field) -> Match | None:
    """Gives the item that holds most of a row's values."""
    texts = [normal(one.texts[0]) for one in row.values() if one.kind == "text"]
    items = page.matches(each)
    likely = [item for item in items if any(text in normal(raw_of(item)) for text in texts)] or items
    counts = [(held_in(Scope(page.page, item), row), item) for item in likely]
    count, item = max(counts, key=lambda pair: pair[0], default=(0, None))
    return item if 2 * count >= len(row) else None


def held_in(item: Scope, row: Row) -> float:
    """Counts the values of a row that an item has. One that is only part of a text, or after the item, counts less."""
    count = 0.0
    for wanted in row.values():
        text, kind = wanted.texts[0], wanted.kind
        if isinstance(item.root, Json):
            values = readings_of(text, kind, item.document)
            count += any(values & readings_of(Json(one), kind, item.document) for _, one in leaves_of(item.root.value))
        elif places := places_of(item, text, kind):
            count += 0.7 if all(place.around for place in places) else 1
        elif places_of(item, text, kind, run_after(item)):
            count += 0.4
    return count


def _is_aside(repeat: Repeat) -> bool:
    return isinstance(repeat.item, Element) and is_in_frame(repeat.item)


def groups_of(places: dict[str, list[Place]]) -> Iterator[list[Place]]:
    """Yields sets of one place for each field, that stand as close together as they can."""
    in_body = [kept for found in places.values() if (kept := [one for one in found if one.element.closest("body")])]
    if not in_body:
        return
    rarest, *rest = sorted(in_body, key=len)
    lines = {place: lineage(place.node) for found in in_body for place in found[:_MOST_COMPARED]}
    groups = []
    for anchor in rarest[:_MOST_TRIES]:
        above = set(lines[anchor])

        def nearness(place: Place, anchor: Place = anchor, above: set[Element] = above) -> tuple[int, int, float]:
            shared = sum(one in above for one in lines[place])
            return shared, -_gap(lines[anchor], lines[place], shared), -place.cost

        groups.append([anchor, *(max(found[:_MOST_COMPARED], key=nearness) for found in rest)])
    plainest = min(sum(bool(place.around) for place in group) for group in groups)
    yield from (group for group in groups if sum(bool(place.around) for place in group) == plainest)


def _gap(line: list[Element], other: list[Element], shared: int) -> int:
    """Counts the siblings between two lines of elements, where they part."""
    if shared >= min(len(line), len(other)):
        return 0
    for first, second, extra in ((line, other, 0), (other, line, 1)):
        if second[shared] in (after := list(islice(elements_after(first[shared]), LONGEST_RUN))):
            return 2 * after.index(second[shared]) + extra
    return 2 * LONGEST_RUN + 2


def _repeats(page: Scope, group: list[Place]) -> Iterator[Repeat]:
    lines = [lineage(place.node) for place in group]
    shared = next(
        (at for at, level in enumerate(zip(*lines, strict=False)) if len(set(level)) > 1), min(map(len, lines))
    )
    holder = lines[0][shared - 1]
    routes = [(0, line[shared:], place) for line, place in zip(lines, group, strict=True)]
    if is_item := len(peers := peers_of(page, holder, routes)) > 1:
        yield as_repeat(page, holder, peers, routes, may_widen=True)
    if all(len(line) > shared for line in lines):
        children = [one for one in holder.children if isinstance(one, Element)]
        positions = [children.index(line[shared]) for line in lines]
        first = children[min(positions)]
        routes = [
            (at - min(positions), line[shared:], place) for at, line, place in zip(positions, lines, group, strict=True)
        ]
        run = children[min(positions) + 1 : max(positions) + 1]
        peers = peers_of(page, first, [(offset, line[1:], place) for offset, line, place in routes], run)
        has_other_runs = (
            sum(one.parent == holder for one in peers) > 1
        )  # or the holder is the item, as a row of cells is
        if len(run) < LONGEST_RUN and len(peers) > 2 and set(peers).isdisjoint(run) and (has_other_runs or not is_item):
            inner = [(offset, line[1:], place) for offset, line, place in routes]
            yield as_repeat(page, first, peers, inner, may_widen=False)


Route = tuple[int, list[Element], Place]  # siblings to pass, the elements to go down through, and where that leads


def follow(start: Element, route: Route) -> list[Element]:
    """Gives the elements that stand in `start` where the route's place stands in its own item."""
    offset, line, _ = route
    found = list(islice(elements_after(start), offset - 1, offset)) if offset else [start]
    for step in line:
        classes, is_cell = lasting_classes(step), step.tag in ("td", "th")
        alike = [
            child for one in found for child in one.children if isinstance(child, Element) and child.tag == step.tag
        ]
        if is_cell:
            alike = [one for one in alike if _position(one) == _position(step)]
        found = [one for one in alike if classes & lasting_classes(one)] or alike
    return found


def _position(element: Element) -> int:
    return sum(isinstance(one, Element) for one in element.previous_siblings)


def peers_of(page: Scope, item: Element, routes: list[Route], run: list[Element] | None = None) -> list[Element]:
    """Gives the elements that are placed and filled like an item."""
    line, classes, is_framed = lineage(item), lasting_classes(item), is_in_frame(item)

    def is_placed_alike(other: Element) -> bool:
        other_line = lineage(other)
        if len(line) == len(other_line) and all(map(is_alike, line, other_line)):
            return True
        is_named_alike = (
            classes and classes == lasting_classes(other) and all(map(is_alike, line[-2:], other_line[-2:]))
        )
        return bool(is_named_alike) and item not in other_line and other not in line

    def is_filled_alike(other: Element) -> bool:
        after = list(islice(elements_after(other), len(run or ())))
        if run and not (len(after) == len(run) and all(map(is_alike, run, after))):
            return False
        filled = sum(any(looks_like(one, route[2]) for one in follow(other, route)) for route in routes)
        return filled >= (len(routes) if run else (len(routes) + 1) // 2)

    return [
        one
        for one in page.document.tree.select(bare(item).css)
        if one == item or (is_placed_alike(one) and is_in_frame(one) == is_framed and is_filled_alike(one))
    ]


def is_alike(element: Element, other: Element) -> bool:
    if element == other or element.tag != other.tag:
        return element == other
    ours, theirs = lasting_classes(element), lasting_classes(other)
    if element.tag == "td" and _position(element) != _position(other) and element.attr("width") != other.attr("width"):
        return False
    ids = [bool(_FRAME_NAME.search(one.attr("id") or "")) for one in (element, other)]
    is_row = element.tag in ("tr", "li") and element.parent == other.parent
    return ids[0] == ids[1] and (is_row or ours == theirs or bool(ours & theirs))


def looks_like(element: Element, place: Place) -> bool:
    if place.attribute:
        return bool(element.attr(place.attribute))
    return bool(text := text_of(element)) and likeness(text, text_of(place.element)) > 0.2


def as_repeat(page: Scope, item: Element, peers: list[Element], routes: list[Route], *, may_widen: bool) -> Repeat:
    levels = [(item, peers)]
    while may_widen and isinstance(parent := levels[-1][0].parent, Element):
        parents = [one.parent for one in levels[-1][1] if isinstance(one.parent, Element)]
        if parents.count(parent) > 1 or len(set(parents)) < 0.9 * len(peers):
            break
        levels.append((parent, list(dict.fromkeys(parents))))
    choices = (
        (fit - 0.01 * cost + 0.012 * (height == len(levels) - 1), each, one, count)
        for height, (one, group) in enumerate(levels)
        for each, cost in selectors_of_item(one, routes if not height else [], may_widen)
        for fit, count in [_fit(page.matches(each), one, group)]
    )
    _, each, chosen, count = max(choices, key=lambda choice: (choice[0], repr(choice[1])))
    return Repeat(replace(each, name="each"), chosen, count, len(routes), _has_other_labels(peers, routes))


def _fit(found: list[Match], item: Element, peers: list[Element]) -> tuple[float, int]:
    """Scores a selector's matches against an item's peers. Siblings of the same name may be items that lack a field."""
    chosen, classes = {one for one in found if isinstance(one, Element)}, lasting_classes(item)
    if item not in chosen:
        return 0.0, 0
    parents, hits = {one.parent for one in peers}, len(chosen.intersection(peers))
    strays = sum(
        0 if one.parent in parents and _is_sparse_peer(one, item, classes) else 1 for one in chosen.difference(peers)
    )
    return 2 * hits / (hits + strays + len(peers)), len(chosen)


def _is_sparse_peer(element: Element, item: Element, classes: frozenset[str]) -> bool:
    if item.tag == "tr":
        cells = [[one.tag for one in row.children if isinstance(one, Element)] for row in (element, item)]
        return cells[0] == cells[1] and element in (item, *filter(cells_of, [element]))
    return bool(classes) and classes == lasting_classes(element) and bool(element.text.strip())


def selectors_of_item(item: Element, routes: list[Route], is_whole: bool) -> Iterator[tuple[Field, float]]:
    children = [one for one in item.children if isinstance(one, Element)]
    tests = [("", 0.0), (":not(:first-child)", 1.5)]
    tests += [(f":has(> {bare(children[-1]).css})", 0.8)] if children else []
    tests += [(f":has(> td:nth-child({len(children)}))", 1.2)] if item.tag == "tr" and children else []
    tests += [(f":has({names_of(line[-1])[0].css})", 1.0) for offset, line, _ in routes[:3] if line and not offset]
    if not is_whole and (after := next(elements_after(item), None)):
        tests.append((f":has(+ {names_of(after)[0].css})", 0.8))
    paths = sorted({one for one in paths_to(item, None) if not one.css.endswith(")")}, key=lambda one: one[2::-1])
    for path in paths[:60]:
        for test, cost in tests:
            yield Field("", css=(path.css + test,)), path.cost + cost
    table = item.closest("table") if item.tag == "tr" else None
    for heading in table.select("th")[:3] if table else ():
        if words := re.sub(r"[ \t\r\n]+", " ", heading.text).strip(" "):
            yield Field("", xpath=(f"//table[*/tr/th[normalize-space()={literal(words)}]]/tbody/tr[td]",)), 2.0


def _has_other_labels(peers: list[Element], routes: list[Route]) -> bool:
    """Says whether a value has a label that is not one of the row's own values, and differs from peer to peer."""
    own = {place.element for *_, place in routes}
    for route in routes:
        labels = [label_before(one) for peer in peers[:20] for one in follow(peer, route)[:1]]
        before = next((one for one in route[2].node.preceding if one.text.strip()), None)
        is_own = before is not None and not own.isdisjoint((before, *before.ancestors))
        is_cell = route[2].element.closest("td, dd") is not None
        is_within = before is not None and not set(peers).isdisjoint({*before.ancestors} & {*route[2].node.ancestors})
        do_differ = len(set(labels) - {None}) > max(1, len(labels) / 2)
        if label_before(route[2].node) and (is_within or is_cell) and not is_own and do_differ:
            return True
    return False


def _json_repeats(page: Scope, row: Row) -> Iterator[Repeat]:
    for base, root, _ in json_roots(page.page):
        for keys, array in nodes_of(root):
            if not isinstance(array, list) or len(array) < 2:
                continue
            each = Field(
                "each", css=base.css, json=(jmespath_of((*keys, 0), flattened=True).removesuffix("[]") or "@",)
            )
            if any(isinstance(key, int) for key in keys):
                each = replace(each, json=(each.json[0] + "[]",))
            held = [int(held_in(Scope(page.page, Json(one)), row)) for one in array]
            if max(held):
                yield Repeat(each, Json(array[held.index(max(held))]), len(page.matches(each)), max(held))
