"""What stands beside a number's digits and changes their meaning: a sign, cents, a scale, or a larger whole."""

import re

from keepnet.page.extract.currencies import CURRENCY, HUNDREDTH, SHORT_HUNDREDTH, WHOLE_CURRENCY

RAISED = "\ue000"  # stands before digits that were written as superscripts

_SCALE_WORDS = {
    1e2: "hundred",
    1e3: "thousands? tausend tsd tys тыс",
    1e5: "lakhs? lacs?",
    1e6: "millions? millionen millones milh[õo]es milioni miljoen mio mln млн",
    1e7: "crores?",
    1e9: "billions? bn milliards? milliarden? mrd mld млрд",
    1e12: "trillions? трлн",
}
_SCALE_LETTERS = {"k": 1e3, "m": 1e6, "mm": 1e6, "mn": 1e6, "b": 1e9, "t": 1e12, "tn": 1e12}
_SCALE_WORD = re.compile(
    r"\s?(?:{})(?![^\W\d])".format("|".join(f"({words.replace(' ', '|')})" for words in _SCALE_WORDS.values())), re.I
)
_SCALE_LETTER = re.compile(r"( ?)(k|m[mn]?|b|tn?)(?![^\W\d]|/)", re.I)
# A thousand in Spanish and a million in English; a crore or a credit; and the like.
_UNSURE_SCALE = re.compile(r"\s?(?:mil|mill|mille|mila|bil|billionen|bio|mds?|cr|dozens?)(?![^\W\d])", re.I)

_LEAD = re.compile(rf"{CURRENCY}\s?[-−–+]?\s?\Z")
_TRAIL = re.compile(rf"(?:[.,][-–—]+)?(?!\s{CURRENCY}\d)\s?{CURRENCY}")
_WHOLE_LEAD, _WHOLE_TRAIL = re.compile(rf"{WHOLE_CURRENCY}\s?\Z"), re.compile(rf"\s?{WHOLE_CURRENCY}|[.,][-–—]")
_MINUS = re.compile(rf"(?<!\w)[-−–](?:{CURRENCY} ?)?\Z")
_PRICE = re.compile(rf"{CURRENCY}\s?[.,]?\d|\d\s?{CURRENCY}")
_RANGE = r"\s?(?:[-–—~〜]|to|bis|do|à|a)\s?"
_RANGE_END = re.compile(rf"{_RANGE}(?:{CURRENCY}\s?)?\d[\d.,]*")
_OLD_OR_OFF = re.compile(rf"(?i:\b(?:was|save|rrp|msrp|statt|uvp))[:\s]*(?:{CURRENCY}\s?)?\Z")
_CENTS = re.compile(
    rf"(?P<gap>\s?(?P<unit>{CURRENCY})\s?|\s?[.,]\s?|\s|)(?P<raised>{RAISED}?)(?P<cents>\d\d)(?![.,:/]?\d|\s?%)"
)
_CENTS_NAME = re.compile(rf"\s?(?:{HUNDREDTH}|{SHORT_HUNDREDTH})")
_HUNDREDTH = re.compile(rf"\s?{HUNDREDTH}")
_WORD = re.compile(r"[ -]?[^\W\d_]|[.,]\s?\d")
_LATIN_END = re.compile(r"(?<![a-zA-Z])(?![xX×]\Z)[a-zA-Z_]+\Z")
_PART_OF_MORE = re.compile(
    r"[a-zA-Z_×]+\d"  # 42P01, 3x4, 1h30
    r"|\s?\^|[:⁄]\d|([/-])\d\d?\1\d"  # a power, a time, a fraction or a date
    r"|\s\d\d?[/⁄]\d"  # 1 1/2
    r"|\s?[x×*·]\s?10[\^\ue000]"
    r"|\s?(?:ft|feet|foot|'|′|lbs?|st|h|hrs?|hours?|min|minutes?|°)\.?\s?\d+\s?"
    r"(?:in|inch(?:es)?|\"|'|′|oz|lbs?|m|mins?|minutes?|s|secs?|seconds?)(?![^\W\d])"
    r"|[-−]\s*\Z"  # as ledgers write a debt
)
_FRACTION = re.compile(r"(?:1/2|[12]/3|[13]/4|[1357]/8|\d\d?/(?:16|32|64))(?!\d)")


class UnreadableError(ValueError):
    """The digits are there, but they alone are not the value."""


class NumberContext:
    """The text before and after a number's digits."""

    def __init__(self, before: str, digits: str, after: str) -> None:
        self._before, self._digits, self._after = before, digits, after
        self._has_lead = _LEAD.search(before) is not None
        self._is_money = self._has_lead or _TRAIL.match(after) is not None

    @property
    def sign(self) -> int:
        return -1 if _MINUS.search(self._before) else 1

    @property
    def is_whole(self) -> bool:
        return bool(_WHOLE_LEAD.search(self._before) or _WHOLE_TRAIL.match(self._after))

    def cents(self) -> int | None:
        """Gives the cents that are written apart, as in `19€99`, `$119. 95` and `$19⁹⁹`."""
        found = _CENTS.match(self._after)
        if found is None or self.is_whole or re.search(r"[.,]\d\d?\Z", self._digits):
            return None
        rest = self._after[found.end() :]
        has_trail = _TRAIL.match(rest) is not None
        if _CENTS_NAME.match(rest) and self._is_money:
            return int(found["cents"])
        if found["unit"]:
            if self._has_lead or has_trail or re.fullmatch(r"\s\S+", found["gap"]):
                return None  # the unit is another price's
            is_sure = found["gap"] == found["unit"] or bool(found["raised"]) or not _WORD.match(rest)
        elif found["raised"]:
            is_sure = self._has_lead or has_trail or self._digits not in ("2", "10")
        elif self._has_lead or has_trail:
            is_sure = self._has_lead != has_trail and (has_trail or not _WORD.match(rest))
        elif re.search(r"[^\W\d_]", rest):
            return None
        else:
            is_sure = False
        if not is_sure:
            raise UnreadableError
        return int(found["cents"])

    def scale(self, locale: str | None) -> float | None:
        """Gives what a following word or letter multiplies by."""
        scale = self._scale_in(self._after, locale)
        end = _RANGE_END.match(self._after)
        if scale is None and end and self._scale_in(self._after[end.end() :], locale):
            raise UnreadableError  # the scale of "$1-2 million" may or may not be that of both ends
        return scale

    def check_is_alone(self) -> None:
        """Raises if the digits are part of a name or of a larger quantity, or if the price is another number."""
        before, after = self._before, self._after
        is_price_later = _PRICE.search(after) is not None
        if (
            _PART_OF_MORE.match(after)
            or (_LATIN_END.search(before) and not self._has_lead)
            or (after.startswith(RAISED) and not self._is_money)
            or (not self._is_money and _FRACTION.match(self._digits + after))
            or (not self._is_money and is_price_later and not _RANGE_END.match(after))
            or (is_price_later and _OLD_OR_OFF.search(before))
            or (not self._is_money and re.fullmatch(r"\d\d?[pc]\b.*", self._digits + after, re.DOTALL))
            or (before.endswith("..") and _LEAD.search(before.rstrip(".")))
            or self._is_bracketed_amount()
        ):
            raise UnreadableError

    def _is_bracketed_amount(self) -> bool:
        """Says whether it may be a loss, as accounts write one. A count such as `(12)` is not."""
        is_bracketed = re.fullmatch(rf"(?:{CURRENCY} ?)?\((?:{CURRENCY} ?)?", self._before) and re.fullmatch(
            rf" ?{CURRENCY}?\)", self._after
        )
        return bool(is_bracketed and (self._is_money or self._before != "(" or re.search(r"[.,]\d\d\Z", self._digits)))

    def _scale_in(self, after: str, locale: str | None) -> float | None:
        if _HUNDREDTH.match(after):
            return None if self._has_lead else 0.01
        if _UNSURE_SCALE.match(after):
            raise UnreadableError
        if word := _SCALE_WORD.match(after):
            # Most of Europe's billion is a million millions.
            if "billion" in word[0].lower() and not (locale or "en").startswith("en"):
                raise UnreadableError
            return list(_SCALE_WORDS)[(word.lastindex or 0) - 1]
        if not (found := _SCALE_LETTER.match(after)):
            return None
        is_spaced, letter = found.groups()
        is_money = self._has_lead or _TRAIL.match(after, found.end())
        if is_money or letter == "k" or (not is_spaced and letter in ("K", "M")):
            return _SCALE_LETTERS[letter.lower()]
        if letter == "B" and not is_spaced and not self._digits.isdigit():
            return 1e9
        if letter in ("K", "M", "B"):  # or kelvins, moles or bytes
            raise UnreadableError
        return None
