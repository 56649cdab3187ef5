"""Regular expressions that cut a value out of a longer text."""

import re
from collections.abc import Iterator

_DIVIDERS = "|,;/·•–—>»-:"


def patterns_for(before: str, value: str, after: str) -> Iterator[tuple[str, float, bool]]:
    """Yields patterns, each with its cost, and whether it goes by a word before the value."""
    starts, ends = list(_starts(before)), list(_ends(after))
    for start, start_cost, is_labelled in starts:
        for end, end_cost in ends:
            body = "(.+)" if end == "" else "(.+?)"
            yield f"{start}{body}{end}", start_cost + end_cost, is_labelled
        if after and " " not in value and after[0] == " ":
            yield rf"{start}(\S+)", start_cost + 0.5, is_labelled
    if shape := _shape(value):
        for start, start_cost, is_labelled in [*starts, ("", 0.9, False)]:
            yield f"{start}({shape})", start_cost + 0.3, is_labelled
        for end, end_cost in ends[:2] if after else [("$", 0.3)]:
            yield f"({shape}){end}", 0.6 + end_cost, bool(re.search(r"[^\W\d]{2}", after[:12]))
    divider = before.rstrip()[-1:]
    if divider and divider in _DIVIDERS and divider not in value and after.lstrip()[:1] in ("", divider):
        mark = re.escape(divider)
        yield rf"^(?:[^{mark}]*{mark}){{{before.count(divider)}}}([^{mark}]+)", 1.6, False
        for end, end_cost in ends[:4] if after else [("$", 0.0)]:
            yield f"([^{mark}]+){end}", 1.0 + 0.2 * end_cost, bool(re.search(r"[^\W\d]{2}", end))


def patterns_for_list(before: str, value: str, after: str) -> Iterator[tuple[str, float, bool]]:
    """Yields patterns for each value of a list such as `Colours: red, blue`, of which this is the first."""
    if (mark := after.lstrip()[:1]) and mark in ",;|/·•" and mark not in value:
        each = rf"([^{re.escape(mark)}]+)"
        for start, cost, is_labelled in _starts(before):
            yield (rf"(?:{start}|\G(?!^){_literal(mark)}){each}" if before else each), cost, is_labelled


def _starts(before: str) -> Iterator[tuple[str, float, bool]]:
    if not before:
        yield "^", 0.0, False
        return
    tail = before.rstrip()
    for words, cost in ((1, 0.2), (2, 0.3), (3, 0.5)):
        found = re.search(rf"(?:\w+\W*){{1,{words}}}?$" if words == 1 else rf"(?:\b\w+\b\W*){{{words}}}$", tail[-60:])
        if found and re.search(r"[^\W\d]", found[0]):
            is_label = not tail.endswith(",")
            yield (
                _literal(found[0]) + r"\s*",
                cost + 0.5 * bool(re.search(r"\w$", tail)) + 1.2 * (not is_label),
                is_label,
            )
    if marks := re.search(r"[^\w\s]+\s?$", before):
        spaced = " " * before[: marks.start()].endswith(" ")
        yield _literal(spaced + marks[0]), 1.0, False
        yield "^.*" + _literal(spaced + marks[0]), 1.3, False
    if tail[-1:].isdigit() or len(tail.split()) == 1:
        yield (
            ("^" + _literal(before), 0.8, False)
            if len(tail) < 20 and re.search(r"\d", tail)
            else (r"^\S+ ", 1.4, False)
        )


def _ends(after: str) -> Iterator[tuple[str, float]]:
    if not after:
        yield "", 0.0
        return
    for pattern, cost in ((r"\s?[^\w\s]+\s?", 0.5), (r"\W*\w+", 0.3), (r"(?:\W*\w+\b){2}", 0.7)):
        if found := re.match(pattern, after):
            yield _literal(found[0]), cost
            yield f"(?:{_literal(found[0])}|$)", cost + 0.2
    if len(after) < 50:
        yield _literal(after) + "$", 0.6
    if found := re.fullmatch(r"(\s?([^\w\s])\s?)(?:(?!\2).)+", after):
        yield f"{_literal(found[1])}[^{re.escape(found[2])}]*$", 0.9


def _literal(text: str) -> str:
    """Escapes a text. Its numbers stand for any number."""
    return re.sub(r"\d+", r"\\d+", re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text))


def _shape(value: str) -> str | None:
    """Gives a pattern for values that are written like this one, if it has digits to go by."""
    has_words = len(re.findall(r"(?<!\S)[^\W\d]{2,}(?!\S)", value)) > 1  # whose number would differ from page to page
    if not re.search(r"\d", value) or len(value) > 40 or has_words:
        return None
    if found := re.fullmatch(r"(\D{0,4}?)\d[\d.,]*(\D{0,4})", value):
        return rf"{_literal(found[1])}\d+(?:[.,]\d+)*{_literal(found[2])}"
    if re.fullmatch(r"\w[\w-]*", value):
        return r"[\w-]*\d[\w-]*"
    tokens = re.findall(r"\d+|[^\W\d]+|.", value)
    return "".join(
        r"\d+" if one.isdigit() else r"[^\W\d]+" if re.match(r"\w", one) else _literal(one) for one in tokens
    )
