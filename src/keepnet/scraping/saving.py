"""Saves a rule, having warned of what its new version would take from earlier runs."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import islice

from keepnet.errors import StoreError
from keepnet.page.extract.items import compiled
from keepnet.sampling import spread
from keepnet.settings.rules.definition import Rule
from keepnet.store.reading.pages import Page, is_readable, source_of, stored
from keepnet.store.reading.selection import pages_of_run
from keepnet.store.rows.crawls import crawls_covered
from keepnet.store.rows.rules import SavedRule, save_rule, saved_rules
from keepnet.store.rows.runs import runs_of
from keepnet.store.storage import Storage
from keepnet.urls.patterns import Patterns

log = logging.getLogger("keepnet")

_RUNS, _PAGES, _PAGES_TRIED = 30, 15, 200  # in all; with items in each run; read to find those


def save_with_warnings(storage: Storage, rule: Rule) -> SavedRule:
    warn_of_losses(storage, rule)
    return save_rule(storage.db, rule)


def warn_of_losses(storage: Storage, rule: Rule) -> None:
    for line in losses_of(storage, rule):
        log.warning("%s", line)


def losses_of(storage: Storage, rule: Rule) -> list[str]:
    """Says which fields the saved version fills in some runs, and this one would not. It goes by a sample."""
    saved = saved_rules(storage.db).get(rule.name)
    if saved is None or saved.rule == rule:
        return []
    fills_before, fills_after = _filler(saved.rule), _filler(rule)
    every_run = [
        (crawl, run)
        for crawl in crawls_covered(storage.db, saved.rule.crawl)
        for run in reversed(runs_of(storage.db, crawl.id))
    ]
    emptied = defaultdict[tuple[str, str], list[int]](list)
    for crawl, run in spread(every_run, _RUNS):
        before, after = Counter[str](), Counter[str]()
        tried = islice(filter(coverage(saved.rule), pages_of_run(storage, run.id)), _PAGES_TRIED)
        for page in islice(filter(fills_before, tried), _PAGES):
            before += fills_before(page)
            after += fills_after(page)
        for name in before:
            if 2 * after[name] < before[name]:
                emptied[crawl.name, name].append(run.number)
    return list(_sentences(rule, emptied))


def coverage(rule: Rule) -> Callable[[Page], bool]:
    match = Patterns([rule.match] if rule.match else [])
    return lambda page: (
        is_readable(page) and fnmatchcase(page.crawl, rule.crawl or "*") and bool(not match or match.match(page.url))
    )


def _filler(rule: Rule) -> Callable[[Page], Counter[str]]:
    """Gives a function that counts the values of each field on a page."""
    covers, known = coverage(rule), dict[tuple[int | None, int], Counter[str]]()

    def fills(page: Page) -> Counter[str]:
        if not covers(page):
            return Counter()
        if (key := (stored(page).content_id, stored(page).url_id)) not in known:
            try:
                source = source_of(page)
                items = compiled(rule).extract(source.body.document(), source.part).items
            except (ValueError, StoreError):  # which a scrape reports
                items = []
            pairs = (pair for item in items for pair in zip(rule.fields, item, strict=True))
            known[key] = Counter(field.name for field, value in pairs if value not in (None, []))
        return known[key]

    return fills


def _sentences(rule: Rule, emptied: dict[tuple[str, str], list[int]]) -> Iterator[str]:
    together = defaultdict[tuple[str, int, int], list[str]](list)
    for (crawl, name), numbers in emptied.items():
        together[crawl, numbers[0], numbers[-1]].append(name)
    for (crawl, first, last), names in together.items():
        runs = f"run {first}" if first == last else f"earlier runs, from {first} to {last},"
        yield (
            f"This version of {rule.name} would empty {', '.join(names)} in {runs} of {crawl}. "
            "To keep those values, keep the old selectors as fallbacks, as `keepnet mend` does."
        )
