"""A task's stored weights times its visiting documents, in one of three forms that all give the same bits.

Few documents search the PACKED weights. More have the weights of their own, MARKED features spread over a table, and
many have the WHOLE task spread over it, if it fits.
"""

from typing import NamedTuple

import numpy as np

from streamhier.kernels.basics.rows import prefetch_row
from streamhier.kernels.basics.simd import load, prefetch, splat, store
from streamhier.kernels.jit import helper
from streamhier.sparse import F32, I16, I32, I64, LANES, U32, U64, F32Matrix, Rows

PACKED, MARKED, WHOLE = range(3)
CACHED_ROWS = 1 << 13  # of the table. So few need no prefetch
MANY_WEIGHTS, SEARCHED_WEIGHTS = 2, 60  # for each non-zero of the visits: from there on MARKED, and PACKED, is cheapest
MARKS_FOR_NONZERO = 6  # words of marks that are zeroed together in the time that one is looked up


class Visits(NamedTuple):
    keys: I64  # ascending: the node's first task × 2³², plus the place in the three arrays below
    nodes: I32
    documents: I32
    scores: F32


class Window(NamedTuple):
    """The weights of some consecutive tasks, and room to unpack one task."""

    first_task: int
    stop_task: int
    keys: U32
    values: I16
    row_of: I32  # zeros, for each feature and then the constant one
    marks: U64  # zeros, a bit for each of those
    table: F32Matrix  # zeros
    feature_of: I32  # each row of the table that is in use
    outputs: F32Matrix  # one row


@helper
def first_at_least(keys: U32 | I64, low: int, high: int, wanted: int | np.int64) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < wanted else (low, middle)
    return low


@helper
def prefetch_visit(rows: Rows, visits: Visits, visit: int, high: int) -> None:
    """Start loading a visit's row, and what leads to the rows of the next few."""
    if visit + 4 < high:
        prefetch(visits.documents, visits.keys[visit + 4] & 0xFFFFFFFF)
        prefetch(visits.scores, visits.keys[visit + 4] & 0xFFFFFFFF)
    if visit + 2 < high:
        prefetch(rows.offsets, visits.documents[visits.keys[visit + 2] & 0xFFFFFFFF])
    if visit < high:
        document = visits.documents[visits.keys[visit] & 0xFFFFFFFF]
        prefetch_row(rows.features, rows.values, rows.offsets[document], rows.offsets[document + 1])


@helper
def prefetch_weights(rows: Rows, visits: Visits, visit: int, high: int, window: Window) -> None:
    """Start loading the table's rows that a visit needs, and their numbers for the next one."""
    if visit + 1 < high:
        document = visits.documents[visits.keys[visit + 1] & 0xFFFFFFFF]
        for item in range(np.uint64(rows.offsets[document]), np.uint64(rows.offsets[document + 1])):
            prefetch(window.row_of, rows.features[item])
    if visit < high:
        document = visits.documents[visits.keys[visit] & 0xFFFFFFFF]
        for item in range(np.uint64(rows.offsets[document]), np.uint64(rows.offsets[document + 1])):
            prefetch(window.table, LANES * window.row_of[np.uint32(rows.features[item])])


@helper
def unpack(window: Window, start: int, stop: int) -> int:
    """Spread a task's weights over the table's rows from 1 on, and return the last row."""
    row, previous = 0, np.int64(-1)
    for item in range(np.uint64(start), np.uint64(stop)):
        feature = np.int64(window.keys[item] // np.uint32(LANES))
        row += feature != previous
        window.row_of[np.uint64(feature)], window.feature_of[np.uint64(row)], previous = row, feature, feature
        window.table[np.uint64(row), window.keys[item] % np.uint32(LANES)] = window.values[item]
    return row


@helper
def mark(window: Window, feature: np.uint64) -> int:
    """Mark a feature, and return 1 if it had no mark."""
    word, bit = feature >> np.uint64(6), np.uint64(1) << (feature & np.uint64(63))
    is_new = window.marks[word] & bit == 0
    window.marks[word] |= bit
    return int(is_new)


@helper
def mark_features(rows: Rows, visits: Visits, low: int, high: int, window: Window) -> int:
    """Mark the features of as many of these visits as the table surely has room for, and return where those end."""
    room = len(window.table) - 2
    for visit in range(low, high):
        prefetch_visit(rows, visits, visit + 2, high)
        document = visits.documents[visits.keys[visit] & 0xFFFFFFFF]
        if rows.offsets[document + 1] - rows.offsets[document] > room:
            return visit
        for item in range(np.uint64(rows.offsets[document]), np.uint64(rows.offsets[document + 1])):
            room -= mark(window, np.uint64(rows.features[item]))
    return high


@helper
def unpack_marked(window: Window, start: int, stop: int) -> int:
    """As `unpack`, for the marked features alone."""
    row, previous = 0, np.uint64(len(window.row_of))
    for item in range(np.uint64(start), np.uint64(stop)):
        feature = np.uint64(window.keys[item] // np.uint32(LANES))
        if window.marks[feature >> np.uint64(6)] >> (feature & np.uint64(63)) & np.uint64(1):
            row += feature != previous
            window.row_of[feature], window.feature_of[np.uint64(row)], previous = row, feature, feature
            window.table[np.uint64(row), window.keys[item] % np.uint32(LANES)] = window.values[item]
    return row


@helper
def unpack_for(
    rows: Rows, visits: Visits, low: int, high: int, n_nonzeros: int, window: Window, start: int, stop: int,
    are_marked: bool,
) -> tuple[int, int, int]:  # fmt: skip
    """Get a task's weights ready for some visits from `low` on. All the task's visits have `n_nonzeros`.

    `are_marked` says that their features have kept their marks from another task of the node.
    Returns the weights' form, where the visits that it serves end, and the table's last row in use.
    """
    if stop - start >= SEARCHED_WEIGHTS * n_nonzeros:
        return PACKED, high, 0
    if are_marked:
        return MARKED, high, unpack_marked(window, start, stop)
    if stop - start < MANY_WEIGHTS * n_nonzeros and min(stop - start, len(window.row_of)) < len(window.table):
        return WHOLE, high, unpack(window, start, stop)
    end = mark_features(rows, visits, low, high, window)
    if end == low:  # a document with more features than the table has rows
        return PACKED, low + 1, 0
    mark(window, np.uint64(len(window.row_of) - 1))
    return MARKED, end, unpack_marked(window, start, stop)


@helper
def unmark(rows: Rows, visits: Visits, low: int, high: int, n_nonzeros: int, window: Window) -> None:
    if MARKS_FOR_NONZERO * n_nonzeros > len(window.marks):
        for word in range(len(window.marks)):
            window.marks[word] = 0
        return
    window.marks[(len(window.row_of) - 1) >> 6] = 0
    for visit in range(low, high):
        document = visits.documents[visits.keys[visit] & 0xFFFFFFFF]
        for item in range(np.uint64(rows.offsets[document]), np.uint64(rows.offsets[document + 1])):
            window.marks[np.uint64(rows.features[item]) >> np.uint64(6)] = 0


@helper
def clear(window: Window, last_row: int) -> None:
    """Undo `unpack_for`, but for its marks."""
    for row in range(1, last_row + 1):
        window.row_of[np.uint32(window.feature_of[row])] = 0
        store(window.table, row, splat(0.0))


@helper
def sum_unpacked(rows: Rows, document: int, window: Window, bias: np.float32, sums: F32Matrix) -> None:
    # No fused multiply-add and one running sum, so that `sum_packed` gives the very same bits.
    total = splat(bias) * load(window.table, window.row_of[len(window.row_of) - 1])
    for item in range(np.uint64(rows.offsets[document]), np.uint64(rows.offsets[document + 1])):
        total = total + splat(rows.values[item]) * load(window.table, window.row_of[np.uint32(rows.features[item])])
    store(sums, 0, total)


@helper
def sum_packed(
    rows: Rows, document: int, window: Window, start: int, stop: int, bias: np.float32, sums: F32Matrix
) -> None:
    """Search for each feature: cheaper than unpacking when a task has few documents."""
    store(sums, 0, splat(0.0))
    for item in range(rows.offsets[document] - 1, rows.offsets[document + 1]):
        is_bias = item < rows.offsets[document]
        feature, value = (
            (len(window.row_of) - 1, bias) if is_bias else (np.int64(rows.features[item]), rows.values[item])
        )
        place = first_at_least(window.keys, start, stop, feature * LANES)
        while place < stop and window.keys[place] // LANES == feature:
            sums[0, window.keys[place] % LANES] += value * np.float32(window.values[place])
            place += 1
