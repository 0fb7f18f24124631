"""The one shape of all evidence. A source is fitted on labelled documents, and then speaks about new ones."""

import threading
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.descent import Best
from streamhier.sparse import F32, I32, Bools, F32Matrix, I32Matrix, Lists, Rows, Strings, Vectors
from streamhier.store.group import GroupReader
from streamhier.store.model import Arrays


class Examples(Protocol):
    """The labelled documents that a source is fitted on. It is never asked about one of them."""

    store: GroupReader  # the corpus
    taxonomy: Taxonomy
    documents: I32  # ascending numbers in the corpus
    document_counts: I32  # for each category, the documents that it labels

    def labels(self, documents: I32) -> Lists:
        """Return the labels of these ascending documents."""

    def rows(self, documents: I32) -> Iterator[Rows]:
        """Yield their weighted rows, a piece at a time."""

    def texts(self, documents: I32) -> Iterator[Strings]:
        """Yield their raw texts, a piece at a time."""

    def ids(self, documents: I32) -> Strings:
        """Return their ids, which are empty where the user gave none."""

    def feature_counts(self) -> I32:
        """Return, for each of the model's features, how many of the examples have it."""

    def centroids(self) -> Rows:
        """Return each category's centroid, which is empty if it has no example."""


class Leaves(NamedTuple):
    """For each document, the leaves that all trees reached, side by side."""

    categories: I32Matrix  # -1 where a tree found no more
    scores: F32Matrix
    outputs: F32Matrix


class Zeros(threading.local):
    """Each thread's array of zeros, which a kernel may write to if it leaves zeros."""

    array = np.zeros(0, np.int32)

    def integers(self, length: int) -> I32:
        if len(self.array) < length:
            self.array = np.zeros(length, np.int32)
        return self.array[:length]

    def floats(self, length: int) -> F32:
        return self.integers(length).view(np.float32)


class Queries(NamedTuple):
    """Some documents to find labels for."""

    rows: Rows
    texts: Strings | None
    leaves: Leaves
    merged: Best  # the leaves' categories, by their mean score over the trees
    is_allowed: Bools  # for each category, whether it may be proposed
    zeros: Zeros
    vectors: Vectors | None = None  # from the corpus's encoder, if they are known already


class SourceFindings(NamedTuple):
    """What a source found in a batch."""

    proposed: Best | None  # each document's categories
    describe: Callable[[Lists, F32Matrix], None]  # given all sources' candidates, fills a row of zeros for each


class Source:
    """A kind of evidence. Any number of threads may call it, and a document's findings never depend on its batch."""

    inputs: ClassVar[tuple[str, ...]]  # the names of the columns that it describes candidates with; about unit size

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        """Open the source from the arrays that `fit` returned."""
        self.document_counts, self.n_features = document_counts, n_features

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        """Return the one-dimensional arrays that the model is to store."""
        return {}

    @classmethod
    def refit(cls, arrays: Arrays, fitted_on: I32, examples: Examples) -> Arrays:
        """Return what `fit` would, given its arrays for other documents of the same corpus, which may be changed."""
        arrays.clear()
        return cls.fit(examples)

    def prepare(self) -> None:
        """Open what it needs for new documents besides its arrays, before any thread examines one."""

    def examine(self, batch: Queries) -> SourceFindings:
        raise NotImplementedError

    def untrained_labels(self) -> I32:
        """Return the categories that it can propose even if no document has them."""
        return np.empty(0, np.int32)
