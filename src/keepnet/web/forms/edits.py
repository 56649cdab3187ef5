"""A form that knows which of its fields the user touched, and which someone else changed since it was opened."""

import json
import re
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b
from typing import Any

from django import forms

from keepnet.wording import one_line


class EditForm(forms.Form):
    """It carries a digest of each value that it showed, in `seen`. Without that, it is taken to show today's."""

    def __init__(self, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial, label_suffix="")

    @property
    def seen(self) -> str:
        return json.dumps(self._shown)

    @cached_property
    def touched(self) -> list[str]:
        editable = (name for name, field in self.fields.items() if not field.disabled)
        return [name for name in editable if _digest(self[name].data) != self._shown.get(name, "")]

    def note_conflicts(self) -> None:
        """Refuses, once, each value that would replace a newer one."""
        for name in self.touched:
            if (now := _digest(self.initial.get(name))) not in (self._shown.get(name, ""), _digest(self[name].data)):
                value = one_line(_text(self.initial.get(name)), 200)
                change = f"changed to “{value}”" if value else "cleared"
                self.add_error(name, f"This was {change} since you opened the form. Save again to replace that.")
                self._shown[name] = now

    @cached_property
    def _shown(self) -> dict[str, str]:
        with suppress(ValueError, TypeError, RecursionError):
            return dict(json.loads(self.data.get("seen", "")))
        return {name: digest for name in self.fields if (digest := _digest(self.initial.get(name)))}


def lines_in(text: str, saved: list[str]) -> list[str]:
    """Gives a text's lines, trimmed, less the empty ones. Those that were saved stay as they are."""
    lines = re.split(r"\r\n?|\n", text) if text else []
    kept = [line if line in saved else line.strip() for line in lines if line in saved or line.strip()]
    return [line for at, line in enumerate(kept) if line or kept[:at].count("") < saved.count("")]


def text_box(rows: int = 2, placeholder: str = "") -> forms.Textarea:
    return forms.Textarea({"rows": rows, "spellcheck": "false", "autocapitalize": "off", "placeholder": placeholder})


def _text(value: object) -> str:
    """Gives a value as a browser would send it back."""
    if isinstance(value, list | tuple):
        return " ".join(sorted(value))
    return "on" if value is True else re.sub(r"\r\n?", "\n", str(value or ""))


def _digest(value: object) -> str:
    text = _text(value)
    return text and blake2b(text.encode("utf-8", "replace"), digest_size=6).hexdigest()
