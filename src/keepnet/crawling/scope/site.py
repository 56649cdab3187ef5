"""The site that a run's start URLs stand for."""

from keepnet.model import Skip
from keepnet.settings.common import Settings
from keepnet.urls import filters
from keepnet.urls.addresses import is_loopback
from keepnet.urls.normal import MAX_LENGTH, NETWORK_SCHEMES, host_of, hostname_of, path_of
from keepnet.urls.patterns import Patterns

DEFAULT_RATE = 4.0
_RETURN_PARAMS = ("next", "return*", "redirect*", "came_from", "continue", "goto", "dest*", "url", "from", "back*")


class Site:
    """The start URLs' hosts and folders, and the filters that crawls and checks share."""

    def __init__(self, settings: Settings, urls: list[str], *, has_account: bool = False) -> None:
        self._settings = settings
        self._hosts: set[str] = set()
        self._other_hostnames: set[str] = set()  # those that are not a host as they stand
        self._folders: dict[str, set[str]] = {}  # only with --no-parent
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
        """Adds a start URL, and says whether that widened the site."""
        host, hostname = host_of(url), hostname_of(url)
        is_wider = host not in self._hosts or self.is_above(url)
        self._hosts.add(host)
        if hostname != host:
            self._other_hostnames.add(hostname)
        if self._settings.no_parent:
            self._folders.setdefault(host, set()).add(filters.folder_of(url))
        return is_wider

    def without_hosts(self) -> "Site":
        return Site(self._settings, [], has_account=self.is_logged_in)

    def __contains__(self, url: str) -> bool:
        return host_of(url) in self._hosts

    def has_hostname(self, url: str) -> bool:
        """Says whether a start URL names the same machine, on any port."""
        return (name := hostname_of(url)) in self._hosts or name in self._other_hostnames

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
        """Says whether a URL is the login page, with or without a parameter that says where to return to."""
        login = self._settings.login_url
        return login is not None and filters.without_params(url, _RETURN_PARAMS) == filters.without_params(
            login, _RETURN_PARAMS
        )

    def why_filtered(self, url: str) -> Skip | None:
        if self._settings.exclude and self._exclude.match(url):
            return Skip.EXCLUDE
        return Skip.INCLUDE if self._settings.include and not self._include.match(url) else None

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
