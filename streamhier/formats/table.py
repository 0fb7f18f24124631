"""Documents in CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from streamhier.formats.columns import Record, Wanted, record_of
from streamhier.formats.source import LONGEST_LINE, Source

DELIMITERS = ",\t;|"
HEADER_WITHIN = 50  # lines


class Header(NamedTuple):
    n_known: int  # columns that we have a use for
    line: int
    delimiter: str
    names: list[str]


def find_header(head: str, wanted: Wanted) -> Header:
    """The first line that names the most of our columns or, failing that, has the most cells."""
    candidates = []
    for number, line in enumerate(head.split("\n", HEADER_WITHIN)[:-1], 1):
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                names = [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
                if any(names):
                    candidates.append(Header(wanted.count_among(names), number, delimiter, names))
        if any(header.n_known > 1 for header in candidates[-len(DELIMITERS) :]):
            break

    def merit(header: Header) -> tuple[int, bool, int, int]:
        return header.n_known, header.n_known > 0 or sum(map(bool, header.names)) > 1, -header.line, len(header.names)

    return max(candidates, key=merit, default=Header(0, 0, ",", []))


class Lines:
    """A file's lines for the csv module. Those of the current row can be put back."""

    def __init__(self, source: Source) -> None:
        self.rest = source.lines()
        self.ahead: deque[tuple[int, str]] = deque()
        self.taken: list[tuple[int, str]] = []

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        self.taken.append(self.ahead.popleft() if self.ahead else next(self.rest))
        return self.taken[-1][1] + "\n"

    def keep_only_first(self) -> str:
        self.ahead.extendleft(reversed(self.taken[1:]))
        return self.taken[0][1]


def rows_of(source: Source, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header that are not empty, each with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    lines, width = Lines(source), len(header.names)
    n_named = max(place for place, name in enumerate(header.names, 1) if name)
    for _ in range(header.line):
        next(lines)
    reader = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=header.delimiter != "\t")
    while True:
        lines.taken.clear()
        try:
            cells, fault = next(reader), ""
        except StopIteration:
            return
        except csv.Error as error:
            cells, fault = [], f"a quote in the row that starts here is not closed, or not doubled ({error})"
        if not fault and not any(map(str.strip, cells)):
            continue
        if not fault and (len(cells) < n_named or any(map(str.strip, cells[width:]))):
            fault = (
                f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {n_named}. "
                f"A cell that holds {header.delimiter!r} or a line break needs quotes around it"
            )
        if fault:  # tab-separated files are often written without quoting, and then quotes are only text
            cells = lines.keep_only_first().split(header.delimiter)
            if header.delimiter != "\t" or len(cells) != width:
                raise source.error(lines.taken[0][0], fault)
        if cells != header.names:  # files joined into one repeat it
            yield lines.taken[0][0], cells


def table_records(source: Source, wanted: Wanted) -> Iterator[Record]:
    header = find_header(source.head, wanted)
    if not header.names:
        return
    try:
        places = wanted.places_among(header.names)
    except ValueError as error:
        raise source.error(header.line, str(error)) from None
    for line, cells in rows_of(source, header):
        yield record_of(line, cells, places)
