"""What a user of the server may name: only the files, variables and modules that its operator has allowed."""

import re
from pathlib import Path
from urllib.parse import unquote

from keepnet.alerts.addresses import is_webhook
from keepnet.errors import UsageError
from keepnet.settings import secrets
from keepnet.settings.alerts import Alert, variable_named
from keepnet.settings.common import Settings
from keepnet.settings.following import following_in, hook_parts
from keepnet.settings.schema import changed_values
from keepnet.web.setup import this_server

# These can't send a saved secret, or a saved file, anywhere new. So they may change where the operator saved such.
HARMLESS = frozenset(
    {"schedule", "timezone", "depth", "max_pages", "max_pages_per_host", "max_time", "max_age", "max_size"}
    | {"include", "exclude", "include_directories", "exclude_directories", "no_parent", "not_a_trap", "drop_param"}
    | {"rate", "concurrency", "host_concurrency", "timeout", "max_retries", "max_redirects", "processes", "head"}
    | {"user_agent", "encoding", "sitemaps", "page_requisites", "accept", "reject", "exclude_domains"}
    | {"min_pages", "min_items", "max_loss", "content_selector", "drop"}
    | {"offline", "no_fragments", "accept_status", "fail_on", "strict", "all", "cache_age"}
)
_PATHS = ("cacert", "load_cookies", "mirror", "baseline")
_NAMES_A_FILE = re.compile(r"(?i)[?&;][^=&;]*(template|pgp|file|cert|config)[^=&;]*=")


def check_settings(settings: Settings) -> None:
    server, given = this_server(), changed_values(settings)
    for path in filter(None, map(given.get, _PATHS)):
        if not any(Path(path).resolve().is_relative_to(folder) for folder in server.allowed_paths):
            raise UsageError(
                "This path is not allowed. The operator can allow a folder with: keepnet serve --allow-path DIR"
            )
    for module, function in map(hook_parts, following_in(given).hooks):
        # A dotted name could reach whatever the module has imported.
        if module not in server.allowed_modules or "." in function or function.startswith("_"):
            raise UsageError(
                "A hook can be only a public function of a module that the operator has allowed: "
                f"keepnet serve --allow-module {module}"
            )
    _check_variables(secrets.variables_of(settings))


def check_alert(alert: Alert, saved: Alert | None) -> None:
    """Addresses that the operator saved may stay. A saved secret may not sign for a new address."""
    added = [one for one in alert.notify if saved is None or one not in saved.notify]
    is_secret_kept = saved is not None and saved.secret == alert.secret and not added
    _check_variables(
        {name for one in (*added, "" if is_secret_kept else alert.secret or "") if (name := variable_named(one))}
    )
    if any(not is_webhook(one) and _NAMES_A_FILE.search(unquote(one)) for one in added):
        raise UsageError("An address that names a file is not allowed. Write env:NAME, and have that allowed.")


def _check_variables(names: set[str]) -> None:
    if barred := names - set(this_server().allowed_variables):
        raise UsageError(
            f"This variable is not allowed. The operator can allow it: keepnet serve --allow-env {min(barred)}"
        )
