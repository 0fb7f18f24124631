"""Ingesting the user's files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from streamhier.errors import InputError, SettingsError
from streamhier.formats.batch import Piece
from streamhier.formats.budget import ReadingBudget
from streamhier.formats.documents import NUMERIC, DocumentFiles
from streamhier.formats.labels import LabelReader
from streamhier.formats.languages import language_of_texts, languages_of
from streamhier.formats.options import TEXT_FLAGS
from streamhier.formats.preview import Preview
from streamhier.formats.taxonomies import read_categories
from streamhier.ingestion.corpus import CorpusWriter
from streamhier.ingestion.inputs import Inputs
from streamhier.ingestion.pipeline import run_pieces
from streamhier.ingestion.target import Target
from streamhier.progress import Progress
from streamhier.sparse import distinct
from streamhier.tokeniser import Tokeniser

DRY_RUN_ROWS = 200  # of each file


class TrainingFiles(ExitStack):
    """Reads the categories and opens the first file of documents, whose kind the others must have."""

    def __init__(self, inputs: Inputs, budget: ReadingBudget, progress: Progress) -> None:
        super().__init__()
        self.inputs, self.budget, self.progress, self.preview = inputs, budget, progress, Preview()
        self.reading = reading = inputs.reading.for_taxonomies(inputs.paths)
        if inputs.hierarchy is not None:
            progress.start("Reading the hierarchy")
        self.categories = read_categories(inputs.hierarchy, inputs.names, reading, budget, progress, self.preview)
        self.categories.choose_language(inputs.language)
        self.label_reader = LabelReader(self.categories, reading.label_separator, progress)
        self.tokeniser: Tokeniser | None = replace(inputs.tokeniser, fields=reading.fields)
        if inputs.paths:
            self.open_labelled()

    def open_labelled(self) -> None:
        inputs, room, reader = self.inputs, self.budget.room(), self.label_reader
        files = DocumentFiles(inputs.paths, self.reading, self.progress, room, lambda _: reader, self.preview)
        self.labelled = self.enter_context(files)
        self.progress.start("Reading documents", files.n_bytes)
        if files.first is None:
            raise InputError.at(inputs.name, None, "there are no documents, so there is nothing to learn from")
        first, format_ = files.first
        self.holder = f"one corpus cannot mix both kinds, and {first.name} holds"
        if format_ == NUMERIC:
            self.tokeniser = None
            if inputs.sets_terms or inputs.unlabelled:
                flags = f"{TEXT_FLAGS} are" if inputs.sets_terms else "--unlabelled is"
                raise SettingsError(f"{flags} for raw text, but {first.name} is numeric")

    def training_pieces(self, most_rows: int | None = None) -> Iterator[Piece]:
        """Unless a language was asked for, the first texts choose that of the names."""
        if not self.inputs.paths:
            return iter(())
        pieces = self.labelled.pieces(self.tokeniser, self.holder, most_rows=most_rows)
        if not self.tokeniser or self.categories.language or len(languages_of(self.categories)) < 2:
            return pieces
        first = list(islice(pieces, 1))
        for piece in first:
            self.labelled.room.for_document(piece.n_bytes)
            batch = piece.parse()
            language = language_of_texts(self.categories, batch.documents.texts or (), list(batch.labels))
            self.categories.language = self.preview.language = language
        return chain(first, pieces)

    def understood(self) -> tuple[str, ...]:
        """Return lines that show how the files were read."""
        idle = () if self.inputs.paths else ("First document", "Its labels")
        return tuple(line for line in self.preview.lines(self.categories) if not line.startswith(idle))

    def unlabelled_pieces(self, most_rows: int | None = None) -> Iterator[Piece]:
        if paths := self.inputs.unlabelled:
            files = self.enter_context(DocumentFiles(paths, self.reading, self.progress, self.budget.room()))
            self.progress.start("Reading unlabelled texts", files.n_bytes)
            yield from files.pieces(self.tokeniser, "--unlabelled takes", most_rows=most_rows)


def ingest_files(inputs: Inputs, target: Target) -> dict[str, Any]:
    """Write the corpus, and return its facts with what was understood."""
    budget = target.reading_budget()
    with (
        TrainingFiles(inputs, budget, target.progress) as files,
        CorpusWriter(target, files.categories, files.tokeniser, budget) as writer,
    ):
        if inputs.paths:
            writer.add_all(files.training_pieces(), inputs.name)
        if inputs.unlabelled:
            run_pieces(files.unlabelled_pieces(), writer.parse, writer.add, target.n_threads, budget)
        understood = files.understood()
        facts = writer.commit(files.tokeniser is None, inputs.reading)
    labels = files.label_reader
    settled = {"n_null_labels": labels.n_nulls, "n_repunctuated_labels": len(labels.matcher.repunctuated)}
    return facts | settled | {"understood": understood}


def preview_files(inputs: Inputs, budget: ReadingBudget, progress: Progress) -> dict[str, Any]:
    """Return what is understood of the categories and of the top of each file of documents."""
    with TrainingFiles(inputs, budget, progress) as files:
        sizes = {"n_categories": len(files.categories), "n_edges": len(distinct(np.array(files.categories.edges)))}
        for piece in chain(files.training_pieces(DRY_RUN_ROWS), files.unlabelled_pieces(DRY_RUN_ROWS)):
            piece.parse()
    return sizes | {"understood": files.understood()}
