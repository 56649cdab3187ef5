"""The body of a POST, as text: a JSON object or array, or a form's encoded fields."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode

from keepnet.errors import UsageError
from keepnet.settings.files import read_text

MAX_LENGTH = 4 * 1024**2
Change = Callable[[str, str], str]  # from a field's name and value to its new value


def read_json(value: object) -> str:
    """Reads JSON text, `@FILE`, or a dict or list."""
    if not isinstance(value, str):
        return json_body(value)
    text = read_text(value[1:]) if value.startswith("@") else value
    try:
        return json_body(json.loads(text))
    except (json.JSONDecodeError, RecursionError) as error:
        if value.startswith("@"):
            raise UsageError(f"{value[1:]} is not JSON: {error}.") from error
        hint = f"To read a file, write @{value}" if value.lower().endswith(".json") else """Write '{"page": 1}'"""
        raise UsageError(f"this is not JSON: {error}. {hint}") from error


def json_body(value: object) -> str:
    if not isinstance(value, dict | list | tuple):
        raise UsageError("""a JSON body is an object or an array, such as '{"page": 1}'""")
    try:
        return _bounded(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"this can't be sent as JSON: {error}") from error


def read_form(value: object) -> tuple[str, ...]:
    """Reads `K=V` texts, or a dict in which a list repeats its field."""
    given = pairs_in(value) if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
    fields = tuple("=".join(one) if isinstance(one, tuple) else one for one in given)
    if not all(isinstance(one, str) and one.find("=") > 0 for one in fields):
        raise UsageError("write each field as NAME=VALUE, such as q=rods")
    return tuple(map(str, fields))


def pairs_in(form: Mapping[Any, Any]) -> list[tuple[str, str]]:
    listed = ((name, value if isinstance(value, list | tuple) else [value]) for name, value in form.items())
    return [(str(name), str(one)) for name, values in listed for one in values if one is not None]


def form_body(pairs: Iterable[tuple[str, str]]) -> str:
    return _bounded(urlencode(list(pairs), safe=":()", errors="replace"))


def body_of(json_text: str | None, form: Iterable[str]) -> str | None:
    """Gives the body that `--json` or `--form` stands for."""
    return json_text or form_body(one.partition("=")[::2] for one in form) or None


def is_json(body: str) -> bool:
    return body.startswith(("{", "["))


def content_type_of(body: str) -> str:
    return "application/json" if is_json(body) else "application/x-www-form-urlencoded"


def fields_of(form: str) -> list[tuple[str, str]]:
    return parse_qsl(form, keep_blank_values=True)


def map_fields(body: str, change: Change) -> str:
    """Gives the body with each field's text changed. If none changes, it is given back letter for letter."""
    if not is_json(body):
        changed = [(name, change(name, value)) for name, value in fields_of(body)]
        return body if changed == fields_of(body) else form_body(changed)
    with suppress(json.JSONDecodeError, RecursionError):  # a page's script, or another tool, may have sent anything
        if (new := _map_json(old := json.loads(body), "", change)) != old:
            return json_body(new)
    return body


def texts_in(body: str | None) -> list[tuple[str, str]]:
    """Lists the names and values of a body's text fields."""
    found: list[tuple[str, str]] = []

    def collect(name: str, value: str) -> str:
        found.append((name, value))
        return value

    map_fields(body or "", collect)
    return found


def _map_json(value: Any, name: str, change: Change) -> Any:
    if isinstance(value, dict):
        return {key: _map_json(one, key, change) for key, one in value.items()}
    if isinstance(value, list):
        return [_map_json(one, name, change) for one in value]
    return change(name, value) if isinstance(value, str) else value


def _bounded(body: str) -> str:
    if len(body) > MAX_LENGTH:
        raise UsageError(f"it has {len(body):,} characters, and the limit is {MAX_LENGTH:,}")
    return body.encode("utf-8", "backslashreplace").decode()  # JSON can spell half a surrogate pair
