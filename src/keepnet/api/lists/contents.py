"""A store's pages, and a rule's items, as they stood when the list was begun."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from msgspec import structs

from keepnet.api.lists.parts import Cursor, Entry, Listing, Row
from keepnet.api.resources import attention
from keepnet.api.stores import Store, selection_in, storage_of
from keepnet.errors import ConflictError
from keepnet.output.pages import page_columns
from keepnet.scraping.health import Health
from keepnet.scraping.items import Items
from keepnet.scraping.samples import items_by_page
from keepnet.store import BATCH
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.positions import Position, Snapshot, pages_from, snapshot_of
from keepnet.store.reading.selection import Selection, WhichPages
from keepnet.store.rows.rules import SavedRule
from keepnet.wording import plural


def pages(store: Store, crawl: str, which: WhichPages, extras: Sequence[str], start: Cursor, wanted: int) -> Listing:
    """`wanted` is about how many rows will be taken."""
    (selection, fixed), names = _pinned(store, crawl, which, start, wanted), [name for name, _ in page_columns(extras)]
    found = pages_from(storage_of(store), crawl, selection, start.position)
    return Listing(lambda: names, ((row_of(page, names), _after(position, fixed)) for position, page in found))


def row_of(page: Page, names: Sequence[str]) -> Row:
    return {name: getattr(page, name) for name in names}


def items(store: Store, saved: SavedRule, which: WhichPages, start: Cursor, wanted: int) -> Listing:
    storage, rule = storage_of(store), saved.rule
    (selection, fixed), health = _pinned(store, rule.crawl, which, start, wanted), Health(rule)
    if start.subject and start.versions[:1] != (saved.id,):
        raise ConflictError(f"{rule.name} has been changed meanwhile. Begin again, without the cursor.")
    found = pages_from(storage, rule.crawl, selection, start.position)
    concerns = [] if start.subject else list(map(str, attention.of_rule(store, saved)))
    is_whole = False

    def entries() -> Iterator[Entry]:
        nonlocal is_whole
        while batch := {page: position for position, page in islice(found, selection.batch)}:
            with closing(items_by_page(storage, rule, saved.id, batch, health)) as made:
                for page, own in made:
                    versions, skip = (saved.id, stored(page).capture_id), start.skip * (batch[page] == start.position)
                    if skip and versions != start.versions:
                        raise ConflictError(f"{page.url} has another answer by now. Begin again, without the cursor.")
                    for count, item in enumerate(own[skip:], skip + 1):
                        yield item, structs.replace(fixed, position=batch[page], versions=versions, skip=count)
            yield None, _after(next(reversed(batch.values())), fixed, (saved.id,))
        is_whole = not start.subject

    def warnings() -> list[str]:
        empty = [name for name, count in health.fill_counts.items() if health.items and not count and not start.subject]
        lines = [f"{name}: it is empty in the first {plural(health.items, 'item')}." for name in empty]
        return concerns + lines + [line for line in health.warnings if is_whole or not line.startswith("No items")]

    return Listing(lambda: Items(storage, rule, selection, processes=1).columns, entries(), {}, warnings)


def _pinned(store: Store, crawl: str | None, which: WhichPages, start: Cursor, wanted: int) -> tuple[Selection, Cursor]:
    """Gives the pages as they stood when the list was begun, and what every cursor of it must carry for that."""
    chosen = selection_in(store, crawl, which)
    at, since, until = start.times if start.subject else (chosen.at, chosen.since, chosen.until)
    snapshot = snapshot_of(storage_of(store), crawl, start.snapshot and Snapshot(*start.snapshot))
    batch = max(20, min(BATCH, wanted + 10))
    selection = replace(chosen, at=at, since=since, until=until, through_capture_id=snapshot.capture_id, batch=batch)
    return selection, Cursor(snapshot=snapshot, times=(at, since, until))


def _after(position: Position, fixed: Cursor, versions: tuple[int, ...] = ()) -> Cursor:
    return structs.replace(fixed, position=(*position[:2], position[2] + 1), versions=versions)
