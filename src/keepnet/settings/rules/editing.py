"""Puts a rule into a TOML file, and keeps the file's other tables and its comments."""

import os
from pathlib import Path
from typing import Any

from keepnet.errors import UsageError
from keepnet.settings.config import Config
from keepnet.settings.files import Pathish, read_text, writing
from keepnet.settings.rules.definition import Rule, as_toml


def write_rule(rule: Rule, path: Pathish | None) -> None:
    text = as_toml(rule)
    if path is not None and os.fspath(path) != "-" and Path(path).is_file() and (old := read_text(path)).strip():
        try:
            is_there = rule.name in Config(path).rules()
        except UsageError as error:
            raise UsageError(f"The rule was not written into {path}. Name another file, or mend it: {error}") from error
        text = _updated(old, rule.name, text) if is_there else f"{old.rstrip()}\n\n{text}"
    with writing(path) as file:
        file.write(text.encode())


def _updated(old: str, name: str, new: str) -> str:
    import tomlkit

    def update(table: Any, wanted: Any, depth: int) -> None:
        for key in [key for key in table if key not in wanted]:
            del table[key]
        for key, value in wanted.items():
            if depth and key == "fields" and key in table:
                update(table[key], value, depth - 1)
            elif key not in table or table[key] != value:
                table[key] = value

    document = tomlkit.parse(old)
    rules: Any = next(table for key, table in document.items() if key.lower() == "rule")
    update(rules[name], tomlkit.parse(new)["rule"][name], 1)
    return tomlkit.dumps(document)
