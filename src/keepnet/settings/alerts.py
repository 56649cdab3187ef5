"""Alerts as data: what each watches, for what, and whom it tells."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct

from keepnet.errors import UsageError, did_you_mean
from keepnet.settings import values
from keepnet.settings.config import lower_keys

CHANGES = ("added", "changed", "removed", "trouble")
_MOST_ADDRESSES = 50


class Alert(Struct, frozen=True, omit_defaults=True):
    name: str
    notify: tuple[str, ...]
    rule: str | None = None
    crawl: str | None = None  # with a rule, it narrows the rule's crawls
    check: str | None = None
    on: tuple[str, ...] = CHANGES
    when: str | None = None
    secret: str | None = None

    @property
    def subject(self) -> str:
        """Says what it watches."""
        if self.rule:
            return f"items of {self.rule}" + f" in {self.crawl}" * bool(self.crawl)
        return f"links of {self.check}" if self.check else f"pages of {self.crawl}"


def variable_named(address: str) -> str | None:
    return found[1] if (found := re.fullmatch(r"env:(\w+)", address)) else None


def _secret(value: object) -> str:
    if not variable_named(text := values.text(value)):
        raise UsageError("a secret is not saved. Write it as env:NAME, and set that variable where alerts are sent")
    return text


def _line(value: object) -> str:
    if not (text := values.text(value).strip()):
        raise UsageError("it is empty. Give it a value, or leave it out")
    return text


_KEYS: dict[str, Callable[[object], Any]] = {
    **dict.fromkeys(("rule", "crawl", "check", "when"), _line),
    "on": values.each(values.one_of(*CHANGES), commas=True),
    "notify": lambda value: tuple(dict.fromkeys(values.each(_line)(value))),
    "secret": _secret,
}


def read_alert(name: str, table: object) -> Alert:
    if not isinstance(table, Mapping):
        raise UsageError(f"{name} is not a table. Start an alert with a line such as [alert.price-drop]")
    if not re.fullmatch(r"\w[\w-]{0,199}", name):
        raise UsageError("Name an alert with up to 200 letters, digits and dashes.")
    given = {}
    for key, value in lower_keys(dict(table)).items():
        if key not in _KEYS:
            raise UsageError(f"There is no key {key}.{did_you_mean(key, _KEYS) or f' An alert has {_listed(_KEYS)}.'}")
        try:
            given[key] = _KEYS[key](value)
        except UsageError as error:
            raise UsageError(f"{key}: {error}") from error
    if ("check" in given) == bool(given.keys() & {"rule", "crawl"}):
        raise UsageError('An alert watches one thing: rule = "NAME" for items, crawl for pages, or check for links.')
    if not 0 < len(given.get("notify", ())) <= _MOST_ADDRESSES:
        raise UsageError(f'notify: give 1 to {_MOST_ADDRESSES} addresses, such as notify = ["env:SLACK_URL"]')
    if given.get("on") == ():
        raise UsageError(f"on: it is empty, so nothing would be sent. Choose among {_listed(CHANGES)}")
    return Alert(name, **given)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names)
