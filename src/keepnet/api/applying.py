"""`apply`: saves a file's crawls and rules, all or none."""

import logging

from msgspec import Struct

from keepnet.alerts.validation import alerts_in, check_against_rules, warn_of_doubts
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.errors import UsageError
from keepnet.scraping.choosing import rules_in
from keepnet.scraping.saving import warn_of_losses
from keepnet.settings import secrets, values
from keepnet.settings.alerts import Alert
from keepnet.settings.config import Config
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.rules.definition import Rule
from keepnet.settings.schedules import six_field_warning
from keepnet.settings.schema import build
from keepnet.settings.starts import Starts
from keepnet.store.alerts.definitions import save_alert, saved_alerts
from keepnet.store.rows import crawls
from keepnet.store.rows.rules import save_rule, saved_rules
from keepnet.store.rows.start_lists import PackedStarts, start_urls
from keepnet.store.storage import Storage

log = logging.getLogger("keepnet")


class Applied(Struct, frozen=True):
    kind: str  # crawl, rule or alert
    name: str
    change: str  # added, changed or unchanged


class Application:
    def __init__(self, config: Config) -> None:
        """Checks the whole file."""
        self._config, self._rules, self._alerts = config, rules_in(config), alerts_in(config)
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
                if table.schedule and (doubt := six_field_warning(table.schedule)):
                    log.warning("%s: %s", name, doubt)
                self._crawls[values.crawl_name(name)] = (
                    starts.urls_for(settings.render),
                    saved,
                    table.schedule,
                    table.timezone,
                )
        if not (self._crawls or self._rules or self._alerts):
            raise UsageError(f"{config.path} has no [crawl.NAME], [rule.NAME] or [alert.NAME] table to save.")
        self._check_alerts({name: alert for name, alert in self._alerts.items() if alert.rule in self._rules}, {})

    def apply(self, storage: Storage, *, dry_run: bool) -> list[Applied]:
        db, report = storage.db, []
        rules = {name: saved.rule for name, saved in saved_rules(db).items()} | self._rules
        before = {name: saved.alert for name, saved in saved_alerts(db).items()}
        self._check_alerts({name: one for name, one in before.items() if one.rule in self._rules} | self._alerts, rules)
        for alert in self._alerts.values():
            names = [[one.name for one in crawls.all_crawls(db, kind)] for kind in (crawls.CRAWL, crawls.CHECK)]
            warn_of_doubts(alert, rules, [*names[0], *self._crawls], names[1])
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
                report.append(Applied("rule", name, _change(newest and newest.rule, rule)))
                if not dry_run:
                    save_rule(db, rule)
            for name, alert in self._alerts.items():
                report.append(Applied("alert", name, _change(before.get(name), alert)))
                if not dry_run:
                    save_alert(db, alert)
        return report

    def _check_alerts(self, alerts: dict[str, Alert], saved: dict[str, Rule]) -> None:
        for name, alert in alerts.items():
            with self._config.blaming(f"alert.{name}"):
                check_against_rules(alert, saved | self._rules)


def _change(old: object, new: object) -> str:
    return "added" if old is None else "unchanged" if old == new else "changed"
