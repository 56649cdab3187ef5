"""Which URLs a crawl wants. The filters have GNU Wget's meanings, as docs/wget.md lays out."""

from keepnet.crawling.download.robots_txt import product_token
from keepnet.crawling.scope.policy import FetchOptions
from keepnet.crawling.scope.site import Site
from keepnet.fetch.request import UNLIMITED, SizeLimits
from keepnet.model import Role, Skip, Use
from keepnet.page.document import Part
from keepnet.page.linking.links import ADDED_TAGS, FILE_TAGS, FOLLOW_TAG, NEXT_TAG, XHR_TAG, Group, Reach
from keepnet.page.reading import ParseOptions
from keepnet.settings import secrets
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.following import following_in
from keepnet.store.rows.visits import Visit
from keepnet.urls import filters
from keepnet.urls.keys import url_of
from keepnet.urls.normal import FTP_SCHEMES
from keepnet.urls.remaps import Remaps

# A mirror keeps a page of any size, and reads this much of it for links.
_MIRROR_READING = 64 * 1024**2
_FRAMES = ("frame", "iframe")


class CrawlPolicy:
    max_retry_after = 300.0
    checks_links = False
    remaps = Remaps()

    def __init__(self, settings: CrawlSettings, urls: list[str], *, has_account: bool = False) -> None:
        self.settings = settings
        self.site = Site(settings, urls, has_account=has_account)
        self.following = following_in(secrets.to_save(settings))
        self._wants_requisites = settings.page_requisites or settings.mirror is not None
        self._follows_ftp = settings.follow_ftp or any(url.startswith(FTP_SCHEMES) for url in urls)
        is_unlimited = settings.mirror is not None and settings.max_size is None
        size = UNLIMITED if is_unlimited else settings.page_size
        self._limits = SizeLimits(size, size)
        self.reading = ParseOptions(
            Reach.REQUISITES if self._wants_requisites or settings.follow_tags else Reach.FOLLOWED,
            _MIRROR_READING if is_unlimited else size,
            settings.encoding,
            Part(settings.content_selector, settings.drop),
            product_token(settings.user_agent),
            render=settings.render,
        )

    def use_of(self, group: Group, *, nofollow: bool) -> Use | Skip | None:
        settings, use = self.settings, group.use
        if group.tag in ADDED_TAGS:
            return self._use_of_added(group, nofollow)
        if use in (Use.ENTRY, Use.SITEMAP):
            return use if settings.sitemaps or not settings.follow_only else None
        if use is Use.REQUISITE and not self._wants_requisites:
            use = Use.PAGE if group.tag in settings.follow_tags else Use.MENTION
        if use is Use.MENTION or (use is Use.PAGE and settings.follow_only):
            return None
        if group.tag not in FILE_TAGS and (
            group.tag in settings.ignore_tags or (settings.follow_tags and group.tag not in settings.follow_tags)
        ):
            return Skip.TAGS
        if nofollow and use is Use.PAGE and not settings.ignore_robots:
            return Skip.NOFOLLOW
        return Skip.RELATIVE if settings.relative and not group.is_relative else use

    def judge(self, url: str, use: Use, depth: int, tag: str) -> Role | Skip:
        if unfit := self.site.why_unfit(url := url_of(url)):
            return unfit
        if url.startswith(FTP_SCHEMES) and not self._follows_ftp:
            return Skip.FTP
        if use is Use.NEXT and (skip := self._why_off_site(url)):  # by a redirect
            return skip
        if use >= Use.SITEMAP:  # the filters choose among links, and a site may keep its sitemaps and data elsewhere
            role = Role.SITEMAP if use is Use.SITEMAP else Role.PAGE
            return Skip.EXCLUDE if self.site.why_filtered(url) is Skip.EXCLUDE else role
        if skip := self._why_off_site(url) or self.site.why_filtered(url) or self.site.why_out_of_folders(url):
            return skip
        limit = self.settings.depth
        is_last_level = limit is not None and depth >= limit
        if (rejected := self._why_rejected(url)) and (is_last_level or not filters.may_be_page(url)):
            return rejected
        if use is Use.REQUISITE:
            return Role.REQUISITE
        # A page does not show without its frames, so -p takes two more levels of them.
        is_needed_frame = self._wants_requisites and tag in _FRAMES
        if self.settings.no_parent and not is_needed_frame and self.site.is_above(url):
            return Skip.NO_PARENT
        return Skip.DEPTH if limit is not None and depth > limit + 2 * is_needed_frame else Role.PAGE

    def fetch_options(self, visit: Visit) -> FetchOptions:
        is_listed = self._why_rejected(visit.url) is None
        limits = self._limits if is_listed else self._limits._replace(file_size=0)
        return FetchOptions(limits, not self.settings.ignore_robots, self.settings.max_age, is_listed)

    def may_adopt(self, url: str) -> bool:
        return self.site.why_unfit(url) is None and not filters.in_domains(url, self.settings.exclude_domains)

    def rate_for(self, url: str) -> float:
        return self.site.rate_for(url)

    def _use_of_added(self, group: Group, nofollow: bool) -> Use | Skip | None:
        """Says how links count that are not in the markup. They may be stored from a run with other settings."""
        settings = self.settings
        is_wanted = {FOLLOW_TAG: settings.follow, NEXT_TAG: settings.next, XHR_TAG: settings.keep_xhr}
        if not is_wanted.get(group.tag, True):
            return None
        return Skip.NOFOLLOW if nofollow and group.use is Use.PAGE and not settings.ignore_robots else group.use

    def _why_off_site(self, url: str) -> Skip | None:
        settings = self.settings
        if settings.exclude_domains and filters.in_domains(url, settings.exclude_domains):
            return Skip.EXCLUDE_DOMAINS
        if url in self.site or (url.startswith(FTP_SCHEMES) and self.site.has_hostname(url)):
            return None
        if settings.domains:
            return None if filters.in_domains(url, settings.domains) else Skip.DOMAINS
        return None if settings.span_hosts else Skip.OFF_SITE

    def _why_rejected(self, url: str) -> Skip | None:
        settings = self.settings
        if settings.reject and filters.name_matches(url, settings.reject):
            return Skip.REJECT
        return Skip.ACCEPT if settings.accept and not filters.name_matches(url, settings.accept) else None
