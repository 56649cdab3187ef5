"""Says what a finished run has probably missed, and what would reach it."""

from collections.abc import Iterator
from contextlib import suppress

from keepnet.crawling.run.explanations import NOTES
from keepnet.errors import StoreError
from keepnet.model import Kind, Note, Use
from keepnet.page.linking.links import ADDED_TAGS, FOLLOW_TAG
from keepnet.page.missed import flags_for_button, flags_for_json
from keepnet.settings.following import following_in
from keepnet.store.reading.pages import Page, is_readable, pages_with_ids, stored
from keepnet.store.rows.captures import first_and_last_captures, get_links
from keepnet.store.rows.runs import SavedRun
from keepnet.store.rows.visits import Visits
from keepnet.store.storage import Storage
from keepnet.urls.keys import request_line
from keepnet.wording import plural

# Lists are near the start, and a series stops at the end. Reading every page again would slow every crawl.
_FIRST, _LAST = 25, 5
_LARGEST = 2 * 1024**2


def notices_of(storage: Storage, run: SavedRun) -> list[str]:
    notices = list(_noted(Visits(storage.db, run.id)))
    capture_ids = first_and_last_captures(storage.db, run.id, _FIRST, _LAST)
    pages = [page for page in pages_with_ids(storage, capture_ids) if is_readable(page)]
    with suppress(StoreError):  # advice is not worth failing a run for
        notices += _proposals(storage, run, pages, is_all=len(capture_ids) < _FIRST + _LAST and not notices)
    return notices


def _noted(visits: Visits) -> Iterator[str]:
    for note in Note:
        count, first = visits.noted(note, 1)
        for visit in first:
            others = f" (and {plural(count - 1, 'other page')})" * (count > 1)
            has_lines = "\n" in (visit.detail or "")
            sentence = NOTES[note].sentence(None if has_lines else visit.detail)
            yield f"{request_line(visit.url, visit.body)}{others}: {sentence}" + f"\n{visit.detail}" * has_lines


def _proposals(storage: Storage, run: SavedRun, pages: list[Page], *, is_all: bool) -> list[str]:
    following, found, has_followed, paged = following_in(run.settings), {}, False, set()
    for page in pages:
        links, body = get_links(storage.db, stored(page).links_id), stored(page).body
        tags = {group.tag for group in (links.groups if links else ()) if group.use is not Use.XHR} & set(ADDED_TAGS)
        has_followed |= FOLLOW_TAG in tags
        path = page.url.partition("?")[0]
        if tags and body.kind is Kind.TEXT:
            paged.add(path)
        if body.size > _LARGEST or path in paged:  # the last page of a series has no link either
            continue
        name = request_line(page.url, page.request_body)
        if body.kind is Kind.TEXT and "json" not in found and not (following.next or following.acts or has_followed):
            if flags := flags_for_json(body.document(), page.request_body):
                guess = " (see the API's docs for the parameter's name)" * ("--next" in flags)
                found["json"] = f"{name} seems to have a next page. Try: {flags}{guess}"
        elif "button" not in found and not (following.acts or following.reads_pages) and (flags := _button(page)):
            found["button"] = f"{name} has a button that seems to load more. Try: {flags}"
    if following.selectors and is_all and pages and not has_followed:
        found["follow"] = (
            f"--follow {following.selectors[0]} found no URL on any page. Try it with `keepnet scrape --field`."
        )
    return list(found.values())


def _button(page: Page) -> str | None:
    return flags_for_button(stored(page).body.document()) if stored(page).body.kind is not Kind.TEXT else None
