"""Copying many spans from one array to another."""

from typing import Any

import numpy as np

from streamhier.kernels.jit import kernel
from streamhier.sparse import I64, U8, offsets_of


@kernel
def copy_spans(source: U8, starts: I64, lengths: I64, targets: I64, out: U8) -> None:
    """Copy each span of bytes to its target in `out`."""
    for span in range(len(starts)):
        start, target = np.uint64(starts[span]), np.uint64(targets[span])
        for step in range(np.uint64(lengths[span])):
            out[target + step] = source[start + step]


def taken_spans(offsets: I64, chosen: I64, *arrays: np.ndarray) -> tuple[Any, ...]:
    """As `sparse.taken`, without an index for each item: the chosen lists' offsets, and their items in each array."""
    starts, lengths = offsets[chosen], offsets[chosen + 1] - offsets[chosen]
    packed = offsets_of(lengths)
    outs = [np.empty(packed[-1], items.dtype) for items in arrays]
    for items, out in zip(arrays, outs, strict=True):
        size = items.itemsize
        copy_spans(items.view(np.uint8), size * starts, size * lengths, size * packed[:-1], out.view(np.uint8))
    return packed, *outs
