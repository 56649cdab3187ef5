"""Patterns for the ways in which pages name money."""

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
