"""Base class of the sources that learn vectors for words, which tie a text's words to those of its labels' names.

A model has two tables in 8 bits, each with its steps and AdaGrad's sums. In the first a label has a vector of its own
too. The other arrays are the labels' sums under each table, in an index for the first, and the rows of their names.
"""

from collections.abc import Iterator
from itertools import chain
from typing import ClassVar

import numpy as np

from streamhier.encoder.vectors import in_8_bits
from streamhier.evidence.neighbours import room_for
from streamhier.evidence.source import Examples, Memory, Queries, Source, SourceFindings, parts_of
from streamhier.evidence.vector_index import COSINE_INPUTS, N_VISITED, VectorIndex, directions_of, index_arrays, rounded
from streamhier.evidence.word_table import BATCH_LABELS, VALUE_UNIT, PackedRows, Schedule, WordTable, vectors_for
from streamhier.kernels.evidence.candidates import describe_likeness
from streamhier.kernels.evidence.vectors import Directions, describe_cosines
from streamhier.kernels.evidence.word_vectors import add_stored_sums, write_heaviest
from streamhier.memory import MB
from streamhier.sparse import (
    I32,
    NO_ROWS,
    NONZERO_BYTES,
    Bools,
    F32Matrix,
    Lists,
    Rows,
    Vectors,
    is_in_sorted,
    joined,
    offsets_of,
    only_items,
    places_in,
    sliced,
)
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.model import Arrays
from streamhier.threads import in_order

MOST_WORDS = 1 << 16  # the commonest, which have vectors
N_FEATURES, N_NAME_FEATURES = 96, 48  # the heaviest, that a document learns with and that stand for a label's names
MOST_VALUES = 10_000_000  # of all documents that are learned from. A larger corpus gives a random share
PIECE = 2048  # categories at a time
STEP_BYTES = 12 * MB  # of one batch, and of a piece of the labels' sums
PACKED_BYTES, DOCUMENT_BYTES, LABEL_BYTES = 6, 40, 12  # a feature while the rows are joined; its document; a label
NAME_GROWTH = 12  # the names' rows, over the taxonomy
TABLE_PARTS = "vectors", "steps", "squares"


def heaviest_of(rows: Rows, is_useful: Bools, n_wanted: int) -> Rows:
    room = int(np.diff(rows.offsets).clip(max=n_wanted).sum())
    out = Rows(np.zeros_like(rows.offsets), np.empty(room, np.int32), np.empty(room, np.float32))
    write_heaviest(rows, is_useful, n_wanted, *room_for(rows), out)
    return sliced(out, 0, len(out.offsets) - 1)


def name_rows(pieces: Iterator[Rows], n_features: int) -> Rows:
    everything = np.ones(n_features, bool)
    return joined([NO_ROWS, *(heaviest_of(rows, everything, N_NAME_FEATURES) for rows in pieces)])


def label_rows(names: Rows, counts: I32, n_words: int, own_weight: float) -> Rows:
    """Return what each category sums: its names' words that have vectors and, if it has documents, its own vector."""
    offsets, features, values = only_items(names, names.features < n_words)
    has_own = (counts > 0) & (own_weight > 0)
    ends = offsets[1:][has_own]
    features, values = np.insert(features, ends, n_words + np.flatnonzero(has_own)), np.insert(values, ends, own_weight)
    return Rows(offsets + offsets_of(has_own), features, values)


def packed_rows(pieces: Iterator[Rows], has_vector: Bools) -> PackedRows:
    parts = []
    for rows in chain([NO_ROWS], pieces):
        offsets, features, values = heaviest_of(rows, has_vector, N_FEATURES)
        parts.append(PackedRows(offsets, features.astype(np.uint16), np.rint(values / VALUE_UNIT).astype(np.uint8)))
    return joined(parts)


def label_vectors(table: WordTable, labels: Rows) -> Vectors:
    pieces = (sliced(labels, start, start + PIECE) for start in range(0, len(labels.offsets) - 1, PIECE))
    return np.concatenate([rounded(table.directions(rows)[0]) for rows in pieces])


def tables_memory(corpus: CorpusFacts, taxonomy_bytes: int, n_words: int, width: int, n_values: int) -> Memory:
    """Return the memory of two tables that are learned in turn, from documents with this many features in all."""
    n_categories = corpus.n_categories
    names = min(NAME_GROWTH * taxonomy_bytes, NONZERO_BYTES * N_NAME_FEATURES * n_categories)
    rows, table = PACKED_BYTES * min(MOST_VALUES, n_values), width * (4 * n_words + 5 * n_categories) + STEP_BYTES
    documents = DOCUMENT_BYTES * corpus.n_documents + LABEL_BYTES * corpus.n_labels + corpus.n_features
    stored = (width + 12) * (2 * n_words + 3 * n_categories) + names
    return Memory(stored, max(rows, rows // 2 + table + 2 * names) + documents)


class LearnedVectors(Source):
    """A subclass's `fit` passes `learned` the arrays `names_*` and `shape`: the number of words and the width."""

    n_proposed, reuses_arrays = 10, True
    inputs = (*(f"{what}_{one}" for what in ("label", "name") for one in COSINE_INPUTS), "spelling", "spelling_of_best")
    schedules: ClassVar[tuple[Schedule, Schedule]]

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        super().__init__(arrays, document_counts, n_features)
        (n_words, width), self.names = arrays["shape"].tolist(), Rows(*parts_of(arrays, "names", Rows))
        self.tables = [(arrays[f"vectors{n}"].reshape(-1, width)[:n_words], arrays[f"steps{n}"]) for n in range(2)]
        self.index = VectorIndex(arrays, "labels", width, len(document_counts))
        self.of_names = directions_of(arrays["sums_of_names"].reshape(-1, width))
        self.named = np.where(self.of_names.scales > 0, np.arange(len(document_counts), dtype=np.int32), np.int32(-1))

    @classmethod
    def rows_among(cls, arrays: Arrays, examples: Examples, documents: I32) -> Iterator[Rows]:
        """Yield the rows of these ascending documents, a piece at a time."""
        raise NotImplementedError

    @classmethod
    def start(cls, arrays: Arrays, examples: Examples, random: np.random.Generator, vectors: F32Matrix) -> None:
        """Write the vector that each word starts with."""
        raise NotImplementedError

    def rows_in(self, batch: Queries) -> Rows:
        raise NotImplementedError

    @classmethod
    def refit(cls, arrays: Arrays, fitted_on: I32, examples: Examples) -> Arrays:
        """Documents can be added to the tables, but not taken back."""
        if is_in_sorted(fitted_on, examples.documents).all():
            return cls.extend(arrays, examples.documents[~is_in_sorted(examples.documents, fitted_on)], examples)
        for name in [name for name in arrays if name.startswith(TABLE_PARTS)]:
            del arrays[name]
        return cls.learned(arrays, examples.documents, examples)

    @classmethod
    def extend(cls, arrays: Arrays, arrivals: I32, examples: Examples) -> Arrays:
        """Learn on from the arrivals, among as many other documents."""
        random = np.random.default_rng(examples.seed)
        others = random.choice(examples.documents, min(len(arrivals), len(examples.documents)), replace=False)
        return cls.learned(arrays, np.union1d(arrivals, others), examples)

    @classmethod
    def learned(cls, arrays: Arrays, documents: I32, examples: Examples) -> Arrays:
        """Return the arrays after learning from these documents. A table that they lack is started."""
        (n_words, width), counts, facts = arrays["shape"].tolist(), examples.document_counts, examples.store.facts
        for name in [name for name in arrays if name.startswith(("labels_", "sums_"))]:
            del arrays[name]
        most = MOST_VALUES // min(N_FEATURES, facts["n_nonzeros"] // max(1, facts["n_documents"]) + 1)
        documents = np.sort(np.random.default_rng(examples.seed).permutation(documents)[:most])
        has_vector = np.arange(max(n_words, examples.n_features)) < n_words
        rows, truth = packed_rows(cls.rows_among(arrays, examples, documents), has_vector), examples.labels(documents)
        truth, names = (
            only_items(truth, places_in(truth.offsets) < BATCH_LABELS),
            Rows(*parts_of(arrays, "names", Rows)),
        )

        def learn(number: int) -> Arrays:
            random, schedule = np.random.default_rng([examples.seed, number, len(documents)]), cls.schedules[number]
            n_rows, parts = n_words + len(counts) * (schedule.own_weight > 0), [f"{one}{number}" for one in TABLE_PARTS]
            table = WordTable(vectors_for(n_rows, width), arrays.pop(parts[2], np.ones(n_rows, np.float32)))
            if parts[0] in arrays:
                np.multiply(arrays.pop(parts[0]).reshape(-1, width), arrays.pop(parts[1])[:, None], out=table.vectors)
            else:
                cls.start(arrays, examples, random, table.vectors[:n_words])
            labels = label_rows(names, counts, n_words, schedule.own_weight)
            table.learn(rows, truth, labels, schedule, random)
            sums, (vectors, steps) = label_vectors(table, labels), in_8_bits(table.vectors)
            own: Arrays = {parts[0]: vectors.reshape(-1), parts[1]: steps, parts[2]: table.squares}
            if number:
                return own | {"sums_of_names": sums.reshape(-1)}
            del table
            used = np.flatnonzero(sums.any(axis=1)).astype(np.int32)
            return own | index_arrays("labels", sums[used], used)

        second_bytes = width * (4 * n_words + len(counts))  # its steps take what a thread is given for reading
        for own in list(in_order(learn, range(2), min(2, examples.n_threads_within(second_bytes)))):
            arrays |= own
        return arrays

    def sums_of(self, rows: Rows) -> Iterator[Directions]:
        """Yield the rows' sums under each table."""
        for vectors, steps in self.tables:
            add_stored_sums(rows, vectors, steps, sums := np.zeros((len(rows.offsets) - 1, vectors.shape[1]), "f4"))
            yield directions_of(rounded(sums))

    def examine(self, batch: Queries) -> SourceFindings:
        first, second = self.sums_of(rows := self.rows_in(batch))
        proposed = self.index.nearest(first, self.n_proposed, batch.is_allowed, N_VISITED // 4)
        proposed.counts[first.scales == 0] = 0

        def describe(candidates: Lists, inputs: F32Matrix) -> None:
            describe_cosines(first, self.index.stored, self.index.places, candidates, 0, inputs)
            describe_cosines(second, self.of_names, self.named, candidates, len(COSINE_INPUTS), inputs)
            spelling, zeros = np.zeros((len(inputs), 2), "f4"), batch.zeros.floats(max(self.n_features, MOST_WORDS))
            describe_likeness(candidates, rows, self.names, zeros, spelling)
            inputs[:, -2:] = spelling

        return SourceFindings(proposed, describe)

    def untrained_labels(self) -> I32:
        return self.index.ids
