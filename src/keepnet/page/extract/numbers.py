"""Numbers as pages write them. What could be read two ways is not guessed."""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from keepnet.errors import UsageError

if TYPE_CHECKING:
    from babel import Locale

# A space parts thousands only before exactly three digits.
_NUMBER = re.compile(r"(?:\d+|(?<![\w.])(?=[.,]\d))(?:[.,']\d+| \d{3}(?!\d))*")
_MINUS = re.compile(r"(?<!\w)[-−–](?:[A-Z]{0,2}[$€£¥₹] ?)?$")
_SCALES = {
    "k": 1e3,
    "K": 1e3,
    "thousand": 1e3,
    "M": 1e6,
    "million": 1e6,
    "mln": 1e6,
    "B": 1e9,
    "bn": 1e9,
    "billion": 1e9,
}
_SCALES |= {"百": 1e2, "千": 1e3, "万": 1e4, "億": 1e8, "兆": 1e12}
_SCALE = re.compile(r"(?:[kKMB]| k| ?(?:thousand|million|mln|billion|bn))(?![^\W\d])|[百千万億兆]")
_COUNTED = re.compile(r"(?:[\d,.]*[百千万億兆]){1,9}[\d,]*")
_EXPONENT = re.compile(r"[eE][-+]?\d{1,2}(?!\w)")
# These currencies have no decimals, so their separators can only part thousands.
_WHOLE_CURRENCY = re.compile(r"[円¥₩원]|JPY|KRW")
_MARKS = str.maketrans({"’": "'", "\u066b": ",", "\u066c": "'"})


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
    """Reads the first number in the text. `whole` says that it has no decimals."""
    # Superscripts would otherwise turn into digits: 25 m² is not 252.
    text = unicodedata.normalize("NFKC", re.sub("[²³¹⁰-₉¼-¾]", "_", text[:1000])).translate(_MARKS)
    if (found := _NUMBER.search(text)) is None:
        return None
    before, after = text[: found.start()], text[found.end() :]
    scale = _SCALE.match(after)
    plain = _plain(
        found[0], locale, is_whole=not scale and (whole or _WHOLE_CURRENCY.search(text) is not None), text=text
    )
    if plain is None or len(plain) > 30:
        return None
    value: float = int(plain) if "." not in plain else float(plain)
    if exponent := _EXPONENT.match(after):
        value = float(plain + exponent[0])
    elif scale and (counted := _COUNTED.match(text, found.start())):
        value = _counted(counted[0])
    elif scale:
        value = round(value * _SCALES[scale[0].strip()], 6)
    value = -value if _MINUS.search(before) else value
    return int(value) if value == int(value) and abs(value) < 2**63 else float(value)


def _counted(text: str) -> float:
    """Reads a number such as 1億2千万, where hundreds and thousands add up within each larger unit."""
    total = section = 0.0
    for digits, unit in re.findall(r"(\d*(?:\.\d+)?)([百千万億兆]?)", text.replace(",", "")):
        if unit in ("百", "千"):
            section += float(digits or 1) * _SCALES[unit]
        elif unit:
            total, section = total + (section + float(digits or 0)) * _SCALES[unit], 0
        else:
            section += float(digits or 0)
    return round(total + section, 6)


def _plain(digits: str, locale: str | None, *, is_whole: bool, text: str) -> str | None:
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
        return None
    return ("".join(whole_groups) or "0") + (f".{groups[-1]}" if has_decimals else "")


@cache
def _decimal_mark(locale: str) -> str:
    from babel.numbers import get_decimal_symbol

    return get_decimal_symbol(locale_named(locale))
