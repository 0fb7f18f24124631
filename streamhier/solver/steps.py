"""The outer loop of the step-counted learners: a fixed number of steps from zero, with λ = 1/(C·N) for N rows.

A stream is read once for each step that a row is due, and each block gets its share of the steps.
"""

from collections.abc import Iterator

import numpy as np

from streamhier.kernels.gram import Gram, add_up_rows, take_gram_steps, write_gram
from streamhier.kernels.rows import START, STOP, Block
from streamhier.kernels.sampling import Sampler, draw_steps
from streamhier.kernels.steps import LOGREG, PA, PEGASOS, ROMMA, SCALE, SGD_SVM, Iterate, Steps, take_steps
from streamhier.kernels.tracking import Tracked, write_postings
from streamhier.solver.problem import Outcome, Problem
from streamhier.solver.rows import NodeRows, ResidentRows
from streamhier.solver.sampling import samplers
from streamhier.sparse import LANES, lane_matrix, offsets_of

RULES = {"pegasos": PEGASOS, "sgd-svm": SGD_SVM, "logreg": LOGREG, "pa": PA, "romma": ROMMA}
STEPS_AT_ONCE = 1 << 13
GRAM_ROWS = 720  # at most, so that the matrix has 2 MB
SPARE_POSTINGS = 250_000  # that may be tracked, beyond one for each of the node's rows
# Moves are about as many as λ times a list's length. Each costs that length, and as much as MOVE_COST entries more.
MOVE_COST, WORTHWHILE_COST = 250, 3

Drawn = Iterator[tuple[Block, Sampler, Steps]]


def fit_by_steps(problem: Problem, rows: NodeRows, rough: bool) -> Outcome:
    settings, n_rows = problem.settings, len(rows.numbers)
    factors = lane_matrix(3)
    factors[SCALE] = 1
    problem.weights.fill(0)
    rule, regulariser = RULES[settings.learner], 1 / (settings.c * n_rows)
    iterate = Iterate(rule, settings.c, regulariser, settings.bias, problem.signs, problem.weights, factors)
    n_times = settings.n_steps(n_rows)
    drawn = drawn_steps(problem, rows, n_rows, n_times)
    if settings.sampling == "balanced" and isinstance(rows, ResidentRows) and n_rows <= GRAM_ROWS:
        n_visits = step_on_gram(rows.block, drawn, iterate)
    else:
        n_visits = step_on_rows(drawn, iterate, n_rows)
    unit = regulariser * n_times if rule < PA else 1
    np.multiply(problem.weights, factors[SCALE] / np.float32(unit), out=problem.weights)
    return Outcome(n_visits)


def step_on_gram(block: Block, drawn: Drawn, iterate: Iterate) -> int:
    n_rows, n_visits = len(block.spans), 0
    n_strips = -(-n_rows // LANES)
    gram = Gram(lane_matrix(n_rows * n_strips), lane_matrix(LANES * n_strips), lane_matrix(n_rows))
    write_gram(block, iterate, gram)
    for _, _, steps in drawn:
        take_gram_steps(block, steps, iterate, gram)
        n_visits += len(steps)
    add_up_rows(block, gram, iterate)
    return n_visits


def step_on_rows(drawn: Drawn, iterate: Iterate, n_rows: int) -> int:
    tracked, places, n_visits = None, np.empty(STEPS_AT_ONCE, np.int32), 0
    for block, sampler, steps in drawn:
        tracked = tracked or tracked_rows(block, sampler, iterate, n_rows)
        take_steps(block, steps, iterate, tracked, places)
        n_visits += len(steps)
    return n_visits


def tracked_rows(block: Block, sampler: Sampler, iterate: Iterate, n_rows: int) -> Tracked:
    """Track the lists that are short enough for it to pay, shortest first while there is room. The weights are zero."""
    lists, lengths, n_postings, lanes = sampler.lists, np.diff(sampler.lists.offsets), 0, 0
    pays = iterate.regulariser * lengths * (lengths + MOVE_COST) <= WORTHWHILE_COST
    for lane in np.argsort(lengths, kind="stable").tolist():
        if iterate.rule in (PEGASOS, SGD_SVM) and sampler.lasting >> lane & 1 and pays[lane]:
            spans = block.spans[lists.items[lists.offsets[lane] : lists.offsets[lane + 1]]]
            n_more = int((spans[:, STOP] - spans[:, START]).sum())
            if n_postings + n_more <= SPARE_POSTINGS + n_rows:
                n_postings, lanes = n_postings + n_more, lanes | 1 << lane
    bounds = offsets_of(lengths * (lanes >> np.arange(LANES) & 1)).astype(np.int32)
    starts, products = np.zeros(len(iterate.weights) if lanes else 0, np.int32), np.zeros(bounds[-1], np.float32)
    tracked = Tracked(lanes, bounds, starts, np.empty(n_postings, np.int32), np.empty(n_postings, np.float32), products)
    write_postings(block, lists, tracked)
    return tracked


def drawn_steps(problem: Problem, rows: NodeRows, n_rows: int, n_times: int) -> Drawn:
    """Each lane's steps from time 1 to `n_times`, a piece at a time. Each piece overwrites the one before."""
    n_passes = 1 if isinstance(rows, ResidentRows) else problem.settings.steps_per_document
    random, steps = np.array([problem.seed], np.uint64), np.empty((STEPS_AT_ONCE, 4), np.int64)
    time = n_seen = 0
    for block, sampler in samplers(problem, rows, np.random.default_rng(problem.seed)):
        n_seen += len(sampler.signs)
        last_time = n_times * n_seen // (n_rows * n_passes)
        while time < last_time:
            n_steps, time = draw_steps(sampler, len(block.spans), time, last_time, random, steps)
            yield block, sampler, steps[:n_steps]
        if time == n_times:
            return
