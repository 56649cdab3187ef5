"""What a crawl and a check decide differently. The engine asks; nothing here does I/O."""

from typing import NamedTuple, Protocol

from keepnet.crawling.scope.site import Site
from keepnet.fetch.request import SizeLimits
from keepnet.model import Role, Skip, Use
from keepnet.page.linking.links import Group
from keepnet.page.reading import ParseOptions
from keepnet.settings.common import Settings
from keepnet.settings.following import Following
from keepnet.store.rows.visits import Visit
from keepnet.urls.remaps import Remaps


class FetchOptions(NamedTuple):
    """How one URL is asked for."""

    limits: SizeLimits
    obeys_robots: bool
    max_age: float = 0
    is_listed: bool = True  # false for a page that is read for its links alone


class Policy(Protocol):
    @property
    def settings(self) -> Settings: ...

    site: Site
    following: Following
    remaps: Remaps
    reading: ParseOptions
    max_retry_after: float  # the longest Retry-After that is waited for
    checks_links: bool  # past a page limit, links are still asked for, but lead no further

    def use_of(self, group: Group, *, nofollow: bool) -> Use | Skip | None:
        """Says how links of this form count, why they are not followed, or None if they are no links to this run."""

    def judge(self, url: str, use: Use, depth: int, tag: str) -> Role | Skip: ...

    def fetch_options(self, visit: Visit) -> FetchOptions: ...

    def may_adopt(self, url: str) -> bool:
        """Says whether the site may move to where a start URL redirects."""

    def rate_for(self, url: str) -> float: ...
