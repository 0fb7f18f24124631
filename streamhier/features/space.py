"""The feature space: which features a model knows, their numbers, and their weighting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamhier.config import Settings
from streamhier.kernels.rows import weigh
from streamhier.kernels.table import build_slots, find_places
from streamhier.sparse import F32, I32, U64, Documents, Rows, only_items


def idf_of(counts: I32, n_documents: int, settings: Settings) -> F32:
    """Return the idf of features that this many of the documents have. One that none has gets 0."""
    idf = 1 + np.log((settings.idf_smoothing + n_documents) / (settings.idf_smoothing + counts))
    return (idf**settings.idf_power * (counts > 0)).astype(np.float32)


@dataclass(frozen=True)
class FeatureSpace:
    """A feature's key is its id, and its number is its place in `ids`."""

    text: dict[str, Any] | None  # the tokeniser's settings; None for numeric documents
    weighting: str
    ids: U64  # the user's numbers, or the hashes of terms
    idf: F32
    n_shared: int  # the features from this number on had one training document at most

    @classmethod
    def fit(
        cls, text: dict[str, Any] | None, ids: U64, counts: I32, n_documents: int, settings: Settings
    ) -> "FeatureSpace":
        """Return the space of these features, given how many of the documents have each.

        Frequent features come first, so that the weights in most use share pages and stay in the cache.
        """
        order = np.argsort(-counts, kind="stable")
        idf = idf_of(counts[order], n_documents, settings)
        return cls(text, settings.weighting, ids[order], idf, int(np.count_nonzero(counts > 1)))

    def extended(self, ids: U64, counts: I32, n_documents: int, settings: Settings) -> "FeatureSpace":
        """Return this space with those of the features appended that it lacks. The others keep number and idf."""
        is_new = (self.numbers_of(ids) < 0) & (counts > 0)
        all_ids = np.append(self.ids, ids[is_new])
        idf = np.append(self.idf, idf_of(counts[is_new], n_documents, settings))
        return FeatureSpace(self.text, self.weighting, all_ids, idf, self.n_shared)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def slots(self) -> I32:
        return build_slots(self.ids, len(self.ids))

    def numbers_of(self, ids: U64) -> I32:
        """Return each id's number, or -1. The table that this builds is not kept."""
        return find_places(build_slots(self.ids, len(self.ids)), self.ids, ids)

    def weigh(self, rows: Rows) -> None:
        """Turn the raw values of rows in our numbers into weights, in place."""
        if self.weighting == "tfidf":
            weigh(rows, self.idf)

    def rows_of(self, documents: Documents) -> Rows:
        """Return the documents' weighted rows, without the features that are not in this space."""
        features = find_places(self.slots, self.ids, documents.features)
        rows = only_items(Rows(documents.offsets, features, documents.values), features >= 0)
        self.weigh(rows)
        return rows
