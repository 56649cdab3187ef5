"""The addresses that alerts are sent to: checked when they are saved, and looked up when they are used."""

import importlib.util
import os
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from keepnet.errors import UsageError
from keepnet.settings.alerts import variable_named
from keepnet.urls.normal import normalize

_SECRET_PARAMETER = re.compile(r"token|secret|pass|sig|auth|^(api.?)?key$|^code$", re.I)
_SECRET_PATH = re.compile(r"hooks\.slack\.com/|/api/webhooks/|\.webhook\.office\.com/|api\.telegram\.org/bot")
_AS_VARIABLE = "has a secret, which is not saved. Write env:NAME, and set that variable to the whole address"


def is_webhook(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def revealed(value: str) -> str:
    if (name := variable_named(value)) and not (value := os.environ.get(name, "").strip()):
        raise UsageError(f"the variable {name} is not set")
    return value


def check_address(address: str, number: int) -> None:
    """Raises for an address that could not be sent to. No message quotes it, since it may hold a secret."""
    name = variable_named(address)
    label = f"the address in {name}" if name else f"address {number}"
    if name and not os.environ.get(name):
        return
    try:
        has_secret = _has_secret(revealed(address))
    except UsageError as error:
        raise UsageError(f"notify: {label}: {error}") from error
    if has_secret and not name:
        raise UsageError(f"notify: {label} {_AS_VARIABLE}")


def webhook_url(address: str) -> str:
    if (url := normalize(address)) is None or re.search(r"\s", address):
        raise UsageError("it is not a URL. Write one such as https://hooks.example/keepnet")
    return url


def service_at(address: str) -> Any:
    """Gives Apprise's sender for an address."""
    if not re.match(r"[a-z][a-z0-9+]*://", address, re.I):
        raise UsageError("it has no scheme. Write https://…, env:NAME, or one of Apprise's, such as mailto://…")
    if importlib.util.find_spec("apprise") is None:
        raise UsageError("any but http and https need Apprise. Install it with: pip install 'keepnet[notify]'")
    from apprise import Apprise

    if (service := Apprise.instantiate(address)) is None:
        raise UsageError(
            f"Apprise can't use this {address.partition(':')[0]}:// address. See its form in Apprise's docs"
        )
    return service


def _has_secret(address: str) -> bool:
    if not is_webhook(address):
        service = service_at(address)
        return bool(service.url(privacy=True) != service.url(privacy=False))
    webhook_url(address)
    parts = urlsplit(address)
    names = (name for name, _ in parse_qsl(parts.query))
    return "@" in parts.netloc or bool(_SECRET_PATH.search(address)) or any(map(_SECRET_PARAMETER.search, names))
