"""What a robots.txt says to one crawler (RFC 9309)."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

# The RFC asks that at least 500 KiB be read.
MAX_SIZE = 512 * 1024

# Misspellings and a missing colon are taken too, since a site that wrote them meant to be obeyed.
_LINE = re.compile(
    r"[ \t]*(?:(?P<agent>user[-_ ]?agent)|(?P<allow>allow)|(?P<disallow>dis{1,2}al{1,2}[oa]w)"
    r"|(?P<delay>crawl[-_ ]?delay)|(?P<sitemap>site-?map))s?(?:[ \t]*:|[ \t](?=\s*\S+\s*\Z))",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[\w/.~?=&-]*", re.ASCII)
_ESCAPE = re.compile(r"%([0-9a-fA-F]{2})")
_UNRESERVED = re.compile(r"[\w.~-]", re.ASCII)


class _PathRule(NamedTuple):
    length: int
    allows: bool
    pieces: list[str]  # between its wildcards
    is_anchored: bool

    def matches(self, path: str) -> bool:
        """Takes each piece at its first place, which needs no backtracking."""
        first, *rest = self.pieces
        if not path.startswith(first):
            return False
        at, last = len(first), rest.pop() if rest and self.is_anchored else None
        for piece in rest:
            if (at := path.find(piece, at)) < 0:
                return False
            at += len(piece)
        if last is not None:
            return path.endswith(last, at)
        return not self.is_anchored or at == len(path)


@dataclass
class _Group:
    """All that the file says to one name, however many of its groups have that name."""

    rules: list[_PathRule] = field(default_factory=list)
    delay: float = 0


class RobotsTxt:
    def __init__(self, body: bytes, agent: str) -> None:
        self.sitemaps: list[str] = []
        groups: dict[str, _Group] = {}
        names: set[str] = set()  # of the present group, those that concern us
        has_rules = False
        for key, value in _records(body):
            if key == "agent":
                # Only a rule ends a group's list of names (2.2.4).
                names, has_rules = set() if has_rules else names, False
                if (name := re.split(r"[^\w*-]", value.lower())[0]) in (agent.lower(), "*"):
                    names.add(name)
                    groups.setdefault(name, _Group())
            elif key == "sitemap":
                self.sitemaps += [value] if value else []
            elif key == "delay":
                for name in names:
                    groups[name].delay = groups[name].delay or _seconds(value)
            else:
                has_rules = True
                for name in names if value else ():
                    groups[name].rules.append(_rule(value, allows=key == "allow"))
        own = groups.get(agent.lower()) or groups.get("*") or _Group()
        self.crawl_delay = own.delay
        self._rules = sorted(own.rules, reverse=True)  # the longest wins, and of two as long, the one that allows

    def allows(self, url: str) -> bool:
        if not self._rules:
            return True
        target = re.sub(r"^[^/]*//[^/?#]*/?|#.*", "", url)
        path = _normal("/" + target)
        found = (rule.allows for rule in self._rules if path.startswith(rule.pieces[0]) and rule.matches(path))
        return path == "/robots.txt" or next(found, True)


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    body = re.sub(rb"^\xef(\xbb\xbf?)?", b"", body)
    if len(body) >= MAX_SIZE:
        body = body[: body.rfind(b"\n") + 1]  # half a rule would bar more than was meant
    for raw in body.splitlines():
        # A byte that is not UTF-8 can only match a URL in its escaped form.
        line = raw.partition(b"#")[0].decode("utf-8", "surrogateescape")
        if (found := _LINE.match(line)) and found.lastgroup:
            value = re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", line[found.end() :])
            yield found.lastgroup, value.strip()


def _rule(pattern: str, *, allows: bool) -> _PathRule:
    pieces = [_normal(piece) for piece in pattern.removesuffix("$").split("*")]
    is_anchored = pattern.endswith("$")
    return _PathRule(len("*".join(pieces)) + is_anchored, allows, pieces, is_anchored)


def _normal(text: str) -> str:
    """Spells a path or a piece of a pattern in the one way that both are compared in (2.2.2)."""
    if _PLAIN.fullmatch(text):
        return text

    def respelled(escape: re.Match[str]) -> str:
        return letter if _UNRESERVED.match(letter := chr(int(escape[1], 16))) else escape[0].upper()

    return _ESCAPE.sub(respelled, quote(text, safe="%:/?[]@!&()+,;=", errors="replace"))


def _seconds(text: str) -> float:
    try:
        return delay if 0 < (delay := float(text)) < math.inf else 0
    except ValueError:
        return 0


@lru_cache(maxsize=8)
def parse_robots(body: bytes, agent: str) -> RobotsTxt:
    """Parses a file. The last few are shared, since many hosts have the same one or none."""
    return RobotsTxt(body, agent)


def product_token(user_agent: str) -> str:
    """Gives the name that robots.txt knows a crawler by: `Mozilla/5.0 (compatible; Foobot/1.0)` is foobot."""
    found = re.search(r"compatible;\s*([\w-]+)", user_agent) or re.match(r"\s*([\w-]+)", user_agent)
    return found[1].lower() if found else "keepnet"
