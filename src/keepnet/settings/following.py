"""The settings that lead a crawl where links don't: selectors, hooks, series, bodies and actions."""

import re
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from keepnet.errors import UsageError
from keepnet.settings.bodies import body_of, is_json
from keepnet.settings.values import each, text

if TYPE_CHECKING:
    import asyncio

HOOK_PREFIX = "python:"
_HOOK = re.compile(r"python:([\w.]+):([\w.<>]+)")


class Following(NamedTuple):
    """A crawl's settings of this kind. A check has the defaults."""

    follow: tuple[str, ...] = ()
    next: tuple[str, ...] = ()
    while_: str | None = None
    body: str | None = None  # of the start URLs, as the store keeps it
    scroll: bool = False
    click: str | None = None
    max_actions: int = 100
    keep_xhr: bool = False

    @property
    def selectors(self) -> list[str]:
        return [one for one in self.follow if not one.startswith(HOOK_PREFIX)]

    @property
    def hooks(self) -> list[str]:
        return [one for one in self.follow if one.startswith(HOOK_PREFIX)]

    @property
    def reads_pages(self) -> bool:
        return bool(self.follow or self.next)

    @property
    def acts(self) -> bool:
        return bool(self.scroll or self.click)

    @property
    def reads_json(self) -> bool:
        """Says whether it has selectors, and all are for JSON."""
        sources = (pair.partition("=")[2] for pair in self.next)
        selectors = [*self.follow, *(one for one in sources if step_of(one) is None), *filter(None, [self.while_])]
        return bool(selectors) and all(one.startswith("json:") for one in selectors)

    @property
    def wants_json(self) -> bool:
        return self.reads_json or is_json(self.body or "")


def following_in(saved: Mapping[str, Any]) -> Following:
    """Picks these out of a run's saved settings."""
    named = {name: saved[name] for name in Following._fields if name in saved}
    return Following(**named, body=body_of(saved.get("json"), saved.get("form", ())))


def step_of(source: str) -> int | None:
    """Gives the N of `--next NAME=+N`, or None for a selector."""
    return int(found[1]) if (found := re.fullmatch(r"\s*\+(\d{1,18})\s*", source)) else None


class GivenHook(str):
    """A function that a program gave as `follow=`. Its text is the form that is saved."""

    function: Callable[..., Any]
    loop: "asyncio.AbstractEventLoop | None" = None  # the caller's, where an async hook's own objects belong

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "GivenHook":
        module, name = getattr(function, "__module__", None) or "__main__", getattr(function, "__qualname__", "")
        is_importable = getattr(sys.modules.get(module), name, None) is function
        hook = cls(f"{HOOK_PREFIX}{module}:{name if is_importable else '<function>'}")
        hook.function = function
        return hook


def read_follow(value: object) -> str:
    if callable(value):
        return GivenHook.of(value)
    if text(value).startswith(HOOK_PREFIX) and not _HOOK.fullmatch(text(value)):
        raise UsageError(f"can't read {value!r}; write python:MODULE:FUNCTION, such as python:spider:follow")
    return text(value)


def hook_parts(hook: str) -> tuple[str, str]:
    """Gives a hook's module and function."""
    module, _, name = hook.removeprefix(HOOK_PREFIX).partition(":")
    return module, name


def can_be_imported(hook: str) -> bool:
    module, name = hook_parts(hook)
    return module != "__main__" and "<" not in name


def read_next(value: object) -> tuple[str, ...]:
    pairs = each(text)([f"{name}={given}" for name, given in value.items()] if isinstance(value, Mapping) else value)
    for pair in pairs:
        name, _, source = pair.partition("=")
        if not name or not source.strip() or name.startswith(("json:", "xpath:", "regex:")):
            raise UsageError(
                f"can't read {pair!r}; write NAME=SELECTOR or NAME=+N, such as page=+1. For a whole URL, use --follow"
            )
        if step_of(source) == 0:
            raise UsageError(f"{pair!r} would never move on; write {name}=+1")
    return pairs
