"""What an update does with each task: keep its weights, adjust them to the new documents, or solve it anew."""

from typing import NamedTuple

import numpy as np

from streamhier.sparse import I32, I64, LANES, U64, Bools, offsets_of
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.model import StoredModel
from streamhier.training.finishing.commit import History
from streamhier.training.planning.fingerprints import lane_digests, task_fingerprints
from streamhier.training.planning.plan import TASK_COST, groups_of
from streamhier.updating.model.forest import EditedForest, sums_under

# Sizes count a document once for each of its labels under the node.
NOTICED_SHARE = 0.001  # of a node. From such a change on it is solved anew, the smallest first, as far as this allows:
FREE_NONZEROS = 30_000_000  # summed over those tasks; a second or two of one core
READING_SHARE = 0.5  # of the corpus's non-zeros, which count against that if nothing else has the corpus read
STALE_SHARE = 0.2  # of a node, that may come or go before it is solved anew
LOST_SHARE = 0.2  # of one child: adjusting cannot take a document back, so such a loss has its task solved anew


class TaskChanges(NamedTuple):
    """An entry for each task of the new forest, in the order of the stored weights."""

    nodes: I32
    groups: I32
    near: I64  # the old task in whose place it stands, or the number of old tasks if its node had none
    is_solved: Bools
    is_adjusted: Bools
    history: History


def cheapest(is_wanted: Bools, costs: np.ndarray, allowance: float) -> Bools:
    """Return the cheapest of the wanted tasks, as many as the allowance pays for."""
    wanted = np.flatnonzero(is_wanted)
    order = wanted[np.argsort(costs[wanted], kind="stable")]
    is_chosen = np.zeros(len(costs), bool)
    is_chosen[order[np.cumsum(costs[order] + TASK_COST) <= allowance]] = True
    return is_chosen


def task_changes(
    old: StoredModel,
    before: History,
    new: EditedForest,
    digests: U64,
    counts: I32,
    added: I32,
    corpus: CorpusFacts,
    can_adjust: bool,
    erases: bool,
    with_rejections: list[int],
) -> TaskChanges:
    """Decide for each task. `digests` are those of each node's documents.

    `counts` has each label's documents, and `added` those of them that are new to it. If it `erases`, every task is
    solved whose weights may still hold something of a removed document. Adjusting knows nothing of
    rejections, so the nodes `with_rejections` are solved if they are touched.
    """
    forest, n_old = new.forest, len(old.tasks.nodes)
    old_counts = np.bincount(old.tasks.nodes, minlength=old.forest.n_nodes + 1)  # the last stands for a new node
    old_firsts = np.full(len(old_counts), n_old)
    starts = np.flatnonzero(np.diff(old.tasks.nodes, prepend=-1))
    old_firsts[old.tasks.nodes[starts]] = starts
    branching = np.flatnonzero(forest.n_children > 1).astype(np.int32)
    branching = branching[np.argsort(old_firsts[new.origins[branching]], kind="stable")]
    places, groups = groups_of(forest, branching)
    nodes = branching[places]
    origins = new.origins[nodes]
    near = old_firsts[origins] + np.minimum(groups, np.maximum(old_counts[origins] - 1, 0))

    def of_old(values: np.ndarray) -> np.ndarray:
        return np.append(values, values.dtype.type(0))[near]

    old_groups = (np.arange(n_old) - old_firsts[old.tasks.nodes]).astype(np.int32)
    old_lanes = lane_digests(old.forest, before.node_keys, old.tasks.nodes, old_groups)
    has_same_lanes = of_old(old_lanes) == lane_digests(forest, new.keys, nodes, groups)
    fingerprints = task_fingerprints(forest, new.keys, digests, nodes, groups, old.settings)
    is_touched = ~has_same_lanes | (fingerprints != of_old(before.fingerprints))

    old_sizes = np.append(sums_under(old.forest, old.document_counts[old.forest.categories]), 0)[new.origins]
    sizes, gains = sums_under(forest, counts[forest.categories]), sums_under(forest, added[forest.categories])
    losses = np.maximum(old_sizes + gains - sizes, 0)
    n_changed = of_old(before.n_changed) + is_touched * np.maximum(gains + losses, 1)[nodes]
    n_shrunk = offsets_of((losses > LOST_SHARE * old_sizes)[forest.children.items])
    first_edges = forest.children.offsets[nodes] + LANES * groups
    stop_edges = np.minimum(first_edges + LANES, forest.children.offsets[nodes + 1])
    is_solved = is_touched & (
        ~has_same_lanes
        | (of_old(old.tasks.passing) > 0)  # an edge that always passed has no weights to adjust
        | (n_changed > STALE_SHARE * sizes[nodes])
        | (n_shrunk[stop_edges] > n_shrunk[first_edges])
        | np.isin(nodes, with_rejections)
        | (not can_adjust)
    )
    is_solved |= erases & (n_changed > 0)
    allowance = FREE_NONZEROS - READING_SHARE * corpus.n_nonzeros * (not is_solved.any())
    is_noticed = is_touched & (n_changed >= NOTICED_SHARE * sizes[nodes])
    is_solved |= cheapest(is_noticed, sizes[nodes] * corpus.n_nonzeros / corpus.n_documents, allowance)
    history = History(new.keys, fingerprints, np.where(is_solved, 0, n_changed).astype(np.int32))
    return TaskChanges(nodes, groups, near, is_solved, is_touched & ~is_solved & (gains[nodes] > 0), history)
