"""The form for a crawl or a check. Its fields, and their messages, come from the settings type that the flags do."""

from typing import Any

from django import forms

from keepnet.api.resources import crawls
from keepnet.api.stores import Store
from keepnet.api.types import SavedCrawl
from keepnet.errors import UsageError
from keepnet.settings.schema import SECTIONS, Option, as_flag, options_of
from keepnet.settings.spelling import lines_of
from keepnet.settings.starts import urls_on
from keepnet.web.crawl_edits import CrawlEdit
from keepnet.web.forms.edits import EditForm, lines_in, text_box
from keepnet.web.forms.labels import EXAMPLES, LABELS, TITLES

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
        self.edit = CrawlEdit(store, kind, saved, as_flag)
        old, options, is_long = self.edit.old, self.edit.options, len(self.edit.old.urls) > _MOST_URLS_SHOWN
        initial: dict[str, Any] = {name: getattr(old, name) for name in ("name", "schedule", "timezone")}
        initial["urls"] = "\n".join(old.urls[: 3 if is_long else None])
        for name in options.keys() & old.settings.keys():
            value = old.settings[name]
            initial[name] = value if isinstance(value, bool) else "\n".join(lines_of(options[name], value))
        super().__init__(data, initial)
        self.fields["name"].disabled, self.fields["urls"].disabled = saved is not None, is_long
        if is_long:
            self.fields["urls"].help_text = f"The first of {len(old.urls):,}. Change so many from the command line."
        self.fields.update((name, _field(name, option)) for name, option in options.items())

    def sections(self) -> list[tuple[str, list[forms.BoundField], int, bool]]:
        """Groups the settings, each group with its title, how many of them are set, and whether one is wrong."""
        grouped: dict[str, list[forms.BoundField]] = {}
        title = ""
        for name in options_of(crawls.settings_type(self.edit.old.kind)):
            title = SECTIONS.get(name, title)
            grouped.setdefault(TITLES.get(title, title), []).extend([self[name]] if name in self.edit.options else [])
        return [
            (title, fields, sum(bool(one.value()) for one in fields), any(one.errors for one in fields))
            for title, fields in grouped.items()
        ]

    def clean(self) -> dict[str, Any]:
        self.note_conflicts()
        changes = {name: self._value_of(name) for name in self.touched if name not in self.errors}
        for error in self.edit.apply(changes):
            self._show(error)
        return self.cleaned_data

    def save(self) -> SavedCrawl | None:
        """Gives None, with a message in the form, if another crawl or a newer edit is in the way."""
        try:
            return self.edit.save()
        except UsageError as error:
            self._show(error)
            return None

    def _show(self, error: UsageError) -> None:
        self.add_error(
            error.setting if error.setting in self.fields else None, str(error).removeprefix(f"{error.setting}: ")
        )

    def _value_of(self, name: str) -> object:
        given, option, settings = self.cleaned_data[name], self.edit.options.get(name), self.edit.old.settings
        if name == "urls":
            return [url for line in lines_in(given, []) for url in urls_on(line)]
        if option and option.repeatable:
            return lines_in(given, lines_of(option, settings[name]) if name in settings else []) or None
        return (given.strip() if isinstance(given, str) else given) or None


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
