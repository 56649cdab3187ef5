"""Selectors that lead to a value in structured data or in JSON."""

import json
import re
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from keepnet.page.data.json_ld import lenient_json
from keepnet.page.data.things import main_things, types_of
from keepnet.page.extract.matches import Json, WholePage
from keepnet.page.learning.names import names_of
from keepnet.page.learning.scopes import Candidate, Family, Scope
from keepnet.settings.rules.definition import Field

Keys = tuple[str | int, ...]
_DEEPEST = 24


def data_values(scope: Scope) -> Iterator[tuple[Candidate, Any]]:
    """Yields each plain value in a scope's data, with the selector that leads to it."""
    if isinstance(scope.root, Json):
        roots = [(Field(""), scope.root.value, 0.0)]
    else:
        roots = [] if scope.is_item else list(json_roots(scope.page))
    for base, root, cost in roots:
        for keys, value in leaves_of(root):
            positions = sum(isinstance(key, int) for key in keys)
            for path in {jmespath_of(keys), jmespath_of(keys, flattened=True)}:
                selector = Field("", css=base.css, json=(path,))
                yield Candidate(selector, Family.DATA, cost + 0.1 * len(keys) + positions + 0.1 * ("[]" in path)), value
            for path in _by_sibling(root, keys):
                yield (
                    Candidate(Field("", css=base.css, json=(path,)), Family.LABEL, cost + 0.1 * len(keys) + 0.5),
                    value,
                )
    if not scope.is_item and scope.document.has_tree:
        yield from _schema_values(scope.page)


def _by_sibling(root: Any, keys: Keys) -> Iterator[str]:
    """Yields paths such as `specs[?name == 'Colour'].value`, for a value in a list of small objects."""
    if len(keys) > 1 and isinstance(keys[-2], int) and isinstance(keys[-1], str):
        holder = reduce(getitem, keys[:-1], root)
        for key, label in holder.items() if len(holder) <= 4 else ():
            if key != keys[-1] and isinstance(label, str) and re.fullmatch(r"[^\W\d][\w ]{0,30}", label):
                start = jmespath_of(keys[:-2]).removeprefix("@")
                yield f"{start}[?{jmespath_of((key,))} == '{label}'].{jmespath_of(keys[-1:])}"


def json_roots(page: WholePage) -> Iterator[tuple[Field, Any, float]]:
    """Yields a JSON response, or the JSON in each script; with the selector of the script, and its cost."""
    if not page.document.has_tree:
        yield from ((Field(""), root, 0.0) for root in page.data)
        return
    for script in page.document.tree.select("script[type*=json i]"):
        name = names_of(script)[0]
        css = name.css if name.css != "script" else f"script[type={json.dumps(script.attr('type'))}]"
        yield from ((Field("", css=(css,)), root, 3.0) for root in lenient_json(script.text))


def _schema_values(page: WholePage) -> Iterator[tuple[Candidate, Any]]:
    things = page.metadata.things.all
    mains = main_things(things)
    for index, thing in enumerate(things):
        kind = next(iter(types_of(thing)), "")
        if thing["@syntax"] == "opengraph" or not re.fullmatch(r"[A-Z]\w*", kind):
            continue
        for keys, value in leaves_of(thing):
            names = [key for key in keys if isinstance(key, str)]
            if all(re.fullmatch(r"[\w-]+", name) for name in names):
                cost = 0.05 * len(names) + 2 * (index not in mains) + 2 * any(key for key in keys if key not in names)
                yield Candidate(Field("", schema=(".".join([kind, *names]),)), Family.DATA, cost), value


def leaves_of(root: Any) -> Iterator[tuple[Keys, Any]]:
    return ((keys, value) for keys, value in nodes_of(root) if isinstance(value, str | int | float))


def nodes_of(root: Any) -> Iterator[tuple[Keys, Any]]:
    stack: list[tuple[Keys, Any]] = [((), root)]
    while stack:
        keys, value = stack.pop()
        yield keys, value
        if isinstance(value, dict | list) and len(keys) < _DEEPEST:
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            stack += reversed([((*keys, key), one) for key, one in inner])


def jmespath_of(keys: Keys, *, flattened: bool = False) -> str:
    def step(key: str | int) -> str:
        if isinstance(key, int):
            return "[]" if flattened else f"[{key}]"
        return "." + (key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key))

    return "".join(map(step, keys)).removeprefix(".") or "@"
