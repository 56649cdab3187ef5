"""Secrets are saved only as `env:NAME`. One that was typed out is withheld, and has to be given again."""

import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from keepnet.errors import wrong_setting
from keepnet.settings import bodies
from keepnet.settings.common import Settings
from keepnet.settings.schema import as_flag, changed_values

S = TypeVar("S", bound=Settings)

WITHHELD = "(withheld)"
_SECRET_HEADER = re.compile(r"auth|cookie|token|key|secret|pass|sess|sign|credential|jwt|csrf", re.IGNORECASE)
_PLAIN_FIELD = re.compile(r"(user|name|mail|login|account|remember\w*|next)\]?$", re.IGNORECASE)
# Whole names only: a search has fields such as `keyword`, `author` and `pageToken`.
_SECRET_FIELD = re.compile(
    r"(.*[-_\[.])?(pass(word|wd)?|pwd|(client)?secret|api[-_]?(key|token)|(access|auth|refresh)[-_]?token)\]?", re.I
)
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
        if name in ("json", "form"):
            field, _, text = value.partition("=")
            return f"{field}={_withhold_field(field, text)}"
        if name == "user":
            return f"{value.partition(':')[0]}:{WITHHELD}"
        return WITHHELD if "@" in value else value

    return _map_secrets(changed_values(settings), withhold)


def body_to_save(body: str) -> str:
    """Gives a body less the secrets that are typed out in it."""
    return bodies.map_fields(body, _withhold_field)


def sent_body_to_save(sent: bytes) -> str:
    """Gives, as the store keeps it, a body that a page's script or another tool has sent."""
    text = sent.decode("utf-8", "backslashreplace").replace("\0", "\\x00").lstrip()
    return body_to_save(text[: bodies.MAX_LENGTH // 4])  # which leaves room for escapes


def _withhold_field(name: str, value: str) -> str:
    return WITHHELD if value and _SECRET_FIELD.fullmatch(name) and not _REFERENCE.search(value) else value


def is_secret(name: str, value: str) -> bool:
    """Says whether a field of a body holds a secret that is typed out."""
    return _withhold_field(name, value) != value


def has_secrets(body: str) -> bool:
    return any(value == WITHHELD or variable_in(value) for _, value in bodies.texts_in(body))


def variable_in(value: str) -> str | None:
    return reference[1] if (reference := _REFERENCE.search(value)) else None


def revealed(settings: S) -> S:
    """Gives the settings with each reference looked up, ready to send."""
    return replace(settings, **_map_secrets(changed_values(settings), reveal))


def reveal(setting: str, value: str) -> str:
    if value.endswith(WITHHELD):
        raise wrong_setting(
            setting,
            f"This crawl was made with a secret in {as_flag(setting)}, which was not saved. "
            "Give it again, or write it as env:NAME so that it can be looked up each time.",
        )
    if not (reference := _REFERENCE.search(value)):
        return value
    secret = os.environ.get(reference[1], "").strip("\r\n")
    if not secret or "\n" in secret or "\r" in secret:
        raise wrong_setting(
            setting, f"{as_flag(setting)} names the variable {reference[1]}. Set it to one line of text first."
        )
    return value[: reference.start()] + secret


def variables_of(settings: Settings) -> set[str]:
    """Gives the environment variables that the settings name."""
    names: set[str] = set()

    def collect(name: str, value: str) -> str:
        names.update(_REFERENCE.findall(value))
        return value

    _map_secrets(changed_values(settings), collect)
    return names


def _map_secrets(values: Mapping[str, Any], change: bodies.Change) -> dict[str, Any]:
    """Changes each value that may hold a secret. `change` is given its setting's name, and a field as `K=V`."""

    def change_json(field: str, value: str) -> str:
        return change("json", f"{(name := field.replace('=', ''))}={value}").removeprefix(f"{name}=")

    result = dict(values)
    for name in ("header", "login_field", "user", "proxy", "form"):
        if value := values.get(name):
            result[name] = change(name, value) if isinstance(value, str) else tuple(change(name, one) for one in value)
    if body := values.get("json"):
        result["json"] = bodies.map_fields(body, change_json)
    return result
