"""A page's structured data in one shape: a list of things, each a map with `@type`, `@syntax` and its properties."""

import html
import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from turbohtml import Element, Node

from keepnet.page.data.attributes import MICRODATA, RDFA, Thing, items_in, open_graph_in, short_name
from keepnet.page.data.json_ld import json_ld_in

# These tell of the site or of the page's frame, and stand on every page beside what it is about.
_SURROUNDINGS = frozenset(
    """Organization Corporation OnlineStore OnlineBusiness NewsMediaOrganization WebSite WebPage ItemPage CollectionPage
    BreadcrumbList SiteNavigationElement WPHeader WPFooter WPSideBar ImageObject SearchAction Person Brand""".split()  # noqa: SIM905
)
# Most of schema.org's types end in the name of their parent, as NewsArticle does. These are the common exceptions.
_KINDS = {
    "article": {"blogposting", "liveblogposting", "socialmediaposting", "discussionforumposting", "report"},
    "product": {"productgroup", "productmodel", "someproducts", "vehicle", "car"},
    "organization": {"corporation", "localbusiness", "onlinestore", "store", "restaurant"},
}
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,30});")
_DEEPEST = 60


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def types_of(thing: Any) -> list[str]:
    return [short_name(str(name)) for name in listed(thing.get("@type") if isinstance(thing, dict) else None) if name]


def is_a(thing: Any, kind: str) -> bool:
    kinds = _KINDS.get(kind.lower(), ())
    return any(name.lower() in (kind.lower(), *kinds) or name.endswith(kind) for name in types_of(thing))


def main_things(things: Sequence[Any]) -> list[int]:
    """Gives the positions of the things that a page may be about."""
    return [index for index, thing in enumerate(things) if _SURROUNDINGS.isdisjoint(types_of(thing))]


class Things:
    def __init__(self, root: Node, base: str) -> None:
        blocks, self.broken = json_ld_in(root)
        found = [(_plain(block), "json-ld", None) for block in blocks if isinstance(block, dict)]
        self.all: list[Thing] = []
        self._elements: dict[int, Element] = {}
        for thing, syntax, element in (
            *found,
            *((item, one.name, element) for one in (MICRODATA, RDFA) for element, item in items_in(root, base, one)),
            (open_graph_in(root, base), "opengraph", None),
        ):
            if thing.keys() - {"@id"}:
                self.all.append({"@type": None, "@syntax": syntax} | thing)
                if element is not None:
                    self._elements[id(self.all[-1])] = element

    def element_of(self, thing: Thing) -> Element | None:
        return self._elements.get(id(thing))

    def of_kind(self, kind: str, within: Any = None) -> Iterator[tuple[Thing, tuple[str, ...], Thing]]:
        """Yields each thing of a type, with the properties that lead to it and the outermost thing that holds it."""
        for top in self.all if within is None else listed(within):
            stack: list[tuple[Any, tuple[str, ...]]] = [(top, ())]
            while stack:
                thing, path = stack.pop()
                if is_a(thing, kind):
                    yield thing, path, top
                if isinstance(thing, dict):
                    inner = ((one, (*path, name)) for name, value in thing.items() for one in listed(value))
                    stack += reversed([pair for pair in inner if isinstance(pair[0], dict)])

    def values(self, thing: Any, *path: str) -> list[Any]:
        """Follows properties, through lists and references, in any letter case."""
        found = listed(thing)
        for name in path:
            maps = [one for one in found if isinstance(one, dict)]
            values = (value for one in maps for key, value in one.items() if key.lower() == name.lower())
            found = [self._referent(one) for value in values for one in listed(value) if one not in (None, "")]
        return found

    def text(self, thing: Any, *path: str) -> str | None:
        """Gives the first value that is text, or a thing's name."""
        return next(filter(None, map(self.name_of, self.values(thing, *path))), None)

    def name_of(self, value: Any) -> str | None:
        if isinstance(value, dict):
            value = next((one for one in self.values(value, "name") if isinstance(one, str)), None)
        is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
        return " ".join(str(value).split()) or None if is_text else None

    def _referent(self, value: Any) -> Any:
        is_reference = isinstance(value, dict) and not value.keys() - {"@id", "@type"}
        return self._by_id.get(str(value.get("@id")), value) if is_reference else value

    @cached_property
    def _by_id(self) -> dict[str, Thing]:
        things = (thing for thing, _, _ in self.of_kind("") if "@id" in thing)
        return {str(thing["@id"]): thing for thing in sorted(things, key=len)}


def _plain(value: Any, depth: int = 0) -> Any:
    """Gives JSON-LD without its contexts, prefixes, wrappers and HTML entities."""
    if isinstance(value, str):
        text = _ENTITY.sub(lambda found: html.unescape(found[0]), value)
        return text.replace("\0", "").encode("utf-8", "replace").decode()
    if depth > _DEEPEST or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, list):
        return [_plain(one, depth + 1) for one in value]
    if not isinstance(value, dict):
        return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value
    if "@value" in value:
        return _plain(value["@value"], depth + 1)
    skipped = ("@context", "@syntax", *["@graph"] * (not depth))
    thing = {_plain(short_name(name)): _plain(one, depth + 1) for name, one in value.items() if name not in skipped}
    if types := types_of(thing):
        thing["@type"] = types if len(types) > 1 else types[0]
    return thing
