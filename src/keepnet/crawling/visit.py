"""One visit: from a claim to what is to be saved."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from keepnet import clock
from keepnet.crawling.download.downloader import Downloader, HostClosedError
from keepnet.crawling.download.robots import Robots
from keepnet.crawling.reader import Reader
from keepnet.crawling.render.renderer import Renderer
from keepnet.crawling.results import Result, Skipped
from keepnet.crawling.scope.policy import FetchOptions, Policy
from keepnet.errors import StartError
from keepnet.fetch.request import Request, SizeLimits
from keepnet.model import PAGE_KINDS, Fault, Outcome, Response, Role, Skip, Standing, is_success, is_trouble
from keepnet.page import sitemaps
from keepnet.page.headers import has_links
from keepnet.page.reading import ParseOptions
from keepnet.store import Database
from keepnet.store.packing import Job, Packed
from keepnet.store.rows.captures import Previous, capture_of, previous_capture
from keepnet.store.rows.pending import PendingCapture, repeat_of
from keepnet.store.rows.runs import SavedRun
from keepnet.store.rows.visits import Via, Visit, Visits
from keepnet.urls.normal import FTP_SCHEMES, WEB_SCHEMES, origin_of

_LOGIN_PAGE_TEXT = 1000  # a page with more to say is more than a login form


class Visitor:
    def __init__(
        self,
        db: Database,
        run: SavedRun,
        policy: Policy,
        downloader: Downloader,
        robots: Robots,
        reader: Reader,
        renderer: Renderer | None,
    ) -> None:
        self._db, self._run, self._policy, self._settings = db, run, policy, policy.settings
        self._downloader, self._robots, self._reader, self._renderer = downloader, robots, reader, renderer
        self._sitemap_rules = replace(policy.reading, maybe_sitemap=True)
        self._signature = policy.reading.signature

    async def visit(self, claim: Visit) -> Result:
        self._downloader.senders.discard(asyncio.current_task())
        if claim.reason is not None and not self._policy.checks_links:
            return Result(claim, Skipped(Skip(claim.reason)))
        try:
            return Result(claim, await self._visit(claim), await self._sitemaps_for(claim))
        except HostClosedError:
            return Result(claim, Skipped(Skip.THROTTLED))

    async def _visit(self, claim: Visit) -> PendingCapture | Skipped:
        fetch_options = self._fetch_options(claim)
        if fetch_options.obeys_robots and (bar := await self._robots.denial_of(claim.url)):
            if isinstance(bar.reason, Skip):
                return Skipped(bar.reason, bar.detail)
            return PendingCapture(capture_of(Response(claim.url, clock.now(), fault=bar.reason, detail=bar.detail)))
        previous = previous_capture(self._db, self._run.crawl_id, claim.url_id) if self._run.number > 1 else None
        if previous and self._is_fresh(claim, previous, fetch_options):
            pending = repeat_of(previous, Outcome.CACHED, clock.now())
        else:
            pending = await self._fetch(claim, previous, fetch_options)
        capture = pending.capture
        if capture.redirect is not None and claim.hops >= self._settings.max_redirects:
            capture.error = Fault.TOO_MANY_REDIRECTS
        elif capture.redirect is not None and self._policy.site.is_login(capture.redirect):
            capture.error, capture.standing = Fault.SENT_TO_LOGIN, Standing.TROUBLE
        if _is_wrong_guess(claim, pending) or (not fetch_options.is_listed and capture.standing != Standing.TROUBLE):
            capture.standing = Standing.ASIDE
        elif capture.standing == Standing.ASIDE:
            capture.standing = Standing.ANSWER
        return pending

    def _fetch_options(self, claim: Visit) -> FetchOptions:
        """A file that is wanted by name is still wanted where its redirects end."""
        fetch_options, source = self._policy.fetch_options(claim), claim
        while (
            not fetch_options.is_listed
            and source.hops
            and (parent := Visits(self._db, self._run.id).get(source.parent_id or 0))
        ):
            if parent.hops >= source.hops:
                break
            fetch_options, source = self._policy.fetch_options(parent), parent
        return fetch_options

    async def _fetch(self, claim: Visit, previous: Previous | None, fetch_options: FetchOptions) -> PendingCapture:
        maybe_sitemap = claim.via == Via.START or claim.role == Role.SITEMAP
        rules = self._sitemap_rules if maybe_sitemap else self._policy.reading
        limits = fetch_options.limits
        if claim.role == Role.SITEMAP or (maybe_sitemap and "sitemap" in claim.url.lower()):
            limits = SizeLimits(*(max(size, sitemaps.MAX_BYTES) for size in limits))
        conditions = _conditions(previous) if previous and self._can_stand_in(previous) else ()
        response = await self._ask(Request(claim.url, limits, headers=conditions), may_skip_body=not maybe_sitemap)
        pending = PendingCapture(capture_of(response), previous, self._signature)
        if response.status is None:
            return pending
        try:
            packed = await self._reader.read(Job(response, rules, previous.original if previous else None))
            if isinstance(packed, Exception):
                return PendingCapture(
                    capture_of(Response(claim.url, response.fetched_at, fault=Fault.UNREADABLE, detail=str(packed)))
                )
            if response.status == 304 and previous and conditions:
                pending = repeat_of(previous, Outcome.UNCHANGED, response.fetched_at)
                pending.raw, pending.capture.elapsed_ms = packed.record, response.elapsed_ms
                return pending
            if packed.asks_password and self._should_be_past_login(claim, packed):
                raise StartError(
                    f"The login did not hold: the start URL leads to a login form at {claim.url}. Renew it."
                )
            pending.take(packed)
            is_page = claim.role == Role.PAGE and packed.content is not None and packed.content.kind in PAGE_KINDS
            if (
                self._renderer
                and is_page
                and is_success(response.status)
                and (packed.is_shell or self._settings.render == "always")
            ):
                await self._render(self._renderer, pending, response, rules)
            return pending
        finally:
            response.discard()

    def _should_be_past_login(self, claim: Visit, packed: Packed) -> bool:
        has_session = self._settings.load_cookies or self._settings.login_url
        is_bare_form = has_session and packed.content and (packed.content.text_len or 0) < _LOGIN_PAGE_TEXT
        return claim.via == Via.START and self._policy.site.is_logged_in and bool(claim.hops or is_bare_form)

    async def _ask(self, request: Request, *, may_skip_body: bool) -> Response:
        if self._settings.head and may_skip_body and request.url.startswith(WEB_SCHEMES):
            response = await self._downloader.send(request._replace(method="HEAD"), retries=0)
            # Servers lie to HEAD, so anything but a good answer is confirmed.
            if response.status == 304 or (is_success(response.status) and not has_links(response.headers)):
                return response
        response = await self._downloader.send(request)
        if response.status == 404 and request.url.startswith(FTP_SCHEMES) and not request.url.endswith("/"):
            folder = await self._downloader.send(Request(request.url + "/", SizeLimits(0, 0)))
            if is_success(folder.status):
                response.status, response.headers = 302, {"location": folder.url}
        return response

    async def _render(
        self, renderer: Renderer, pending: PendingCapture, response: Response, rules: ParseOptions
    ) -> None:
        """A page that could not be rendered whole is trouble, so that it hides no earlier one."""
        assert pending.raw is not None and pending.content is not None
        rendered, has_site_failed = await renderer.render(response, pending.content.encoding)
        if rendered.fault is None:
            packed = await self._reader.read(Job(rendered, replace(rules, encoding=None), None, pending.raw.warc_id))
            if not isinstance(packed, Exception):
                pending.rendered, pending.content, pending.links = packed[:3]
                # A request that was refused matters only if the page stayed empty for want of it.
                if rendered.detail is None or not (has_site_failed or packed.is_shell):
                    return
        pending.capture.error, pending.capture.detail = Fault.RENDER, rendered.detail
        pending.capture.standing = Standing.TROUBLE

    async def _sitemaps_for(self, claim: Visit) -> list[tuple[str, Via]]:
        if not (self._settings.sitemaps and claim.via == Via.START and claim.url.startswith(WEB_SCHEMES)):
            return []
        with suppress(HostClosedError):
            if named := await self._robots.sitemaps(claim.url):
                return [(url, Via.SITEMAP) for url in named]
        return [(origin_of(claim.url) + "/sitemap.xml", Via.GUESS)]

    def _is_fresh(self, claim: Visit, previous: Previous, fetch_options: FetchOptions) -> bool:
        capture = previous.capture
        age = max(0, clock.now() - capture.fetched_at)  # its writer's clock may have been ahead of ours
        if age >= fetch_options.max_age * 1000 or claim.returns or capture.error or not previous.original:
            return False
        if self._policy.checks_links and (capture.status or 0) >= 400:
            return False
        # A check keeps no file's body, and needs none.
        is_whole = not previous.is_truncated or not fetch_options.limits.file_size
        return (
            is_whole
            and previous.signature in (None, self._signature)
            and not (capture.redirect and capture.sets_cookie)
        )

    def _can_stand_in(self, previous: Previous) -> bool:
        """Whether the stored page would do if the server said 304. A rendered page can change behind its shell."""
        capture = previous.capture
        is_whole = is_success(capture.status) and previous.original is not None and not previous.is_truncated
        is_plain = self._renderer is None and capture.rendered_id is None
        return is_whole and is_plain and previous.signature in (None, self._signature)


def _is_wrong_guess(claim: Visit, pending: PendingCapture) -> bool:
    """An address that we made up is none of the site's, unless it is a sitemap or may yet turn out to be one."""
    if claim.via != Via.GUESS:
        return False
    status, is_page = pending.capture.status, pending.content is not None and pending.content.kind in PAGE_KINDS
    return claim.role == Role.PROBE or not (is_trouble(status) or (is_success(status) and not is_page))


def _conditions(previous: Previous) -> tuple[str, ...]:
    validators = (("If-None-Match", previous.capture.etag), ("If-Modified-Since", previous.capture.last_modified))
    return tuple(f"{name}: {value}" for name, value in validators if value and value.isascii() and value.isprintable())
