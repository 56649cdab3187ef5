"""Rows for a template: each cell with the class that keeps it readable."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from keepnet.output.writers import cell_of

LONGEST_CELL = 1000


class Cell(NamedTuple):
    text: str
    style: str


class Table(NamedTuple):
    columns: list[Cell]
    rows: list[list[Cell]]
    has_cuts: bool


def table_of(names: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    cells = [list(map(cell, row)) for row in rows]
    is_figure = [{row[at].style for row in cells if row[at].text} == {"figure"} for at in range(len(names))]
    has_cuts = any(len(one.text) > LONGEST_CELL for row in cells for one in row)
    return Table([Cell(name, "figure" * own) for name, own in zip(names, is_figure, strict=True)], cells, has_cuts)


def cell(value: object) -> Cell:
    text = cell_of(value)
    if type(value) in (int, float):
        return Cell(text, "figure")
    style = "whole" if len(text) <= 32 else "long" if len(text) > 120 else "medium"
    return Cell(text[:LONGEST_CELL] + "…" * (len(text) > LONGEST_CELL), style)
