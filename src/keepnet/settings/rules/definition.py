"""Rules as data: their shape. Their selectors are checked where they are compiled."""

import json
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from keepnet.errors import UsageError, did_you_mean
from keepnet.settings import values
from keepnet.settings.config import lower_keys

TYPES = ("text", "number", "integer", "url", "date", "html", "markdown", "boolean", "json", "currency", "pairs")
TRACE_COLUMNS = ("_url", "_fetched_at", "_crawl", "_run")
PLAIN_TABLES = ("pages", "captures", "links", "runs")
CELLS = "_cells"  # the field that holds a table's row, until it is spread into a column for each heading
AUTO_FIELDS = {
    "product": dict.fromkeys(
        ("name", "price", "currency", "sku", "gtin", "brand", "availability", "image", "url"), "text"
    )
    | {"price": "number", "image": "url", "url": "url"},
    "article": {"title": "text", "author": "text", "published": "date", "text": "text", "markdown": "markdown"},
    "table": {CELLS: "json"},
}
SELECTORS = ("column", "css", "xpath", "json", "schema", "regex")


class Field(Struct, frozen=True, omit_defaults=True):
    """Each kind of selector is a list of fallbacks. They narrow one another in this order."""

    name: str
    column: tuple[str, ...] = ()
    css: tuple[str, ...] = ()
    xpath: tuple[str, ...] = ()
    json: tuple[str, ...] = ()
    schema: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()
    type: str = "text"
    many: bool = False
    required: bool = False
    is_auto: bool = False  # the rule's `auto` gives it
    otherwise: tuple["Field", ...] = ()  # fallbacks of other kinds, of which only the selectors count


class Rule(Struct, frozen=True, omit_defaults=True):
    name: str
    fields: tuple[Field, ...]
    crawl: str | None = None
    match: str | None = None
    each: Field | None = None
    key: tuple[str, ...] = ()
    locale: str | None = None
    auto: str | None = None

    @property
    def numeric_names(self) -> list[str]:
        return [field.name for field in self.fields if field.type in ("number", "integer") and not field.many]

    @property
    def has_one_item_a_page(self) -> bool:
        return self.each is None and self.auto in (None, "article")


_texts = values.each(lambda value: value if isinstance(value, str) else values.text(value))
_FIELD_KEYS = {
    **dict.fromkeys(SELECTORS, _texts),
    "type": values.one_of(*TYPES),
    "many": values.switch,
    "required": values.switch,
    "otherwise": values.each(lambda value: _read_fallback(value)),
}
_PREFIXED = re.compile(r"(column|xpath|json|schema|regex):(.+)", re.DOTALL)
_INVISIBLE = re.compile("[\x7f-\xa0\xad\u2000-\u200f\u2028-\u202f\u2060-\u206f\ufeff]")
_PLAIN = ("type", "text")
_RULE_KEYS = ("crawl", "match", "each", "key", "locale", "auto", "fields")


def read_rule(name: str, table: object) -> Rule:
    if not isinstance(table, Mapping):
        raise UsageError(f"{name} is not a table. Start a rule with a line such as [rule.products]")
    check_name(name)
    given = {key: value for key, value in lower_keys(dict(table)).items() if value is not None}
    if unknown := next((key for key in given if key not in _RULE_KEYS), None):
        hint = did_you_mean(unknown, _RULE_KEYS) or f" Fields go under [rule.{name}.fields]."
        raise UsageError(f"There is no key {unknown}.{hint}")
    auto, own = _read("auto", values.one_of(*AUTO_FIELDS), given), given.get("fields", {})
    if not isinstance(own, Mapping) or not (own or auto):
        raise UsageError(f'fields: a rule needs some. Under [rule.{name}.fields], write one such as title = "h1"')
    fields = _with_auto(auto, [_read_field(str(key), value) for key, value in own.items()])
    names = [field.name for field in fields]
    if len({name.lower() for name in (*names, *TRACE_COLUMNS)}) < len(names) + len(TRACE_COLUMNS):
        raise UsageError(f"fields: names must differ by more than letter case, and from {', '.join(TRACE_COLUMNS)}")
    key = _texts(given.get("key", ()))
    # A table's headings are known only once its pages are read.
    if auto != "table" and (stray := next((one for one in key if one not in (*names, "_url")), None)):
        raise UsageError(f"key: there is no field {stray}.{did_you_mean(stray, names)}")
    plain = {
        key: _read(key, values.pattern if key == "match" else values.text, given)
        for key in ("crawl", "match", "locale")
    }
    each = _read_field("each", given["each"]) if "each" in given else None
    return Rule(name, fields, key=key, each=each, auto=auto, **plain)


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w-]{0,199}", name) or name.lower() in PLAIN_TABLES:
        raise UsageError(
            f"A rule is a table in SQL: name it with up to 200 letters and digits, and not {', '.join(PLAIN_TABLES)}."
        )


def _with_auto(auto: str | None, own: list[Field]) -> tuple[Field, ...]:
    """Gives the fields of `auto`, each replaced by the rule's own of that name, and then the rule's others."""
    given = {name: Field(name, type=kind, is_auto=True) for name, kind in AUTO_FIELDS.get(auto or "", {}).items()}
    if auto == "table" and any(field.name == CELLS for field in own):
        raise UsageError(f"fields: {CELLS} is taken in a rule for tables. Choose another name")
    replaced = given | {field.name.lower(): field for field in own if field.name.lower() in given}
    return (*replaced.values(), *(field for field in own if field not in replaced.values()))


def field_from_flag(text: str) -> tuple[str, dict[str, Any]]:
    """Reads `NAME=CSS`, where the name may end in `:TYPE` or `[]`, and the selector may start with `xpath:` or such."""
    flag = re.fullmatch(r"([^=:\[\]]+?)(\[\])?(?::(\w+))?(\[\])?\s*=(.+)", text, re.DOTALL)
    if flag is None:
        raise UsageError(f"--field: can't read {text!r}. Write NAME=SELECTOR, such as price:number=span.price")
    return flag[1].strip(), _by_prefix(flag[5]) | {"type": flag[3] or "text", "many": bool(flag[2] or flag[4])}


def bare_field(selector: str) -> Field:
    """Reads a selector that stands alone. It has no name to be blamed by."""
    return _read_field("", selector)


def _read(key: str, read: Any, given: Mapping[str, object]) -> Any:
    try:
        return read(given[key]) if key in given else None
    except UsageError as error:
        raise UsageError(f"{key}: {error}") from error


def _read_field(name: str, value: object) -> Field:
    try:
        return _field_of(name, value, tuple(_FIELD_KEYS))
    except UsageError as error:
        raise UsageError(f"{label_of(name)}: {error}") from error


def _read_fallback(value: object) -> Field:
    return _field_of("", value, SELECTORS)


def _field_of(name: str, value: object, keys: tuple[str, ...]) -> Field:
    table = lower_keys(dict(value)) if isinstance(value, Mapping) else _by_prefix(value)
    if unknown := next((key for key in table if key not in keys), None):
        raise UsageError(f"there is no key {unknown}.{did_you_mean(unknown, keys)}")
    field = Field(name, **{key: _read(key, _FIELD_KEYS[key], table) for key in table})
    if not any(getattr(field, kind) for kind in SELECTORS):
        raise UsageError("give it css, xpath, column, json, schema or regex")
    if field.css and field.xpath:
        raise UsageError("give it css or xpath, not both")
    if field.json and field.schema:
        raise UsageError("give it json or schema, not both")
    return field


def _by_prefix(value: object) -> dict[str, Any]:
    """Reads a bare selector, which is CSS unless it starts with another kind and a colon, such as `xpath:`."""
    found = _PREFIXED.fullmatch(value) if isinstance(value, str) else None
    return {found[1]: found[2]} if found else {"css": value}


def as_toml(rule: Rule) -> str:
    def key(name: str) -> str:
        return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)

    plain = {"crawl": rule.crawl, "match": rule.match, "key": rule.key, "locale": rule.locale, "auto": rule.auto}
    lines = [f"[rule.{key(rule.name)}]", *(f"{name} = {_toml(value)}" for name, value in plain.items() if value)]
    lines += [f"each = {_toml(rule.each)}"] if rule.each else []
    lines += [
        "",
        f"[rule.{key(rule.name)}.fields]",
        *(f"{key(field.name)} = {_toml(field)}" for field in rule.fields if not field.is_auto),
    ]
    return "\n".join(lines) + "\n"


def selectors_as_toml(field: Field) -> str:
    return _toml(selectors_of(field))


def selectors_of(field: Field) -> Field:
    """Gives a field's own selectors, with no name, type or fallbacks of other kinds."""
    return Field("", **{kind: getattr(field, kind) for kind in SELECTORS})


def _toml(value: object) -> str:
    if isinstance(value, Field):
        given = {name: one for name, one in asdict(value).items() if name != "name" and one and (name, one) != _PLAIN}
        if list(given) == ["css"] and (len(value.css) == 1 or value.name):  # a list in `otherwise` is several fields
            return _toml(value.css)
        return "{ " + ", ".join(f"{name} = {_toml(one)}" for name, one in given.items()) + " }"
    if isinstance(value, tuple | list):
        return _toml(value[0]) if len(value) == 1 else f"[{', '.join(map(_toml, value))}]"
    is_literal = isinstance(value, str) and ("\\" in value or '"' in value) and "'" not in value and value.isprintable()
    return f"'{value}'" if is_literal else _INVISIBLE.sub(_escaped, json.dumps(value, ensure_ascii=False))


def _escaped(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def label_of(name: str) -> str:
    return name if name == "each" else f"field {name}"
