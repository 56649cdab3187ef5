"""Gives a rule fallbacks, so that it answers on redesigned pages and gives on the old ones what it always gave."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from keepnet.page.extract.items import compiled
from keepnet.page.extract.matches import WholePage, text_of
from keepnet.page.extract.steps import alternatives_of
from keepnet.page.learning.rules import with_fallbacks
from keepnet.page.learning.scopes import Scope
from keepnet.page.mending.alignment import Alignment, OldItem, Tally, align, items_in, lists_holding
from keepnet.page.mending.fields import Option, options_for, rival_of
from keepnet.page.mending.verdicts import Case, Verdict, chain_of, wanted_in
from keepnet.sampling import spread
from keepnet.settings.rules.definition import Field, Rule, selectors_as_toml, selectors_of
from keepnet.wording import one_line

EACH = "each"
_MOST_ITEMS, _MOST_LISTS, _MOST_BARE, _MOST_TRIES, _CHANGES_SHOWN = 60, 6, 12, 24, 3
_NEAR_ENOUGH = (
    0.85  # of the highest resemblance to the old items. A list that is less like them has copies of their values
)
_SOME_LOST = 0.1  # of a field's values, at which it is worth looking for them


class Evidence(Struct, frozen=True):
    """What new selectors give on the items that were compared; or, with a `doubt`, why none was taken."""

    added: list[str] = []  # as TOML
    same: int = 0
    changed: int = 0
    empty: int = 0
    changes: list[
        tuple[str, str | None, str]
    ] = []  # the first few, each an item's key or URL, with the old and the new value
    doubt: str | None = None


class Redesign:
    """Pages as they were when a rule last worked, and as they were later."""

    def __init__(self, rule: Rule, pairs: Sequence[tuple[WholePage, WholePage]], earlier: Sequence[WholePage]) -> None:
        """The mended rule must give what it gave on the old pages, and on those that are `earlier`."""
        self.rule, self._before = rule, rule
        scopes = [(Scope(old), Scope(new)) for old, new in pairs]
        bare = [pair for pair in scopes if not any(self._rows_of(*pair))]
        pages = spread([pair for pair in scopes if pair not in bare], _MOST_LISTS if rule.each else _MOST_ITEMS)
        self._bare = spread(bare, _MOST_BARE)  # pages that gave nothing, and must go on doing so
        self._news = [new for _, new in (*pages, *self._bare)]
        self._olds = [*(old.page for old, _ in (*pages, *self._bare)), *earlier]
        self._all_rows = [one for old, new in pages for one in self._rows_of(old, new)]
        self._rows = spread(self._all_rows, _MOST_ITEMS)
        self._alignment = align(self._rows, rule.each)

    def mend(self, names: Sequence[str]) -> dict[str, Evidence]:
        """Changes `rule`. Gives evidence for `each` and for those of the fields that had broken."""
        found = {}
        if self.rule.each and not self._fits(self._alignment):
            found[EACH] = self._mend_each(self.rule.each)
            if found[EACH].doubt:
                return found
        for field in (one for one in self._before.fields if one.name in names):
            if evidence := self._mend_field(field):
                found[field.name] = evidence
        return found

    def _rows_of(self, old: Scope, new: Scope) -> Iterator[OldItem]:
        for item in items_in(old, self.rule.each):
            row = {
                field.name: one for field in self.rule.fields if not field.is_auto and (one := wanted_in(item, field))
            }
            if row and all(field.name in row for field in self.rule.fields if field.required and not field.is_auto):
                yield OldItem(item, row, new)

    def _fits(self, alignment: Alignment) -> bool:
        return 2 * len(alignment.pairs) >= len(self._rows) and not alignment.outside

    def _mend_each(self, each: Field) -> Evidence:
        tally, doubts = Tally(self._all_rows, self._bare), []
        tried = [(align(self._rows, one), one) for one in lists_holding(self._all_rows, tally)]
        tried = [pair for pair in tried if 2 * len(pair[0].pairs) >= len(self._rows)]
        least = _NEAR_ENOUGH * max((alignment.resemblance for alignment, _ in tried), default=0)
        tried.sort(key=lambda pair: (-len(pair[0].pairs), tally.faults(pair[1]), -self._count_kept(pair[0])))
        for alignment, new in (pair for pair in tried if pair[0].resemblance >= least):
            spelled, paired = selectors_as_toml(new), len(alignment.pairs)
            if alignment.outside:
                value = next(iter((old := alignment.outside[0]).row.values())).texts[0]
                doubts.append(f'{spelled} leaves out "{one_line(value, 60)}" on {old.new_page.document.url}')
            elif strays := tally.strays(new):
                doubts.append(f'{spelled} also finds "{one_line(text_of(strays[0]), 60)}", which was no item before.')
            elif alignment.items > 1.5 * len(self._all_rows) + 2:
                doubts.append(f"{spelled} finds {alignment.items:,} items for {len(self._all_rows):,}.")
            elif mended := next((one for one in _orders(each, [new]) if self._keeps_items(one, each, new)), None):
                self.rule, self._alignment = replace(self.rule, each=mended), alignment
                return Evidence([spelled], same=paired, empty=len(self._rows) - paired)
            else:
                doubts.append(f"{spelled} would change the items of earlier runs.")
        return Evidence(doubt=doubts[0] if doubts else "No list on the new pages holds the old items.")

    def _keeps_items(self, mended: Field, old: Field, new: Field) -> bool:
        sides = [*((Scope(page), old) for page in self._olds), *((page, new) for page in self._news)]
        return all(_roots(page, mended) == _roots(page, own) for page, own in sides)

    def _count_kept(self, alignment: Alignment) -> int:
        """Counts the values that the rule's fields give as before, in a few items."""
        fields = [field for field in self.rule.fields if not field.is_auto]
        return sum(wanted_in(old, one) == wanted_in(new, one) for old, new in alignment.pairs[:5] for one in fields)

    def _mend_field(self, field: Field) -> Evidence | None:
        """Gives None for a field that has not broken."""
        is_dropped = any(one.required for one in self.rule.fields) and not field.required
        bare = [] if self.rule.each or is_dropped else self._bare
        cases = [Case(field, old, new) for old, new in (*self._alignment.pairs, *bare)]
        valued = sum(case.before is not None for case in cases)
        if not valued:
            return None
        present = Option(chain_of(field), cases)
        present.judge()
        is_in_new_items = self.rule.each != self._before.each
        if not (_has_broken(present, valued) or (is_in_new_items and not present.is_sound)):
            return None
        # Once a sale is over, what was the old price stands where the price does.
        taken = [other.values for other in self._taken_by_others(field, cases)]
        options = [one for one in options_for(field.name, present) if one.values not in taken]
        for option in [one for one in options if one.is_sound][:_MOST_TRIES]:
            if rival := rival_of(option, options):
                return Evidence(doubt=_dispute(option, rival))
            if mended := self._verified(field, option):
                fields = tuple(mended if one.name == field.name else one for one in self.rule.fields)
                self.rule = replace(self.rule, fields=fields)
                return _evidence(option, self._name_of)
        return Evidence(doubt=_fault(options[0]) if options else "Its old values are not on the new pages.")

    def _name_of(self, case: Case) -> str:
        keys = (wanted_in(case.old, field) for field in self._before.fields if field.name in self.rule.key)
        return ", ".join(one.texts[0] for one in keys if one) or case.new.document.url

    def _taken_by_others(self, field: Field, cases: list[Case]) -> list[Option]:
        """Gives what the other fields find, of those that still work and whose values changed."""
        others = [one for one in self._before.fields if not one.is_auto and chain_of(one) != chain_of(field)]
        options = [Option(chain_of(one), [Case(one, case.old, case.new) for case in cases]) for one in others]
        return [one for one in options if one.unexpected and not any(case.is_still_there for case in one.unexpected)]

    def _verified(self, field: Field, option: Option) -> Field | None:
        """Runs the mended field as a rule would, and gives it if it answers as it should on both designs."""
        news, added = [page.page for page in self._news], [one.field for one in option.added]
        was = self._column(field, self._olds)
        wanted = self._column(with_fallbacks(field, option.chain), news)
        if sum(value not in (None, []) for value in wanted) < option.support:
            return None  # such as a number that is now written in a way that the rule's locale can't read
        return next(
            (
                one
                for one in _orders(field, added)
                if self._column(one, self._olds) == was and self._column(one, news) == wanted
            ),
            None,
        )

    def _column(self, field: Field, pages: Sequence[WholePage]) -> list[Any]:
        rule = compiled(replace(self.rule, fields=(replace(field, required=False),), auto=None, key=()))
        return [item[0] for page in pages for item in rule.extract(page.document).items]


def _has_broken(present: Option, valued: int) -> bool:
    """Says whether a field lost values, or gives others while its own are still on the page."""
    misled = sum(
        one is not None
        and case.before is not None
        and not case.is_as_expected(one)
        and (case.is_outdated(one) or case.is_misread(one) or case.has_moved(one))
        for case, one in zip(present.cases, present.found, strict=True)
    )
    return 2 * (present.lost + misled) > valued or present.counts[Verdict.MISSED] + misled > _SOME_LOST * valued


def _roots(page: Scope, each: Field) -> list[object]:
    return [item.root for item in items_in(page, each)]


def _orders(field: Field, added: list[Field]) -> list[Field]:
    """Gives a field with new selectors after its own, and with them first, for when its own now find something else."""
    own = [selectors_of(one) for one in alternatives_of(field)]
    return [with_fallbacks(field, chain) for chain in ([*own, *added], [*added, *own])]


def _spelled(option: Option) -> list[str]:
    return [selectors_as_toml(one.field) for one in option.added]


def _evidence(option: Option, name_of: Callable[[Case], str]) -> Evidence:
    changes = [
        (name_of(case), case.before and case.before.reading.text, one.reading.text)
        for case, one, verdict in zip(option.cases, option.found, option.verdicts, strict=True)
        if one and verdict is Verdict.CHANGED
    ]
    return Evidence(_spelled(option), option.counts[Verdict.SAME], len(changes), option.lost, changes[:_CHANGES_SHOWN])


def _fault(option: Option) -> str:
    best = f"The likeliest selector, {' or '.join(_spelled(option))},"
    for case, one, verdict in zip(option.cases, option.found, option.verdicts, strict=True):
        if one and verdict in (Verdict.WRONG, Verdict.STALE):
            return f'{best} {verdict.value}: "{one_line(one.reading.text, 60)}" on {case.new.document.url}'
    if option.is_sound:
        return f"{best} would change the values of earlier runs, or gives some that the rule can't read."
    return f"{best} gives the old value in only {option.support} of {len(option.cases)} items."


def _dispute(option: Option, rival: Option) -> str:
    at = option.first_dispute(rival) or 0
    sides = [
        f'{" or ".join(_spelled(one))} gives "{one_line(found.reading.text, 60)}"'
        for one in (option, rival)
        if (found := one.found[at])
    ]
    return f"{sides[0]} and {sides[1]} on {option.cases[at].new.document.url}, and either could be right."
