"""A rule in the making: each click changes only the part of it that the click is about."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace
from turbohtml import Element

from keepnet.errors import UsageError
from keepnet.page.auto.tables import cells_of
from keepnet.page.extract.items import compiled
from keepnet.page.extract.matches import WholePage, text_of
from keepnet.page.learning.names import lasting_classes, lineage
from keepnet.page.learning.rules import key_among, with_fallbacks
from keepnet.page.learning.scopes import Scope
from keepnet.page.picking import tables
from keepnet.page.picking.fields import free_name, name_of, selectors_for, typed, typed_by
from keepnet.page.picking.items import repeat_around, widened
from keepnet.page.picking.picks import Pick, scope_holding, scopes_of, sources_of, value_at
from keepnet.settings.rules.definition import Field, Rule


class Draft:
    """A rule, and the picks that its fields were learnt from. A field that was written by hand has none."""

    def __init__(self, rule: Rule, picks: dict[str, list[Pick]], others: Callable[[], Sequence[WholePage]]) -> None:
        """`others` gives pages of the same kind, on which selectors are tried."""
        self.rule, self.picks, self._others = rule, picks, others

    def click(self, pick: Pick, selected: str | None) -> str:
        """Gives the name of the field that a click is about: one that finds it, or lacks it, or else a new one."""
        self._find_items(pick := _whole_cell(pick))
        scope = scope_holding(pick, scopes := scopes_of(self.rule, pick.page))
        for field in self.rule.fields if scope else ():
            is_found = scope and any(map(pick.is_in, sources_of(field, scope)))
            if is_found and (field.type == "url") == bool(pick.attribute):
                return field.name
        written = [one for one in self.rule.fields if one.name not in self.picks and not one.is_auto]
        for name in (selected, name_of(pick, scope, [])) if scope else ():
            if any(one.name == name and not any(sources_of(one, own) for own in scopes) for one in written):
                self.add_example(str(name), pick)
                return str(name)
        last = self.picks.get(selected or "", [])[-1:]
        if selected and last and self._is_another(last[0], pick):
            self.add_example(selected, pick)
            return selected
        return self.add_field(pick)

    def add_field(self, pick: Pick) -> str:
        if not self.rule.fields:
            self.rule = replace(self.rule, each=_each_around(pick, is_wanted=False), key=())
        scope = scope_holding(pick, scopes_of(self.rule, pick.page))
        name = name_of(pick, scope, [field.name for field in self.rule.fields])
        self.rule = replace(self.rule, fields=(*self.rule.fields, Field(name)))
        self.replace_picks(name, pick)
        return name

    def replace_picks(self, name: str, pick: Pick) -> None:
        self.picks[name] = [pick]
        field, locale = typed(self.rule, selectors_for(self.rule, name, [pick], self._others()), pick)
        self.rule = replace(self.rule, locale=locale)
        self._put(field)
        self._set_key_and_required(pick.page)

    def take_parent(self, name: str, pick: Pick) -> None:
        if len(line := lineage(pick.element)) < 3:
            raise UsageError("That is the whole page already.")
        self.replace_picks(name, value_at(pick.page, line[-2]))

    def add_example(self, name: str, pick: Pick) -> None:
        """Has a field find this too. That may widen the list of items, make one, or make the field a list."""
        field, known = self.field_named(name), self.picks.get(name, [])
        self._find_items(pick := _like(pick, known[0]) if known else pick)
        scope = scope_holding(pick, scopes_of(self.rule, pick.page))
        if known:
            self.picks[name] = [*known, pick]
            self._fit_items_to(known[0], pick)
            self._learn(name)
        else:
            own = selectors_for(self.rule, name, [pick], self._others())
            is_wrong = scope is not None and sources_of(field, scope)
            self._put(with_fallbacks(field, [own] if is_wrong else [field, *field.otherwise, own]))
        self._set_key_and_required(pick.page)

    def set_rows(self, *, is_list: bool) -> None:
        """Makes a row of each item around the picks, or of each page."""
        firsts = [self.picks[field.name][0] for field in self.rule.fields if self.picks.get(field.name)]
        if len(firsts) < len(self.rule.fields) or not firsts:
            raise UsageError("Some fields were not made by clicking here, so change `each` in the TOML tab.")
        found = (_each_around(pick, is_wanted=is_wanted) for is_wanted in (False, True) for pick in firsts)
        each = next(filter(None, found), None) if is_list else None
        if is_list and each is None:
            raise UsageError("Nothing around these fields repeats. Add an example from a second item.")
        self._set_each(each)
        self._set_key_and_required(firsts[0].page)

    def take_table(self, page: WholePage, table: Element) -> None:
        """Replaces the rule's fields with one for each column."""
        fields, locale = list[Field](), None
        for heading, cells in tables.columns_of(table).items():
            field = Field(free_name(heading, [one.name for one in fields]), column=(heading,))
            field, locale = typed_by(field, cells, page, locale)
            fields.append(field)
        each = tables.rows_selector(page, table)
        self.rule = replace(self.rule, fields=tuple(fields), each=each, key=(), locale=locale, auto=None)
        self.picks.clear()
        self._set_key_and_required(page)

    def field_named(self, name: str | None) -> Field:
        if (field := next((one for one in self.rule.fields if one.name == name), None)) is None or field.is_auto:
            raise UsageError("Choose one of the rule's own fields first.")
        return field

    def _find_items(self, pick: Pick) -> None:
        """Adds a fallback to an `each` that finds nothing on this page, as after a redesign."""
        old = self.rule.each
        if old and not scopes_of(self.rule, pick.page) and (new := _each_around(pick, is_wanted=False)):
            self.rule = replace(self.rule, each=with_fallbacks(old, [old, *old.otherwise, new]))

    def _is_another(self, known: Pick, pick: Pick) -> bool:
        """Says whether a pick is the same thing as a known one, in an item that the rule does not find yet."""
        lines = [lineage(one.element)[-2:] for one in (known, pick)]
        is_alike = [one.tag for one in lines[0]] == [one.tag for one in lines[1]] and known.attribute == pick.attribute
        classes = lasting_classes(known.element)
        if not is_alike or classes != lasting_classes(pick.element) or pick.element.closest("td, th"):
            return False
        return scope_holding(pick, scopes_of(self.rule, pick.page)) is None if self.rule.each else bool(classes)

    def _fit_items_to(self, first: Pick, second: Pick) -> None:
        if self.rule.each is None and len(self.rule.fields) == 1 and first.page is second.page and not self.rule.auto:
            self._set_each(_each_around(first, is_wanted=True))
        own, other = (scope_holding(one, scopes_of(self.rule, one.page)) for one in (first, second))
        if self.rule.each and own and own.element and other is None:
            self._set_each(widened(self.rule.each, own.element, first, second))

    def _set_each(self, each: Field | None) -> None:
        self.rule = replace(self.rule, each=each, key=self.rule.key if each else ())
        for name in [field.name for field in self.rule.fields if self.picks.get(field.name)]:
            self._learn(name)

    def _learn(self, name: str) -> None:
        field = selectors_for(self.rule, name, self.picks[name], self._others())
        self._put(replace(field, type=self.field_named(name).type))

    def _put(self, field: Field) -> None:
        fields = tuple(field if one.name == field.name else one for one in self.rule.fields)
        self.rule = replace(self.rule, fields=fields)

    def _set_key_and_required(self, page: WholePage) -> None:
        """Gives a list a key; and a required field, so that a heading's row or another table's is no item."""
        rule = self.rule
        if rule.auto or (self.picks and not all(self.picks.get(field.name) for field in rule.fields)):
            return
        rule = self.rule = replace(rule, fields=tuple(replace(one, required=False) for one in rule.fields))
        if rule.each is None:
            return
        items = compiled(rule).extract(page.document).items
        own = [at for at, one in enumerate(rule.fields) if not any(path.startswith("/") for path in one.xpath)]
        rows = [item for item in items if any(item[at] not in (None, []) for at in own)]
        full = [rule.fields[at] for at in own if all(row[at] not in (None, []) for row in rows)]
        if full and (len(rows) < len(items) or full[0].column):
            self._put(replace(full[0], required=True))
        columns = {one.name: [(None, row[at]) for row in rows] for at, one in enumerate(rule.fields)}
        if not rule.key and len(rows) > 1:
            self.rule = replace(self.rule, key=key_among(full, columns))


def _each_around(pick: Pick, *, is_wanted: bool) -> Field | None:
    table = tables.table_around(pick.element)
    if table and table != pick.element and tables.has_headings(table):
        return tables.rows_selector(pick.page, table)
    if (repeat := repeat_around(pick, is_wanted=is_wanted)) is None:
        return None
    rows = [one for one in Scope(pick.page).matches(repeat.each) if isinstance(one, Element) and one.tag == "tr"]
    if table and repeat.item == pick.element.closest("tr") and len({row.closest("table") for row in rows}) > 1:
        return tables.rows_selector(pick.page, table)  # the others may be about anything
    return repeat.each


def _whole_cell(pick: Pick) -> Pick:
    """Takes a click on a word in a table for its cell, or for its paragraph where the cell has several."""
    cell, table = pick.element.closest("td, th"), tables.table_around(pick.element)
    if pick.attribute or not (cell and table and tables.has_headings(table)):
        return pick
    row = cell.closest("tr")
    if row is not None and not cells_of(row) and row.closest("table") == table:  # a heading stands for its column
        headings = {name: cells for name, cells in tables.columns_of(table).items() if name.endswith(text_of(cell))}
        below = next((one for cells in headings.values() for one in cells if text_of(one)), None)
        return pick._replace(element=below or pick.element)
    blocks = cell.select(":scope > :is(p, div)")
    line = lineage(pick.element)
    return pick._replace(element=next((one for one in blocks if one in line and len(blocks) > 1), cell))


def _like(pick: Pick, known: Pick) -> Pick:
    """Takes of a second example what was taken of the first: its link, or the element around it."""
    line = [*lineage(pick.element)[:-4:-1], *pick.element.select("*")[:20]]
    alike = [one for one in line if one.tag == known.element.tag and (not known.attribute or one.attr(known.attribute))]
    alike = [
        one
        for one in alike
        if known.attribute or text_of(one) == pick.text or lasting_classes(one) & lasting_classes(known.element)
    ]
    return Pick(pick.page, alike[0], known.attribute) if alike else pick
