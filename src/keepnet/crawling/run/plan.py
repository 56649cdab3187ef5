"""All that a run needs, checked before anything is saved or sent."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from keepnet.crawling.frontier.discovery import Discovery
from keepnet.crawling.render.browser import find_browser
from keepnet.crawling.scope.policy import Policy
from keepnet.errors import UsageError, blaming, wrong_setting
from keepnet.fetch.identity import Identity
from keepnet.page.charsets import encoding_named
from keepnet.page.extract.selectors import Selector
from keepnet.settings import secrets
from keepnet.settings.schema import as_flag


@dataclass
class Plan:
    kind: str
    name: str
    urls: list[str]
    policy: Policy
    accounts: dict[str, str] = field(default_factory=dict)
    mentions: list[str] = field(default_factory=list)  # URLs to ask for that lead no further
    is_partial: bool = False  # narrower than the saved crawl, so what it misses is not gone
    restart: bool = False
    retry_failed: bool = False
    due_at: int | None = None  # run only if this time is unclaimed, or the last run is unfinished
    # Each may queue more when the frontier has run dry.
    extra_passes: list[Callable[[Discovery], None]] = field(default_factory=list)

    def __post_init__(self) -> None:
        settings = self.policy.settings
        settings.validate()
        if settings.encoding and encoding_named(settings.encoding) is None:
            raise wrong_setting(
                "encoding", f"--encoding: browsers know no {settings.encoding!r}. Try utf-8, shift_jis or windows-1251."
            )
        for name, css in (
            ("content_selector", self.policy.reading.content_selector),
            ("wait_for", settings.wait_for),
        ):
            try:
                _ = css is None or Selector(css)
            except UsageError as error:
                raise wrong_setting(name, f"{as_flag(name)}: {error}") from error
        self.run_settings = secrets.to_save(settings)
        if self.accounts:  # so that a later run without the password is refused, and does not go on as a stranger
            self.run_settings.setdefault("user", f"{min(self.accounts.values()).partition(':')[0]}:{secrets.WITHHELD}")
        self.saves = self.run_settings  # the crawl's own settings, which a run's may differ from

    def prepare(self) -> None:
        """Looks up what the machine that fetches must have: secrets, files and a browser."""
        self.revealed = secrets.revealed(settings := self.policy.settings)
        if self.revealed.proxy and not re.fullmatch(r"((https?|socks[45][ah]?)://)?[^\s/]+/?", self.revealed.proxy):
            raise wrong_setting("proxy", "--proxy: write it as http://HOST:PORT or socks5h://HOST:PORT")
        self.identity = Identity(self.revealed, self.urls, self.accounts)
        with blaming("render"):
            self.browser = None if settings.render == "never" else find_browser(settings.browser)
