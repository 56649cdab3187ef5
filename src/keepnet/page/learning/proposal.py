"""Finds a page's main list or table, and makes an example row of its most typical item."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from turbohtml import Element

from keepnet.page.auto.tables import cells_of
from keepnet.page.content.markup import HEADINGS, NOT_TEXT, is_data_table
from keepnet.page.extract.matches import Json, text_of
from keepnet.page.extract.old_values import outdating, spaced
from keepnet.page.learning.data import json_roots, leaves_of, nodes_of
from keepnet.page.learning.labels import words_in
from keepnet.page.learning.names import lasting_classes, lineage, names_of
from keepnet.page.learning.places import is_in_frame
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import has_currency, is_date, kind_of
from keepnet.urls.normal import resolve
from keepnet.wording import unique_name

_FEWEST_ITEMS, _MOST_FIELDS, _SAMPLE, _LONGEST_VALUE = 3, 12, 40, 500
_NOT_ITEMS = f"{NOT_TEXT}, head, option, td, th, p, br, pre, code, [hidden], [aria-hidden=true]"
_MENU = re.compile(r"nav|menu|footer|filter|facet|cookie|dropdown|breadcrumb|social|sidebar", re.I)
Values = dict[object, tuple[str, str]]  # by where it stands in the item, a value's name and text


def proposed_row(page: Scope) -> dict[str, str]:
    """Gives values by the names that they should have. It is empty for a page with no list."""
    lists = _json_lists(page) if not page.document.has_tree else _markup_lists(page)
    _, items = max(
        ((weight * _richness(items), items) for weight, items in lists), key=lambda one: one[0], default=(0, [])
    )
    useful = _useful(items)
    typical = max(items, key=lambda item: len({item[slot][1] for slot in useful if slot in item}), default={})
    row: dict[str, str] = {}
    for name, text in (typical[slot] for slot in typical if slot in useful):
        if text not in row.values() and len(row) < _MOST_FIELDS:
            stem = re.sub(r"\W+", "_", name.lower()).strip("_")[:30] or "text"
            row[unique_name(stem, row)] = text
    return row


def _useful(items: list[Values]) -> set[object]:
    """Gives the slots that most items fill, with values that differ."""
    columns = defaultdict(list)
    for item in items:
        for slot, (_, text) in item.items():
            columns[slot].append(text)
    return {slot for slot, texts in columns.items() if 2 * len(texts) > len(items) and len(set(texts)) > 1}


def _richness(items: list[Values]) -> float:
    useful = _useful(items)
    texts = [{text for slot, (_, text) in item.items() if slot in useful} for item in items]
    letters = sum(min(len(text), 80) for item in texts for text in item if "://" not in text) / max(1, len(items))
    return min(len(useful), 6) * math.sqrt(letters)


def _json_lists(page: Scope) -> Iterator[tuple[float, list[Values]]]:
    for _, array in (pair for _, root, _ in json_roots(page.page) for pair in nodes_of(root)):
        if isinstance(array, list) and len(array) > 1:
            items: list[Values] = [
                {
                    keys: (spaced(" ".join(map(str, keys))), text)
                    for keys, value in leaves_of(one)
                    if all(isinstance(key, str) for key in keys) and (text := text_of(Json(value)))
                }
                for one in array[:_SAMPLE]
            ]
            yield math.sqrt(len(array)), items


def _markup_lists(page: Scope) -> Iterator[tuple[float, list[Values]]]:
    groups: dict[object, list[Element]] = defaultdict(list)
    tree = page.document.tree
    skipped = {inner for one in tree.select(_NOT_ITEMS) for inner in (one, *one.select("*") * (one.tag not in "td th"))}
    for element in tree.select("*"):
        if element not in skipped and isinstance(parent := element.parent, Element):
            classes = sorted(lasting_classes(element))[:1] if element.tag not in ("tr", "li") else []
            # Lists of one name are one list, as the rows of a grid are.
            holder = (parent.tag, lasting_classes(parent)) if lasting_classes(parent) and classes else parent
            groups[holder, element.tag, *classes].append(element)
    for group in groups.values():
        if len(group) >= _FEWEST_ITEMS and not is_in_frame(group[0]):
            names = " ".join(f"{one.attr('class')} {one.attr('id')}" for one in lineage(group[0])[2:][-6:])
            weight = math.sqrt(min(len(group), 100)) * (0.25 if _MENU.search(names) else 1)
            items = [values for one in group[:_SAMPLE] if (values := _values_in(one, page))]
            slots = Counter(slot for item in items for slot in item)
            regular = sum(count for count in slots.values() if 2 * count > len(items)) / max(1, slots.total())
            if len(items) >= _FEWEST_ITEMS:
                yield weight * regular, items


def _values_in(item: Element, page: Scope) -> Values:
    table = item.closest("table") if item.tag == "tr" else None
    if table and is_data_table(table):
        values: Values = {name: (name, text) for name, cell in cells_of(item).items() if (text := text_of(cell))}
        if not values:
            return {}
    else:
        values = {}
        for element in dict.fromkeys(lineage(text)[-1] for text in words_in(item.descendants)):
            line, text = lineage(element, item), text_of(element)
            is_within_another = any(next(words_in(one.children), None) for one in line[:-1])
            if len(text) <= _LONGEST_VALUE and not is_within_another and not outdating(element):
                slot = (tuple((one.tag, lasting_classes(one)) for one in line), _cell_number(line))
                values.setdefault(slot, (name_for(element, line, text, [name for name, _ in values.values()]), text))
    for name, css, attribute in (("link", "a[href]", "href"), ("image", "img[src]", "src")):
        holder = (
            item if item.matches(css) else item.select_one(f":is({', '.join(HEADINGS)}) {css}") or item.select_one(css)
        )
        url = resolve(page.document.base, holder.attr(attribute) or "") if holder else None
        if url and kind_of([url]) == "url":
            values[name,] = (name, url)
    return values


def _cell_number(line: list[Element]) -> int:
    return sum(1 for one in line if one.tag == "td" for before in one.previous_siblings if isinstance(before, Element))


def name_for(element: Element, line: list[Element], text: str, taken: Collection[str]) -> str:
    if has_currency(text) and re.search(r"\d", text) and len(text) < 30:
        return "price"
    if is_date(text):
        return "date"
    for one in reversed(line[-2:] or [element]):
        step = names_of(one)[0]
        if step.cost < 1.5 and (words := spaced(step.css.removeprefix(one.tag)).split()):
            return words[-1]
    is_title = any(one.tag in (*HEADINGS, "a", "b", "strong") for one in line or [element])
    return "name" if is_title and "name" not in taken else "text"
