"""The runs that an import fills: one for each that an export names, and one for all else."""

import json
from collections.abc import Sequence

import msgspec

from keepnet import clock
from keepnet.errors import UsageError
from keepnet.model import Role, State, Via
from keepnet.page.extract.selectors import Selector
from keepnet.store import Database
from keepnet.store.rows import crawls, imports, runs
from keepnet.store.rows.start_lists import PackedStarts, add_start_list
from keepnet.store.rows.urls import add_urls
from keepnet.store.rows.visits import Visit, Visits
from keepnet.transfer.warcs.facts import CaptureFacts, CrawlFacts, RunFacts
from keepnet.urls.keys import route_in
from keepnet.urls.normal import NETWORK_SCHEMES, host_of, normalize


class ImportedRuns:
    """A run begins with its first new capture, so a file that is imported again makes none."""

    def __init__(self, db: Database, crawl: crawls.SavedCrawl) -> None:
        self._db, self._crawl = db, crawl
        self.facts: RunFacts | None = None
        self.numbers: list[int] = []
        self._settings = {name: value for name, value in crawl.settings.items() if name == "drop_param"}
        last = runs.last_run(db, crawl.id)
        self._is_new = last is None and not crawl.starts
        self._run = last if last and last.finished_at is None else None  # that of an import that was killed
        if self._run and self._run.starts:
            raise UsageError(f"{crawl.name} has an unfinished run. Finish it first, or import under another --name.")

    def take_settings(self, facts: CrawlFacts) -> None:
        """Has a new crawl read its pages as the one that was exported did."""
        if self._is_new:
            self._is_new = False
            for css in filter(None, [facts.content_selector, *facts.drop]):
                Selector(css)
            self._settings = msgspec.to_builtins(facts)
            crawls.save_crawl(self._db, crawls.CRAWL, self._crawl.name, PackedStarts([]), self._settings)

    def current(self) -> runs.SavedRun:
        """Gives the run that takes new captures. Call it within their transaction."""
        db, facts = self._db, self.facts
        if self._run and facts and self._run.started_at != facts.started_at:
            self._end(self._run, None)
        if self._run is None:
            starts, at = add_start_list(db, PackedStarts([])), facts.started_at if facts else clock.now()
            self._run = runs.begin_run(db, self._crawl.id, starts, self._settings, at)
            imports.number_run(db, self._run.id, facts.number if facts else 0)
        return self._run

    def add_visits(self, caught: Sequence[tuple[str, int, int, CaptureFacts | None]]) -> None:
        """Saves how each page was found. Each is given as its key, its URL's ID, its capture's ID and its facts."""
        found = [(key, url, own, facts) for key, url, own, facts in caught if facts and facts.depth is not None]
        visits, parents = Visits(self._db, self.current().id), [_parent_in(row[-1]) for row in found]
        parent_ids, new = add_urls(self._db, filter(None, parents)), {}
        known = visits.get_all({url_id for _, url_id, _, _ in caught}) if found else {}
        for (key, url_id, capture_id, facts), parent in zip(found, parents, strict=True):
            if url_id not in known:
                way = (facts.depth or 0, parent_ids.get(parent), facts.via or Via.IMPORT, 0, facts.via != Via.ENTRY)
                meta = None if facts.meta is None else json.dumps(facts.meta, ensure_ascii=False)
                visit = Visit(url_id, key, host_of(key), State.DONE, Role.PAGE, *way, capture_id=capture_id, meta=meta)
                new[url_id] = visit
        visits.save(new.values())

    def end(self, *, is_last: bool) -> None:
        """Ends the run that was being filled. One that a killed import left waits for its own records."""
        run, facts = self._run, self.facts
        is_own = run is not None and facts is not None and run.started_at == facts.started_at
        if run and (is_own or is_last):
            with self._db.transaction(f"crawl-{self._crawl.id}"):
                self._end(run, facts if is_own else None)

    def _end(self, run: runs.SavedRun, facts: RunFacts | None) -> None:
        """With no facts, a run has the times of its records. It is not known to be complete, so it removes no page."""
        db, self._run = self._db, None
        self.numbers.append(runs.run_with_id(db, run.id).number)
        if facts is None:
            return runs.end_run(db, run.id, None, is_complete=False, at=imports.date_run_by_captures(db, run.id))
        at = facts.finished_at or imports.last_capture_time(db, run.id)
        runs.end_run(db, run.id, facts.stopped_by, is_complete=facts.is_complete, at=at)
        if facts.quarantined_by and facts.quarantine:
            runs.set_quarantine(db, run.id, runs.Quarantine(facts.quarantined_by, facts.quarantine, facts.is_withheld))
        if facts.is_pruned:
            imports.mark_pruned(db, run.id)
        return None


def _parent_in(facts: CaptureFacts) -> str:
    url = normalize(facts.parent or "")
    return url + route_in(facts.parent or "") if url and url.startswith(NETWORK_SCHEMES) else ""
