"""Dates as pages write them. What could be read two ways is not guessed."""

import re
import unicodedata
from datetime import date
from functools import cache

from keepnet.page.extract.numbers import AmbiguousError, locale_named

_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})\s*[-/.年년]\s*(\d\d?)\s*[-/.月월]\s*(\d\d?)(?!\d)")
_ERA = re.compile(r"(令和|平成|昭和)\s*(\d\d?|元)\s*年\s*(\d\d?)\s*月\s*(\d\d?)")
_ERA_STARTS = {"令和": 2018, "平成": 1988, "昭和": 1925}
_YEAR_LAST = re.compile(r"(?<![\d.a-z])(\d\d?)\s*([-/.])\s*(\d\d?)\s*\2\s*(\d{4}|\d\d)(?!\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.|º|o)?"
_MONTH = r"(?P<month>[^\W\d_]{3,})\.?"
_NAMED = (
    re.compile(rf"(?<!\d){_DAY}[\s-]*(?:of |de )?{_MONTH},?[\s-]*(?:del? )?(?P<year>\d{{4}})(?!\d)"),
    re.compile(rf"(?<!\w){_MONTH}\s+{_DAY},?\s+(?P<year>\d{{4}})(?!\d)"),
    re.compile(rf"(?<!\d)(?P<year>\d{{4}})\.?\s+{_MONTH}\s+{_DAY}(?!\d)"),
)
# Without a locale, month names are looked up in these, and must mean the same in all that have them.
_COMMON_LOCALES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "ru", "uk", "cs", "sv", "tr")


def read_date(text: str, locale: str | None = None) -> date | None:
    """Reads the first date in the text."""
    text = unicodedata.normalize("NFKC", text[:1000]).lower()
    matches = (found for pattern in (_ERA, _YEAR_FIRST, _YEAR_LAST, *_NAMED) for found in pattern.finditer(text))
    for found in sorted(matches, key=re.Match.start):
        try:
            if found.re is _ERA:
                return date(_ERA_STARTS[found[1]] + int(found[2].replace("元", "1")), int(found[3]), int(found[4]))
            if found.re is _YEAR_FIRST:
                return date(*map(int, found.groups()))
            if found.re is _YEAR_LAST:
                return _numeric(found, locale)
            if month := _month(found["month"], locale):
                return date(int(found["year"]), month, int(found["day"]))
        except AmbiguousError:
            raise
        except ValueError:
            continue
    return None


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
