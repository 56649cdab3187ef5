"""Tells why a run did not reach a URL: the site has dropped it, it lies behind trouble, or settings leave it out."""

from collections import deque
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from keepnet.crawling.frontier.referrals import AS_WRITTEN, SeenCache, redirected, referrals_in
from keepnet.crawling.run.request import saved_policy, scope_of
from keepnet.crawling.scope.policy import Policy
from keepnet.model import Role, Skip, State
from keepnet.page.linking.links import unpack_links
from keepnet.store import Database
from keepnet.store.reading.view import unreached_urls
from keepnet.store.rows.captures import previous_capture
from keepnet.store.rows.runs import SavedRun, runs_of
from keepnet.store.rows.urls import UrlIds
from keepnet.store.rows.visits import Visit, Visits
from keepnet.urls.filters import without_params


def gone_urls(db: Database, run: SavedRun) -> set[int]:
    """Gives the IDs of the URLs that a complete run no longer reached, other than those behind trouble."""
    if gone := set(unreached_urls(db, run)):
        gone.difference_update(url_id for url_id, _ in hidden_by_trouble(db, run))
    return gone


def hidden_by_trouble(db: Database, run: SavedRun) -> Iterator[tuple[int, Visit]]:
    """Yields the ID of each URL that gave trouble, or that one of those used to lead to, with the troubled visit."""
    walk = _Walk(db, run)
    for troubled in Visits(db, run.id).troubled():
        yield troubled.url_id, troubled
        yield from ((url_id, troubled) for url_id in walk.behind(troubled))


def left_out_by_settings(db: Database, run: SavedRun, gone: Iterable[int]) -> set[int]:
    """Gives those of the gone URLs that the run would have missed even if the site had stayed as it was."""
    if not _has_new_scope(db, run):
        return set()
    walk, left_out = _Walk(db, run), set(gone)
    for visit in Visits(db, run.id).followed():
        left_out.difference_update(walk.behind(visit))
    return left_out


def _has_new_scope(db: Database, run: SavedRun) -> bool:
    """Says whether any of the runs that make up the view before this one had other settings or start URLs."""
    for earlier in _believed_before(db, run):
        if (scope_of(earlier.settings), earlier.starts.fingerprint) != (scope_of(run.settings), run.starts.fingerprint):
            return True
        if earlier.is_complete:
            break
    return False


def _believed_before(db: Database, run: SavedRun) -> list[SavedRun]:
    return [earlier for earlier in runs_of(db, run.crawl_id) if earlier.id < run.id and not earlier.is_withheld]


class _Walk:
    """Crawls the links that pages had before a run, under that run's settings, to where the run itself did not come."""

    def __init__(self, db: Database, run: SavedRun) -> None:
        self._db, self._run, self._visits = db, run, Visits(db, run.id)
        self._policy: Policy = saved_policy(db, run)
        for earlier in _believed_before(db, run):  # a start URL that gave trouble has not said where it redirects to
            for url in earlier.adopted if earlier.starts.fingerprint == run.starts.fingerprint else ():
                self._policy.site.add(url)
        self._seen = SeenCache()
        self._depths: dict[int, int] = {}

    def behind(self, start: Visit) -> Iterator[int]:
        """Yields the IDs of URLs, other than those that an earlier call has given."""
        queue = deque([replace(start, reason=None)])
        while queue:
            steps = {step.url: step for step in self._steps_from(queue.popleft())}
            url_ids = UrlIds(self._db, steps).found
            known = self._visits.get_all(url_ids.values())
            for url, url_id in url_ids.items():
                if self._is_new(step := replace(steps[url], url_id=url_id), known.get(url_id)):
                    self._depths[url_id] = step.depth
                    queue.append(step)
                    yield url_id

    def _is_new(self, step: Visit, own: Visit | None) -> bool:
        if own is not None and own.reason in (Skip.ROBOTS, Skip.TRAP):
            return False
        depths = [self._depths.get(step.url_id), own.depth if own and own.state == State.DONE else None]
        is_limited = self._policy.settings.depth is not None  # only then does a shorter way lead further
        return all(depth is None or (is_limited and step.depth < depth) for depth in depths)

    def _steps_from(self, visit: Visit) -> Iterator[Visit]:
        previous = previous_capture(self._db, self._run.crawl_id, visit.url_id, self._run.started_at - 1)
        if previous and previous.capture.redirect:
            key, body = redirected(visit, previous.capture)
            yield replace(visit, url=key, body=body)
        if previous is None or not previous.packed_links:
            return
        for referral, urls in referrals_in(unpack_links(previous.packed_links), visit, self._policy):
            if isinstance(referral.use, Skip):
                continue
            for link in self._seen.take_new(urls, referral):
                url = without_params(link, self._policy.settings.drop_param) if referral.via not in AS_WRITTEN else link
                if isinstance(role := self._policy.judge(url, referral.use, referral.depth, referral.tag), Role):
                    body = referral.details.body if referral.details else None
                    yield replace(
                        visit, url=url, body=body, role=role, depth=referral.depth, via=referral.via, hops=referral.hops
                    )
