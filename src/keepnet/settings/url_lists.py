"""Lists of URLs as people keep them: one on each line, or a column of a spreadsheet's CSV."""

import csv
import io
import logging
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice

from keepnet.errors import UsageError
from keepnet.settings.files import Pathish, read_text

log = logging.getLogger("keepnet")

_SAMPLE = 200  # rows, from which the layout is worked out
_PADDING = " \t\xa0\u200b\ufeff"
_WITH_SCHEME = re.compile(r"[a-z]+://", re.IGNORECASE)
_BARE_URL = re.compile(
    r"(?:(?:[\w-]+\.)+[^\W\d_][\w-]+|\d+(?:\.\d+){3}|localhost|\[[\da-f:]+\])(?::\d+)?(?:[/?#]|\Z)", re.I
)
_HEADING = re.compile(
    r"(?:page |start |site )?(?:urls?|links?|address(?:es)?|websites?|pages?|loc|href)", re.IGNORECASE
)

Rows = list[list[str]]


def read_list(path: Pathish, is_file: Callable[[str], bool] = lambda _: False) -> Iterator[tuple[int, str]]:
    """Yields a list's entries with their line numbers. `is_file` knows the entries that are not URLs."""
    return _List(os.fspath(path), read_text(path), is_file).entries()


class _List:
    def __init__(self, name: str, text: str, is_file: Callable[[str], bool]) -> None:
        self._name, self._is_file = name, is_file
        self._text = re.sub(r'(?im)^[ \t]*(?:#(?![,;\t]).*|"?sep=.*)', "", text)
        self._is_named_table = name.lower().endswith((".csv", ".tsv"))

    def entries(self) -> Iterator[tuple[int, str]]:
        separator = self._separator()
        cells = self._lines() if separator is None else self._column(separator)
        above: list[tuple[int, str]] | None = []
        for number, cell in cells:
            if above is not None and not self._is_entry(cell):
                above.append((number, cell))
                continue
            if above and separator is None:
                yield from self._unless_headings(above)
            if separator is not None and not self._is_entry(cell):
                raise UsageError(f"{self._name}, line {number}: {cell!r} is not a URL. Mend or remove that row.")
            above = None
            yield number, cell
        yield from (entry for entry in above or () if not _HEADING.fullmatch(entry[1]))

    def _is_entry(self, cell: str) -> bool:
        return bool(_WITH_SCHEME.match(cell) or _BARE_URL.match(cell)) or self._is_file(cell)

    def _unless_headings(self, lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """Passes over a title and a heading. One plain word could be a host's name, so that is said."""
        if self._is_named_table or any(_HEADING.fullmatch(line) for _, line in lines):
            return
        for number, line in lines:
            if re.search(r"[:/.*]", line) and " " not in line:
                yield number, line
            else:
                log.warning(
                    "%s, line %d: took %r for a heading. A URL can start with https://", self._name, number, line
                )

    def _lines(self) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(self._text.split("\n"), 1):
            if line := re.sub(r"\s#.*", "", line).strip(_PADDING + ",;"):
                yield number, next(csv.reader([line]))[0].strip() if line.startswith('"') else line

    def _rows(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(self._text), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip(_PADDING) for cell in row]):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise UsageError(f"{self._name}, line {reader.line_num}: {error}. Look for a quote left open.") from error

    def _sample(self, separator: str) -> tuple[Rows, Rows]:
        """Gives the first rows: those above the first that has a URL, and those from there on that have one."""
        rows = [row for _, row in islice(self._rows(separator), _SAMPLE)]
        first = next((at for at, row in enumerate(rows) if any(map(self._is_entry, row))), len(rows))
        return rows[:first], [row for row in rows[first:] if any(map(self._is_entry, row))]

    def _separator(self) -> str | None:
        """Gives None for a plain list, whose commas and semicolons are parts of its URLs."""
        samples = {separator: self._sample(separator) for separator in "\t;," if separator in self._text}
        for separator, (above, rows) in samples.items():
            has_heading = bool(above and rows) and len(above[-1]) > 1 and len(above[-1]) >= min(map(len, rows)) > 1
            if has_heading or any(not self._is_entry(row[0]) for row in rows):
                return separator
        doubted = None
        for separator, (_, rows) in samples.items():
            others = [cell for row in rows for cell in row[1:] if cell and not cell.startswith("#")]
            is_in_each = all(len(row) > 1 for row in rows)
            has_words = any(re.search(r"\s[^#\s]", cell) or _WITH_SCHEME.match(cell) for cell in others)
            is_quoted = f'"{separator}' in self._text or f'{separator}"' in self._text
            if others and (separator == "\t" or is_quoted or (is_in_each and (self._is_named_table or has_words))):
                return separator
            doubted = doubted or (separator if others and (is_in_each or self._is_named_table) else None)
        if doubted:
            log.warning(
                "%s: each line is taken for one URL, with its %r. If that parts columns, add the heading url%sname.",
                *(self._name, doubted, doubted),
            )
        return None

    def _column(self, separator: str) -> Iterator[tuple[int, str]]:
        above, rows = self._sample(separator)
        headings = dict(enumerate(above[-1] if above else []))

        def holding(is_url: Callable[[str], object]) -> list[int]:
            return sorted({at for row in rows for at, cell in enumerate(row) if is_url(cell)})

        named = [at for at in holding(self._is_entry) if _HEADING.fullmatch(headings.get(at, ""))]
        column, *others = named or holding(_WITH_SCHEME.match) or holding(self._is_entry)
        if others:
            log.warning(
                "%s has URLs in several columns, and column %d was taken. To take another, head only that one `url`.",
                *(self._name, column + 1),
            )
        return ((number, row[column]) for number, row in self._rows(separator) if any(row[column : column + 1]))
