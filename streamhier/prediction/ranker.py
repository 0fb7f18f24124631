"""Ranking the labels of a batch of weighted rows with all of a model's trees."""

from typing import NamedTuple

import numpy as np

from streamhier.kernels.calibration import describe, describe_likeness, merge_trees, rank_by_probability
from streamhier.kernels.descent import Best, Overrides
from streamhier.prediction.search import NO_OVERRIDES, Searcher, empty_best, rule_of
from streamhier.sparse import I32, LANES, F32Matrix, I32Matrix, Ranking, Rows, offsets_of


class Proposals(NamedTuple):
    """For each document, the leaves of all trees side by side."""

    categories: I32Matrix  # -1 where a tree found no more
    scores: F32Matrix
    outputs: F32Matrix


def is_filled(best: Best) -> np.ndarray:
    return np.arange(best.nodes.shape[1]) < best.counts[:, None]


def ranking_of(best: Best) -> Ranking:
    if len(best.counts) == 1:  # for one document, the number of NumPy calls is what takes time
        count = int(best.counts[0])
        return Ranking(np.array([0, count]), best.nodes[0, :count], best.scores[0, :count])
    filled = is_filled(best)
    return Ranking(offsets_of(best.counts), best.nodes[filled], best.scores[filled])


class Ranker:
    """One thread's means to rank. With `top_k`, no rule may stop a document short of that many labels."""

    def __init__(self, searcher: Searcher, n_labels: int, top_k: int | None = None) -> None:
        self.searcher, self.model, self.n_labels = searcher, searcher.model, n_labels
        settings = self.model.settings
        self.rule = rule_of(settings, follows_all=top_k is not None)
        self.n_needed = top_k or 1
        self.beam = max(settings.beam, top_k or 0, n_labels // 2)
        self.totals = np.zeros(len(self.model.document_counts) * (len(self.model.forest.roots) > 1), np.float32)

    def rank(self, rows: Rows) -> Ranking:
        proposals = self.propose(rows)
        merged = self.merge(proposals)
        if self.model.calibration:
            inputs = self.describe(rows, proposals, merged, self.model.document_counts)
            rank_by_probability(self.model.calibration.network, inputs, merged)
        return ranking_of(merged)

    def propose(self, rows: Rows, overrides: Overrides = NO_OVERRIDES) -> Proposals:
        forest = self.model.forest
        trees = [self.search_tree(rows, root, overrides) for root in forest.roots]
        categories = [np.where(is_filled(best), forest.categories.take(best.nodes, mode="clip"), -1) for best in trees]
        if len(trees) == 1:
            return Proposals(categories[0], trees[0].scores, trees[0].outputs)
        return Proposals(
            np.hstack(categories),
            np.hstack([best.scores for best in trees]),
            np.hstack([best.outputs for best in trees]),
        )

    def search_tree(self, rows: Rows, root: int, overrides: Overrides) -> Best:
        found = self.searcher.search(rows, root, self.rule, self.beam, self.n_labels, overrides)
        is_short = found.counts < self.n_needed
        if is_short.any():  # descend again, keeping the most confident nodes whatever the rule says
            lengths, offsets = np.diff(rows.offsets), rows.offsets
            is_item, items = np.repeat(is_short, lengths), slice(offsets[0], offsets[-1])
            short = Rows(offsets_of(lengths[is_short]), rows.features[items][is_item], rows.values[items][is_item])
            rule = rule_of(self.model.settings, follows_all=True)._replace(floor=0.0)
            again = self.searcher.search(short, root, rule, self.beam, self.n_needed)
            for ours, theirs in zip(found[:3], again[:3], strict=True):
                ours[is_short, : self.n_needed] = theirs
            found.counts[is_short] = again.counts
        return found

    def merge(self, proposals: Proposals) -> Best:
        """Categories, where `Best` usually holds nodes."""
        n_trees = len(self.model.forest.roots)
        if n_trees == 1:
            counts = (proposals.categories >= 0).sum(axis=1, dtype=np.int32)
            return Best(proposals.categories, proposals.scores, proposals.outputs, counts)
        merged = empty_best(len(proposals.categories), self.n_labels)
        merge_trees(proposals.categories, proposals.scores, n_trees, self.totals, merged)
        return merged

    def describe(self, rows: Rows, proposals: Proposals, merged: Best, document_counts: I32) -> F32Matrix:
        inputs = np.empty((merged.counts.sum(), LANES), np.float32)
        describe(merged, *proposals, len(self.model.forest.roots), document_counts, rows.offsets, inputs)
        if self.model.centroids:
            describe_likeness(merged, rows, self.model.centroids, document_counts, self.searcher.zeros, inputs)
        return inputs
