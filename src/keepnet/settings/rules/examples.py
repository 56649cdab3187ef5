"""The example values that `learn` is given: as flags, as dicts, or in a spreadsheet's CSV."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from keepnet.errors import UsageError
from keepnet.settings import values
from keepnet.settings.files import Pathish, read_text
from keepnet.settings.rules.definition import TRACE_COLUMNS, TYPES
from keepnet.wording import one_line, plural

MOST_ROWS, MOST_COLUMNS, LONGEST_VALUE = 500, 100, 20_000
_HEADING = re.compile(r"([^=:\[\]]+?)\s*(\[\])?(?:\s*:\s*(\w+))?(\[\])?")
_PADDING = " \t\n\xa0\u200b\ufeff"
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")  # which our own CSV puts before such text


class Column(NamedTuple):
    name: str
    type: str | None = None
    many: bool = False


class Examples:
    """Rows, each with its page's URL, and for each field its values there."""

    def __init__(self) -> None:
        self._columns: dict[str, Column] = {}
        self.rows: list[tuple[str, dict[str, tuple[str, ...]]]] = []

    @property
    def columns(self) -> list[Column]:
        return list(self._columns.values())

    def add(self, url: str, cells: Iterable[tuple[str, object]]) -> None:
        """Adds values by their headings, `NAME[:TYPE]`."""
        row: dict[str, tuple[str, ...]] = {}
        for heading, value in cells:
            column = self._column(heading, is_list=isinstance(value, list | tuple))
            texts = tuple(filter(None, map(_as_text, value if isinstance(value, list | tuple) else [value])))
            if texts:
                row[column.name] = row.get(column.name, ()) + texts
        self._keep(url, row)

    def check_is_filled(self) -> None:
        if not self.columns:
            raise UsageError("There are no examples. Give a value from a page, such as price=7.52")
        for column in self.columns:
            if not any(column.name in row for _, row in self.rows):
                raise UsageError(
                    f"{column.name} has no example. Give it a value as the page shows it, or leave it out."
                )

    def _keep(self, url: str, row: dict[str, tuple[str, ...]]) -> None:
        if row and (url, row) not in self.rows:
            self.rows.append((url, row))
        if len(self.rows) > MOST_ROWS or len(self._columns) > MOST_COLUMNS:
            raise UsageError(f"learn takes up to {MOST_ROWS} rows of {MOST_COLUMNS} fields. A few rows are enough.")

    def _column(self, heading: str, *, is_list: bool) -> Column:
        if (found := _HEADING.fullmatch(heading.strip(_PADDING))) is None:
            raise UsageError(
                f"{one_line(heading, 60)!r} can't name a field. Write NAME or NAME:TYPE, such as price:number"
            )
        name = " ".join(found[1].split())
        if name.lower() in TRACE_COLUMNS:
            raise UsageError(f"Every item has {name} already. Choose another name.")
        try:
            kind = found[3] and values.one_of(*TYPES)(found[3])
        except UsageError as error:
            raise UsageError(f"The type of {name}: {error}") from error
        known = self._columns.get(name.lower(), Column(name))
        self._columns[name.lower()] = Column(
            known.name, kind or known.type, known.many or is_list or bool(found[2] or found[4])
        )
        return self._columns[name.lower()]


def _as_text(value: object) -> str:
    text = "" if value is None or value != value else " ".join(str(value).strip(_PADDING).split())  # NaN, from pandas
    if len(text) > LONGEST_VALUE:
        raise UsageError(
            f"An example may have up to {LONGEST_VALUE:,} characters. Write that field's selector instead."
        )
    return text


def rows_from_flags(flags: Iterable[str]) -> list[dict[str, object]]:
    """Reads `NAME=VALUE`s. A name that comes again starts another row, unless it is written `NAME[]`."""
    rows: list[dict[str, Any]] = []
    for flag in flags:
        heading, equals, value = flag.partition("=")
        if not equals:
            raise UsageError(f"--example: can't read {one_line(flag, 60)!r}. Write NAME=VALUE, such as price=7.52")
        if not rows or (_name_in(heading) in map(_name_in, rows[-1]) and "[]" not in heading):
            rows.append({})
        rows[-1][heading] = [*rows[-1].get(heading, ()), value] if "[]" in heading else value
    return rows


def _name_in(heading: str) -> str:
    return re.split(r"[:\[]", heading)[0].strip().lower()


def examples_from(
    source: Pathish | Iterable[Mapping[str, object]],
    given: Mapping[str, object] | Iterable[Mapping[str, object]] | None,
) -> Examples | str:
    """Reads the arguments of `learn`. For a URL with no examples, it gives the URL."""
    if not isinstance(source, str | os.PathLike):
        return examples_in_rows([source] if isinstance(source, Mapping) else source, None)
    if _is_file(place := os.fspath(source)):
        if given:
            raise UsageError(f"Give the examples in {place}, or with a URL and --example; not both.")
        return examples_in_csv(read_text(place), place)
    return examples_in_rows([given] if isinstance(given, Mapping) else given, place) if given else place


def _is_file(place: str) -> bool:
    if "://" in place:
        return False
    return place == "-" or place.lower().endswith((".csv", ".tsv", ".txt", ".xlsx")) or Path(place).is_file()


def examples_in_rows(rows: Iterable[Mapping[str, object]], url: str | None) -> Examples:
    """`url` is the page of the rows that have no `_url`."""
    examples = Examples()
    for row in rows:
        if not isinstance(row, Mapping) or not (own := row.get("_url") or url):
            raise UsageError('An example is a dict of values with its page, such as {"_url": URL, "price": 7.52}.')
        examples.add(
            str(own), ((str(key), value) for key, value in row.items() if key not in (*TRACE_COLUMNS, "_meta"))
        )
    return examples


def examples_in_csv(text: str, name: str) -> Examples:
    line, headings, rows = _table(text, name)
    at, examples = [one.lower() for one in headings].index("_url"), Examples()
    named = [_name_in(one) for one in headings if one and "[]" not in one]
    if twice := next((one for one in named if named.count(one) > 1), None):
        raise UsageError(f"{name}, line {line}: two columns are headed {twice}. Rename one, or head both {twice}[].")
    for line, cells in rows:
        try:
            if stray := next(
                (cell for index, cell in enumerate(cells) if cell and not any(headings[index : index + 1])), ""
            ):
                raise UsageError(
                    f"{one_line(stray, 40)!r} is under no heading. Put a value that has the separator in double quotes."
                )
            if not re.search(r"[./]", "".join(cells[at : at + 1])):
                raise UsageError("it has no _url that is an address. Give it its page's, or take the row out.")
            pairs = zip(headings, cells + [""] * len(headings), strict=False)
            own = (
                (key, _FORMULA_GUARD.sub("", cell))
                for key, cell in pairs
                if key.lower() not in ("", "_meta", *TRACE_COLUMNS)
            )
            examples.add(cells[at], own)
        except UsageError as error:
            raise UsageError(f"{name}, line {line}: {error}") from error
    if not examples.rows:
        raise UsageError(f"{name} has {plural(len(headings), 'heading')} and no values. Add a row for a page.")
    return examples


def _table(text: str, name: str) -> tuple[int, list[str], list[tuple[int, list[str]]]]:
    """Gives the line of the headings, the headings, and the rows below. The `_url` heading shows the separator."""
    found = re.search(r'(?im)^(?:.*?([,;\t|]))??[ \xa0\ufeff"]*_url[ \xa0"]*(?:([,;\t|])|$)', text)
    if found is None:
        raise UsageError(
            f"{name} has no _url column. Head one column _url, and each of the others with a field's name."
        )
    above = text.count("\n", 0, found.start())
    separator = found[1] or found[2] or ","
    reader = csv.reader(io.StringIO(text[found.start() :]), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(above + reader.line_num, [cell.strip(_PADDING) for cell in row]) for row in reader]
    except csv.Error as error:
        raise UsageError(f"{name}, line {above + reader.line_num}: {error}. Look for a quote left open.") from error
    line, headings = rows[0]
    if "_url" not in map(str.lower, headings):
        raise UsageError(f"{name}, line {line}: the headings can't be told apart. Part them with commas.")
    return line, headings, [row for row in rows[1:] if any(row[1]) and row[1] != headings]
