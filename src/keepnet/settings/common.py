"""The settings that `crawl` and `check` share."""

from typing import Annotated

from msgspec import Struct

from keepnet.errors import wrong_setting
from keepnet.settings import compat
from keepnet.settings import values as read
from keepnet.settings.schema import Option, several, switch
from keepnet.version import VERSION

DEFAULT_MAX_SIZE = 10 * 1024**2
PAGE_TIMEOUTS = 4  # how many times --timeout a page may take in all
Texts = tuple[str, ...]
_patterns = read.each(read.pattern)


class Settings(Struct, frozen=True, kw_only=True):
    depth: Annotated[int | None, Option(read.whole(0), "N", "Links to follow from a start URL, which has depth 0.")] = (
        None
    )
    max_pages: Annotated[int | None, Option(read.whole(1), "N", "End the run after this many URLs.")] = None
    max_pages_per_host: Annotated[int | None, Option(read.whole(1), "N", "Ask a host for at most this many URLs.")] = (
        None
    )
    max_time: Annotated[float | None, Option(read.positive_duration, "T", "End the run after this long.")] = None
    include: Annotated[Texts, several(_patterns, "REGEX", "Only URLs in which one of these is found.")] = ()
    exclude: Annotated[Texts, several(_patterns, "REGEX", "No URL in which this is found. Beats --include.")] = ()
    include_directories: Annotated[Texts, several(compat.directories, "LIST", "Only these folders.", "-I")] = ()
    exclude_directories: Annotated[Texts, several(compat.directories, "LIST", "Not these folders.", "-X")] = ()
    no_parent: Annotated[bool, switch("Nothing above the start URL's folder.", "-np")] = False
    sitemaps: Annotated[bool, switch("Also take URLs from the sitemaps in robots.txt, or /sitemap.xml.")] = False
    not_a_trap: Annotated[Texts, several(_patterns, "REGEX", "Let matching URLs past trap detection.")] = ()
    drop_param: Annotated[
        Texts, several(read.each(read.text, commas=True), "LIST", "Query parameters to take out, such as 'utm_*'.")
    ] = ()
    ignore_robots: Annotated[bool, switch("Ignore robots.txt, Crawl-delay and nofollow.")] = False
    allow_private: Annotated[bool, switch("Follow links from a public site to private addresses.")] = False
    public_only: Annotated[bool, switch("Reach no private address, not even from a start URL.")] = False

    rate: Annotated[
        float | None,
        Option(
            read.rate, "RATE", "For each host: 5/s, 60/m or off. Default 4/s, off on loopback; 20/s for a checked site."
        ),
    ] = None
    concurrency: Annotated[int, Option(read.whole(1, 10_000), "N", "Requests in flight. Default 64.")] = 64
    host_concurrency: Annotated[
        int, Option(read.whole(1, 10_000), "N", "Requests in flight to one host. Default 4.")
    ] = 4
    timeout: Annotated[
        float,
        Option(read.positive_duration, "T", "The longest stall; a page gets four times that in all. Default 30s."),
    ] = 30.0
    max_retries: Annotated[int, Option(read.whole(0, 100), "N", "More tries after passing trouble. Default 2.")] = 2
    max_redirects: Annotated[int, Option(read.whole(0), "N", "The longest chain of redirects. Default 20.")] = 20
    max_size: Annotated[
        int | None, Option(read.size, "SIZE", "Pages are cut here; larger files keep their headers only. Default 10MB.")
    ] = None
    head: Annotated[bool, switch("Ask HEAD first, and GET only pages to parse.")] = False

    user_agent: Annotated[str, Option(read.text, "TEXT", "Default Keepnet/VERSION.")] = f"Keepnet/{VERSION}"
    header: Annotated[Texts, several(compat.header, "'K: V'", "A request header. The value may be env:NAME.")] = ()
    proxy: Annotated[str | None, Option(read.text, "URL", "An HTTP or SOCKS proxy, or env:NAME.")] = None
    cacert: Annotated[str | None, Option(read.path, "FILE", "Trust the certificates in this PEM file too.")] = None
    insecure: Annotated[bool, switch("Don't verify certificates.")] = False
    encoding: Annotated[
        str | None, Option(read.text, "NAME", "Read pages in this encoding, whatever they declare.")
    ] = None

    user: Annotated[str | None, Option(compat.account, "USER:PASSWORD", "HTTP or FTP login for the start hosts.")] = (
        None
    )
    load_cookies: Annotated[str | None, Option(read.path, "FILE", "A browser's cookies.txt.")] = None
    login_url: Annotated[str | None, Option(read.url, "URL", "A page with a login form to fill in first.")] = None
    login_field: Annotated[Texts, several(compat.form_fields, "K=V", "A field of that form. V may be env:NAME.")] = ()

    render: Annotated[
        str,
        Option(
            read.one_of("never", "auto", "always"), "never|auto|always", "Run pages in Chromium; auto: empty shells."
        ),
    ] = "never"
    wait_for: Annotated[str | None, Option(read.text, "CSS", "A rendered page is ready when this appears.")] = None
    browser: Annotated[str | None, Option(read.text, "PROGRAM", "Chromium or Chrome, if it is not on PATH.")] = None

    processes: Annotated[
        int | None, Option(read.whole(1, 256), "N", "Processes that read pages; 1 starts no child. Default automatic.")
    ] = None
    metrics_port: Annotated[int | None, Option(read.whole(1, 65535), "N", "Serve Prometheus metrics on loopback.")] = (
        None
    )

    @property
    def page_size(self) -> int:
        return self.max_size or DEFAULT_MAX_SIZE

    @property
    def body(self) -> str | None:
        """Gives what is POSTed to the start URLs."""
        return None

    def validate(self) -> None:
        """Refuses settings that make no sense together."""
        if bool(self.login_url) != bool(self.login_field):
            raise wrong_setting("login_url", "A form login needs both --login-url and --login-field NAME=VALUE.")
        if self.public_only and self.allow_private:
            raise wrong_setting("public_only", "--public-only and --allow-private are opposites. Choose one.")
        if self.wait_for and self.render == "never":
            raise wrong_setting("wait_for", "--wait-for is for rendered pages. Add --render auto or --render always.")
