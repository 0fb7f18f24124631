"""Taxonomies as people keep them: pairs, tables with a header, and paths."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress

from streamhier.formats.categories import Categories
from streamhier.formats.skos import SKOS_FORMATS, read_skos
from streamhier.formats.source import Source, quoted

DELIMITERS = ("\t", " -> ", ";", ",", "|")
PARENT = ("parent", "parentid", "parentcategory", "parentcode", "parentname", "broader")
CHILD = ("child", "childid", "childcategory", "childname", "narrower", "id", "categoryid", "code", "category", "name")
NAME = ("name", "label", "title", "preflabel", "displayname", "categoryname", "childname")
PATH = ("path", "paths", "categorypath", "fullpath", "breadcrumb")
LEVEL = re.compile(r"(level|tier|l|category)\d+|(sub)*category")
NO_PARENT = ("", "NULL", "null", "None", "nan", "NaN", "\\N")
NUMBER = re.compile(r"\+?(\d+)(?:\.0)?")
NUMBER_PAIR = re.compile(r"\s*\d+[\s,;]+\d+\s*")
FENCE = "```"  # around text that was copied from Markdown
NUMBERED_PATH = re.compile(r"(\d+) - (.*)")  # as in Google's product taxonomy

Row = list[str]


def cells_of(line: str, delimiter: str | None) -> Row:
    """A line's cells, less the empty ones at its end. A comment has none. No delimiter means spaces."""
    if line.startswith(FENCE):
        return []
    if delimiter is None:
        return line.partition(" #")[0].split() if line.lstrip()[:1] != "#" else []
    if line[:1] == "#" and (line[1:2] in " #" or delimiter not in line):
        return []
    cells = line.split(delimiter)
    if '"' in line and len(delimiter) == 1:
        with suppress(csv.Error):  # quotes that do not pair up belong to the name
            cells = next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True))
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_content(line: str) -> bool:
    return line.strip(" \t,;")[:1] not in ("", "#") and not line.startswith(FENCE)


def number_in(cell: str) -> str:
    """Spell +1, 1.0 and a full-width 1 as numeric documents do."""
    return unicodedata.normalize("NFKC", number[1]) if (number := NUMBER.fullmatch(cell)) else cell


def key_of(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def is_header(cells: Row, is_first: bool) -> bool:
    """Further down, a row needs more to count as a header: "path" and "name" could well be categories."""
    keys = {key_of(cell) for cell in cells}
    if keys & {*PARENT} and keys & {*CHILD}:
        return is_first or bool(keys & {"child", "childid", "id"})
    return is_first and (
        sum(bool(LEVEL.fullmatch(key)) for key in keys) > 1 or bool(keys & {*PATH} and keys & {*CHILD})
    )


class HierarchyFile:
    """Works out a file's layout from its first lines, and reads its rows into `categories`."""

    def __init__(self, source: Source, categories: Categories) -> None:
        self.source, self.categories = source, categories
        lines = source.head.split("\n")
        self.sample = list(filter(is_content, lines))
        self.header_line, self.header, self.delimiter = self.find_header(lines[:20])
        self.first_rows = list(filter(None, map(self.cells, lines[self.header_line :])))
        self.has_numbers = self.are_numbers(0, 1)

    def are_numbers(self, *columns: int) -> bool:
        cells = (row[column] for row in self.first_rows for column in columns if column < len(row))
        return all(cell in NO_PARENT or NUMBER.fullmatch(cell) for cell in cells)

    def cells(self, line: str) -> Row:
        if self.delimiter != "\n":
            return cells_of(line, self.delimiter)
        line = line.strip().rstrip("\t,;")  # a spreadsheet may quote a path, and put empty cells after it
        if line[:1] == '"' == line[-1:]:
            line = line[1:-1].replace('""', '"')
        return [line] if is_content(line) else []

    def find_header(self, lines: list[str]) -> tuple[int, Row, str | None]:
        """The header's line and cells, if there is one, and the delimiter. Only a title may stand above it."""
        guess, is_first = self.guess_delimiter(), True
        for number, line in enumerate(lines, 1):
            if not is_content(line):
                continue
            for delimiter in DELIMITERS:
                if len(cells := cells_of(line, delimiter)) > 1 and is_header(cells, is_first):
                    return number, cells, delimiter
            if guess is None and len(cells := line.split()) == 2 and is_header(cells, is_first):
                return number, cells, None
            if guess == "\n" and is_first and key_of(line) in (*PATH, "category", "categories"):
                return number, ["path"], guess
            is_first = is_first and guess is not None and len(cells_of(line, guess)) < 2 and guess != "\n"
        content = [number for number, line in enumerate(lines, 1) if is_content(line)]
        if (
            len(content) > 2
            and all(map(NUMBER_PAIR.fullmatch, self.sample[1:]))
            and not re.search(r"\d", self.sample[0])
        ):
            return content[0], [], guess  # other words above a file of numbers
        return 0, [], guess

    def guess_delimiter(self) -> str | None:
        """What most lines hold. A line break means that each line is one path, and None that spaces divide it."""

        def share(mark: str) -> float:
            return sum(mark in line.rstrip(" \t,;") for line in self.sample) / max(1, len(self.sample))

        separator = self.categories.separator
        if all(map(NUMBER_PAIR.fullmatch, self.sample[1:] or self.sample)) and not share(",") + share(";"):
            return None
        for delimiter in ("\t", " -> "):
            if share(delimiter) >= 0.5:
                return delimiter
        best = max((mark for mark in DELIMITERS[2:] if mark != separator), key=share)
        if share(separator) >= 0.3:
            is_numbered = all(re.match(rf'"?\d+"?\s*[{best}]', line) for line in self.sample[1:] or self.sample)
            return best if is_numbered else "\n"
        if share(best) >= 0.5:
            return best
        return "\n" if share(separator) else None

    def rows(self) -> Iterator[tuple[int, Row]]:
        for number, line in self.source.lines():
            if number > self.header_line:
                cells = self.cells(line)
                if cells and cells != self.header:  # files joined into one repeat it
                    yield number, cells

    def read(self) -> None:
        add = self.row_reader()
        for number, cells in self.rows():
            try:
                if self.header and len(cells) > len(self.header):
                    raise ValueError(f"the row has {len(cells)} cells, but the header has {len(self.header)}")
                add(cells)
            except ValueError as error:
                raise self.source.error(number, str(error)) from None

    def row_reader(self) -> Callable[[Row], None]:
        keys = [key_of(cell) for cell in self.header]

        def column(names: tuple[str, ...]) -> int:
            return next((keys.index(name) for name in names if name in keys), len(keys))

        def by_header(add: Callable[..., None], *columns: int) -> Callable[[Row], None]:
            return lambda cells: add(*(cells[place] if place < len(cells) else "" for place in columns))

        parent, child, name = column(PARENT), column(CHILD), column(NAME)
        if max(parent, child) < len(keys):
            self.has_numbers = self.are_numbers(parent, child)
            return by_header(self.add_pair, parent, child, len(keys) if name == child else name)
        if keys:
            id_column = column(("id", "categoryid", "code"))
            if column(PATH) < len(keys):
                return by_header(self.add_path, id_column, column(PATH))
            levels = [place for place, key in enumerate(keys) if LEVEL.fullmatch(key)]
            return by_header(self.add_levels, id_column, *levels)
        if self.delimiter == "\n":
            are_numbered = all(map(NUMBERED_PATH.match, self.sample))
            return lambda cells: self.add_path(*(cells[0].split(" - ", 1) if are_numbered else ("", cells[0])))
        rows = self.first_rows
        if all(row[0].isdigit() for row in rows) and any(self.categories.separator in row[-1] for row in rows):
            return lambda cells: self.add_path(*self.pair_in(cells))
        return self.add_plain_row

    def pair_in(self, cells: Row) -> Row:
        if len(cells) != 2:
            between = {None: "a space", "\t": "a tab"}.get(self.delimiter, repr(self.delimiter))
            raise ValueError(
                f"expected a parent and a child with {between} between them, but found "
                f"{len(cells)} field{'s' * (len(cells) > 1)} in {quoted((self.delimiter or ' ').join(cells))}. "
                "A table with a title or other columns needs a header that names parent and child, "
                f"and paths need --path-separator unless it is {self.categories.separator!r}"
            )
        return cells

    def add_plain_row(self, cells: Row) -> None:
        self.add_pair(*self.pair_in(cells))

    def add_pair(self, parent: str, child: str, name: str = "") -> None:
        if not (parent.isdigit() and child.isdigit() and (parent + child).isascii()):
            parent, child = map(number_in if self.has_numbers else self.categories.first_spelling, (parent, child))
        if not child:
            if not parent:
                raise ValueError("the row has neither a parent nor a child")
            self.categories[parent]
        elif parent in NO_PARENT and (self.header or not parent):
            self.categories[child]
        else:
            self.categories.link(parent, child)
        if name:
            self.categories.name(child, name)

    def add_levels(self, id_: str, *steps: str) -> None:
        steps = steps[: max((place for place, step in enumerate(steps, 1) if step), default=0)]
        if not (steps and all(steps)):
            raise ValueError("a level is empty. Each row must spell out its whole path")
        self.add_path(id_, f" {self.categories.separator} ".join(steps))

    def add_path(self, id_: str, path: str = "") -> None:
        if not path:
            raise ValueError(f"expected an id and a path, but found only {quoted(id_)}")
        category = self.categories.add_path(path)
        if id_:
            self.categories.alias(id_, category)


def read_hierarchy(source: Source, categories: Categories) -> None:
    if source.suffix in SKOS_FORMATS:
        read_skos(source, categories)
    else:
        HierarchyFile(source, categories).read()
    if not categories:
        raise source.error(None, "there are no categories in it. Leave out --hierarchy to have a tree learned")
    if categories.ids_of_paths:
        categories.adopt_aliases()
    categories.n_given = len(categories)
