"""The form for an alert, with ready-made conditions."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from django import forms

from keepnet.api.resources import alerts, crawls, rules
from keepnet.api.stores import Store
from keepnet.errors import UsageError
from keepnet.history.item_history import LONGEST_PART
from keepnet.query.rewrite import table_name
from keepnet.settings.alerts import CHANGES, Alert
from keepnet.settings.rules.definition import Rule
from keepnet.web import guards
from keepnet.web.forms.edits import EditForm, lines_in, text_box

_ON = ("something is added", "something changes", "something is removed", "a run or a rule is in trouble")
_WATCHED = {"rule": "Items of {}", "crawl": "Pages of {}", "check": "Links of {}"}


class Preset(NamedTuple):
    label: str
    on: str
    when: str = ""  # where `{}` stands for a number that the user gives

    @property
    def takes_number(self) -> bool:
        return self.when.endswith("{}")


class AlertForm(EditForm):
    name = forms.CharField(label="Name")
    watch = forms.ChoiceField(label="Watch")
    on = forms.MultipleChoiceField(
        label="Send when",
        choices=list(zip(CHANGES, _ON, strict=True)),
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    when = forms.CharField(
        label="Only if",
        required=False,
        help_text="A condition in SQL, such as new.price < old.price",
        widget=text_box(),
    )
    notify = forms.CharField(
        label="Send it to",
        required=False,
        help_text="A webhook's URL, one of Apprise's addresses such as mailto://, "
        "or env:NAME for one that has a secret. One on each line.",
        widget=text_box(2, "https://hooks.example/keepnet"),
    )
    secret = forms.CharField(label="Sign webhooks with", required=False, help_text="A key, written as env:NAME.")

    def __init__(self, data: Any, store: Store, saved: Alert | None, start: Mapping[str, Any]) -> None:
        """`start` has the first values of a new alert."""
        self._store, self._saved = store, saved
        super().__init__(data, _values_of(saved) if saved else {} if data else dict(start))
        names = [("rule", name) for name in rules.list_rules(store)]
        names += [(one.kind, one.name) for one in crawls.list_crawls(store)]
        choices = {f"{kind}:{name}": _WATCHED[kind].format(name) for kind, name in names}
        own = {self.initial["watch"]: saved.subject.capitalize()} if saved else {}
        self.fields["watch"] = forms.ChoiceField(label="Watch", choices=list((choices | own).items()))
        self.fields["name"].disabled = saved is not None

    def table(self) -> dict[str, Any]:
        """Gives the alert with the keys that it has in TOML."""
        saved = self._saved
        table = {key: value for key in Alert.__struct_fields__[1:] if saved and (value := getattr(saved, key))}
        for name in self.touched if saved else self.fields:
            value = self[name].data or ""
            if name == "watch":
                table = {key: one for key, one in table.items() if key not in _WATCHED}
                name, _, value = value.partition(":")
            if name == "notify":
                table[name] = lines_in(value, [])
            else:
                table[name] = list(value) if name == "on" else "\n".join(value.splitlines()).strip()
        return {key: value for key, value in table.items() if key != "name" and (value or key == "on")}

    def clean(self) -> dict[str, Any]:
        if self._saved:
            self.note_conflicts()
        if self.errors:
            return self.cleaned_data
        name, table = self.cleaned_data["name"], self.table()
        try:
            if "notify" not in table:
                raise UsageError("notify: Give an address to send it to.")
            self.alert = alerts.checked(self._store, name, table)
        except UsageError as error:
            key, _, rest = str(error).partition(": ")
            if key in self.fields:
                self.add_error(key, rest[:1].upper() + rest[1:])
            else:
                self.add_error("name" if key.startswith("Name") else None, str(error))
            return self.cleaned_data
        try:
            guards.check_alert(self.alert, self._saved)
        except UsageError as error:
            self.add_error("secret" if self.touched == ["secret"] else "notify", str(error))
        if not self._saved and alerts.list_alerts(self._store).get(name, self.alert) != self.alert:
            self.add_error("name", f"There is already an alert named {name}. Choose another name.")
        return self.cleaned_data


def _values_of(alert: Alert) -> dict[str, Any]:
    kind = next(kind for kind in _WATCHED if getattr(alert, kind))
    given = {"name": alert.name, "on": list(alert.on), "when": alert.when, "secret": alert.secret}
    return given | {"watch": f"{kind}:{getattr(alert, kind)}", "notify": "\n".join(alert.notify)}


def presets_for(kind: str, rule: Rule | None, key: Mapping[str, str]) -> list[Preset]:
    """Gives the usual wishes. With a `key`, they are about that item alone."""
    every = " ".join(CHANGES)
    if rule is None:
        if kind == "check":
            return [Preset("a link breaks", "added trouble"), Preset("a link breaks or is mended", every)]
        return [Preset("any page comes, goes or changes", every), Preset("a page is added", "added trouble")]
    listed = {field.name for field in rule.fields if field.many}
    own = [_is_equal(name, value) for name, value in key.items() if name not in listed]
    presets = [
        Preset("anything about it changes" if key else "any item comes, goes or changes", every, " AND ".join(own))
    ]
    for name in [one for one in rule.numeric_names if one not in key][:4]:
        old, new = (f"{side}.{table_name(name)}" for side in ("old", "new"))
        for words, test in (("changes", f"IS DISTINCT FROM {old}"), ("falls", f"< {old}"), ("rises", f"> {old}")):
            presets.append(Preset(f"{name} {words}", "changed trouble", " AND ".join([*own, f"{new} {test}"])))
        below = [*own, f"coalesce({new} < {old}, true)", f"{new} < {{}}"]  # or it had no value, or was not there
        presets.append(Preset(f"{name} falls below", "added changed trouble", " AND ".join(below)))
    label, change = ("it is removed", "removed") if key else ("an item is added", "added")
    return [*presets, Preset(label, f"{change} trouble", " AND ".join(own))]


def _is_equal(name: str, value: str) -> str:
    column = "url" if name == "_url" else f"coalesce(new.{table_name(name)}, old.{table_name(name)})"
    text = "'" + value.replace("'", "''") + "'"
    if len(value) >= LONGEST_PART:
        return f"starts_with({column}, {text})"
    return f"{column} = {text}" if value else f"{column} IS NULL"


def name_for(*parts: str) -> str:
    return re.sub(r"[\W_]+", "-", " ".join(parts).lower()).strip("-")[:60].strip("-")
