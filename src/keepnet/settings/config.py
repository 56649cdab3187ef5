"""keepnet.toml: its `[crawl]`, `[crawl.NAME]`, `[check]`, `[rule.NAME]` and `[alert.NAME]` tables."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from keepnet.errors import UsageError, did_you_mean
from keepnet.settings import values
from keepnet.settings.check import CheckSettings
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.files import Pathish, read_text
from keepnet.settings.schedules import check_schedule
from keepnet.settings.schema import key_of, read_values

DEFAULT_FILE = "keepnet.toml"
_TABLES = ("crawl", "check", "rule", "alert")
_PATH_KEYS = ("cacert", "load-cookies", "mirror", "root-dir", "baseline")


class CrawlTable(NamedTuple):
    urls: tuple[str, ...]
    values: dict[str, Any]
    own: dict[str, Any]  # those of the values that the named table itself gives
    schedule: str | None
    timezone: str | None


class Config:
    def __init__(self, path: Pathish | None, text: str | None = None) -> None:
        """With no path, a file that says nothing. With `text`, the path is only what errors call it."""
        self.path = path
        self._text = text if text is not None else read_text(path) if path is not None else ""
        try:
            self._tables = lower_keys(tomllib.loads(self._text))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{path} is not valid TOML: {error}.{self._quote(str(error))}") from error
        for key, table in self._tables.items():
            if key not in _TABLES or not isinstance(table, dict):
                hint = did_you_mean(key, _TABLES) or " Put it under [crawl.NAME], [check], [rule.NAME] or [alert.NAME]."
                raise UsageError(f"{path}: unexpected {key} at the top.{hint}")

    def check(self) -> dict[str, Any]:
        with self.blaming("check"):
            return self._read(CheckSettings, self._tables.get("check", {}))

    def crawl_names(self) -> list[str]:
        return [name for name, table in self._tables.get("crawl", {}).items() if _is_crawl(name, table)]

    def crawl(self, name: str | None) -> CrawlTable:
        """Gives the plain keys of `[crawl]`, overlaid with those of `[crawl.NAME]`."""
        tables = self._tables.get("crawl", {})
        with self.blaming("crawl"):
            shared = self._read(CrawlSettings, {key: one for key, one in tables.items() if not _is_crawl(key, one)})
        own = lower_keys(tables[name]) if name in self.crawl_names() else {}
        with self.blaming(f"crawl.{name}"):
            if "url" in own:
                raise UsageError("There is no setting url. Did you mean urls?")
            urls = values.each(values.text)(own.pop("urls", ()))
            schedule, timezone = own.pop("schedule", None), own.pop("timezone", None)
            check_schedule(schedule, timezone)
            own = self._read(CrawlSettings, own)
            return CrawlTable(urls, shared | own, own, schedule, timezone)

    def rules(self) -> dict[str, Any]:
        return dict(self._tables.get("rule", {}))

    def alerts(self) -> dict[str, Any]:
        return dict(self._tables.get("alert", {}))

    @contextmanager
    def blaming(self, table: str) -> Iterator[None]:
        """Adds the file, the table and, where it can be found, the line to an error."""
        try:
            yield
        except UsageError as error:
            raise UsageError(f"{self.path}{self._line_of(table, str(error))}, [{table}]: {error}") from error

    def _read(self, kind: type, table: dict[str, Any]) -> dict[str, Any]:
        # A path in the file is from the file's own folder.
        folder = Path(self.path or ".").parent

        def placed(key: str, value: object) -> object:
            if isinstance(value, str) and key == "json" and value.startswith("@"):
                return f"@{folder / Path(value[1:]).expanduser()}"
            return folder / Path(value).expanduser() if key in _PATH_KEYS and isinstance(value, str) else value

        return read_values(kind, {key: placed(key_of(key), value) for key, value in table.items()}, key_of)

    def _line_of(self, table: str, message: str) -> str:
        key = re.match(r"(?:There is no (?:setting|key) |field )?([^\s:.,]+)", message)
        start = self._text.find(f"[{table}")
        found = key and re.search(rf"(?im)^[ \t]*\"?{re.escape(key[1])}\"?\s*=", self._text[max(start, 0) :])
        return f", line {self._text.count(chr(10), 0, max(start, 0) + found.start()) + 1}" if found else ""

    def _quote(self, message: str) -> str:
        if not (position := re.search(r"line (\d+), column (\d+)", message)):
            return ""
        line = self._text.split("\n")[int(position[1]) - 1]
        hint = "\nPut text with backslashes in 'single quotes'." if "\\" in line else ""
        return f"\n    {line}\n    {' ' * (int(position[2]) - 1)}^{hint}"


def find_config(path: str | None) -> str | None:
    return path if path is not None else DEFAULT_FILE if Path(DEFAULT_FILE).is_file() else None


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def _is_crawl(key: str, value: object) -> bool:
    return isinstance(value, dict) and key_of(key) not in ("header", "login-field")
