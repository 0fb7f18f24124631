"""What follows from how often labels occur in training: their weights, and the head, the torso and the tail."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamhier.evaluation.measures import Measures
from streamhier.evaluation.names import keys_at
from streamhier.evaluation.propensities import inverse_propensities
from streamhier.evaluation.ranks import Placed, mean_of, plain_terms, weighted_terms
from streamhier.sparse import F64, U8, Lists, Ranking, is_among, only_items

GROUPS = "head", "torso", "tail"


class Frequencies(NamedTuple):
    """Labels past the end of `document_counts` have no training document."""

    document_counts: NDArray
    n_documents: int

    def weights(self, a: float, b: float) -> F64:
        """Return the labels' inverse propensities, and last that of all further labels."""
        return inverse_propensities(np.append(self.document_counts, 0), self.n_documents, a, b)

    def groups(self) -> U8:
        """Return each label's place in GROUPS, and last that of all further labels.

        From the commonest down, each group has a third of the training set's labels. Equal counts stay together.
        """
        values, places, sizes = np.unique(-np.append(self.document_counts, 0), return_inverse=True, return_counts=True)
        uses = -values.astype(np.int64) * sizes
        groups = len(GROUPS) * (uses.cumsum() - uses) // max(1, uses.sum())
        return np.minimum(groups, len(GROUPS) - 1).astype(np.uint8)[places]


class ByFrequency:
    """The measures at k with only one group's true labels, over the documents that have any."""

    def __init__(self, measures: Measures, frequencies: Frequencies) -> None:
        self.measures, self.document_counts, self.groups = measures, frequencies.document_counts, frequencies.groups()
        self.sums: list[dict[str, NDArray]] = [defaultdict(lambda: np.zeros(())) for _ in GROUPS]

    def add(self, truth: Lists, ranking: Ranking) -> None:
        predicted, ranks = Lists(ranking.offsets, ranking.categories), self.measures.ranks
        for group, sums in enumerate(self.sums):
            theirs = only_items(truth, self.groups.take(truth.items, mode="clip") == group)
            hits = Placed.of(theirs, predicted, is_among(predicted, theirs))
            terms = plain_terms(hits, ranks) | weighted_terms(theirs, hits, ranks, self.measures.weights)
            for name, values in (terms | {"n_documents": hits.n_true > 0}).items():
                sums[name] += values.sum()

    def result(self, unknown: Collection[str]) -> dict[str, dict[str, Any]]:
        """Return each group's sizes and measures. Those that are `unknown`, or have no true label, are None."""
        measures, found = self.measures, {}
        groups = self.groups.take(np.arange(measures.counts.shape[1]), mode="clip")
        for group, (name, sums) in enumerate(zip(GROUPS, self.sums, strict=True)):
            counts, sizes = measures.counts[:, groups == group], self.document_counts[self.groups[:-1] == group]
            totals = sums | {key: terms.sum() for key, terms in measures.category_terms(counts).items()}
            found[name] = {
                "n_trained_labels": int(np.count_nonzero(sizes)),
                "most_documents": int(sizes.max(initial=0)),
                "n_true": int(counts[0].sum()),
            } | {
                key: float(mean_of(key, totals)) if counts[0].any() and key not in unknown else None
                for key in keys_at(measures.ranks)
            }
        return found
