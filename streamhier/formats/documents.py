"""Reading files of documents in any format, for ingest, predict and evaluate alike."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamhier.formats.batch import Batch, Piece
from streamhier.formats.categories import Categories
from streamhier.formats.cells import LabelReader, name_of, text_of
from streamhier.formats.columns import Wanted
from streamhier.formats.options import Reading
from streamhier.formats.records import annif_records, jsonl_records, line_records, looks_like_annif, parquet_records
from streamhier.formats.source import Room, Source, total_bytes, weight_of
from streamhier.formats.svmlight import looks_numeric, svmlight_pieces
from streamhier.formats.table import find_header, table_records
from streamhier.formats.text import documents_of_texts
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.progress import Progress
from streamhier.sparse import Documents, Strings, offsets_of

READERS = {
    "jsonl": jsonl_records,
    "csv": table_records,
    "parquet": parquet_records,
    "lines": line_records,
    "annif": annif_records,
}
ROW_BYTES = 32  # what a document counts for besides its text, so that empty ones fill a batch too


class Row(NamedTuple):
    id: str | None
    text: str
    labels: list[str]


def format_of(source: Source, reading: Reading) -> str | None:
    """One of FORMATS, or None if the file is empty. Content decides, since Kaggle's numeric files end in .csv."""
    if reading.format:
        return reading.format
    with source.reading():
        if source.stream.peek(4)[:4] == b"PAR1":
            return "parquet"
    head = source.head.lstrip()
    if not head:
        return None if len(source.head) < 1 << 16 else "svmlight"
    if head[0] == "{" or source.suffix in (".jsonl", ".ndjson", ".json"):
        return "jsonl"
    if looks_like_annif(head):
        return "annif"
    table = find_header(head, Wanted(reading, True, True))
    if table.n_known > 1 and not table.names[0].startswith("#"):
        return "csv"
    if looks_numeric(source.head, is_table=table.n_known > 0):
        return "svmlight"
    if table.n_known:
        return "csv"
    return "csv" if source.suffix in (".csv", ".tsv", ".tab") else "unknown"


def open_sources(
    paths: Sequence[str], reading: Reading, progress: Progress, make_room: Room | None = None
) -> Iterator[tuple[Source, str]]:
    """Each file that is not empty, in turn, with its format."""
    for path in paths:
        with Source(path, reading.encoding, progress, make_room) as source:
            if format_ := format_of(source, reading):
                yield source, format_


def format_with_labels(source: Source, format_: str) -> str:
    """For a file in no format that we know, the reader whose error will help most."""
    if format_ != "unknown":
        return format_
    first = next((line for line in source.head.split("\n") if line.strip()[:1] not in ("", "#")), "")
    is_header = any(mark in first for mark in ",;\t") and not any(map(str.isdigit, first))
    return "csv" if is_header else "svmlight"


def rows_of(source: Source, format_: str, wanted: Wanted, labels: LabelReader | None) -> Iterator[Row]:
    for line, id_, texts, value in READERS[format_](source, wanted):
        try:
            yield Row(name_of(id_, "the id") or None, text_of(texts), labels.ids_of(value) if labels else [])
        except ValueError as error:
            raise source.error(line, str(error)) from None


def batch_of(rows: list[Row], n_before: int | None, text: dict[str, Any]) -> Batch:
    """Where only some rows have ids, the others get their number, counted from 1 over all files, if it is known."""
    ids = None
    if any(row.id for row in rows):
        ids = Strings.of(row.id or ("" if n_before is None else str(n_before + n)) for n, row in enumerate(rows, 1))
    label_offsets = offsets_of(np.array([len(row.labels) for row in rows]))
    labels = [label for row in rows for label in row.labels]
    return Batch(documents_of_texts([row.text for row in rows], text, ids), label_offsets, labels)


def text_pieces(
    rows: Iterator[Row], text: dict[str, Any], piece_bytes: int, numbers_rows: bool = True
) -> Iterator[Piece]:
    waiting: list[Row] = []
    n_bytes = n_before = 0
    for row in rows:
        waiting.append(row)
        n_bytes += weight_of(row.text) + len(row.id or "") + 4 * len(row.labels) + ROW_BYTES
        if n_bytes >= piece_bytes:
            yield Piece(n_bytes, partial(batch_of, waiting, n_before if numbers_rows else None, text))
            waiting, n_bytes, n_before = [], 0, n_before + len(waiting)
    if waiting:
        yield Piece(n_bytes, partial(batch_of, waiting, n_before if numbers_rows else None, text))


def read_texts(
    paths: Sequence[str], reading: Reading, progress: Progress, make_room: Room | None = None
) -> Iterator[Row]:
    """Documents for a model of raw text, not yet tokenised."""
    for source, format_ in open_sources(paths, reading, progress, make_room):
        if format_ == "svmlight":
            cause = "these are numeric documents, but the model was trained on raw text"
            raise source.error(None, f"{cause}. Give it JSONL, CSV, TSV or Parquet with a column of text")
        if format_ == "unknown":
            progress.note(f"{source.name} has no header, so each line is taken as one document.")
        yield from rows_of(source, format_.replace("unknown", "lines"), Wanted(reading, True, False), None)


def read_pieces(
    paths: Sequence[str],
    reading: Reading,
    text: dict[str, Any] | None,
    progress: Progress,
    piece_bytes: int,
    numbers_rows: bool = True,
    make_room: Room | None = None,
) -> Iterator[Piece]:
    """A model's input, not yet parsed. Unless `numbers_rows`, a document among others with ids may get an empty one."""
    if text is not None:
        yield from text_pieces(read_texts(paths, reading, progress, make_room), text, piece_bytes, numbers_rows)
        return
    for source, format_ in open_sources(paths, reading, progress, make_room):
        if format_ in READERS:
            cause = "this is raw text, but the model was trained on numeric lines such as '12 3:1 7:2'"
            raise source.error(None, f"{cause}. Give it documents in that form")
        yield from svmlight_pieces(source, piece_bytes)


def read_documents(
    paths: Sequence[str],
    reading: Reading,
    text: dict[str, Any] | None,
    progress: Progress,
    batch_bytes: int,
    make_room: Room | None = None,
) -> Iterator[Documents]:
    """Documents for a model, in batches of about `batch_bytes` of input. Labels are ignored.

    `text` is the model's fact of that name. A path "-" is standard input. Missing files are refused at once.
    """
    n_bytes = total_bytes(paths)

    def batches() -> Iterator[Documents]:
        progress.start("Predicting", n_bytes)
        for piece in read_pieces(paths, reading, text, progress, batch_bytes, make_room=make_room):
            if len(documents := piece.parse().documents):
                yield documents

    return batches()


def read_gold(
    paths: Sequence[str], reading: Reading, progress: Progress, taxonomy: Taxonomy | None = None
) -> Iterator[tuple[str | None, list[str]]]:
    """Each document's id, if it has one, and its labels.

    With the model's `taxonomy`, labels in text files are matched to its ids just as ingest matches them.
    """
    n_bytes = total_bytes(paths)

    def documents() -> Iterator[tuple[str | None, list[str]]]:
        progress.start("Reading the true labels", n_bytes)
        labels = None
        for source, guess in open_sources(paths, reading, progress):
            if (format_ := format_with_labels(source, guess)) == "svmlight":
                for piece in svmlight_pieces(source, 1 << 19):
                    yield from gold_of(piece.parse())
                continue
            if labels is None:
                separator = reading.path_separator
                categories = Categories.of(taxonomy, separator) if taxonomy else Categories(separator)
                labels = LabelReader(categories, reading.label_separator, progress.warn)
            yield from ((row.id, row.labels) for row in rows_of(source, format_, Wanted(reading, False, True), labels))

    return documents()


def gold_of(batch: Batch) -> Iterator[tuple[str | None, list[str]]]:
    ids = batch.documents.ids or [None] * len(batch.documents)
    labels = (batch.labels[start:stop] for start, stop in pairwise(batch.label_offsets.tolist()))
    return zip(ids, labels, strict=True)
