"""Tells an item that has left a site from one that trouble hides."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from keepnet.alerts.messages import Values
from keepnet.model import is_success
from keepnet.scraping.items import Items, own_names
from keepnet.scraping.saving import coverage
from keepnet.settings.rules.definition import Rule
from keepnet.store.reading.pages import Page, is_readable
from keepnet.store.reading.selection import Selection, pages_of_crawl, pages_of_run
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun
from keepnet.store.storage import Storage
from keepnet.wording import value_text

Pair = tuple[Values | None, Values | None]  # an item before and after
_SEVERAL = 3  # items that are unlikely to leave one page together, and leave it bare
_LEAST_IN_COMMON = 0.3  # of its words, that a page keeps if only its items went
_SAMPLE = 10


def is_filled(value: object) -> bool:
    return value not in (None, [])


def lost_fields(old: Values, new: Values) -> list[str]:
    return [name for name in old if is_filled(old[name]) and not is_filled(new[name])]


class Doubts:
    def __init__(self, storage: Storage, crawl: SavedCrawl, rule: Rule, views: Sequence[Selection]) -> None:
        self._storage, self._crawl, self._rule, self._views = storage, crawl, rule, views

    def bare_pages(self, pairs: list[Pair], items: Items, known: Collection[str]) -> list[str]:
        """Gives the URLs of pages that still answer, and have lost their items in a way that looks like trouble."""
        olds, names = defaultdict(list), own_names(items)
        for old, new in pairs:
            if old and (not new or (self._rule.has_one_item_a_page and lost_fields(old, new))):
                olds[old["_url"]].append(old)
        for item in items if olds else ():
            own = olds.get(item["_url"])
            if own and any(is_filled(item[name]) for name in names) and not self._is_notice(own[0], item, names):
                del olds[item["_url"]]
        return [
            url
            for url, lost in olds.items()
            if (page := self._page(1, url)) and (url in known or self._is_unexplained(page, lost))
        ]

    def missed_fields(self, pairs: list[Pair]) -> list[str]:
        """Gives the fields that some items lost, though their pages still show the values."""
        losses = defaultdict(list)
        for old, new in pairs:
            for name in lost_fields(old, new) if old and new else ():
                if old and new and old[name] not in new.values():  # as the old price is the price once a sale is over
                    losses[name].append((old[name], new["_url"]))
        return [
            name
            for name, lost in losses.items()
            if 2 * sum(_shows(self._page(1, url), value) for value, url in lost[:_SAMPLE]) > len(lost[:_SAMPLE])
        ]

    def failed_lists(self, run: SavedRun) -> list[str]:
        """Gives the pages of a list that failed in a run. An item that left another page may have moved to them."""
        pages = pages_of_run(self._storage, run.id) if not self._rule.has_one_item_a_page else ()
        failed = (self._page(1, page.url) for page in pages if not is_success(page.status))
        return [page.url for page in filter(coverage(self._rule), filter(None, failed))]

    def _is_notice(self, old: Values, new: Values, names: list[str]) -> bool:
        """Says whether a page's one item is now something else, such as the heading "Back soon" with no price."""
        has_kept_any = any(is_filled(old[name]) and value_text(old[name]) == value_text(new[name]) for name in names)
        return self._rule.has_one_item_a_page and bool(lost_fields(old, new)) and not has_kept_any

    def _is_unexplained(self, page: Page, lost: list[Values]) -> bool:
        """Says whether a page is another one altogether, or still shows an item that the rule no longer finds."""
        if len(lost) >= _SEVERAL or (was := self._page(0, page.url)) is None or _heading(was) != _heading(page):
            return True
        texts = [value for item in lost for name, value in item.items() if name != "_url" and isinstance(value, str)]
        if not self._rule.has_one_item_a_page and any(len(text) > 3 and _shows(page, text) for text in texts):
            return True
        words = set((was.text or "").split())
        is_other = len(words & set((page.text or "").split())) < _LEAST_IN_COMMON * len(words)
        return is_other or all(_shows(page, one) for name, one in lost[0].items() if name != "_url" and is_filled(one))

    def _page(self, side: int, url: str) -> Page | None:
        pages = pages_of_crawl(self._storage, self._crawl, dataclasses.replace(self._views[side], url=url))
        return next(filter(is_readable, pages), None)


def _heading(page: Page) -> str:
    """Gives a page's title and first heading, less the counts that they may have."""
    return re.sub(r"\d+", "", f"{page.title} {page.css('h1')[:1]}")


def _shows(page: Page | None, value: object) -> bool:
    text = " ".join(((page and page.text) or "").split())
    if isinstance(value, int | float):
        digits = r"[.,' ]?".join(re.sub(r"\D", "", value_text(value)))
        return re.search(rf"(?<![\d.,]){digits}(?:[.,]?0+)?(?![.,]?\d)", text) is not None
    return value_text(value[0] if isinstance(value, list) else value) in text
