"""Numbers as pages write them. What could be read two ways is not guessed."""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from keepnet.errors import UsageError
from keepnet.page.extract.number_context import RAISED, NumberContext, UnreadableError

if TYPE_CHECKING:
    from babel import Locale

# A space parts thousands only before exactly three digits.
_NUMBER = re.compile(r"(?:\d+|(?<![\w.])(?=[.,]\d))(?:[.,']\d+| \d{3}(?!\d))*")
_UNITS = {"百": 1e2, "백": 1e2, "千": 1e3, "천": 1e3, "万": 1e4, "萬": 1e4, "만": 1e4}
_UNITS |= {"億": 1e8, "亿": 1e8, "억": 1e8, "兆": 1e12}
_COUNTED = re.compile(r"(?:[\d,.]*[{0}](?: (?=[\d,]+[{0}원]))?){{1,9}}[\d,]*".format("".join(_UNITS)))
_EXPONENT = re.compile(r"[eE][-+]?\d{1,2}(?!\w)")
_MARKS = str.maketrans({"’": "'", "\u066b": ",", "\u066c": "'"})
_SUPERSCRIPTS = re.compile("(?<=[\\d.,$€£])( ?)([⁰¹²³⁴-⁹⁻]+)|[²³¹⁰-₉]+")


class AmbiguousError(ValueError):
    """It takes a locale to read this."""


@cache
def locale_named(name: str) -> "Locale":
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError) as error:
        raise UsageError(f"there is no locale {name!r}. Write one such as en, de, pl or pt-BR") from error


def read_number(text: str, locale: str | None = None, *, whole: bool = False) -> int | float | None:
    """Reads the first number in the text, unless what stands beside it casts doubt. `whole` says it has no decimals."""
    # Superscripts and fractions would otherwise turn into more digits: 25 m² is not 252.
    text = _SUPERSCRIPTS.sub(lambda found: RAISED + found[2] if found[2] else "·", text[:1000])
    text = unicodedata.normalize("NFKC", re.sub("(?<=\\d)(?=[¼-¾⅐-⅞])", " ", text)).translate(_MARKS)
    if (found := _NUMBER.search(text)) is None:
        return None
    context = NumberContext(text[: found.start()], found[0], text[found.end() :])
    try:
        value = context.sign * _magnitude(found, context, locale, whole=whole)
    except UnreadableError:
        return None
    return int(value) if value == int(value) and abs(value) < 2**63 else float(value)


def _magnitude(found: re.Match[str], context: NumberContext, locale: str | None, *, whole: bool) -> float:
    digits, text = found[0], found.string
    if len(digits) > 40:
        raise UnreadableError
    if exponent := _EXPONENT.match(text, found.end()):
        return float(_plain(digits, locale, is_whole=whole, text=text) + exponent[0])
    if text[found.end() : found.end() + 1] in _UNITS:
        counted = _COUNTED.match(text, found.start())
        if counted is None or _plain(digits, "en", is_whole=False, text=text) != digits.replace(",", ""):
            raise UnreadableError
        return _counted(counted[0])
    if (cents := context.cents()) is not None:
        if "." in (plain := _plain(digits, locale, is_whole=True, text=text)):
            raise UnreadableError
        return float(f"{plain}.{cents:02}")
    context.check_is_alone()
    scale = context.scale(locale)
    plain = _plain(digits, locale, is_whole=not scale and (whole or context.is_whole), text=text)
    value = float(plain) if "." in plain else int(plain)
    return round(value * scale, 6) if scale else value


def _counted(text: str) -> float:
    """Reads a number such as 1億2千万, where hundreds and thousands add up within each larger unit."""
    total = section = 0.0
    for digits, unit in re.findall(r"(\d*(?:\.\d+)?)([^\d.]?)", re.sub("[, ]", "", text)):
        if not unit:
            section += float(digits or 0)
        elif _UNITS[unit] < 1e4:
            section += float(digits or 1) * _UNITS[unit]
        else:
            total, section = total + (section + float(digits or 0)) * _UNITS[unit], 0
    return round(total + section, 6)


def _plain(digits: str, locale: str | None, *, is_whole: bool, text: str) -> str:
    """Rewrites digits as Python writes them."""
    groups, marks = re.split(r"[.,' ]", digits), re.findall(r"[.,' ]", digits)
    if not marks:
        return digits
    last = marks[-1]
    if last in "' " or marks.count(last) > 1:
        has_decimals = False
    elif len(marks) > 1 or len(groups[1]) != 3 or not 1 <= len(groups[0]) <= 3 or int(groups[0]) == 0:
        has_decimals = True
    elif is_whole:
        has_decimals = False
    elif locale is not None:
        has_decimals = last == _decimal_mark(locale)
    else:
        raise AmbiguousError(text)
    whole_groups = groups[:-1] if has_decimals else groups
    # Thousands come in threes, or in India in twos before the last: 1.2.3 is no number.
    if len(whole_groups) > 1 and (
        len(whole_groups[-1]) != 3 or any(len(one) not in (2, 3) for one in whole_groups[1:])
    ):
        raise UnreadableError
    return ("".join(whole_groups) or "0") + (f".{groups[-1]}" if has_decimals else "")


@cache
def _decimal_mark(locale: str) -> str:
    from babel.numbers import get_decimal_symbol

    return get_decimal_symbol(locale_named(locale))
