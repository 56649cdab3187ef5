"""Which rule is meant: a saved one, one in a file, or one made from arguments."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from keepnet.errors import NotFoundError, UsageError, did_you_mean
from keepnet.page.extract.items import compiled
from keepnet.settings import values
from keepnet.settings.config import Config
from keepnet.settings.files import Pathish
from keepnet.settings.rules.definition import Rule, read_rule
from keepnet.store import Database
from keepnet.store.rows.rules import saved_rules

UNNAMED = "items"


def rules_in(config: Config) -> dict[str, Rule]:
    rules = {}
    for name, table in config.rules().items():
        with config.blaming(f"rule.{name}"):
            rules[name] = read_rule(name, table)
            compiled(rules[name])
    return rules


def choose_rule(db: Database, source: Pathish | None, name: str | None, parts: Mapping[str, object]) -> Rule:
    """Finds or makes the rule that is meant.

    `parts` are a rule's keys. With a source, only `crawl`, `match` and `locale` may be given, and change it.
    """
    given = {key: value for key, value in parts.items() if value not in (None, {}, ())}
    if source is None and given.keys() & {"fields", "auto"}:
        return read_rule(name or UNNAMED, given)
    if given.keys() - {"crawl", "match", "locale"}:
        raise UsageError(
            "Give a rule's file or name, or else make one with --auto, or --field NAME=SELECTOR and --each."
        )
    rule = _find(db, source, name)
    return replace(
        rule, **{key: (values.pattern if key == "match" else values.text)(value) for key, value in given.items()}
    )


def _find(db: Database, source: Pathish | None, name: str | None) -> Rule:
    rules = {key: saved.rule for key, saved in saved_rules(db).items()}
    wanted, holder = name, "The store"
    if source is not None and os.fspath(source) in rules:
        wanted = os.fspath(source)
    elif source is not None and (Path(source).is_file() or Path(source).suffix or source == "-"):
        rules, holder = rules_in(Config(source)), os.fspath(source)
    elif source is not None:
        wanted = os.fspath(source)
    if wanted is None and len(rules) == 1:
        return next(iter(rules.values()))
    if wanted in rules:
        return rules[wanted]
    if not rules:
        raise NotFoundError(
            f"{holder} has no rule{f' {wanted}' if wanted else ''}. Give a file with a [rule.NAME] table, "
            "or try: keepnet scrape --field title=h1"
        )
    if wanted is None:
        raise UsageError(f"{holder} has several rules. Pick one with --rule: {', '.join(rules)}.")
    hint = did_you_mean(wanted, rules) or f" It has {', '.join(rules)}."
    raise NotFoundError(f"{holder} has no rule {wanted}.{hint}")


def rule_in_text(text: str) -> Rule:
    """Reads the one rule in a TOML text."""
    found = rules_in(Config("The rule", text.replace("\r\n", "\n")))
    if len(found) != 1:
        raise UsageError("Write one rule here, starting with a line such as [rule.products]")
    return next(iter(found.values()))
