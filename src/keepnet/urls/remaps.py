"""`--remap`: links that are checked at another address."""

import re
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from keepnet.errors import UsageError
from keepnet.urls.normal import normalize
from keepnet.urls.patterns import Patterns, compile_pattern

if TYPE_CHECKING:
    import regex

_GROUP = re.compile(r"\$(?:\$|\{(\w+)\}|(\d+|\w+))", re.ASCII)


class Remaps:
    def __init__(self, rules: Iterable[str] = ()) -> None:
        """Each rule is a pattern and its replacement, in which `$1` and `${name}` stand for groups."""
        self._rules = [_read(rule) for rule in rules]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def __call__(self, url: str) -> str:
        """Applies the first rule that matches."""
        for test, pattern, replacement in self._rules:
            if test.match(url):
                written = pattern.sub(partial(_filled, replacement), url)
                if (new := normalize(written)) is None:
                    raise UsageError(
                        f"--remap makes {written} of {url}, which is no URL. For a folder, write file:///…"
                    )
                return new
        return url


def _read(rule: str) -> tuple[Patterns, "regex.Pattern[str]", str]:
    if len(parts := rule.split()) != 2:
        raise UsageError(
            "write a pattern, a space and its replacement, as in 'https://a.example http://localhost:8000'"
        )
    pattern = compile_pattern(parts[0])
    for found in _GROUP.finditer(parts[1]):
        name = found[1] or found[2]
        if name and not (int(name) <= pattern.groups if name.isdecimal() else name in pattern.groupindex):
            raise UsageError(f"the pattern has no group {found[0]}. For a dollar sign, write $$")
    return Patterns(parts[:1]), pattern, parts[1]


def _filled(replacement: str, match: "regex.Match[str]") -> str:
    def group(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return (match[int(name) if name.isdecimal() else name] or "") if name else "$"

    return _GROUP.sub(group, replacement)
