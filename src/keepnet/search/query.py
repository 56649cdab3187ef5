"""Reads what a user typed. Nothing is a syntax error."""

import re
from typing import NamedTuple

from keepnet.errors import UsageError
from keepnet.search.words import words_in

Phrase = tuple[str, ...]  # words side by side. `relief-valve` is one, as is a word of Japanese

_QUOTES = '"“”„«»「」＂'
_PART = re.compile(rf"((?<!\S)-(?!-))?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|([^\s{_QUOTES}]+))")
_MOST_WORDS = 1000


class Query(NamedTuple):
    wanted: list[list[Phrase]]  # a page has one phrase of each list
    excluded: list[Phrase]

    @property
    def phrases(self) -> list[Phrase]:
        return list(dict.fromkeys(phrase for choices in self.wanted for phrase in choices))


def read_query(text: str) -> Query:
    query, follows_or = Query([], []), False
    parts = _PART.findall(text.encode("utf-8", "replace").decode())
    for position, (minus, quoted, bare) in enumerate(parts, 1):
        if bare == "OR" and query.wanted and not minus and position < len(parts):
            follows_or = True
        elif phrase := tuple(words_in((quoted or bare).strip("、。"))):
            if minus:
                query.excluded.append(phrase)
            elif follows_or:
                query.wanted[-1].append(phrase)
            else:
                query.wanted.append([phrase])
            follows_or = False
    if sum(map(len, (*query.phrases, *query.excluded))) > _MOST_WORDS:
        raise UsageError(f"A search can have up to {_MOST_WORDS:,} words. Give a part of that text.")
    return query
