"""The step-counted learners, for LANES edges at once: Pegasos, SGD-SVM, logistic regression, PA and ROMMA.

Pegasos is from Shalev-Shwartz, Singer and Srebro (ICML 2007), Passive-Aggressive from Crammer et al. (JMLR 2006)
and ROMMA from Li and Long (2002). The first three scale w by 1 − 1/t in step t. They keep u = λtw instead,
which that scaling leaves alone; for the other two, u = w. A lane holds u as a scale times its weights and
tracks ‖u‖², so that a projection or ROMMA's factor touches no weight.

Balanced sampling draws a lane's few positives again and again, mostly with no update in between. So a margin
that one lane has worked out is remembered until that lane next moves.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamhier.kernels.jit import helper, kernel
from streamhier.kernels.rows import ROW, START, STOP, Block, add_row, dot, prefetch_row
from streamhier.kernels.simd import (
    FLOATS,
    VECTOR,
    above,
    call,
    instruction,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    splat,
    store,
    where,
)
from streamhier.sparse import I64, LANES, U16, F32Matrix

Steps = Annotated[NDArray[np.int64], "int64[:, ::1]"]
PLACE, TAKERS, TIME = range(3)  # a step: a place in the block, the lanes that take it, and t, counted from 1
SCALE, SQUARE = range(2)
PEGASOS, SGD_SVM, LOGREG, PA, ROMMA = range(5)

AHEAD = 4  # steps between a prefetch and its use
SLOTS = 256  # margins that a lane remembers
EMPTY, UNSTAMPED = -1, -2  # the stamps of an unused slot, and of a step that several lanes take
PARALLEL = 1e-4  # ROMMA's D counts as 0 under this share of ‖x‖²‖w‖²
ROMMA_BALL = 100.0  # ROMMA keeps ‖w‖² within this many times 1/λ. It would overflow on rows that no w separates
SCALES = (1e-15, 32.0)  # outside them a scale is folded in. Rounding errors in ‖u‖² grow with ROMMA's scale


class Iterate(NamedTuple):
    """The problem of a group of lanes, and its current solution."""

    rule: int
    c: float
    regulariser: float  # λ
    bias: float  # the value of the constant feature
    signs: U16  # for each row, the lanes in which it is positive
    weights: F32Matrix  # a row for each feature and then one for the constant feature
    factors: F32Matrix  # each lane's SCALE and SQUARE, ‖u‖²


@instruction(VECTOR, VECTOR, VECTOR)
def divide(builder: Any, a: Any, b: Any) -> Any:
    return builder.fdiv(a, b)


@instruction(VECTOR, VECTOR)
def root(builder: Any, vector: Any) -> Any:
    return call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, vector)


@helper
def exponential(power):  # type: ignore[no-untyped-def]
    """exp of a vector clipped to ±20, as the 32nd power of a Taylor series."""
    small = minimum(maximum(power, splat(-20.0)), splat(20.0)) * splat(1 / 32)
    result = splat(1.0)
    for order in range(7, 0, -1):
        result = multiply_add(result, small * splat(1 / order), splat(1.0))
    for _ in range(5):
        result = result * result
    return result


@helper
def romma_step(margin, row_square, square):  # type: ignore[no-untyped-def]
    """The factors of w and of y·x. Where ROMMA has none, w takes the shortest way to a margin of 1."""
    one, product = splat(1.0), row_square * square
    determinant = product - margin * margin
    regular = above(determinant, splat(PARALLEL) * product) & above(product, margin)
    kept = where(regular, divide(product - margin, determinant), one)
    return kept, (one - margin) * where(regular, divide(square, determinant), divide(one, row_square))


@helper
def fold(weights: F32Matrix, scale):  # type: ignore[no-untyped-def]
    """Multiply the weights by the scale, and return their squared length."""
    square = zero = splat(0.0)
    for feature in range(len(weights)):
        row = load(weights, feature) * scale
        row = where(above(maximum(row, zero - row), splat(1e-18)), row, zero)  # denormal numbers are slow
        store(weights, feature, row)
        square = multiply_add(row, row, square)
    return square


@helper
def memory_of(steps: Steps, at: int, n_moves: I64) -> tuple[int, int]:
    """The slot in which a step's margin would be remembered, and the stamp that it would bear if still true."""
    place, takers = steps[at, PLACE], steps[at, TAKERS]
    lane = lowest_bit(takers)
    slot = lane * SLOTS + (place * 0x9E3779B1 >> 24) % SLOTS
    return slot, (place << 32) + n_moves[lane] if takers == 1 << lane else UNSTAMPED


@kernel
def take_steps(block: Block, steps: Steps, iterate: Iterate) -> None:
    """Take these steps in turn. A lane's times must ascend."""
    spans, features, values = block
    rule, weights, last = iterate.rule, iterate.weights, len(iterate.weights) - 1
    zero, one, bias = splat(0.0), splat(1.0), splat(iterate.bias)
    scale, square = load(iterate.factors, SCALE), load(iterate.factors, SQUARE)
    stamps, margins = np.full(LANES * SLOTS, EMPTY, np.int64), np.empty(LANES * SLOTS, np.float32)
    n_moves = np.zeros(LANES, np.int64)
    for at in range(len(steps)):
        if at + 2 * AHEAD < len(steps):
            prefetch(spans, 3 * steps[at + 2 * AHEAD, PLACE])
            slot, stamp = memory_of(steps, at + AHEAD, n_moves)
            if stamps[slot] != stamp:
                ahead = steps[at + AHEAD, PLACE]
                prefetch_row(features, values, spans[ahead, START], spans[ahead, STOP])
                prefetch(iterate.signs, spans[ahead, ROW])
        place, takers, time = steps[at, PLACE], steps[at, TAKERS], steps[at, TIME]
        unit = np.float32(iterate.regulariser * max(time - 1, 1) if rule < PA else 1.0)  # u = unit × w
        slot, stamp = memory_of(steps, at, n_moves)
        if stamps[slot] == stamp and margins[slot] >= unit:
            continue
        start, stop = spans[place, START], spans[place, STOP]
        total, length = dot(features, values, start, stop, weights)
        sign = where(iterate.signs[spans[place, ROW]], one, splat(-1.0))
        margin = sign * scale * multiply_add(bias, load(weights, last), total)
        if rule != LOGREG:
            if stamp != UNSTAMPED:
                stamps[slot], margins[slot] = stamp, largest(where(takers, margin, splat(-np.inf)))
            takers &= above(splat(unit), margin)
        if not takers:
            continue
        for lane in range(LANES):
            n_moves[lane] += takers >> lane & 1

        row_square, kept, gain, ball = multiply_add(bias, bias, splat(length)), one, one, np.inf
        if rule == PEGASOS:
            ball = iterate.regulariser * time * time
        elif rule == LOGREG:
            gain = divide(one, one + exponential(divide(margin, splat(unit))))
        elif rule == PA:
            gain = minimum(splat(iterate.c), divide(one - margin, row_square))
        elif rule == ROMMA:
            kept, gain = romma_step(margin, row_square, square)
            ball = ROMMA_BALL / iterate.regulariser
        kept, gain = where(takers, kept, one), where(takers, gain, zero)
        scale = scale * kept
        square = kept * (kept * square + splat(2.0) * gain * margin) + gain * gain * row_square
        change = divide(gain * sign, scale)
        add_row(features, values, start, stop, change, weights)
        store(weights, last, multiply_add(bias, change, load(weights, last)))

        outside = takers & above(square, splat(ball))
        if outside:
            scale = where(outside, scale * root(divide(splat(ball), square)), scale)
            square = where(outside, splat(ball), square)
        if above(splat(SCALES[0]), scale) | above(scale, splat(SCALES[1])):
            scale, square = one, fold(weights, scale)
    store(iterate.factors, SCALE, scale)
    store(iterate.factors, SQUARE, square)
