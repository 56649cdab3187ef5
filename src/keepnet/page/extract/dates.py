"""Dates as pages write them. What could be read two ways is not guessed."""

import re
import unicodedata
from datetime import date
from functools import cache

from keepnet.page.extract.numbers import AmbiguousError, locale_named

_YEAR_FIRST = re.compile(r"(?<![\da-z])(\d{4})\s*(?:([-/.])|[年년])\s*(\d\d?)\s*(?(2)\2|[月월])\s*(\d\d?)(?!\d|[./]\d)")
_ERA = re.compile(r"(令和|平成|昭和)\s*(\d\d?|元)\s*年\s*(\d\d?)\s*月\s*(\d\d?)")
_ERA_STARTS = {"令和": 2018, "平成": 1988, "昭和": 1925}
_YEAR_LAST = re.compile(r"(?<![\d.a-z])(\d\d?)\s*([-/.])\s*(\d\d?)\s*\2\s*(\d{4}|\d\d)(?!\d|\2\d+(?![\d:./]))")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.|º|o)?"
_MONTH = r"(?P<month>[^\W\d_]{3,})\.?"
_NAMED = (
    re.compile(rf"(?<![\d#])(?<!\d[:.,]){_DAY}[\s-]*(?:of |de )?{_MONTH},?[\s-]*(?:del? )?(?P<year>\d{{4}})(?!\d)"),
    re.compile(rf"(?<!\w){_MONTH}\s+{_DAY},?\s+(?P<year>\d{{4}})(?!\d)"),
    re.compile(rf"(?<!\d)(?P<year>\d{{4}})\.?\s+{_MONTH}\s+{_DAY}(?!\d)"),
)
# Before a day's number, these make it the end of a span of days, or no day at all.
_NOT_THE_DAY = re.compile(
    r"(?:(?<![\d:.])\d\d?(?:st|nd|rd|th|er|\.)?(?: [^\W\d_]{3,}\.?)?\s?(?:[-–—/&]|\b(?:to|and|bis|au|al|or)\b)"
    r"|\b(?:no|nr|vol|volume|issue|number|page|week|chapter|version|ver)\.?)\s?\Z"
)
# Without a locale, month names are looked up in these, and must mean the same in all that have them.
_COMMON_LOCALES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "ru", "uk", "cs", "sv", "tr")


def read_date(text: str, locale: str | None = None) -> date | None:
    """Reads the first date in the text."""
    text = unicodedata.normalize("NFKC", text[:1000]).lower()
    matches = (found for pattern in (_ERA, _YEAR_FIRST, _YEAR_LAST, *_NAMED) for found in pattern.finditer(text))
    for found in sorted(matches, key=re.Match.start):
        try:
            day = _date_of(found, locale)
        except AmbiguousError:
            raise
        except ValueError:
            continue
        if day is not None:
            is_part = found.re is not _YEAR_FIRST and _NOT_THE_DAY.search(text, 0, found.start())
            return None if is_part or _is_of_another_calendar(day, found) else day
    return None


def _date_of(found: re.Match[str], locale: str | None) -> date | None:
    if found.re is _ERA:
        return date(_ERA_STARTS[found[1]] + int(found[2].replace("元", "1")), int(found[3]), int(found[4]))
    if found.re is _YEAR_FIRST:
        return date(int(found[1]), int(found[3]), int(found[4]))
    if found.re is _YEAR_LAST:
        return _numeric(found, locale)
    month = _month(found["month"], locale)
    return date(int(found["year"]), month, int(found["day"])) if month else None


def _is_of_another_calendar(day: date, found: re.Match[str]) -> bool:
    """Knows Buddhist years, and Persian and Islamic ones, whose months have names of their own."""
    return 2400 < day.year < 2700 or (1300 < day.year < 1500 and found.re not in _NAMED)


def _numeric(found: re.Match[str], locale: str | None) -> date:
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    order = _order(locale) if locale else None
    if len(found[4]) == 2:
        if order is None:
            raise AmbiguousError(found[0])
        if order == "y":
            return date(2000 + first, second, year)
        year += 2000 if year < 69 else 1900
    if first > 12 or second > 12 or first == second:
        is_day_first = first > 12
    elif order in ("d", "m") or found[2] == ".":  # nobody writes the month first with dots
        is_day_first = order != "m" or found[2] == "."
    else:
        raise AmbiguousError(found[0])
    return date(year, second, first) if is_day_first else date(year, first, second)


@cache
def _order(locale: str) -> str:
    """Gives the part that the locale writes first: y, m or d."""
    pattern: str = locale_named(locale).date_formats["short"].pattern
    return next(letter for letter in pattern.lower() if letter in "ymd")


def _month(name: str, locale: str | None) -> int | None:
    if month := _months(locale or "en").get(name) or _months("en").get(name):
        return month
    meanings = {month for other in _COMMON_LOCALES if not locale and (month := _months(other).get(name))}
    if len(meanings) > 1:
        raise AmbiguousError(name)
    return meanings.pop() if meanings else None


@cache
def _months(locale: str) -> dict[str, int]:
    months = locale_named(locale).months
    forms = (months[context][width] for context in ("format", "stand-alone") for width in ("wide", "abbreviated"))
    return {name.lower().rstrip("."): number for form in forms for number, name in form.items()} | {"sept": 9}
