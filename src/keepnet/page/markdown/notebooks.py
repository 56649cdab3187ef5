"""The Markdown cells of a Jupyter notebook, and where their characters stand in its JSON."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_KEY = re.compile(r'"source"\s*:\s*')


class _Cell(msgspec.Struct):
    cell_type: str
    source: msgspec.Raw = msgspec.Raw(b"")


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


class Cell(NamedTuple):
    source: str
    offsets: list[int]  # in the file, of each of its characters


def cells_in(text: str) -> Iterator[Cell]:
    """Raises msgspec.DecodeError for what is no notebook."""
    keys = _KEY.finditer(text)
    for cell in msgspec.json.decode(text, type=_Notebook).cells:
        raw = bytes(cell.source).decode()
        start = next((key.end() for key in keys if text.startswith(raw, key.end())), 0) if raw else 0
        if cell.cell_type == "markdown":
            strings = list(_STRING.finditer(text, start, start + len(raw)))
            offsets = [letter.start() for one in strings for letter in _CHARACTER.finditer(text, *one.span(1))]
            yield Cell("".join(json.loads(one[0]) for one in strings), offsets)
