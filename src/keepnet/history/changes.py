"""What was added, changed and removed between two runs."""

import difflib
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from keepnet import clock
from keepnet.errors import NotFoundError, UsageError
from keepnet.history.item_changes import ADDED, CHANGED, REMOVED, ItemChange, changed_fields, changed_items
from keepnet.history.points import Point, point_in
from keepnet.model import Kind, is_success
from keepnet.page.comparing import comparable_texts, has_part
from keepnet.page.document import WHOLE, Document, Part
from keepnet.page.views import MAIN_VIEWS
from keepnet.settings.rules.definition import Rule
from keepnet.store.reading.bodies import Body, NoTextError
from keepnet.store.reading.coverage import shortfall_of
from keepnet.store.reading.pages import Page, source_of, stored
from keepnet.store.reading.selection import Selection, pages_of_crawl
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.rules import rules_for_crawl
from keepnet.store.rows.runs import runs_of
from keepnet.store.storage import Storage
from keepnet.wording import plural

log = logging.getLogger("keepnet")

# difflib's time grows with the square of this.
_MOST_LINES = 5000


class PageChange(Struct, frozen=True):
    url: str
    change: str
    diff: list[str]  # of the text, in the unified format; empty unless the page changed
    method: str
    request_body: str | None


class Diff(Struct, frozen=True):
    """Where a side is a time, its run is the last that had begun by then, or None."""

    crawl: str
    from_run: int | None
    to_run: int | None
    pages: list[PageChange]
    items: list[ItemChange]
    from_time: datetime | None = None
    to_time: datetime | None = None


class Comparison:
    """Compares two versions of a page by what they say.

    A new token in the markup is no change. A file that has no text is compared by its bytes.
    """

    def __init__(self, part: Part = WHOLE, views: Sequence[str] = ()) -> None:
        """`part` is what the command names. The crawl's settings have the rest."""
        self._part, self._views = part, views
        self._unmatched: dict[str, list[str]] = {}  # URLs, for each selector
        self._unread: dict[str, str] = {}  # why, for each URL

    def diff(self, old: Page, new: Page) -> Callable[[], list[str]] | None:
        """Gives None if they say the same, and otherwise a way to get the lines that differ."""
        if stored(old).content_id == stored(new).content_id:
            return None
        wants_main = bool(MAIN_VIEWS & {*self._views})
        sources = [source_of(page, self._part, with_template=wants_main) for page in (old, new)]
        documents, part = [self._document(source.body) for source in sources], sources[1].part
        if part.selector is not None and not any(has_part(document, part.selector) for document in documents):
            self._unmatched.setdefault(part.selector, []).append(new.url)
            part = part._replace(selector=None)
        # What is template on either side is so on both, or a change to the template would show on every page.
        before, after = comparable_texts(documents, part, self._views, {*sources[0].template, *sources[1].template})
        has_new_title = part.selector is None and old.title != new.title
        titles = [[f"Title: {page.title}"] if has_new_title and page.title else [] for page in (old, new)]
        if before and after and before.normal_form == after.normal_form and titles[0] == titles[1]:
            return None
        if (before is None) != (after is None) and self._unread.keys() & {source.body.url for source in sources}:
            return list  # or all of the one side's text would seem to have come or gone
        olds, news = titles[0] + (before.lines if before else []), titles[1] + (after.lines if after else [])
        return lambda: _changed_lines(olds, news, str.strip) or _changed_lines(olds, news, str.rstrip)

    def warn(self) -> None:
        for selector, urls in self._unmatched.items():
            log.warning(
                "--content-selector %s finds nothing on %s such as %s, so all of their text was compared.",
                selector,
                plural(len(urls), "page"),
                urls[0],
            )
        for url, problem in self._unread.items():
            log.warning("%s was compared by its bytes: %s.", url, problem)

    def _document(self, body: Body) -> Document:
        try:
            return body.readable()
        except NoTextError as error:
            self._unread[body.url] = str(error)
            return Document(body.url, b"", Kind.OTHER)


class PagePair(NamedTuple):
    change: str
    page: Page  # the newer one
    earlier: Page | None = None  # of one that changed
    lines: Callable[[], list[str]] = list


def changed_pages(
    storage: Storage, crawl: SavedCrawl, before: Selection, after: Selection, comparison: Comparison
) -> Iterator[PagePair]:
    """Yields what differs between two views."""
    for old, new in paired_pages(storage, crawl, before, after):
        if change := change_between(old, new, comparison):
            yield change
    comparison.warn()


def change_between(old: Page | None, new: Page | None, comparison: Comparison) -> PagePair | None:
    if old and new:
        return PagePair(CHANGED, new, old, lines) if (lines := comparison.diff(old, new)) else None
    return PagePair(ADDED, new) if new else PagePair(REMOVED, old) if old else None


def paired_pages(
    storage: Storage, crawl: SavedCrawl, before: Selection, after: Selection
) -> Iterator[tuple[Page | None, Page | None]]:
    """Yields each URL's page in two views.

    Both views come in the order of their URLs' IDs, so they are merged and neither is held.
    """
    olds, news = (
        (page for page in pages_of_crawl(storage, crawl, view) if is_success(page.status)) for view in (before, after)
    )
    old, new = next(olds, None), next(news, None)
    while old or new:
        if old and (new is None or stored(old).url_id < stored(new).url_id):
            yield old, None
            old = next(olds, None)
        elif new and (old is None or stored(new).url_id < stored(old).url_id):
            yield None, new
            new = next(news, None)
        else:
            yield old, new
            old, new = next(olds, None), next(news, None)


def has_same_text(old: Page, new: Page) -> bool:
    return Comparison().diff(old, new) is None


def diff_runs(
    storage: Storage,
    crawl: SavedCrawl,
    sides: tuple[object, object],
    rule: Rule | None,
    comparison: Comparison,
    fields: Sequence[str] = (),
) -> Diff:
    """With `fields`, it compares only those, and no pages."""
    points = pick_points(storage, crawl, *sides)
    before, after = (point.view for point in points)
    first, second = (point.run.number if point.run else None for point in points)
    times = [None if point.at is None else clock.to_datetime(point.at) for point in points]
    rules = [rule] if rule else [saved.rule for saved in rules_for_crawl(storage.db, crawl.name)]
    rules = [replace(one, crawl=crawl.name) for one in rules]
    if fields:
        changed = changed_fields(storage, rules, before, after, fields)
        return Diff(crawl.name, first, second, [], list(changed), *times)
    pages = [
        PageChange(page.url, change, lines(), page.method, page.request_body)
        for change, page, _, lines in changed_pages(storage, crawl, before, after, comparison)
    ]
    items = [change for one in rules for change in changed_items(storage, one, before, after)]
    return Diff(crawl.name, first, second, pages, items, *times)


def pick_points(storage: Storage, crawl: SavedCrawl, first: object, second: object) -> tuple[Point, Point]:
    runs, read = runs_of(storage.db, crawl.id), partial(point_in, storage.db, crawl, end_of_day=True)
    later = Point(next(iter(runs), None)) if second is None else read(second, "--to")
    before_it = (run for run in runs if later.run and run.id < later.run.id and not run.is_withheld)
    earlier = Point(next(before_it, None)) if first is None else read(first, "--from")
    if later.run is None and later.at is not None:
        raise NotFoundError(f"{crawl.name} has nothing from {clock.iso(later.at)} or before. Give --to a later time.")
    if later.run is None or earlier == Point(None):
        again = f"Run it again: keepnet crawl --name {crawl.name}" if crawl.starts else "Give --from a time."
        raise NotFoundError(f"{crawl.name} has no earlier run to compare with. {again}")
    if earlier == later:
        own = f"run {later.run.number}" if later.at is None else "a time"
        raise UsageError(f"That compares {own} with itself. Give --from an earlier run or time.")
    if earlier.run is None:
        log.warning("%s has nothing from the time in --from or before, so all of it counts as added.", crawl.name)
    if later.at is None and (shortfall := shortfall_of(storage.db, crawl, later.run)):
        log.warning("%s The pages that it did not get count as unchanged.", shortfall)
    return earlier, later


def _changed_lines(old: list[str], new: list[str], trimmed: Callable[[str], str]) -> list[str]:
    before, after = ([trimmed(line) for line in lines if line.strip()] for lines in (old, new))
    if max(len(before), len(after)) > _MOST_LINES:  # lines that merely moved are then not shown
        gone, come = Counter(before) - Counter(after), Counter(after) - Counter(before)
        return [f"-{line}" for line in gone.elements()] + [f"+{line}" for line in come.elements()]
    changes = difflib.unified_diff(before, after, n=1, lineterm="")
    return ["@@" if line.startswith("@@") else line for line in list(changes)[3:]]
