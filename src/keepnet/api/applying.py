"""`apply`: saves a file's crawls and rules, all or none."""

from msgspec import Struct

from keepnet.crawling.run.plan import Plan
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.errors import UsageError
from keepnet.scraping.choosing import rules_in
from keepnet.scraping.saving import warn_of_losses
from keepnet.settings import secrets, values
from keepnet.settings.config import Config
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.schema import build
from keepnet.settings.starts import Starts
from keepnet.store.rows import crawls
from keepnet.store.rows.rules import save_rule, saved_rules
from keepnet.store.rows.start_lists import PackedStarts, start_urls
from keepnet.store.storage import Storage


class Applied(Struct, frozen=True):
    kind: str  # crawl or rule
    name: str
    change: str  # added, changed or unchanged


class Application:
    def __init__(self, config: Config) -> None:
        """Checks the whole file."""
        self._rules = rules_in(config)
        self._crawls = {}
        for name in config.crawl_names():
            table = config.crawl(name)
            with config.blaming(f"crawl.{name}"):
                starts, settings = Starts(table.urls), build(CrawlSettings, table.values)
                Plan(crawls.CRAWL, name, starts.urls, CrawlPolicy(settings, starts.urls))  # which checks them
                saved = crawls.as_saved(secrets.to_save(settings))
                if not starts.urls:
                    raise UsageError('urls: a crawl needs some. Write urls = ["https://example.com"]')
                if starts.accounts or secrets.WITHHELD in repr(saved):
                    raise UsageError(
                        "A secret is not saved. Write it as env:NAME, and set that variable when the crawl runs."
                    )
                self._crawls[values.crawl_name(name)] = (
                    starts.urls_for(settings.render),
                    saved,
                    table.schedule,
                    table.timezone,
                )
        if not self._crawls and not self._rules:
            raise UsageError(f"{config.path} has no [crawl.NAME] or [rule.NAME] table to save.")

    def apply(self, storage: Storage, *, dry_run: bool) -> list[Applied]:
        db, report = storage.db, []
        for rule in self._rules.values():
            warn_of_losses(storage, rule)
        with db.transaction():
            for name, (urls, settings, *schedule) in self._crawls.items():
                old = crawls.find_crawl(db, name)
                is_same = old and (start_urls(db, old.starts), old.settings, [old.schedule, old.timezone]) == (
                    urls,
                    settings,
                    schedule,
                )
                report.append(Applied("crawl", name, "added" if old is None else "unchanged" if is_same else "changed"))
                if not dry_run:
                    crawls.set_schedule(
                        db, crawls.save_crawl(db, crawls.CRAWL, name, PackedStarts(urls), settings).id, *schedule
                    )
            for name, rule in self._rules.items():
                newest = saved_rules(db).get(name)
                report.append(
                    Applied(
                        "rule", name, "added" if newest is None else "unchanged" if newest.rule == rule else "changed"
                    )
                )
                if not dry_run:
                    save_rule(db, rule)
        return report
