"""From what a user asked for to a plan: which crawl is meant, and with which settings."""

from dataclasses import dataclass, field
from typing import Any

from keepnet.crawling.run.plan import Plan
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.errors import UsageError
from keepnet.settings import secrets, values
from keepnet.settings.config import Config
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.schema import build, read_values
from keepnet.settings.starts import Starts, default_name
from keepnet.store import Database
from keepnet.store.rows.crawls import CRAWL, as_saved, crawl_named, find_crawl
from keepnet.store.rows.runs import SavedRun, adopted_by, last_run
from keepnet.store.rows.start_lists import PackedStarts, start_urls

# A change to any other setting may change which URLs a run reaches.
NON_SCOPE_SETTINGS = frozenset(
    {"rate", "concurrency", "host_concurrency", "timeout", "max_retries", "max_time", "max_pages", "max_age"}
    | {"with_", "processes", "metrics_port", "proxy", "cacert", "insecure", "browser", "convert_links"}
    | {"min_pages", "min_items", "max_loss"}
    | {"header", "user", "login_field", "load_cookies", "trust_server_names"}
)


def scope_of(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in as_saved(settings).items() if key not in NON_SCOPE_SETTINGS}


def saved_settings(run: SavedRun) -> CrawlSettings:
    return build(CrawlSettings, read_values(CrawlSettings, run.settings))


def saved_policy(db: Database, run: SavedRun) -> CrawlPolicy:
    """Makes the policy that a crawl's run has come to, with the sites that its start URLs led to."""
    return CrawlPolicy(saved_settings(run), start_urls(db, run.starts) + adopted_by(db, run.id))


@dataclass
class RunRequest:
    starts: Starts
    name: str | None = None
    given: dict[str, Any] = field(default_factory=dict)  # as `read_values` gives them
    config: Config = field(default_factory=lambda: Config(None))
    restart: bool = False
    retry_failed: bool = False
    due_at: int | None = None
    resumes_stopped: bool = False
    detach: bool = False  # leave it to the workers, and don't follow it
    local: bool = False  # do it here, even if the store has workers

    def __post_init__(self) -> None:
        if self.restart and self.retry_failed:
            raise UsageError("--restart begins a new run and --retry-failed mends the last. Choose one.")
        if self.detach and self.local:
            raise UsageError("--detach leaves a run to the workers and --local does it here. Choose one.")
        if self.name is not None:
            values.crawl_name(self.name)
        self._changes_one_run = not self.starts.urls
        if self._changes_one_run:
            self.starts = Starts(self.config.crawl(self.name).urls)

    def stated_plan(self) -> Plan | None:
        """Gives the plan, if the request states the whole crawl and so needs no store to be understood."""
        if not (urls := self.starts.urls):
            return None
        name = self.name or default_name(urls[0])
        in_file = self.config.crawl(name).values
        urls = self.starts.urls_for(build(CrawlSettings, in_file | self.given).render)
        if not self._changes_one_run:
            return self._plan(name, urls, in_file | self.given, None, is_partial=False)
        saved = secrets.to_save(build(CrawlSettings, in_file))
        return self._plan(
            name, urls, in_file | self.given, saved, is_partial=not self.given.keys() <= NON_SCOPE_SETTINGS
        )

    def check_name(self, db: Database, plan: Plan) -> None:
        saved = find_crawl(db, plan.name)
        if self.name is not None or saved is None or saved.starts.fingerprint == plan.starts.fingerprint:
            return
        if saved.starts.fingerprint != PackedStarts(self.starts.urls).fingerprint:  # without their hash routes
            raise UsageError(
                f"The name {plan.name} belongs to a crawl of "
                f"{saved.starts.head[0] if saved.starts else 'imported pages'}"
                f"{' and others' * (saved.starts.size > 1)}. Give this one its own with --name NAME, "
                f"or take that name over with --name {plan.name}."
            )

    def saved_plan(self, db: Database) -> Plan:
        assert self.name is not None
        crawl = crawl_named(db, self.name)
        if not crawl.starts:
            raise UsageError(
                f"{crawl.name} was imported, and has no start URL. Give one: keepnet crawl URL --name {crawl.name}"
            )
        run = last_run(db, crawl.id)
        goes_on = (
            run and run.starts == crawl.starts and not self.restart and (run.finished_at is None or self.retry_failed)
        )
        saved = read_values(CrawlSettings, crawl.settings)
        base = saved | self.config.crawl(self.name).own
        if run and goes_on:  # with the flags that it alone was given
            keys = run.settings.keys() | run.crawl_settings.keys()
            own = {key: run.settings.get(key) for key in keys if run.settings.get(key) != run.crawl_settings.get(key)}
            base |= read_values(CrawlSettings, own)
        merged = base | self.given
        scope = (merged.keys() | saved.keys()) - NON_SCOPE_SETTINGS
        is_partial = any(merged.get(key) != saved.get(key) for key in scope)
        return self._plan(crawl.name, start_urls(db, crawl.starts), merged, crawl.settings, is_partial=is_partial)

    def _plan(
        self, name: str, urls: list[str], merged: dict[str, Any], saved: dict[str, Any] | None, *, is_partial: bool
    ) -> Plan:
        accounts = self.starts.accounts
        policy = CrawlPolicy(build(CrawlSettings, merged), urls, has_account=bool(accounts))
        return Plan(
            CRAWL,
            name,
            urls,
            policy,
            accounts,
            saved_settings=saved,
            is_partial=is_partial,
            restart=self.restart,
            retry_failed=self.retry_failed,
            due_at=self.due_at,
            resumes_stopped=self.resumes_stopped,
        )
