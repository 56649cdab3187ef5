"""Guesses a field's type, and the rule's locale, from whole columns of values."""

import re
from collections.abc import Sequence
from datetime import date

from keepnet.page.extract.dates import read_date
from keepnet.page.extract.matches import Json, Match, text_of
from keepnet.page.extract.numbers import AmbiguousError, read_number
from keepnet.page.learning.values import LOCALES, has_currency, is_amount, is_date

_ENOUGH = 0.8  # of a column's values must be of a type; the rest may say "on request"
_ENDS_IN_ZERO = re.compile(r"\d+\.\d*0")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-/](\d\d?)[-/]\d\d")


def type_of(kind: str, column: list[Match], *, is_verbatim: bool) -> str:
    """`kind` is what the examples look like. `is_verbatim` says that the page writes them as they were given."""
    texts = [text_of(match) for match in column]
    if is_verbatim and kind in ("number", "date"):
        test = is_amount if kind == "number" else is_date
        strays = [text for text in texts if not test(text) and not has_currency(text)]
        if any(re.search(r"\d", text) for text in strays) or len(strays) > (1 - _ENOUGH) * len(texts):
            return "text"
    # 1.10 beside 1.9 is a version or a section, where 7.50 beside 7.52 is an amount.
    has_uneven_decimals = len({len(text.partition(".")[2]) for text in texts if "." in text}) > 1
    if kind == "number" and is_verbatim and has_uneven_decimals and any(map(_ENDS_IN_ZERO.fullmatch, texts)):
        return "text"
    return kind


def locale_for(columns: Sequence[tuple[str, list[Match]]], language: str | None) -> str | None:
    """Gives a locale that reads each number and date as the clear ones are written, if the columns call for one."""
    decimal_marks, orders, has_doubts = set[str](), set[str](), False
    for kind, column in columns:
        for text in (text_of(match) for match in column if not isinstance(match, Json)):
            if kind in ("number", "integer"):
                decimal_marks |= _decimal_marks(text)
            elif kind == "date" and (found := _YEAR_LAST.search(text)):
                orders |= {"d"} if int(found[1]) > 12 else {"m"} if int(found[2]) > 12 else set()
            has_doubts |= is_ambiguous(text, kind, None)
            if kind == "date" and not orders and is_ambiguous(text, kind, None) and language in (None, "en"):
                language = None  # English is written both ways
    has_dates_in_doubt = not orders and any(
        kind == "date" and is_ambiguous(text_of(match), kind, None) for kind, column in columns for match in column
    )
    choices = [language] * bool(language) + list(LOCALES) * bool((decimal_marks or orders) and not has_dates_in_doubt)
    if not (has_doubts or decimal_marks or orders):
        return None
    return next((one for one in choices if one and _fits(one, decimal_marks, orders)), None)


def is_ambiguous(text: str, kind: str, locale: str | None) -> bool:
    try:
        _ = read_date(text, locale) if kind == "date" else kind == "number" and read_number(text, locale)
    except AmbiguousError:
        return True
    return False


def _decimal_marks(text: str) -> set[str]:
    if found := re.search(r"\d([.,])\d\d?(?![\d.,])", text):
        return {found[1]}
    found = re.search(r"\d([.,])\d{3}(?!\d)", text)  # a price with three decimals is rare
    return set(".,") - {found[1]} if found and has_currency(text) else set()


def _fits(locale: str, decimal_marks: set[str], orders: set[str]) -> bool:
    try:
        order = "d" if orders and read_date("01/02/2026", locale) == date(2026, 2, 1) else "m"
    except AmbiguousError:
        return False
    return orders <= {order} and all(read_number(f"1{mark}250", locale) == 1.25 for mark in decimal_marks)
