"""Training's memory, as plain arithmetic. `docs/memory.md` explains the formula.

Nothing here depends on threads, workers or free memory, so one limit always gives one plan.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamhier.calibration.budget import CANDIDATE_BYTES, broader_bytes
from streamhier.config import Settings
from streamhier.errors import SettingsError
from streamhier.evidence import budget as evidence
from streamhier.evidence.centroids import centroid_values
from streamhier.evidence.profiles import Profiles
from streamhier.evidence.source import Source
from streamhier.evidence.sources import SOURCES, sources_for
from streamhier.memory import BASE_BYTES, COMPILE_BYTES, MB, Limit
from streamhier.prediction.budget import searcher_bytes
from streamhier.solver import few_passes
from streamhier.solver.learners import learner_for
from streamhier.solver.problem import ExtraMemory
from streamhier.sparse import ID_BYTES, NONZERO_BYTES
from streamhier.store.corpus import Corpus
from streamhier.store.corpus_facts import CorpusFacts

LANE_BYTES = 64  # a float32 for each lane
POOL_SHARE = 0.45  # of the working memory, when the corpus does not fit in it
LARGEST_BLOCK_BYTES = 16_000 * MB  # of a pool or a cache, so that 32 bits can number its non-zeros
LOCAL_NONZEROS = 3  # a node is renumbered if it has at most this many non-zeros for each feature of the corpus
JOB_BYTES = 10 * MB  # chunks on their way to the store
READER_BYTES = 14 * MB  # chunks on their way from the corpus
MAX_READERS = 4
STREAM_BYTES = 8 * MB  # the block that a streaming node is reading
SAMPLE_DOCUMENTS = 64  # of a label, that make its centroid
MEASURES_CATEGORY_BYTES, MEASURES_EDGE_BYTES = 60, 30  # the counts and the ancestors that the measures keep
GRAPH_LEAF_BYTES = 30  # the graph that is descended, for each leaf of a tree
EXAMPLE_BYTES = 20  # which documents and categories a source is fitted on, with their counts
FEATURE_TABLE_BYTES = 16  # the features' ids and idf, on their way to the store

# Where the limit is tight, the first of these that fits: with optional sources or not, and the share that is held out.
LESSER_MODELS = (True, 0.8), (True, 0.65), (True, 0.0), (False, 0.0)

# What stays for the whole run.
SPACE_FEATURE_BYTES = 16  # its id, its idf and its number
ROLE_BYTES = 8  # a document's length, its role, and whether it is held out, a copy and trained on
COST_BYTES = 4  # a document's weight, in a corpus that has any
TREE_LEAF_BYTES = 52  # a leaf's entries in the forest, its keys and its index
GIVEN_CATEGORY_BYTES = 90  # the same for a category of a given graph, and its tasks
SENT_EDGE_BYTES = 30  # a cascade's list of documents for an edge

# Laying out.
SORTING_BYTES = 40  # a feature or a document, while they are ranked or given roles
GRAPH_CATEGORY_BYTES, GRAPH_EDGE_BYTES = 80, 50  # the user's graph, while each category's parent is chosen
SUMS_FEATURE_BYTES = 12  # a centroid's running sum, its feature and its place
SAMPLE_BYTES = 12  # a document's mark and row in the pool; or a label's sampled document, its size and its row
CENTROID_CATEGORY_BYTES = 60  # a label's spans, sizes and offsets
CLUSTER_FEATURE_BYTES = LANE_BYTES + 24  # the clusters' sums, and the tables that renumber features
CLUSTER_CATEGORY_BYTES = 160  # the old tree, the new one, and the sizes and order of subtrees

# Solving.
POOL_ROW_BYTES = 16  # a row's offset and document
NODE_FEATURE_BYTES = LANE_BYTES + ID_BYTES  # the weights, and the feature's number in the model
RESIDENT_ROW_BYTES = LANE_BYTES + 40  # the duals; two copies of the row's span, its document, signs and marks
SUBSET_ROW_BYTES = 16  # a third copy and more marks, where some rows are held out
STREAMED_ROW_BYTES = LANE_BYTES + 24  # the duals; the row's offset, document, signs and marks

# Finishing: more than this, and this for each non-zero of the corpus, makes it no faster.
USEFUL_BYTES, USEFUL_NONZERO_BYTES, MOST_USEFUL_BYTES = 40 * MB, 12, 400 * MB


def n_candidates_for(facts: CorpusFacts, settings: Settings) -> int:
    """The labels that each tree proposes for a document."""
    if settings.rule != "calibrated":
        return settings.beam
    return int(np.clip(np.ceil(4 * facts.n_labels / max(1, facts.n_documents)), 16, 200))


@dataclass(frozen=True)
class TrainingBudget:
    facts: CorpusFacts
    settings: Settings
    taxonomy_bytes: int
    limit_bytes: int
    has_optional: bool = True  # whether there is room for the sources that a model can go without
    held_share: float = 1.0  # of the documents that could be held out, for which there is room

    @classmethod
    def of(cls, corpus: Corpus, settings: Settings, limit: Limit) -> "TrainingBudget":
        """Refuses a limit under which some phase, or a task on all documents, would not fit."""
        return cls.checked(settings, limit, corpus.facts, corpus.group.n_bytes("taxonomy/"))

    @classmethod
    def checked(cls, settings: Settings, limit: Limit, facts: CorpusFacts, taxonomy_bytes: int) -> "TrainingBudget":
        budget = cls(facts, settings, taxonomy_bytes, limit.n_bytes)
        if facts.n_documents == facts.n_unlabelled and (Profiles not in budget.sources or settings.holdout):
            cause = "--holdout" if settings.holdout else "a model without the setting names and the rule calibrated"
            raise SettingsError(f"{cause} needs labelled documents, and this corpus has none")
        for has_optional, held_share in LESSER_MODELS if facts.n_documents > facts.n_unlabelled else ():
            if budget.least_bytes > limit.n_bytes:
                budget = replace(budget, has_optional=has_optional, held_share=held_share)
        limit.spare(budget.least_bytes - BASE_BYTES, "train on this corpus")
        return budget

    @property
    def least_bytes(self) -> int:
        phases = self.streamed_bytes(self.facts.n_documents), self.layout_bytes, self.least_finishing_bytes
        return self.resident_bytes + max(phases)

    @property
    def resident_bytes(self) -> int:
        """The libraries, and the tables that stay for the whole run."""
        facts, n_trees = self.facts, self.settings.learned_trees + (self.settings.graph == "reshaped")
        forest = TREE_LEAF_BYTES * facts.n_leaves * n_trees + ID_BYTES * facts.n_categories
        if self.settings.graph == "given":
            forest += GIVEN_CATEGORY_BYTES * facts.n_categories + ID_BYTES * facts.n_edges
        if self.settings.cascade:  # a second index and a second plan
            forest += forest + SENT_EDGE_BYTES * facts.n_edges
        libraries = BASE_BYTES + sum(
            source.library_bytes for source in SOURCES if source.is_wanted(self.settings, facts)
        )
        documents = (ROLE_BYTES + COST_BYTES * facts.has_weights) * facts.n_documents
        return libraries + SPACE_FEATURE_BYTES * facts.n_features + documents + forest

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
        return is_needed * centroid_values(facts)

    @property
    def centroid_thread_bytes(self) -> int:
        """What each further thread needs, first to read rows and then to sum them."""
        return max(self.reader_bytes, SUMS_FEATURE_BYTES * self.facts.n_features)

    @property
    def centroid_bytes(self) -> int:
        """What making the centroids needs besides its pool of rows."""
        facts = self.facts
        samples = SAMPLE_BYTES * (facts.n_documents + min(facts.n_labels, SAMPLE_DOCUMENTS * facts.n_leaves))
        tables = SUMS_FEATURE_BYTES * facts.n_features + samples + CENTROID_CATEGORY_BYTES * facts.n_categories
        return NONZERO_BYTES * self.centroid_values + tables + self.reader_bytes

    @property
    def smallest_pool_bytes(self) -> int:
        """Room for the documents of any one centroid."""
        return STREAM_BYTES + NONZERO_BYTES * min(self.facts.n_nonzeros, SAMPLE_DOCUMENTS * self.facts.longest_document)

    @property
    def layout_bytes(self) -> int:
        """The least with which the forest can be chosen and measured."""
        facts, n_values = self.facts, self.centroid_values
        tables = SORTING_BYTES * max(facts.n_features, facts.n_documents) + self.reader_bytes
        graph = self.taxonomy_bytes + GRAPH_CATEGORY_BYTES * facts.n_categories + GRAPH_EDGE_BYTES * facts.n_edges
        clustering = (
            2 * NONZERO_BYTES * n_values
            + CLUSTER_FEATURE_BYTES * min(facts.n_features, n_values)
            + CLUSTER_CATEGORY_BYTES * facts.n_categories
        )
        return (
            max(tables, graph, self.centroid_bytes + self.smallest_pool_bytes, clustering)
            if n_values
            else max(tables, graph)
        )

    @cached_property
    def sources(self) -> list[type[Source]]:
        return [one for one in sources_for(self.settings, self.facts) if self.has_optional or not one.is_optional]

    @property
    def most_candidates(self) -> int:
        """The most labels that all sources propose for one document."""
        return evidence.most_candidates(self.sources, n_candidates_for(self.facts, self.settings))

    @property
    def described_bytes(self) -> int:
        """One held-out document's candidates, with their inputs in 16 bits."""
        return self.most_candidates * (4 + 2 * evidence.n_inputs_of(self.sources))

    @property
    def n_held(self) -> int:
        """The most documents that are held out to fit the decision rule: fewer if each has many candidates."""
        usual = max(5000, 160_000 // max(16, n_candidates_for(self.facts, self.settings)))
        most = int(usual * max(1, self.held_share * 10 / self.settings.folds))
        return min(most, self.facts.n_documents) * (self.settings.rule == "calibrated")

    @property
    def examining_bytes(self) -> int:
        return evidence.examining_bytes(self.sources)

    @property
    def fitting_bytes(self) -> int:
        """What stays through the last phase, which fits the evidence and the rule, and scores `--holdout`."""
        facts, settings = self.facts, self.settings
        measures = MEASURES_CATEGORY_BYTES * facts.n_categories + MEASURES_EDGE_BYTES * facts.n_edges
        graph = GRAPH_LEAF_BYTES * facts.n_leaves * (1 + settings.learned_trees)
        sources = sum(source.memory(facts, self.taxonomy_bytes).stored_bytes for source in self.sources)
        examples = self.taxonomy_bytes + EXAMPLE_BYTES * (facts.n_documents + facts.n_categories)
        held = 2 * ID_BYTES * self.n_held * self.most_candidates  # and their counts of documents
        return self.reader_bytes + graph + sources + examples + held + measures * (settings.holdout > 0)

    @property
    def beside_centroids_bytes(self) -> int:
        """What the last phase holds while it sums the centroids anew."""
        return self.fitting_bytes - self.reader_bytes - NONZERO_BYTES * self.centroid_values

    @property
    def calibrating_bytes(self) -> int:
        graph = broader_bytes(self.facts.n_categories, self.facts.n_edges)
        return self.n_held * (self.described_bytes + CANDIDATE_BYTES * self.most_candidates) + graph

    def beside_calibrating(self) -> "TrainingBudget | None":
        """Return the budget for fitting the sources while the rule is fitted, or None if there is no room for both."""
        rest = replace(self, limit_bytes=self.limit_bytes - self.calibrating_bytes)
        return (
            rest
            if rest.working_bytes - self.kept_bytes >= self.evidence_bytes and rest.keeps_corpus == self.keeps_corpus
            else None
        )

    @property
    def least_finishing_bytes(self) -> int:
        """The least for the last phase. While the rule is fitted, only the sources that reuse their arrays hold any."""
        if self.settings.rule != "calibrated":
            return self.evidence_bytes
        idle = sum(
            one.memory(self.facts, self.taxonomy_bytes).stored_bytes for one in self.sources if not one.reuses_arrays
        )
        return max(self.evidence_bytes, self.fitting_bytes - idle + self.calibrating_bytes)

    @property
    def evidence_bytes(self) -> int:
        """The least for fitting the sources and for ranking, which take turns."""
        facts = self.facts
        if self.settings.rule != "calibrated" and not self.settings.holdout:
            return FEATURE_TABLE_BYTES * facts.n_features + EXAMPLE_BYTES * facts.n_documents + self.reader_bytes
        largest_task, n_weights = facts.n_features, facts.n_nonzeros  # estimates, until the model exists
        searcher = searcher_bytes(facts.n_features, facts.n_categories, largest_task, n_weights)
        steps = [searcher + self.examining_bytes + self.reader_bytes]
        needs = [source.memory(facts, self.taxonomy_bytes) for source in self.sources]
        stored = sum(need.stored_bytes for need in needs)
        steps += [max(need.fitting_bytes, need.first_bytes + need.stored_bytes - stored) for need in needs]
        centroids = self.beside_centroids_bytes + self.centroid_bytes + self.smallest_pool_bytes
        return max(self.fitting_bytes + max(steps), centroids * self.settings.centroids)

    @property
    def finishing_bytes(self) -> int:
        """What the last phase may spend on weights and batches of documents."""
        useful = self.evidence_bytes + min(
            MOST_USEFUL_BYTES, USEFUL_BYTES + USEFUL_NONZERO_BYTES * self.facts.n_nonzeros
        )
        return min(self.working_bytes - self.kept_bytes, useful) - self.fitting_bytes

    def other_phases_peak(self) -> int:
        """The most memory held before and after solving."""
        pool = self.corpus_bytes + POOL_ROW_BYTES * self.facts.n_documents + MAX_READERS * self.centroid_thread_bytes
        centroids = self.centroid_bytes + pool if self.centroid_values else 0
        centroids += self.settings.centroids * self.beside_centroids_bytes
        others = self.kept_bytes + max(
            self.layout_bytes, self.fitting_bytes + self.finishing_bytes + self.calibrating_bytes
        )
        return max(COMPILE_BYTES, self.resident_bytes + min(self.working_bytes, max(centroids, others)))

    @cached_property
    def learner(self) -> ExtraMemory:
        return learner_for(self.settings).memory(self.settings, self.facts.longest_document)

    @property
    def feature_bytes(self) -> int:
        """What a job needs for each of its node's features."""
        return NODE_FEATURE_BYTES + self.learner.feature_bytes

    @property
    def row_cost_bytes(self) -> int:
        """A node's copy of a document's weight, and a learner's."""
        return 2 * COST_BYTES * self.facts.has_weights

    def rows_bytes(self, n_rows: np.ndarray, n_nonzeros: np.ndarray) -> np.ndarray:
        """A job's memory for nodes of these sizes whose rows are in the pool."""
        n_features = self.facts.n_features
        copied = np.where(n_nonzeros <= LOCAL_NONZEROS * n_features, n_nonzeros, 0)
        weights = self.feature_bytes * np.minimum(n_nonzeros, n_features)
        marks = n_features // 4  # a bit for each feature, and a count for each 64
        row_bytes = RESIDENT_ROW_BYTES + SUBSET_ROW_BYTES * (self.n_held > 0 or self.settings.cascade)
        row_bytes += self.row_cost_bytes
        return JOB_BYTES + marks + weights + self.learner.job_bytes + NONZERO_BYTES * copied + row_bytes * n_rows

    def streamed_bytes(self, n_rows: int) -> int:
        """The least memory of a job whose node streams."""
        buffers = JOB_BYTES + max(self.reader_bytes, STREAM_BYTES + NONZERO_BYTES * self.facts.longest_document)
        buffers += self.learner.job_bytes + self.learner.stream_bytes + self.learner.streamed_row_bytes * n_rows
        return (
            buffers + self.feature_bytes * self.facts.n_features + (STREAMED_ROW_BYTES + self.row_cost_bytes) * n_rows
        )

    def streaming_job_bytes(self, n_rows: int) -> int:
        """Half the working memory if that will do, so that two such jobs can run. The surplus caches rows."""
        if self.settings.learner == "dcasvm" and few_passes.is_for(self.settings, n_rows):  # which cache none
            return self.streamed_bytes(n_rows)
        half = self.working_bytes // 2
        return half if self.streamed_bytes(n_rows) <= half else self.working_bytes

    @property
    def corpus_bytes(self) -> int:
        """A pool with every document."""
        return NONZERO_BYTES * self.facts.n_nonzeros + POOL_ROW_BYTES * self.facts.n_documents

    @property
    def keeps_corpus(self) -> bool:
        """Whether the corpus can stay in memory beside every phase and any one job, and so is read once."""
        n_nonzeros = np.minimum(self.facts.n_nonzeros, [self.facts.n_nonzeros, LOCAL_NONZEROS * self.facts.n_features])
        job = int(self.rows_bytes(np.array(self.facts.n_documents), n_nonzeros).max())
        room = self.working_bytes - max(job, self.layout_bytes, self.least_finishing_bytes)
        return self.corpus_bytes <= min(room, LARGEST_BLOCK_BYTES)

    @property
    def kept_bytes(self) -> int:
        return self.keeps_corpus * self.corpus_bytes

    @property
    def pool_bytes(self) -> int:
        """The most that the pool may hold."""
        return self.kept_bytes or min(self.corpus_bytes, int(POOL_SHARE * self.working_bytes), LARGEST_BLOCK_BYTES)
