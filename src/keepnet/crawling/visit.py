"""The steps of one visit: fetch, archive and parse, and the result that they come to."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from keepnet import clock
from keepnet.crawling import revalidation
from keepnet.crawling.answer import Answer
from keepnet.crawling.download.downloader import Downloader, HostClosedError
from keepnet.crawling.download.robots import Robots
from keepnet.crawling.following.posts import Posts
from keepnet.crawling.frontier.referrals import Referral, Referred, SeenCache, pack_referred, referrals_in
from keepnet.crawling.messages import Claim, Result
from keepnet.crawling.parser import Parser
from keepnet.crawling.scope.policy import Policy
from keepnet.errors import StartError
from keepnet.fetch.request import Request, SizeLimits
from keepnet.model import (
    PAGE_KINDS,
    REFUSALS,
    Fault,
    Note,
    Outcome,
    Response,
    Role,
    Skip,
    Standing,
    Use,
    Via,
    is_success,
    is_trouble,
)
from keepnet.page.http.headers import has_links
from keepnet.page.linking import sitemaps
from keepnet.page.linking.links import XHR_TAG, Details, Group, unpack_links
from keepnet.page.reading import ParseOptions, Reading, read_entry_point, read_page
from keepnet.settings.secrets import has_secrets
from keepnet.store.archive.warc import conversion_of, record_of
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.rows.captures import Capture, Previous, capture_of
from keepnet.store.rows.pending import PendingCapture, copy_of, repeat_of
from keepnet.store.rows.visits import Visit
from keepnet.store.storage import Storage
from keepnet.urls.keys import url_of, without_fragment
from keepnet.urls.normal import FTP_SCHEMES, WEB_SCHEMES, host_of, origin_of, path_of

if TYPE_CHECKING:
    from keepnet.crawling.render.renderer import Renderer

_BROWSER_NOTES = (Note.NO_BUTTON, Note.ACTIONS_CUT)
_LOGIN_PAGE_TEXT = 1000  # a page with more to say is more than a login form


class Visitor:
    def __init__(
        self,
        storage: Storage,
        policy: Policy,
        parsing: ParseOptions,
        downloader: Downloader,
        robots: Robots,
        writer: SegmentWriter,
        parser: Parser,
        posts: Posts,
        renderer: "Renderer | None",
    ) -> None:
        self._storage, self._policy, self._settings, self._parsing = storage, policy, policy.settings, parsing
        self._downloader, self._robots, self._writer = downloader, robots, writer
        self._parser, self._posts, self._renderer = parser, posts, renderer
        self._signature = parsing.signature
        self._sent, self._scope_version = SeenCache(), 0

    async def fetch(self, claim: Claim) -> Answer:
        """Gets a claim's answer from its host, from its previous capture, or from robots.txt."""
        visit = claim.visit
        self._parser.has_suspects |= claim.is_suspect
        if visit.reason is not None and not self._policy.checks_links:
            return Answer(claim, skip=Skip(visit.reason))
        if visit.keeps_capture and (own := claim.previous) and own.capture_id == visit.capture_id:
            answer = Answer(claim, copy_of(own), repeats=own)
            if visit.note in _BROWSER_NOTES:
                answer.note, answer.detail = Note(visit.note), visit.detail
            return answer
        try:
            answer = Answer(claim, sitemaps=await self._sitemaps_for(visit) if self._settings.sitemaps else [])
            if claim.options.obeys_robots and (denial := await self._robots.denial_of(without_fragment(visit.url))):
                if isinstance(denial.reason, Skip):
                    answer.skip, answer.detail = denial.reason, denial.detail
                else:
                    answer.pending = _failure(visit.url, clock.now(), denial.reason, denial.detail)
            elif (previous := claim.previous) and self._is_fresh(claim, previous):
                answer.pending, answer.repeats = repeat_of(previous, Outcome.CACHED, clock.now()), previous
            else:
                await self._download(answer)
        except HostClosedError:
            return Answer(claim, skip=Skip.THROTTLED)
        return answer

    async def archive(self, answer: Answer) -> None:
        """Makes the answer's WARC record, which is written whatever comes of the parse."""
        if (response := answer.response) is None:
            return
        original = answer.claim.previous.original if answer.claim.previous else None
        if response.body_file is None:
            record = record_of(response, original)
        else:  # hashing and compressing gigabytes must not hold up the other hosts
            record = await asyncio.to_thread(record_of, response, original)
        answer.records = [record] if record else []

    async def parse(self, answer: Answer) -> None:
        """Finds the body's content and links, unless the previous capture has them."""
        claim, response, pending = answer.claim, answer.response, answer.pending
        if answer.repeats:
            answer.links = unpack_links(answer.repeats.packed_links) if answer.repeats.packed_links else None
        elif response and pending and answer.records and response.status != 304 and not self._take_previous(answer):
            self._downloader.poll_if_stale()
            read = read_entry_point if _is_entry_point(claim.visit) else read_page
            job = partial(read, response, self._parsing, answer.records[0].payload_digest)
            reading = await self._parser.parse(job, response.size, is_suspect=claim.is_suspect)
            if isinstance(reading, Exception):
                answer.pending = _failure(response.url, response.fetched_at, Fault.UNREADABLE, str(reading))
                return
            if reading.asks_password:
                self._check_login(claim.visit, reading)
            if self._renderer and self._needs_rendering(claim.visit, response, reading):
                reading = await self._render(self._renderer, answer, reading)
            answer.reading, answer.links = reading, reading.links
            pending.take(reading, self._signature, claim.previous)

    def result_of(self, answer: Answer) -> Result:
        """Writes the answer's records. Its result must be added to the outbox before anything is awaited."""
        claim, pending = answer.claim, answer.pending
        result = Result(claim.visit.url_id, pending, answer.skip, scope_version=claim.scope_version)
        if pending is not None:
            self._judge(answer, pending)
            views = answer.reading.views if answer.reading and not answer.repeats else None
            result.views = None if views is None else msgspec.json.encode(views)
            for record in answer.records:
                pending.append(record, self._writer, claim.previous)
            for one in answer.xhr:
                one.pending.append(one.record, self._writer, one.previous)
                result.xhr.append((one.key, one.body, one.pending))
        result.note, result.detail = answer.note, answer.detail
        result.lacks_body = answer.response is not None and not answer.response.size
        if new := answer.sitemaps + self._new_links(answer):
            result.new_links, result.new_link_count = pack_referred(new)
            result.gist = answer.links.gist if answer.links else None
        return result

    async def _download(self, answer: Answer) -> None:
        visit, previous, limits = answer.claim.visit, answer.claim.previous, answer.claim.options.limits
        if visit.role == Role.SITEMAP or (visit.via == Via.START and "sitemap" in visit.url.lower()):
            limits = SizeLimits(*(max(size, sitemaps.MAX_BYTES) for size in limits))
        is_plain = not self._renderer and visit.body is None and visit.note is None
        conditions = revalidation.conditions_for(previous, self._parsing) if previous and is_plain else ()
        request = Request(without_fragment(visit.url), limits, headers=conditions)
        if visit.body is not None:
            request = self._posts.request_for(visit, request)
        response = await self._ask_head(request) if self._settings.head and not _is_entry_point(visit) else None
        response = response or await self._downloader.send(request)
        response.request_body = visit.body
        if response.status == 404 and request.url.startswith(FTP_SCHEMES) and not request.url.endswith("/"):
            folder = await self._downloader.send(Request(request.url + "/", SizeLimits(0, 0)))
            if is_success(folder.status):
                response.status, response.headers = 302, {"location": folder.url}
        if response.status == 304 and previous and conditions:
            answer.pending, answer.repeats = repeat_of(previous, Outcome.UNCHANGED, response.fetched_at), previous
            answer.pending.capture.elapsed_ms = response.elapsed_ms
        else:
            answer.pending = PendingCapture(capture_of(response))
        answer.response = None if response.status is None else response

    async def _ask_head(self, request: Request) -> Response | None:
        """Gives the answer to HEAD if it will do. Servers lie to HEAD, so anything but a good answer is confirmed."""
        if not request.url.startswith(WEB_SCHEMES) or request.method != "GET" or self._policy.following.reads_pages:
            return None
        response = await self._downloader.send(request._replace(method="HEAD"), retries=0)
        return (
            response
            if response.status == 304 or (is_success(response.status) and not has_links(response.headers))
            else None
        )

    def _is_fresh(self, claim: Claim, previous: Previous) -> bool:
        checks_links = self._policy.checks_links
        return revalidation.is_fresh(claim, previous, self._parsing, clock.now(), checks_links=checks_links)

    def _take_previous(self, answer: Answer) -> bool:
        """Gives a body that has not changed the previous capture's content and links, and says whether it could."""
        previous, response, pending = answer.claim.previous, answer.response, answer.pending
        if not (previous and previous.packed_links and response and pending and answer.records[0].is_revisit):
            return False
        if self._renderer or self._parsing.views or _is_entry_point(answer.claim.visit):
            return False
        links = unpack_links(previous.packed_links)
        if links.nofollow or not revalidation.parses_the_same(response, previous, self._parsing):
            return False
        was, capture = previous.capture, pending.capture
        capture.outcome, capture.detail = Outcome.UNCHANGED, was.detail
        capture.content_id, capture.links_id = was.content_id, was.links_id
        answer.links, pending.size = links, previous.size or 0
        return True

    def _check_login(self, visit: Visit, reading: Reading) -> None:
        has_session = self._settings.load_cookies or self._settings.login_url
        is_bare_form = has_session and (reading.content.text_len or 0) < _LOGIN_PAGE_TEXT
        if visit.via == Via.START and self._policy.site.is_logged_in and (visit.hops or is_bare_form):
            raise StartError(f"The login did not hold: the start URL leads to a login form at {visit.url}. Renew it.")

    def _needs_rendering(self, visit: Visit, response: Response, reading: Reading) -> bool:
        is_page = visit.role == Role.PAGE and reading.content.kind in PAGE_KINDS and is_success(response.status)
        return is_page and (reading.is_shell or self._settings.render == "always" or url_of(visit.url) != response.url)

    async def _render(self, renderer: "Renderer", answer: Answer, raw: Reading) -> Reading:
        """Gives the rendered page's reading. One that is not whole is trouble, so that it hides no earlier one."""
        assert answer.response is not None and answer.pending is not None
        rendered, has_site_failed = await renderer.render(answer, raw.content.encoding)
        reading = raw
        if rendered.fault is None:
            job = partial(
                read_page, rendered, replace(self._parsing, encoding=None, keeps_routes=not self._policy.checks_links)
            )
            if not isinstance(found := await self._parser.parse(job, rendered.size, is_suspect=False), Exception):
                answer.records.append(conversion_of(rendered, answer.records[0].warc_id, answer.claim.visit.url))
                answer.rendered, reading = rendered, found._replace(limit=raw.limit or found.limit)
                if reading.links:
                    fetched = {one.key: None if one.body is None else Details(one.body) for one in answer.xhr}
                    reading.links.groups[:0] = [
                        Group(XHR_TAG, Use.XHR, True, [key], fetched[key]) for key in sorted(fetched)
                    ]
                # A request that was refused matters only if the page stayed empty for want of it.
                if rendered.detail is None or not (has_site_failed or found.is_shell):
                    return reading
        capture = answer.pending.capture
        capture.error, capture.detail, capture.standing = Fault.RENDER, rendered.detail, Standing.TROUBLE
        return reading

    def _judge(self, answer: Answer, pending: PendingCapture) -> None:
        """Sets what the capture says about its URL in this run."""
        visit, capture = answer.claim.visit, pending.capture
        if capture.redirect is not None and visit.hops >= self._settings.max_redirects:
            capture.error = Fault.TOO_MANY_REDIRECTS
        elif capture.redirect is not None and self._policy.site.is_login(capture.redirect):
            capture.error, capture.standing = Fault.SENT_TO_LOGIN, Standing.TROUBLE
        elif capture.redirect is not None and visit.body is not None:
            _judge_redirected_post(answer, capture)
        elif capture.status in REFUSALS and not self._policy.checks_links and _used_to_answer(answer.claim):
            capture.standing = Standing.TROUBLE  # until it has lasted
        is_unlisted = (answer.is_echo or not answer.claim.options.is_listed) and capture.standing != Standing.TROUBLE
        if is_unlisted or (visit.via == Via.GUESS and _is_wrong_guess(answer, pending)):
            capture.standing = Standing.ASIDE
        elif capture.standing == Standing.ASIDE:
            capture.standing = Standing.ANSWER

    def _new_links(self, answer: Answer) -> list[Referred]:
        if answer.claim.scope_version > self._scope_version:  # what was out of scope when it was sent may be in now
            self._scope_version = answer.claim.scope_version
            self._sent.clear()
        referred = referrals_in(answer.links, answer.claim.visit, self._policy) if answer.links else ()
        if answer.xhr:  # they commit with the page
            referred = (one for one in referred if one[0].via is not Via.XHR)
        return [(referral, new) for referral, urls in referred if (new := self._sent.take_new(urls, referral))]

    async def _sitemaps_for(self, visit: Visit) -> list[Referred]:
        if visit.via != Via.START or not visit.url.startswith(WEB_SCHEMES):
            return []
        with suppress(HostClosedError):
            if named := await self._robots.sitemaps(visit.url):
                return [(Referral(Use.SITEMAP, 0, Via.SITEMAP, visit.url_id), named)]
        return [(Referral(Use.SITEMAP, 0, Via.GUESS, visit.url_id), [origin_of(visit.url) + "/sitemap.xml"])]


def _is_entry_point(visit: Visit) -> bool:
    return visit.via == Via.START or visit.role == Role.SITEMAP


def _judge_redirected_post(answer: Answer, capture: Capture) -> None:
    visit, target = answer.claim.visit, capture.redirect or ""
    is_elsewhere = host_of(target) != host_of(visit.url) or (
        visit.url.startswith("https:") and not target.startswith("https:")
    )
    if capture.status in (307, 308) and is_elsewhere and has_secrets(visit.body or ""):
        capture.error = Fault.SECRET_REDIRECTED
    elif capture.status == 301 or (capture.status == 302 and _is_same_path(visit.url, target)):
        answer.note, answer.detail = Note.BODY_DROPPED, f"to {target}"


def _is_same_path(key: str, target: str) -> bool:
    """Says whether a redirect only respells a URL, such as to https or with a slash at its end."""
    return (
        path_of(key).rstrip("/") == path_of(target).rstrip("/")
        and "?" not in target
        and without_fragment(key) != target
    )


def _used_to_answer(claim: Claim) -> bool:
    return claim.previous is not None and (claim.previous.capture.status or 0) < 400


def _failure(url: str, at: int, fault: Fault, detail: str | None) -> PendingCapture:
    return PendingCapture(capture_of(Response(url, at, fault=fault, detail=detail)))


def _is_wrong_guess(answer: Answer, pending: PendingCapture) -> bool:
    """Says whether an address that we made up is none of the site's: no sitemap, nor one that may yet be."""
    status, is_page = pending.capture.status, answer.reading is not None and answer.reading.content.kind in PAGE_KINDS
    return answer.claim.visit.role == Role.PROBE or not (is_trouble(status) or (is_success(status) and not is_page))
