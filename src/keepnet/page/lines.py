"""Lines and columns in a text."""

import re
from bisect import bisect_right
from functools import cached_property

LineColumn = tuple[int, int]  # a line and a column, from 1


class Lines:
    """Converts between offsets in a text and lines and columns."""

    def __init__(self, text: str) -> None:
        self._text = text

    def line_column(self, offset: int) -> LineColumn:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def offset(self, spot: LineColumn) -> int:
        return self._starts[min(spot[0], len(self._starts)) - 1] + spot[1] - 1

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer(r"\r\n?|\n", self._text))]
