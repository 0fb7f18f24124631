"""Keeping some rows' products with a lane's weights current, through an inverted index on those rows."""

from typing import NamedTuple

import numpy as np

from streamhier.kernels.jit import helper, kernel
from streamhier.kernels.rows import START, STOP, Block
from streamhier.kernels.simd import prefetch
from streamhier.sparse import F32, I32, Lists


class Tracked(NamedTuple):
    """An entry is a row in one lane's list. Entries are numbered lane after lane."""

    lanes: int
    bounds: I32  # each lane's first entry, and last the number of entries
    starts: I32  # of each feature's postings, and last their number
    entries: I32  # ascending within a feature
    values: F32
    products: F32  # of each entry's row and its lane's weights, without the constant feature


@kernel
def write_postings(block: Block, places: Lists, tracked: Tracked) -> None:
    """Index the rows that `places` lists for the tracked lanes. `tracked.starts` is zero."""
    spans, features, values = block
    starts = tracked.starts
    for is_filling in (False, True):
        for lane in range(len(tracked.bounds) - 2, -1, -1):
            for rank in range(tracked.bounds[lane + 1] - tracked.bounds[lane] - 1, -1, -1):
                place = places.items[places.offsets[lane] + rank]
                for item in range(spans[place, START], spans[place, STOP]):
                    starts[features[item]] += -1 if is_filling else 1
                    if is_filling:
                        at = starts[features[item]]
                        tracked.entries[at], tracked.values[at] = tracked.bounds[lane] + rank, values[item]
        for feature in range(1, 0 if is_filling else len(starts)):
            starts[feature] += starts[feature - 1]


@helper
def add_to_products(
    features: I32, values: F32, start: int, stop: int, lane: int, step: float, tracked: Tracked
) -> None:
    """Follow the addition of a row, times `step`, to one lane's weights."""
    first_entry, stop_entry = tracked.bounds[lane], tracked.bounds[lane + 1]
    for item in range(start, stop):
        prefetch(tracked.entries, tracked.starts[features[item]])
    for item in range(start, stop):
        at, end = np.int64(tracked.starts[features[item]]), np.int64(tracked.starts[features[item] + 1])
        n_left, added = end - at, np.float32(step) * values[item]
        while n_left > 0:  # a binary search for the lane's first posting
            half = n_left >> 1
            is_before = tracked.entries[np.uint64(at + half)] < first_entry
            at, n_left = at + is_before * (n_left - half), half
        while at < end and tracked.entries[np.uint64(at)] < stop_entry:
            tracked.products[np.uint32(tracked.entries[np.uint64(at)])] += added * tracked.values[np.uint64(at)]
            at += 1
