"""An encoder's table as evidence: the vectors of its tokens, which then go on learning from the corpus.

Besides the tables, the arrays are the encoder's record, and the ascending tokens that have vectors, with their weights.
Those are the corpus's commonest and then, as far as there is room, the encoder's first, which tend to be common too.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from streamhier.config import Settings
from streamhier.encoder.record import LIBRARY_BYTES, TABLE_TOKENS, EncoderRecord, encoder_record
from streamhier.encoder.vectors import DOCUMENTS, NAMES, TABLE, TABLE_STEPS, WINDOW, read_vectors, tokens_in
from streamhier.evidence.embeddings import WINDOWS_BYTES, whitening_matrix
from streamhier.evidence.learned_vectors import MOST_WORDS, LearnedVectors, name_rows, tables_memory
from streamhier.evidence.source import Examples, Memory, Queries, Reasons, flattened
from streamhier.evidence.vector_index import cosine_to, directions_of
from streamhier.evidence.word_table import Schedule
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.evidence.vectors import add_squares, write_products
from streamhier.sparse import F32, I32, F32Matrix, Lists, Rows, Strings, is_in_sorted, offsets_of, owners_of, places_in
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.group import GroupReader
from streamhier.store.model import Arrays

if TYPE_CHECKING:
    from streamhier.encoder.tokens import TokenReader

COUNTED_DOCUMENTS, WHITENING_TOKENS = 100_000, 8000  # at most, evenly spread
COMMON_SHARE = 3e-4  # of all tokens, at which one weighs a half (Arora, Liang and Ma, ICLR 2017)
HALF_WEIGHT_AT, DAMPING = 30, 0.7  # tokens from the start of a text; the power of a token's summed weights


def stored_tokens(corpus: GroupReader, name: str, places: np.ndarray) -> Iterator[Lists]:
    return (tokens_in(read_vectors(corpus, name, places[at : at + WINDOW])) for at in range(0, len(places), WINDOW))


def rows_of(texts: Lists, tokens: I32, weights: F32) -> Rows:
    """Return the texts' weighted rows at unit length. A feature is a place in `tokens`."""
    is_known = is_in_sorted(texts.items, tokens)
    features, places = np.searchsorted(tokens, texts.items[is_known]), places_in(texts.offsets)[is_known]
    keys, of_key = np.unique(owners_of(texts.offsets)[is_known].astype(np.int64) << 32 | features, return_inverse=True)
    values, owners = np.bincount(of_key, weights[features] / (1 + places / HALF_WEIGHT_AT)) ** DAMPING, keys >> 32
    values /= np.sqrt(np.bincount(owners, values**2))[owners]
    offsets = offsets_of(np.bincount(owners, minlength=len(texts.offsets) - 1))
    return Rows(offsets, keys.astype(np.int32), values.astype(np.float32))


class TokenVectors(LearnedVectors):
    name, library_bytes = "token_vectors", LIBRARY_BYTES  # an update tokenises first
    schedules = Schedule(0.3, 2, 0.4), Schedule(0.0, 1, 0.15)

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        super().__init__(arrays, document_counts, n_features)
        self.record, self.tokens, self.weights = (
            EncoderRecord.from_array(arrays["encoder"]),
            arrays["tokens"],
            arrays["weights"],
        )

    @classmethod
    def is_wanted(cls, settings: Settings, corpus: CorpusFacts) -> bool:
        return corpus.embedding is not None and encoder_record(corpus).is_table

    @classmethod
    def memory(cls, corpus: CorpusFacts, taxonomy_bytes: int) -> Memory:
        width = encoder_record(corpus).n_dimensions
        stored, fitting, _ = tables_memory(corpus, taxonomy_bytes, MOST_WORDS, width, TABLE_TOKENS * corpus.n_documents)
        return Memory(stored, fitting + WINDOWS_BYTES * width + 100 * TABLE_TOKENS * WINDOW)

    @classmethod
    def open_bytes(cls, model: GroupReader) -> tuple[int, int]:
        record = EncoderRecord.from_array(model.get(f"{cls.name}/encoder"))
        return record.resident_bytes, record.thread_bytes

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        corpus, labelled, categories = examples.store, examples.labelled, np.arange(len(examples.document_counts))
        record, counts = EncoderRecord(**corpus.facts["embedding"]), np.zeros(corpus.records[TABLE_STEPS].length)
        for name, places in (DOCUMENTS, labelled[:: len(labelled) // COUNTED_DOCUMENTS + 1]), (NAMES, categories):
            for texts in stored_tokens(corpus, name, places):
                counts += np.bincount(texts.items, minlength=len(counts))
        tokens = np.sort(np.argsort(-counts, kind="stable")[:MOST_WORDS]).astype(np.int32)
        weights = (COMMON_SHARE / (COMMON_SHARE + counts[tokens] / counts.sum().clip(1))).astype(np.float32)
        names = name_rows(
            (rows_of(one, tokens, weights) for one in stored_tokens(corpus, NAMES, categories)), len(tokens)
        )
        arrays: Arrays = {"encoder": record.to_array(), "tokens": tokens, "weights": weights}
        arrays |= flattened("names", names) | {"shape": np.array([len(tokens), record.n_dimensions])}
        return cls.learned(arrays, examples.documents, examples)

    @classmethod
    def rows_among(cls, arrays: Arrays, examples: Examples, documents: I32) -> Iterator[Rows]:
        pieces = stored_tokens(examples.store, DOCUMENTS, documents)
        return (rows_of(texts, arrays["tokens"], arrays["weights"]) for texts in pieces)

    @classmethod
    def start(cls, arrays: Arrays, examples: Examples, random: np.random.Generator, vectors: F32Matrix) -> None:
        """The encoder's vectors, centred, whitened, and brought to a mean length of 1."""
        tokens, width = arrays["tokens"], vectors.shape[1]
        sample = directions_of(read_vectors(examples.store, TABLE, tokens[:: len(tokens) // WHITENING_TOKENS + 1]))
        add_squares(sample, squares := np.zeros((width, width), np.float32))
        mean = (sample.vectors * sample.scales[:, None]).mean(axis=0, dtype=np.float64)
        whitening, steps = whitening_matrix(squares / len(sample.scales), mean), examples.store.get(TABLE_STEPS)[tokens]
        for piece in (slice(start, start + WINDOW) for start in range(0, len(tokens), WINDOW)):
            write_products(read_vectors(examples.store, TABLE, tokens[piece]), whitening, vectors[piece])
        vectors *= steps[:, None]
        vectors -= vectors.mean(axis=0)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).mean().clip(1e-20)

    @cached_property
    def reader(self) -> "TokenReader":
        from streamhier.encoder.files import recorded_encoder

        files = recorded_encoder(self.record)
        from streamhier.encoder.tokens import TokenReader

        return TokenReader(files)

    def prepare(self) -> None:
        self.reader  # noqa: B018

    def rows_in(self, batch: Queries) -> Rows:
        if batch.stored is not None:
            spelled = read_vectors(batch.stored[0], DOCUMENTS, batch.stored[1])
        else:
            spelled = self.reader.encode(batch.texts or Strings.blank(len(batch.merged.counts)))
        return rows_of(tokens_in(spelled), self.tokens, self.weights)

    def explain(self, batch: Queries, taxonomy: Taxonomy) -> Reasons:
        first, second = self.sums_of(self.rows_in(batch))
        compared = {
            "names": (second, self.of_names, self.named),
            "documents": (first, self.index.stored, self.index.places),
        }
        return lambda category: {
            "meaning": {
                what: cosine_to(query, stored, places[category])
                for what, (query, stored, places) in compared.items()
                if places[category] >= 0 and (what == "names" or self.document_counts[category])
            }
        }
