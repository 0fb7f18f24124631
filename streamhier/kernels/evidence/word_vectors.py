"""Sums of word vectors, and the gradient steps that learn them. A table's width is a multiple of LANES."""

import math

import numpy as np

from streamhier.kernels.basics.simd import load, multiply_add, prefetch, splat, store
from streamhier.kernels.evidence.neighbours import heaviest
from streamhier.kernels.jit import helper, kernel
from streamhier.sparse import F32, I32, LANES, Bools, F32Matrix, Rows, Vectors

ROWS_AT_ONCE = 4  # of a matrix product


@kernel
def write_heaviest(rows: Rows, is_useful: Bools, n_wanted: int, features: I32, values: F32, out: Rows) -> None:
    """Write each row's heaviest useful features. `features` and `values` have room for the longest row."""
    for row in range(len(rows.offsets) - 1):
        n_taken, at = heaviest(rows, row, is_useful, n_wanted, features, values), out.offsets[row]
        for place in range(n_taken):
            out.features[at + place], out.values[at + place] = features[place], values[place]
        out.offsets[row + 1] = at + n_taken


@helper
def prefetch_vector(table: F32Matrix, rows: Rows, item: int) -> None:
    for column in range(0, table.shape[1], LANES):
        prefetch(table, table.shape[1] * rows.features[min(item, len(rows.features) - 1)] + column)


@helper
def add_vector(factor: np.float32, source: F32Matrix, row: int, target: F32Matrix, target_row: int) -> None:
    n_blocks = source.shape[1] // LANES
    for block in range(n_blocks):
        place = target_row * n_blocks + block
        store(
            target,
            place,
            multiply_add(splat(factor), load(source, row * n_blocks + block), load(target, place)),
        )


@kernel
def add_sums(rows: Rows, table: F32Matrix, sums: F32Matrix) -> None:
    """Add to each sum the vectors of its row's features, times their values."""
    for row in range(len(rows.offsets) - 1):
        for item in range(rows.offsets[row], rows.offsets[row + 1]):
            prefetch_vector(table, rows, item + 4)
            add_vector(rows.values[item], table, rows.features[item], sums, row)


@kernel
def add_stored_sums(rows: Rows, table: Vectors, steps: F32, sums: F32Matrix) -> None:
    """As `add_sums`, for a table in 8 bits. A feature past its end has no vector."""
    for row in range(len(rows.offsets) - 1):
        total = sums[row]
        for item in range(rows.offsets[row], rows.offsets[row + 1]):
            if rows.features[item] < len(table):
                vector, factor = table[rows.features[item]], rows.values[item] * steps[rows.features[item]]
                for column in range(len(total)):
                    total[column] += factor * np.float32(vector[column])


@kernel
def write_product(left: F32Matrix, right: F32Matrix, out: F32Matrix) -> None:
    """Multiply two matrices, with the same rounding on any thread. `out` has multiples of ROWS_AT_ONCE × LANES."""
    n_blocks, strip = out.shape[1] // LANES, np.empty((len(right), LANES), np.float32)
    for block in range(n_blocks):
        for inner in range(len(right)):
            store(strip, inner, load(right, inner * n_blocks + block))
        for row in range(0, len(left), ROWS_AT_ONCE):
            first = second = third = fourth = splat(0.0)
            for inner in range(np.uint64(len(right))):
                lanes = load(strip, inner)
                first = multiply_add(splat(left[np.uint64(row), inner]), lanes, first)
                second = multiply_add(splat(left[np.uint64(row + 1), inner]), lanes, second)
                third = multiply_add(splat(left[np.uint64(row + 2), inner]), lanes, third)
                fourth = multiply_add(splat(left[np.uint64(row + 3), inner]), lanes, fourth)
            store(out, row * n_blocks + block, first)
            store(out, (row + 1) * n_blocks + block, second)
            store(out, (row + 2) * n_blocks + block, third)
            store(out, (row + 3) * n_blocks + block, fourth)


@kernel
def take_steps(rows: Rows, gradients: F32Matrix, lengths: F32, rate: float, squares: F32, table: F32Matrix) -> None:
    """Move each row's vectors against its gradient, by AdaGrad with one sum of `squares` for each vector.

    `lengths` has the squared length of each gradient.
    """
    for row in range(len(rows.offsets) - 1):
        for item in range(rows.offsets[row], rows.offsets[row + 1] if lengths[row] else 0):
            prefetch_vector(table, rows, item + 4)
            feature, value = rows.features[item], rows.values[item]
            squares[feature] += value * value * lengths[row]
            add_vector(np.float32(-rate * value / math.sqrt(squares[feature])), gradients, row, table, feature)
