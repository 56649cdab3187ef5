"""What was added, changed and removed between two runs."""

import difflib
import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from keepnet.errors import NotFoundError, UsageError
from keepnet.model import is_success
from keepnet.scraping.items import Items
from keepnet.settings.rules import Rule
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.rules import rules_for_crawl
from keepnet.store.rows.runs import SavedRun, run_numbered, runs_of
from keepnet.store.storage import Storage
from keepnet.wording import plural

log = logging.getLogger("keepnet")

ADDED, CHANGED, REMOVED = "added", "changed", "removed"
# difflib's time grows with the square of this.
_MOST_LINES = 5000


class PageChange(Struct, frozen=True):
    url: str
    change: str
    diff: list[str]  # of the text, in the unified format; empty unless the page changed


class ItemChange(Struct, frozen=True):
    rule: str
    key: dict[str, Any]
    change: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Diff(Struct, frozen=True):
    crawl: str
    from_run: int
    to_run: int
    pages: list[PageChange]
    items: list[ItemChange]


def changed_pages(
    storage: Storage, crawl: SavedCrawl, before: Selection, after: Selection, selector: str | None = None
) -> Iterator[tuple[str, Page | None, Page | None]]:
    """Yields what differs between two views.

    Both views come in the order of their URLs' IDs, so they are merged and neither is held.
    """
    olds, news = (
        (page for page in pages_of_crawl(storage, crawl, view) if is_success(page.status)) for view in (before, after)
    )
    old, new = next(olds, None), next(news, None)
    while old or new:
        if old and (new is None or stored(old).url_id < stored(new).url_id):
            yield REMOVED, old, None
            old = next(olds, None)
        elif new and (old is None or stored(new).url_id < stored(old).url_id):
            yield ADDED, None, new
            new = next(news, None)
        elif old and new:
            if not has_same_text(old, new, selector):
                yield CHANGED, old, new
            old, new = next(olds, None), next(news, None)


def has_same_text(old: Page, new: Page, selector: str | None = None) -> bool:
    """Compares two pages by their text.

    A new token or timestamp in the markup is no change. A file that has no text is compared by its bytes.
    """
    if stored(old).content_id == stored(new).content_id:
        return True
    texts = [stored(page).body.document().text(selector) for page in (old, new)]
    return texts[0] is not None and texts[0] == texts[1] and (selector is not None or old.title == new.title)


def diff_runs(
    storage: Storage, crawl: SavedCrawl, numbers: tuple[int | None, int | None], rule: Rule | None, selector: str | None
) -> Diff:
    first, second = _pick_runs(storage, crawl, *numbers)
    before, after = Selection(through_run_id=first.id), Selection(through_run_id=second.id)
    pages = [
        PageChange(page.url, change, text_diff(old, new, selector) if old and new else [])
        for change, old, new in changed_pages(storage, crawl, before, after, selector)
        if (page := new or old)
    ]
    rules = [rule] if rule else [saved.rule for saved in rules_for_crawl(storage.db, crawl.name)]
    items = [
        change for one in rules for change in _changed_items(storage, replace(one, crawl=crawl.name), before, after)
    ]
    return Diff(crawl.name, first.number, second.number, pages, items)


def _pick_runs(storage: Storage, crawl: SavedCrawl, first: int | None, second: int | None) -> tuple[SavedRun, SavedRun]:
    runs = runs_of(storage.db, crawl.id)
    later = run_numbered(storage.db, crawl, second) if second is not None else next(iter(runs), None)
    earlier = (
        run_numbered(storage.db, crawl, first)
        if first is not None
        else next((run for run in runs if later and run.id < later.id), None)
    )
    if later is None or earlier is None:
        raise NotFoundError(
            f"{crawl.name} has no earlier run to compare with. Run it again: keepnet crawl --name {crawl.name}"
        )
    if earlier.id == later.id:
        raise UsageError(f"That compares run {later.number} with itself. Give --from an earlier run.")
    return earlier, later


def text_diff(old: Page, new: Page, selector: str | None) -> list[str]:
    sides = []
    for page in (old, new):
        lines = (stored(page).body.document().text(selector) or "").splitlines()
        title = [f"Title: {page.title}"] if old.title != new.title and selector is None else []
        sides.append(title + [line.strip() for line in lines if line.strip()])
    before, after = sides
    if max(len(before), len(after)) > _MOST_LINES:  # lines that merely moved are then not shown
        gone, come = Counter(before) - Counter(after), Counter(after) - Counter(before)
        return [f"-{line}" for line in gone.elements()] + [f"+{line}" for line in come.elements()]
    changes = difflib.unified_diff(before, after, n=1, lineterm="")
    return ["@@" if line.startswith("@@") else line for line in list(changes)[3:]]


def _changed_items(storage: Storage, rule: Rule, before: Selection, after: Selection) -> Iterator[ItemChange]:
    names = [field.name for field in rule.fields]
    # Without a key, a page's one item is known by its URL, and any other by all of its fields.
    key_names = rule.key or (["_url"] if rule.each is None else names)

    sides = [Items(storage, rule, selection) for selection in (before, after)]
    rows = [list(items) for items in sides]
    if failed := sum(items.health.failed for items in sides):
        log.warning(
            "%s failed on %s, whose items are left out. `keepnet scrape` says why.", rule.name, plural(failed, "page")
        )

    def by_key(found: list[dict[str, Any]]) -> dict[tuple[str, int], dict[str, Any]]:
        repeats: Counter[str] = Counter()
        items = {}
        for item in found:
            if not any(side.health.has_failed_on(item["_url"]) for side in sides):
                key = repr([item[name] for name in key_names])
                repeats[key] += 1
                items[key, repeats[key]] = {name: item[name] for name in (*names, "_url")}
        return items

    olds, news = map(by_key, rows)
    for key, item in (olds | news).items():
        old, new = olds.get(key), news.get(key)
        if old is None or new is None or any(old[name] != new[name] for name in names):
            change = ADDED if old is None else REMOVED if new is None else CHANGED
            yield ItemChange(rule.name, {name: item[name] for name in key_names}, change, old, new)
