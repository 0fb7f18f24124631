"""Ingesting the user's files."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from streamhier.errors import InputError, SettingsError
from streamhier.formats.batch import Piece
from streamhier.formats.categories import Categories
from streamhier.formats.cells import LabelReader
from streamhier.formats.columns import Wanted
from streamhier.formats.documents import Row, format_with_labels, open_sources, rows_of, text_pieces
from streamhier.formats.hierarchy import read_hierarchy
from streamhier.formats.names import read_names
from streamhier.formats.options import Reading, text_settings
from streamhier.formats.source import Source, total_bytes
from streamhier.formats.svmlight import svmlight_pieces
from streamhier.ingestion.budget import Budget
from streamhier.ingestion.corpus import CorpusWriter
from streamhier.ingestion.pipeline import PIECE_BYTES
from streamhier.ingestion.target import Target

PARQUET_BYTES = 80_000_000  # pyarrow, and a page of each column


def read_categories(hierarchy: str | None, names: str | None, reading: Reading, budget: Budget) -> Categories:
    categories = Categories(reading.path_separator, partial(budget.hold, "categories"))
    for path, read in ((hierarchy, read_hierarchy), (names, read_names)):
        if path is not None:
            with Source(path, reading.encoding, make_room=budget.hold_input) as source:
                read(source, categories)
    return categories


def ingest_files(
    paths: Sequence[str],
    hierarchy: str | None,
    names: str | None,
    reading: Reading,
    text: dict[str, Any],
    target: Target,
) -> dict[str, Any]:
    """Write the corpus and return its facts. `text` applies if the files turn out to hold raw text."""
    progress, budget = target.progress, Budget(target.limit)
    if hierarchy is not None:
        progress.start("Reading the hierarchy")
    categories = read_categories(hierarchy, names, reading, budget)
    progress.start("Reading documents", total_bytes(paths))
    name = ", ".join(paths[:3]) + (", ..." if len(paths) > 3 else "")
    opened = open_sources(paths, reading, progress, budget.hold_input)
    sources = ((source, format_with_labels(source, guess)) for source, guess in opened)
    first = next(sources, None)
    if first is None:
        raise InputError.at(name, None, "there are no documents, so there is nothing to learn from")
    is_numeric = first[1] == "svmlight"
    if is_numeric and text != text_settings():
        raise SettingsError(f"--word-pairs and --max-features are for raw text, but {first[0].name} is numeric")

    def alike() -> Iterator[tuple[Source, str]]:
        for source, format_ in chain([first], sources):
            if (format_ == "svmlight") != is_numeric:
                raise source.error(
                    None, f"one corpus cannot mix raw text and numeric documents, as with {first[0].name}"
                )
            if format_ == "parquet":
                budget.hold("Parquet reader", PARQUET_BYTES)
            yield source, format_

    def text_rows() -> Iterator[Row]:
        labels = LabelReader(categories, reading.label_separator, progress.warn)
        for source, format_ in alike():
            yield from rows_of(source, format_, Wanted(reading, True, True), labels)

    pieces: Iterator[Piece]
    if is_numeric:
        pieces = (piece for source, _ in alike() for piece in svmlight_pieces(source, PIECE_BYTES))
    else:
        pieces = text_pieces(text_rows(), text, PIECE_BYTES)
    with CorpusWriter(target, categories, None if is_numeric else text, budget) as writer:
        writer.add_all(pieces, name)
        return writer.commit(may_be_numeric=is_numeric)
