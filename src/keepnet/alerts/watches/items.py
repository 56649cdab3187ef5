"""Items that came, went or changed. What vanished in a redesign or behind a maintenance page is held, not removed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import msgspec
from msgspec.structs import replace

from keepnet.alerts.messages import Event, Values, trouble
from keepnet.alerts.watches.base import Baseline, Findings, Tick
from keepnet.alerts.watches.removals import Doubts, Pair, is_filled, lost_fields
from keepnet.history.item_changes import ADDED, CHANGED, REMOVED, changes_between, key_names_of, sides_of
from keepnet.scraping.emptiness import WHOLE_RULE, emptied, emptiness_notice
from keepnet.scraping.health import Health
from keepnet.scraping.items import Items, own_names, typed_columns
from keepnet.settings.rules.definition import Rule
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun
from keepnet.store.storage import Storage
from keepnet.wording import plural, value_text

_FAILED = "_failed"  # among what is known to be empty: pages of the list are failing


class ItemWatch:
    def __init__(self, storage: Storage, crawl: SavedCrawl, rule: Rule, tick: Tick) -> None:
        self._storage, self._crawl, self._rule, self._tick = storage, crawl, replace(rule, crawl=crawl.name), tick

    def start(self, run: SavedRun, now: Baseline) -> Baseline:
        return now

    def compare(self, before: Baseline, run: SavedRun, now: Baseline) -> Findings:
        rule, views = self._rule, [one.view(self._tick) for one in (before, now)]
        sides = sides_of(self._storage, rule, *views)
        pairs: list[Pair] = [(_plain(one.before), _plain(one.after)) for one in changes_between(rule, sides)]
        names = own_names(sides[1])
        keys = key_names_of(rule, names)
        newly_empty = emptied(sides[0].health, sides[1].health)
        fresh = [name for name in newly_empty if name not in before.empty]
        troubles = [trouble(emptiness_notice(rule.name, fresh))] if fresh else []
        if _hides_identity(newly_empty, keys, sides[0].health):
            return Findings(replace(before, empty=[*before.empty, *fresh]), troubles=troubles)
        held = [{name: one.get(name) for name in (*names, "_url")} for one in before.held]
        # What the baseline's view has for a page that was in trouble is no item.
        pairs = [(None if old and old["_url"] in before.empty else old, new) for old, new in pairs]
        pairs = _with_held(_paired_in_order([pair for pair in pairs if any(pair)], keys), held, sides[1], keys)
        doubts = Doubts(self._storage, self._crawl, rule, views)
        bare = doubts.bare_pages(pairs, sides[1], before.empty)
        if urls := [url for url in bare if url not in before.empty]:
            said = f"{rule.name} went empty on {plural(len(urls), 'page')}. Their items are not counted as removed."
            troubles.append(trouble(said, urls[0]))
        hidden, pairs = _split(pairs, set(bare))
        fields = [*newly_empty, *_still_empty(before.empty, pairs, sides[1].health)]
        if missed := [name for name in doubts.missed_fields(pairs) if name not in fields]:
            said = f"{', '.join(missed)} went empty on some pages that still show it. Run: keepnet mend {rule.name}"
            troubles.append(trouble(said))
        failed = doubts.failed_lists(run) if any(not new for _, new in pairs) else []
        if failed and _FAILED not in before.empty:
            said = f"{plural(len(failed), 'page')} failed, so items that left other pages are not counted as removed."
            troubles.append(trouble(said, failed[0]))
        events, held = _events(pairs, [*fields, *missed], keys, holds_removed=bool(failed))
        empty = [*dict.fromkeys([*fields, *missed, *bare, *[_FAILED] * bool(failed)])]
        unsent = {"_url", *(keys if rule.key or len(keys) < len(names) else ())}
        columns = [column for column in typed_columns(sides[1]) if column[0] in names]
        return Findings(replace(now, held=hidden + held, empty=empty), events, troubles, columns, frozenset(unsent))


def _split(pairs: list[Pair], bare: set[str]) -> tuple[list[Values], list[Pair]]:
    """Sets apart the old items that bare pages hide."""
    pairs = [(old, None if new and new["_url"] in bare else new) for old, new in pairs]
    hidden = [old for old, new in pairs if old and not new and old["_url"] in bare]
    return hidden, [(old, new) for old, new in pairs if new or (old and old["_url"] not in bare)]


def _still_empty(known: list[str], pairs: list[Pair], health: Health) -> list[str]:
    lost = {name for old, new in pairs if old and new for name in lost_fields(old, new)}
    return [name for name in known if name in lost or health.filled.get(name, 1) <= 0.1]


def _events(
    pairs: list[Pair], empty: list[str], keys: Sequence[str], *, holds_removed: bool
) -> tuple[list[Event], list[Values]]:
    """Gives the events, and the items to hold. A field that is `empty` keeps its old value, and is in no event."""
    events, held = [], []
    for old, new in pairs:
        if old and not new and holds_removed:
            held.append(old)
            continue
        if old and new and (lost := [name for name in lost_fields(old, new) if name in empty and name not in keys]):
            held.append(new | {name: old[name] for name in lost})
            old, new = ({name: value for name, value in side.items() if name not in lost} for side in (old, new))
        if not (old and new) or any(old[name] != new[name] for name in old if name != "_url"):
            events.append(_event(old, new, keys))
    return events, held


def _hides_identity(empty: list[str], keys: Sequence[str], before: Health) -> bool:
    """Says whether items can no longer be told apart, so that nothing can be said until the rule is mended."""
    return any(name == WHOLE_RULE or (name in keys and before.filled[name] >= 0.5) for name in empty)


def _plain(item: Values | None) -> Values | None:
    """Gives an item as JSON would. One with no value at all is none."""
    is_real = item and any(is_filled(value) for name, value in item.items() if name != "_url")
    return msgspec.to_builtins(item) if is_real else None


def _paired_in_order(pairs: list[Pair], keys: Sequence[str]) -> list[Pair]:
    """Pairs the items of a page that share a key, which `diff` shows as removed and added."""
    groups: dict[object, tuple[list[Values], list[Values]]] = defaultdict(lambda: ([], []))
    for old, new in pairs:
        if (item := old or new) and not (old and new):
            groups[repr([item[name] for name in (*keys, "_url")])][item is new].append(item)
    return [
        *(pair for pair in pairs if all(pair)),
        *(pair for sides in groups.values() for pair in zip_longest(*sides)),
    ]


def _with_held(pairs: list[Pair], held: list[Values], items: Items, keys: Sequence[str]) -> list[Pair]:
    """Compares the held items with today's, in place of what the baseline's view has for them."""

    def key_of(item: Values) -> str:
        return repr([item[name] for name in keys])

    wanted, names = set(map(key_of, held)), [*own_names(items), "_url"]
    current = defaultdict(list)
    kept = (one for one in items if key_of(msgspec.to_builtins({name: one[name] for name in keys})) in wanted)
    newest_first = sorted(kept if held else (), key=lambda one: -one["_run"])
    for item in filter(None, (_plain({name: one[name] for name in names}) for one in newest_first)):
        current[key_of(item)].append(item)

    def renewed() -> Iterator[Pair]:
        for old in held:
            same = current[key_of(old)]
            index = next((at for at, one in enumerate(same) if one["_url"] == old["_url"]), 0)
            yield old, same.pop(index) if same else None

    return [*renewed(), *((old, new) for old, new in pairs if (one := old or new) and key_of(one) not in wanted)]


def _event(old: Values | None, new: Values | None, keys: Sequence[str]) -> Event:
    item = new or old or {}
    parts = [item[name] for name in keys if is_filled(item[name])]
    key = parts[0] if len(parts) == 1 else ", ".join(map(value_text, parts))
    return Event(CHANGED if old and new else ADDED if new else REMOVED, key, item["_url"], old, new)
