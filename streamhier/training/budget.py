"""Training's memory, as plain arithmetic. `docs/memory.md` explains the formula.

Nothing here depends on threads, workers or free memory, so one limit always gives one plan.
"""

from dataclasses import dataclass

import numpy as np

from streamhier.config import Settings
from streamhier.memory import BASE_BYTES, COMPILE_BYTES, MB, Limit
from streamhier.prediction.budget import searcher_bytes
from streamhier.store.corpus import CorpusFacts

LANE_BYTES = 64  # a float32 for each lane
NONZERO_BYTES = 8
POOL_SHARE = 0.45  # of the working memory, when the corpus does not fit in it
LOCAL_NONZEROS = 3  # a node is renumbered if it has at most this many non-zeros for each feature of the corpus
JOB_BYTES = 10 * MB  # chunks on their way to the store
READER_BYTES = 14 * MB  # chunks on their way from the corpus
MAX_READERS = 4
STREAM_BYTES = 8 * MB  # the block that a streaming node is reading
SAMPLE_DOCUMENTS = 64  # of a label, that make its centroid


def centroid_length(n_leaves: int) -> int:
    """The features that a label's centroid keeps."""
    return int(np.clip(6_000_000 // n_leaves, 16, 128))


def n_candidates_for(facts: CorpusFacts, settings: Settings) -> int:
    """The labels that each tree proposes for a document."""
    if settings.rule != "calibrated":
        return settings.beam
    return int(np.clip(np.ceil(4 * facts.n_labels / facts.n_documents), 16, 200))


def most_held(facts: CorpusFacts, settings: Settings) -> int:
    """The most documents that are held out to fit the decision rule: fewer if each has many candidates."""
    return max(5000, 160_000 // max(16, n_candidates_for(facts, settings)))


@dataclass(frozen=True)
class TrainingBudget:
    facts: CorpusFacts
    settings: Settings
    taxonomy_bytes: int
    limit_bytes: int

    @classmethod
    def of(cls, facts: CorpusFacts, taxonomy_bytes: int, settings: Settings, limit: Limit) -> "TrainingBudget":
        """Refuses a limit under which some phase, or a task on all documents, would not fit."""
        budget = cls(facts, settings, taxonomy_bytes, limit.n_bytes)
        needed = max(budget.streamed_bytes(facts.n_documents), budget.layout_bytes, budget.least_finishing_bytes)
        limit.spare(budget.resident_bytes - BASE_BYTES + needed, "train on this corpus")
        return budget

    @property
    def resident_bytes(self) -> int:
        """The libraries, and the tables that stay for the whole run."""
        facts, n_trees = self.facts, self.settings.learned_trees + (self.settings.graph == "reshaped")
        given = 90 * facts.n_categories + 4 * facts.n_edges if self.settings.graph == "given" else 0
        forest = given + 52 * facts.n_leaves * n_trees + 4 * facts.n_categories
        if self.settings.cascade:  # a second index and a second plan
            forest += forest + 30 * facts.n_edges
        return BASE_BYTES + 16 * facts.n_features + 7 * facts.n_documents + forest

    @property
    def working_bytes(self) -> int:
        """The rest: for each phase in turn, and for the pool of rows and the running jobs."""
        return self.limit_bytes - self.resident_bytes

    @property
    def reader_bytes(self) -> int:
        return READER_BYTES + 3 * NONZERO_BYTES * self.facts.longest_document

    @property
    def centroid_values(self) -> int:
        facts, settings = self.facts, self.settings
        is_needed = settings.graph == "reshaped" or settings.learned_trees > 0 or settings.centroids
        return is_needed * min(
            facts.n_leaves * centroid_length(facts.n_leaves), facts.longest_document * facts.n_labels
        )

    @property
    def centroid_thread_bytes(self) -> int:
        """What each further thread needs, first to read rows and then to sum them."""
        return max(self.reader_bytes, 12 * self.facts.n_features)

    @property
    def centroid_bytes(self) -> int:
        """What making the centroids needs besides its pool of rows."""
        facts = self.facts
        tables = (
            12 * facts.n_features + 12 * facts.n_documents + 12 * min(facts.n_labels, SAMPLE_DOCUMENTS * facts.n_leaves)
        )
        return NONZERO_BYTES * self.centroid_values + tables + 60 * facts.n_categories + self.reader_bytes

    @property
    def layout_bytes(self) -> int:
        """The least with which the forest can be chosen and measured."""
        facts, n_values = self.facts, self.centroid_values
        tables = 30 * max(facts.n_features, facts.n_documents) + self.reader_bytes
        graph = self.taxonomy_bytes + 80 * facts.n_categories + 50 * facts.n_edges
        smallest_pool = 8 * MB + NONZERO_BYTES * min(facts.n_nonzeros, SAMPLE_DOCUMENTS * facts.longest_document)
        clustering = (
            2 * NONZERO_BYTES * n_values
            + (LANE_BYTES + 24) * min(facts.n_features, n_values)
            + 160 * facts.n_categories
        )
        return max(tables, graph, self.centroid_bytes + smallest_pool, clustering) if n_values else max(tables, graph)

    @property
    def fitting_bytes(self) -> int:
        """The tables of the last phase, which fits the decision rule and scores the documents left out."""
        facts = self.facts
        candidates = min(most_held(facts, self.settings), facts.n_documents) * n_candidates_for(facts, self.settings)
        scoring = self.taxonomy_bytes + 60 * facts.n_categories + 30 * facts.n_edges if self.settings.holdout else 0
        fitting = 200 * candidates if self.settings.rule == "calibrated" else 0
        fitting += self.settings.centroids * (NONZERO_BYTES * self.centroid_values + 8 * facts.n_categories)
        return self.reader_bytes + 30 * facts.n_leaves * (1 + self.settings.learned_trees) + fitting + scoring

    @property
    def least_finishing_bytes(self) -> int:
        facts = self.facts
        if self.settings.rule != "calibrated" and not self.settings.holdout:
            return 16 * facts.n_features + self.reader_bytes
        return (
            self.fitting_bytes
            + searcher_bytes(facts.n_features, facts.n_categories, facts.n_features)
            + self.reader_bytes
        )

    @property
    def finishing_bytes(self) -> int:
        """What the last phase may spend on weights and batches of documents."""
        useful = self.least_finishing_bytes + min(400 * MB, 40 * MB + 12 * self.facts.n_nonzeros)
        return min(self.working_bytes - self.kept_bytes, useful) - self.fitting_bytes

    def other_phases_peak(self) -> int:
        """The most memory held before and after solving."""
        pool = self.corpus_bytes + 16 * self.facts.n_documents + MAX_READERS * self.centroid_thread_bytes
        centroids = self.centroid_bytes + pool if self.centroid_values else 0
        others = self.kept_bytes + max(self.layout_bytes, self.fitting_bytes + self.finishing_bytes)
        return max(COMPILE_BYTES, self.resident_bytes + min(self.working_bytes, max(centroids, others)))

    def rows_bytes(self, n_rows: np.ndarray, n_nonzeros: np.ndarray) -> np.ndarray:
        """A job's memory for nodes of these sizes whose rows are in the pool."""
        n_features = self.facts.n_features
        copied = np.where(n_nonzeros <= LOCAL_NONZEROS * n_features, n_nonzeros, 0)
        weights = (LANE_BYTES + 4) * np.minimum(n_nonzeros, n_features)
        return JOB_BYTES + n_features // 4 + weights + NONZERO_BYTES * copied + (LANE_BYTES + 80) * n_rows

    def streamed_bytes(self, n_rows: int) -> int:
        """The least memory of a job whose node streams."""
        buffers = JOB_BYTES + max(self.reader_bytes, STREAM_BYTES + NONZERO_BYTES * self.facts.longest_document)
        if self.settings.learner != "dcasvm" and self.settings.sampling == "balanced":  # a copy, and fetched rows
            buffers += STREAM_BYTES + 2 * MB + 17 * NONZERO_BYTES * self.facts.longest_document
        return buffers + (LANE_BYTES + 4) * self.facts.n_features + (LANE_BYTES + 24) * n_rows

    def streaming_job_bytes(self, n_rows: int) -> int:
        """Half the working memory if that will do, so that two such jobs can run. The surplus caches rows."""
        half = self.working_bytes // 2
        return half if self.streamed_bytes(n_rows) <= half else self.working_bytes

    @property
    def corpus_bytes(self) -> int:
        """A pool with every document."""
        return NONZERO_BYTES * (self.facts.n_nonzeros + 2 * self.facts.n_documents)

    @property
    def keeps_corpus(self) -> bool:
        """Whether the corpus can stay in memory beside every phase and any one job, and so is read once."""
        n_nonzeros = np.minimum(self.facts.n_nonzeros, [self.facts.n_nonzeros, LOCAL_NONZEROS * self.facts.n_features])
        job = int(self.rows_bytes(np.array(self.facts.n_documents), n_nonzeros).max())
        return self.corpus_bytes + max(job, self.layout_bytes, self.least_finishing_bytes) <= self.working_bytes

    @property
    def kept_bytes(self) -> int:
        return self.keeps_corpus * self.corpus_bytes

    @property
    def pool_bytes(self) -> int:
        """The most that the pool may hold."""
        return self.kept_bytes or min(self.corpus_bytes, int(POOL_SHARE * self.working_bytes))
