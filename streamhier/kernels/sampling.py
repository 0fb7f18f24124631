"""Drawing the rows that step-counted learners step on, so that lanes share as many draws as they can."""

from typing import NamedTuple

from streamhier.kernels.index import read_items
from streamhier.kernels.jit import helper, kernel
from streamhier.kernels.random import below
from streamhier.kernels.rows import START, STOP, Block
from streamhier.kernels.simd import lowest_bit
from streamhier.kernels.steps import PLACE, RANK, TAKERS, TIME, UNLISTED, Steps
from streamhier.sparse import I64, LANES, U16, U64, Lists


class Sampler(NamedTuple):
    """What to draw from. Pairs have an entry for the even times and one for the odd; they hold sets of lanes."""

    is_balanced: bool  # if so, odd times take a positive and even times a negative
    signs: U16  # of the block's last rows, from which the shared draws come
    shared: I64  # the pair of lanes that take the first shared draw that suits them
    listed: I64  # the pair of lanes that draw from their own list
    lists: Lists  # for each lane, places in the block
    lasting: int = 0  # the lanes whose lists are the same in every block


@helper
def write_step(steps: Steps, at: int, place: int, takers: int, time: int, rank: int) -> int:
    steps[at, PLACE], steps[at, TAKERS], steps[at, TIME], steps[at, RANK] = place, takers, time, rank
    return at + 1


@kernel
def draw_steps(sampler: Sampler, n_places: int, time: int, last_time: int, random: U64, out: Steps) -> tuple[int, int]:
    """Draw for the times after `time` until `last_time` or `out` is full. Returns the steps, and the time reached."""
    n_steps, n_shared, lists = 0, len(sampler.signs), sampler.lists
    while time < last_time and n_steps + LANES <= len(out):
        time += 1
        waiting = sampler.shared[time & 1]
        while waiting:
            drawn, takers = below(random, n_shared), waiting
            if sampler.is_balanced:
                takers &= sampler.signs[drawn] if time & 1 else 0xFFFF - sampler.signs[drawn]
            if takers:
                n_steps = write_step(out, n_steps, n_places - n_shared + drawn, takers, time, UNLISTED)
                waiting -= takers
        waiting = sampler.listed[time & 1]
        while waiting:
            lane = lowest_bit(waiting)
            rank = below(random, lists.offsets[lane + 1] - lists.offsets[lane])
            n_steps = write_step(out, n_steps, lists.items[lists.offsets[lane] + rank], 1 << lane, time, rank)
            waiting &= waiting - 1
    return n_steps, time


@kernel
def read_rows(file: int, feature_starts: I64, value_starts: I64, target: Block) -> None:
    """Fill the block's spans from a file. The starts count items of four bytes."""
    for place in range(len(target.spans)):
        start, stop = target.spans[place, START], target.spans[place, STOP]
        read_items(file, feature_starts[place], stop - start, target.features[start:])
        read_items(file, value_starts[place], stop - start, target.values[start:])  # type: ignore[arg-type]
