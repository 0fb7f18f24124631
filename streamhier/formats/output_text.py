"""Spelling whole batches of labels and scores at once, and cells that a spreadsheet shows as text."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import orjson

from streamhier.kernels.basics.spans import copy_spans
from streamhier.sparse import F32, I32, I64, Strings, offsets_of

FORMULA = re.compile(r"(?!-\d+\Z)'*(\s*[=+\-@]|[\t\r])")  # with the apostrophes, so that the guard can be undone
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_cell(text: str) -> str:
    if FORMULA.match(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if NEEDS_QUOTES.search(text) else text


def unguarded(cell: str) -> str:
    """The text behind a cell that a CSV reader has unquoted."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def table_of(texts: Iterable[bytes]) -> Strings:
    """A table of these texts, made without holding an object for each."""
    data = bytearray()

    def append(text: bytes) -> int:
        data.extend(text)
        return len(data)

    stops = np.fromiter(map(append, texts), np.int64)
    return Strings(np.concatenate(([0], stops)), np.frombuffer(data, np.uint8))


def join_strings(table: Strings, picks: I32, offsets: I64, separator: bytes) -> list[bytes]:
    """For each span of `picks`, those strings of the table with the separator between them."""
    starts = table.offsets[picks]
    sizes = table.offsets[picks + 1] - starts + len(separator)
    places = offsets_of(sizes)
    text = np.empty(places[-1], np.uint8)
    copy_spans(table.data, starts, sizes - len(separator), places[:-1], text)
    for back, byte in enumerate(reversed(separator), 1):
        text[places[1:] - back] = byte
    return cut(text.tobytes(), places[offsets], len(separator))


def spell_scores(scores: F32) -> bytes:
    """The shortest digits that tell each float32 from every other, with commas between."""
    return orjson.dumps(np.ascontiguousarray(scores), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]


def join_scores(scores: F32, offsets: I64) -> list[bytes]:
    """For each span of `scores`, the inside of its JSON list."""
    text = spell_scores(scores).replace(b",", b", ") + b", "
    places = np.concatenate(([0], np.flatnonzero(np.frombuffer(text, np.uint8) == ord(" ")) + 1))
    return cut(text, places[offsets], 2)


def cut(text: bytes, places: I64, n_trailing: int) -> list[bytes]:
    """The text between each place and the next, less its last separator."""
    return [text[start : stop - n_trailing] if stop > start else b"" for start, stop in pairwise(places.tolist())]
