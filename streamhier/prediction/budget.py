"""Prediction's memory, as plain arithmetic. No choice made here changes a prediction."""

from dataclasses import dataclass

from streamhier.errors import MemoryLimitError
from streamhier.evidence.budget import examining_bytes
from streamhier.evidence.sources import sources_named
from streamhier.formats.budget import Room
from streamhier.memory import BASE_BYTES, MB, Limit, format_size
from streamhier.store.model import LARGE_ARRAYS
from streamhier.store.model_facts import ModelStore

WEIGHT_BYTES = 6
WINDOW_WEIGHTS = 1 << 20  # read at a time when the model is not in memory, unless one task has more
PAGE_WEIGHTS = 1 << 9  # read for one feature of a large task, when there are few documents
READING_BYTES, READER_BYTES = 30 * MB, 20 * MB  # the readers' and writers' own buffers, and what of that is a library's
MIN_BATCH_BYTES = 8 * MB
SLOW_BATCH_BYTES = 2 * MB  # where a source takes nearly all the time, small batches keep every thread busy
INPUT_NONZERO_BYTES = 24  # of a matrix on its way: the user's ids, ours, the values, and their copies
PIECES_IN_BATCH = 32  # files are parsed in pieces, which are gathered for one search
GATHERED_GROWTH = 11  # the usual memory of gathered documents and their search, over their input
NUMERIC_GROWTH, TEXT_GROWTH, MOST_GROWTH = 10, 20, 30  # a batch's memory over the input that it is read from


NODE_BYTES = 30  # of the graph that is descended, and of the tasks' table
FEATURE_BYTES = 28  # its id, its idf, and up to four slots of the table that finds it
CATEGORY_BYTES = 12  # the masks of the scopes, and what the sources derive from their arrays
OPEN_NODE_BYTES = 32  # a node that a document keeps open, and its visit
LEAF_BYTES = 28  # a leaf that one tree found, and its copy among all trees'
RANKED_BYTES, LABEL_BYTES = 16, 80  # a label as it is ranked, and on its way through the cuts
DOCUMENT_BYTES = 64  # its counts and offsets
TABLE_ROW_BYTES = 68  # one feature's number and unpacked weights
TABLE_ROWS = 1 << 18  # at most. A larger task is unpacked for some of its documents at a time
CHUNKS_BYTES = 6 * MB  # of weights, on their way from the store


def document_bytes(n_candidates: int, beam: int, n_trees: int) -> int:
    """Return what ranking one document takes, besides its features. The search is over before the cuts begin."""
    searching = OPEN_NODE_BYTES * max(beam, n_candidates) + (LEAF_BYTES * n_trees + RANKED_BYTES) * n_candidates
    return max(searching, LABEL_BYTES * n_candidates) + DOCUMENT_BYTES


def table_rows(n_features: int, largest_task: int) -> int:
    """Return the rows of the table into which a thread unpacks weights. The first stays zero."""
    return 1 + min(largest_task, n_features + 1, TABLE_ROWS)


def searcher_bytes(n_features: int, n_categories: int, largest_task: int, n_weights: int) -> int:
    """Return the size of one thread's tables, of its window on the weights, and of its pages' first keys."""
    row_of_feature, zeros = 4 * n_features + n_features // 8, 4 * max(n_features, n_categories)
    table, window = (
        TABLE_ROW_BYTES * table_rows(n_features, largest_task),
        WEIGHT_BYTES * max(WINDOW_WEIGHTS, largest_task),
    )
    return row_of_feature + zeros + table + window + 4 * n_weights // PAGE_WEIGHTS + CHUNKS_BYTES


def backing_off_bytes(model: ModelStore, n_threads: int) -> int:
    """Return what `--back-off` adds: the categories' parents, and each thread's sums for them."""
    n_categories = model.facts.n_categories
    return 12 * n_categories + 8 * model.group.facts["n_edges"] + n_threads * (12 * n_categories + 2 * MB)


def model_bytes(model: ModelStore) -> int:
    """Return what an open model holds, besides its weights and its threads' buffers."""
    facts, stored = (
        model.facts,
        ("taxonomy", "taxonomy", "forest", "verdicts", *model.facts.sources),
    )  # names may be held twice
    tables = NODE_BYTES * facts.n_nodes + FEATURE_BYTES * facts.n_features + CATEGORY_BYTES * facts.n_categories
    return (
        tables
        + sum(source.open_bytes(model.group)[0] for source in sources_named(facts.sources))
        + sum(model.group.n_bytes(f"{folder}/") for folder in stored)
        - model.group.n_bytes(LARGE_ARRAYS)
    )


def loaded_bytes(model: ModelStore) -> int:
    """Return the size of what can stay on disk: the weights, and an encoder's vectors of the training documents."""
    return WEIGHT_BYTES * model.facts.n_weights + model.group.n_bytes(LARGE_ARRAYS)


def thread_bytes(model: ModelStore) -> int:
    """Return what each thread needs to search the trees and to examine the other evidence."""
    facts, sources = model.facts, sources_named(model.facts.sources)
    searcher = searcher_bytes(facts.n_features, facts.n_categories, facts.largest_task, facts.n_weights)
    return searcher + examining_bytes(sources) + sum(source.open_bytes(model.group)[1] for source in sources)


@dataclass(frozen=True)
class PredictionBudget:
    n_threads: int
    loads_weights: bool
    batch_bytes: int  # for one batch, of which there is one for each thread and one being read
    longest_document: int | None = None  # in bytes of input
    ample_bytes: int = 0  # a limit that leaves room for the weights and every thread's smallest batch
    n_shares: int = 0  # into which any further room is then cut

    @classmethod
    def of(cls, model: ModelStore, limit: Limit, n_threads: int, backs_off: bool = False) -> "PredictionBudget":
        facts, searcher = model.facts, thread_bytes(model)
        tables = model_bytes(model) + backs_off * backing_off_bytes(model, n_threads)
        spare = limit.spare(tables + READING_BYTES + searcher + 2 * MIN_BATCH_BYTES, "predict with this model")
        n_more = min(n_threads - 1, spare // (searcher + 3 * MIN_BATCH_BYTES))
        spare -= n_more * (searcher + MIN_BATCH_BYTES)
        weights = loaded_bytes(model)
        loads_weights = weights <= 0.7 * spare
        # Each batch unpacks much of the model, and may read it too, so a larger model calls for larger batches.
        wanted = max(32 * MB, weights // 2 if loads_weights else 2 * weights)
        if loads_weights and any(source.is_slow for source in sources_named(facts.sources)):
            wanted = SLOW_BATCH_BYTES
        share = MIN_BATCH_BYTES + (spare - loads_weights * weights) // (2 + n_more)
        ample = BASE_BYTES + tables + READING_BYTES + n_threads * (searcher + 3 * MIN_BATCH_BYTES) + weights
        return cls(1 + n_more, loads_weights, min(wanted, share), share // MOST_GROWTH, ample, 1 + n_threads)

    def input_bytes(self, is_text: bool) -> int:
        """How much of the input makes one batch."""
        return self.batch_bytes // (TEXT_GROWTH if is_text else NUMERIC_GROWTH)

    @property
    def gathering_bytes(self) -> int:
        """For each thread that labels files. The batch being read is not yet parsed, and leaves most of its share."""
        return int(self.batch_bytes * (1 + 0.75 / self.n_threads))

    @property
    def gathered_input_bytes(self) -> int:
        """How much input a thread gathers at most. If that turns out to be too much, it searches twice."""
        return self.gathering_bytes // GATHERED_GROWTH

    @property
    def room(self) -> Room:
        return Room(self.check_document, self.check_reader)

    def check_reader(self, n_bytes: int) -> None:
        """Refuse a reader that needs more than one batch's share."""
        if self.longest_document is not None and n_bytes > READER_BYTES + MOST_GROWTH * self.longest_document:
            enough = self.ample_bytes + self.n_shares * n_bytes
            raise MemoryLimitError(f"that needs a larger --mem-limit. Try --mem-limit {-(-enough // MB)}M")

    def check_document(self, n_bytes: int) -> None:
        if self.longest_document is not None and n_bytes > self.longest_document:
            raise MemoryLimitError(f"a document of {format_size(n_bytes)} or more needs a larger --mem-limit")
