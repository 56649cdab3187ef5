"""Decides whether a run is believed. A bad day must not erase a site, and a lasting change must come through."""

from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from keepnet.crawling.run.absences import left_out_by_settings
from keepnet.model import QuarantineCause, is_success
from keepnet.settings.crawl import CrawlSettings
from keepnet.store import Database
from keepnet.store.reading.view import Replacement, count_pages, replacements, view_before
from keepnet.store.rows.runs import Quarantine, SavedRun, runs_of
from keepnet.store.rows.tallies import tally_of
from keepnet.wording import plural

_LEAST_LOSS = 10  # pages
_RUNS_THAT_AGREE, _OVER_AT_LEAST = 3, 86_400_000
_AGREEMENT = 0.8  # the share of the pages that either of two runs lost, that both did
_LOOKS_COUNTED = 50_000

# Counts the items that saved rules find in a run, up to a number.
ItemCounter = Callable[[SavedRun, int], int]


class _Loss(NamedTuple):
    gone: set[int]  # URL IDs that were no longer reached
    unanswered: set[int]  # now an error or a redirect
    blanked: set[int]  # now one and the same page, such as a notice of maintenance

    @property
    def urls(self) -> set[int]:
        return self.gone | self.unanswered | self.blanked


def quarantine_of(
    db: Database, run: SavedRun, settings: CrawlSettings, count_items: ItemCounter, now: int
) -> Quarantine | None:
    """Judges a run whose marks of what is gone have been written."""
    if run.is_accepted:
        return None
    pages = sum(count for ending, count in tally_of(db, run.id).endings() if is_success(ending.status))
    if pages < settings.min_pages:
        cause = QuarantineCause.MIN_PAGES
        reason = f"{plural(pages, 'page')} answered, and --min-pages is {settings.min_pages:,}"
    elif settings.min_items and (items := count_items(run, settings.min_items)) < settings.min_items:
        cause = QuarantineCause.MIN_ITEMS
        reason = f"saved rules found {plural(items, 'item')}, and --min-items is {settings.min_items:,}"
    else:
        return _quarantine_for_loss(db, run, settings.max_loss, now)
    return Quarantine(cause, reason, is_withheld=count_pages(db, view_before(run)) > 0)


def has_lasted(runs: int, since: int, now: int) -> bool:
    """Says whether what so many runs in a row have seen is to be believed."""
    return runs >= _RUNS_THAT_AGREE and now - since >= _OVER_AT_LEAST


def _quarantine_for_loss(db: Database, run: SavedRun, max_loss: float, now: int) -> Quarantine | None:
    if run.number == 1 or len(urls := (loss := _loss_in(db, run)).urls) < _LEAST_LOSS:
        return None
    if len(urls) <= max_loss * (pages := count_pages(db, view_before(run))):
        return None
    left_out = len(left_out_by_settings(db, run, loss.gone))
    lost, pages = len(urls) - left_out, pages - left_out
    if lost < _LEAST_LOSS or lost <= max_loss * pages or _is_confirmed(db, run, urls, now):
        return None
    ways = {
        "no longer linked": len(loss.gone) - left_out,
        "now an error or a redirect": len(loss.unanswered),
        "now all alike": len(loss.blanked),
    }
    detail = ", ".join(f"{count:,} {way}" for way, count in ways.items() if count)
    reason = f"it would lose {lost:,} of {pages:,} pages ({detail}), and --max-loss is {100 * max_loss:g}%"
    return Quarantine(QuarantineCause.MAX_LOSS, reason, is_withheld=True)


def _loss_in(db: Database, run: SavedRun) -> _Loss:
    loss, first_looks, counts = _Loss(set(), set(), set()), dict[object, object](), Counter[object]()
    for one in replacements(db, run):
        if not one.is_page:
            (loss.gone if one.is_gone else loss.unanswered).add(one.url_id)
        elif _looks_new(one) and first_looks.setdefault(one.new_look, one.old_look) != one.old_look:
            counts[one.new_look] += 1
        if len(first_looks) > _LOOKS_COUNTED + 2 * len(counts):  # a look that many pages share is soon met again
            first_looks = {look: first_looks[look] for look in counts}
    if shared := {look for look, count in counts.items() if count + 1 >= _LEAST_LOSS}:
        loss.blanked.update(one.url_id for one in replacements(db, run) if _looks_new(one) and one.new_look in shared)
    return loss


def _looks_new(replacement: Replacement) -> bool:
    return replacement.is_page and replacement.new_look != replacement.old_look


def _is_confirmed(db: Database, run: SavedRun, lost: set[int], now: int) -> bool:
    before = (earlier for earlier in runs_of(db, run.crawl_id) if earlier.id < run.id)
    in_a_row = list(takewhile(lambda earlier: earlier.quarantined_by == QuarantineCause.MAX_LOSS, before))
    for count, first in enumerate(in_a_row, 1):
        if has_lasted(count + 1, first.started_at, now):
            others = (_loss_in(db, earlier).urls for earlier in in_a_row[:count])
            return all(len(lost & other) >= _AGREEMENT * len(lost | other) for other in others)
    return False
