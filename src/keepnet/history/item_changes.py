"""Which of a rule's items were added, changed and removed between two views. Only the differences are held."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from keepnet.errors import UsageError, did_you_mean
from keepnet.scraping.items import Items, headings_of, own_names
from keepnet.settings.rules.definition import Rule
from keepnet.store.reading.selection import Selection
from keepnet.store.storage import Storage
from keepnet.wording import plural

log = logging.getLogger("keepnet")

ADDED, CHANGED, REMOVED = "added", "changed", "removed"
Item = dict[str, Any]
Sides = tuple[list[Item], list[Item]]  # before and after


class ItemChange(Struct, frozen=True):
    rule: str
    key: dict[str, Any]
    change: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


def changed_items(storage: Storage, rule: Rule, before: Selection, after: Selection) -> Iterator[ItemChange]:
    return changes_between(rule, sides_of(storage, rule, before, after))


def changed_fields(
    storage: Storage, rules: Sequence[Rule], before: Selection, after: Selection, fields: Sequence[str]
) -> Iterator[ItemChange]:
    """Yields the changes that touch some fields, with those fields alone beside the key."""
    sides = [sides_of(storage, rule, before, after) for rule in rules]
    known = {name.lower(): name for one in sides for name in own_names(one[0])}
    if stray := next((name for name in fields if name.lower() not in known), None):
        hint = did_you_mean(stray, known.values()) or " Save one that has, or name its file with --rule."
        raise UsageError(f"--field: no rule for this crawl has a field {stray}.{hint}")
    for rule, own in zip(rules, sides, strict=True):
        names = own_names(own[0])
        wanted = [name for name in names if name.lower() in map(str.lower, fields)]
        # Items that are known by all their fields are known here by those that are asked for.
        keys = wanted if key_names_of(rule, names) is names else key_names_of(rule, names)
        if wanted and keys is wanted:
            log.warning("%s has no `key`, so a changed value shows as one removed and one added.", rule.name)
        compared = [name for name in names if name in (*keys, *wanted)]
        yield from changes_between(rule, own, compared) if wanted else ()


def sides_of(storage: Storage, rule: Rule, before: Selection, after: Selection) -> list[Items]:
    """Gives the items of two views, with the same columns."""
    headings = [*dict.fromkeys(name for one in (before, after) for name in headings_of(Items(storage, rule, one)))]
    return [Items(storage, rule, selection, headings=headings) for selection in (before, after)]


def key_names_of(rule: Rule, names: Sequence[str]) -> Sequence[str]:
    """Without a key, a page's one item is known by its URL, a product by its own, and any other by all its fields."""
    by_default = ["_url"] if rule.has_one_item_a_page else ["_url", "url", "name"] if rule.auto == "product" else names
    if stray := next((name for name in rule.key if name not in (*names, "_url")), None):
        raise UsageError(f"{rule.name}: key: no table has a column {stray}.{did_you_mean(stray, names)}")
    return rule.key or by_default


def changes_between(rule: Rule, sides: list[Items], only: Sequence[str] = ()) -> Iterator[ItemChange]:
    names = only or own_names(sides[0])
    key_names = key_names_of(rule, names)
    unmatched, key_hashes, run_numbers = _cancel_equals(sides, names, key_names)
    # An item that has moved off a page that failed is still in that page's old answer.
    if rule.key and any(stale := [_superseded(*side) for side in zip(key_hashes, run_numbers, strict=True)]):
        current = [_without(items, own, key_names) for items, own in zip(sides, stale, strict=True)]
        unmatched, key_hashes, _ = _cancel_equals(current, names, key_names)
    repeated = _repeated(key_hashes[0]) | _repeated(key_hashes[1]) if rule.key else set()
    if repeated:
        log.warning(
            "%s: %s on more than one item. Those are paired only where one changed on a page; add to `key`.",
            rule.name,
            plural(len(repeated), "key") + (" is" if len(repeated) == 1 else " are"),
        )
    if failed := sum(items.health.failed + items.health.gaps.lost for items in sides):
        log.warning(
            "%s failed on %s, whose items are left out. `keepnet scrape` says why.", rule.name, plural(failed, "page")
        )
    for line in sides[1].health.gaps.cut_warnings():
        log.warning("%s: %s", rule.name, line)
    groups: dict[tuple[str, str | None], Sides] = defaultdict(lambda: ([], []))
    for side in (0, 1):
        for item in (item for items in unmatched.values() for item in items[side]):
            if not any(items.health.has_failed_on(item["_url"]) for items in sides):
                key = _spelled(item, key_names)
                groups[key, item["_url"] if hash(key) in repeated else None][side].append(item)
    for olds, news in groups.values():
        key_values = {name: (olds or news)[0][name] for name in key_names}
        if len(olds) == len(news) == 1:
            yield ItemChange(rule.name, key_values, CHANGED, olds[0], news[0])
        else:
            yield from (ItemChange(rule.name, key_values, REMOVED, old, None) for old in olds)
            yield from (ItemChange(rule.name, key_values, ADDED, None, new) for new in news)


def _cancel_equals(
    sides: Sequence[Iterable[Item]], names: Sequence[str], key_names: Sequence[str]
) -> tuple[dict[str, Sides], list["array[int]"], list["array[int]"]]:
    """Reads both sides in step. Gives the items that have no equal on the other, and every item's key hash and run."""
    run_numbers = [array("q"), array("q")]
    unmatched: dict[str, Sides] = {}
    key_hashes, compared = [array("q"), array("q")], list(dict.fromkeys([*names, *key_names]))
    for pair in zip_longest(*sides):
        for side, item in enumerate(pair):
            if item is None:
                continue
            key_hashes[side].append(hash(_spelled(item, key_names)))
            run_numbers[side].append(item["_run"])
            waiting = unmatched.setdefault(values := _spelled(item, compared), ([], []))
            if not waiting[1 - side]:
                waiting[side].append({name: item[name] for name in (*names, "_url")})
                continue
            waiting[1 - side].pop()
            if not waiting[1 - side]:
                del unmatched[values]
    return unmatched, key_hashes, run_numbers


def _superseded(key_hashes: "array[int]", run_numbers: "array[int]") -> set[tuple[int, int]]:
    """Gives the keys, each with a run, that a later run has too."""
    repeated = _repeated(key_hashes) if len(set(run_numbers)) > 1 else set()
    pairs = {pair for pair in zip(key_hashes, run_numbers, strict=True) if pair[0] in repeated}
    return pairs - set(dict(sorted(pairs)).items())


def _without(items: Items, stale: set[tuple[int, int]], key_names: Sequence[str]) -> Iterator[Item]:
    return (item for item in items if (hash(_spelled(item, key_names)), item["_run"]) not in stale)


def _spelled(item: Item, names: Sequence[str]) -> str:
    return repr([item[name] for name in names])


def _repeated(hashes: "array[int]") -> set[int]:
    import numpy

    values, counts = numpy.unique(numpy.frombuffer(hashes, numpy.int64), return_counts=True)
    return set(values[counts > 1].tolist())
