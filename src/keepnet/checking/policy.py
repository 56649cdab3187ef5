"""Which URLs a check asks for: the site is walked, and each link that leaves it gets one request."""

from keepnet.crawling.download.robots_txt import product_token
from keepnet.crawling.scope.policy import FetchOptions
from keepnet.crawling.scope.site import DEFAULT_RATE, Site
from keepnet.fetch.request import SizeLimits
from keepnet.model import Role, Skip, Use, Via
from keepnet.page.linking import manifests
from keepnet.page.linking.links import Group, Reach
from keepnet.page.reading import ParseOptions
from keepnet.settings.check import CheckSettings
from keepnet.settings.following import Following
from keepnet.store.rows.visits import Visit
from keepnet.urls.normal import WEB_SCHEMES
from keepnet.urls.remaps import Remaps

_OWN_SITE_RATE = 20.0


class CheckPolicy:
    max_retry_after = 60.0
    checks_links = True
    following = Following()

    def __init__(self, settings: CheckSettings, urls: list[str], *, has_account: bool = False) -> None:
        self.settings = settings
        self.site = Site(settings, urls, has_account=has_account)
        self.remaps = Remaps(settings.remap)
        self.doubted: set[str] = set()  # outside pages that the last report had a warning for
        agent = product_token(settings.user_agent)
        self.reading = ParseOptions(
            Reach.EVERYTHING, settings.page_size, settings.encoding, agent=agent, render=settings.render
        )

    def use_of(self, group: Group, *, nofollow: bool) -> Use | Skip | None:
        return group.use  # a link that search engines should not follow must work all the same

    def judge(self, url: str, use: Use, depth: int, tag: str) -> Role | Skip:
        if skip := self.site.why_unfit(url) or (None if use is Use.SITEMAP else self.site.why_filtered(url)):
            return skip
        settings = self.settings
        if url not in self.site:
            return Skip.OFFLINE if settings.offline else Role.SITEMAP if use is Use.SITEMAP else Role.PROBE
        if use in (Use.REQUISITE, Use.SITEMAP):
            return Role.REQUISITE if use is Use.REQUISITE else Role.SITEMAP
        is_too_deep = settings.depth is not None and depth > settings.depth
        is_outside = (settings.no_parent and self.site.is_above(url)) or self.site.why_out_of_folders(url)
        is_walked = use is not Use.MENTION and url.startswith(WEB_SCHEMES) and not (is_too_deep or is_outside)
        return Role.PAGE if is_walked else Role.PROBE

    def fetch_options(self, visit: Visit) -> FetchOptions:
        is_internal = visit.url in self.site
        # An ordinary file is judged from its headers; a sitemap may be plain text or gzip.
        file_size = manifests.MAX_BYTES if manifests.is_manifest(visit.url) else 64 * 1024 * (visit.via == Via.START)
        limits = SizeLimits(self.settings.page_size, file_size)
        return FetchOptions(
            limits,
            is_internal and not self.settings.ignore_robots,
            0 if is_internal or visit.url in self.doubted else self.settings.cache_age,
        )

    def may_adopt(self, url: str) -> bool:
        return self.site.why_unfit(url) is None and (not self.settings.offline or self.site.has_hostname(url))

    def rate_for(self, url: str) -> float:
        return self.site.rate_for(url, _OWN_SITE_RATE if url in self.site else DEFAULT_RATE)
