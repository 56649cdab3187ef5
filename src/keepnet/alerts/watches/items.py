"""Items that came, went or changed. What vanished in a redesign or behind a maintenance page is held, not removed."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from keepnet.alerts.messages import Event, Values, trouble
from keepnet.alerts.watches.base import Baseline, Findings, Tick
from keepnet.history.item_changes import ADDED, CHANGED, REMOVED, changes_between, key_names_of, sides_of
from keepnet.scraping.emptiness import WHOLE_RULE, emptied, emptiness_notice
from keepnet.scraping.health import Health
from keepnet.scraping.items import Items, own_names, typed_columns
from keepnet.settings.rules import Rule
from keepnet.store.reading.pages import Page, is_readable
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun
from keepnet.store.storage import Storage
from keepnet.wording import plural, value_text

_SEVERAL = 3  # items that are unlikely to leave one page together, and leave it bare
_LEAST_IN_COMMON = 0.3  # of its words, that a page keeps if only its items went
Pair = tuple[Values | None, Values | None]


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
        still_empty = [name for name in before.empty if sides[1].health.filled.get(name, 1) <= 0.1]
        fields = [*dict.fromkeys([*newly_empty, *still_empty])]
        held = [{name: one.get(name) for name in (*names, "_url")} for one in before.held]
        pairs = _with_held(pairs, held, sides[1], keys)
        bare = self._bare_pages(pairs, sides[1], views, before.empty)
        if urls := [url for url in bare if url not in before.empty]:
            said = f"{rule.name} went empty on {plural(len(urls), 'page')}. Their items are not counted as removed."
            troubles.append(trouble(said, urls[0]))
        events, held = [], []
        for old, new in pairs:
            if old and not new and old["_url"] in bare:
                held.append(old)
                continue
            lost = [name for name in fields if old and new and not _is_filled(new[name]) and _is_filled(old[name])]
            if old and new and lost:
                held.append(new | {name: old[name] for name in lost})
                old = old | {name: new[name] for name in lost}
            if not (old and new) or any(old[name] != new[name] for name in names):
                events.append(_event(old, new, keys))
        hidden = {"_url", *(keys if rule.key or len(keys) < len(names) else ())}
        columns = [column for column in typed_columns(sides[1]) if column[0] in names]
        return Findings(replace(now, held=held, empty=[*fields, *bare]), events, troubles, columns, frozenset(hidden))

    def _bare_pages(self, pairs: list[Pair], items: Items, views: list[Selection], known: list[str]) -> dict[str, None]:
        """Gives the URLs of pages that still answer, and have lost all their items in a way that looks like trouble."""
        gone = defaultdict(list)
        for old, new in pairs:
            if old and not new:
                gone[old["_url"]].append(old)
        names = own_names(items)
        for item in items if gone else ():
            if any(_is_filled(item[name]) for name in names):
                gone.pop(item["_url"], None)
        bare: dict[str, None] = {}
        for url, lost in gone.items():
            was, page = (self._page(view, url) for view in views)
            if page and (url in known or len(lost) >= _SEVERAL or not was or _is_unexplained(was, page, lost)):
                bare[url] = None
        return bare

    def _page(self, view: Selection, url: str) -> Page | None:
        pages = pages_of_crawl(self._storage, self._crawl, dataclasses.replace(view, url=url))
        return next(filter(is_readable, pages), None)


def _hides_identity(empty: list[str], keys: Sequence[str], before: Health) -> bool:
    """Says whether items can no longer be told apart, so that nothing can be said until the rule is mended."""
    return any(name == WHOLE_RULE or (name in keys and before.filled[name] >= 0.5) for name in empty)


def _is_unexplained(old: Page, new: Page, lost: list[Values]) -> bool:
    """Says whether a page is another one altogether, or still shows an item that the rule no longer finds."""
    text, words = " ".join((new.text or "").split()), set((old.text or "").split())
    values = [value for item in lost for name, value in item.items() if name != "_url" and isinstance(value, str)]
    is_still_shown = any(len(value) > 3 and value in text for value in values)
    return is_still_shown or len(words & set(text.split())) < _LEAST_IN_COMMON * len(words)


def _is_filled(value: object) -> bool:
    return value not in (None, [])


def _plain(item: Values | None) -> Values | None:
    """Gives an item as JSON would. One with no value at all is none."""
    is_real = item and any(_is_filled(value) for name, value in item.items() if name != "_url")
    return msgspec.to_builtins(item) if is_real else None


def _with_held(pairs: list[Pair], held: list[Values], items: Items, keys: Sequence[str]) -> list[Pair]:
    """Compares the held items with today's, in place of what the baseline's view has for them."""

    def key_of(item: Values) -> str:
        return repr([item[name] for name in keys])

    wanted, names = set(map(key_of, held)), [*own_names(items), "_url"]
    current = defaultdict(list)
    for item in filter(None, (_plain({name: one[name] for name in names}) for one in items)) if held else ():
        if key_of(item) in wanted:
            current[key_of(item)].append(item)

    def renewed() -> Iterator[Pair]:
        for old in held:
            same = current[key_of(old)]
            index = next((at for at, one in enumerate(same) if one["_url"] == old["_url"]), 0)
            yield old, same.pop(index) if same else None

    return [*renewed(), *((old, new) for old, new in pairs if (one := old or new) and key_of(one) not in wanted)]


def _event(old: Values | None, new: Values | None, keys: Sequence[str]) -> Event:
    item = new or old or {}
    parts = [item[name] for name in keys if _is_filled(item[name])]
    key = parts[0] if len(parts) == 1 else ", ".join(map(value_text, parts))
    return Event(CHANGED if old and new else ADDED if new else REMOVED, key, item["_url"], old, new)
