"""A parent and all its children on each line, as RCV1 and Web of Science are passed around."""

from streamhier.formats.categories import Categories
from streamhier.formats.taxonomy_readers.grid import Grid
from streamhier.formats.taxonomy_readers.headers import Row
from streamhier.formats.taxonomy_readers.pairs import speller


def fits(grid: Grid) -> bool:
    """Each parent has one line, and parents are among other lines' children. No table of ids is like that."""
    rows = grid.first_rows
    if grid.header or len(rows) < 2 or max(map(len, rows)) < 3 or not all(map(all, rows)):
        return False
    if grid.layout.delimiter is None and not all(any(map(str.isdigit, cell)) for row in rows for cell in row[1:]):
        return False  # the spaces may lie inside names
    parents, children = {row[0] for row in rows}, {cell for row in rows for cell in row[1:] if cell != row[0]}
    nested, widths = parents & children, {*map(len, rows)}
    if len(rows) > 2 and widths == {3} and not parents & {row[2] for row in rows}:
        return False  # ids, parents and names
    is_tree = len(children) == sum(map(len, rows)) - len(rows)
    return len(parents) == len(rows) and (2 * len(nested) >= len(rows) or (is_tree and bool(nested)))


def read(grid: Grid, categories: Categories) -> str:
    spelled = speller((cell for row in grid.first_rows for cell in row), categories)

    def add(cells: Row) -> None:
        if not cells[0]:
            raise ValueError("the line has children but no parent")
        categories[parent := spelled(cells[0])]
        for child in filter(None, cells[1:]):
            categories.link(parent, spelled(child))

    grid.each_row(add)
    return "a parent and its children on each line"
