"""Rows of grams from texts, and profiles from rows. A profile is the sum of the rows that describe a category."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from streamhier.evidence.budget import LONGEST_TEXT, SLICE_BYTES
from streamhier.evidence.words import beginnings, words_of
from streamhier.kernels.evidence.profiles import GRAMS_PER_LETTER, Spellings, write_rows
from streamhier.sparse import F32, I32, Rows, Strings, joined, offsets_of, only_items, owners_of, spans_within

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def in_pieces(texts: Iterable[Strings]) -> Iterator[Strings]:
    for some in texts:
        for start, stop in spans_within(offsets_of(np.diff(some.offsets).clip(max=LONGEST_TEXT)), SLICE_BYTES // 4):
            yield some.sliced(start, stop)


def spellings_of(texts: Strings) -> Spellings:
    words = words_of(beginnings(texts, respells=True))
    starts = words.starts[: words.offsets[-1] + 1].copy()
    return Spellings(words.offsets, starts, words.letters[: starts[-1]].copy())


def all_spellings(texts: Strings) -> Spellings:
    """Return what `spellings_of` does, in less memory."""
    parts = [spellings_of(piece) for piece in (Strings.blank(0), *in_pieces([texts]))]
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    starts, letters = joined([(part.starts, part.letters) for part in parts])
    return Spellings(offsets, starts.astype(np.int32), letters)


def rows_of(texts: Spellings, idf: F32, zeros: F32 | None = None) -> Rows:
    room = GRAMS_PER_LETTER * int(texts.starts[texts.offsets[-1]] - texts.starts[texts.offsets[0]])
    rows = Rows(np.zeros_like(texts.offsets), np.empty(room, np.int32), np.empty(room, np.float32))
    write_rows(texts, idf, np.zeros_like(idf) if zeros is None else zeros, rows)
    return Rows(rows.offsets, rows.features[: rows.offsets[-1]], rows.values[: rows.offsets[-1]])


def heaviest(rows: Rows, n_kept: int) -> Rows:
    """Return a copy of the rows, each with at most that many of its largest values."""
    is_kept = np.ones(len(rows.values), bool)
    for row in np.flatnonzero(np.diff(rows.offsets) > n_kept).tolist():
        start, stop = rows.offsets[row : row + 2]
        is_kept[start + np.argsort(rows.values[start:stop], kind="stable")[:-n_kept]] = False
    return only_items(rows, is_kept)


def matrix_of(rows: Rows, n_columns: int) -> "csr_array":
    from scipy.sparse import csr_array  # which is slow to import, and not needed to predict

    return csr_array((rows.values, rows.features, rows.offsets.astype(np.int32)), (len(rows.offsets) - 1, n_columns))


def as_rows(matrix: "csr_array") -> Rows:
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


def transposed(rows: Rows, n_columns: int) -> Rows:
    return as_rows(matrix_of(rows, n_columns).T.tocsr())


def summed(rows: Rows, members: Rows, n_grams: int, slack: float = 0.0) -> Rows:
    """Return for each list of `members` the weighted sum of those rows, over its length plus `slack`."""
    sums = as_rows(matrix_of(members, len(rows.offsets) - 1) @ matrix_of(rows, n_grams))
    owners = owners_of(sums.offsets)
    sums.values[:] /= (np.sqrt(np.bincount(owners, np.square(sums.values))) + slack + 1e-20)[owners]
    return sums


def members_of(groups: I32, members: I32, weights: F32, n_groups: int) -> Rows:
    order = np.argsort(groups, kind="stable")
    return Rows(offsets_of(np.bincount(groups, minlength=n_groups)), members[order], weights[order])
