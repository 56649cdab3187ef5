"""A table as a grid, with its spans filled in."""

import re

from turbohtml import Element

MOST_SPANNED = 1_000_000  # places that spans may add to a table
_WIDEST = 1000  # HTML's own limit on colspan

Grid = list[list[Element | None]]


def rows_of(table: Element) -> list[Element]:
    """Gives a table's own rows as they are shown, with the heading first and the footer last."""
    return [row for group in ("thead", "tbody", "tfoot") for row in table.select(f":scope > {group} > tr")]


def grid_of(rows: list[Element]) -> Grid:
    """Gives rows of one length. A cell stands in each place that it spans."""
    grid: list[dict[int, Element]] = [{} for _ in rows]
    group_ends = {row.parent: end for end, row in enumerate(rows, 1)}
    added = 0
    for top, row in enumerate(rows):
        column, room = 0, group_ends[row.parent] - top
        for cell in row.children:
            if not isinstance(cell, Element) or cell.tag not in ("td", "th"):
                continue
            while column in grid[top]:
                column += 1
            width, height = min(_span(cell, "colspan") or 1, _WIDEST), min(_span(cell, "rowspan") or room, room)
            if (added := added + width * height - 1) > MOST_SPANNED:
                raise ValueError(f"a table's spans cover more than {MOST_SPANNED:,} cells")
            for line in grid[top : top + height]:
                line.update(dict.fromkeys(range(column, column + width), cell))
            column += width
    # A column in which no cell begins is only the overhang of a span such as colspan=100.
    columns = sorted({at for line in grid for at, cell in line.items() if line.get(at - 1) is not cell})
    if len(columns) * len(grid) - sum(map(len, grid)) > MOST_SPANNED:
        raise ValueError(f"a table's rows lack more than {MOST_SPANNED:,} cells")
    return [[line.get(column) for column in columns] for line in grid]


def _span(cell: Element, name: str) -> int:
    found = re.match(r"\s*(\d{1,6})", given) if (given := cell.attr(name)) else None
    return int(found[1]) if found else 1
