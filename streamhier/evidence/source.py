"""Base class of the sources that propose and describe candidates. One is fitted, and then examines new documents."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from streamhier.config import Settings
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.trees.descent import Best
from streamhier.sparse import F32, I32, Bools, F32Matrix, I32Matrix, Lists, Rows, Strings
from streamhier.store.corpus_facts import CorpusFacts
from streamhier.store.group import GroupReader
from streamhier.store.model import Arrays

FEWEST_DOCUMENTS = 20  # fewer say nothing of a whole corpus, such as whether categories with children are labels
Reasons = Callable[[int], dict[str, Any]]  # from a category to fields of its `Explanation`


class Examples(Protocol):
    """The labelled documents that a source is fitted on. It is never asked about one of them."""

    store: GroupReader  # the corpus
    taxonomy: Taxonomy
    documents: I32  # ascending numbers in the corpus
    document_counts: I32  # for each category, the documents that it labels
    n_in_corpus: int  # documents, whether examples or not
    n_features: int  # of the model, in which the commonest come first
    seed: int

    @property
    def labelled(self) -> I32:
        """The examples, and the documents that are held out for now."""

    @property
    def unlabelled(self) -> I32:
        """The documents without a label."""

    def n_threads_within(self, thread_bytes: int) -> int:
        """Return how many threads may work, if each further one takes that much. Any of them may call the rest."""

    def labels(self, documents: I32) -> Lists:
        """Return the labels of these ascending documents."""

    def rows(self, documents: I32) -> Iterator[Rows]:
        """Yield their weighted rows, a piece at a time."""

    def rows_of(self, texts: Strings) -> Rows:
        """Return the weighted rows of any texts."""

    def texts(self, documents: I32) -> Iterator[Strings]:
        """Yield their raw texts, a piece at a time."""

    def ids(self, documents: I32, longest: int) -> Strings:
        """Return their ids, which are empty where the user gave none, or one of more bytes than `longest`."""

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
    stored: tuple[GroupReader, I32] | None = None  # in training: the corpus, and the documents' numbers there


class Memory(NamedTuple):
    stored_bytes: int = 0  # of the source's arrays
    fitting_bytes: int = 0  # besides those, while it is fitted
    first_bytes: int = 0  # instead, when the source that `is_fitted_first` starts from nothing


class SourceFindings(NamedTuple):
    """What a source found in a batch."""

    proposed: Best | None  # each document's categories
    describe: Callable[[Lists, F32Matrix], None]  # given all sources' candidates, fills a row of zeros for each


def flattened(prefix: str, parts: Any) -> Arrays:
    return {f"{prefix}_{name}": values.reshape(-1) for name, values in parts._asdict().items()}


def parts_of(arrays: Arrays, prefix: str, kind: Any) -> list[np.ndarray]:
    return [arrays[f"{prefix}_{name}"] for name in kind._fields]


def side_by_side(parts: list[Best]) -> Best:
    """Return each document's nodes from all parts, in one list."""
    nodes = np.hstack([part.nodes for part in parts])
    is_empty = np.hstack([np.arange(part.nodes.shape[1]) >= part.counts[:, None] for part in parts])
    nodes, scores = (
        np.take_along_axis(nodes, np.argsort(is_empty, axis=1, kind="stable"), 1),
        np.zeros(nodes.shape, "f4"),
    )
    return Best(nodes, scores, scores, (~is_empty).sum(axis=1, dtype=np.int32))


class Source:
    """A kind of evidence. Any number of threads may call it, and a document's findings never depend on its batch."""

    name: ClassVar[str]  # of its folder in a model, and of the setting that switches it on
    n_proposed: ClassVar[int] = 0  # candidates for a document, at most
    reads_text: ClassVar[bool] = False
    is_fitted_first: ClassVar[bool] = False  # and so before the others hold any memory
    is_optional: ClassVar[bool] = False  # whether a model goes without it, where the limit has no room
    reuses_arrays: ClassVar[bool] = False  # whether `refit` starts from those that it is given
    is_slow: ClassVar[bool] = False  # whether examining takes so long that small batches are better
    slice_bytes: ClassVar[int] = 0  # that a thread needs to examine a slice, besides the inputs
    library_bytes: ClassVar[int] = 0  # that its libraries may hold in any command that trains
    inputs: ClassVar[tuple[str, ...]]  # the names of the columns that it describes candidates with; about unit size

    def __init__(self, arrays: Arrays, document_counts: I32, n_features: int) -> None:
        """Open the source from the arrays that `fit` returned."""
        self.document_counts, self.n_features = document_counts, n_features

    @classmethod
    def is_wanted(cls, settings: Settings, corpus: CorpusFacts) -> bool:
        """Return whether a model of this corpus has the source. One without a setting is always there."""
        return getattr(settings, cls.name, True) and (corpus.has_texts or not cls.reads_text)

    @classmethod
    def memory(cls, corpus: CorpusFacts, taxonomy_bytes: int) -> Memory:
        """Return the most that fitting it on this corpus takes."""
        return Memory()

    @classmethod
    def open_bytes(cls, model: GroupReader) -> tuple[int, int]:
        """Return what it holds besides its arrays when it is open, and what each thread then needs."""
        return 0, 0

    @classmethod
    def fit(cls, examples: Examples) -> Arrays:
        """Return the one-dimensional arrays that the model is to store."""
        return {}

    @classmethod
    def refit(cls, arrays: Arrays, fitted_on: I32, examples: Examples) -> Arrays:
        """Return what `fit` would, given its arrays for other documents of the same corpus, which may be changed."""
        arrays.clear()
        return cls.fit(examples)

    @classmethod
    def extend(cls, arrays: Arrays, arrivals: I32, examples: Examples) -> Arrays:
        """Return about what `fit` would, given its arrays from before an update that left the taxonomy as it was."""
        arrays.clear()
        return cls.fit(examples)

    def prepare(self) -> None:
        """Open what it needs for new documents besides its arrays, before any thread examines one."""

    def examine(self, batch: Queries) -> SourceFindings:
        raise NotImplementedError

    def explain(self, batch: Queries, taxonomy: Taxonomy) -> Reasons:
        """Return a function that says, in the user's words, what speaks for a category in the batch's one document."""
        return lambda category: {}

    def untrained_labels(self) -> I32:
        """Return the categories that it can propose even if no document has them."""
        return np.empty(0, np.int32)
