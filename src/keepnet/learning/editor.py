"""The rule editor's steps. It keeps no state: each step brings the rule's text and its picks, and gives them back."""

from functools import cached_property
from itertools import islice
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from keepnet.errors import UsageError
from keepnet.learning.offers import offered_rule
from keepnet.learning.similar_pages import SimilarPages
from keepnet.page.display import elements_of
from keepnet.page.extract.matches import WholePage
from keepnet.page.picking.drafts import Draft
from keepnet.page.picking.picks import Pick, link_at, scopes_of, sources_of, value_at
from keepnet.page.picking.tables import table_around
from keepnet.scraping.choosing import rule_in_text
from keepnet.scraping.samples import Sample, sample_of
from keepnet.settings.rules.definition import Rule, as_toml, selectors_as_toml
from keepnet.store.reading.pages import is_readable, pages_with_ids, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import crawl_named
from keepnet.store.storage import Storage
from keepnet.urls.generalizing import only_url_in, pattern_of
from keepnet.urls.patterns import Patterns

Scope = Literal["page", "like", "crawl", "written"]
Picks = dict[str, list[tuple[int, int, str | None]]]  # by field, each with its page's ID, its element and attribute
_NEIGHBOURS = 6000  # pages of the crawl, among which those of one kind are sought
_MOST_MARKED = 1000  # items


class FieldRow(Struct):
    name: str
    type: str = "text"
    is_key: bool = False
    was: str | None = None  # its name before an edit
    selector: str = ""
    is_own: bool = True  # and not given by `auto`
    filled: int = 0  # of the page's items
    marks: list[int] = []


class Step(Struct):
    page: int
    action: Literal[
        "show", "click", "example", "parent", "link", "table", "offer", "fields", "rows", "scope", "name"
    ] = "show"
    text: str = ""  # empty until there is a field
    name: str = "items"
    picks: Picks = {}
    scope: Scope | None = None
    selected: str | None = None
    element: int | None = None
    value: str = ""
    fields: list[FieldRow] = []


class State(Struct):
    text: str
    name: str
    picks: Picks
    scope: Scope | None
    selected: str | None = None
    element: int | None = None  # that the selected field was taken from
    fields: list[FieldRow] = []
    items: list[int] = []  # their elements
    row_count: int = 0
    is_list: bool = False
    is_covered: bool = True  # the page, by the rule's `match`
    can: list[str] = []  # the actions that make sense now


class Editor:
    def __init__(self, storage: Storage, step: Step) -> None:
        self._storage, self._step, self._scope, self._selected = storage, step, step.scope, step.selected
        ids = {step.page, *(page_id for own in step.picks.values() for page_id, _, _ in own)}
        self._stored = {stored(one).capture_id: one for one in pages_with_ids(storage, ids) if is_readable(one)}
        if step.page not in self._stored:
            raise UsageError("That page can't be read. Choose another.")
        self._pages = {key: WholePage(stored(one).body.document()) for key, one in self._stored.items()}
        self._elements = {key: elements_of(page.document) for key, page in self._pages.items()}
        self._page, self._own = self._pages[step.page], self._stored[step.page]
        rule = rule_in_text(step.text) if step.text.strip() else Rule(step.name, (), self._own.crawl)
        names = {field.name for field in rule.fields}
        picks = {name: [self._pick(*one) for one in own if one[0] in self._pages] for name, own in step.picks.items()}
        self._draft = Draft(
            rule, {name: own for name, own in picks.items() if name in names}, lambda: self._similar.pages
        )

    def run(self) -> tuple[State, Sample | None]:
        step, draft = self._step, self._draft
        if step.action != "show":
            before = draft.rule
            self._act()
            is_changed = (before.fields, before.each) != (draft.rule.fields, draft.rule.each)
            if draft.rule.fields and (step.action == "scope" or (is_changed and step.action != "fields")):
                self._apply_scope()
        if not draft.rule.fields:
            return State("", step.name, {}, self._scope if step.action == "scope" else None), None
        text = step.text if step.action == "show" else as_toml(replace(draft.rule, name=step.name.strip()))
        rule = rule_in_text(text)
        sample = sample_of(self._storage, replace(rule, match=None), None, [self._own])
        return self._state(text, rule, sample), sample

    def _act(self) -> None:
        step, draft = self._step, self._draft
        if step.action == "fields":
            self._edit_fields(step.fields)
        elif step.action == "rows":
            draft.set_rows(is_list=step.value == "items")
        elif step.action == "offer":
            draft.rule, self._selected = replace(offered_rule(step.value, self._page), crawl=draft.rule.crawl), None
            draft.picks.clear()
        elif step.action not in ("scope", "name"):
            self._act_on(self._pick(step.page, step.element, None))

    def _act_on(self, pick: Pick) -> None:
        action, draft, (page, element, _) = self._step.action, self._draft, pick
        if action == "click":
            self._selected = draft.click(value_at(page, element), self._selected)
        elif action == "example":
            draft.add_example(draft.field_named(self._selected).name, value_at(page, element))
        elif action == "parent":
            draft.take_parent(draft.field_named(self._selected).name, pick)
        elif action == "link" and (link := link_at(page, element)):
            self._selected = draft.click(link, None)
        elif action == "table" and (table := table_around(element)):
            draft.take_table(page, table)
            self._selected, self._scope = None, self._scope if self._scope == "crawl" else "page"
        else:
            raise UsageError(f"There is no {action} there.")

    def _edit_fields(self, rows: list[FieldRow]) -> None:
        """Renames, retypes and removes fields. What is wrong with the result is said when its text is read."""
        draft, rule = self._draft, self._draft.rule
        by_old_name = {row.was or row.name: replace(row, name=row.name.strip()) for row in rows}
        if not all(row.name for row in by_old_name.values()) or len({row.name.strip() for row in rows}) < len(rows):
            raise UsageError("Each field needs a name of its own.")
        fields = tuple(
            one if one.is_auto else replace(one, name=row.name, type=row.type)
            for one in rule.fields
            if (row := by_old_name.get(one.name, FieldRow(one.name) if one.is_auto else None))
        )
        key = [row.name for row in by_old_name.values() if row.is_key] + ["_url"] * ("_url" in rule.key)
        draft.rule = replace(rule, fields=fields, key=rule.key if {*key} == {*rule.key} else tuple(key))
        draft.picks = {by_old_name[name].name: own for name, own in draft.picks.items() if name in by_old_name}
        self._selected = row.name if (row := by_old_name.get(self._selected or "")) else None
        for field in fields:  # a link's text is no address
            picks = draft.picks.get(field.name, [])
            if field.type == "url" and picks and not picks[0].attribute and (link := link_at(*picks[0][:2])):
                draft.replace_picks(field.name, link)

    def _apply_scope(self) -> None:
        draft, rule = self._draft, self._draft.rule
        # Pages that are built alike seldom have the same table.
        self._scope = self._scope or ("page" if any(field.column for field in rule.fields) else "like")
        if self._scope == "like":
            draft.rule = self._similar.fitted(replace(rule, match=None))
        elif self._scope != "written":
            draft.rule = replace(rule, match=pattern_of(self._urls) if self._scope == "page" else None)
        if self._step.action == "scope":
            draft.rule = replace(draft.rule, crawl=self._own.crawl if self._scope != "written" else rule.crawl)

    @cached_property
    def _urls(self) -> list[str]:
        return [*dict.fromkeys(page.url for page in self._stored.values())]

    @cached_property
    def _similar(self) -> SimilarPages:
        near = Selection(after_url_id=max(0, stored(self._own).url_id - _NEIGHBOURS // 2))
        pages = pages_of_crawl(self._storage, crawl_named(self._storage.db, self._own.crawl), near)
        return SimilarPages(list(self._pages.values()), self._urls, islice(pages, _NEIGHBOURS), 0.3)

    def _pick(self, page_id: int, number: int | None, attribute: str | None) -> Pick:
        if number is None or not 0 <= number < len(self._elements[page_id]):
            raise UsageError("Click something in the page first. For JSON, write the rule in the TOML tab.")
        return Pick(self._pages[page_id], self._elements[page_id][number], attribute)

    def _state(self, text: str, rule: Rule, sample: Sample) -> State:
        ids = {page: key for key, page in self._pages.items()}
        numbers: dict[Any, int] = {one: at for own in self._elements.values() for at, one in enumerate(own)}
        scopes = scopes_of(rule, self._page)[:_MOST_MARKED]
        own, fields = {field.name: field for field in rule.fields}, []
        for name in sample.names:
            field, filled = own.get(name), sum(item.get(name) not in (None, []) for item in sample.items)
            row = FieldRow(name, field.type if field else "text", name in rule.key, is_own=False, filled=filled)
            if field and not field.is_auto:
                marks = [numbers[one] for scope in scopes for one in sources_of(field, scope) if one in numbers]
                row = replace(row, selector=selectors_as_toml(field), is_own=True, marks=marks)
            fields.append(row)
        picks = {
            name: [(ids[one.page], numbers[one.element], one.attribute) for one in own]
            for name, own in self._draft.picks.items()
        }
        state = State(text, rule.name, picks, self._scope_of(rule), fields=fields)
        state.items = [numbers[one.element] for one in scopes if one.is_item and one.element in numbers]
        state.row_count, state.is_list = len(sample.items), not rule.has_one_item_a_page
        state.is_covered = not rule.match or bool(Patterns([rule.match]).match(self._own.url))
        state.can = ["rows"] * (len(picks) == len(rule.fields))
        if chosen := next((one for one in fields if one.name == self._selected and one.is_own), None):
            picked = [number for key, number, _ in picks.get(chosen.name, ()) if key == self._step.page]
            state.selected, state.element = chosen.name, next(iter([*picked[::-1], *chosen.marks]), None)
            state.can += ["example", *self._actions_at(state.element, chosen.type)]
        return state

    def _scope_of(self, rule: Rule) -> Scope:
        if self._step.action != "show" and self._scope:
            return self._scope
        if rule.match is None:
            return "crawl" if rule.crawl == self._own.crawl else "written"
        return "page" if only_url_in(rule.match) == self._own.url else "like" if self._scope == "like" else "written"

    def _actions_at(self, number: int | None, kind: str) -> list[str]:
        if number is None:
            return []
        element = self._elements[self._step.page][number]
        has_link = kind != "url" or element.tag == "img"
        return [
            "parent",
            *["link"] * bool(has_link and link_at(self._page, element)),
            *["table"] * bool(table_around(element)),
        ]
