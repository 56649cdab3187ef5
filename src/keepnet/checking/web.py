"""What a run of the engine learnt about each link."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from keepnet.checking import verdicts
from keepnet.checking.files.reading import Anchors
from keepnet.checking.landings import Landing, wrong_landing
from keepnet.checking.policy import CheckPolicy
from keepnet.checking.referrers import Referrer
from keepnet.checking.results import Verdict
from keepnet.checking.suggestions import nearest
from keepnet.checking.verdicts import Finding
from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.frontier.referrals import Referral
from keepnet.model import PAGE_KINDS, PASSING_FAULTS, Content, Fault, Kind, Role, Skip, Use, Via, is_success
from keepnet.page.document import Document
from keepnet.page.linking.manifests import is_manifest
from keepnet.store.reading.pages import pages_with_ids, stored
from keepnet.store.rows.captures import OWN_FRAGMENT, Capture, get_capture, get_content, get_links, get_packed_links
from keepnet.store.rows.visits import Visit, Visits
from keepnet.store.storage import Storage
from keepnet.urls.filters import without_params
from keepnet.urls.normal import MAX_LENGTH, WEB_SCHEMES, host_of, origin_of, path_of

# The same on every run, so that a site's owner can tell what it is and --cache-age covers it.
PROBE_PATH = "/keepnet-probe-for-a-page-that-does-not-exist"
PERMANENT = (301, 308)
_HOME_PATHS = ("/", "/index.html", "/index.htm", "/index.php")


class Chain(NamedTuple):
    """A URL's redirects, to the last visit."""

    urls: list[str]
    captures: list[Capture]
    end: Visit
    is_loop: bool = False


class WebAnswers:
    def __init__(self, storage: Storage, policy: CheckPolicy) -> None:
        self._storage, self._db, self._policy = storage, storage.db, policy
        self._probes: dict[str, tuple[Chain, Content] | None] = {}
        self.visits: Visits

    def ask_failures_again(self, discovery: Discovery) -> None:
        """Queues failed links once more, since a fault that lasted through its retries may have passed by now."""
        for visit in discovery.visits.troubled():
            capture = get_capture(self._db, visit.capture_id)
            if capture is None:
                may_pass = visit.reason == Skip.ROBOTS_UNAVAILABLE
            else:
                may_pass = capture.error in PASSING_FAULTS or capture.status in (408, 429, 500, 502, 503, 504)
            if may_pass and not visit.returns and visit.via != Via.GUESS:
                discovery.ask_again(visit)

    def probe_hosts(self, discovery: Discovery) -> None:
        """Queues a made-up address for each host that gave a page, to learn what its "not found" looks like."""
        origins: dict[str, str] = {}
        for visit in discovery.visits.done():
            is_linked = visit.via not in (Via.START, Via.GUESS, Via.SITEMAP) and visit.url.startswith(WEB_SCHEMES)
            if is_linked and visit.host not in origins and path_of(visit.url) != "/":
                chain = self._chain(visit)
                if self._page_at_end(chain) is not None:
                    origins[visit.host] = origin_of(visit.url)
        discovery.offer([origin + PROBE_PATH for origin in origins.values()], Referral(Use.MENTION, 1, Via.GUESS))

    def referrers(self) -> Iterator[Referrer]:
        for visit in self.visits.followed():
            for page in pages_with_ids(self._storage, [visit.capture_id or 0]):
                body = stored(page).body
                packed = get_packed_links(self._db, stored(page).links_id)
                if packed and (visit.role > Role.REQUISITE or body.kind is Kind.CSS or is_manifest(visit.url)):
                    yield Referrer(visit.url, body, packed)

    def judge(self, url: str) -> Finding | None:
        """Gives a link's finding, or None for a URL that the run had no cause to ask for."""
        if url.startswith("mailto:"):
            skip = self._policy.site.why_filtered(url)
            return verdicts.of_skip(skip) if skip else verdicts.of_mailto(url)
        if (visit := self._visit(url)) is None:
            verdict = self._policy.judge(url, Use.MENTION, 1, "a")
            return verdicts.of_skip(verdict) if isinstance(verdict, Skip) else None
        chain = self._chain(visit)
        finding = self._judge_chain(chain)
        seen_at = min((capture.fetched_at for capture in chain.captures), default=None)
        return finding._replace(redirects=tuple(chain.urls[1:]), seen_at=seen_at)

    def anchors(self, url: str) -> Anchors | None:
        captures = self._chain(visit).captures if (visit := self._visit(url)) else []
        links = get_links(self._db, captures[-1].links_id) if captures else None
        if any(capture.detail == OWN_FRAGMENT for capture in captures):
            return None
        return (
            None if links is None or links.anchors is None else Anchors("\n".join(links.anchors), True, links.refresh)
        )

    def move_of(self, url: str) -> Chain | None:
        """Gives the redirects of a link that has moved permanently and works."""
        chain = self._chain(visit) if (visit := self._visit(url)) else None
        return chain if chain and self._judge_chain(chain).reason == verdicts.MOVED.reason else None

    def document_at_end(self, chain: Chain) -> Document | None:
        pages = pages_with_ids(self._storage, [chain.end.capture_id or 0] if self._page_at_end(chain) else [])
        return next((stored(page).body.document() for page in pages), None)

    def is_own(self, url: str) -> bool:
        return url in self._policy.site

    def is_excluded(self, url: str) -> bool:
        return self._policy.site.why_filtered(url) is Skip.EXCLUDE

    def _visit(self, url: str) -> Visit | None:
        dropped = self._policy.settings.drop_param
        return self.visits.find((without_params(url, dropped) if dropped else url)[: MAX_LENGTH + 1])

    def _chain(self, visit: Visit) -> Chain:
        urls, captures = [visit.url], []
        while capture := get_capture(self._db, visit.capture_id):
            captures.append(capture)
            if capture.redirect is None or capture.error or capture.status in self._policy.settings.accept_status:
                break
            is_loop = capture.redirect in urls
            urls.append(capture.redirect)
            following = self.visits.find(capture.redirect[: MAX_LENGTH + 1])
            if is_loop or following is None:
                return Chain(urls, captures, visit, is_loop)
            visit = following
        return Chain(urls, captures, visit)

    def _judge_chain(self, chain: Chain) -> Finding:
        settings, end = self._policy.settings, chain.end
        if chain.is_loop:
            return verdicts.LOOP._replace(status=chain.captures[-1].status)
        if end.capture_id is None or len(chain.captures) < len(chain.urls):
            return verdicts.of_skip(end.reason or Skip.LIMIT, end.detail)
        last = chain.captures[-1]
        if len(chain.urls) - 1 > settings.max_redirects:
            last = Capture(0, 0, last.standing, None, error=Fault.TOO_MANY_REDIRECTS)
        is_internal = end.url in self._policy.site
        finding = verdicts.of_capture(last, internal=is_internal, accepted=settings.accept_status)
        if finding.verdict is not Verdict.OK:
            return finding._replace(
                suggestion=self._nearest_page(end.url) if is_internal and last.status == 404 else None
            )
        if self._is_soft_404(chain):
            return verdicts.SOFT_404._replace(status=last.status)
        content = get_content(self._db, last.content_id)
        if content and content.truncated and content.kind is not Kind.OTHER:
            return verdicts.PARTLY_READ._replace(status=last.status)
        # The new address is where the permanent hops end: a temporary one may lead elsewhere tomorrow.
        moves = next(
            hop for hop, capture in enumerate(chain.captures) if capture.status not in PERMANENT or capture is last
        )
        if not moves:
            return finding
        title = content.title if content and moves == len(chain.urls) - 1 else None
        if wrong := wrong_landing(chain.urls[0], Landing(chain.urls[moves], title or "")):
            return verdicts.MOVED._replace(status=last.status, message=f"It has moved permanently, to {wrong}.")
        return verdicts.MOVED._replace(status=last.status, suggestion=chain.urls[moves])

    def _page_at_end(self, chain: Chain) -> Content | None:
        last = chain.captures[-1] if chain.captures else None
        content = get_content(self._db, last.content_id) if last and is_success(last.status) else None
        return content if content and content.kind in PAGE_KINDS else None

    def _probe(self, url: str) -> tuple[Chain, Content] | None:
        """Gives where a made-up address on the URL's host led, if that was to a page."""
        host = host_of(url)
        if host not in self._probes:
            origins = (f"{scheme}//{prefix}{host}" for scheme in WEB_SCHEMES for prefix in ("", "www."))
            visit = next(filter(None, (self.visits.find(origin + PROBE_PATH) for origin in origins)), None)
            chain = self._chain(visit) if visit else None
            content = self._page_at_end(chain) if chain else None
            self._probes[host] = (chain, content) if chain and content else None
        return self._probes[host]

    def _is_soft_404(self, chain: Chain) -> bool:
        url = chain.urls[0]
        if path_of(url) in _HOME_PATHS or (found := self._probe(url)) is None:
            return False
        probe, missing = found
        if not probe.end.url.endswith(PROBE_PATH):  # unknown addresses are sent to one page
            is_respelt = path_of(url).rstrip("/") == path_of(chain.end.url).rstrip("/")
            return chain.end.url == probe.end.url and not is_respelt
        content = self._page_at_end(chain)
        if content is None or not _are_alike(content, missing, url):
            return False
        # Where the home page looks the same too, this is an app that serves one shell for every address.
        home = self.visits.find(origin_of(url) + "/")
        front = self._page_at_end(self._chain(home)) if home else None
        return not (front.digest == content.digest if front else missing.text_len == 0 and not _says_missing(missing))

    def _nearest_page(self, url: str) -> str | None:
        folder, _, name = url.rstrip("/").rpartition("/")
        if sibling := nearest(name, list(self._pages_by_folder.get(folder, {}))):
            return self._pages_by_folder[folder][sibling]
        namesakes = [pages[name] for pages in self._pages_by_folder.values() if name in pages]
        return namesakes[0] if len(namesakes) == 1 else None

    @cached_property
    def _pages_by_folder(self) -> dict[str, dict[str, str]]:
        pages: dict[str, dict[str, str]] = defaultdict(dict)
        for visit in self.visits.answered():
            folder, _, name = visit.url.rstrip("/").rpartition("/")
            pages[folder][name] = visit.url
        return pages


def _are_alike(content: Content, missing: Content, url: str) -> bool:
    """Says whether two pages are the same, or have one title and differ only by the address that they repeat."""
    if content.digest == missing.digest:
        return True
    growth = (content.text_len or 0) - (missing.text_len or 0)
    echo = len(url) - len(origin_of(url)) - len(PROBE_PATH)
    is_same_title = bool(missing.title) and content.title == missing.title
    return is_same_title and (growth == echo or (_says_missing(missing) and abs(growth) < 200))


def _says_missing(content: Content) -> bool:
    return any(
        words in (content.title or "").lower() for words in ("404", "not found", "nothing here", "not exist", "no such")
    )
