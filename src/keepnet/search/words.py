"""Cuts text into the words that are indexed and sought. A change here needs a new `indexing.VERSION`."""

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b

# These scripts have no spaces, or join particles to words, so each character is a word and a word is a phrase.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
    "\u3001\u3002\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # whose vowel signs Python does not count as letters
_WORD = re.compile(rf"[{_UNSPACED}]|[a-z](?:\+\+|#)(?!\w)|(?:[^\W_{_UNSPACED}]+|[{_INDIC}])+")
_ASCII_WORD = re.compile(r"[a-z](?:\+\+|#)(?!\w)|[a-z0-9]+")
# Accents, the vowel points of Hebrew and Arabic, and what is invisible within a word.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670\xad\u200b-\u200d\u2060\ufe00-\ufe0f]"
)
_LETTERS = {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
_WITH_NO_ACCENT_TO_DROP = re.compile(f"[{''.join(_LETTERS)}]")
_SIGNS = re.compile("[™℠]")  # which would become letters of the word before


def folded(text: str) -> str:
    """Gives text without letter case, accents, ligatures and wide forms."""
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub(
        "", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", _SIGNS.sub(" ", text)).casefold())
    )
    return unicodedata.normalize("NFC", _WITH_NO_ACCENT_TO_DROP.sub(lambda found: _LETTERS[found[0]], bare))


def words_in(text: str) -> list[str]:
    return (_ASCII_WORD if (text := folded(text)).isascii() else _WORD).findall(text)


def spans_in(text: str) -> list[tuple[str, int]]:
    """Gives each word with where it begins, or near that, in the text as it is written."""
    if text.isascii():
        return [(word[0], word.start()) for word in _ASCII_WORD.finditer(text.lower())]
    spans = []
    for chunk in re.finditer(r"\S+", text):
        spans += [
            (word[0], min(chunk.start() + word.start(), chunk.end() - 1)) for word in _WORD.finditer(folded(chunk[0]))
        ]
    return spans


@lru_cache(maxsize=100_000)
def hash_of(word: str) -> int:
    return int.from_bytes(blake2b(word.encode(), digest_size=8).digest())
