"""A rule's rows for someone who is waiting: those of a few pages, or of as many as a moment allows."""

import time
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

from keepnet.procpool.pool import Pool
from keepnet.scraping.extraction import Extractor, columns_of, extract
from keepnet.scraping.health import Health
from keepnet.settings.rules.definition import CELLS, Rule
from keepnet.store.reading.pages import Page, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.storage import Storage
from keepnet.urls.generalizing import only_url_in

Cursor = tuple[int, int]  # a crawl's ID, and the ID of the last URL that was read in it
Item = dict[str, Any]
_LEAST_PAGES = 10


class Sample(NamedTuple):
    names: list[str]  # of the columns that come from the pages
    items: list[Item]
    health: Health
    onward: Cursor | None = None


def sample_of(storage: Storage, rule: Rule, rule_id: int | None, pages: Iterable[Page]) -> Sample:
    """Runs a rule in this process. With a `rule_id`, its work is kept."""
    health = Health(rule)
    return _collected(rule, list(items_on(storage, rule, rule_id, pages, health)), health)


def slice_of(storage: Storage, rule: Rule, rule_id: int | None, start: Cursor, most: int, seconds: float) -> Sample:
    """Gives the items of whole pages until there are enough or time is up, and where to go on."""
    deadline, health, only = time.monotonic() + seconds, Health(rule), only_url_in(rule.match)
    onward: Cursor | None = None

    def pages() -> Iterator[Page]:
        nonlocal onward
        crawls = sorted(crawls_covered(storage.db, rule.crawl), key=lambda crawl: crawl.id)
        for crawl in (crawl for crawl in crawls if crawl.id >= start[0]):
            selection = Selection(url=only, after_url_id=start[1] if crawl.id == start[0] else 0)
            for count, page in enumerate(pages_of_crawl(storage, crawl, selection)):
                is_enough = health.items >= most or (count >= _LEAST_PAGES and time.monotonic() > deadline)
                if is_enough and not (only and count):
                    onward = (crawl.id, stored(page).url_id - 1)
                    return
                yield page

    items = list(items_on(storage, rule, rule_id, pages(), health))
    return _collected(rule, items, health)._replace(onward=onward)


def items_on(
    storage: Storage, rule: Rule, rule_id: int | None, pages: Iterable[Page], health: Health
) -> Iterator[Item]:
    for _, items in items_by_page(storage, rule, rule_id, pages, health):
        yield from items


def items_by_page(
    storage: Storage, rule: Rule, rule_id: int | None, pages: Iterable[Page], health: Health
) -> Generator[tuple[Page, list[Item]], None, None]:
    names = [name for name, _ in columns_of(rule)]
    with Pool(extract, 0) as pool:
        for page, rows in Extractor(storage.db, rule, rule_id, pool).rows_by_page(pages, health):
            items = [dict(zip(names, row, strict=True)) for row in rows]
            yield page, [one.pop(CELLS) | one for one in items] if rule.auto == "table" else items


def _collected(rule: Rule, items: list[Item], health: Health) -> Sample:
    own = [field.name for field in rule.fields if not (field.is_auto and field.name == CELLS)]
    known = {name.lower() for name, _ in columns_of(rule)}
    headings = {name: None for item in items for name in item if name.lower() not in known}
    return Sample([*headings, *own], items, health)
