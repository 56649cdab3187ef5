"""How a settings type describes its fields, and how values from any source become one."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec

from keepnet.errors import UsageError, did_you_mean
from keepnet.settings import compat, values

S = TypeVar("S", bound=msgspec.Struct)


class Option(NamedTuple):
    read: Callable[[object], object]
    metavar: str | None  # None for a switch
    help: str
    short: str | None = None
    repeatable: bool = False


def switch(help: str, short: str | None = None) -> Option:
    return Option(values.switch, None, help, short)


def several(read: Callable[[object], object], metavar: str, help: str, short: str | None = None) -> Option:
    return Option(read, metavar, help, short, repeatable=True)


# Where each part of a long list of settings begins.
SECTIONS = {
    "depth": "Scope",
    "rate": "Pace and limits",
    "user_agent": "Requests",
    "user": "Logins",
    "render": "JavaScript",
    "processes": "Running",
    "scroll": "Scrolling and clicking",
    "follow": "Following more than links",
    "max_age": "Freshness and output",
    "accept": "wget's filters",
    "mirror": "Mirrors",
    "offline": "Checking",
    "flavor": "Sources and fixes",
}

# wget's other names for our settings. Those with no target are accepted and change nothing.
ALIASES: dict[str, tuple[str | None, Option]] = {
    "level": ("depth", Option(compat.level, "N", "Like --depth, but 0 and inf mean no limit.", "-l")),
    "accept_regex": ("include", several(values.each(values.pattern), "REGEX", "Another name for --include.")),
    "reject_regex": ("exclude", several(values.each(values.pattern), "REGEX", "Another name for --exclude.")),
    "regex_type": (None, Option(values.one_of("posix", "pcre"), "TYPE", "Accepted; both kinds are understood.")),
    "recursive": (None, switch("Accepted; a crawl is always recursive.", "-r")),
}


@cache
def options_of(kind: type) -> dict[str, Option]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}


def key_of(name: str) -> str:
    """Gives a field's name in TOML, and after the dashes of its flag."""
    return name.rstrip("_").replace("_", "-")


def as_flag(name: str) -> str:
    return "--" + key_of(name)


def read_values(kind: type, given: Mapping[str, object], spell: Callable[[str], str] = str) -> dict[str, Any]:
    """Checks values and puts them under their fields' names. `spell` names a field as its source does."""
    known = {name: (name, option) for name, option in options_of(kind).items()} | ALIASES
    by_key = {key_of(name): name for name in known}
    result: dict[str, Any] = {}
    for key, value in given.items():
        name = by_key.get(key_of(key).lower())
        if name is None:
            raise UsageError(f"There is no setting {key}.{did_you_mean(key, map(spell, known))}")
        target, option = known[name]
        try:
            value = None if value is None else option.read(value)
        except UsageError as error:
            raise UsageError(f"{spell(name)}: {error}") from error
        if target is not None:
            both = option.repeatable and isinstance(value, tuple) and result.get(target)
            result[target] = (*both, *value) if both and isinstance(value, tuple) else value
    return result


def build(kind: type[S], checked: Mapping[str, Any]) -> S:
    """Builds the settings that `read_values` gave, where None means the default."""
    return kind(**{name: value for name, value in checked.items() if value is not None})


def changed_values(settings: msgspec.Struct) -> dict[str, Any]:
    defaults = msgspec.structs.asdict(type(settings)())
    return {name: value for name, value in msgspec.structs.asdict(settings).items() if value != defaults[name]}
