"""Word vectors as evidence: for the model's commonest features, and learned from the corpus alone."""

from collections.abc import Iterator

import numpy as np

from streamhier.config import Settings
from streamhier.evidence.learned_vectors import MOST_WORDS, PIECE, LearnedVectors, name_rows, tables_memory
from streamhier.evidence.profiles import FEW_DOCUMENTS
from streamhier.evidence.source import Examples, Memory, Queries, flattened
from streamhier.evidence.word_table import Schedule
from streamhier.hierarchy.wording import joined_names
from streamhier.sparse import I32, F32Matrix, Rows
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.model import Arrays

WIDTH = 128


class WordVectors(LearnedVectors):
    name, is_optional, schedules = "word_vectors", True, (Schedule(0.3, 3, 0.8), Schedule(0.0, 3, 0.8))

    @classmethod
    def is_wanted(cls, settings: Settings, corpus: CorpusFacts) -> bool:
        return settings.word_vectors and corpus.has_texts and corpus.n_documents - corpus.n_unlabelled >= FEW_DOCUMENTS

    @classmethod
    def memory(cls, corpus: CorpusFacts, taxonomy_bytes: int) -> Memory:
        return tables_memory(corpus, taxonomy_bytes, min(MOST_WORDS, corpus.n_features), WIDTH, corpus.n_nonzeros)

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        names = joined_names(examples.taxonomy)
        pieces = (examples.rows_of(names.sliced(start, start + PIECE)) for start in range(0, len(names), PIECE))
        arrays = flattened("names", name_rows(pieces, examples.n_features))
        arrays["shape"] = np.array([min(MOST_WORDS, examples.n_features), WIDTH])
        return cls.learned(arrays, examples.documents, examples)

    @classmethod
    def rows_among(cls, arrays: Arrays, examples: Examples, documents: I32) -> Iterator[Rows]:
        return examples.rows(documents)

    @classmethod
    def start(cls, arrays: Arrays, examples: Examples, random: np.random.Generator, vectors: F32Matrix) -> None:
        """Random vectors of about unit length make a text like a name that has its words."""
        random.random(dtype=np.float32, out=vectors)
        vectors -= 0.5
        vectors *= (12 / WIDTH) ** 0.5

    def rows_in(self, batch: Queries) -> Rows:
        return batch.rows
