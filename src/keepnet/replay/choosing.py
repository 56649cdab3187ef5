"""Which capture of a URL stands for a time, and the versions that a reader can step between."""

from itertools import groupby
from typing import NamedTuple

from keepnet.model import Standing, is_trouble
from keepnet.store import Database
from keepnet.store.reading.timeline import TimelineEntry, timeline_of
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.urls.filters import without_params
from keepnet.urls.keys import without_fragment

_SOON = 3_600_000
_LONGEST_RUN = 86_400_000


class Version(NamedTuple):
    first: TimelineEntry
    last: TimelineEntry
    since: int  # the span of time in which it is shown, and the rest of its run too
    until: int | None


def find_timeline(db: Database, crawls: list[SavedCrawl], key: str) -> list[TimelineEntry]:
    """Gives what can stand for a URL, which a crawl may have known without its route or some of its parameters."""
    dropped = [name for crawl in crawls for name in crawl.settings.get("drop_param", ())]
    spellings = [one for url in (key, without_fragment(key)) for one in (url, without_params(url, dropped))]
    timelines = (timeline_of(db, (crawl.id for crawl in crawls), one) for one in dict.fromkeys(spellings))
    timeline = next(filter(None, timelines), [])
    if any(one.standing == Standing.ANSWER for one in timeline):  # what a script fetched of a page is not rendered
        timeline = [one for one in timeline if one.standing != Standing.ASIDE or not one.is_page]
    good = [one for one in timeline if one.is_gone or not _is_doubtful(one)]
    return good if any(not one.is_gone for one in good) else timeline


def choose(timeline: list[TimelineEntry], at: int, *, is_part: bool) -> TimelineEntry | None:
    """Gives a page as it stood at a time, and a part of a page as the same run found it, which is a little later."""
    if is_part:
        timeline = [one for one in timeline if not one.is_gone]
    before = next((one for one in reversed(timeline) if one.at <= at), None)
    after = next((one for one in timeline if one.at > at and not one.is_gone), None)
    if after is None or after.run_started_at > at:
        return before
    if not is_part and after.is_page:
        return before or (after if after.at - at < _SOON else None)
    return after if before is None or before.run_id != after.run_id or after.at - at < at - before.at else before


def versions_in(timeline: list[TimelineEntry]) -> list[Version]:
    groups = [list(own) for _, own in groupby(timeline, lambda one: (one.status, one.redirect, one.content_id))]
    versions = []
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        first, until = group[0], following[0].at if following else None
        end = first.run_finished_at or first.at
        is_within = first.at < end < min(first.at + _LONGEST_RUN, until or end + 1)
        versions.append(Version(first, group[-1], end if is_within else first.at, until))
    return versions


def _is_doubtful(entry: TimelineEntry) -> bool:
    return entry.standing == Standing.TROUBLE or is_trouble(entry.status) or entry.status in (206, 304)
