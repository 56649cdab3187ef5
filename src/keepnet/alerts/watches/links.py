"""Links that broke, broke in another way, or are broken no longer."""

from msgspec.structs import replace

from keepnet import clock
from keepnet.alerts.messages import Event, Values
from keepnet.alerts.watches.base import Baseline, Findings
from keepnet.checking.results import Link, Verdict
from keepnet.checking.saved import reported_links
from keepnet.history.item_changes import ADDED, CHANGED, REMOVED
from keepnet.store import NO_LIMIT, Database
from keepnet.store.rows.runs import SavedRun, newest_endings

LINK_COLUMNS = (("reason", "text"), ("status", "integer"), ("page", "text"), ("internal", "boolean"))


class LinkWatch:
    """Only a check's newest report is kept. For an earlier run, it shows the links that were already broken then."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def start(self, run: SavedRun, now: Baseline) -> Baseline:
        return replace(now, held=list(self._broken(run).values()))

    def compare(self, before: Baseline, run: SavedRun, now: Baseline) -> Findings:
        was, broken = {one["url"]: one for one in before.held}, self._broken(run)
        unverified = {link.url for link in self._links(run, Verdict.UNVERIFIED)}
        is_whole = run.stopped_by is None and newest_endings(self._db)[run.crawl_id][0] == run.id
        broken = {url: one for url, one in was.items() if url in unverified or not is_whole} | broken
        events = []
        for url in broken | was:
            old, new = was.get(url), broken.get(url)
            if not (old and new) or old["reason"] != new["reason"]:
                events.append(Event(CHANGED if old and new else ADDED if new else REMOVED, url, url, old, new))
        return Findings(replace(now, held=[*broken.values()]), events, columns=LINK_COLUMNS, hidden=frozenset({"url"}))

    def _links(self, run: SavedRun, verdict: Verdict) -> list[Link]:
        return [saved.link for _, saved in reported_links(self._db, run.crawl_id, verdict, 0, NO_LIMIT)]

    def _broken(self, run: SavedRun) -> dict[str, Values]:
        is_newest = newest_endings(self._db)[run.crawl_id][0] == run.id
        ended = clock.to_datetime(run.finished_at or 0)
        return {
            link.url: {"url": link.url, "reason": link.reason, "status": link.status}
            | {"page": min(link.places).page if link.places else None, "internal": link.internal}
            for link in self._links(run, Verdict.BROKEN)
            if not link.known and (is_newest or (link.broken_since and link.broken_since <= ended))
        }
