"""A user's regular expressions, which may use POSIX classes and may backtrack without end."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from keepnet.errors import UsageError

if TYPE_CHECKING:
    import regex

_TIMEOUT = 2.0


def compile_pattern(text: str) -> "regex.Pattern[str]":
    import regex  # slow to load, and most crawls have no pattern

    try:
        return regex.compile(text)
    except Exception as error:  # the library has several kinds, such as ValueError for flags that clash
        hint = " For 'anything', write .* and not *" if text.startswith("*") else ""
        pointer = " " * (getattr(error, "pos", None) or 0) + "^"
        raise UsageError(
            f"not a regular expression: {getattr(error, 'msg', error)}.{hint}\n    {text}\n    {pointer}"
        ) from error


class Patterns:
    def __init__(self, texts: Iterable[str]) -> None:
        self._patterns = [compile_pattern(text) for text in texts]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def match(self, url: str) -> str | None:
        """Gives the first pattern that is found in the URL."""
        for pattern in self._patterns:
            try:
                if pattern.search(url, timeout=_TIMEOUT):
                    return pattern.pattern or "(empty)"
            except TimeoutError:
                raise UsageError(
                    f"The pattern {pattern.pattern} backtracks without end on {url[:200]}. "
                    "Take out the repeat within a repeat, and run it again."
                ) from None
        return None
