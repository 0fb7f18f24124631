"""Prediction's memory, as plain arithmetic. No choice made here changes a prediction."""

from dataclasses import dataclass

from streamhier.errors import MemoryLimitError
from streamhier.memory import MB, Limit, format_size
from streamhier.store.group import GroupReader

WEIGHT_BYTES = 6
WINDOW_WEIGHTS = 1 << 20  # read at a time when the model is not in memory, unless one task has more
READING_BYTES = 30 * MB  # the readers' and writers' own buffers
MIN_BATCH_BYTES = 8 * MB
NONZERO_BYTES = 24  # of a matrix on its way: the user's ids, ours, the values, and their copies
NUMERIC_GROWTH, TEXT_GROWTH, MOST_GROWTH = 10, 20, 30  # a batch's memory over the input that it is read from


def document_bytes(n_candidates: int, beam: int, n_trees: int) -> int:
    """What ranking one document takes, besides its features."""
    return 32 * max(beam, n_candidates) + (28 * n_trees + 100) * n_candidates + 64


def searcher_bytes(n_features: int, n_categories: int, largest_task: int) -> int:
    """One thread's tables, and its window on the weights."""
    table = 4 * n_features + 64 * min(largest_task, n_features)
    return table + 4 * n_categories + WEIGHT_BYTES * max(WINDOW_WEIGHTS, largest_task) + 6 * MB


@dataclass(frozen=True)
class Budget:
    n_threads: int
    loads_weights: bool
    batch_bytes: int  # for one batch, of which there is one for each thread and one being read
    longest_document: int | None = None  # in bytes of input

    @classmethod
    def of(cls, model: GroupReader, limit: Limit, n_threads: int) -> "Budget":
        facts = model.facts
        tables = (
            2 * model.n_bytes("taxonomy/")
            + model.n_bytes("forest/")
            + model.n_bytes("centroids/")
            + 30 * facts["n_nodes"]
            + 28 * facts["n_features"]
        )
        searcher = searcher_bytes(facts["n_features"], facts["n_categories"], facts["largest_task"])
        spare = limit.spare(tables + READING_BYTES + searcher + 2 * MIN_BATCH_BYTES, "predict with this model")
        n_more = min(n_threads - 1, spare // (searcher + 3 * MIN_BATCH_BYTES))
        spare -= n_more * (searcher + MIN_BATCH_BYTES)
        weights = WEIGHT_BYTES * facts["n_weights"]
        loads_weights = weights <= 0.7 * spare
        # Each batch unpacks much of the model, and may read it too, so a larger model calls for larger batches.
        wanted = max(32 * MB, weights // 2 if loads_weights else 2 * weights)
        share = MIN_BATCH_BYTES + (spare - loads_weights * weights) // (2 + n_more)
        return cls(1 + n_more, loads_weights, min(wanted, share), share // MOST_GROWTH)

    def input_bytes(self, is_text: bool) -> int:
        """How much of the input makes one batch."""
        return self.batch_bytes // (TEXT_GROWTH if is_text else NUMERIC_GROWTH)

    def check_document(self, n_bytes: int) -> None:
        if self.longest_document is not None and n_bytes > self.longest_document:
            raise MemoryLimitError(f"a document of {format_size(n_bytes)} or more needs a larger --mem-limit")
