"""Writing the features of numeric documents. Every id is kept, and numbered when first seen."""

import numpy as np

from streamhier.errors import InputError
from streamhier.formats.options import MOST_FEATURES
from streamhier.ingestion.budget import IngestBudget
from streamhier.kernels.ingest import number_features
from streamhier.kernels.table import build_slots
from streamhier.sparse import I32, U64, Documents
from streamhier.store.corpus_parts import ListWriter

FEATURE_BYTES = 24  # an id, a count and two slots; and the old ids, for half as many, while the table grows


class AllFeatures:
    """Writes rows as they come, and numbers their features in a hash table."""

    def __init__(self, rows: ListWriter, budget: IngestBudget) -> None:
        self.rows, self.budget = rows, budget
        self.ids, self.counts, self.slots = np.empty(0, np.uint64), np.empty(0, np.int32), np.empty(0, np.int32)
        self.n_features = self.n_dropped = 0

    def grow(self) -> None:
        if self.n_features == MOST_FEATURES:
            raise InputError(f"the documents have more than {MOST_FEATURES:,} distinct features, which is the limit")
        capacity = min(max(1 << 12, 2 * self.n_features), MOST_FEATURES)
        self.budget.hold("distinct features", FEATURE_BYTES * capacity)
        del self.slots
        self.slots = build_slots(self.ids, capacity)
        ids, self.ids = self.ids, np.empty(capacity, np.uint64)
        self.ids[: len(ids)] = ids
        del ids
        self.counts = np.pad(self.counts, (0, capacity - len(self.counts)))

    def add(self, documents: Documents) -> None:
        places, start = np.empty(len(documents.features), np.int32), 0
        while start < len(places):
            if self.n_features == len(self.ids):
                self.grow()
            n_done, self.n_features = number_features(
                self.slots, self.ids, self.counts, self.n_features, documents.features[start:], places[start:]
            )
            start += n_done
        self.rows.append(documents.offsets, places, documents.values)

    def finish(self) -> tuple[U64, I32]:
        """Return the features' ids, and how many documents have each."""
        return self.ids[: self.n_features], self.counts[: self.n_features]
