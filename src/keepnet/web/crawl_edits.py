"""A change to a crawl or a check by a user of the server, from a form or the HTTP API."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from keepnet.api.resources import crawls
from keepnet.api.stores import Store
from keepnet.api.types import CRAWL, SavedCrawl
from keepnet.errors import UsageError, blaming
from keepnet.settings import secrets, values
from keepnet.settings.check import CheckSettings
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.schedules import check_schedule, six_field_warning
from keepnet.settings.schema import Option, build, changed_values, options_of, read_values
from keepnet.settings.starts import Starts, default_name
from keepnet.web import guards

# These are for a command line. A saved crawl keeps what it has for them.
_NOT_OFFERED = frozenset(
    {"browser", "metrics_port", "with_", "base_url", "root_dir", "update_baseline"}
    | {"flavor", "sources", "remap", "fix", "dry_run"}
)


def offered_options(kind: str) -> dict[str, Option]:
    return {name: one for name, one in options_of(crawls.settings_type(kind)).items() if name not in _NOT_OFFERED}


class CrawlEdit:
    def __init__(self, store: Store, kind: str, saved: SavedCrawl | None, spell: Callable[[str], str] = str) -> None:
        """`spell` names a setting in a message."""
        if saved and saved.has_files:
            raise UsageError("This check reads local files, so it is run and changed from the command line.")
        self._store, self._saved, self._type, self._spell = store, saved, crawls.settings_type(kind), spell
        self.old = crawls.definition_of(store, saved) if saved else crawls.Definition(kind, "", [], {}, None, None)
        self._new = self.old._replace(settings=dict(self.old.settings))
        self.options, self.warnings = offered_options(kind), list[str]()

    def apply(self, changes: Mapping[str, Any]) -> list[UsageError]:
        """Takes new values, where None is the default. Gives what is wrong, each error with its setting."""
        own = {"urls": self._set_urls, "name": self._set_name, "schedule": self._set_time, "timezone": self._set_time}
        changes = changes if self._saved else {"urls": [], "name": None, **changes}
        # The URLs come late, since a hash route is kept only for a browser.
        names = sorted(changes, key=[*self.options, *own].index)
        errors = [*_errors_of(names, lambda name: own.get(name, self._set_setting)(name, changes[name]))]
        old, new = (one._asdict() | one.settings for one in (self.old, self._new))
        if not self._saved or any(old.get(name) != new.get(name) for name in changes.keys() - guards.HARMLESS):
            names = [name for name in self._new.settings if name not in {error.setting for error in errors}]
            errors += _errors_of(names, lambda name: guards.check_settings(self._built({name: new[name]})))
        return errors or self._new_obstacle()

    def save(self) -> SavedCrawl:
        return crawls.save(self._store, self._new, self._saved)

    def _set_urls(self, _: str, given: object) -> None:
        starts = Starts(values.each(values.text)(given or ()))
        if not starts.urls:
            raise UsageError("Give the address to start from, such as https://example.com/")
        if starts.accounts:
            raise UsageError("A password in a URL is not saved. Give it as the login instead, written USER:env:NAME.")
        render = self._built(self._new.settings).render
        self._new = self._new._replace(urls=starts.urls_for(render) if self._new.kind == CRAWL else starts.urls)

    def _set_name(self, _: str, given: object) -> None:
        if given or self._new.urls:
            self._new = self._new._replace(name=values.crawl_name(given or default_name(self._new.urls[0])))

    def _set_time(self, name: str, given: object) -> None:
        text = None if given in (None, "") else values.text(given)
        new = self._new._replace(schedule=text) if name == "schedule" else self._new._replace(timezone=text)
        check_schedule(new.schedule, new.timezone)
        if name == "schedule" and (doubt := six_field_warning(text or "")):
            self.warnings.append(doubt)
        self._new = new

    def _set_setting(self, name: str, given: object) -> None:
        if name == "json" and isinstance(given, str) and given.startswith("@"):
            raise UsageError("A file can't be named here. Paste the JSON itself.")
        alone = build(self._type, read_values(self._type, {name: given}, self._spell))
        if (value := secrets.to_save(alone).get(name)) != changed_values(alone).get(name):
            raise UsageError(
                "A secret is not saved. Write it as env:NAME, and have the operator set and allow that variable."
            )
        self._new.settings.pop(name, None)
        self._new.settings.update({} if value is None else {name: [*value] if isinstance(value, tuple) else value})

    def _built(self, settings: dict[str, Any]) -> CrawlSettings | CheckSettings:
        return build(self._type, read_values(self._type, settings))

    def _new_obstacle(self) -> list[UsageError]:
        """Gives what would keep it from running, unless that was so before: a secret that was withheld, say."""
        known = set(map(str, self._obstacles(self.old))) if self._saved else set()
        for error in self._obstacles(self._new):
            if str(error) not in known:
                return [error]
            self.warnings.append(f"It can't run from here as it is. {error}")
        return []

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


def _errors_of(names: Iterable[str], check: Callable[[str], None]) -> Iterator[UsageError]:
    for name in names:
        try:
            with blaming(name):
                check(name)
        except UsageError as error:
            yield error
