"""Weights as they are stored: for each task, ascending keys (feature × LANES + lane) and 16-bit values."""

import numpy as np

from streamhier.kernels.jit import kernel
from streamhier.kernels.simd import above, largest, load, lowest_bit, maximum, splat
from streamhier.sparse import I16, I32, LANES, U32, F32Matrix


@kernel
def largest_weight(weights: F32Matrix) -> float:
    """The largest magnitude, or NaN if a weight is not finite."""
    top = poison = splat(0.0)
    for feature in range(len(weights)):
        row = load(weights, feature)
        top, poison = maximum(top, maximum(row, splat(0.0) - row)), poison + (row - row)
    return largest(top) if above(splat(1.0), poison) == (1 << LANES) - 1 else np.nan


@kernel
def take_weights(weights: F32Matrix, features: I32, smallest: float, step: float, keys: U32, values: I16) -> int:
    """List the weights above `smallest` in magnitude as multiples of `step`, and return the count."""
    n_taken = 0
    for place, feature in enumerate(features):
        row = load(weights, place)
        lanes = above(maximum(row, splat(0.0) - row), splat(smallest))
        while lanes:
            lane = lowest_bit(lanes)
            keys[n_taken], values[n_taken] = np.int64(feature) * LANES + lane, np.rint(weights[place, lane] / step)
            n_taken, lanes = n_taken + 1, lanes & (lanes - 1)
    return n_taken
