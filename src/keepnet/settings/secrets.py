"""Secrets are saved only as `env:NAME`. One that was typed out is withheld, and has to be given again."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from keepnet.errors import wrong_setting
from keepnet.settings.common import Settings
from keepnet.settings.schema import as_flag, changed_values

S = TypeVar("S", bound=Settings)

WITHHELD = "(withheld)"
_SECRET_HEADER = re.compile(r"auth|cookie|token|key|secret|pass|sess|sign|credential|jwt|csrf", re.IGNORECASE)
_PLAIN_FIELD = re.compile(r"(user|name|mail|login|account|remember\w*|next)\]?$", re.IGNORECASE)
_REFERENCE = re.compile(r"(?<![^\s:=])env:(\w+)$")


def to_save(settings: Settings) -> dict[str, Any]:
    """Gives the values that differ from the defaults, less their secrets."""

    def withhold(name: str, value: str) -> str:
        if _REFERENCE.search(value):
            return value
        if name == "header":
            header = value.partition(":")[0]
            return f"{header}: {WITHHELD}" if _SECRET_HEADER.search(header) else value
        if name == "login_field":
            field = value.partition("=")[0]
            return value if _PLAIN_FIELD.search(field) and not _SECRET_HEADER.search(field) else f"{field}={WITHHELD}"
        if name == "user":
            return f"{value.partition(':')[0]}:{WITHHELD}"
        return WITHHELD if "@" in value else value

    return _map_secrets(changed_values(settings), withhold)


def revealed(settings: S) -> S:
    """Gives the settings with each reference looked up, ready to send."""

    def reveal(name: str, value: str) -> str:
        if value.endswith(WITHHELD):
            raise wrong_setting(
                name,
                f"This crawl was made with a secret in {as_flag(name)}, which was not saved. "
                "Give it again, or write it as env:NAME so that it can be looked up each time.",
            )
        if not (reference := _REFERENCE.search(value)):
            return value
        secret = os.environ.get(reference[1], "").strip("\r\n")
        if not secret or "\n" in secret or "\r" in secret:
            raise wrong_setting(
                name, f"{as_flag(name)} names the variable {reference[1]}. Set it to one line of text first."
            )
        return value[: reference.start()] + secret

    return replace(settings, **_map_secrets(changed_values(settings), reveal))


def variables_of(settings: Settings) -> set[str]:
    """Gives the environment variables that the settings name."""
    names: set[str] = set()

    def collect(name: str, value: str) -> str:
        names.update(_REFERENCE.findall(value))
        return value

    _map_secrets(changed_values(settings), collect)
    return names


def _map_secrets(values: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    result = dict(values)
    for name in ("header", "login_field", "user", "proxy"):
        if value := values.get(name):
            result[name] = change(name, value) if isinstance(value, str) else tuple(change(name, one) for one in value)
    return result
