"""Display names: lines of an id and its name."""

import re

from streamhier.formats.categories import Categories
from streamhier.formats.hierarchy import NAME, cells_of, key_of, number_in
from streamhier.formats.source import Source


def delimiter_of(head: str) -> str:
    """A tab if lines have one. Otherwise what most often follows the id, which may be a space."""
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"
    marks = [found[0] for line in lines if (found := re.search("[;,|]", line))]
    mark = max(";,|", key=marks.count)
    return mark if 2 * marks.count(mark) > len(lines) else " "


def read_names(source: Source, categories: Categories) -> None:
    """Name the categories that the file lists. A header is needed only for other columns, or another order."""
    delimiter, n_names, n_known = delimiter_of(source.head), 0, 0
    id_place, name_place, is_table = 0, 1, delimiter == "\t"
    for number, line in source.lines():
        cells = cells_of(line.strip(" "), delimiter)
        keys = [key_of(cell) for cell in cells] if number <= 20 else []
        if "id" in keys and (column := next((name for name in NAME if name in keys), None)):
            id_place, name_place, is_table = keys.index("id"), keys.index(column), delimiter != " "
        elif len(cells) > max(id_place, name_place):
            name = cells[name_place] if is_table or len(cells) == 2 else line.strip().split(delimiter, 1)[1].strip()
            id_ = cells[id_place]
            if id_[:1] + id_[-1:] == "<>":
                id_ = id_[1:-1]
            if not categories.n_given and id_:
                id_ = categories.add_path(number_in(id_))
            categories.name(id_ if id_ in categories else categories.first_spelling(number_in(id_)), name)
            n_names, n_known = n_names + 1, n_known + (id_ in categories or number_in(id_) in categories)
    categories.n_given = len(categories)
    if not n_names:
        raise source.error(None, "expected lines of an id and a name, with a tab between them")
    if categories and not n_known:
        raise source.error(None, "none of the ids in its first column is in the hierarchy")
