"""Reading just those pages of a large task's stored weights that hold a few documents' features."""

import numpy as np

from streamhier.prediction.budget import PAGE_WEIGHTS
from streamhier.sparse import I16, I32, LANES, U32, Rows
from streamhier.store.model import StoredModel
from streamhier.store.weights import Readers


class WeightReader:
    """One thread's reader of a model's weights. It learns a task's pages when it first reads the task."""

    def __init__(self, model: StoredModel) -> None:
        self.weights, self.offsets = model.weights, model.tasks.offsets
        self.readers: Readers = {}
        self.first_keys: dict[int, U32] = {}  # of a task's pages, but for the first page

    def read(self, keys: U32, values: I16, start: int, stop: int) -> int:
        """Put a range of the model's weights at the start of both arrays, and return its length."""
        self.weights.read_into(keys[: stop - start], values[: stop - start], self.offsets, start, self.readers)
        return stop - start

    def read_pages(self, keys: U32, values: I16, task: int, rows: Rows, documents: I32) -> int:
        """As `read`, for a task's weights of these documents' features and the constant one, among others."""
        start, stop = self.offsets[task : task + 2].tolist()
        if task not in self.first_keys:
            n_read = self.read(keys, values, start, stop)
            self.first_keys[task] = keys[PAGE_WEIGHTS:n_read:PAGE_WEIGHTS].copy()
            return n_read
        own = [rows.features[rows.offsets[document] : rows.offsets[document + 1]] for document in documents]
        features = np.concatenate([*own, [self.weights.n_features]])
        ends = np.add.outer(LANES * features, [0, LANES - 1]).astype(np.uint32)  # each feature's lowest and highest key
        starts = start + PAGE_WEIGHTS * np.unique(np.searchsorted(self.first_keys[task], ends, "right"))
        lengths = np.minimum(stop - starts, PAGE_WEIGHTS)
        n_read = int(lengths.sum())
        self.weights.read_spans(keys[:n_read], values[:n_read], self.offsets, starts, lengths, self.readers)
        return n_read
