"""Uniform and balanced sampling: the blocks that a step-counted learner works through, each with its sampler.

Under balanced sampling a lane finds its common class among draws that all lanes share, and draws its rare class
from a list. A stream's blocks may lack a rare class, so its rows are kept in memory or fetched for each block.
"""

from collections.abc import Iterator

import numpy as np

from streamhier.kernels.basics.rows import ROW, STOP, Block, append_rows
from streamhier.kernels.solver.sampling import Sampler, read_rows
from streamhier.solver import rows as layout
from streamhier.solver.problem import Problem
from streamhier.solver.rows import NodeRows, ResidentRows, StreamedRows, empty_block, spans_of
from streamhier.sparse import I32, LANES, U16, I32Matrix, Lists, offsets_of

NO_ROWS = np.empty(0, np.int32)
NO_LISTS = Lists(np.zeros(LANES + 1, np.int64), NO_ROWS)
DRAWS_PER_FETCH = 4  # a fetched row serves about this many steps


def rooms_in(problem: Problem) -> I32Matrix:
    """Return the two halves of the duals, which these learners do not need. The first is enough for the lists."""
    return problem.duals.view(np.int32).reshape(2, -1)


def samplers(problem: Problem, rows: NodeRows, random: np.random.Generator) -> Iterator[tuple[Block, Sampler]]:
    """Pass after pass over the rows, without end. Each block overwrites the one before."""
    if problem.settings.sampling == "uniform":
        everyone, nobody = np.full(2, problem.lanes, np.int64), np.zeros(2, np.int64)
        while True:
            for block in rows.blocks(random):
                yield block, Sampler(False, problem.signs[block.spans[:, ROW]], everyone, nobody, NO_LISTS)
    signs = problem.signs[rows.numbers]
    rare = sum(1 << lane for lane in range(LANES) if 2 * np.count_nonzero(signs & (1 << lane)) <= len(signs))
    lists = rare_lists(signs, problem.lanes, rare, rooms_in(problem)[0])
    if isinstance(rows, ResidentRows):
        while True:
            yield rows.block, balanced(signs, problem.lanes, rare, lists, problem.lanes)
    del signs
    numbers, members = rows.numbers, np.split(lists.items, lists.offsets[1:-1])
    for places in members:
        places[:] = numbers[places]
    del numbers
    yield from streamed_samplers(problem, rows, rare, members, random)


def rare_lists(signs: U16, lanes: int, rare: int, room: I32) -> Lists:
    """For each lane, the places of its rare class: the positives if the lane is in `rare`, or else the negatives."""
    offsets, is_rare = np.zeros(LANES + 1, np.int64), ~(signs ^ np.uint16(rare))
    for lane in range(LANES):
        places = np.flatnonzero(is_rare & (1 << lane) > 0) if lanes >> lane & 1 else NO_ROWS
        offsets[lane + 1] = offsets[lane] + len(places)
        room[offsets[lane] : offsets[lane + 1]] = places
    return Lists(offsets, room[: offsets[-1]])


def balanced(signs: U16, lanes: int, rare: int, lists: Lists, lasting: int) -> Sampler:
    """A lane sits out the turns of a class that it has no row of."""
    has_negatives, has_positives = lanes & ~int(np.bitwise_and.reduce(signs)), lanes & int(np.bitwise_or.reduce(signs))
    has_list = sum(1 << lane for lane in np.flatnonzero(np.diff(lists.offsets)).tolist())
    shared, listed = [rare & has_negatives, ~rare & has_positives], [~rare & has_list, rare & has_list]
    return Sampler(True, signs, np.array(shared, np.int64), np.array(listed, np.int64), lists, lasting & has_list)


def streamed_samplers(
    problem: Problem, rows: StreamedRows, rare: int, members: list[I32], random: np.random.Generator
) -> Iterator[tuple[Block, Sampler]]:
    """`members` has each lane's rare rows. Each block is copied behind those kept and those fetched for it."""
    sizes = np.array([sizes_of(rows, numbers).sum() + len(numbers) for numbers in members])  # with their places
    order = np.argsort(sizes, kind="stable")
    n_kept_lanes = int(np.searchsorted(np.cumsum(sizes[order]), rows.cache_bytes // 8, "right"))
    kept, others = order[:n_kept_lanes].tolist(), order[n_kept_lanes:].tolist()
    passing = 2 * layout.BLOCK_SIZE + (LANES + 1) * int(np.diff(rows.offsets).max() + layout.ROW_SIZE)
    n_kept = sum(len(members[lane]) for lane in kept)
    buffer = empty_block(n_kept + passing // layout.ROW_SIZE, int(sizes[kept].sum()) + passing)
    places, n_kept = [NO_ROWS] * LANES, 0
    for lane in kept:
        places[lane] = fetch(rows, members[lane], buffer, n_kept)
        n_kept += len(members[lane])
    while True:
        for block in rows.blocks(random):
            signs, n_held, own = problem.signs[block.spans[:, ROW]], n_kept, {}
            for lane in others:
                here = np.flatnonzero(~(signs ^ np.uint16(rare)) & (1 << lane)).astype(np.int32)
                n_wanted = min(len(signs) // (2 * DRAWS_PER_FETCH) + 1, len(members[lane]))
                if len(here) >= n_wanted:
                    own[lane] = here
                    continue
                chosen = members[lane][random.choice(len(members[lane]), n_wanted, replace=False)]
                n_fitting = np.searchsorted(np.cumsum(sizes_of(rows, chosen)), layout.BLOCK_SIZE // len(others))
                places[lane] = fetch(rows, np.sort(chosen[: n_fitting + 1]), buffer, n_held)
                n_held += len(places[lane])
            for lane, here in own.items():
                places[lane] = here + np.int32(n_held)
            lists = Lists(offsets_of(np.array(list(map(len, places)))), np.concatenate(places))
            n_held = append_rows(block, len(signs), buffer, n_held)
            sampler = balanced(signs, problem.lanes, rare, lists, sum(1 << lane for lane in kept))
            yield buffer._replace(spans=buffer.spans[:n_held]), sampler


def sizes_of(rows: StreamedRows, numbers: I32) -> np.ndarray:
    return rows.offsets[numbers + 1] - rows.offsets[numbers] + layout.ROW_SIZE


def fetch(rows: StreamedRows, numbers: I32, buffer: Block, n_held: int) -> I32:
    """Read these rows into the buffer, after the `n_held` there, and return their places."""
    piece = 1 << 14
    for first in range(0, len(numbers), piece):
        some, at = numbers[first : first + piece], n_held + first
        starts, strips = rows.offsets[some], np.searchsorted(rows.strip_rows, some, "right") - 1
        offsets = offsets_of(rows.offsets[some + 1] - starts) + (buffer.spans[at - 1, STOP] if at else 0)
        spans = buffer.spans[at : at + len(some)]
        spans[:] = spans_of(offsets[:-1], offsets[1:], some)
        of_features, of_values = (
            places[strips] + starts - rows.offsets[rows.strip_rows[strips]] for places in rows.places
        )
        read_rows(rows.file.descriptor, of_features, of_values, buffer._replace(spans=spans))
    return np.arange(n_held, n_held + len(numbers), dtype=np.int32)
