"""Turns links into visits: scope, traps, de-duplication and depth. Call it within a transaction on the run.

Depth is the shortest distance. When a shorter path to a visited page turns up, its stored links are offered again.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from keepnet import clock
from keepnet.crawling.following.position import Position
from keepnet.crawling.frontier.meta import MetaChooser
from keepnet.crawling.frontier.referrals import AS_WRITTEN, Referral, Referred, SeenCache, redirected, referrals_in
from keepnet.crawling.scope.policy import Policy
from keepnet.model import Role, Skip, State, Use, Via
from keepnet.page.linking.links import Details
from keepnet.store import BATCH, Database
from keepnet.store.rows import runs
from keepnet.store.rows.captures import Capture, get_capture, get_links
from keepnet.store.rows.urls import UrlIds, save_bodies
from keepnet.store.rows.visits import Visit, Visits
from keepnet.urls.filters import without_params
from keepnet.urls.keys import url_of
from keepnet.urls.normal import MAX_LENGTH, host_of
from keepnet.urls.traps import TrapDetector

log = logging.getLogger("keepnet")

_OFFERS_AT_ONCE = 5000
_LONGEST_TRAP = 500  # a trap's name is indexed, and PostgreSQL's entries hold 2,704 bytes
# No other link can change these.
_FINAL_SKIPS = (Skip.TRAP, Skip.ROBOTS, Skip.ROBOTS_UNAVAILABLE, Skip.THROTTLED, Skip.HOST_LIMIT, Skip.LIMIT)
_LINK_SKIPS = (Skip.TAGS, Skip.NOFOLLOW, Skip.RELATIVE)
_QUEUED, _SKIPPED = State.QUEUED, State.SKIPPED  # an enum's attributes are slow to look up
_KEPT_LENGTH = MAX_LENGTH + 1  # enough to show that a URL is too long
_USE_OF_ROLE = (Use.MENTION, Use.REQUISITE, Use.PAGE, Use.SITEMAP)


class Discovery:
    """Offers wait until `settle`, or until there are many, so that the database is asked about them together."""

    def __init__(self, db: Database, visits: Visits, policy: Policy) -> None:
        self._db, self.visits, self._policy = db, visits, policy
        self.reads_pages = policy.following.reads_pages
        self.has_revised = False  # a visit that was already reported has changed
        self._adopted: list[str] = []
        self._seen, self._meta = SeenCache(), MetaChooser(visits)
        self._offers: list[tuple[list[str], Referral, TrapDetector | None]] = []
        self._offered = 0  # the URLs in those
        self._logs_skips = log.isEnabledFor(logging.DEBUG)
        self._to_replay: deque[int] = deque()
        self._queued: list[Visit] = []
        self._year = clock.to_datetime(clock.now()).year

    def load_adopted(self) -> None:
        """Loads the start-URL redirects that other workers, or this run's earlier processes, have saved."""
        for url in runs.adopted_by(self._db, self.visits.run_id)[len(self._adopted) :]:
            self._policy.site.add(url)
            self._adopted.append(url)
            self._seen.clear()

    @property
    def scope_version(self) -> int:
        return len(self._adopted)

    def offer(self, urls: Sequence[str], referral: Referral, traps: TrapDetector | None = None) -> None:
        new = self._seen.take_new(urls, referral)
        if self._policy.remaps and referral.parent_id is not None:
            new = list(map(self._policy.remaps, new))
        # A redirect that adds a parameter would otherwise lead back to itself.
        if (dropped := self._policy.settings.drop_param) and not referral.hops and referral.via not in AS_WRITTEN:
            new = [without_params(url, dropped) for url in new]
        for start in range(0, len(new), _OFFERS_AT_ONCE):
            self._offers.append((part := new[start : start + _OFFERS_AT_ONCE], referral, traps))
            self._offered += len(part)
            if self._offered >= _OFFERS_AT_ONCE:
                self._consider_offers()

    def offer_links(
        self, page_url: str, referred: Iterable[Referred], all_links: Callable[[], list[str]], gist: int | None
    ) -> None:
        """Offers some of a page's links. Only a few kinds of trap need `all_links`."""
        traps = TrapDetector(url_of(page_url), all_links, gist, self._year, self.visits.spend)
        for referral, urls in referred:
            self.offer(
                urls,
                referral,
                traps
                if referral.via is Via.LINK and not (referral.details and referral.details.body is not None)
                else None,
            )

    def settle(self) -> list[Visit]:
        """Judges all offers, and gives the visits that have been queued since the last call."""
        while self._offers or self._to_replay:
            self._consider_offers()
            nearer = [self._to_replay.popleft() for _ in range(min(len(self._to_replay), BATCH))]
            for visit in self.visits.get_all(dict.fromkeys(nearer)).values():
                self.replay(visit)
        queued, self._queued = self._queued, []
        return queued

    def replay(self, visit: Visit) -> None:
        """Offers all that a committed visit leads to, from its stored links."""
        if (capture := get_capture(self._db, visit.capture_id)) is None:
            return
        if capture.redirect is not None and capture.error is None:
            self.follow_redirect(visit, capture)
            self._return_with_cookie(visit, capture.redirect)
        if links := get_links(self._db, capture.links_id):
            self.offer_links(visit.url, referrals_in(links, visit, self._policy), links.urls, links.gist)

    def ask_again(self, visit: Visit) -> None:
        """Queues a visit once more. Its capture stands until the new one replaces it."""
        if visit.state == State.SKIPPED:
            visit.reason = visit.detail = None
        visit.state, visit.returns = State.QUEUED, visit.returns + 1
        self.visits.save([visit])
        self._queued.append(visit)
        self.has_revised = True

    def follow_again(self, visit: Visit) -> None:
        """Queues a committed visit so that what it leads to is worked out anew, from its capture."""
        visit.state = State.QUEUED
        self.visits.save([visit])
        self._queued.append(visit)
        self.has_revised = True

    def follow_redirect(self, visit: Visit, capture: Capture) -> None:
        (key, body), target = redirected(visit, capture), capture.redirect or ""
        via = Via(visit.via) if visit.via in (Via.ENTRY, Via.GUESS, Via.SITEMAP, Via.NEXT) else Via.REDIRECT
        if visit.via == Via.START and self._policy.may_adopt(target):
            via = Via.START
            self._consider_offers()  # under the scope that they were found in
            if self._policy.site.add(target):
                self._adopted.append(target)
                runs.note_adopted(self._db, self.visits.run_id, self._adopted)
                self._seen.clear()
        use = Use.MENTION if visit.reason is not None else Use.NEXT if via is Via.NEXT else _USE_OF_ROLE[visit.role]
        details = Details(body, visit.meta, self._series_after_redirect(visit, target, body))
        referral = Referral(
            use, visit.depth, via, visit.url_id, "a", visit.hops + 1, None if details == Details() else details
        )
        self._offers.append(([key], referral, None))

    def _series_after_redirect(self, visit: Visit, target: str, body: str | None) -> str | None:
        """Passes a place in a series on. It goes on from where it has moved to, unless that lacks its parameters."""
        if not (visit.is_in_series and self._policy.following.next):
            return visit.series
        position, url = Position.read(visit.series), url_of(visit.url)
        is_moved = (url.partition("?")[2], visit.body) == (target.partition("?")[2], body) and ("?" in url or body)
        return replace(position, asked=position.asked or (None if is_moved else (url, visit.body))).text

    def _return_with_cookie(self, visit: Visit, target: str) -> None:
        """Asks again for the start of a chain that leads back to it, which is no loop if it set a cookie."""
        first = step = self.visits.find(target)
        has_cookie = False
        for _ in range(self._policy.settings.max_redirects):
            capture = get_capture(self._db, step.capture_id) if step and step.state == State.DONE else None
            if first is None or step is None or capture is None or capture.redirect is None:
                return
            has_cookie = has_cookie or capture.sets_cookie
            if step.url_id == visit.url_id:
                if has_cookie and not first.returns and (first.capture_id or 0) <= (step.capture_id or 0):
                    self.ask_again(first)
                return
            step = self.visits.find(capture.redirect)

    def _consider_offers(self) -> None:
        offers, self._offers, self._offered = self._offers, [], 0
        ids = UrlIds(self._db, [url[:_KEPT_LENGTH] for urls, _, _ in offers for url in urls])
        known = {visit.url: visit for visit in self.visits.get_all(ids.found.values()).values()}
        were_queued = {url for url, visit in known.items() if visit.state == State.QUEUED}
        url_ids, changed, bodies = ids.found | ids.add_missing(), {}, {}
        self._meta.forget()
        for urls, referral, traps in offers:
            depth, parent_id, via, hops = referral.depth, referral.parent_id, referral.via, referral.hops
            is_linked, details = referral.is_link, referral.details
            for url, verdict in zip(urls, self._judge(urls, referral), strict=True):
                if (visit := known.get(url := url[:_KEPT_LENGTH])) is None:
                    visit = known[url] = Visit(
                        url_ids[url], url, host_of(url), 0, 0, depth, parent_id, via, hops, is_linked
                    )
                    self._decide(visit, verdict, referral, traps)
                elif not self._revise(visit, referral, verdict, traps):
                    continue
                changed[url] = visit
                if details is not None and details.body is not None and visit.body is None:
                    visit.body = bodies[url] = details.body
        save_bodies(self._db, bodies)
        self.visits.save(changed.values())
        self._queued += [one for url, one in changed.items() if one.state == _QUEUED and url not in were_queued]

    def _judge(self, urls: list[str], referral: Referral) -> Sequence[Role | Skip]:
        use, depth, tag, judge = referral.use, referral.depth, referral.tag, self._policy.judge
        if isinstance(use, Skip):
            return [use] * len(urls)
        return [Role.PAGE] * len(urls) if referral.via is Via.START else [judge(url, use, depth, tag) for url in urls]

    def _revise(self, visit: Visit, referral: Referral, verdict: Role | Skip, traps: TrapDetector | None) -> bool:
        """Takes in another link to a known URL, and says whether that changed its visit."""
        if visit.state != State.SKIPPED:
            if isinstance(verdict, Skip):
                return False
            is_steered = (referral.details is not None or visit.via == Via.XHR) and self._steer(visit, referral)
            return self._improve(visit, referral, verdict) or is_steered
        is_asked_for = referral.via is Via.START or (referral.via is Via.NEXT and visit.via != Via.NEXT)
        if visit.reason in _FINAL_SKIPS and not (is_asked_for and visit.reason == Skip.TRAP):
            return False
        is_nearer = referral.depth < visit.depth or (visit.reason in _LINK_SKIPS and verdict not in _LINK_SKIPS)
        if is_better := isinstance(verdict, Role) or is_nearer:
            visit.depth, visit.parent_id = referral.depth, referral.parent_id
            visit.via, visit.hops = referral.via, referral.hops
            visit.is_linked = visit.is_linked or referral.is_link
            self._decide(visit, verdict, referral, traps)
        return is_better

    def _steer(self, visit: Visit, referral: Referral) -> bool:
        """Gives a known visit a link's meta or its place in a series, and says whether that changed it."""
        details, was, is_changed = referral.details or Details(), (visit.meta, visit.is_in_series), False
        if visit.via == Via.XHR and referral.via is not Via.XHR:  # a script may have been given another answer
            visit.state, visit.returns, is_changed = _QUEUED, visit.returns + 1, True
            visit.depth, visit.parent_id, visit.via = referral.depth, referral.parent_id, Via.LINK
        if details.meta and referral.parent_id and self._meta.prefers(visit, details.meta, referral.parent_id):
            visit.meta, visit.meta_from, is_changed = details.meta, referral.parent_id, True
        if referral.via in (Via.START, Via.NEXT) and details.series and not visit.is_in_series:
            visit.depth, visit.parent_id, visit.via = referral.depth, referral.parent_id, referral.via
            visit.series, is_changed = details.series, True
        if (visit.meta, visit.is_in_series) != was:
            visit.state = _QUEUED
        self.has_revised |= is_changed and visit.capture_id is not None
        return is_changed

    def _decide(self, visit: Visit, verdict: Role | Skip, referral: Referral, traps: TrapDetector | None) -> None:
        """Queues a visit, or skips it."""
        if details := referral.details:
            visit.meta, visit.meta_from, visit.series = (
                details.meta,
                (details.meta and referral.parent_id) or None,
                details.series,
            )
        if isinstance(verdict, Skip):
            visit.state, visit.reason, visit.detail = _SKIPPED, verdict, None
        elif verdict > Role.PROBE and (traps or details) and (trap := self._trap_in(visit.url, details, traps)):
            visit.state, visit.reason, visit.detail = _SKIPPED, Skip.TRAP, trap[:_LONGEST_TRAP]
        else:
            visit.state, visit.role, visit.reason, visit.detail = _QUEUED, verdict, None, None
        if visit.reason is not None and self._logs_skips:
            log.debug("skipped (%s) %s", visit.reason, visit.url)

    def _trap_in(self, key: str, details: Details | None, traps: TrapDetector | None) -> str | None:
        if (allowed := self._policy.site.not_a_trap) and allowed.match(url_of(key)):
            return None
        return (details and details.trap) or (traps.trap_in(key) if traps else None)

    def _improve(self, visit: Visit, referral: Referral, role: Role) -> bool:
        # Being named as an image or in passing brings a page's own links no nearer.
        is_nearer = (
            role >= min(visit.role, Role.PAGE)
            and (referral.via is not Via.XHR or visit.via == Via.XHR)
            and (
                referral.depth < visit.depth
                or role > visit.role
                or (referral.via is Via.START and visit.via != Via.START)
            )
        )
        is_newly_linked = not visit.is_linked and referral.is_link
        if not is_nearer and not is_newly_linked:
            return False
        visit.is_linked = visit.is_linked or is_newly_linked
        if is_nearer:
            if visit.via != Via.START:
                visit.depth, visit.parent_id, visit.via = referral.depth, referral.parent_id, referral.via
            visit.role = max(visit.role, role)
            if visit.state == State.DONE:
                self._to_replay.append(visit.url_id)
                self.has_revised = True
        return True
