"""Saves results in batches: once their records are durable, their captures, links and done marks commit together.

Links are queued ahead of that where they are very many, or where records are durable only now and then, as on S3. That
loses nothing: if a page's commit never comes, it is still queued, and they are found again.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.referrals import unpack_referred
from keepnet.crawling.frontier.shard import Changes, Shard
from keepnet.crawling.messages import Durable, Report, Result
from keepnet.crawling.render.xhr import save_xhr
from keepnet.model import Standing, State
from keepnet.page.linking.links import unpack_links
from keepnet.store import Database
from keepnet.store.archive.writer import Checkpoint, commit_checkpoints
from keepnet.store.rows import runs
from keepnet.store.rows.activity import Activity
from keepnet.store.rows.captures import Capture, drop_captures, get_packed_links
from keepnet.store.rows.pending import PendingCapture, save_captures
from keepnet.store.rows.urls import add_urls, save_bodies
from keepnet.store.rows.visits import Visit

_PERIOD = 0.25
_MOST_LINKS = 100_000  # in one transaction

Finished = tuple[Visit, Result]
NewPages = dict[int, bytes | None]  # the fields of --with, by capture ID
Observer = Callable[[NewPages], None]


class Commit(NamedTuple):
    """What one transaction did."""

    queued: list[Visit]
    released: list[Visit]  # the claims whose results are now in the store
    pages: NewPages
    replaced: list[Capture]  # by a second answer to the same visit
    checkpoints: dict[int, list[Checkpoint]]  # by fetcher


class _Batch(NamedTuple):
    serial: int
    finished: list[Finished]
    asides: list[tuple[str, str | None, PendingCapture]]


class Committer:
    def __init__(
        self, db: Database, run: runs.SavedRun, discovery: Discovery, shard: Shard, *, follows_ahead: bool
    ) -> None:
        self._db, self._run, self._discovery, self._shard = db, run, discovery, shard
        self._activity, self._follows_ahead = Activity(db, run.id), follows_ahead
        self._held_back: dict[int, deque[tuple[int, Finished]]] = defaultdict(deque)  # with links, and not yet durable
        self._unfollowed: deque[Finished] = deque()  # results whose links are to be queued next
        self._unfollowed_links = 0
        self._batches: dict[int, deque[_Batch]] = defaultdict(deque)  # by fetcher
        self._durable: dict[int, list[Durable]] = {}
        self._committed_at = self._rested_at = time.monotonic()

    @property
    def is_empty(self) -> bool:
        return not (self._unfollowed or self._durable or any(self._batches.values()))

    @property
    def uncommitted(self) -> int:
        return sum(len(batch.finished) for batches in self._batches.values() for batch in batches)

    @property
    def is_behind(self) -> bool:
        """Says whether more links wait than one transaction takes."""
        return self._unfollowed_links > _MOST_LINKS

    def add(self, fetcher: int, report: Report, finished: list[Finished]) -> None:
        for host in report.throttled_hosts:
            self._activity.note_throttling(host)
        if finished or report.asides:
            self._batches[fetcher].append(_Batch(report.serial, finished, report.asides))
        for visit, result in finished:
            if result.new_link_count or (result.pending and result.pending.capture.redirect):
                self._held_back[fetcher].append((report.serial, (visit, result)))
        if self._follows_ahead:
            self._release_links(fetcher, report.serial)

    def note_durable(self, fetcher: int, durable: Durable) -> None:
        self._durable.setdefault(fetcher, []).append(durable)
        self._release_links(fetcher, durable.serial)

    def drop(self, fetcher: int) -> list[Finished]:
        """Forgets the uncommitted results of a fetcher that died, and gives them."""
        self._durable.pop(fetcher, None)
        self._held_back.pop(fetcher, None)
        return [finished for batch in self._batches.pop(fetcher, ()) for finished in batch.finished]

    def needs_sync(self, *, is_starved: bool, is_idle: bool) -> bool:
        """Says whether the run is waiting for the fetchers to make their results durable."""
        if is_idle and not self._unfollowed:
            return True
        return is_starved and time.monotonic() > self._rested_at and any(self._held_back.values())

    def due_in(self, *, is_starved: bool, is_idle: bool) -> float:
        """Gives the seconds to the next commit. A starved host brings it forward, to a third of the time at most."""
        if not (self._unfollowed or self._durable):
            return _PERIOD
        if is_idle or self.is_behind:
            return 0
        due = self._committed_at + _PERIOD
        return (min(due, self._rested_at) if is_starved and self._unfollowed else due) - time.monotonic()

    def commit(self) -> Commit:
        started, commit = time.monotonic(), Commit([], [], {}, [], {})
        self._db.check_room()
        with self._db.transaction(runs.topic_of(self._run.id)):
            self._discovery.load_adopted()
            self._follow_links()
            commit.queued.extend(self._discovery.settle())
            spent = [] if self._unfollowed else self._save_durable(commit)
            commit.queued.extend(self._discovery.settle())
            self._shard.on_commit(Changes(commit.queued, spent, list(commit.pages)))
            self._activity.save()
        self._committed_at = time.monotonic()
        self._rested_at = self._committed_at + 2 * (self._committed_at - started)
        return commit

    def _release_links(self, fetcher: int, serial: int) -> None:
        held = self._held_back[fetcher]
        while held and held[0][0] <= serial:
            self._unfollowed.append(finished := held.popleft()[1])
            self._unfollowed_links += finished[1].new_link_count

    def _follow_links(self) -> None:
        room = _MOST_LINKS
        while self._unfollowed and room > 0:
            visit, result = self._unfollowed.popleft()
            room -= result.new_link_count
            self._unfollowed_links -= result.new_link_count
            if (pending := result.pending) and pending.capture.redirect and not pending.capture.error:
                self._discovery.follow_redirect(visit, pending.capture)
            if result.new_link_count:
                referred = unpack_referred(result.new_links, result.new_link_count)
                self._discovery.offer_links(visit.url, referred, partial(self._all_links, pending), result.gist)

    def _all_links(self, pending: PendingCapture | None) -> list[str]:
        packed = pending and (pending.links or get_packed_links(self._db, pending.capture.links_id))
        return unpack_links(packed).urls() if packed else []

    def _save_durable(self, commit: Commit) -> list[Visit]:
        """Saves the rows of all durable results, and gives the visits that got their first capture."""
        finished, asides = [], []
        for fetcher, marks in self._durable.items():
            batches = self._batches[fetcher]
            while batches and batches[0].serial <= marks[-1].serial:
                finished += batches[0].finished
                asides += batches.popleft().asides
            commit.checkpoints[fetcher] = [mark.checkpoint for mark in marks if mark.checkpoint]
            commit_checkpoints(self._db, commit.checkpoints[fetcher])
        self._durable = {}
        url_ids = add_urls(self._db, (key for key, _, _ in asides))
        save_bodies(self._db, {key: body for key, body, _ in asides if body is not None})
        save_captures(self._db, self._run.crawl_id, self._run.id, [(url_ids[key], one) for key, _, one in asides])
        return self._save_visits(finished, commit) if finished else []

    def _save_visits(self, finished: list[Finished], commit: Commit) -> list[Visit]:
        db, run, discovery = self._db, self._run, self._discovery
        # Read again, since a shorter path to one may have been found while it was in flight.
        current = discovery.visits.get_all([claim.url_id for claim, _ in finished])
        commit.replaced.extend(
            drop_captures(db, run.id, [one.capture_id for one in current.values() if one.capture_id])
        )
        captured = [(claim.url_id, result.pending) for claim, result in finished if result.pending]
        capture_ids, spent, to_replay, to_follow = iter(save_captures(db, run.crawl_id, run.id, captured)), [], [], []
        for claim, result in finished:
            visit = current[claim.url_id]
            commit.released.append(claim)
            visit.note, visit.detail = result.note, result.detail
            if (pending := result.pending) is None:
                visit.state, visit.capture_id, visit.reason = State.SKIPPED, None, result.skip
                continue
            if visit.capture_id is None:
                spent.append(visit)
            visit.state, visit.reason, visit.capture_id = State.DONE, claim.reason, (capture_id := next(capture_ids))
            if pending.capture.standing != Standing.ASIDE:
                commit.pages[capture_id] = result.views
                self._activity.note(visit.host, pending.capture, pending.size)
            # Its fetcher chose its links by the claim as it was; and a redirect may close a chain with a cookie.
            is_as_claimed = (claim.depth, claim.role, claim.via) == (visit.depth, visit.role, visit.via)
            if discovery.reads_pages and (claim.meta, claim.is_in_series) != (visit.meta, visit.is_in_series):
                to_follow.append(visit)
            elif not is_as_claimed or result.scope_version != discovery.scope_version or pending.capture.redirect:
                to_replay.append(visit)
        discovery.visits.save(current.values())
        for claim, result in finished:
            if result.xhr:
                commit.pages.update(dict.fromkeys(save_xhr(db, run, discovery, current[claim.url_id], result.xhr)))
        for visit in to_replay:
            discovery.replay(visit)
        for visit in to_follow:
            discovery.follow_again(visit)
        return spent
