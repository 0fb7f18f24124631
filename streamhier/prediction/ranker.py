"""Ranking the labels of a batch of documents with all of a model's trees and its other evidence."""

from collections.abc import Iterator

import numpy as np

from streamhier.evidence.network import logits_of
from streamhier.evidence.source import Leaves, Queries
from streamhier.evidence.sources import Evidence, slices_of
from streamhier.kernels.basics.spans import taken_spans
from streamhier.kernels.evidence.candidates import merge_trees, rank_by_probability
from streamhier.kernels.trees.descent import Best, Overrides, empty_best
from streamhier.prediction.search import NO_OVERRIDES, Searcher, rule_of
from streamhier.prediction.verdicts import overruled, verdicts_on
from streamhier.sparse import (
    F32,
    I64,
    Bools,
    F32Matrix,
    Lists,
    Ranking,
    Rows,
    Strings,
    joined,
    marked,
    offsets_of,
)

MANY_TEXTS, SHORT_TEXT = 5000, 1 << 14  # in a batch; in bytes


def is_filled(best: Best) -> np.ndarray:
    return np.arange(best.nodes.shape[1]) < best.counts[:, None]


def ranking_of(best: Best) -> Ranking:
    if len(best.counts) == 1:  # for one document, the number of NumPy calls is what takes time
        count = int(best.counts[0])
        return Ranking(np.array([0, count]), best.nodes[0, :count], best.scores[0, :count])
    filled = is_filled(best)
    return Ranking(offsets_of(best.counts), best.nodes[filled], best.scores[filled])


def likeliest(candidates: Lists, logits: F32, n_labels: int) -> Ranking:
    """Return each document's best candidates, with their probabilities."""
    best = empty_best(len(candidates.offsets) - 1, n_labels)
    rank_by_probability(candidates, logits, best)
    return ranking_of(best)


class Ranker:
    """Ranks on one thread. With `top_k`, no rule may stop a document short of that many labels."""

    def __init__(
        self, searcher: Searcher, evidence: Evidence, is_allowed: Bools, n_labels: int, top_k: int | None = None
    ) -> None:
        """`is_allowed` has the categories that may be given. The searcher's graph leads only to such."""
        self.searcher, self.evidence, self.is_allowed = searcher, evidence, is_allowed
        self.model, self.n_labels = searcher.model, n_labels
        settings = self.model.settings
        self.rule = rule_of(settings, follows_all=top_k is not None)
        self.n_needed = top_k or 1
        self.beam = max(settings.beam, top_k or 0, n_labels // 2)

    def rank(self, rows: Rows, texts: Strings | None) -> Ranking:
        return self.rank_descended(self.descend(rows, texts))

    def rank_descended(self, batch: Queries) -> Ranking:
        network, verdicts = self.evidence.network, self.model.verdicts
        if network is None:
            ranking = ranking_of(batch.merged)
        else:
            order = self.alike_together(batch)
            examined = map(self.evidence.examine, slices_of(batch, order))
            ranking = joined(
                [likeliest(found, logits_of(network, inputs), self.n_labels) for found, inputs in examined]
            )
            ranking = (
                ranking if order is None else Ranking(*taken_spans(ranking.offsets, np.argsort(order), *ranking[1:]))
            )
        if verdicts and batch.texts:
            return overruled(ranking, verdicts_on(verdicts, batch.texts), self.is_allowed)
        return ranking

    def alike_together(self, batch: Queries) -> I64 | None:
        """Return an order of many short texts in which neighbours share candidates, which then stay in the cache."""
        n_documents, texts = len(batch.merged.counts), batch.texts
        if n_documents < MANY_TEXTS or not texts or np.diff(texts.offsets).max() > SHORT_TEXT or batch.stored:
            return None
        forest, places = self.model.forest, np.zeros(len(self.is_allowed) + 1, np.int32)
        places[forest.categories[forest.children.items]] = np.arange(len(forest.children.items))
        return np.argsort(places.take(batch.merged.nodes[:, 0], mode="clip"), kind="stable")

    def examine(self, batch: Queries) -> Iterator[tuple[Lists, F32Matrix]]:
        """Yield the documents' candidates and their inputs, for a few documents at a time."""
        return map(self.evidence.examine, slices_of(batch))

    def descend(self, rows: Rows, texts: Strings | None, overrides: Overrides = NO_OVERRIDES) -> Queries:
        """Return the documents with the leaves that they reach."""
        forest = self.model.forest
        trees = [self.search_tree(rows, root, overrides) for root in forest.roots]
        categories = [np.where(is_filled(best), forest.categories.take(best.nodes, mode="clip"), -1) for best in trees]
        if len(trees) == 1:
            leaves, merged = Leaves(categories[0], *trees[0][1:3]), trees[0]._replace(nodes=categories[0])
        else:
            scores, outputs = np.hstack([best.scores for best in trees]), np.hstack([best.outputs for best in trees])
            leaves, merged = Leaves(np.hstack(categories), scores, outputs), empty_best(len(scores), self.n_labels)
            merge_trees(leaves.categories, scores, len(trees), self.evidence.zeros.floats(len(self.is_allowed)), merged)
        return Queries(rows, texts, leaves, merged, self.is_allowed, self.evidence.zeros)

    def search_tree(self, rows: Rows, root: int, overrides: Overrides) -> Best:
        if not self.searcher.graph.is_allowed[root] or not len(self.model.forest.children.items):
            return empty_best(len(rows.offsets) - 1, self.n_labels)
        found = self.searcher.search(rows, root, self.rule, self.beam, self.n_labels, overrides)
        is_short = found.counts < self.n_needed
        if is_short.any():  # descend again, keeping the most confident nodes whatever the rule says
            rule = rule_of(self.model.settings, follows_all=True)._replace(floor=0.0)
            again = self.searcher.search(marked(rows, is_short), root, rule, self.beam, self.n_needed)
            for ours, theirs in zip(found[:3], again[:3], strict=True):
                ours[is_short, : self.n_needed] = theirs
            found.counts[is_short] = again.counts
        return found
