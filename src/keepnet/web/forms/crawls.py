"""The form for a crawl or a check. Its fields, and their messages, come from the settings type that the flags do."""

from collections.abc import Iterator
from typing import Any

from django import forms

from keepnet.api.resources import crawls
from keepnet.api.stores import Store
from keepnet.api.types import CRAWL, SavedCrawl
from keepnet.errors import UsageError
from keepnet.settings import secrets, values
from keepnet.settings.check import CheckSettings
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.schedules import check_schedule, six_field_warning
from keepnet.settings.schema import SECTIONS, Option, as_flag, build, changed_values, options_of, read_values
from keepnet.settings.spelling import lines_of
from keepnet.settings.starts import Starts, default_name, urls_on
from keepnet.web import guards
from keepnet.web.forms.edits import EditForm, lines_in, text_box
from keepnet.web.forms.labels import EXAMPLES, LABELS, TITLES

# These are for a command line. A saved crawl keeps what it has for them.
_NOT_IN_FORMS = ("browser", "metrics_port", "with_", "base_url", "root_dir", "update_baseline")
_MOST_URLS_SHOWN = 5000


class CrawlForm(EditForm):
    urls = forms.CharField(
        label="Address",
        required=False,
        help_text="For several, one on each line.",
        widget=text_box(2, "https://example.com/shop/"),
    )
    name = forms.CharField(label="Name", required=False, help_text="Left empty, it is made from the address.")
    schedule = forms.CharField(
        label="Cron expression", required=False, help_text="Minute, hour, day, month and weekday."
    )
    timezone = forms.CharField(label="Time zone", required=False, help_text="Such as Europe/Warsaw. Left empty, UTC.")

    def __init__(self, data: Any, store: Store, kind: str, saved: SavedCrawl | None) -> None:
        self._store, self._saved, self._type = store, saved, crawls.settings_type(kind)
        self._old = crawls.definition_of(store, saved) if saved else crawls.Definition(kind, "", [], {}, None, None)
        self._options = {name: option for name, option in options_of(self._type).items() if name not in _NOT_IN_FORMS}
        self.warnings: list[str] = []
        old, is_long = self._old, len(self._old.urls) > _MOST_URLS_SHOWN
        initial: dict[str, Any] = {name: getattr(old, name) for name in ("name", "schedule", "timezone")}
        initial["urls"] = "\n".join(old.urls[: 3 if is_long else None])
        for name in self._options.keys() & old.settings.keys():
            value = old.settings[name]
            initial[name] = value if isinstance(value, bool) else "\n".join(lines_of(self._options[name], value))
        super().__init__(data, initial)
        self.fields["name"].disabled, self.fields["urls"].disabled = saved is not None, is_long
        if is_long:
            self.fields["urls"].help_text = f"The first of {len(old.urls):,}. Change so many from the command line."
        self.fields.update((name, _field(name, option)) for name, option in self._options.items())

    def sections(self) -> list[tuple[str, list[forms.BoundField], int, bool]]:
        """Groups the settings, each group with its title, how many of them are set, and whether one is wrong."""
        grouped: dict[str, list[forms.BoundField]] = {}
        title = ""
        for name in options_of(self._type):
            title = SECTIONS.get(name, title)
            grouped.setdefault(TITLES.get(title, title), []).extend([self[name]] if name in self._options else [])
        return [
            (title, fields, sum(bool(one.value()) for one in fields), any(one.errors for one in fields))
            for title, fields in grouped.items()
        ]

    def clean(self) -> dict[str, Any]:
        self._new = self._old._replace(settings=dict(self._old.settings))
        self.note_conflicts()
        own = {
            "urls": self._read_urls,
            "name": self._read_name,
            "schedule": self._read_schedule,
            "timezone": self._read_zone,
        }
        # The URLs come last, since a hash route is kept only for a browser.
        order = [*self._options, *own]
        for name in sorted(
            {*self.touched, *(() if self._saved else ("urls", "name"))} - {*self.errors}, key=order.index
        ):
            self._attempt(name, own.get(name, self._read_setting), name, self.cleaned_data[name])
        if not self._saved or not guards.HARMLESS.issuperset(self.touched):
            for name in self._options.keys() & self._new.settings.keys() - {*self.errors}:
                self._attempt(name, guards.check_settings, self._built({name: self._new.settings[name]}))
        if not self.errors:
            self._check_together()
        return self.cleaned_data

    def save(self) -> SavedCrawl | None:
        """Gives None, with a message in the form, if another crawl or a newer edit is in the way."""
        try:
            return crawls.save(self._store, self._new, self._saved)
        except UsageError as error:
            self.add_error(error.setting, str(error))
            return None

    def _attempt(self, name: str, check: Any, *arguments: object) -> None:
        try:
            check(*arguments)
        except UsageError as error:
            self.add_error(name, str(error).removeprefix(f"{name}: "))

    def _read_urls(self, _: str, text: str) -> None:
        starts = Starts(url for line in lines_in(text, []) for url in urls_on(line))
        if not starts.urls:
            raise UsageError("Give the address to start from, such as https://example.com/")
        if starts.accounts:
            raise UsageError("A password in a URL is not saved. Put USER:env:NAME under Logins instead.")
        is_crawl = self._new.kind == CRAWL
        self._new = self._new._replace(
            urls=starts.urls_for(self._built(self._new.settings).render) if is_crawl else starts.urls
        )

    def _read_name(self, _: str, text: str) -> None:
        if text or self._new.urls:
            self._new = self._new._replace(name=values.crawl_name(text or default_name(self._new.urls[0])))

    def _read_schedule(self, _: str, text: str) -> None:
        check_schedule(text or None, None)
        self._new = self._new._replace(schedule=text or None)
        self.warnings += filter(None, [six_field_warning(text)])

    def _read_zone(self, _: str, text: str) -> None:
        check_schedule(None, text or None)
        self._new = self._new._replace(timezone=text or None)

    def _read_setting(self, name: str, given: Any) -> None:
        option, settings = self._options[name], self._new.settings
        before = lines_of(option, settings[name]) if name in settings else []
        if isinstance(given, str):
            given = lines_in(given, before) if option.repeatable else given.strip()
        if name == "json" and given.startswith("@"):
            raise UsageError("A form can't name a file here. Paste the JSON itself.")
        alone = build(self._type, read_values(self._type, {name: given or None}, as_flag))
        if (value := secrets.to_save(alone).get(name)) != changed_values(alone).get(name):
            raise UsageError(
                "A secret is not saved. Write it as env:NAME, and have the operator set and allow that variable."
            )
        settings.pop(name, None)
        settings.update({} if value is None else {name: value})

    def _built(self, settings: dict[str, Any]) -> CrawlSettings | CheckSettings:
        return build(self._type, read_values(self._type, settings))

    def _check_together(self) -> None:
        """Refuses what would keep it from running, unless that was so before: a secret that was withheld, say."""
        known = set(map(str, self._obstacles(self._old))) if self._saved else set()
        for error in self._obstacles(self._new):
            if str(error) not in known:
                return self.add_error(error.setting if error.setting in self.fields else None, str(error))
            self.warnings.append(f"It can't run from here as it is. {error}")
        return None

    def _obstacles(self, crawl: crawls.Definition) -> Iterator[UsageError]:
        settings = dict(crawl.settings)
        while crawl.urls:
            try:
                crawls.checked_plan(self._store, crawl.name, crawl.urls, self._built(settings))
                return
            except UsageError as error:
                yield error
                if settings.pop(error.setting or "", None) is None:
                    return
                settings.pop({"login_field": "login_url"}.get(error.setting or "", ""), None)


def _field(name: str, option: Option) -> forms.Field:
    more = " One on each line." * option.repeatable
    shared: dict[str, Any] = {"label": LABELS[name], "help_text": option.help + more, "required": False}
    if option.metavar is None:
        return forms.BooleanField(**shared)
    if "|" in option.metavar:
        choices = [("", "default"), *((one, one) for one in option.metavar.split("|"))]
        return forms.ChoiceField(choices=choices, **shared)
    widget = text_box() if option.repeatable or name == "json" else forms.TextInput()
    widget.attrs["placeholder"] = EXAMPLES.get(option.metavar, "")
    return forms.CharField(widget=widget, strip=False, **shared)
