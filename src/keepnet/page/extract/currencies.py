"""The ways in which pages name money."""

import re
import unicodedata
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

_SIGNS = r"[$¢-¥֏؋৳฿៛\u20a0-\u20c0円元원]"
_CODES = (
    "USD EUR GBP CHF CAD AUD NZD JPY CNY RMB HKD SGD INR KRW PLN CZK HUF RON BGN SEK NOK DKK ISK RUB UAH TRY BRL MXN "
    "ARS CLP COP PEN ZAR AED SAR ILS EGP IDR MYR PHP THB VND TWD NGN PKR KES KWD"
)
_WORDS = "euros? dollars? zł zl kr kč kn lei руб грн лв rp rs fr yen"
_LETTERS = "|".join([*_CODES.split(), *(f"(?i:{word})" for word in _WORDS.split()), "Ft", "RM", "TL", "[Ррđ]"])
_NO_LETTER_BEFORE, _NO_LETTER_AFTER = r"(?<![^\W\d_])", r"(?![^\W\d_])"

CURRENCY = rf"(?:(?:{_NO_LETTER_BEFORE}[A-Z]{{1,2}})?{_SIGNS}|{_NO_LETTER_BEFORE}(?:{_LETTERS}){_NO_LETTER_AFTER}\.?)"
# These are written with no decimals, so their separators can only part thousands.
WHOLE_CURRENCY = rf"(?:[円¥₩원₫]|{_NO_LETTER_BEFORE}(?:JPY|KRW|IDR|VND|HUF|CLP|ISK|Rp|Ft|đ){_NO_LETTER_AFTER}\.?)"
HUNDREDTH = rf"(?:¢|(?i:cents?|centimes?|pence|groszy|коп){_NO_LETTER_AFTER})"
# These mean hundredths only after the main unit: "12 zł 50 gr", but "50 gr" of flour.
SHORT_HUNDREDTH = rf"(?:gr|cts?|c|p){_NO_LETTER_AFTER}"

_NAMED = {
    name: code
    for code, names in {
        "EUR": "€ euro euros", "GBP": "£", "USD": "us$ $us", "CAD": "c$ ca$ can$", "AUD": "a$ au$",
        "NZD": "nz$", "BRL": "r$", "CHF": "fr",
        "HKD": "hk$", "SGD": "s$", "TWD": "nt$", "MXN": "mx$", "JPY": "円 yen jp¥", "CNY": "rmb cn¥", "KRW": "₩ 원",
        "INR": "₹", "PLN": "zł zl", "CZK": "kč", "HUF": "ft", "RON": "lei", "BGN": "лв", "RUB": "₽ руб", "UAH": "₴ грн",
        "TRY": "₺ tl", "ILS": "₪", "IDR": "rp", "MYR": "rm", "PHP": "₱", "THB": "฿", "VND": "₫ đ", "NGN": "₦",
    }.items()
    for name in names.split()
}  # fmt: skip
# Signs that several currencies share. Where the country is unknown, the first is assumed unless it is "?".
_SHARED = {
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU",
    "dollar": "USD CAD AUD NZD SGD HKD",
    "dollars": "USD CAD AUD NZD SGD HKD",
    "¥": "JPY CNY",
    "元": "CNY TWD HKD",
    "kr": "? SEK NOK DKK ISK",
    "rs": "? INR PKR LKR NPR",
    "р": "? RUB BYN",
}


class Currency(NamedTuple):
    code: str | None
    doubt: Literal["assumed", "ambiguous"] | None = None


def currency_in(text: str, locale: str | None, url: str) -> Currency:
    """Gives the ISO 4217 code for a text's money. A shared sign goes by the locale's country, or else the host's."""
    from babel.core import get_global
    from babel.numbers import get_territory_currencies, is_currency

    text = unicodedata.normalize("NFKC", text[:200]).strip()
    if len(text) == 3 and is_currency(text.upper()):
        return Currency(text.upper())
    marks = [mark.lower().rstrip(".") for mark in re.findall(CURRENCY, text)]
    for mark in marks:
        if code := _NAMED.get(mark) or (is_currency(mark.upper()) and mark.upper()):
            return Currency(code)
    if not (shared := next((_SHARED[mark].split() for mark in marks if mark in _SHARED), None)):
        return Currency(None)
    language, *rest = re.split("[-_]", locale or "")
    ending = (urlsplit(url).hostname or "").rpartition(".")[2].upper()
    usual = "" if language in ("en", "es", "fr") else get_global("likely_subtags").get(language, "")
    # Templates say en-US wherever the shop is, so the host's country comes first.
    for country in (ending * (ending not in ("CO", "IO")), *rest, usual.rpartition("_")[2]):
        if code := next((code for code in get_territory_currencies(country.upper()) if code in shared), None):
            return Currency(code)
    return Currency(None, "ambiguous") if shared[0] == "?" else Currency(shared[0], "assumed")
