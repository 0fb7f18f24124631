"""Adjusting a task's stored weights w₀ to new documents alone.

It minimises ½‖w − w₀‖² + C Σ loss over those documents. That is one block step of dual coordinate ascent on all of the
node's documents, with the dual variables of the old ones left as they are.
"""

from typing import NamedTuple

import numpy as np

from streamhier.config import Settings
from streamhier.kernels.solver.weights import merge_weights, spread_weights, take_weights
from streamhier.solver.dcasvm import fit_dcasvm
from streamhier.sparse import I16, I32, U16, U32, F32Matrix
from streamhier.training.solving.nodes import NodeData
from streamhier.training.solving.tasks import exponent_for

# In a full solve the old documents push back. These two stand in for that.
BIAS_DAMPING = 1024.0  # the constant feature is that much smaller, so its weight stays
COST_SHARE = 0.2  # of C. On validation data a larger one changed more answers, and made none better


class TaskWeights(NamedTuple):
    keys: U32
    values: I16
    exponent: int


class Adjustment(NamedTuple):
    """What a task's weights become for some features."""

    old: TaskWeights
    features: I32  # ascending
    weights: F32Matrix  # a row for each of those
    exponent: int
    smallest: float  # of the weights that are kept

    def merged(self) -> TaskWeights:
        """Return all of the task's weights."""
        old, room = self.old, len(self.old.keys) + self.weights.size
        keys, values, step = np.empty(room, np.uint32), np.empty(room, np.int16), 2.0**self.exponent
        n_kept = merge_weights(
            old.keys, old.values, 2.0**old.exponent, self.features, self.weights, self.smallest, step, keys, values
        )
        return TaskWeights(keys[:n_kept], values[:n_kept], self.exponent)

    def own(self) -> TaskWeights:
        """Return the weights of these features alone."""
        keys, values = np.empty(self.weights.size, np.uint32), np.empty(self.weights.size, np.int16)
        n_kept = take_weights(self.weights, self.features, self.smallest, 2.0**self.exponent, keys, values)
        return TaskWeights(keys[:n_kept].copy(), values[:n_kept].copy(), self.exponent)


def adjusted(
    old: TaskWeights,
    data: NodeData,
    signs: U16,
    n_lanes: int,
    seed: int,
    settings: Settings,
    n_features: int,
    min_weight: float,
) -> Adjustment:
    """Return what the step changes. `settings` are those that `damped` gives."""
    problem = data.problem(settings, signs, (1 << n_lanes) - 1, seed)
    features, weights = np.append(data.vocabulary, np.int32(n_features)), problem.weights
    spread_weights(old.keys, old.values, 2.0**old.exponent, features, weights)
    before = weights.copy()
    weights[-1] *= BIAS_DAMPING
    fit_dcasvm(problem, data.rows, False)
    weights[-1] = before[-1]
    exponent = max(old.exponent, exponent_for(weights, min_weight))
    is_changed = (weights != before).any(axis=1)
    del before
    return Adjustment(old, features[is_changed], weights[is_changed], exponent, max(min_weight, 2.0 ** (exponent - 1)))


def damped(settings: Settings) -> Settings:
    """Return the settings under which a task is adjusted."""
    return settings.model_copy(update={"bias": settings.bias / BIAS_DAMPING, "c": settings.c * COST_SHARE})
