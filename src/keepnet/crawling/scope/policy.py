"""What a crawl and a check decide differently. The engine asks; nothing here does I/O."""

from typing import NamedTuple, Protocol

from keepnet.fetch.request import SizeLimits
from keepnet.model import Role, Skip, Use
from keepnet.page.links import Group
from keepnet.page.reading import ParseOptions
from keepnet.settings.common import Settings
from keepnet.store.rows.visits import Visit
from keepnet.urls import filters
from keepnet.urls.addresses import is_loopback
from keepnet.urls.normal import MAX_LENGTH, NETWORK_SCHEMES, host_of, hostname_of, path_of
from keepnet.urls.patterns import Patterns

DEFAULT_RATE = 4.0
_RETURN_PARAMS = ("next", "return*", "redirect*", "came_from", "continue", "goto", "dest*", "url", "from", "back*")


class FetchOptions(NamedTuple):
    """How one URL is asked for."""

    limits: SizeLimits
    obeys_robots: bool
    max_age: float = 0
    is_listed: bool = True  # false for a page that is read for its links alone


class Policy(Protocol):
    @property
    def settings(self) -> Settings: ...

    site: "Site"
    reading: ParseOptions
    max_retry_after: float  # the longest Retry-After that is waited for
    checks_links: bool  # past a page limit, links are still asked for, but lead no further

    def use_of(self, group: Group, *, nofollow: bool) -> Use | Skip | None:
        """How links of this form count, why they are not followed, or None if they are no links to this run."""

    def judge(self, url: str, use: Use, depth: int, tag: str) -> Role | Skip: ...

    def fetch_options(self, visit: Visit) -> FetchOptions: ...

    def may_adopt(self, url: str) -> bool:
        """Whether the site may move to where a start URL redirects."""

    def rate_for(self, url: str) -> float: ...


class Site:
    """The start URLs' hosts and folders, and the filters that crawls and checks share."""

    def __init__(self, settings: Settings, urls: list[str], *, has_account: bool = False) -> None:
        self._settings = settings
        self._folders: dict[str, set[str]] = {}
        self.hostnames: set[str] = set()
        self._include, self._exclude = Patterns(settings.include), Patterns(settings.exclude)
        self.not_a_trap = Patterns(settings.not_a_trap)
        self.is_logged_in = has_account or bool(
            settings.user
            or settings.load_cookies
            or settings.login_url
            or any(line.lower().startswith(("cookie:", "authorization:")) for line in settings.header)
        )
        for url in urls:
            self.add(url)

    def add(self, url: str) -> bool:
        """True if that widened the site."""
        folders = self._folders.setdefault(host_of(url), set())
        is_wider = not folders or (self._settings.no_parent and self.is_above(url))
        folders.add(filters.folder_of(url))
        self.hostnames.add(hostname_of(url))
        return is_wider

    def __contains__(self, url: str) -> bool:
        return host_of(url) in self._folders

    def is_above(self, url: str) -> bool:
        folders = self._folders.get(host_of(url))
        return folders is not None and not path_of(url).startswith(tuple(folders))

    def why_unfit(self, url: str) -> Skip | None:
        if not url.startswith(NETWORK_SCHEMES):
            return Skip.SCHEME
        if len(url) > MAX_LENGTH:
            return Skip.TOO_LONG
        is_barred = self.is_logged_in and url in self and (self.is_login(url) or filters.is_logout(url))
        return Skip.LOGOUT if is_barred else None

    def is_login(self, url: str) -> bool:
        """The login page, with or without a parameter that says where to return to."""
        login = self._settings.login_url
        return login is not None and filters.without_params(url, _RETURN_PARAMS) == filters.without_params(
            login, _RETURN_PARAMS
        )

    def why_filtered(self, url: str) -> Skip | None:
        if self._exclude and self._exclude.match(url):
            return Skip.EXCLUDE
        return Skip.INCLUDE if self._include and not self._include.match(url) else None

    def why_out_of_folders(self, url: str) -> Skip | None:
        settings = self._settings
        if settings.exclude_directories and filters.in_directories(url, settings.exclude_directories):
            return Skip.EXCLUDE_DIRECTORIES
        if settings.include_directories and not filters.in_directories(url, settings.include_directories):
            return Skip.INCLUDE_DIRECTORIES
        return None

    def rate_for(self, url: str, default: float = DEFAULT_RATE) -> float:
        if self._settings.rate is not None:
            return self._settings.rate
        return 0 if is_loopback(hostname_of(url)) else default
