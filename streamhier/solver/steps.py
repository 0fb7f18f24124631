"""The outer loop of the step-counted learners: a fixed number of steps from zero, with λ = 1/(C·N) for N rows.

A stream is read once for each step that a row is due, and each block gets its share of the steps.
"""

from collections.abc import Iterator

import numpy as np

from streamhier.kernels.rows import Block
from streamhier.kernels.sampling import draw_steps
from streamhier.kernels.steps import LOGREG, PA, PEGASOS, ROMMA, SCALE, SGD_SVM, Iterate, Steps, take_steps
from streamhier.solver.problem import Outcome, Problem
from streamhier.solver.rows import NodeRows, ResidentRows
from streamhier.solver.sampling import samplers
from streamhier.sparse import LANES

RULES = {"pegasos": PEGASOS, "sgd-svm": SGD_SVM, "logreg": LOGREG, "pa": PA, "romma": ROMMA}
STEPS_AT_ONCE = 1 << 15


def fit_by_steps(problem: Problem, rows: NodeRows, rough: bool) -> Outcome:
    settings, n_rows = problem.settings, len(rows.numbers)
    factors = np.zeros((2, LANES), np.float32)
    factors[SCALE] = 1
    problem.weights.fill(0)
    rule, regulariser = RULES[settings.learner], 1 / (settings.c * n_rows)
    iterate = Iterate(rule, settings.c, regulariser, settings.bias, problem.signs, problem.weights, factors)
    n_times, n_visits = settings.n_steps(n_rows), 0
    for block, steps in drawn_steps(problem, rows, n_rows, n_times):
        take_steps(block, steps, iterate)
        n_visits += len(steps)
    unit = regulariser * n_times if rule < PA else 1
    np.multiply(problem.weights, factors[SCALE] / np.float32(unit), out=problem.weights)
    return Outcome(n_visits)


def drawn_steps(problem: Problem, rows: NodeRows, n_rows: int, n_times: int) -> Iterator[tuple[Block, Steps]]:
    """Each lane's steps from time 1 to `n_times`, a piece at a time. Each piece overwrites the one before."""
    n_passes = 1 if isinstance(rows, ResidentRows) else problem.settings.steps_per_document
    random, steps = np.array([problem.seed], np.uint64), np.empty((STEPS_AT_ONCE, 3), np.int64)
    time = n_seen = 0
    for block, sampler in samplers(problem, rows, np.random.default_rng(problem.seed)):
        n_seen += len(sampler.signs)
        last_time = n_times * n_seen // (n_rows * n_passes)
        while time < last_time:
            n_steps, time = draw_steps(sampler, len(block.spans), time, last_time, random, steps)
            yield block, steps[:n_steps]
        if time == n_times:
            return
