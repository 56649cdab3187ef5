"""Which of the things in a page's JSON-LD a field means, when several have it."""

from collections.abc import Sequence
from typing import Any

# These tell of the site or of the page's frame, and stand on every page beside what it is about.
_SURROUNDINGS = frozenset(
    """Organization Corporation OnlineStore OnlineBusiness NewsMediaOrganization WebSite WebPage ItemPage CollectionPage
    BreadcrumbList SiteNavigationElement WPHeader WPFooter WPSideBar ImageObject SearchAction Person Brand""".split()  # noqa: SIM905
)


def types_of(thing: Any) -> list[str]:
    given = thing.get("@type") if isinstance(thing, dict) else None
    return [str(name).rpartition("/")[2] for name in (given if isinstance(given, list) else [given]) if name]


def main_things(things: Sequence[Any]) -> list[int]:
    """Gives the positions of the things that a page may be about."""
    return [index for index, thing in enumerate(things) if _SURROUNDINGS.isdisjoint(types_of(thing))]
