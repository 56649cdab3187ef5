"""From links to visits: scope, traps, de-duplication and depth. It runs within the commit's transaction.

Depth is the shortest distance. When a shorter way to a visited page turns up, its stored links are offered again.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from keepnet import clock
from keepnet.crawling.policy import Policy
from keepnet.page.links import Links
from keepnet.records import Role, Skip, Use
from keepnet.store import runs
from keepnet.store.captures import Capture, get_capture, get_links
from keepnet.store.database import Database
from keepnet.store.urls import add_url
from keepnet.store.visits import State, Via, Visit, Visits
from keepnet.urls.filters import without_params
from keepnet.urls.normal import MAX_LENGTH, host_of
from keepnet.urls.traps import Trail

log = logging.getLogger("keepnet")

_CACHED_URLS = 150_000
_MAX_SITEMAP_NESTING = 5
# No other link can change these.
_FINAL_SKIPS = (Skip.TRAP, Skip.ROBOTS, Skip.ROBOTS_UNAVAILABLE, Skip.THROTTLED, Skip.HOST_LIMIT, Skip.LIMIT)
_LINK_SKIPS = (Skip.TAGS, Skip.NOFOLLOW, Skip.RELATIVE)
_USE_OF_ROLE = (Use.MENTION, Use.REQUISITE, Use.PAGE, Use.SITEMAP)


class Way(NamedTuple):
    """How URLs were reached."""

    use: Use | Skip
    depth: int
    via: Via
    parent_id: int | None = None
    tag: str = "a"
    hops: int = 0
    trail: Trail | None = None


class Discovery:
    def __init__(self, db: Database, visits: Visits, policy: Policy, adopted: list[str]) -> None:
        self._db, self.visits, self._policy, self._adopted = db, visits, policy, list(adopted)
        self.on_queued: Callable[[Visit], None] = lambda visit: None
        self.has_revised = False  # a visit that was already reported has changed
        # For each manner of link, the least depth at which a URL was offered. The database behind it is exact.
        self._seen: dict[object, dict[str, int]] = defaultdict(dict)
        self._to_replay: deque[int] = deque()
        self._year = clock.to_datetime(clock.now()).year

    def offer(self, urls: list[str], way: Way) -> None:
        seen = self._seen[way.use, way.tag in ("frame", "iframe"), way.via is Via.START]
        depth, dropped = way.depth, self._policy.settings.drop_param
        for url in [url for url in urls if seen.get(url, depth + 1) > depth]:
            seen[url] = depth
            # A redirect that adds a parameter would otherwise lead back to itself.
            self._consider(without_params(url, dropped) if dropped and not way.hops else url, way)
        if len(seen) > _CACHED_URLS:
            # The older half goes; what every page links to is soon back.
            for url in list(seen)[: _CACHED_URLS // 2]:
                del seen[url]

    def follow(self, visit: Visit, capture: Capture, links: Links | None) -> None:
        """Offers all that a finished visit leads to."""
        self._follow(visit, capture, links)
        self.settle()

    def settle(self) -> None:
        while self._to_replay:
            if visit := self.visits.get(self._to_replay.popleft()):
                self.replay(visit)

    def replay(self, visit: Visit) -> None:
        if capture := get_capture(self._db, visit.capture_id):
            self._follow(visit, capture, get_links(self._db, capture.links_id))

    def ask_again(self, visit: Visit) -> None:
        """Its capture stands until the new one takes its place."""
        if visit.state == State.SKIPPED:
            visit.reason = visit.detail = None
        visit.state, visit.returns = State.QUEUED, visit.returns + 1
        self.visits.save(visit)
        self.on_queued(visit)
        self.has_revised = True

    def _follow(self, visit: Visit, capture: Capture, links: Links | None) -> None:
        if capture.redirect is not None and capture.error is None:
            self._follow_redirect(visit, capture.redirect)
        if links is None or visit.role == Role.PROBE or visit.reason is not None:
            return
        trail = Trail(visit.url, links.urls, links.gist, self._year, self.visits.spend)
        reads_sitemaps = visit.via == Via.START or visit.role == Role.SITEMAP or self._policy.settings.sitemaps
        for group in links.groups:
            use = self._policy.use_of(group, nofollow=links.nofollow)
            # HTML that came back for an image is not crawled.
            if use is None or (visit.role == Role.REQUISITE and group.tag != "css"):
                continue
            if use is Use.SITEMAP:
                way = Way(use, 0, Via.SITEMAP, visit.url_id, hops=visit.hops + 1)
            elif use is Use.ENTRY:
                way = Way(use, 1, Via.ENTRY, visit.url_id)
            else:
                way = Way(
                    use,
                    visit.depth + (group.use is not Use.REQUISITE or use is Use.PAGE),
                    Via.LINK,
                    visit.url_id,
                    group.tag,
                    0,
                    trail,
                )
            if way.via is Via.LINK or (reads_sitemaps and way.hops <= _MAX_SITEMAP_NESTING):
                # A page that links to itself has not been found by a link.
                self.offer(
                    [url for url in group.urls if url != visit.url] if visit.via == Via.ENTRY else group.urls, way
                )

    def _follow_redirect(self, visit: Visit, target: str) -> None:
        via = Via(visit.via) if visit.via in (Via.ENTRY, Via.GUESS, Via.SITEMAP) else Via.REDIRECT
        if visit.via == Via.START and self._policy.may_adopt(target):
            via = Via.START
            if self._policy.site.add(target):
                self._adopted.append(target)
                runs.note_adopted(self._db, self.visits.run_id, self._adopted)
                self._seen.clear()
        use = Use.MENTION if visit.reason is not None else _USE_OF_ROLE[visit.role]
        self._consider(target, Way(use, visit.depth, via, visit.url_id, hops=visit.hops + 1))
        self._return_with_cookie(visit, target)

    def _return_with_cookie(self, visit: Visit, target: str) -> None:
        """A chain that leads back to where it began is no loop if it set a cookie on the way."""
        first = step = self.visits.find(target)[1]
        has_cookie = False
        for _ in range(self._policy.settings.max_redirects):
            capture = get_capture(self._db, step.capture_id) if step and step.state == State.DONE else None
            if first is None or step is None or capture is None or capture.redirect is None:
                return
            has_cookie = has_cookie or capture.sets_cookie
            if step.url_id == visit.url_id:
                if has_cookie and not first.returns:
                    self.ask_again(first)
                return
            step = self.visits.find(capture.redirect)[1]

    def _consider(self, url: str, way: Way) -> None:
        if isinstance(way.use, Skip):
            verdict: Role | Skip = way.use
        else:
            verdict = Role.PAGE if way.via is Via.START else self._policy.judge(url, way.use, way.depth, way.tag)
        url = url[: MAX_LENGTH + 1]
        url_id, visit = self.visits.find(url)
        if visit is None:
            self._enter(url_id or add_url(self._db, url), url, way, verdict)
        elif visit.state != State.SKIPPED:
            if isinstance(verdict, Role):
                self._improve(visit, way, verdict)
        elif visit.reason not in _FINAL_SKIPS or (way.via is Via.START and visit.reason == Skip.TRAP):
            is_nearer = way.depth < visit.depth or (visit.reason in _LINK_SKIPS and verdict not in _LINK_SKIPS)
            if isinstance(verdict, Role) or is_nearer:
                self._enter(visit.url_id, url, way, verdict, visit.is_linked)

    def _enter(self, url_id: int, url: str, way: Way, verdict: Role | Skip, was_linked: bool = False) -> None:
        is_linked = was_linked or way.via in (Via.START, Via.LINK, Via.REDIRECT)
        visit = Visit(
            url_id, url, host_of(url), State.SKIPPED, 0, way.depth, way.parent_id, way.via, way.hops, is_linked
        )
        if isinstance(verdict, Skip):
            visit.reason = verdict
        elif verdict > Role.PROBE and way.trail and (trap := self._trap_in(way.trail, url)):
            visit.reason, visit.detail = Skip.TRAP, trap
        else:
            visit.state, visit.role = State.QUEUED, verdict
        self.visits.save(visit)
        if visit.state == State.QUEUED:
            self.on_queued(visit)
        else:
            log.debug("skipped (%s) %s", visit.reason, url)

    def _trap_in(self, trail: Trail, url: str) -> str | None:
        allowed = self._policy.site.not_a_trap
        return None if allowed and allowed.match(url) else trail.trap_in(url)

    def _improve(self, visit: Visit, way: Way, role: Role) -> None:
        # Being named as an image or in passing brings a page's own links no nearer.
        is_nearer = role >= min(visit.role, Role.PAGE) and (
            way.depth < visit.depth or role > visit.role or (way.via is Via.START and visit.via != Via.START)
        )
        is_newly_linked = not visit.is_linked and way.via in (Via.LINK, Via.REDIRECT)
        if not is_nearer and not is_newly_linked:
            return
        visit.is_linked = visit.is_linked or is_newly_linked
        if is_nearer:
            if visit.via != Via.START:
                visit.depth, visit.parent_id, visit.via = way.depth, way.parent_id, way.via
            visit.role = max(visit.role, role)
            if visit.state == State.DONE:
                self._to_replay.append(visit.url_id)
                self.has_revised = True
        self.visits.save(visit)
