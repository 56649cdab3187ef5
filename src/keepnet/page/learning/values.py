"""Example values: what kind each is, when a page's text is the same, and how alike two texts look."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from turbohtml import Element

from keepnet.model import Kind
from keepnet.page.document import Document
from keepnet.page.extract.conversions import converted
from keepnet.page.extract.currencies import CURRENCY, currency_in
from keepnet.page.extract.dates import read_date
from keepnet.page.extract.matches import Match, text_of
from keepnet.page.extract.numbers import AmbiguousError

# Between them, these read a number or a date in each way that is common.
LOCALES = ("en-US", "en-GB", "de")
_DIGITS = r"(?:\d{1,3}(?:[.,'’\s]\d\d)*(?:[.,'’\s]\d{3})+|\d+)(?:[.,]\d*)?"  # 0..47 and 1,2,3 are more than a number
_AMOUNT = re.compile(rf"(?:{CURRENCY}\s?)?[-−+]?(?:{CURRENCY}\s?)?({_DIGITS})-?(?:\s?{CURRENCY})?")
_CODE = re.compile(r"0\d+|\d{8,}")  # a postcode, a telephone number or an ISBN
_URL = re.compile(r"(?:https?:)?/\S+")
_DATE_WORDS = 5
_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---", "\u00ad\u200b\u200c\u200d\u200e\u200f\ufeff")


class Wanted(NamedTuple):
    """What a field should give in one place. `kind` is the type by which values are compared."""

    texts: tuple[str, ...]
    kind: str = "text"
    many: bool = False
    element: Element | None = None  # that was pointed at. No other will do, even with the same value
    attribute: str | None = None

    def is_met_by(self, matches: list[Match], document: Document) -> bool:
        return len(matches) >= len(self.texts) and all(
            readings_of(match, self.kind, document) & readings_of(text, self.kind, document)
            for match, text in zip(matches, self.texts, strict=False)
        )


def normal(text: str) -> str:
    """Gives a text without what a reader would not type: letter case, kinds of quotes, and white space."""
    return "".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


def kind_of(texts: list[str]) -> str:
    """Guesses the type that all of some texts have."""
    tests: dict[str, Callable[[str], object]] = {"url": _URL.fullmatch, "date": is_date, "number": is_amount}
    return next((kind for kind, test in tests.items() if texts and all(map(test, texts))), "text")


def is_amount(text: str) -> bool:
    found = _AMOUNT.fullmatch(text)
    return bool(found and (has_currency(text) or not _CODE.fullmatch(found[1])) and readings_of(text, "number"))


def has_currency(text: str) -> bool:
    return re.search(CURRENCY, text) is not None


def is_date(text: str) -> bool:
    """Says whether a text is a date and nothing more: without its first or last word, it would not be one."""
    words = text.split()
    if len(words) > _DATE_WORDS or re.search(r"\d:\d", text) or not read_any_date(text):
        return False
    return not (len(words) > 1 and (read_any_date(" ".join(words[1:])) or read_any_date(" ".join(words[:-1]))))


def read_any_date(text: str) -> bool:
    with suppress(AmbiguousError):
        return read_date(text) is not None
    return True


_NO_PAGE = Document("http://example.com/", b"", Kind.HTML, "utf-8")


def readings_of(match: Match, kind: str, document: Document = _NO_PAGE) -> set[Any]:
    """Gives each value that a match could be, whatever the locale."""
    if kind == "text":
        return {normal(text_of(match))} - {""}
    if kind == "currency":
        return {currency_in(text_of(match), None, document.url)[0]} - {None}
    try:
        return {converted(match, kind, document, None)} - {None}
    except AmbiguousError:
        return {read_in(locale, match, kind, document) for locale in LOCALES} - {None}


def read_in(locale: str, match: Match, kind: str, document: Document = _NO_PAGE) -> Any:
    with suppress(AmbiguousError):
        return converted(match, kind, document, locale)
    return None


def likeness(text: str, example: str) -> float:
    """Says from 0 to 1 how much one text looks like another, by its length and its kinds of characters."""
    (shape, digits), (example_shape, example_digits) = _profile(text), _profile(example)
    if text.endswith((":", "：")) and not example.endswith((":", "：")):
        return 0.05  # a label
    lengths = sorted((len(text) + 8, len(example) + 8))
    by_length = min(1.0, 3 * lengths[0] / lengths[1])
    if shape == example_shape:
        return by_length
    has_digits_alike = (digits > 0) == (example_digits > 0)
    return max(0.05, 0.9 * by_length * (1 - abs(digits - example_digits)) ** 2 * (1 if has_digits_alike else 0.85))


@lru_cache(maxsize=4096)
def _profile(text: str) -> tuple[str, float]:
    """Gives a text's shape, such as `$9` or `a (9)`, and the share of digits among its letters and digits."""
    shape = re.sub(r"[^\W\d]+(?:[ '.-]+[^\W\d]+)*", "a", re.sub(r"\d+(?:[.,]\d+)*", "9", text[:300]))
    return shape, sum(map(str.isdigit, text[:300])) / max(1, sum(map(str.isalnum, text[:300])))
