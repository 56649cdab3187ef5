"""Endless URL spaces, known by their shape. Size alone is never a sign: a long numbered list passes."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from urllib.parse import unquote

from keepnet.urls.normal import origin_of, path_of

# Counts one more use of a key, and says whether that stays within the budget.
Spend = Callable[[str, int], bool]

BLANK_CALENDAR_PAGES = 50
CALENDAR_YEARS_AHEAD = 10
CALENDAR_FIRST_YEAR = 1800
DOUBTFUL_SESSIONS = 20
FACET_PAGES = 300

_SESSION = re.compile(
    r"(?i)([?&;/](?:phpsessid|jsessionid|aspsessionid\w*|oscsid|zenid|cftoken)=|/\(S\()[\w.!-]+"
    r"|([?&;/](?:\w*sess(?:ion)?[-_]?(?:id|key)?|sid)=)(?!\d+(?![\w.!-]))([\w.!-]{6,})"
)
_DATE = re.compile(
    r"(?i)(?<![\d.])(?P<year>[12]\d{3})[-/](?P<month>0?[1-9]|1[0-2]|w\d\d?)(?:[-/]\d\d?)?(?![\d.]\d|\d)"
    r"|(?<=[?&])(?P<key>\w*(?:year|month|week|day|date)\w*|ym?|cal\w*|ts|timestamp)=(?P<value>-?\d(?:[\d./-]|%2F)*)"
    r"|(?<=/)(?P<folder>cal(?:endar)?|events?|agenda)/(?P<compact>[12]\d{3})(?:\d\d){0,2}(?!\d)"
)
_DIGIT = re.compile("[0-9]")
_PAGING = re.compile(r"(?i)p|pg|page\w*|offset|start|from|skip|cursor|after|before")
_IDENTIFYING = re.compile(r"(?i)\w*id|t|topic|thread|title|slug|name|article|post|item|product|sku|path|file|doc")


def has_date(url: str) -> bool:
    return _has_digit(url) and _DATE.search(url) is not None


def _has_digit(url: str) -> bool:
    """Says whether the path or the query has a digit. Most have none, and this is far cheaper to ask."""
    return _DIGIT.search(url, url.find("/", 8)) is not None


class TrapDetector:
    """Finds traps among the links of one page."""

    def __init__(self, url: str, links: Callable[[], list[str]], gist: int | None, year: int, spend: Spend) -> None:
        self._url, self._links, self._gist, self._year, self._spend = url, links, gist, year, spend
        self._path, _, self._query = url.partition("?")

    def trap_in(self, url: str) -> str | None:
        """Gives the pattern that a new link of this page falls into, if any.

        Ask once for each URL: budgets are spent.
        """
        if "?" not in url and "=" not in url and "(" not in url:  # most URLs, and most tests need one of these
            return _repeating_path(url) or self._calendar(url)
        return (
            _repeating_path(url)
            or self._growing_query(url)
            or self._session(url)
            or self._calendar(url)
            or self._facets(url)
        )

    def _growing_query(self, url: str) -> str | None:
        path, _, query = url.partition("?")
        if not query:
            return None
        pairs = [pair for pair in query.split("&") if pair]
        is_piling_up = len(pairs) > 50 or (len(pairs) > 3 and max(Counter(pairs).values()) > 3) or "%25252525" in query
        is_longer = path == self._path and len(query) > len(self._query) > 200 and self._is_within(query)
        if is_piling_up or (is_longer and not self._spend(f"growth {path}", 20)):
            return f"ever-growing query on {path}"
        return None

    def _is_within(self, query: str) -> bool:
        return query.startswith(self._query) or unquote(self._query)[-100:] in unquote(query)

    def _session(self, url: str) -> str | None:
        found = _SESSION.search(url) if "=" in url or "(" in url else None
        if found is None:
            return None
        bare = _without_session(url)
        # A name such as `session` may also mean a conference's or a parliament's, and a page may list many of those.
        is_sure = found[1] is not None or (len(found[3]) >= 16 and re.search(r"\d[a-zA-Z]+\d", found[3]) is not None)
        if (is_sure or self._by_bare_url[bare] < 2) and not self._spend(
            f"session {bare}", 1 if is_sure else DOUBTFUL_SESSIONS
        ):
            return f"session IDs on {origin_of(url)}"
        return None

    @cached_property
    def _by_bare_url(self) -> Counter[str]:
        return Counter(map(_without_session, self._links()))

    def _calendar(self, url: str) -> str | None:
        """Finds a dated page that leads to its own kind, and is blank like many before it or absurdly far off."""
        if not has_date(url) or (shape := _shape(url)) != self._shape:
            return None
        year, own = _year_in(url), _year_in(self._url)
        is_drifting = (
            year
            and own
            and (year > max(own, self._year + CALENDAR_YEARS_AHEAD) or year < min(own, CALENDAR_FIRST_YEAR))
        )
        return f"endless calendar {shape}" if is_drifting or self._is_blank_again else None

    @cached_property
    def _shape(self) -> str:
        return _shape(self._url)

    @cached_property
    def _is_blank_again(self) -> bool:
        return self._gist is not None and not self._spend(f"calendar {self._shape} {self._gist}", BLANK_CALENDAR_PAGES)

    def _facets(self, url: str) -> str | None:
        if not url.startswith(self._path + "?") or len(_filters(url)) < 2 or not self._changed_filter(url):
            return None
        if self._offers_facets and not self._spend(f"facets {self._path}", FACET_PAGES):
            return f"facet combinations on {self._path}"
        return None

    def _changed_filter(self, url: str) -> str | None:
        """Gives the one filter that a link to the same path adds, changes or takes away."""
        changed = _filters(url) ^ _filters(self._url)
        keys = {pair.partition("=")[0] for pair in changed}
        if len(keys) != 1 or _IDENTIFYING.fullmatch(key := keys.pop()):
            return None
        # Each value of a key that repeats, or that holds a list, is a filter of its own.
        is_listed = len(changed) == 1 or any(re.search(",|%2C", pair) for pair in changed)
        return max(changed, key=len) if is_listed else key

    @cached_property
    def _offers_facets(self) -> bool:
        siblings = (url for url in self._links() if url.startswith(self._path + "?"))
        return len({self._changed_filter(url) for url in siblings} - {None}) >= 3


def _repeating_path(url: str) -> str | None:
    segments = list(filter(None, path_of(url).split("/")))
    if len(segments) <= 30 and len(segments) - len(set(segments)) < 3:
        return None
    # Tile maps and hashed folders repeat short numbers honestly.
    counts = Counter(segment for segment in segments if not segment.isdigit())
    if len(segments) > 30 or max(counts.values(), default=0) > 3:
        return f"repeating path segments under {origin_of(url)}/{segments[0]}/"
    return None


def _without_session(url: str) -> str:
    return _SESSION.sub(lambda found: found[1] or found[2], url)


def _year_in(url: str) -> int | None:
    """Finds a year, only where it can hardly be anything else: /thread/2500/1 is not January 2500."""
    if (date := _DATE.search(url)) is None:
        return None
    if date["year"]:
        return int(date["year"]) if len(date["month"]) > 1 else None
    named = (
        re.match(r"[12]\d{3}(?!\d)", date["value"] or "")
        if re.search("(?i)year|date|month", date["key"] or "")
        else None
    )
    return int(named[0]) if named else None


def _shape(url: str) -> str:
    def blank(date: re.Match[str]) -> str:
        return f"{date['key']}=*" if date["key"] else f"{date['folder']}/*" if date["folder"] else "*"

    return re.sub(r"([?&][md]=)\d+", r"\1*", _DATE.sub(blank, url))


def _filters(url: str) -> set[str]:
    pairs = url.partition("?")[2].split("&")
    return {pair for pair in pairs if pair and not _PAGING.fullmatch(pair.partition("=")[0])}
