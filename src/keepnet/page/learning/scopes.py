"""A page or an item, in which many candidate selectors are tried."""

from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace
from turbohtml import Element, Node, Text

from keepnet.errors import UsageError
from keepnet.page.extract.items import matches_of
from keepnet.page.extract.matches import Match, WholePage, text_of
from keepnet.page.extract.steps import Chain, chains_of
from keepnet.page.learning.values import Wanted, normal, readings_of
from keepnet.settings.rules.definition import Field

_MOST_MATCHES = 400  # that are looked through for a value


class Family(Enum):
    """What a selector goes by. Those of one family tend to fail together."""

    DATA = "data"
    LABEL = "label"
    NAME = "name"
    POSITION = "position"


class Candidate(NamedTuple):
    selector: Field
    family: Family
    cost: float  # higher for what is harder to read, or less likely to last
    regex: str | None = None

    @property
    def field(self) -> Field:
        return replace(self.selector, regex=(self.regex,) if self.regex else ())


class Reading(NamedTuple):
    """What a candidate found."""

    values: list[Match]
    source: Match  # that the first value is, or is part of
    key: Any  # equal for equal values

    @property
    def text(self) -> str:
        return text_of(self.values[0])


class Scope:
    def __init__(self, page: WholePage, item: Match | None = None) -> None:
        self.page, self.document, self.root = page, page.document, page if item is None else item
        self._matches: dict[Field, list[Match]] = {}
        self._texts: dict[Node, str] = {}
        self._normals: dict[Node, str] = {}
        self.known_places: dict[tuple[str, str], Any] = {}  # by value and kind

    @property
    def element(self) -> Element | None:
        """Gives the item's element, or the page's root; or None for JSON."""
        if isinstance(self.root, WholePage):
            return self.document.tree.root if self.document.has_tree else None
        return self.root if isinstance(self.root, Element) else None

    @property
    def is_item(self) -> bool:
        return self.root is not self.page

    @cached_property
    def texts(self) -> frozenset[str]:
        nodes = self.element.descendants if self.element else ()
        return frozenset(normal(one.data) for one in nodes if isinstance(one, Text) and len(one.data) < 200)

    def matches(self, selector: Field) -> list[Match]:
        if (found := self._matches.get(selector)) is None:
            found = self._matches[selector] = matches_of(_chains(selector), self.root, _ignore)
        return found

    def read(self, candidate: Candidate, like: Wanted) -> Reading | None:
        """Runs a candidate as a rule would, for values of the kind of `like`."""
        found: list[tuple[Match, Match]] = []
        narrowing = _chains(Field("", regex=(candidate.regex,))) if candidate.regex else None
        selector = replace(candidate.selector, type=like.kind, many=like.many)
        for match in self.matches(selector)[:_MOST_MATCHES]:
            for value in matches_of(narrowing, self._text(match), _ignore) if narrowing else [match]:
                if self._text(value) or readings_of(value, like.kind, self.document):
                    found.append((value, match))
            if found and not like.many:
                break
        if not found:
            return None
        values = [value for value, _ in found[: None if like.many else 1]]
        keys = (frozenset(readings_of(one, like.kind, self.document)) or text_of(one) for one in values)
        return Reading(values, found[0][1], tuple(keys))

    def normal_text(self, node: Node) -> str:
        if (text := self._normals.get(node)) is None:
            text = self._normals[node] = normal(node.text)
        return text

    def _text(self, match: Match) -> str:
        if not isinstance(match, Node):
            return text_of(match)
        if (text := self._texts.get(match)) is None:
            text = self._texts[match] = text_of(match)
        return text


@lru_cache(maxsize=8192)
def _chains(selector: Field) -> list[Chain]:
    try:
        return chains_of(selector, many=selector.many)
    except UsageError:  # a page's own names can be past what a selector can spell
        return []


def _ignore(*_: object) -> None:
    """Drops a warning. The rule that is chosen gives its own when it runs."""
