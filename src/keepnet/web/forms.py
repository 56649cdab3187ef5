"""The form for a crawl or a check. Its fields, and their messages, come from the settings type that the flags do."""

from pathlib import Path
from typing import Any

from django import forms

from keepnet.api.resources import crawls
from keepnet.api.stores import Store
from keepnet.api.types import CRAWL, SavedCrawl
from keepnet.errors import UsageError
from keepnet.settings import secrets, values
from keepnet.settings.check import CheckSettings
from keepnet.settings.config import check_schedule
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.following import following_in, hook_parts
from keepnet.settings.schema import SECTIONS, Option, as_flag, build, changed_values, key_of, options_of, read_values
from keepnet.settings.starts import Starts, default_name
from keepnet.web.setup import this_server

# These are for a command line. A saved crawl keeps what it has for them.
_NOT_IN_FORMS = ("browser", "metrics_port", "with_", "base_url", "root_dir", "update_baseline")
_HARMLESS = (
    *("schedule", "timezone", "depth", "max_pages", "max_pages_per_host", "max_time", "max_age", "include", "exclude"),
    *("rate", "concurrency", "host_concurrency", "timeout", "max_retries", "max_size"),
)
_PATHS = ("cacert", "load_cookies", "mirror", "baseline")


def _lines(rows: int = 1) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "spellcheck": "false"})


class CrawlForm(forms.Form):
    urls = forms.CharField(label="Start URLs", help_text="One on each line.", widget=_lines(2))
    name = forms.CharField(label="Name", required=False, help_text="Default: the first URL, with dashes.")
    schedule = forms.CharField(label="Schedule", required=False, help_text="A cron expression, such as 0 3 * * *")
    timezone = forms.CharField(label="Time zone", required=False, help_text="Such as Europe/Warsaw. Default UTC.")

    def __init__(self, data: Any, store: Store, kind: str, saved: SavedCrawl | None) -> None:
        self._store, self._kind, self._saved = store, kind, saved
        self._type: type[CrawlSettings | CheckSettings] = CrawlSettings if kind == CRAWL else CheckSettings
        self._options = {name: option for name, option in options_of(self._type).items() if name not in _NOT_IN_FORMS}
        initial = {}
        if saved is not None:
            initial = {
                name: _written(self._options[name], value)
                for name, value in saved.settings.items()
                if name in self._options
            }
            initial |= {
                "urls": "\n".join(crawls.start_urls(store, saved)),
                "name": saved.name,
                "schedule": saved.schedule,
                "timezone": saved.timezone,
            }
        super().__init__(data, initial=initial, label_suffix="")
        self.fields["name"].disabled = saved is not None
        self.fields.update((name, _field(name, option)) for name, option in self._options.items())

    def sections(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Groups the fields. Each group comes with its title, and whether it has something to show."""
        grouped: dict[str, list[forms.BoundField]] = {}
        title = ""
        for name in self.fields:
            title = SECTIONS.get(name, title)
            grouped.setdefault(title, []).append(self[name])
        return [
            (title, fields, not title or any(one.errors or one.value() for one in fields))
            for title, fields in grouped.items()
        ]

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        self._values = read_values(
            self._type,
            {key: one for key, one in (self._saved.settings if self._saved else {}).items() if key in _NOT_IN_FORMS},
        )
        checks = dict.fromkeys(self._options, self._read_setting) | {"urls": self._read_urls}
        checks |= {
            "name": self._read_name,
            "schedule": lambda _, text: check_schedule(text, None),
            "timezone": lambda _, text: check_schedule(None, text),
        }
        for name in ("urls", "name", "schedule", "timezone", *self._options):
            if given.get(name) or (name == "name" and "urls" not in self.errors):
                try:
                    checks[name](name, given.get(name))
                except UsageError as error:
                    self.add_error(name, str(error).removeprefix(f"{name}: "))
        if not self.errors:
            self._check_together()
        return given

    def save(self) -> SavedCrawl:
        return crawls.save(
            self._store, self._plan, self.cleaned_data["schedule"] or None, self.cleaned_data["timezone"] or None
        )

    def _read_urls(self, _: str, text: Any) -> None:
        starts = Starts(line for line in text.splitlines() if line.strip())
        if starts.accounts:
            raise UsageError("A password in a URL is not saved. Put USER:env:NAME in the user field instead.")
        self._starts = starts

    def _read_name(self, _: str, text: Any) -> None:
        self._name = values.crawl_name(text or default_name(self._starts.urls[0]))
        if self._saved is None and crawls.find(self._store, self._name, self._kind):
            raise UsageError(f"There is already a {self._kind} named {self._name}. Choose another name.")

    def _read_setting(self, name: str, value: Any) -> None:
        if self._options[name].repeatable:
            value = [line.strip() for line in value.splitlines() if line.strip()]
        if name == "json" and value.startswith("@"):
            raise UsageError("A form can't name a file here. Paste the JSON itself.")
        read = read_values(self._type, {name: value}, as_flag)
        if not self._is_only_retimed():
            self._check_allowed(name, read)
        self._values |= read

    def _is_only_retimed(self) -> bool:
        """Says whether only harmless fields changed, so that the secrets and paths that the operator saved may stay."""

        def words(value: object) -> list[str]:
            return str(value or "").splitlines()

        others = (name for name in self.fields if name not in _HARMLESS)
        return self._saved is not None and all(
            words(self[name].value()) == words(self.initial.get(name)) for name in others
        )

    def _check_allowed(self, name: str, read: dict[str, Any]) -> None:
        alone, server = build(self._type, read), this_server()
        if name in _PATHS and not any(
            Path(read[name]).resolve().is_relative_to(folder) for folder in server.allowed_paths
        ):
            raise UsageError(
                "A form can't name this path. The operator can allow a folder with: keepnet serve --allow-path DIR"
            )
        if secrets.WITHHELD in repr(secrets.to_save(alone)):
            raise UsageError(
                "A secret is not saved. Write it as env:NAME, and have the operator set and allow that variable."
            )
        for module, function in map(hook_parts, following_in(changed_values(alone)).hooks):
            # A dotted name could reach whatever the module has imported.
            if module not in server.allowed_modules or "." in function or function.startswith("_"):
                raise UsageError(
                    "A form can name only a public function of a module that the operator has allowed: "
                    f"keepnet serve --allow-module {module}"
                )
        if barred := secrets.variables_of(alone) - set(server.allowed_variables):
            raise UsageError(
                f"A form can't name this variable. The operator can allow it: keepnet serve --allow-env {min(barred)}"
            )

    def _check_together(self) -> None:
        settings = build(self._type, self._values)
        urls = self._starts.urls_for(settings.render) if self._kind == CRAWL else self._starts.urls
        try:
            self._plan = crawls.checked_plan(self._store, self._name, urls, settings)
        except UsageError as error:
            self.add_error(error.setting if error.setting in self.fields else None, str(error))


def _field(name: str, option: Option) -> forms.Field:
    shared: dict[str, Any] = {"label": key_of(name), "help_text": option.help, "required": False}
    if option.metavar is None:
        return forms.BooleanField(**shared)
    if "|" in option.metavar:
        return forms.ChoiceField(
            choices=[("", "default"), *((one, one) for one in option.metavar.split("|"))], **shared
        )
    widget = _lines() if option.repeatable or name == "json" else forms.TextInput()
    widget.attrs["placeholder"] = option.metavar.strip("'") + ", one on each line" * option.repeatable
    return forms.CharField(widget=widget, **shared)


def _written(option: Option, value: Any) -> Any:
    """Writes a value as a person would type it."""
    if isinstance(value, list):
        return "\n".join(map(str, value))
    if option.metavar == "RATE":
        return f"{value:g}/s" if value else "off"
    units = {
        "T": (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)),
        "SIZE": (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)),
    }
    for unit, size in units.get(option.metavar or "", ()):
        if value and value % size == 0:
            return f"{int(value // size)}{unit}"
    return value if isinstance(value, bool) else str(value)
