"""The true labels of files of documents, matched to a model's taxonomy just as ingest matches them."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise

from streamhier.formats.budget import ReadingBudget
from streamhier.formats.categories import Categories
from streamhier.formats.cells import NULLS
from streamhier.formats.documents import NUMERIC, DocumentFiles
from streamhier.formats.labels import LabelReader
from streamhier.formats.options import Reading
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.progress import Progress

Gold = tuple[str | None, list[str]]  # a document's id, if it has one, and its labels


def gold_in(files: DocumentFiles) -> Iterator[Gold]:
    for source, format_ in files.sources():
        if format_ != NUMERIC:
            yield from ((row.id, row.labels) for row in files.rows_in(source, format_, needs_text=False).rows)
        for batch in (piece.parse() for piece in files.pieces_in(source)) if format_ == NUMERIC else ():
            labels = (list(batch.labels[start:stop]) for start, stop in pairwise(batch.label_offsets.tolist()))
            yield from zip(batch.documents.ids or [None] * len(batch.documents), labels, strict=True)


def read_gold(
    paths: Sequence[str],
    reading: Reading,
    taxonomy: Taxonomy,
    budget: ReadingBudget,
    progress: Progress,
    stage: str = "Reading the true labels",
) -> Iterator[Gold]:
    """Yield each document, with its deprecated labels replaced by their successors."""

    @cache
    def label_reader(is_numeric: bool) -> LabelReader:
        """Numeric files spell ids exactly, so they need only the categories whose ids look like missing values."""
        categories = Categories()
        if not is_numeric:
            categories = Categories.of(taxonomy, reading.path_separator, partial(budget.hold, "distinct labels"))
        elif not taxonomy.numeric_ids:
            categories.n_given = len(categories.numbers_of(NULLS.intersection(taxonomy.ids)))
        return LabelReader(categories, reading.label_separator, progress)

    successors, n_moved = taxonomy.successors_by_id(), 0
    with DocumentFiles(paths, reading, progress, budget.room("longest gold document"), label_reader) as files:
        progress.start(stage, files.n_bytes)
        for id_, labels in gold_in(files):
            if successors and not successors.keys().isdisjoint(labels):
                n_moved += sum(label in successors for label in labels)
                labels = list(dict.fromkeys(new for old in labels for new in successors.get(old, [old])))
            yield id_, labels
    if n_moved:
        progress.note(f"True labels that are deprecated count for their successors, if any: there are {n_moved:,}.")
