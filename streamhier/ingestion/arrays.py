"""Ingesting what a Python program holds: texts or a sparse matrix, with lists of labels."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from streamhier.errors import InputError
from streamhier.formats.batch import Batch, Piece
from streamhier.formats.categories import Categories
from streamhier.formats.cells import name_of, string_of
from streamhier.formats.documents import Row, text_pieces
from streamhier.formats.matching import Matcher
from streamhier.formats.matrix import documents_of_matrix
from streamhier.formats.options import Reading
from streamhier.ingestion.budget import IngestBudget
from streamhier.ingestion.corpus import CorpusWriter
from streamhier.ingestion.files import read_categories
from streamhier.ingestion.pipeline import PIECE_BYTES
from streamhier.ingestion.target import Target
from streamhier.sparse import offsets_of, spans_within


class LabelLists:
    """Hands out each document's labels as ids, and notes whether all were integers."""

    def __init__(self, labels: Iterable[Any], categories: Categories) -> None:
        self.lists, self.matcher = iter(labels), Matcher(categories)
        self.are_integers = True
        self.n_taken = 0

    def take(self) -> list[str]:
        given = next(self.lists, self)
        if given is self:
            raise InputError(f"there are more documents than the {self.n_taken:,} lists of labels")
        self.n_taken += 1
        labels = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
        self.are_integers = self.are_integers and all(isinstance(label, Integral) for label in labels)
        try:
            return [self.matcher.meaning(name) for label in labels if (name := name_of(label, "a label"))]
        except ValueError as error:
            raise InputError(f"document {self.n_taken}: {error}") from None

    def check_used_up(self) -> None:
        if next(self.lists, self) is not self:
            raise InputError(f"there are more lists of labels than the {self.n_taken:,} documents")


def matrix_pieces(matrix: Any, labels: LabelLists) -> Iterator[Piece]:
    def batch_of(rows: Any, lists: list[list[str]]) -> Batch:
        offsets = offsets_of(np.array([len(ids) for ids in lists]))
        return Batch(documents_of_matrix(rows), offsets, [id_ for ids in lists for id_ in ids])

    weights = matrix.indptr.astype(np.int64) + 4 * np.arange(matrix.shape[0] + 1)
    for start, stop in spans_within(weights, PIECE_BYTES // 4):
        lists = [labels.take() for _ in range(start, stop)]
        yield Piece(4 * int(weights[stop] - weights[start]), partial(batch_of, matrix[start:stop], lists))
    labels.check_used_up()


def text_rows(texts: Iterable[Any], labels: LabelLists) -> Iterator[Row]:
    for number, text in enumerate(texts, 1):
        if not (text is None or isinstance(text, str | bytes | float)):
            raise InputError(f"document {number} is a {type(text).__name__}. Pass texts or a SciPy sparse matrix")
        yield Row(None, string_of(text, "a text"), labels.take())
    labels.check_used_up()


def categories_of(hierarchy: str | Iterable[Any] | None, names: Mapping[Any, str], budget: IngestBudget) -> Categories:
    categories = read_categories(hierarchy if isinstance(hierarchy, str) else None, None, Reading(), budget)
    for number, pair in enumerate(() if hierarchy is None or isinstance(hierarchy, str) else hierarchy, 1):
        try:
            parent, child = (name_of(end, "a category") for end in (() if isinstance(pair, str) else pair))
        except (TypeError, ValueError):
            parent = child = ""
        if not child:
            raise InputError(f"item {number} of the hierarchy is {pair!r}, not a (parent, child) pair")
        if parent:
            categories.link(parent, child)
        else:
            categories[child]
    categories.n_given = len(categories)
    for id_, name in names.items():
        categories.name(name_of(id_, "an id"), name_of(name, "a name"))
    return categories


def ingest_arrays(
    documents: Any,
    labels: Iterable[Any],
    hierarchy: str | Iterable[Any] | None,
    names: Mapping[Any, str],
    text: dict[str, Any],
    target: Target,
) -> dict[str, Any]:
    """Write the corpus and return its facts. `text` applies unless the documents are a matrix."""
    budget = IngestBudget(target.limit)
    categories = categories_of(hierarchy, names, budget)
    lists = LabelLists(labels, categories)
    is_matrix = hasattr(documents, "tocsr")
    target.progress.start("Reading documents")
    if is_matrix:
        pieces = matrix_pieces(documents.tocsr(), lists)
    else:
        pieces = text_pieces(text_rows(documents, lists), text, PIECE_BYTES, numbers_rows=False)
    with CorpusWriter(target, categories, None if is_matrix else text, budget) as writer:
        writer.add_all(pieces, "the documents")
        return writer.commit(may_be_numeric=lists.are_integers)
