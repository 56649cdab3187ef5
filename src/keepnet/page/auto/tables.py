"""Tables as rows under their headings, and as pairs."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from turbohtml import Element, Node

from keepnet.page.content.markup import NAVIGATION, is_data_table
from keepnet.page.content.tables import Grid, grid_of, rows_of
from keepnet.page.extract.text import folded_text

_LONGEST_HEADING = 200


def tables_in(node: Node) -> list[Element]:
    """Gives the node if it is a table, and otherwise the tables of data within it that are not for navigation."""
    if isinstance(node, Element) and node.tag == "table":
        return [node]
    frames = {table for frame in node.select(NAVIGATION) for table in frame.select("table")}
    return [table for table in node.select("table") if table not in frames and is_data_table(table)]


def records_of(table: Element) -> Iterator[tuple[Element, dict[str, str | None]]]:
    """Yields each row with its cells' texts by heading. Empty rows and repeats of the heading are left out."""
    return ((row, texts) for row, _, texts in _body_of(table))


def cells_of(row: Element) -> dict[str, Element]:
    """Gives a row's cells by heading, with those that span it from above. It is empty for what is no row of data."""
    table = row.closest("table") if row.tag == "tr" else None
    return _cells_by_row(table).get(row, {}) if table else {}


@lru_cache(maxsize=2)  # each field of each row asks
def _cells_by_row(table: Element) -> dict[Element, dict[str, Element]]:
    return {
        row: {name: cell for name, cell in zip(texts, cells, strict=True) if cell is not None}
        for row, cells, texts in _body_of(table)
    }


def _body_of(table: Element) -> Iterator[tuple[Element, list[Element | None], dict[str, str | None]]]:
    rows = rows_of(table)
    grid = grid_of(rows)
    texts = {cell: folded_text(cell) or None for cell in {cell for line in grid for cell in line} if cell is not None}
    lines = [(row, cells) for row, cells in zip(rows, grid, strict=True) if any(texts[cell] for cell in cells if cell)]
    while (
        len(lines) > 1
        and _is_banner(lines[0][1])
        and (_is_heading(*lines[1]) or not _is_heading(*lines[0]) or len(lines) > 2)
    ):
        del lines[0]  # a title above the heading
    count = next(
        (index for index, line in enumerate(lines) if not _is_heading(*line) or _is_banner(line[1])), len(lines)
    )
    if count == len(lines) and table.select_one(":scope > thead") is None:
        count = min(count, 1)  # every cell is a <th>
    heading = [cells for _, cells in lines[:count]]
    names = _names(heading, len(grid[0]) if grid else 0, texts)
    repeats = [[texts[cell] if cell else None for cell in cells] for cells in heading]
    for row, cells in lines[count:]:
        if (values := [texts[cell] if cell else None for cell in cells]) not in repeats:
            yield row, cells, dict(zip(names, values, strict=True))


def pairs_of(node: Node) -> dict[str, str | None]:
    """Reads tables of two columns and lists of terms. The values of a name that comes again are joined."""
    pairs: dict[str, list[str]] = {}
    name = None
    for element in node.iter_elements(("tr", "dt", "dd"), True):
        cells = element.select(":scope > :is(td, th)") if element.tag == "tr" else []
        if element.tag == "dt":
            pairs.setdefault(name := _label(element), [])
        elif element.tag == "dd" and name is not None:
            pairs[name].append(folded_text(element))
        elif len(cells) == 2 and element.closest("thead") is None and [cell.tag for cell in cells] != ["th", "th"]:
            pairs.setdefault(_label(cells[0]), []).append(folded_text(cells[1]))
    return {name: ", ".join(filter(None, values)) or None for name, values in pairs.items() if name}


def _label(element: Element) -> str:
    return folded_text(element).rstrip(":： ")


def _is_banner(cells: list[Element | None]) -> bool:
    return len(cells) > 1 and len(set(cells) - {None}) == 1 and cells[1] is not None


def _is_heading(row: Element, cells: list[Element | None]) -> bool:
    """Says whether a row names columns: it is in <thead>, or all its text is in <th>, or it is first and all bold."""
    filled = [cell for cell in cells if cell is not None and cell.text.strip()]
    if row.matches("thead > tr") or (
        all(cell.tag == "th" for cell in filled) and (len(filled) > 1 or len(cells) <= 2) and cells[-1] in filled
    ):
        return True
    bold = (cell.select_one("b, strong") for cell in filled)
    is_bold = all(one and one.text.strip() == cell.text.strip() for one, cell in zip(bold, filled, strict=True))
    return row.matches(":first-child") and (is_bold or all(cell is None or cell.tag == "th" for cell in cells))


def _names(heading: Grid, width: int, texts: dict[Element, str | None]) -> list[str]:
    """Names each column by the headings above it. Names differ by more than letter case, as SQL's must."""
    names, used = [], Counter[str]()
    for column in range(width):
        above = dict.fromkeys(texts[cell] for cells in heading if (cell := cells[column]))
        stem = name = " ".join(filter(None, above))[:_LONGEST_HEADING].lstrip("_") or f"column_{column + 1}"
        while used[name.lower()]:
            used[stem.lower()] += 1
            name = f"{stem}_{used[stem.lower()]}"
        used[name.lower()] = 1
        names.append(name)
    return names
