"""Word vectors as evidence. They are learned from the corpus, and tie a text's words to those of its labels' names.

A model has two tables in 8 bits, each with its steps and AdaGrad's sums. In the first a label has a vector of its own
too. The other arrays are the labels' sums under each table, in an index for the first, and the rows of their names.
"""

from itertools import chain

import numpy as np

from streamhier.config import Settings
from streamhier.encoder.vectors import in_8_bits
from streamhier.evidence.neighbours import room_for
from streamhier.evidence.profiles import FEW_DOCUMENTS
from streamhier.evidence.source import Examples, Memory, Queries, Source, SourceFindings, flattened, parts_of
from streamhier.evidence.vector_index import COSINE_INPUTS, N_VISITED, VectorIndex, directions_of, index_arrays, rounded
from streamhier.evidence.word_table import BATCH_LABELS, VALUE_UNIT, PackedRows, WordTable, vectors_for
from streamhier.hierarchy.wording import joined_names
from streamhier.kernels.evidence.candidates import describe_likeness
from streamhier.kernels.evidence.vectors import Directions, describe_cosines
from streamhier.kernels.evidence.word_vectors import WIDTH, add_stored_sums, write_heaviest
from streamhier.memory import MB
from streamhier.sparse import (
    I32,
    NO_ROWS,
    NONZERO_BYTES,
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

OWN_WEIGHTS = 0.3, 0.0  # of a label's own vector beside its names' words, in each table
MOST_WORDS = 1 << 16  # the commonest features, which have vectors
N_FEATURES, N_NAME_FEATURES = 96, 48  # the heaviest, that a document learns with and that stand for a label's names
MOST_VALUES = 10_000_000  # of all documents that are learned from. A larger corpus gives a random share
PIECE = 2048  # categories at a time
STEP_BYTES = 12 * MB  # of one batch, and of a piece of the labels' sums
PACKED_BYTES, DOCUMENT_BYTES, LABEL_BYTES = 6, 40, 12  # a feature while the rows are joined; its document; a label
NAME_GROWTH = 12  # the names' rows, over the taxonomy


def heaviest_of(rows: Rows, is_useful: np.ndarray, n_wanted: int) -> Rows:
    room = int(np.diff(rows.offsets).clip(max=n_wanted).sum())
    out = Rows(np.zeros_like(rows.offsets), np.empty(room, np.int32), np.empty(room, np.float32))
    write_heaviest(rows, is_useful, n_wanted, *room_for(rows), out)
    return sliced(out, 0, len(out.offsets) - 1)


def name_rows(examples: Examples) -> Rows:
    names, everything = joined_names(examples.taxonomy), np.ones(examples.n_features, bool)
    pieces = (names.sliced(start, start + PIECE) for start in range(0, len(names), PIECE))
    return joined([NO_ROWS, *(heaviest_of(examples.rows_of(one), everything, N_NAME_FEATURES) for one in pieces)])


def label_rows(names: Rows, counts: I32, n_words: int, own_weight: float) -> Rows:
    """Return what each category sums: its names' words that have vectors and, if it has documents, its own vector."""
    offsets, features, values = only_items(names, names.features < n_words)
    has_own = (counts > 0) & (own_weight > 0)
    ends = offsets[1:][has_own]
    features, values = np.insert(features, ends, n_words + np.flatnonzero(has_own)), np.insert(values, ends, own_weight)
    return Rows(offsets + offsets_of(has_own), features, values)


def packed_rows(examples: Examples, documents: I32, n_words: int) -> PackedRows:
    has_vector, parts = np.arange(examples.n_features) < n_words, []
    for rows in chain([NO_ROWS], examples.rows(documents)):
        offsets, features, values = heaviest_of(rows, has_vector, N_FEATURES)
        parts.append(PackedRows(offsets, features.astype(np.uint16), np.rint(values / VALUE_UNIT).astype(np.uint8)))
    return joined(parts)


def label_vectors(table: WordTable, labels: Rows) -> Vectors:
    pieces = (sliced(labels, start, start + PIECE) for start in range(0, len(labels.offsets) - 1, PIECE))
    return np.concatenate([rounded(table.directions(rows)[0]) for rows in pieces])


def table_bytes(n_words: int, n_categories: int) -> int:
    """Return the most that learning one table holds."""
    return 4 * WIDTH * (n_words + n_categories) + WIDTH * n_categories + STEP_BYTES


class WordVectors(Source):
    name, n_proposed, is_optional, reuses_arrays = "word_vectors", 10, True, True
    inputs = (*(f"{what}_{one}" for what in ("label", "name") for one in COSINE_INPUTS), "spelling", "spelling_of_best")

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        super().__init__(arrays, document_counts, n_features)
        n_words, self.names = int(arrays["n_words"][0]), Rows(*parts_of(arrays, "names", Rows))
        self.tables = [
            (arrays[f"vectors{table}"].reshape(-1, WIDTH)[:n_words], arrays[f"steps{table}"])
            for table in range(len(OWN_WEIGHTS))
        ]
        self.index = VectorIndex(arrays, "labels", WIDTH, len(document_counts))
        self.of_names = directions_of(arrays["sums_of_names"].reshape(-1, WIDTH))
        self.named = np.where(self.of_names.scales > 0, np.arange(len(document_counts), dtype=np.int32), np.int32(-1))

    @classmethod
    def is_wanted(cls, settings: Settings, corpus: CorpusFacts) -> bool:
        return settings.word_vectors and corpus.has_texts and corpus.n_documents - corpus.n_unlabelled >= FEW_DOCUMENTS

    @classmethod
    def memory(cls, corpus: CorpusFacts, taxonomy_bytes: int) -> Memory:
        n_words, n_categories = min(MOST_WORDS, corpus.n_features), corpus.n_categories
        names = min(NAME_GROWTH * taxonomy_bytes, NONZERO_BYTES * N_NAME_FEATURES * n_categories)
        stored = (WIDTH + 12) * (2 * n_words + 3 * n_categories) + names
        rows = PACKED_BYTES * min(MOST_VALUES, corpus.n_nonzeros)
        documents = DOCUMENT_BYTES * corpus.n_documents + LABEL_BYTES * corpus.n_labels + corpus.n_features
        return Memory(stored, max(rows, rows // 2 + table_bytes(n_words, n_categories) + 2 * names) + documents)

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        arrays = flattened("names", name_rows(examples)) | {"n_words": np.array([min(MOST_WORDS, examples.n_features)])}
        return cls.learned(arrays, examples.documents, examples)

    @classmethod
    def refit(cls, arrays: Arrays, fitted_on: I32, examples: Examples) -> Arrays:
        """Documents can be added to the tables, but not taken back."""
        if is_in_sorted(fitted_on, examples.documents).all():
            return cls.extend(arrays, examples.documents[~is_in_sorted(examples.documents, fitted_on)], examples)
        for name in [name for name in arrays if not name.startswith(("names_", "n_words"))]:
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
        """Return the arrays after learning from these documents. A table that they lack starts at random."""
        n_words, counts, facts = int(arrays["n_words"][0]), examples.document_counts, examples.store.facts
        most = MOST_VALUES // min(N_FEATURES, facts["n_nonzeros"] // facts["n_documents"] + 1)
        documents = np.sort(np.random.default_rng(examples.seed).permutation(documents)[:most])
        rows, truth = packed_rows(examples, documents, n_words), examples.labels(documents)
        truth = only_items(truth, places_in(truth.offsets) < BATCH_LABELS)

        def learn(number: int) -> Arrays:
            random = np.random.default_rng([examples.seed, number, len(documents)])
            if f"vectors{number}" in arrays:
                steps = arrays.pop(f"steps{number}")[:, None]
                table = WordTable(vectors_for(len(steps)), arrays.pop(f"squares{number}"))
                np.multiply(arrays.pop(f"vectors{number}").reshape(-1, WIDTH), steps, out=table.vectors)
            else:
                table = WordTable.random(n_words, len(counts) * (OWN_WEIGHTS[number] > 0), random)
            labels = label_rows(Rows(*parts_of(arrays, "names", Rows)), counts, n_words, OWN_WEIGHTS[number])
            table.learn(rows, truth, labels, random)
            sums, (vectors, steps) = label_vectors(table, labels), in_8_bits(table.vectors)
            own: Arrays = {
                f"vectors{number}": vectors.reshape(-1),
                f"steps{number}": steps,
                f"squares{number}": table.squares,
            }
            if number:
                return own | {"sums_of_names": sums.reshape(-1)}
            del table
            used = np.flatnonzero(sums.any(axis=1)).astype(np.int32)
            return own | index_arrays("labels", sums[used], used)

        second_bytes = WIDTH * (4 * n_words + len(counts))  # its steps take what a thread is given for reading
        n_threads = min(len(OWN_WEIGHTS), examples.n_threads_within(second_bytes))
        for own in list(in_order(learn, range(len(OWN_WEIGHTS)), n_threads)):
            arrays |= own
        return arrays

    def queries_of(self, rows: Rows, table: int) -> Directions:
        sums = np.zeros((len(rows.offsets) - 1, WIDTH), np.float32)
        add_stored_sums(rows, *self.tables[table], sums)
        return directions_of(rounded(sums))

    def examine(self, batch: Queries) -> SourceFindings:
        first, second = (self.queries_of(batch.rows, table) for table in range(len(OWN_WEIGHTS)))
        proposed = self.index.nearest(first, self.n_proposed, batch.is_allowed, N_VISITED // 4)
        proposed.counts[first.scales == 0] = 0

        def describe(candidates: Lists, inputs: F32Matrix) -> None:
            describe_cosines(first, self.index.stored, self.index.places, candidates, 0, inputs)
            describe_cosines(second, self.of_names, self.named, candidates, len(COSINE_INPUTS), inputs)
            spelling = np.zeros((len(inputs), 2), np.float32)
            describe_likeness(candidates, batch.rows, self.names, batch.zeros.floats(self.n_features), spelling)
            inputs[:, -2:] = spelling

        return SourceFindings(proposed, describe)

    def untrained_labels(self) -> I32:
        return self.index.ids
