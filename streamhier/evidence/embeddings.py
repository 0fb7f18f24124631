"""A sentence encoder as evidence: how like a label's names, its centroid and its documents a text is in meaning.

The arrays are the encoder's record, three indexes of vectors (`names`, `centroids` and `neighbours`), the neighbours'
labels, a linear classifier for each centroid, and the whitening: a linear map that evens out the directions in which
the corpus varies. Centroids and classifiers see vectors after it, which weighs what sets labels apart.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from streamhier.config import Settings
from streamhier.encoder.record import LIBRARY_BYTES, EncoderRecord, encoder_record
from streamhier.encoder.vectors import DOCUMENTS, NAMES, WINDOW, read_vectors
from streamhier.evidence.neighbours import N_NEAREST, Neighbours
from streamhier.evidence.source import (
    FEWEST_DOCUMENTS,
    Examples,
    Memory,
    Queries,
    Reasons,
    Source,
    SourceFindings,
    side_by_side,
)
from streamhier.evidence.vector_index import (
    COSINE_INPUTS,
    N_VISITED,
    READ_BYTES,
    CellSearch,
    VectorIndex,
    cosine_to,
    directions_of,
    index_arrays,
    rounded,
)
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.evidence.neighbours import describe_votes, propose_voted
from streamhier.kernels.evidence.vectors import (
    Directions,
    add_squares,
    add_to_sums,
    describe_cosines,
    train_classifiers,
    whiten_rows,
    write_products,
)
from streamhier.kernels.trees.descent import empty_best
from streamhier.memory import MB
from streamhier.sparse import F32, I32, ID_BYTES, F32Matrix, Lists, Strings, Vectors
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.group import GroupReader
from streamhier.store.model import Arrays

if TYPE_CHECKING:
    from streamhier.encoder.runtime import Encoder

TRAINING_VECTORS = 100_000  # of documents, on which the labels' dense classifiers are trained
MOST_VECTORS = 400_000  # of documents in a model; the earlier ones of a larger corpus count only in the centroids
INDEXED_BYTES, SORTING_BYTES, RIVALS_BYTES = 12, 40, 160  # beside a vector: its id, place and scale; and so on
SUM_BYTES = 5  # of a centroid's dimension, in 32 bits and in 8
WINDOWS_BYTES = 60_000  # for each dimension: a window of vectors in its several forms, and the covariance
WHITENING_SAMPLE = 8000  # documents
SHRINKAGE = 0.5  # of the mean variance, added to that of each direction
N_RIVALS, N_EPOCHS, RATE = 12, 8, 0.05  # of training the classifiers
SHARPNESS = 6.0  # how fast a neighbour's vote falls as its cosine falls below the nearest one's


def whitening_matrix(mean_squares: np.ndarray, mean: np.ndarray) -> Vectors:
    """Return the map in 8 bits for vectors with this mean, and these means of their outer products."""
    covariance, matrix = mean_squares - np.outer(mean, mean), np.eye(len(mean))
    whiten_rows(covariance + (SHRINKAGE * covariance.trace() / len(mean) + 1e-5) * matrix, matrix)
    return np.rint(matrix * (127 / np.abs(matrix).max())).astype(np.int8)


def whitening_of(examples: Examples) -> tuple[Vectors, F32]:
    """Return the map in 8 bits, and where it takes the documents' mean."""
    width = examples.store.facts["embedding"]["n_dimensions"]
    if len(examples.documents) < FEWEST_DOCUMENTS:
        return np.eye(width, dtype=np.int8), np.zeros(width, np.float32)
    sample = examples.documents[:: -(-len(examples.documents) // WHITENING_SAMPLE)]
    squares, total = np.zeros((width, width), np.float32), np.zeros(width)
    for start in range(0, len(sample), WINDOW):
        given = directions_of(read_vectors(examples.store, DOCUMENTS, sample[start : start + WINDOW]))
        add_squares(given, squares)
        total += (given.vectors * given.scales[:, None]).sum(axis=0)
    whitening = whitening_matrix(squares / len(sample), mean := total / len(sample))
    return whitening, (whitening * mean).sum(axis=1).astype(np.float32)


def whitened(given: Directions, whitening: Vectors, centre: F32) -> Directions:
    products = np.empty(given.vectors.shape, np.float32)
    write_products(given.vectors, whitening, products)
    return directions_of(rounded(products * given.scales[:, None] - centre))


def named_labels(examples: Examples) -> tuple[Vectors, I32]:
    """Return the vectors of the categories that have names and are not mere headings, and those categories."""
    taxonomy = examples.taxonomy
    has_children = taxonomy.has_children
    are_headings = len(examples.labelled) >= FEWEST_DOCUMENTS and not examples.document_counts[has_children].any()
    categories = np.flatnonzero(~(has_children & are_headings)).astype(np.int32)
    vectors = read_vectors(examples.store, NAMES, categories)
    is_named = vectors.any(axis=1)
    return vectors[is_named], categories[is_named]


def centroids_of(examples: Examples, whitening: Vectors, centre: F32) -> tuple[Vectors, I32]:
    """Return the whitened centroids of the categories that have documents, and those categories."""
    categories = np.flatnonzero(examples.document_counts).astype(np.int32)
    sums, labels = np.zeros((len(categories), len(centre)), np.float32), examples.labels(examples.documents)
    rows = np.searchsorted(categories, labels.items).astype(np.int32)
    for start in range(0, len(examples.documents), WINDOW):
        given = directions_of(read_vectors(examples.store, DOCUMENTS, examples.documents[start : start + WINDOW]))
        add_to_sums(whitened(given, whitening, centre), Lists(labels.offsets[start : start + WINDOW + 1], rows), sums)
    return rounded(sums), categories


def classifiers_of(examples: Examples, whitening: Vectors, centre: F32, centroids: VectorIndex) -> Vectors:
    """Return a classifier for each centroid, in the index's order. It starts there, and learns to beat those nearby."""
    sample = examples.documents[:: -(-len(examples.documents) // TRAINING_VECTORS) or 1]
    given, labels = directions_of(read_vectors(examples.store, DOCUMENTS, sample)), examples.labels(sample)
    rivals, random = empty_best(len(sample), N_RIVALS), np.random.default_rng(0)
    for piece in (slice(start, start + WINDOW) for start in range(0, len(sample), WINDOW)):
        evened = whitened(Directions(given.vectors[piece], given.scales[piece]), whitening, centre)
        given.vectors[piece], given.scales[piece] = evened
        found = centroids.nearest(evened, N_RIVALS, n_visited=N_VISITED // 4)
        rivals.nodes[piece], rivals.counts[piece] = centroids.places.take(found.nodes, mode="clip"), found.counts
    stored = directions_of(centroids.stored.vectors.copy())
    exact, labels = stored.vectors * stored.scales[:, None], labels._replace(items=centroids.places[labels.items])
    for _ in range(N_EPOCHS):
        train_classifiers(given, labels, rivals, random.permutation(len(sample)).astype(np.int32), RATE, exact, stored)
    return stored.vectors


class Embeddings(Source):
    name, n_proposed, is_slow, library_bytes = "embeddings", 28, True, LIBRARY_BYTES  # an update runs the encoder first
    inputs = (
        *(f"{what}_{one}" for what in ("name", "centroid", "classifier") for one in COSINE_INPUTS),
        *Neighbours.inputs,
    )

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        super().__init__(arrays, document_counts, n_features)
        self.record = EncoderRecord.from_array(arrays["encoder"])
        width, n_categories = self.record.n_dimensions, len(document_counts)
        self.whitening, self.centre = arrays["whitening"].reshape(width, width), arrays["centre"]
        self.labels = Lists(arrays["label_offsets"], arrays["labels"])
        self.names, self.centroids = (VectorIndex(arrays, name, width, n_categories) for name in ("names", "centroids"))
        self.classifiers = directions_of(arrays["classifiers"].reshape(-1, width))
        self.neighbours = CellSearch(arrays, "neighbours", width)

    @classmethod
    def is_wanted(cls, settings: Settings, corpus: CorpusFacts) -> bool:
        return corpus.embedding is not None and not encoder_record(corpus).is_table

    @classmethod
    def memory(cls, corpus: CorpusFacts, taxonomy_bytes: int) -> Memory:
        width, n_kept = encoder_record(corpus).n_dimensions, min(corpus.n_documents, MOST_VECTORS)
        vector, labels = width + INDEXED_BYTES, corpus.label_bytes
        indexes = (
            vector * (corpus.n_categories + 2 * corpus.n_leaves + n_kept) + ID_BYTES * corpus.n_categories + 2 * MB
        )
        unsorted = (vector + SORTING_BYTES) * max(2 * corpus.n_categories, n_kept)
        sums = SUM_BYTES * width * corpus.n_leaves + 4 * labels
        training = (vector + RIVALS_BYTES) * min(corpus.n_documents, TRAINING_VECTORS)
        return Memory(indexes + labels, max(unsorted, sums + training) + WINDOWS_BYTES * width)

    @classmethod
    def open_bytes(cls, model: GroupReader) -> tuple[int, int]:
        record = EncoderRecord.from_array(model.get("embeddings/encoder"))
        return record.resident_bytes + model.n_bytes("embeddings/neighbours_ids"), record.thread_bytes + 4 * READ_BYTES

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        (whitening, centre), kept = whitening_of(examples), examples.documents[-MOST_VECTORS:]
        labels, places = examples.labels(kept), np.arange(len(kept), dtype=np.int32)
        centroids = index_arrays("centroids", *centroids_of(examples, whitening, centre))
        index = VectorIndex(centroids, "centroids", len(centre), len(examples.document_counts))
        return {
            "encoder": EncoderRecord(**examples.store.facts["embedding"]).to_array(),
            "whitening": whitening.reshape(-1),
            "centre": centre,
            "label_offsets": labels.offsets,
            "labels": labels.items,
            **index_arrays("names", *named_labels(examples)),
            **centroids,
            "classifiers": classifiers_of(examples, whitening, centre, index).reshape(-1),
            **index_arrays("neighbours", read_vectors(examples.store, DOCUMENTS, kept), places),
        }

    @cached_property
    def encoder(self) -> "Encoder":
        """The recorded encoder. Training never opens it, since the corpus has the vectors."""
        from streamhier.encoder.files import recorded_encoder

        files = recorded_encoder(self.record)
        from streamhier.encoder.runtime import Encoder

        return Encoder(files)

    def prepare(self) -> None:
        self.encoder  # noqa: B018

    def queries_of(self, batch: Queries) -> Directions:
        if batch.stored is not None:
            return directions_of(read_vectors(batch.stored[0], DOCUMENTS, batch.stored[1]))
        no_texts = Strings.blank(len(batch.merged.counts))
        return directions_of(self.encoder.encode(no_texts if batch.texts is None else batch.texts))

    def examine(self, batch: Queries) -> SourceFindings:
        queries, n_categories, n_each = self.queries_of(batch), len(self.document_counts), self.n_proposed // 3
        evened, nearest = whitened(queries, self.whitening, self.centre), self.neighbours.nearest(queries, N_NEAREST)
        cosines = np.where(np.arange(N_NEAREST) < nearest.counts[:, None], nearest.scores, np.float32(0))
        nearest.scores[:] = cosines[:, :1].clip(0.01) / (1 + SHARPNESS * (cosines[:, :1] - cosines).clip(0))
        voted = empty_best(len(cosines), n_each)
        propose_voted(nearest, self.labels, batch.is_allowed, batch.zeros.floats(n_categories), voted)
        compared = (self.names, queries), (self.centroids, evened)

        def describe(candidates: Lists, inputs: F32Matrix) -> None:
            n_each = len(COSINE_INPUTS)
            for place, (index, theirs) in enumerate(compared):
                describe_cosines(theirs, index.stored, index.places, candidates, place * n_each, inputs)
            describe_cosines(evened, self.classifiers, self.centroids.places, candidates, 2 * n_each, inputs)
            votes = np.zeros((len(inputs), len(Neighbours.inputs)), np.float32)
            describe_votes(
                nearest, self.labels, self.document_counts, candidates, batch.zeros.integers(n_categories), votes
            )
            inputs[:, -votes.shape[1] :] = votes

        proposed = [index.nearest(theirs, n_each, batch.is_allowed) for index, theirs in compared]
        return SourceFindings(side_by_side([*proposed, voted]), describe)

    def untrained_labels(self) -> I32:
        return self.names.ids

    def explain(self, batch: Queries, taxonomy: Taxonomy) -> Reasons:
        queries = self.queries_of(batch)
        return lambda category: {"meaning": self.likeness(queries, category)}

    def likeness(self, queries: Directions, category: int) -> dict[str, float]:
        """Return the first query's cosines to a category's names and to its centroid, where it has those."""
        found, evened = {}, whitened(queries, self.whitening, self.centre)
        for what, index, query in ("names", self.names, queries), ("documents", self.centroids, evened):
            if (place := index.places[category]) >= 0:
                found[what] = cosine_to(query, index.stored, place)
        return found
