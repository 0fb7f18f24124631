"""Labelling what a Python program holds: texts, or the rows of a matrix."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from streamhier.errors import InputError
from streamhier.formats.batch import ROW_BYTES
from streamhier.formats.frames import texts_of
from streamhier.formats.matrices import Matrix, is_matrix, is_row
from streamhier.formats.options import Reading
from streamhier.formats.text import size_of
from streamhier.formats.tidy import tidy_documents
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.prediction.budget import INPUT_NONZERO_BYTES, PredictionBudget
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.predictor import Predictor
from streamhier.prediction.pruning import pruned_together
from streamhier.results import Label, Prediction
from streamhier.sparse import I32, Documents, Ranking, joined, spans_within
from streamhier.store.model_facts import ModelStore
from streamhier.threads import in_order

SHARED_FROM = 1 << 16  # bytes of input. With less for each thread, starting the threads costs more than it saves
N_SPELLINGS = 1 << 14  # of the labels given last, which are kept as Python objects


def spelling_of(taxonomy: Taxonomy, category: int) -> tuple[Label, str]:
    """The id and the name."""
    return taxonomy.label_of(category), taxonomy.name_of(category)


class Labeller(Predictor):
    """Any number of threads may call it."""

    def __init__(self, store: ModelStore, budget: PredictionBudget, language: str | None = None) -> None:
        super().__init__(store, budget, language)
        self.spelling = lru_cache(N_SPELLINGS)(partial(spelling_of, self.taxonomy))

    def warm_up(self) -> None:
        """Load the kernels now, so that the first caller does not wait for that."""
        empty = Documents(np.zeros(2, np.int64), np.empty(0, np.uint64), np.empty(0, np.float32))
        tidy_documents(empty.offsets, empty.features, empty.values)
        self.label(empty if self.space.tokeniser is None else self.space.documents_of([""]), Selection())

    @cached_property
    def label_categories(self) -> I32:
        """The categories that can be given, ascending."""
        forest = self.model.forest
        given = np.union1d(forest.categories[forest.n_children == 0], self.evidence.untrained_labels())
        return given[(given >= 0) & ~self.taxonomy.is_deprecated[given]]

    def batches(self, documents: Any) -> Iterator[Documents]:
        """One batch or more, of a text, an iterable or a table of texts, or a matrix."""
        if self.space.tokeniser is None:
            if not (is_matrix(documents) or is_row(documents)):
                raise InputError(
                    "this model was trained on numeric features. Pass a matrix of numbers with one row a document "
                    f"and the feature ids as columns, not a {type(documents).__name__}"
                )
            return self.matrix_batches(Matrix(documents))
        if isinstance(documents, str):
            return iter([self.space.documents_of([documents])])
        documents = texts_of(documents, Reading().for_store(self.space.tokeniser))
        is_table = getattr(documents, "ndim", 1) != 1 or is_matrix(documents)
        if is_table or isinstance(documents, bytes | dict) or not isinstance(documents, Iterable):
            raise InputError(
                f"this model was trained on raw text. Pass a text or a list of texts, not a {type(documents).__name__}"
            )
        return self.text_batches(list(documents))

    def spans(self, ends: np.ndarray, most: int) -> list[tuple[int, int]]:
        """Ranges of documents, which end at these bytes, such that each thread has some."""
        share = max(SHARED_FROM, int(ends[-1]) // self.budget.n_threads + SHARED_FROM // 4)
        return list(spans_within(ends, min(share, most))) or [(0, 0)]

    def matrix_batches(self, matrix: Matrix) -> Iterator[Documents]:
        n_rows = len(matrix)
        if n_rows == 1:
            return iter([matrix.documents(0, 1)])
        ends = INPUT_NONZERO_BYTES * matrix.offsets() + ROW_BYTES * np.arange(n_rows + 1)
        spans = self.spans(ends, self.budget.batch_bytes // 2)
        return (matrix.documents(start, stop) for start, stop in spans)

    def text_batches(self, texts: list[Any]) -> Iterator[Documents]:
        ends = [0]
        for number, one in enumerate(texts, 1):
            if not isinstance(one, str):
                raise InputError(f"document {number} is a {type(one).__name__}, not a text")
            ends.append(ends[-1] + size_of(one) + ROW_BYTES)
        spans = self.spans(np.array(ends), self.budget.input_bytes(is_text=True))
        return (self.space.documents_of(texts[start:stop]) for start, stop in spans)

    def rank(self, batches: Iterator[Documents], selection: Selection) -> Ranking:
        """The labels of all the documents of one call. A single batch stays on the caller's thread."""
        first, second = next(batches), next(batches, None)
        if second is None:
            ranking = self.label(first, selection)
        else:
            ranking = joined(
                list(
                    in_order(
                        partial(self.label, selection=selection), chain([first, second], batches), self.budget.n_threads
                    )
                )
            )
        return pruned_together(ranking, Cut.of(selection, self.model))

    def predictions(self, ranking: Ranking) -> list[Prediction]:
        categories, scores = ranking.categories.tolist(), ranking.scores.tolist()
        spelled = list(map(self.spelling, categories))
        labels, names = [label for label, _ in spelled], [name for _, name in spelled]
        spans = pairwise(ranking.offsets.tolist())
        return [Prediction(labels[start:stop], names[start:stop], scores[start:stop]) for start, stop in spans]
