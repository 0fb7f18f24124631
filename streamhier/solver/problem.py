"""What every learner is given and gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamhier.config import Settings
from streamhier.kernels.rows import ROW, write_outputs
from streamhier.solver.rows import NodeRows
from streamhier.sparse import LANES, U16, F32Matrix


@dataclass(frozen=True)
class Problem:
    """A group of sibling edges, one in each lane, and the arrays in which their solution grows from zero."""

    settings: Settings
    signs: U16  # for each of the node's rows, the lanes in which it is positive
    lanes: int  # the lanes to solve
    seed: int
    weights: F32Matrix  # a row for each feature, and last one for the constant feature
    duals: F32Matrix  # a row for each of the node's rows; a learner's own

    def reset(self) -> None:
        """Set the solution back to zero."""
        self.weights.fill(0)
        self.duals.fill(0)


@dataclass(frozen=True)
class Outcome:
    n_visits: int  # rows visited, a measure of the work
    n_capped: int = 0  # edges that reached the cap before they converged


Learner = Callable[[Problem, NodeRows, bool], Outcome]
"""Fits the problem's weights to these rows. When the last argument is true a rough fit will do, since
another call follows, with more rows."""


def outputs_of(problem: Problem, rows: NodeRows, n_known: int) -> F32Matrix:
    """Return each lane's output for each of the rows, by ascending row number. `n_known` is as for `write_outputs`."""
    numbers = np.sort(rows.numbers)
    outputs = np.empty((len(numbers), LANES), np.float32)
    for block in rows.blocks():
        of_block = np.empty((len(block.spans), LANES), np.float32)
        write_outputs(block, problem.weights, problem.settings.bias, n_known, of_block)
        outputs[np.searchsorted(numbers, block.spans[:, ROW])] = of_block
    return outputs
