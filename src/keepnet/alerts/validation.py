"""Checks alerts before they are saved."""

import logging
import os
import re
from collections.abc import Collection, Mapping
from fnmatch import filter as matching

from keepnet.alerts.addresses import check_address
from keepnet.alerts.conditions import check_condition
from keepnet.alerts.watches.links import LINK_COLUMNS
from keepnet.alerts.watches.pages import PAGE_COLUMNS
from keepnet.errors import UsageError, did_you_mean
from keepnet.scraping.extraction import columns_of
from keepnet.settings.alerts import Alert, read_alert, variable_named
from keepnet.settings.config import Config
from keepnet.settings.rules.definition import Rule

log = logging.getLogger("keepnet")


def alerts_in(config: Config) -> dict[str, Alert]:
    """Checks all that needs no store."""
    alerts = {}
    for name, table in config.alerts().items():
        with config.blaming(f"alert.{name}"):
            alerts[name] = checked_alert(name, table)
    return alerts


def checked_alert(name: str, table: object) -> Alert:
    alert = read_alert(name, table)
    for number, address in enumerate(alert.notify, 1):
        check_address(address, number)
    if alert.when:
        check_condition(alert.when, LINK_COLUMNS if alert.check else None if alert.rule else PAGE_COLUMNS)
    return alert


def check_against_rules(alert: Alert, rules: Mapping[str, Rule]) -> None:
    if alert.rule is None:
        return
    if (rule := rules.get(alert.rule)) is None:
        hint = did_you_mean(alert.rule, rules) or " Save it first, or put it in this file."
        raise UsageError(f"rule: there is no rule {alert.rule}.{hint}")
    if alert.when and rule.auto != "table":  # a table's headings are known only once its pages are read
        check_condition(alert.when, columns_of(rule)[: len(rule.fields)])


def warn_of_doubts(alert: Alert, rules: Mapping[str, Rule], crawls: Collection[str], checks: Collection[str]) -> None:
    """Warns of what would keep an alert silent, but may be on purpose or be put right later."""
    pattern, names, noun = (alert.check, checks, "check") if alert.check else (alert.crawl, crawls, "crawl")
    if pattern and not matching(names, pattern):
        hint = did_you_mean(pattern, names) or f" Name one with: keepnet {noun} --name {pattern}"
        log.warning("%s: the store has no %s named %s yet.%s", alert.name, noun, pattern, hint)
    rule = rules.get(alert.rule or "")
    if rule and not (rule.key or rule.has_one_item_a_page or rule.auto == "product") and "changed" in alert.on:
        log.warning(
            "%s: %s has no `key`, so its items are added and removed, and never changed.", alert.name, rule.name
        )
    for side, lacking in (("old", "added"), ("new", "removed")):
        if set(alert.on) - {"trouble"} == {lacking} and re.search(rf"\b{side}\.", alert.when or "", re.I):
            log.warning("%s: `when` reads %s, which is NULL for what was %s.", alert.name, side, lacking)
    for variable in filter(None, map(variable_named, (*alert.notify, alert.secret or ""))):
        if not os.environ.get(variable):
            log.warning("%s: %s is not set here. Set it wherever alerts are sent.", alert.name, variable)
