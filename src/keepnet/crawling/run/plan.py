"""All that a run needs, checked before anything is saved or sent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from keepnet.crawling.following.hooks import Hook
from keepnet.crawling.following.paging import Paging, finder_for
from keepnet.crawling.render.browser import find_browser
from keepnet.crawling.scope.policy import Policy
from keepnet.errors import UsageError, blaming, wrong_setting
from keepnet.fetch.identity import Identity
from keepnet.page.extract.selectors import Selector
from keepnet.page.http.charsets import encoding_named
from keepnet.settings import secrets
from keepnet.settings.schema import as_flag
from keepnet.store.rows.start_lists import PackedStarts
from keepnet.urls.normal import FTP_SCHEMES


@dataclass(frozen=True)
class Plan:
    kind: str
    name: str
    urls: list[str]
    policy: Policy
    accounts: dict[str, str] = field(default_factory=dict)
    mentions: Sequence[str] = ()  # URLs to ask for that lead no further
    saved_settings: dict[str, Any] | None = None  # the crawl's own, where this run's differ
    is_partial: bool = False  # narrower than the saved crawl, so what it misses is not gone
    restart: bool = False
    retry_failed: bool = False
    due_at: int | None = None  # run only if this time is unclaimed, or the last run is unfinished
    resumes_stopped: bool = False  # with `due_at`, even a run that a person stopped

    def __post_init__(self) -> None:
        settings = self.policy.settings
        settings.validate()
        if settings.encoding and encoding_named(settings.encoding) is None:
            raise wrong_setting(
                "encoding", f"--encoding: browsers know no {settings.encoding!r}. Try utf-8, shift_jis or windows-1251."
            )
        following = self.policy.following
        for selector in following.selectors:
            finder_for("follow", selector)
        paging = Paging(following)
        for url in self.urls if following.next else ():
            paging.check((url, following.body))
        if following.body is not None and (
            ftp := next((url for url in self.urls if url.startswith(FTP_SCHEMES)), None)
        ):
            raise UsageError(f"Can't POST to {ftp}: FTP has no such request. Leave out --json and --form.")
        part = self.policy.reading.part
        named = {"content_selector": part.selector, "wait_for": settings.wait_for, "click": following.click}
        for name, css in (*named.items(), *(("drop", css) for css in part.drop)):
            try:
                _ = css is None or Selector(css)
            except UsageError as error:
                raise wrong_setting(name, f"{as_flag(name)}: {error}") from error

    @cached_property
    def run_settings(self) -> dict[str, Any]:
        """Gives the settings that the run is saved with, less their secrets."""
        saved = secrets.to_save(self.policy.settings)
        if self.accounts:  # so that a later run without the password is refused, and does not go on as a stranger
            saved.setdefault("user", f"{min(self.accounts.values()).partition(':')[0]}:{secrets.WITHHELD}")
        return saved

    @cached_property
    def starts(self) -> PackedStarts:
        return PackedStarts(self.urls)

    @property
    def crawl_settings(self) -> dict[str, Any]:
        return self.run_settings if self.saved_settings is None else self.saved_settings


class Prepared(NamedTuple):
    """What a plan needs of the machine that fetches."""

    identity: Identity
    browser: str | None
    hooks: tuple[Hook, ...]


def prepare(plan: Plan) -> Prepared:
    """Looks up secrets, reads files, loads hooks and finds a browser. Call it once, since a file may be a pipe."""
    settings = secrets.revealed(plan.policy.settings)
    if settings.proxy and not re.fullmatch(r"((https?|socks[45][ah]?)://)?[^\s/]+/?", settings.proxy):
        raise wrong_setting("proxy", "--proxy: write it as http://HOST:PORT or socks5h://HOST:PORT")
    identity = Identity(settings, plan.urls, plan.accounts)
    hooks = tuple(map(Hook, plan.policy.following.hooks))
    with blaming("render"):
        return Prepared(identity, None if settings.render == "never" else find_browser(settings.browser), hooks)
