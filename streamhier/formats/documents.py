"""Reading files of documents in any format. Every command and the service take this one route."""

import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from importlib import import_module
from itertools import chain, islice
from typing import cast

import numpy as np

from streamhier.findings.base import judge
from streamhier.findings.files import EmptyFile, SkippedFiles
from streamhier.formats import svmlight
from streamhier.formats.batch import Piece, PlainRows, Row, text_pieces, with_numbers
from streamhier.formats.budget import ANY_ROOM, Room
from streamhier.formats.document_readers import decisions, matrices, table
from streamhier.formats.document_readers.columns import count_known, listed
from streamhier.formats.document_readers.reader import DocumentReader, Records, Wanted
from streamhier.formats.feedback import Decision
from streamhier.formats.file_rows import FileRows
from streamhier.formats.folders import inputs_of, skipped_in
from streamhier.formats.labels import LabelReader
from streamhier.formats.options import DOCUMENT_READERS, Reading
from streamhier.formats.preview import Preview
from streamhier.formats.source import HEAD_LENGTH, BadRow, InputFile, total_bytes
from streamhier.progress import Progress
from streamhier.tokeniser import Tokeniser

READERS: dict[str, DocumentReader] = {
    name: import_module(f"streamhier.formats.document_readers.{module}") for name, module in DOCUMENT_READERS.items()
}
NUMERIC, UNKNOWN = "svmlight", "unknown"  # the formats that have no reader of raw text
PIECE_BYTES = 1 << 19
OF_MODEL = "the model was trained on"
NOT_LINES = re.compile(r"\s*(%PDF-|<[\w:.-]+( [^<>]*)?>\s*\n\s*<\w|<([\w:.-]+)[^<>]*><\w.*</\3>\s*\Z)")
CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
NO_WEIGHTS = "where --weight-column has no column to name. Use CSV, JSONL or Parquet, or leave out the flag"


def is_numeric(source: InputFile, reading: Reading) -> bool:
    """Content decides, since Kaggle's numeric files end in .csv."""
    names = table.header_of(source, reading).names
    if (n_known := count_known(names, reading)) > 1 and not names[0].startswith("#"):
        return False
    return not source.head.strip() or svmlight.looks_numeric(source.head, is_table=n_known > 0)


def format_of(source: InputFile, reading: Reading) -> str | None:
    """A key of READERS, NUMERIC or UNKNOWN, or None if the file is empty."""
    if reading.format and not source.is_folder:
        return "feedback" if reading.format == "jsonl" and decisions.fits(source, reading) else reading.format
    for format_, reader in READERS.items():
        if format_ == "csv":
            if not source.head.strip() and len(source.head) < HEAD_LENGTH:
                return UNKNOWN if source.head and source.suffix not in (".csv", ".tsv") else None
            if is_numeric(source, reading):
                return NUMERIC
        if reader.fits(source, reading):
            return format_
    return UNKNOWN


def check_lines(source: InputFile) -> None:
    """Refuse a file in no format that is not lines of text either."""
    top = source.head[:4096]
    if NOT_LINES.match(top) or len(CONTROL.findall(top)) > 2 + len(top) // 50:
        cause = "this is a binary or XML file, in no format that streamhier reads. Save its documents as CSV or JSONL"
        raise source.error(None, f"{cause}, or pass --input-format lines if each line is one")


def likeliest_labelled(source: InputFile) -> str | None:
    """For a file of labelled documents in no format that we know, the one whose reader's error will help most."""
    first = next((line for line in source.head.split("\n") if line.strip()[:1] not in ("", "#")), "")
    is_header = any(mark in first for mark in ",;\t") and not any(map(str.isdigit, first))
    is_header = is_header or ("\t" in first and ":" not in first)
    return ("csv" if is_header else NUMERIC) if source.head.strip() else None


class DocumentFiles(ExitStack):
    """Files of documents, to be read once and in turn. Missing ones are refused at once. `-` is standard input.

    `labels` gives the reader of labels, told whether a file is numeric. Without it labels are ignored, a file in no
    format is plain lines, and a pipe's lines are given as they arrive.

    With `on_bad_row`, a row that cannot be read goes there and is left out. It is called by the thread that takes the
    pieces, in the order of the input. A fault of a whole file still raises.
    """

    def __init__(
        self,
        paths: Sequence[str],
        reading: Reading,
        progress: Progress,
        room: Room = ANY_ROOM,
        labels: Callable[[bool], LabelReader] | None = None,
        preview: Preview | None = None,
        on_bad_row: Callable[[BadRow], None] | None = None,
    ) -> None:
        super().__init__()
        self.on_bad_row, self.n_rejected, self.n_numeric = on_bad_row, 0, 0
        self.has_weights = bool(reading.weight_column and labels)
        self.paths, self.reading, self.progress, self.room, self.labels = paths, reading, progress, room, labels
        self.n_bytes, self.preview = total_bytes(paths), preview or Preview()
        self.columns: list[str] = []  # of the first file that has any
        self.layout = ""  # how the last file was read, in words
        self.decisions: list[Decision] | None = None  # if a list, it takes those of feedback files, which give no rows
        self.rest = self.enter_context(closing(self.open_each()))

    def reject(self, row: BadRow) -> None:
        self.n_rejected += 1
        if self.on_bad_row:
            self.on_bad_row(row)

    def open_each(self) -> Generator[tuple[InputFile, str], None, None]:
        reading, is_live, reject = self.reading, self.labels is None, self.reject if self.on_bad_row else None
        for folder in filter(os.path.isdir, self.paths):
            if skipped := skipped_in(folder):
                judge(SkippedFiles(folder, len(skipped), skipped[0]), self.progress)
        for path in chain.from_iterable(map(inputs_of, self.paths)):
            with InputFile(
                path,
                reading.encoding,
                self.progress,
                self.room,
                sheet=reading.sheet,
                is_live=is_live,
                on_bad_row=reject,
            ) as source:
                if (format_ := format_of(source, self.reading)) == "matrices":
                    matrices.read(source, Wanted(reading, True, True))
                if format_ == UNKNOWN:
                    check_lines(source)
                if format_ := likeliest_labelled(source) if format_ == UNKNOWN and self.labels else format_:
                    yield source, format_
                if not format_ or (format_ not in ("folder", "parquet", "marc") and not source.head.strip()):
                    judge(EmptyFile(source.name), self.progress)

    @cached_property
    def first(self) -> tuple[InputFile, str] | None:
        """The first file that is not empty, with its format."""
        return next(self.rest, None)

    def sources(self) -> Iterator[tuple[InputFile, str]]:
        return chain([self.first] if self.first else [], self.rest)

    def sources_of_kind(self, are_numeric: bool, holder: str) -> Iterator[tuple[InputFile, str]]:
        """Yield the files, and refuse one of the other kind. `holder` says what calls for this kind."""
        for source, format_ in self.sources():
            if are_numeric and source.is_folder:
                raise source.error(
                    None, f"a folder holds raw text. Name numeric files, as in {source.name.rstrip('/')}/*"
                )
            if are_numeric and format_ in READERS:
                raise source.error(None, f"this is raw text, but {holder} numeric documents, such as '12 3:1 7:2'")
            if not are_numeric and format_ == NUMERIC:
                cause = f"these are numeric documents, but {holder} raw text"
                raise source.error(None, f"{cause}. Give it JSONL, CSV, TSV or Parquet with a column of text")
            yield source, format_

    def rows_in(self, source: InputFile, format_: str, needs_text: bool = True, needs_whole: bool = False) -> FileRows:
        if format_ == UNKNOWN:
            self.progress.note(f"{source.name} has no header, so each line is taken as one document.")
        labels = self.labels(False) if self.labels else None

        def knows(label: str) -> bool:
            return bool(labels and labels.matcher.candidates(label))

        wanted = Wanted(self.reading, needs_text, labels is not None, self.columns, knows, needs_whole)
        found = READERS["lines" if format_ == UNKNOWN else format_].read(source, wanted)
        self.layout = found.layout
        if self.has_weights and not found.has_weights and format_ != "feedback":
            raise source.error(None, f"it is read as {found.layout}, {NO_WEIGHTS}")
        return FileRows(source, found, labels)

    def sound_pieces_in(self, source: InputFile, piece_bytes: int) -> Iterator[Piece]:
        header = svmlight.find_header(source.head)
        for block in svmlight.document_blocks(source, header, self.reading, piece_bytes):
            first = self.n_numeric + self.n_rejected + 1
            block, gaps = svmlight.without_bad_lines(block, header, source)
            self.n_numeric += len(gaps)
            parse = partial(svmlight.parse_block, block, header, source.name)
            yield Piece(len(block.text), partial(with_numbers, parse, first + np.arange(len(gaps)) + gaps))

    def pieces_in(self, source: InputFile, piece_bytes: int = PIECE_BYTES) -> Iterator[Piece]:
        if self.has_weights:
            raise source.error(None, f"these are numeric documents, {NO_WEIGHTS}")
        pieces = svmlight.svmlight_pieces(source, self.reading, piece_bytes)
        for piece in self.sound_pieces_in(source, piece_bytes) if self.on_bad_row else pieces:
            yield piece._replace(parse=partial(self.labels(True).parse_numeric, piece.parse)) if self.labels else piece

    def rows(self, holder: str = OF_MODEL, most_rows: int | None = None) -> Iterator[Row]:
        """Yield the raw texts of each file, or its first `most_rows`. Refuses labelled files with no text at all."""
        return cast(Iterator[Row], self.rows_or_blocks(holder, most_rows, 0))

    def rows_or_blocks(self, holder: str, most_rows: int | None, block_length: int) -> Iterator[Row | PlainRows]:
        has_text, refusal = self.labels is None, None
        for source, format_ in self.sources_of_kind(False, holder):
            if format_ == "feedback" and self.decisions is not None:
                self.decisions += (decision for _, decision, _ in decisions.decisions_in(source))
                continue
            file = self.rows_in(source, format_)
            for row in (rows := islice(file.rows, most_rows)):
                if not has_text:
                    self.preview.first_text, self.preview.first_labels = row.text, row.labels
                self.preview.add_file("Documents", source, file.found.layout)
                refusal = refusal or source.error(None, without_text(file.found))
                yield row
                if has_text := has_text or bool(row.text.strip()):
                    yield from file.rest(block_length) if block_length and not most_rows else rows
        if refusal and not has_text:
            raise refusal

    def pieces(
        self,
        tokeniser: Tokeniser | None,
        holder: str = OF_MODEL,
        piece_bytes: int | None = None,
        most_rows: int | None = None,
    ) -> Iterator[Piece]:
        """Yield the input, not yet parsed: raw text if there is a tokeniser, and otherwise numeric documents.

        With `most_rows`, only the top of each file is read.
        """
        piece_bytes, self.reading = piece_bytes or PIECE_BYTES, self.reading.for_store(tokeniser)
        if tokeniser:
            rows = self.rows_or_blocks(holder, most_rows, piece_bytes * 2 // 3)
            n_rejected = (lambda: self.n_rejected) if self.on_bad_row else None
            yield from text_pieces(rows, tokeniser, piece_bytes, self.has_weights, n_rejected)
        for source, _ in () if tokeniser else self.sources_of_kind(True, holder):
            if self.labels:
                self.preview.add_numeric(source)
            yield from islice(self.pieces_in(source, piece_bytes), most_rows and 1)
        if self.labels:
            self.labels(tokeniser is None).judge_labels()


def without_text(found: Records) -> str:
    advice = f". Columns that hold text are {listed(found.other_texts)}: name one with --text-column"
    return f"it is read as {found.layout}, and the text is empty in every row" + advice * bool(found.other_texts)
