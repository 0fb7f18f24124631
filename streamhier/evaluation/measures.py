"""The measures of `docs/evaluation.md`, summed over batches of documents."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.ancestors import count_ancestors
from streamhier.sparse import I64, Bools, Lists, Ranking, group_by, owners_of

PRECISION_RANKS = (1, 3, 5)
NDCG_RANKS = (1, 3, 5, 10, 20)
F1_RANK = 5


def is_among(labels: Lists, others: Lists) -> Bools:
    """For each label, whether the same document has it in `others`."""
    keys = [owners_of(lists.offsets).astype(np.int64) << 32 | lists.items for lists in (labels, others)]
    return np.isin(keys[0], keys[1], assume_unique=True, kind="sort")


def ratio(numerators: NDArray | float, denominators: NDArray | float, empty: float = 0.0) -> NDArray:
    """The quotients, with `empty` where the denominator is 0."""
    out = np.full(np.shape(numerators), empty)
    return np.divide(numerators, denominators, out=out, where=np.not_equal(denominators, 0))


def ranked_measures(n_true: I64, predicted: Lists, is_hit: Bools) -> dict[str, NDArray]:
    """Return each document's value of the measures that look at the first k labels."""
    owners = owners_of(predicted.offsets)[is_hit]
    ranks = np.flatnonzero(is_hit) - predicted.offsets[owners]
    discounts = 1 / np.log2(2 + np.arange(max(NDCG_RANKS)))
    ideal_gains = np.concatenate(([0], discounts.cumsum()))

    def n_hits(k: int) -> NDArray:
        return np.bincount(owners[ranks < k], minlength=len(n_true))

    def gains(k: int) -> NDArray:
        return np.bincount(owners[ranks < k], discounts[ranks[ranks < k]], minlength=len(n_true))

    return {
        **{f"p@{k}": n_hits(k) / k for k in PRECISION_RANKS},
        **{f"ndcg@{k}": ratio(gains(k), ideal_gains[np.minimum(n_true, k)]) for k in NDCG_RANKS},
        f"f1@{F1_RANK}": ratio(2 * n_hits(F1_RANK), n_true + np.minimum(np.diff(predicted.offsets), F1_RANK)),
    }


class Measures:
    """Takes true and predicted labels, each distinct within a document.

    Indices from `taxonomy.n_categories` on stand for labels that the taxonomy lacks. They count like any other.
    """

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.parents = group_by(taxonomy.children, taxonomy.parents, taxonomy.n_categories)
        self.n_documents = 0
        self.sums: dict[str, float] = defaultdict(float)  # of the measures that are means over documents
        self.counts = np.zeros((3, taxonomy.n_categories), np.int64)  # by category: true, predicted, and both

    def add(self, truth: Lists, ranking: Ranking) -> None:
        predicted = Lists(ranking.offsets, ranking.categories)
        self.widen(1 + max(truth.items.max(initial=-1), predicted.items.max(initial=-1)))
        is_hit = is_among(predicted, truth)
        for counts, labels in zip(self.counts, (truth.items, predicted.items, predicted.items[is_hit]), strict=True):
            np.add.at(counts, labels, 1)

        n_documents, owners = len(truth.offsets) - 1, owners_of(predicted.offsets)[is_hit]
        n_hits = np.bincount(owners, minlength=n_documents)
        n_labels = np.diff(truth.offsets) + np.diff(predicted.offsets)
        n_shared, n_summed = np.empty((2, n_documents), np.int32)
        count_ancestors(self.parents, truth, predicted, n_shared, n_summed)
        self.n_documents += n_documents
        self.sums["acc"] += ratio(n_hits, n_labels - n_hits, empty=1.0).sum()
        self.sums["ebf"] += ratio(2 * n_hits, n_labels, empty=1.0).sum()
        self.sums["hf"] += ratio(2 * n_shared, n_summed, empty=1.0).sum()
        for name, values in ranked_measures(np.diff(truth.offsets), predicted, is_hit).items():
            self.sums[name] += values.sum()

    def widen(self, n_labels: int) -> None:
        """Make room for labels that the taxonomy lacks. They have no parents."""
        if (n_new := n_labels - self.counts.shape[1]) > 0:
            self.counts = np.pad(self.counts, ((0, 0), (0, n_new)))
            self.parents = Lists(np.pad(self.parents.offsets, (0, n_new), "edge"), self.parents.items)

    def result(self) -> dict[str, float]:
        n_true, n_predicted, n_hits = self.counts.sum(axis=1)
        true, predicted, hits = self.counts[:, self.counts[0] > 0]
        macro_precision, macro_recall = (ratio(ratio(hits, n).sum(), len(true)) for n in (predicted, true))
        result = {
            "acc": self.mean("acc"),
            "ebf": self.mean("ebf"),
            "lbmaf": ratio((2 * hits / (true + predicted)).sum(), len(true)),
            "lbmif": ratio(2 * n_hits, n_true + n_predicted),
            "hf": self.mean("hf"),
            "kaggle_maf": ratio(2 * macro_precision * macro_recall, macro_precision + macro_recall),
            **{f"p@{k}": self.mean(f"p@{k}") for k in PRECISION_RANKS},
            **{f"ndcg@{k}": self.mean(f"ndcg@{k}") for k in NDCG_RANKS},
            f"f1@{F1_RANK}": self.mean(f"f1@{F1_RANK}"),
            "precision": ratio(n_hits, n_predicted),
            "recall": ratio(n_hits, n_true),
            "mean_labels": ratio(n_predicted, self.n_documents),
        }
        return {name: float(value) for name, value in result.items()}

    def mean(self, name: str) -> NDArray:
        return ratio(self.sums[name], self.n_documents)
