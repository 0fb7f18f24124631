"""What every reader of documents gives: rows of raw text, pieces to parse, and batches."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamhier.formats.categories import NumberedLabels
from streamhier.formats.folding import folded_texts
from streamhier.formats.text import OPENING_LENGTH, documents_of_texts, raw_texts, size_of
from streamhier.sparse import F32, I64, U64, Documents, Strings, offsets_of
from streamhier.tokeniser import Tokeniser

ROW_BYTES = 32  # what a document counts for besides its text, so that empty ones fill a batch too
LEAST_WEIGHT, MOST_WEIGHT = 1e-6, 1e6


class Batch(NamedTuple):
    """Documents with their labels. Document i has `labels[label_offsets[i]:label_offsets[i + 1]]`."""

    documents: Documents
    label_offsets: I64
    labels: list[str] | NumberedLabels
    word_hashes: U64 | None = None  # of raw texts
    weights: F32 | None = None  # if a column of them is named
    row_numbers: I64 | None = None  # from 1 over all files, counting rejected rows. None unless bad rows are taken


class Piece(NamedTuple):
    """Input that has been read. Parsing it is most of the work, and any thread may do that."""

    n_bytes: int
    parse: Callable[[], Batch]


class Row(NamedTuple):
    id: str | None
    text: str
    labels: list[str]
    ends_batch: bool = False  # it came through a pipe, and nothing has come since
    weight: float = 1.0


class PlainRows(NamedTuple):
    """Many rows, by column."""

    ids: Strings  # empty where a document has none
    texts: Strings
    label_offsets: I64
    labels: list[str] | NumberedLabels


def batch_of(rows: list[Row] | PlainRows, tokeniser: Tokeniser, has_weights: bool) -> Batch:
    weights = None
    if isinstance(rows, list):
        weights = np.array([row.weight for row in rows], np.float32) if has_weights else None
        label_offsets, labels = (
            offsets_of(np.array([len(row.labels) for row in rows])),
            [one for row in rows for one in row.labels],
        )
        rows = PlainRows(
            Strings.of(row.id or "" for row in rows), raw_texts(row.text for row in rows), label_offsets, labels
        )
    ids, as_folded = rows.ids if len(rows.ids.data) else None, folded_texts(rows.texts)
    documents = documents_of_texts(rows.texts, tokeniser, ids, as_folded)
    return Batch(documents, rows.label_offsets, rows.labels, as_folded.word_hashes(), weights)


def with_numbers(parse: Callable[[], Batch], numbers: I64) -> Batch:
    return parse()._replace(row_numbers=numbers)


def slices_of(rows: PlainRows, piece_bytes: int) -> Iterator[tuple[int, PlainRows]]:
    """Cut rows into even slices, each with the bytes that it counts for."""
    lengths = np.diff(rows.texts.offsets)
    sizes = lengths + lengths.clip(max=OPENING_LENGTH) + np.diff(rows.ids.offsets + 4 * rows.label_offsets) + ROW_BYTES
    ends = offsets_of(sizes)
    n_slices = max(1, round(int(ends[-1]) / piece_bytes + 0.3))
    for start, stop in pairwise(np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], n_slices + 1))).tolist()):
        offsets = rows.label_offsets[start : stop + 1]
        columns = rows.ids.sliced(start, stop), rows.texts.sliced(start, stop), offsets - offsets[0]
        yield int(ends[stop] - ends[start]), PlainRows(*columns, rows.labels[offsets[0] : offsets[-1]])


def text_pieces(
    rows: Iterator[Row | PlainRows],
    tokeniser: Tokeniser,
    piece_bytes: int,
    has_weights: bool = False,
    n_rejected: Callable[[], int] | None = None,
) -> Iterator[Piece]:
    """`n_rejected` tells how many rows have been left out so far, if any may be."""
    gaps: list[int] = []  # that count, as each row came that is in no piece yet

    def groups() -> Iterator[tuple[int, list[Row] | PlainRows]]:
        waiting, n_bytes = list[Row](), 0
        for row in rows:
            if n_rejected:
                gaps.extend([n_rejected()] * (1 if isinstance(row, Row) else len(row.texts)))
            if isinstance(row, Row):
                waiting.append(row)
                n_bytes += size_of(row.text) + len(row.id or "") + 4 * len(row.labels) + ROW_BYTES
            if waiting and (not isinstance(row, Row) or n_bytes >= piece_bytes or row.ends_batch):
                yield n_bytes, waiting
                waiting, n_bytes = [], 0
            if isinstance(row, PlainRows):
                yield from slices_of(row, piece_bytes)
        if waiting:
            yield n_bytes, waiting

    n_before = 0
    for n_bytes, group in groups():
        n_rows = len(group if isinstance(group, list) else group.texts)
        parse = partial(batch_of, group, tokeniser, has_weights)
        if n_rejected:
            parse = partial(with_numbers, parse, np.arange(1, n_rows + 1) + n_before + gaps[:n_rows])
            del gaps[:n_rows]
        yield Piece(n_bytes, parse)
        n_before += n_rows
