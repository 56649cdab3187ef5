"""`--next` and `--while`: from one request of a series, and its answer, to the next request. Nothing here does I/O."""

import json
import re
from typing import Any
from urllib.parse import quote, unquote_plus

from keepnet.errors import UsageError, did_you_mean, wrong_setting
from keepnet.page.extract.finder import Finder
from keepnet.page.extract.matches import WholePage
from keepnet.settings import bodies
from keepnet.settings.following import Following, step_of
from keepnet.settings.schema import as_flag
from keepnet.urls.keys import route_in
from keepnet.urls.normal import normalize

Asked = tuple[str, str | None]  # a URL, and the body of a POST


def finder_for(setting: str, selector: str) -> Finder:
    try:
        return Finder(selector)
    except UsageError as error:
        raise wrong_setting(setting, f"{as_flag(setting)} {selector}: {error}") from error


class Paging:
    def __init__(self, following: Following) -> None:
        """Raises for a wrong selector."""
        pairs = [pair.partition("=")[::2] for pair in following.next]
        self._sources = {name: step_of(source) or finder_for("next", source) for name, source in pairs}
        self._while = finder_for("while_", following.while_) if following.while_ else None
        self._counters = [name for name, source in self._sources.items() if isinstance(source, int)]
        self.only_counts = len(self._counters) == len(self._sources)

    @property
    def names(self) -> list[str]:
        return list(self._sources)

    def check(self, asked: Asked) -> None:
        """Raises if a start request has no place for a NAME, or no number to count from."""
        try:
            for name, source in self._sources.items():
                _with_value(asked, name, _counted(asked, name, source) if isinstance(source, int) else "")
        except UsageError as error:
            raise wrong_setting("next", f"--next: {error}") from error

    def goes_on(self, page: WholePage) -> bool:
        return self._while is None or self._while.holds(page)

    def after(self, asked: Asked, page: WholePage) -> Asked | None:
        """Gives the next request, or None if the page has no value for it."""
        for name, source in self._sources.items():
            value = _counted(asked, name, source) if isinstance(source, int) else source.value(page)
            if value is None:
                return None
            asked = _with_value(asked, name, value)
        return asked

    def numbers_near(self, asked: Asked) -> set[str]:
        """Gives the numbers that a page may show only to say which page it is."""
        counts = [(int(_value_in(asked, name)), self._sources[name]) for name in self._counters]
        near = ((count, step) for count, step in counts if isinstance(step, int))
        return {str(count + step * by + one) for count, step in near for by in range(-5, 6) for one in (0, 1)}


def _counted(asked: Asked, name: str, step: int) -> int | str:
    value = _value_in(asked, name)
    if type(value) is int:
        return value + step
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):
        return str(int(value) + step).zfill(len(value))
    url, body = asked
    where = f"the URL, as in {url.partition('?')[0]}?{name}=1" if body is None else "the body"
    raise UsageError(f"there is no number {name} to count from. Put the first page's in {where}.")


def _value_in(asked: Asked, name: str) -> Any:
    url, body = asked
    if body is None or name in _query_of(url):
        return _query_of(url).get(name)
    if not bodies.is_json(body):
        return dict(bodies.fields_of(body)).get(name)
    holder, key = _place_in(json.loads(body), name)
    return holder[key] if isinstance(holder, list) else holder.get(key)


def _with_value(asked: Asked, name: str, value: Any) -> Asked:
    url, body = asked
    if body is None or name in _query_of(url):
        return _with_parameter(url, name, _as_text(value)), body
    if not bodies.is_json(body):
        return url, bodies.form_body(_with_field(bodies.fields_of(body), name, _as_text(value)))
    holder, key = _place_in(data := json.loads(body), name)
    holder[key] = value
    return url, bodies.json_body(data)


def _with_field(fields: list[tuple[str, str]], name: str, value: str) -> list[tuple[str, str]]:
    changed = [(one, value if one == name else old) for one, old in fields]
    return changed if name in dict(fields) else [*fields, (name, value)]


def _query_of(url: str) -> dict[str, str]:
    return dict(bodies.fields_of(url.partition("?")[2].partition("#")[0]))


def _with_parameter(url: str, name: str, value: str) -> str:
    """Sets one parameter, and leaves the others spelled as they were. It may be within a hash route."""
    path, _, rest = url.partition("?")
    query, *route = rest.partition("#")
    written, pairs = quote(value, safe="", errors="replace"), list(filter(None, query.split("&")))
    keys = [pair.partition("=")[0] for pair in pairs]
    pairs = [f"{key}={written}" if unquote_plus(key) == name else pair for key, pair in zip(keys, pairs, strict=True)]
    if name not in map(unquote_plus, keys):
        pairs.append(f"{quote(name, safe='[]$')}={written}")
    changed = f"{path}?{'&'.join(pairs)}{''.join(route)}"
    return (normalize(changed) or url) + route_in(changed)


def _as_text(value: Any) -> str:
    (value,) = value if isinstance(value, list) and len(value) == 1 else [value]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _place_in(data: Any, path: str) -> tuple[Any, Any]:
    """Gives the object or array that holds a dotted path's last step, and that step."""
    *steps, last = path.split(".")
    if isinstance(data, dict) and path in data:
        return data, path
    if steps[:1] == ["variables"] and isinstance(data, dict) and isinstance(query := data.get("query"), str):
        declared = re.findall(r"\$(\w+)", query)
        if (name := [*steps, last][1]) not in declared:
            raise UsageError(f"the GraphQL query has no variable ${name}.{did_you_mean(name, declared)}")
        data["variables"] = data.get("variables") or {}
    for count, step in enumerate([*steps, last]):
        key = int(step) if isinstance(data, list) and step.isdecimal() and int(step) < len(data) else step
        is_object = isinstance(data, dict) and (count == len(steps) or key in data)
        if not (is_object or isinstance(key, int)):
            hint = did_you_mean(step, data) if isinstance(data, dict) else ""
            raise UsageError(f"the body has no place for {path}.{hint}")
        holder, data = data, data[key] if count < len(steps) else None
    return holder, key
