"""What changed between two runs: first the pages, and then the items of each saved rule."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import msgspec

from keepnet import clock
from keepnet.api.lists.parts import Cursor, Entry, Listing, Row
from keepnet.api.stores import Store, storage_of, warn_of_quarantines
from keepnet.errors import ConflictError
from keepnet.history.changes import Comparison, change_between, paired_pages, pick_points
from keepnet.history.item_changes import changed_items
from keepnet.store.reading.pages import stored
from keepnet.store.reading.positions import Snapshot, snapshot_of
from keepnet.store.rows.crawls import crawl_named
from keepnet.store.rows.rules import rules_for_crawl


class Change(msgspec.Struct, kw_only=True):
    """A page has `url` and `diff`, the lines of its text in the unified format. An item has the rest."""

    kind: Literal["page", "item"]
    change: str  # added, changed or removed
    url: str | None = None
    method: str | None = None
    request_body: str | None = None
    diff: list[str] | None = None
    rule: str | None = None
    key: dict[str, Any] | None = None
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None


def changes(
    store: Store, name: str, sides: tuple[object, object], only: str | None, start: Cursor, *, main: bool
) -> Listing:
    storage = storage_of(store)
    crawl, comparison = crawl_named(storage.db, name), Comparison(views=["main_text"] * main)
    rules = [] if only == "pages" else sorted(rules_for_crawl(storage.db, name), key=lambda saved: saved.id)
    warn_of_quarantines(storage.db, name)
    if start.subject:
        sides = (_side(start, 0), _side(start, 1))
    points = pick_points(storage, crawl, *sides)
    numbers = [point.run.number if point.run else 0 for point in points]
    versions = (*numbers, *(saved.id for saved in rules))
    if start.subject and start.versions[2:] != versions[2:]:
        raise ConflictError("A rule has been changed meanwhile. Begin again, without the cursor.")
    snapshot = snapshot_of(storage, name, start.snapshot and Snapshot(*start.snapshot))
    before, after = (replace(point.view, through_capture_id=snapshot.capture_id) for point in points)

    def cursor(rule_id: int, url_id: int, skip: int) -> Cursor:
        times = (points[0].at, points[1].at, None)
        return Cursor(skip=skip, position=(rule_id, 0, url_id), versions=versions, snapshot=snapshot, times=times)

    def entries() -> Iterator[Entry]:
        first_rule_id, _, url_id = start.position
        views = (replace(view, after_url_id=url_id) for view in (before, after))
        for old, new in paired_pages(storage, crawl, *views) if only != "items" and not first_rule_id else ():
            pair, row = change_between(old, new, comparison), None
            if pair:
                request = {key: getattr(pair.page, key) for key in ("url", "method", "request_body")}
                row = _row(kind="page", change=pair.change, diff=pair.lines(), **request)
            yield row, cursor(0, max(stored(page).url_id for page in (old, new) if page), 0)
        for saved in (one for one in rules if one.id >= first_rule_id):
            skip, rule = start.skip * (saved.id == first_rule_id), msgspec.structs.replace(saved.rule, crawl=name)
            for count, item in enumerate(islice(changed_items(storage, rule, before, after), skip, None), skip + 1):
                url = (item.after or item.before or {}).get("_url")
                yield _row(kind="item", url=url, **msgspec.structs.asdict(item)), cursor(saved.id, 0, count)

    def warnings() -> list[str]:
        comparison.warn()
        return []

    facts = {"from_run": numbers[0] or None, "to_run": numbers[1] or None}
    return Listing(lambda: Change.__struct_fields__, entries(), facts, warnings)


def _side(start: Cursor, index: int) -> object:
    at, number = start.times[index], next(iter(start.versions[index:]), 0)
    return number if at is None else clock.to_datetime(at)


def _row(**values: Any) -> Row:
    return msgspec.structs.asdict(Change(**values))
