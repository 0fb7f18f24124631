"""Ingesting what a Python program holds: texts or a matrix, with lists of labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from streamhier.errors import InputError
from streamhier.formats.batch import LEAST_WEIGHT, MOST_WEIGHT, Batch, Piece, Row, text_pieces
from streamhier.formats.categories import Categories
from streamhier.formats.cells import name_of, string_of
from streamhier.formats.documents import PIECE_BYTES
from streamhier.formats.matching import Matcher
from streamhier.formats.matrices import Matrix, is_matrix
from streamhier.formats.options import Reading
from streamhier.formats.taxonomies import read_categories
from streamhier.ingestion.corpus import CorpusWriter
from streamhier.ingestion.target import Target
from streamhier.sparse import F32, Strings, offsets_of, spans_within
from streamhier.tokeniser import Tokeniser


class Annotations:
    """Hands out each document's id and its labels' ids, and notes whether all labels were integers."""

    def __init__(self, labels: Iterable[Any], ids: Iterable[Any] | None, categories: Categories) -> None:
        self.lists, self.ids, self.matcher = (
            iter(label_lists(labels)),
            None if ids is None else iter(ids),
            Matcher(categories),
        )
        self.are_integers = True
        self.n_taken = 0

    def next_of(self, values: Iterator[Any], what: str) -> Any:
        if (value := next(values, self)) is self:
            raise InputError(f"there are more documents than the {self.n_taken:,} {what}")
        return value

    def take(self) -> tuple[str, list[str]]:
        given, id_ = self.next_of(self.lists, "lists of labels"), self.ids and self.next_of(self.ids, "ids")
        self.n_taken += 1
        labels = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
        self.are_integers = self.are_integers and all(isinstance(label, Integral) for label in labels)
        try:
            meanings = [self.matcher.meaning(name) for label in labels if (name := name_of(label, "a label"))]
            return name_of(id_, "the id"), meanings
        except ValueError as error:
            raise InputError(f"document {self.n_taken}: {error}") from None

    def check_used_up(self) -> None:
        for values, what in ((self.lists, "lists of labels"), (self.ids, "ids")):
            if values is not None and next(values, self) is not self:
                raise InputError(f"there are more {what} than the {self.n_taken:,} documents")


def matrix_pieces(matrix: Matrix, annotations: Annotations) -> Iterator[Piece]:
    def batch_of(start: int, stop: int, ids: Sequence[str], lists: Sequence[list[str]]) -> Batch:
        documents = replace(matrix.documents(start, stop), ids=Strings.of(ids) if any(ids) else None)
        offsets = offsets_of(np.array([len(labels) for labels in lists]))
        return Batch(documents, offsets, [label for labels in lists for label in labels])

    ends = matrix.offsets() + 4 * np.arange(len(matrix) + 1)
    for start, stop in spans_within(ends, PIECE_BYTES // 4):
        ids, lists = zip(*(annotations.take() for _ in range(start, stop)), strict=True)
        yield Piece(4 * int(ends[stop] - ends[start]), partial(batch_of, start, stop, ids, lists))
    annotations.check_used_up()


def text_rows(texts: Iterable[Any], annotations: Annotations) -> Iterator[Row]:
    for number, text in enumerate(texts, 1):
        if not (text is None or isinstance(text, str | bytes | float)):
            raise InputError(f"document {number} is a {type(text).__name__}. Pass texts or a matrix of numbers")
        id_, labels = annotations.take()
        yield Row(id_ or None, string_of(text, "a text"), labels)
    annotations.check_used_up()


def checked_weights(given: Iterable[float]) -> F32:
    try:
        weights = np.asarray(list(given) if isinstance(given, Iterator) else given, np.float64)
    except (TypeError, ValueError):
        weights = None
    if weights is None or weights.ndim != 1:
        raise InputError("sample_weight must have one number for each document")
    if len(wrong := np.flatnonzero(~((weights >= LEAST_WEIGHT) & (weights <= MOST_WEIGHT)))):
        cause = f"a weight must be from {LEAST_WEIGHT:g} to {MOST_WEIGHT:g}, not {weights[wrong[0]]:g}"
        raise InputError(f"document {wrong[0] + 1}: {cause}")
    return weights.astype(np.float32)


def data_pieces(
    documents: Any, annotations: Annotations, tokeniser: Tokeniser | None, weights: Iterable[float] | None
) -> Iterator[Piece]:
    """Cut a matrix into pieces or, given a tokeniser, texts."""
    if tokeniser is None:
        pieces = matrix_pieces(Matrix(documents), annotations)
    else:
        pieces = text_pieces(text_rows(documents, annotations), tokeniser, PIECE_BYTES)
    return pieces if weights is None else weighted(pieces, annotations, checked_weights(weights))


def weighted(pieces: Iterator[Piece], annotations: Annotations, weights: F32) -> Iterator[Piece]:
    """Give the pieces their weights. Each must come as soon as its last document's annotations are taken."""

    def parse(piece: Piece, start: int, stop: int) -> Batch:
        return piece.parse()._replace(weights=weights[start:stop])

    start = 0
    for piece in pieces:
        if (stop := annotations.n_taken) > len(weights):
            raise InputError(f"there are more documents than the {len(weights):,} weights")
        yield piece._replace(parse=partial(parse, piece, start, stop))
        start = stop
    if start < len(weights):
        raise InputError(f"there are more weights than the {start:,} documents")


def ingest_arrays(
    documents: Any,
    labels: Iterable[Any],
    hierarchy: str | Iterable[Any] | None,
    names: Mapping[Any, str],
    tokeniser: Tokeniser,
    target: Target,
    reading: Reading,
    ids: Iterable[Any] | None = None,
    weights: Iterable[float] | None = None,
) -> dict[str, Any]:
    """Write the corpus and return its facts. The tokeniser applies unless the documents are a matrix."""
    budget = target.reading_budget()
    categories = read_categories(hierarchy, names, reading, budget, target.progress)
    annotations, applied = Annotations(labels, ids, categories), None if is_matrix(documents) else tokeniser
    target.progress.start("Reading documents")
    with CorpusWriter(target, categories, applied, budget) as writer:
        writer.add_all(data_pieces(documents, annotations, applied, weights), "the documents")
        return writer.commit(annotations.are_integers, reading)


def label_lists(labels: Any) -> Iterable[Any]:
    """An indicator matrix as the columns of each row's ones. Any other form of labels stays as it is."""
    if len(getattr(labels, "shape", ())) != 2 or labels.shape[1] < 2:
        return labels
    from scipy import sparse

    if not np.isin(labels.tocsr().data if sparse.issparse(labels) else labels, (0, 1)).all():
        if sparse.issparse(labels):
            raise InputError("a sparse matrix of labels must hold only 0 and 1")
        return labels
    ones = sparse.csr_array(labels == 1)
    return (ones.indices[start:stop].tolist() for start, stop in pairwise(ones.indptr))
