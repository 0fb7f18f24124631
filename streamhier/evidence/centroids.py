"""Centroids as evidence: how like the sum of a label's documents a document is."""

import numpy as np

from streamhier.evidence.source import Examples, Queries, Source, SourceFindings
from streamhier.kernels.candidates import describe_likeness
from streamhier.sparse import I32, F32Matrix, Lists, Rows
from streamhier.store.model import Arrays


class Centroids(Source):
    inputs = ("cosine", "share_of_best")

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        super().__init__(arrays, document_counts, n_features)
        self.centroids = Rows(**arrays)

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        return examples.centroids()._asdict()

    def examine(self, batch: Queries) -> SourceFindings:
        def describe(candidates: Lists, inputs: F32Matrix) -> None:
            describe_likeness(candidates, batch.rows, self.centroids, batch.zeros.floats(self.n_features), inputs)

        return SourceFindings(None, describe)

    def cosine(self, row: Rows, category: int) -> float | None:
        """Return the cosine of one row to a category's centroid, or None if it has none."""
        span = slice(*self.centroids.offsets[category : category + 2])
        if span.start == span.stop:
            return None
        _, ours, theirs = np.intersect1d(self.centroids.features[span], row.features, return_indices=True)
        return float((self.centroids.values[span][ours] * row.values[theirs]).sum() / (np.linalg.norm(row.values) or 1))
