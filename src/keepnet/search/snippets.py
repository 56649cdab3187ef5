"""Picks the passage of a page that shows best why it was found."""

import re
from collections.abc import Iterator, Sequence

from keepnet.search.query import Phrase
from keepnet.search.words import folded, spans_in

_LENGTH, _LEAD = 200, 60  # characters in all, and before the first match
_STEP = 500  # characters that are looked at together
_MOST_PASSAGES = 100


def snippet_of(texts: Sequence[str], phrases: Sequence[Phrase]) -> str:
    """Gives the first passage with the most phrases, or else the start of the first text. Each is one line."""
    most, best = 0, (next(filter(None, texts), ""), 0)
    for text in texts:
        for count, start in _passages(text, phrases):
            if count > most:
                most, best = count, (text, start)
            if most == len(phrases):
                return _cut(*best)
    return _cut(*best)


def marked(text: str, phrases: Sequence[Phrase]) -> list[tuple[str, bool]]:
    """Splits a text into parts, each with whether it is a phrase that was sought."""
    spans, parts, end = spans_in(text) if phrases else [], [], 0
    words = tuple(word for word, _ in spans)
    for at, (_, start) in enumerate(spans):
        if start >= end and (
            length := max((len(one) for one in phrases if words[at : at + len(one)] == one), default=0)
        ):
            last = spans[at + length - 1][1]
            limit = spans[at + length][1] if at + length < len(spans) else len(text)
            stop = last + len(re.split(r"\W", text[last:limit] + " ", maxsplit=1)[0] or " ")
            parts += [(text[end:start], False), (text[start:stop], True)]
            end = stop
    return [*parts, (text[end:], False)]


def _passages(text: str, phrases: Sequence[Phrase]) -> Iterator[tuple[int, int]]:
    """Yields where each phrase begins, after how many distinct ones stand close behind it."""
    left = _MOST_PASSAGES
    for position in range(0, len(text), _STEP):
        piece = text[(offset := _word_start(text, position)) : position + _STEP + 2 * _LENGTH]
        plain = folded(piece)
        if not (sought := [phrase for phrase in phrases if all(word in plain for word in phrase)]):
            continue
        words, starts = zip(*spans_in(piece), strict=True)
        hits = [
            (starts[at], one)
            for at, word in enumerate(words)
            for one in sought
            if word == one[0] and words[at : at + len(one)] == one
        ]
        for start, _ in hits:
            yield len({phrase for at, phrase in hits if start <= at < start + _LENGTH - _LEAD}), offset + start
        if not (left := left - bool(hits)):
            return


def _word_start(text: str, position: int) -> int:
    """Moves back to the start of a word, unless that is far, as in a script with no spaces."""
    return text.rfind(" ", max(0, position - 30), position) + 1 or (position if position > 30 else 0)


def _cut(text: str, match: int) -> str:
    start = _word_start(text, max(0, min(match - _LEAD, len(text) - _LENGTH)))
    sentences = [found.end() for found in re.finditer(r"[.!?] |。", text[start:match])]
    start += sentences[0] if sentences and start else 0
    end = len(text) if start + _LENGTH + 30 >= len(text) else _word_start(text, start + _LENGTH + 30)
    return "…" * (start > 0 and not sentences) + text[start:end].strip() + "…" * (end < len(text))
